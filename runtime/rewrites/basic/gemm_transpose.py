"""Gemm takes in a Transpose of either input, and one of its result: (a b)' is b' a'."""

import onnx_ir as ir

from workbench.runtime.annotations import notes
from workbench.runtime.rewrites.matching import attribute, feeder, is_op, only_reader, read_count, yields_output
from workbench.runtime.rewrites.rules import rule
from workbench.runtime.rewrites.working_graph import WorkingGraph


@rule("GemmTransposeFusion", level="basic", order=10, ops=("Gemm",), since=(1, 8))
@rule("GemmTransposeFusion", level="extended", order=10, ops=("Gemm",), since=(1, 21))
def fuse_gemm_transpose(graph: WorkingGraph, gemm: ir.Node) -> None:
    if read_count(gemm) > 1:
        return
    inputs = list(gemm.inputs)
    flipped = [bool(attribute(gemm, "transA")), bool(attribute(gemm, "transB"))]
    nodes = []
    for slot in (0, 1):
        before = feeder(gemm, slot)
        if before is None or not _flips(graph, before, gemm) or yields_output(before):
            continue
        if all(is_op(reader, "Gemm") for reader in before.successors()):
            inputs[slot], flipped[slot] = before.inputs[0], not flipped[slot]
            nodes.append(before)
    nodes.append(gemm)
    after = only_reader(gemm)
    if after and _flips(graph, after, gemm) and len(inputs) == 2:
        inputs, flipped = inputs[::-1], [not flipped[1], not flipped[0]]
        nodes.append(after)
    if len(nodes) > 1:
        graph.fuse(nodes, "Gemm", inputs, {**gemm.attributes, "transA": int(flipped[0]), "transB": int(flipped[1])})


def _flips(graph: WorkingGraph, node: ir.Node, gemm: ir.Node) -> bool:
    if not is_op(node, "Transpose") or graph.overlooks(node, above=13):
        return False
    return attribute(node, "perm", [1, 0]) == [1, 0] and notes(node).ep == notes(gemm).ep
