"""At inference Dropout(x) is x, as long as nobody reads the mask."""

import onnx_ir as ir

from workbench.runtime.rewrites.rules import rule
from workbench.runtime.rewrites.working_graph import WorkingGraph


@rule("EliminateDropout", level="basic", order=10, ops=("Dropout",))
def eliminate_dropout(graph: WorkingGraph, node: ir.Node) -> None:
    # ORT does not look at training_mode.
    if graph.can_bypass(node):
        graph.bypass(node)
