"""Convolution of channels-last images, a band of rows at a time so that the work stays in the cache."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from workbench.runtime.devices.cpu.images import bands, patches
from workbench.runtime.devices.cpu.tuning import BLOCK
from workbench.runtime.ops.registry import Array
from workbench.runtime.ops.windows import Window

Finish: TypeAlias = Callable[[Array], None]
"""Adds the bias to a contiguous, channels-last band and activates it, in place."""

_BAND = 4 * BLOCK
"""Elements of unfolded input and of output together."""
_GEMM_ROWS = 384
"""BLAS repacks the weights on each call, which this many rows pay for."""


class Im2col:
    """Unfolds the patches into rows, and multiplies them by the weights. A 1x1 kernel needs no unfolding."""

    def __init__(self, weights: Array, groups: int) -> None:
        maps, depth, tall, wide = weights.shape
        by_group = weights.reshape(groups, maps // groups, depth, tall * wide)
        self.matrices = np.ascontiguousarray(by_group.transpose(0, 3, 2, 1)).reshape(groups, -1, maps // groups)

    @property
    def nbytes(self) -> int:
        return int(self.matrices.nbytes)

    def __call__(self, image: Array, window: Window, out: Array, finish: Finish) -> None:
        groups, depth, maps = self.matrices.shape
        batch, height, width, _ = out.shape
        is_pointwise = window.kernel == window.strides == (1, 1) and image.shape[1:3] == window.output
        pixels = max(_BAND // (groups * (depth + maps)), _GEMM_ROWS)
        for images, rows in bands(batch, height, -(-pixels // width)):
            seen = image[images, rows] if is_pointwise else patches(image[images], window, rows)
            band = out[images, rows]
            if groups == 1:
                np.matmul(_as_rows(seen, depth), self.matrices[0], band.reshape(-1, maps))
            else:
                by_group = np.moveaxis(seen.reshape(*seen.shape[:-1], groups, -1), -2, 0).reshape(groups, -1, depth)
                np.matmul(by_group, self.matrices, band.reshape(-1, groups, maps).swapaxes(0, 1))
            finish(band)


def _as_rows(seen: Array, depth: int) -> Array:
    rows = seen.reshape(-1, depth)
    # Along a signal the patches are a view whose rows overlap, which BLAS does not take.
    return rows if rows.flags.forc else rows.copy()


class Depthwise:
    """One filter for each channel. `einsum` multiplies and adds in one pass, where ufuncs would take two."""

    def __init__(self, weights: Array) -> None:
        self._taps = np.ascontiguousarray(weights[:, 0].transpose(1, 2, 0))

    @property
    def nbytes(self) -> int:
        return int(self._taps.nbytes)

    def __call__(self, image: Array, window: Window, out: Array, finish: Finish) -> None:
        batch, height, width, channels = out.shape
        # With the taps repeated along a row, the inner loop runs over the whole row and not over one pixel.
        taps = np.tile(self._taps, width)
        for images, rows in bands(batch, height, BLOCK // (width * channels * math.prod(window.strides)) + 2):
            seen = patches(image[images], window, rows).transpose(0, 1, 3, 4, 2, 5)
            band = out[images, rows]
            lines = seen.reshape(*seen.shape[:4], width * channels)
            np.einsum("nhijx,ijx->nhx", lines, taps, out=band.reshape(*band.shape[:2], -1))
            finish(band)
