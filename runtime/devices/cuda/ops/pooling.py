"""Max and average pooling."""

import onnx_ir as ir

from workbench.runtime.devices.cuda.card import Card
from workbench.runtime.devices.cuda.images import as_images, image_layout, pixel_launcher, window_attributes
from workbench.runtime.devices.cuda.layouts import Layout, Stage
from workbench.runtime.devices.cuda.recipes import Recipe, recipe, require_floats, require_outputs
from workbench.runtime.devices.overrides import GraphView
from workbench.runtime.ops.windows import slide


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
