"""A BERT-style encoder and a ResNet with seeded weights: small as samples, and at full size for benchmarks."""

import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import onnx

from workbench.sample_models.builder import Builder


def bert_base(
    dtype: npt.DTypeLike = np.float32, batch: int | str = "batch", sequence: int | str = "sequence"
) -> onnx.ModelProto:
    return transformer(12, 768, 12, 30522, positions=512, opset=17, dtype=dtype, batch=batch, sequence=sequence)


def resnet50(dtype: npt.DTypeLike = np.float32, batch: int | str = "batch") -> onnx.ModelProto:
    return resnet((3, 4, 6, 3), 64, bottleneck=True, image=224, classes=1000, dtype=dtype, batch=batch)


def resnet18(dtype: npt.DTypeLike = np.float32, batch: int | str = "batch") -> onnx.ModelProto:
    return resnet((2, 2, 2, 2), 64, image=224, classes=1000, dtype=dtype, batch=batch)


def transformer(
    layers: int = 2,
    hidden: int = 32,
    heads: int = 4,
    vocabulary: int = 256,
    *,
    positions: int = 128,
    opset: int = 14,
    dtype: npt.DTypeLike = np.float32,
    batch: int | str = "batch",
    sequence: int | str = "sequence",
) -> onnx.ModelProto:
    """Gelu is spelled out, and below opset 17 so is LayerNormalization, as an exporter would."""
    graph = Builder("transformer", opset, dtype)
    tokens = graph.input("input_ids", [batch, sequence], np.int64)
    mask = graph.input("attention_mask", [batch, sequence], np.int64)
    with graph.scope("embeddings"):
        length = graph.node("Gather", graph.node("Shape", tokens), graph.integers([1]))
        places = graph.node("Slice", graph.weight("positions", [positions, hidden], 0.5), graph.integers([0]), length)
        words = graph.node("Gather", graph.weight("words", [vocabulary, hidden], 0.5), tokens)
        x = _layer_norm(graph, graph.node("Add", words, places), hidden)
    with graph.scope("mask"):
        element = onnx.helper.np_dtype_to_tensor_dtype(graph.dtype)
        mask = graph.node("Cast", graph.node("Unsqueeze", mask, graph.integers([1, 2])), to=element)
        mask = graph.node("Mul", graph.node("Sub", graph.scalar(1), mask), graph.scalar(-10000))
    for layer in range(layers):
        with graph.scope(f"encoder/layer.{layer}/attention"):
            x = _layer_norm(graph, graph.node("Add", _attention(graph, x, mask, hidden, heads), x), hidden)
        with graph.scope(f"encoder/layer.{layer}/feed_forward"):
            wide = _gelu(graph, _linear(graph, "up", x, hidden, 4 * hidden))
            x = _layer_norm(graph, graph.node("Add", _linear(graph, "down", wide, 4 * hidden, hidden), x), hidden)
    graph.output("last_hidden_state", [batch, sequence, hidden])
    return graph.model


def resnet(
    blocks: Sequence[int] = (1, 1),
    width: int = 16,
    *,
    bottleneck: bool = False,
    image: int = 64,
    classes: int = 10,
    opset: int = 17,
    dtype: npt.DTypeLike = np.float32,
    batch: int | str = "batch",
) -> onnx.ModelProto:
    graph = Builder("resnet", opset, dtype)
    x = graph.input("image", [batch, 3, image, image])
    with graph.scope("stem"):
        x = graph.node("Relu", _conv_norm(graph, x, 3, width, 7, stride=2))
        x = graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = width
    for stage, count in enumerate(blocks):
        for block in range(count):
            with graph.scope(f"layer{stage + 1}/block.{block}"):
                stride = 2 if stage and not block else 1
                x, channels = _residual_block(graph, x, channels, width << stage, stride, bottleneck)
    with graph.scope("head"):
        x = graph.node("Flatten", graph.node("GlobalAveragePool", x))
        weight = graph.weight("weight", [classes, channels], channels**-0.5)
        graph.node("Gemm", x, weight, graph.weight("bias", [classes], 0.1), transB=1)
    graph.output("logits", [batch, classes])
    return graph.model


def _linear(graph: Builder, name: str, x: str, inputs: int, outputs: int) -> str:
    with graph.scope(name):
        product = graph.node("MatMul", x, graph.weight("weight", [inputs, outputs], inputs**-0.5))
        return graph.node("Add", graph.weight("bias", [outputs], 0.1), product)


def _attention(graph: Builder, x: str, mask: str, hidden: int, heads: int) -> str:
    def split_heads(name: str, order: list[int]) -> str:
        shape = graph.integers([0, 0, heads, hidden // heads])
        return graph.node(
            "Transpose", graph.node("Reshape", _linear(graph, name, x, hidden, hidden), shape), perm=order
        )

    scores = graph.node("MatMul", split_heads("query", [0, 2, 1, 3]), split_heads("key", [0, 2, 3, 1]))
    scores = graph.node("Add", graph.node("Div", scores, graph.scalar(math.sqrt(hidden // heads))), mask)
    mixed = graph.node("MatMul", graph.node("Softmax", scores, axis=-1), split_heads("value", [0, 2, 1, 3]))
    mixed = graph.node("Reshape", graph.node("Transpose", mixed, perm=[0, 2, 1, 3]), graph.integers([0, 0, hidden]))
    return _linear(graph, "output", mixed, hidden, hidden)


def _gelu(graph: Builder, x: str) -> str:
    with graph.scope("activation"):
        erf = graph.node("Erf", graph.node("Div", x, graph.scalar(math.sqrt(2))))
        return graph.node("Mul", graph.node("Mul", x, graph.node("Add", erf, graph.scalar(1))), graph.scalar(0.5))


def _layer_norm(graph: Builder, x: str, hidden: int) -> str:
    with graph.scope("norm"):
        scale, bias = graph.weight("scale", [hidden], 0.1, mean=1), graph.weight("bias", [hidden], 0.1)
        if graph.opset >= 17:
            return graph.node("LayerNormalization", x, scale, bias, axis=-1, epsilon=1e-5)
        centred = graph.node("Sub", x, graph.node("ReduceMean", x, axes=[-1]))
        variance = graph.node("ReduceMean", graph.node("Pow", centred, graph.scalar(2)), axes=[-1])
        deviation = graph.node("Sqrt", graph.node("Add", variance, graph.scalar(1e-5)))
        return graph.node("Add", graph.node("Mul", graph.node("Div", centred, deviation), scale), bias)


def _residual_block(
    graph: Builder, x: str, channels: int, width: int, stride: int, bottleneck: bool
) -> tuple[str, int]:
    outputs = 4 * width if bottleneck else width
    if bottleneck:
        y = graph.node("Relu", _conv_norm(graph, x, channels, width, 1))
        y = graph.node("Relu", _conv_norm(graph, y, width, width, 3, stride))
    else:
        y = graph.node("Relu", _conv_norm(graph, x, channels, width, 3, stride))
    # A small gain on the branch keeps a deep stack within float16's range.
    y = _conv_norm(graph, y, width, outputs, 1 if bottleneck else 3, gain=0.3)
    if stride > 1 or channels != outputs:
        with graph.scope("shortcut"):
            x = _conv_norm(graph, x, channels, outputs, 1, stride, gain=0.7)
    return graph.node("Relu", graph.node("Add", y, x)), outputs


def _conv_norm(graph: Builder, x: str, inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1) -> str:
    weight = graph.weight("weight", [outputs, inputs, size, size], math.sqrt(2 / (inputs * size * size)))
    x = graph.node("Conv", x, weight, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4)
    centres = {"scale": gain, "shift": 0.0, "mean": 0.0, "variance": 1.0}
    return graph.node(
        "BatchNormalization", x, *(graph.weight(name, [outputs], 0.05, centres[name]) for name in centres)
    )
