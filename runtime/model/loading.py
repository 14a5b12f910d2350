"""Open a model."""

from pathlib import Path

import onnx
import onnx_ir as ir

from workbench.runtime.model.model import Model


def load(path: str | Path) -> Model:
    return Model(ir.load(path), Path(path))


def from_proto(proto: onnx.ModelProto) -> Model:
    return Model(ir.from_proto(proto))
