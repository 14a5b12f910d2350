"""Identity(x) is x."""

import onnx_ir as ir

from workbench.runtime.rewrites.matching import feeder, read_count
from workbench.runtime.rewrites.rules import rule
from workbench.runtime.rewrites.working_graph import WorkingGraph


@rule("EliminateIdentity", level="basic", order=10, ops=("Identity",))
def eliminate_identity(graph: WorkingGraph, node: ir.Node) -> None:
    if graph.can_bypass(node):
        graph.bypass(node)
        return
    # It makes a graph output, which its feeder can write directly if nobody else wants that tensor.
    source = node.inputs[0]
    if source and feeder(node, 0) and len(source.uses()) == 1 and not source.is_graph_output() and not read_count(node):
        graph.take_over(node.outputs[0], source)
        graph.remove(node)
