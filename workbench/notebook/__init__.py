"""The results that the Python API returns, and how each shows itself."""
