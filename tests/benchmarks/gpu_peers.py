"""BERT-base and ResNet-50 in eager PyTorch, for gpu.py to measure against.

The lean forms are as fast as eager PyTorch gets: plain functions with no modules, the ONNX model's own weights, fused
attention, batch norm folded away, channels last and cuDNN's autotuning. The stock forms are what people usually run.
"""

import importlib.util
import re

import numpy as np
import torch
from onnx import numpy_helper
from torch.nn import functional

VERSION = torch.__version__
HEADS = 12


def contenders(network, proto, arguments):
    """Functions that each upload the host `arguments`, run, and download the result."""
    torch.backends.cudnn.benchmark = True
    weights = {each.name: torch.tensor(numpy_helper.to_array(each)).cuda() for each in proto.graph.initializer}
    inputs = [torch.tensor(array) for array in arguments]
    lean, library, stock = {
        "bert": (_lean_bert, "transformers", _stock_bert),
        "resnet": (_lean_resnet, "torchvision", _stock_resnet),
    }[network]
    forward = lean(proto, weights)
    found = {"pytorch lean": _eager(forward, inputs), "pytorch lean, graph replay": _replayed(forward, inputs)}
    if importlib.util.find_spec(library):
        found[f"pytorch stock ({library})"] = _eager(stock(), inputs)
    return found


def kernel_times_us(run, runs):
    """The median time of each kernel that `run` launches, in order, as PyTorch's profiler sees it."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for _ in range(runs):
            run()
    on_gpu = (event for event in profiler.events() if event.device_type == torch.autograd.DeviceType.CUDA)
    spans = sorted(
        (event.time_range.start, event.time_range.end) for event in on_gpu if not re.match("Mem(cpy|set)", event.name)
    )
    return np.median(np.diff(spans).reshape(runs, -1), 0).tolist()


def _eager(forward, inputs):
    return torch.inference_mode()(lambda: [forward(*(tensor.cuda() for tensor in inputs)).cpu().numpy()])


@torch.no_grad()
def _replayed(forward, inputs):
    placed, graph = [tensor.cuda() for tensor in inputs], torch.cuda.CUDAGraph()
    forward(*placed)
    with torch.cuda.graph(graph):
        output = forward(*placed)

    def run():
        for target, tensor in zip(placed, inputs, strict=True):
            target.copy_(tensor)
        graph.replay()
        return [output.cpu().numpy()]

    return run


def _lean_bert(proto, weights):
    def linear(scope):
        return weights[f"{scope}/weight"].T.contiguous(), weights[f"{scope}/bias"]

    def norm(scope):
        return weights[f"{scope}/norm/scale"].shape, weights[f"{scope}/norm/scale"], weights[f"{scope}/norm/bias"]

    def layer(attention, feed_forward):
        projections = [linear(f"{attention}/{name}") for name in ("query", "key", "value")]
        others = linear(f"{attention}/output"), linear(f"{feed_forward}/up"), linear(f"{feed_forward}/down")
        return projections, *others, norm(attention), norm(feed_forward)

    count = sum(node.op_type == "Softmax" for node in proto.graph.node)
    layers = [layer(f"/encoder/layer.{n}/attention", f"/encoder/layer.{n}/feed_forward") for n in range(count)]
    words, positions, first_norm = weights["/embeddings/words"], weights["/embeddings/positions"], norm("/embeddings")

    def forward(tokens, mask):
        batch, length = tokens.shape
        x = functional.layer_norm(functional.embedding(tokens, words) + positions[:length], *first_norm)
        mask = (1 - mask[:, None, None].to(x.dtype)) * -10000
        for projections, output, up, down, attention_norm, last_norm in layers:
            heads = [functional.linear(x, *each).view(batch, length, HEADS, -1).transpose(1, 2) for each in projections]
            mixed = functional.scaled_dot_product_attention(*heads, mask).transpose(1, 2).reshape(x.shape)
            x = functional.layer_norm(functional.linear(mixed, *output) + x, *attention_norm)
            x = functional.layer_norm(
                functional.linear(functional.gelu(functional.linear(x, *up)), *down) + x, *last_norm
            )
        return x

    return forward


def _lean_resnet(proto, weights):
    scopes = {}
    for conv, norm in zip(proto.graph.node, proto.graph.node[1:], strict=False):
        if conv.op_type == "Conv":
            scale, shift, mean, variance = (weights[name].float() for name in norm.input[1:])
            factor = scale / (variance + 1e-5).sqrt()
            weight = (weights[conv.input[1]] * factor[:, None, None, None]).half()
            stride = next(attribute.ints[0] for attribute in conv.attribute if attribute.name == "strides")
            folded = weight.contiguous(memory_format=torch.channels_last), (shift - mean * factor).half()
            scope = conv.name.rpartition("/")[0].removesuffix("/shortcut")
            scopes.setdefault(scope, []).append((*folded, stride, weight.shape[-1] // 2))
    (stem,), *blocks = scopes.values()

    def forward(image):
        x = functional.conv2d(image.contiguous(memory_format=torch.channels_last), *stem).relu_()
        x = functional.max_pool2d(x, 3, 2, 1)
        for first, second, third, *shortcut in blocks:
            y = functional.conv2d(functional.conv2d(functional.conv2d(x, *first).relu_(), *second).relu_(), *third)
            x = y.add_(functional.conv2d(x, *shortcut[0]) if shortcut else x).relu_()
        return functional.linear(x.mean((2, 3)), weights["/head/weight"], weights["/head/bias"])

    return forward


def _stock_bert():
    import transformers

    with torch.device("cuda"):
        model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False).half().eval()
    return lambda tokens, mask: model(tokens, mask).last_hidden_state


def _stock_resnet():
    import torchvision

    return torchvision.models.resnet50().cuda().half().eval()
