"""See where ONNX Runtime would run each node of a model, why, and what it costs."""
