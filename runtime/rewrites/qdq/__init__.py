"""Rewrites of quantized models, in which DequantizeLinear (DQ) and QuantizeLinear (Q) nodes surround float ops."""
