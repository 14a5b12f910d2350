"""The ops that run on our own kernels and on cuBLAS. Importing the package registers their recipes."""

from workbench.runtime.devices.cuda.ops import (
    attention,
    convolution,
    elementwise,
    matmul,
    movement,
    normalization,
    pooling,
    softmax,
)

__all__ = ["attention", "convolution", "elementwise", "matmul", "movement", "normalization", "pooling", "softmax"]
