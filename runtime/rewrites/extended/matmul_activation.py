"""Softmax(FusedMatMul)  →  FusedMatMulActivation, which only DirectML has"""

import onnx_ir as ir

from workbench.runtime.rewrites.extended.conditions import MICROSOFT, require_fusable
from workbench.runtime.rewrites.matching import attribute, feeder
from workbench.runtime.rewrites.rules import rule
from workbench.runtime.rewrites.working_graph import WorkingGraph


@rule("MatMulActivationFusion", level="extended", order=250, ops=["Softmax"], providers=["dml"], since=(1, 15))
def fuse_matmul_softmax(graph: WorkingGraph, softmax: ir.Node) -> None:
    if matmul := feeder(softmax, 0, "FusedMatMul", domain=MICROSOFT):
        require_fusable([matmul, softmax])
        axis = attribute(softmax, "axis", -1 if graph.opset >= 13 else 1)
        attributes = {**matmul.attributes, "activation": "Softmax", "activation_axis": axis}
        graph.fuse([matmul, softmax], "FusedMatMulActivation", matmul.inputs, attributes, domain=MICROSOFT)
