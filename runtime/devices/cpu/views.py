"""Ops that only give a tensor another shape. A decoder has hundreds, so each works its shape out only once."""

import onnx_ir as ir

from workbench.runtime.devices.cpu.tuning import override
from workbench.runtime.devices.overrides import GraphView, Prepared
from workbench.runtime.ops.registry import Array


@override("Reshape", "Squeeze", "Unsqueeze", "Flatten")
def reshape(node: ir.Node, graph: GraphView) -> Prepared:
    generic = graph.generic(node)
    last_case: object = None
    shape: tuple[int, ...] = ()

    def run(x: Array, steering: Array | None = None) -> Array:
        nonlocal last_case, shape
        case = x.shape, None if steering is None else steering.tobytes()
        if case == last_case:
            return x.reshape(shape)
        result = generic(x) if steering is None else generic(x, steering)
        last_case, shape = case, result.shape
        return result

    return Prepared(run=run, nodes=[node], inputs=node.inputs, fresh=graph.can_overwrite(node.inputs[0]))
