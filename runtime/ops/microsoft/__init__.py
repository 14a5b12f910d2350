"""ONNX Runtime's com.microsoft ops: those its fusions make, and those in optimized and LLM exports."""
