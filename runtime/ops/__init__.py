"""The operators, by family, each written once for NumPy and CuPy."""
