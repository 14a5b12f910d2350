"""ConvTranspose with constant weights. It keeps the channels last, as the convolutions round it do."""

import numpy as np
import onnx_ir as ir

from workbench.runtime.devices.cpu.matmul import times
from workbench.runtime.devices.cpu.tuning import FLOAT32, float_constant, optional_inputs, override, tuned
from workbench.runtime.devices.overrides import GraphView, Prepared
from workbench.runtime.ops.convolution import slide_transposed
from workbench.runtime.ops.registry import Array, attribute_values


@override("ConvTranspose")
def conv_transpose(node: ir.Node, graph: GraphView) -> Prepared | None:
    x, weight, bias = optional_inputs(node, 3)
    geometry = {name: value for name, value in attribute_values(node).items() if name not in ("group", "kernel_shape")}
    weights = float_constant(graph, weight) if node.attributes.get_int("group", 1) == 1 else None
    if weights is None or weights.ndim < 3:
        return None
    channels, maps, *kernel = weights.shape
    matrix = np.ascontiguousarray(np.moveaxis(weights, 1, -1)).reshape(channels, -1)

    def run(x: Array, bias: Array | None) -> Array | None:
        if x.ndim != 2 + len(kernel) or x.shape[1] != channels:
            return None
        window, sizes = slide_transposed(x.shape[2:], kernel, **geometry)
        products = times(np.moveaxis(x, 1, -1), matrix).reshape(len(x), *window.output, -1, maps)
        crop = [slice(before, before + size) for (before, _), size in zip(window.pads, sizes, strict=True)]
        extent = [max(reach, kept.stop) for reach, kept in zip(window.reach, crop, strict=True)]
        canvas = np.full((len(x), *extent, maps), 0 if bias is None else bias, FLOAT32)
        for index, tap in enumerate(window.taps()):
            canvas[(*tap, slice(None))] += products[..., index, :]
        return np.moveaxis(np.ascontiguousarray(canvas[(slice(None), *crop)]), -1, 1)

    return tuned(graph, [node], [x, bias], run, "conv_transpose_nhwc", packed_bytes=lambda: matrix.nbytes)
