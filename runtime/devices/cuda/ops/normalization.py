"""Layer and RMS normalization, with or without a skip connection."""

import functools
import math
from typing import Any

import onnx_ir as ir

from workbench.runtime.devices.cuda.card import Card
from workbench.runtime.devices.cuda.formulas import arranged
from workbench.runtime.devices.cuda.layouts import Layout, Pointer, Stage, require
from workbench.runtime.devices.cuda.recipes import Recipe, inputs_of, recipe, require_floats, require_outputs
from workbench.runtime.devices.cuda.rows import row_launcher
from workbench.runtime.devices.overrides import GraphView
from workbench.runtime.ops.registry import MICROSOFT


@recipe("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def layer_normalization(node: ir.Node, graph: GraphView) -> Recipe:
    require_outputs(node)
    plan = functools.partial(
        normalize,
        centered=node.op_type == "LayerNormalization",
        axis=node.attributes.get_int("axis", -1),
        epsilon=node.attributes.get_float("epsilon", 1e-5),
    )
    return Recipe([node], [*inputs_of(node, 3), None, None], plan)


@recipe("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_layer_normalization(node: ir.Node, graph: GraphView) -> Recipe:
    # The outputs are the result, two statistics that only training uses, and the sum.
    require(not any(statistic.name for statistic in node.outputs[1:3]))
    centered = node.op_type == "SkipLayerNormalization"
    if centered:
        x, skip, scale, shift, bias = inputs_of(node, 5)
    else:
        (x, skip, scale, bias), shift = inputs_of(node, 4), None
    keeps_sum = any(output.name for output in node.outputs[3:])
    epsilon = node.attributes.get_float("epsilon", 1e-12)
    plan = functools.partial(normalize, centered=centered, axis=-1, epsilon=epsilon, keeps_sum=keeps_sum)
    return Recipe([node], [x, scale, shift, skip, bias], plan)


def normalize(
    card: Card,
    x: Layout,
    scale: Layout,
    shift: Layout | None,
    skip: Layout | None,
    bias: Layout | None,
    *,
    centered: bool,
    axis: int,
    epsilon: float,
    keeps_sum: bool = False,
) -> Stage:
    require_floats(x, scale, shift, skip, bias)
    require(-x.rank <= axis < x.rank)
    columns = math.prod(x.shape[axis:])
    require(all(_repeats_along(vector, x) and vector.size == columns for vector in (scale, shift, bias) if vector))
    require(skip is None or (_repeats_along(skip, x) and skip.size >= columns))

    name = f"{'skip_' if skip else ''}{'layer' if centered else 'rms'}_norm_kernel"
    geometry = ((skip or x).size // columns, float(epsilon))
    launch = row_launcher(
        card,
        "normalization.cu",
        name,
        x.dtype,
        x.size // columns,
        columns,
        geometry,
        CENTERED=centered,
        SKIP=bool(skip),
    )
    allocate, nbytes = card.allocate, x.nbytes

    def run(*operands: Pointer) -> Any:
        result, total = allocate(nbytes), allocate(nbytes) if keeps_sum else None
        launch(result, total, *operands)
        return (result, None, None, total) if keeps_sum else result

    feeders = (operand and arranged(card, operand) for operand in (x, scale, shift, skip, bias))
    return Stage(Layout.dense(x.shape, x.dtype), run).after(*feeders)


def _repeats_along(part: Layout, whole: Layout) -> bool:
    """Whether broadcasting the part only repeats it end to end."""
    first = next((axis for axis, extent in enumerate(part.shape) if extent > 1), part.rank)
    kept = part.shape[first:]
    return part.rank <= whole.rank and kept == whole.shape[whole.rank - len(kept) :]
