"""Execution providers, and what each ONNX Runtime release gives them."""
