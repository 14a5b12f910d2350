"""The NumPy device, and its tuned versions of the hot ops."""
