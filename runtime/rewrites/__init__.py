"""ONNX Runtime's graph optimizers, as rules that record what they did. A rule is one file in a subpackage."""
