"""Summarize a tensor's values."""

from typing import Any

import numpy as np

from workbench.runtime.records.profile import TensorStatistics

HISTOGRAM_BINS = 24

_CHUNK = 1 << 20


def summarize(tensor: Any) -> TensorStatistics:
    """A sequence counts as all its items, and a complex number as its magnitude. Strings are only counted."""
    if isinstance(tensor, list):
        tensor = np.concatenate([np.ravel(item) for item in tensor]) if tensor else None
    flat = np.ravel([] if tensor is None else tensor, order="K")
    if flat.dtype.kind in "OUS":
        return TensorStatistics(flat.size, zeros=0, nans=0, infinities=0)
    if flat.dtype.kind == "c":
        flat = np.abs(flat)
    elif flat.dtype.kind not in "iuf" or flat.dtype == np.float16:
        flat = flat.astype(np.float32)
    is_finite = np.isfinite(flat)
    finite = flat if is_finite.all() else flat[is_finite]
    nans = int(np.count_nonzero(np.isnan(flat)))
    counts = (flat.size, flat.size - int(np.count_nonzero(flat)), nans, flat.size - finite.size - nans)
    if not finite.size:
        return TensorStatistics(*counts)

    low, high = float(finite.min()), float(finite.max())
    # Scaled to [-1, 1] in float64, a chunk at a time, so that neither the sums nor the memory blow up.
    scale = max(abs(low), abs(high)) or 1.0
    chunks = [finite[start : start + _CHUNK] for start in range(0, finite.size, _CHUNK)]
    mean = sum(float(np.divide(chunk, scale, dtype=np.float64).sum()) for chunk in chunks) / finite.size
    bins_per_unit = HISTOGRAM_BINS / (high / scale - low / scale or 1.0)
    squares, histogram = 0.0, np.zeros(HISTOGRAM_BINS, np.int64)
    for chunk in chunks:
        scaled = np.divide(chunk, scale, dtype=np.float64)
        squares += float(np.square(scaled - mean).sum())
        bins = np.minimum((scaled - low / scale) * bins_per_unit, HISTOGRAM_BINS - 1).astype(np.intp)
        histogram += np.bincount(bins, minlength=HISTOGRAM_BINS)
    deviation = (squares / finite.size) ** 0.5
    return TensorStatistics(*counts, low, high, mean * scale, deviation * scale, tuple(histogram.tolist()))
