"""Build the samples: `python -m workbench.sample_models.build`. With `--full-size FOLDER`, the benchmark models."""

import argparse
from collections.abc import Callable
from pathlib import Path

import onnx
import onnx.parser

from workbench.sample_models import networks
from workbench.sample_models.catalog import SAMPLES


def activation_gap(opset: int = 22) -> onnx.ModelProto:
    return _from_text(
        opset,
        """
        activations (float[1, 32, 56, 56] x) => (float[1, 32, 56, 56] y) <float gain = {1.5}, float shift = {0.25}> {
            [scale] scaled = Mul (x, gain)
            [elu] after_elu = Elu (scaled)
            [shift] shifted = Sub (after_elu, shift)
            [selu] after_selu = Selu (shifted)
            [residual] summed = Add (after_selu, x)
            [threshold] kept = ThresholdedRelu <alpha = 0.5> (summed)
            [squash] y = Tanh (kept)
        }""",
    )


def gelu_pattern() -> onnx.ModelProto:
    return _from_text(
        17,
        """
        gelus (float[1, 128, 256] x) => (float[1, 128, 256] y)
        <float root_two = {1.4142135}, float over_root_two = {0.70710677}, float one = {1}, float half = {0.5}> {
            ["/divided/Div"] a1 = Div (x, root_two)
            ["/divided/Erf"] a2 = Erf (a1)
            ["/divided/Add"] a3 = Add (a2, one)
            ["/divided/Mul"] a4 = Mul (x, a3)
            ["/divided/Mul_1"] a = Mul (a4, half)
            ["/multiplied/Mul"] b1 = Mul (a, over_root_two)
            ["/multiplied/Erf"] b2 = Erf (b1)
            ["/multiplied/Add"] b3 = Add (b2, one)
            ["/multiplied/Mul_1"] b4 = Mul (a, b3)
            ["/multiplied/Mul_2"] y = Mul (b4, half)
        }""",
    )


def int64_output() -> onnx.ModelProto:
    return _from_text(
        17,
        """
        classifier (float[8, 100] logits, int64[1] first_label) => (float[8, 100] scores, int64[8] label) {
            [softmax] scores = Softmax (logits)
            [best] index = ArgMax <axis = 1, keepdims = 0> (scores)
            [offset] label = Add (index, first_label)
        }""",
    )


def float16_overflow() -> onnx.ModelProto:
    return _from_text(
        17,
        """
        rms_norm (float[4, 64] x) => (float[4, 64] y) <float gain = {300}, int64[1] last = {-1}> {
            [amplify] loud = Mul (x, gain)
            [square] squares = Mul (loud, loud)
            [sum] total = ReduceSum (squares, last)
            [root] length = Sqrt (total)
            [normalize] y = Div (loud, length)
        }""",
    )


def _from_text(opset: int, graph: str) -> onnx.ModelProto:
    header = f'<ir_version: {10 if opset > 20 else 8}, opset_import: ["" : {opset}], producer_name: "onnx-workbench">'
    return onnx.parser.parse_model(header + graph)


BUILDERS: dict[str, Callable[[], onnx.ModelProto]] = {
    "elu_opset22": activation_gap,
    "gelu_pattern": gelu_pattern,
    "int64_output": int64_output,
    "float16_overflow": float16_overflow,
    "small_transformer": networks.transformer,
    "small_cnn": networks.resnet,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full-size", type=Path, metavar="FOLDER")
    if folder := parser.parse_args().full_size:
        folder.mkdir(parents=True, exist_ok=True)
        for build in (networks.bert_base, networks.resnet18, networks.resnet50):
            onnx.save(build(), folder / f"{build.__name__}.onnx")
    else:
        for sample in SAMPLES:
            onnx.save(BUILDERS[sample.name](), sample.path)


if __name__ == "__main__":
    main()
