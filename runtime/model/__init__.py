"""The model file, as onnx_ir, with its weights mapped and not read."""
