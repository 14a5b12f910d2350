"""Ops that only move elements."""

import math

import numpy as np
import onnx_ir as ir

from workbench.runtime.devices.cuda.card import Card, blocks_for
from workbench.runtime.devices.cuda.formulas import reshaped
from workbench.runtime.devices.cuda.layouts import Layout, Stage, pack_width, require, view
from workbench.runtime.devices.cuda.recipes import Recipe, next_node, recipe
from workbench.runtime.devices.overrides import GraphView
from workbench.runtime.ops import shapes
from workbench.runtime.ops.registry import Array


@recipe("Reshape", "Transpose")
def views(node: ir.Node, graph: GraphView) -> Recipe:
    """A run of views is one step. Where it takes a copy, ours moves packs and CuPy's would move single elements."""
    require(graph.opset(node) >= 7)
    followers = views_after(node, graph)
    steering = node.inputs[1] if node.op_type == "Reshape" and not graph.is_constant(node.inputs[1]) else None

    def plan(card: Card, x: Layout, wanted: Array = None) -> Stage:
        stage = view(x)
        for each in (node, *followers):
            if each.op_type == "Transpose":
                stage = stage.seen_as(transposed(stage.layout, each))
            else:
                target = wanted if each is node and steering else graph.constant(each.inputs[1])
                stage = stage.then(reshaped(card, stage.layout, new_shape(stage.layout.shape, each, target)))
        return stage

    return Recipe([node, *followers], node.inputs[:1], plan, steering)


def views_after(node: ir.Node, graph: GraphView) -> list[ir.Node]:
    """The Transposes, and Reshapes to constant shapes, that lead on from the node with nothing else reading between."""
    found: list[ir.Node] = []
    while (reader := next_node(node, graph, "Reshape", "Transpose")) and all(map(graph.is_constant, reader.inputs[1:])):
        found.append(node := reader)
    return found


def transposed(x: Layout, node: ir.Node) -> Layout:
    order = node.attributes.get_ints("perm", range(x.rank)[::-1])
    require(sorted(order) == list(range(x.rank)))
    return x.transposed(order)


def new_shape(shape: tuple[int, ...], node: ir.Node, target: Array) -> tuple[int, ...]:
    # Elements of no size let the generic op work it out at no cost.
    stand_in = np.empty(shape, "V0")
    return tuple(shapes.reshape(np, stand_in, target, allowzero=node.attributes.get_int("allowzero", 0)).shape)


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
