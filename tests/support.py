"""Helpers for tests in every folder."""

import onnx.parser

from workbench.runtime.model.loading import from_proto


def parse_proto(text, opset=17):
    """A ModelProto from ONNX text. The header may be left out."""
    if not text.lstrip().startswith("<"):
        text = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>\n{text}'
    return onnx.parser.parse_model(text)


def parse_model(text, opset=17):
    return from_proto(parse_proto(text, opset))
