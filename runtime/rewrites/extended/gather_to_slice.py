"""Gather(x, Range(start, limit, step))  →  Slice"""

import onnx_ir as ir

from workbench.runtime.annotations import notes
from workbench.runtime.records.target import Provider
from workbench.runtime.rewrites.matching import attribute, only_reader
from workbench.runtime.rewrites.rules import rule
from workbench.runtime.rewrites.splicing import add_unsqueeze, int_constant
from workbench.runtime.rewrites.working_graph import WorkingGraph

_PROVIDERS: tuple[Provider, ...] = ("cpu", "cuda")


@rule("GatherToSliceFusion", level="extended", order=145, ops=["Range"], providers=_PROVIDERS, since=(1, 14))
def fuse_range_gather(graph: WorkingGraph, indices: ir.Node) -> None:
    gather = only_reader(indices, "Gather")
    if gather is None or gather.inputs[1] is not indices.outputs[0] or notes(gather).ep not in _PROVIDERS:
        return
    lifted = [add_unsqueeze(graph, bound, [0], like=indices) for bound in indices.inputs]
    start, limit, step = (node.outputs[0] for node in lifted)
    axes = int_constant(graph, [attribute(gather, "axis", 0)], gather, indices.outputs[0].dtype)
    piece = graph.add("Slice", [gather.inputs[0], start, limit, axes, step], like=gather)
    graph.replace([indices, gather], [*lifted, piece])
