"""Softmax, and attention spelled as MatMul, Softmax and MatMul, whose scores then never leave the cache."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from workbench.runtime.devices.cpu.tuning import BLOCK, float_constant, may_be_float, override, spans, tuned
from workbench.runtime.devices.overrides import GraphView, Prepared
from workbench.runtime.ops.registry import MICROSOFT, Array

_SAFE_TOTALS = (1e-12, 1e25)
_FEWEST_QUERIES = 128
"""BLAS repacks the keys and values on each call, which this many rows pay for."""


def _exponentials(scores: Callable[[], Array]) -> tuple[Array, Array]:
    """Softmax's numerators, and their totals along the last axis. `scores` gives an array that may be overwritten.

    Subtracting each row's maximum costs as much as the rest, and matters only if a total leaves the safe range.
    """
    weights = scores()
    ones = np.ones((weights.shape[-1], 1), np.float32)
    totals = np.exp(weights, weights) @ ones
    if _SAFE_TOTALS[0] < totals.min() and totals.max() < _SAFE_TOTALS[1]:
        return weights, totals
    weights = scores()
    weights -= weights.max(-1, keepdims=True)
    return weights, np.exp(weights, weights) @ ones


@override("Softmax")
def softmax(node: ir.Node, graph: GraphView) -> Prepared | None:
    axis = _softmax_axis(node, graph)

    def run(x: Array) -> Array | None:
        if axis not in (-1, x.ndim - 1) or not x.ndim:
            return None
        rows = x.reshape(-1, x.shape[-1])
        out = np.empty(rows.shape, np.float32)
        for span in spans(len(rows), BLOCK // x.shape[-1]):
            np.divide(*_exponentials(rows[span].copy), out[span])
        return out.reshape(x.shape)

    return tuned(graph, [node], node.inputs, run, "softmax") if may_be_float(node.inputs[0]) else None


def _softmax_axis(node: ir.Node, graph: GraphView) -> int:
    return node.attributes.get_int("axis", -1 if graph.opset(node) >= 13 else 1)


@dataclass(slots=True)
class _Chain:
    """The nodes from the product of queries and keys to the product with the values."""

    nodes: list[ir.Node]
    scale: float
    biases: list[ir.Value | None] = field(default_factory=list)
    axis: int | None = None
    """The softmax's, once it has been passed."""

    def take(self, node: ir.Node, graph: GraphView) -> bool:
        """Add the node that reads the chain's result, if attention can do its work."""
        scores = self.nodes[-1].outputs[0]
        other = next((value for value in node.inputs if value is not scores), None)
        op = node.op_type if node.domain == "" and not node.attributes.get_int("broadcast") else None
        if op == "Softmax" and self.axis is None:
            self.axis = _softmax_axis(node, graph)
        elif op == "Add" and self.axis is None:
            self.biases.append(other)
        elif op in ("Mul", "Div") and self.axis is None and not self.biases and node.inputs[0] is scores:
            factor = float_constant(graph, other)
            if factor is None or factor.size != 1 or factor.ndim > 3 or not factor.item():
                return False
            self.scale *= factor.item() if op == "Mul" else 1 / factor.item()
        elif op != "Cast" or node.attributes.get_int("to") != ir.DataType.FLOAT:
            return False
        self.nodes.append(node)
        return True


@override("MatMul")
@override("FusedMatMul", domain=MICROSOFT)
def attention(node: ir.Node, graph: GraphView) -> Prepared | None:
    attributes = node.attributes
    if any(map(attributes.get_int, ("transA", "transBatchA", "transBatchB"))) or graph.is_constant(node.inputs[1]):
        return None
    if node.inputs[0] is None or node.inputs[0].dtype not in (None, ir.DataType.FLOAT):
        return None
    chain = _Chain([node], attributes.get_float("alpha", 1.0))
    while (reader := graph.sole_consumer(chain.nodes[-1].outputs[0])) and chain.take(reader, graph):
        pass
    if reader is None or chain.axis is None or (reader.domain, reader.op_type) != ("", "MatMul"):
        return None
    if reader.inputs[0] is not chain.nodes[-1].outputs[0]:
        return None
    transposes_keys = bool(attributes.get_int("transB"))

    def run(queries: Array, keys: Array, values: Array, *biases: Array) -> Array | None:
        rank = queries.ndim
        if rank not in (3, 4) or chain.axis not in (-1, rank - 1) or not keys.size or not values.size:
            return None
        if not queries.shape[:-2] == keys.shape[:-2] == values.shape[:-2]:
            return None
        keys = keys.swapaxes(-1, -2) if transposes_keys else keys
        scores = (*queries.shape[:-1], keys.shape[-1])
        if any(np.broadcast_shapes(bias.shape, scores) != scores for bias in biases):
            return None
        terms = [np.broadcast_to(bias, scores) for bias in biases if bias.any()]
        if rank == 4:
            return _attend(queries, keys, values, terms, chain.scale)
        return _attend(queries[None], keys[None], values[None], [term[None] for term in terms], chain.scale)[0]

    def flops(queries: Array, keys: Array, values: Array, *biases: Array) -> int:
        scores = math.prod(queries.shape[:-1]) * values.shape[max(values.ndim - 2, 0)]
        return int(scores * (2 * queries.shape[-1] + 2 * values.shape[-1] + 5 + len(biases)))

    inputs = [*node.inputs, reader.inputs[1], *chain.biases]
    return tuned(graph, [*chain.nodes, reader], inputs, run, "attention", flops=flops)


def _attend(queries: Array, keys: Array, values: Array, biases: Sequence[Array], scale: float) -> Array:
    """The result lies in memory with the heads inside the tokens, which is how the next layer wants it."""
    batch, heads, tokens, _ = queries.shape
    out = np.empty((batch, tokens, heads, values.shape[3]), np.float32).swapaxes(1, 2)
    queries = queries if scale == 1 else queries * scale
    most_rows = max(2 * BLOCK // keys.shape[3], _FEWEST_QUERIES)

    def attend_to(items: slice, some_heads: slice, rows: slice) -> None:
        def scores() -> Array:
            block = np.matmul(queries[items, some_heads, rows], keys[items, some_heads], order="C")
            for bias in biases:
                block += bias[items, some_heads, rows]
            return block

        weights, totals = _exponentials(scores)
        np.divide(weights @ values[items, some_heads], totals, out[items, some_heads, rows])

    for items in spans(batch, most_rows // (heads * tokens)):
        for some_heads in spans(heads, most_rows // tokens):
            for rows in spans(tokens, most_rows):
                attend_to(items, some_heads, rows)
    return out
