"""The CPU provider: it takes whatever is left that it has a kernel for."""

import onnx_ir as ir

from workbench.runtime.providers.kernel_provider import KernelProvider
from workbench.runtime.providers.provider import provider
from workbench.runtime.rewrites.matching import attribute, is_op


@provider
class Cpu(KernelProvider):
    name = "cpu"

    def failure(self, node: ir.Node) -> str | None:
        if is_op(node, "RNN", "GRU", "LSTM") and attribute(node, "layout", 0):
            return f"The CPU {node.op_type} kernel cannot be created with layout=1 (batch first)."
        return super().failure(node)
