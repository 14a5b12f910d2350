"""BatchNormalization(MatMul(x, w)) is a Gemm with other weights. Reshapes and Transposes may lie between."""

import numpy as np
import onnx_ir as ir

from workbench.runtime.rewrites.basic.batch_norm_weights import as_affine
from workbench.runtime.rewrites.basic.conv_weights import FLOATS
from workbench.runtime.rewrites.matching import is_op, only_reader
from workbench.runtime.rewrites.rules import rule
from workbench.runtime.rewrites.working_graph import WorkingGraph
from workbench.runtime.shapes.values import is_constant, rank, static_shape


@rule("MatMul_BatchNormalization_Fusion", level="basic", order=10, ops=("MatMul",), since=(1, 17))
def fuse_matmul_batch_norm(graph: WorkingGraph, matmul: ir.Node) -> None:
    data, weight = matmul.inputs
    shape = static_shape(weight)
    if rank(data) != 2 or not is_constant(weight) or shape is None or len(shape) != 2:
        return
    norm = only_reader(matmul)
    while is_op(norm, "Reshape", "Transpose"):
        norm = only_reader(norm)
    dtype = matmul.outputs[0].dtype
    if norm is None or not is_op(norm, "BatchNormalization") or dtype not in FLOATS:
        return
    if all(value and value.dtype == dtype for value in norm.inputs) and (affine := as_affine(graph, norm, shape[1])):
        scaled = graph.derived(np.multiply, [weight, affine.factor], shape, like=matmul)
        gemm = graph.add("Gemm", [data, scaled, affine.shift], like=matmul)
        graph.take_over(matmul.outputs[0], gemm.outputs[0])
        normalized = norm.inputs[0]
        assert normalized is not None
        graph.replace([matmul, norm], [gemm], {norm.outputs[0]: normalized})
