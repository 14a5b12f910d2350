"""Cast(MatMulInteger) · (a_scale · b_scale) + bias  →  MatMulIntegerToFloat. The bias is optional."""

import onnx_ir as ir

from workbench.runtime.annotations import notes
from workbench.runtime.rewrites.extended.conditions import FLOAT16, MICROSOFT, require_fusable
from workbench.runtime.rewrites.formulas import op, tensor
from workbench.runtime.rewrites.matching import only_reader, operand, other_operand
from workbench.runtime.rewrites.rules import Blocked, rule
from workbench.runtime.rewrites.working_graph import WorkingGraph
from workbench.runtime.shapes.values import is_constant, static_shape

_RESCALED = op("Cast", op("MatMulInteger")) * op("Mul", tensor("a_scale"), tensor("b_scale"))


@rule("MatMulIntegerToFloatFusion", level="extended", order=60, ops=["MatMulInteger"], providers=["cpu", "dml"])
def fuse_matmul_integer_to_float(graph: WorkingGraph, matmul: ir.Node) -> None:
    if not (match := _RESCALED.find(matmul, reach=2)):
        return
    nodes = list(match.nodes)
    require_fusable(nodes)
    result = nodes[-1].outputs[0]
    if result.dtype is FLOAT16 and notes(matmul).ep == "cpu":
        raise Blocked("It rescales in float16, which ORT does not fuse on the CPU.", nodes)
    scales = match.values["a_scale"], match.values["b_scale"]
    inputs = [*matmul.inputs[:2], *scales, operand(matmul, 2), operand(matmul, 3)]
    if add := only_reader(nodes[-1], "Add"):
        bias = other_operand(add, result) if graph.target.release >= (1, 23) else add.inputs[1]
        if _is_row(bias):
            nodes.append(add)
            inputs.append(bias)
    graph.fuse(nodes, "MatMulIntegerToFloat", inputs, domain=MICROSOFT)


def _is_row(bias: ir.Value | None) -> bool:
    *leading, length = static_shape(bias) or (1,)
    return is_constant(bias) and length > 1 and all(dim == 1 for dim in leading)
