"""What ONNX Runtime would make of a model: its steps in its order, and the record of them."""
