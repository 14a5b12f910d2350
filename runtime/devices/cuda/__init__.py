"""The CUDA device: our own kernels and cuBLAS for the hot ops, CuPy for the rest, and CUPTI to time them."""
