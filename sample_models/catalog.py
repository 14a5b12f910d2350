"""The bundled samples, and what each one shows."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    shows: str

    @property
    def path(self) -> Path:
        return Path(__file__).resolve().with_name(f"{self.name}.onnx")


SAMPLES = (
    Sample("elu_opset22", "Elu, Selu and ThresholdedRelu fall off CUDA at opset 22, and cost six copies"),
    Sample("gelu_pattern", "Five nodes that become one Gelu, beside a spelling that ORT does not fuse"),
    Sample("int64_output", "An int64 output, which QNN computes as int32 and casts back"),
    Sample("float16_overflow", "A hand-written norm that is right in float32 and overflows in float16"),
    Sample("small_transformer", "A two-layer encoder with dynamic sizes: LayerNorm and Gelu fusions"),
    Sample("small_cnn", "A residual CNN: BatchNormalization folds into Conv"),
)
