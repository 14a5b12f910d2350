"""Types and shapes, known as far as ONNX Runtime knows them and no further."""
