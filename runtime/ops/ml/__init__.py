"""The ai.onnx.ml ops, which all run on the host."""
