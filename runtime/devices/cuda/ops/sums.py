"""Sums and means over any axes, global average pooling among them."""

import math
from collections.abc import Collection

import onnx_ir as ir

from workbench.runtime.devices.cuda.card import Card, blocks_for, power_of_two_from
from workbench.runtime.devices.cuda.formulas import arranged
from workbench.runtime.devices.cuda.layouts import Layout, Stage, pack_width, require
from workbench.runtime.devices.cuda.recipes import Recipe, inputs_of, recipe, require_floats
from workbench.runtime.devices.overrides import GraphView
from workbench.runtime.ops.registry import Array

_MOST_PACKS, _FEWEST_THREADS, _MOST_THREADS = 4, 32, 1024
_TERMS_PER_THREAD = 8


@recipe("GlobalAveragePool")
def global_average_pool(node: ir.Node, graph: GraphView) -> Recipe:
    return Recipe([node], node.inputs, lambda card, x: _reduce(card, x, range(2, x.rank), averages=True))


@recipe("ReduceMean", "ReduceSum")
def reduce(node: ir.Node, graph: GraphView) -> Recipe:
    x, given = inputs_of(node, 2)

    def plan(card: Card, x: Layout, steering: Array = None) -> Stage:
        listed = node.attributes.get_ints("axes", ()) if steering is None else steering.ravel().tolist()
        require(all(-x.rank <= axis < x.rank for axis in listed))
        require(listed or not node.attributes.get_int("noop_with_empty_axes", 0))
        axes = {axis % x.rank for axis in listed or range(x.rank)}
        stage = _reduce(card, x, axes, averages=node.op_type == "ReduceMean")
        if node.attributes.get_int("keepdims", 1):
            return stage
        return stage.seen_as(stage.layout.reshaped(*(n for axis, n in enumerate(x.shape) if axis not in axes)))

    return Recipe([node], [x], plan, steering=given)


def _reduce(card: Card, x: Layout, axes: Collection[int], averages: bool) -> Stage:
    """The result keeps the reduced axes. The input is copied only if they are not neighbours in its memory."""
    require_floats(x)
    require(axes)
    kept = [axis for axis in x.order if axis not in axes]
    split = min(map(x.order.index, axes))
    order = [*kept[:split], *(axis for axis in x.order if axis in axes), *kept[split:]]
    outer, inner = (math.prod(x.shape[axis] for axis in part) for part in (kept[:split], kept[split:]))
    terms = x.size // (outer * inner)

    width = pack_width(x.dtype, inner)
    packs = min(power_of_two_from(inner // width), _MOST_PACKS)
    threads = packs * power_of_two_from(blocks_for(terms, _TERMS_PER_THREAD))
    shares = min(max(threads, _FEWEST_THREADS), _MOST_THREADS) // packs
    name = "mean_kernel" if averages else "sum_kernel"
    kernel = card.kernel("sums.cu", name, Element=x.dtype, WIDTH=width, PACKS=packs, SHARES=shares)
    blocks_per_outer = blocks_for(inner // width, packs)
    geometry = (terms, inner, blocks_per_outer, 1 / terms if averages else 1.0)
    launch = card.launcher(kernel, outer * blocks_per_outer, geometry, (packs, shares))
    result = Layout.dense([1 if axis in axes else extent for axis, extent in enumerate(x.shape)], x.dtype, order)
    return card.stage(result, launch).after(arranged(card, x, order))
