"""Max, average and global average pooling."""

import onnx_ir as ir

from workbench.runtime.devices.cuda.card import Card, blocks_for
from workbench.runtime.devices.cuda.images import as_images, image_layout, pixel_launcher, window_attributes
from workbench.runtime.devices.cuda.layouts import Layout, Stage, pack_width
from workbench.runtime.devices.cuda.recipes import Recipe, recipe, require_floats, require_outputs
from workbench.runtime.devices.overrides import GraphView
from workbench.runtime.ops.windows import slide

_BLOCK_PACKS, _PIXEL_SHARES = 4, 64


@recipe("MaxPool", "AveragePool")
def pool(node: ir.Node, graph: GraphView) -> Recipe:
    require_outputs(node)
    maximum = node.op_type == "MaxPool"

    def plan(card: Card, x: Layout) -> Stage:
        require_floats(x)
        images = as_images(card, x)
        taps, ceil_mode = node.attributes.get_ints("kernel_shape", ()), node.attributes.get_int("ceil_mode", 0)
        window = slide(x.shape[2:], taps, ceil_mode, **window_attributes(node))
        result = image_layout(x, x.shape[1], window.output)
        name = "max_pool_kernel" if maximum else "average_pool_kernel"
        counts_padding = node.attributes.get_int("count_include_pad", 0)
        launch = pixel_launcher(card, "pooling.cu", name, window, x, result, counts_padding, MAXIMUM=maximum)
        return card.stage(result, launch).after(images)

    return Recipe([node], node.inputs, plan)


@recipe("GlobalAveragePool")
def global_average_pool(node: ir.Node, graph: GraphView) -> Recipe:
    return Recipe([node], node.inputs, _mean_of_pixels)


def _mean_of_pixels(card: Card, x: Layout) -> Stage:
    require_floats(x)
    images = as_images(card, x)
    batch, channels, *spatial = x.shape
    width = pack_width(x.dtype, channels)
    blocks_per_image = blocks_for(channels // width, _BLOCK_PACKS)
    settings = {"WIDTH": width, "PACKS": _BLOCK_PACKS, "SHARES": _PIXEL_SHARES}
    kernel = card.kernel("global_pooling.cu", "global_average_pool_kernel", Element=x.dtype, **settings)
    geometry = (x.size // (batch * channels), channels, blocks_per_image)
    launch = card.launcher(kernel, batch * blocks_per_image, geometry, (_BLOCK_PACKS, _PIXEL_SHARES))
    return card.stage(image_layout(x, channels, [1] * len(spatial)), launch).after(images)
