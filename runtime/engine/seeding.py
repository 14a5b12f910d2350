"""Make random ops draw the same numbers in two models that are being compared."""

import onnx_ir as ir

from workbench.runtime.ops.registry import find_op


def seed_random_ops(model: ir.Model, seed: int = 0) -> None:
    """Changes the model in place. An op that has a seed keeps it."""
    for graph in (model.graph, *(function.graph for function in model.functions.values())):
        for node in graph.all_nodes():
            if (op := find_op(node, model.opset_imports)) and op.random and "seed" not in node.attributes:
                is_dropout = node.op_type.endswith("Dropout")
                node.attributes["seed"] = ir.AttrInt64("seed", seed) if is_dropout else ir.AttrFloat32("seed", seed)
