"""Ops that only move elements."""

import math

import numpy as np
import onnx_ir as ir

from workbench.runtime.devices.cuda.card import Card, blocks_for
from workbench.runtime.devices.cuda.formulas import reshaped
from workbench.runtime.devices.cuda.layouts import Layout, Stage, pack_width, require
from workbench.runtime.devices.cuda.recipes import Recipe, recipe
from workbench.runtime.devices.overrides import GraphView
from workbench.runtime.ops import shapes
from workbench.runtime.ops.registry import Array


@recipe("Reshape")
def reshape(node: ir.Node, graph: GraphView) -> Recipe:
    """CuPy would copy a transposed tensor one element at a time."""
    require(graph.opset(node) >= 5)

    def plan(card: Card, x: Layout, wanted: Array) -> Stage:
        # Elements of no size let the generic op work out the shape at no cost.
        stand_in = np.empty(x.shape, "V0")
        shape = shapes.reshape(np, stand_in, wanted, allowzero=node.attributes.get_int("allowzero", 0)).shape
        return reshaped(card, x, shape)

    return Recipe([node], node.inputs[:1], plan, steering=node.inputs[1])


@recipe("Gather")
def gather(node: ir.Node, graph: GraphView) -> Recipe:
    """The generic op has to wait for the device to check the indices."""
    axis = node.attributes.get_int("axis", 0)

    def plan(card: Card, table: Layout, indices: Layout) -> Stage:
        require(-table.rank <= axis < table.rank and table.is_dense() and table.dtype.itemsize <= 8)
        require(indices.is_dense() and indices.dtype.kind == "i")
        before, entries, after = (
            table.shape[: axis % table.rank],
            table.shape[axis],
            table.shape[axis % table.rank + 1 :],
        )
        result = Layout.dense((*before, *indices.shape, *after), table.dtype)
        width = pack_width(table.dtype, math.prod(after), table.alignment // table.dtype.itemsize)
        bits = np.dtype(f"u{table.dtype.itemsize}")
        kernel = card.kernel("gather.cu", "gather_kernel", Element=bits, Index=indices.dtype, WIDTH=width)
        packs, reporter = result.size // width, card.faults.reporter(f"Gather node {node.name!r}")
        geometry = (packs, math.prod(after) // width, indices.size, entries, reporter)
        return card.stage(result, card.launcher(kernel, blocks_for(packs), geometry), card.faults.address)

    return Recipe([node], node.inputs, plan)
