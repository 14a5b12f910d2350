"""Reductions, searches and running totals."""

import math

import onnx_ir as ir

from workbench.runtime.fixes.decompositions.floats import in_float32
from workbench.runtime.fixes.writing.calls import decomposes
from workbench.runtime.fixes.writing.terms import Term, require
from workbench.runtime.fixes.writing.writer import Writer

_MOST_FACTORS = 16


@decomposes("ReduceL1")
def l1(w: Writer, x: Term, axes: Term | None = None, **how: int) -> Term:
    return w("ReduceSum", abs(x), axes, **how)


@decomposes("ReduceSumSquare")
def sum_square(w: Writer, x: Term, axes: Term | None = None, **how: int) -> Term:
    return w("ReduceSum", x * x, axes, **how)


@decomposes("ReduceL2")
@in_float32
def l2(w: Writer, x: Term, axes: Term | None = None, **how: int) -> Term:
    return w("Sqrt", w("ReduceSum", x * x, axes, **how))


@decomposes("ReduceLogSum")
@in_float32
def log_sum(w: Writer, x: Term, axes: Term | None = None, **how: int) -> Term:
    return w("Log", w("ReduceSum", x, axes, **how))


@decomposes("ReduceLogSumExp")
@in_float32
def log_sum_exp(w: Writer, x: Term, axes: Term | None = None, **how: int) -> Term:
    require(x.dtype.is_floating_point(), "Exp takes no integers")
    # An infinite peak would turn its row into NaNs.
    peak = w("Clip", w("ReduceMax", x, axes, **how | {"keepdims": 1}), float(x.dtype.min), float(x.dtype.max))
    return w("Log", w("ReduceSum", w("Exp", x - peak), axes, **how)) + w("ReduceMax", peak, axes, **how)


@decomposes("ReduceMean")
@in_float32
def mean(w: Writer, x: Term, axes: Term | None = None, **how: int) -> Term:
    return w("ReduceSum", x, axes, **how) / math.prod(map(x.size, _reduced_axes(x, axes, how)))


@decomposes("ReduceProd")
def product(w: Writer, x: Term, axes: Term | None = None, **how: int) -> Term:
    reduced = _reduced_axes(x, axes, how)
    require(all(0 < x.size(axis) <= _MOST_FACTORS for axis in reduced), "it has too many factors to write out")
    for axis in reduced:
        first, *others = (x.slice(axis, place, place + 1) for place in range(x.size(axis)))
        x = first
        for factor in others:
            x *= factor
    return w("Squeeze", x, reduced) if reduced and not how.get("keepdims", 1) else x


def _searches(op: str, largest: int) -> None:
    @decomposes(op)
    def from_the_end(w: Writer, x: Term, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Term:
        require(select_last_index, "it takes the first index already")
        return (x.length(axis) - 1) - w(op, x.reverse(axis), axis=axis, keepdims=keepdims)

    @decomposes(op)
    def by_top_k(w: Writer, x: Term, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Term:
        call = w.call("TopK", x.reverse(axis) if select_last_index else x, [1], axis=axis, largest=largest)
        call.output_count = 2
        place = w.emit(call)[1]
        place = (x.length(axis) - 1) - place if select_last_index else place
        return place if keepdims else w("Squeeze", place, [axis])


_searches("ArgMax", largest=1)
_searches("ArgMin", largest=0)


@decomposes("CumSum")
def plain_running_total(w: Writer, x: Term, axis: Term, *, exclusive: int = 0, reverse: int = 0) -> Term:
    require(exclusive or reverse, "it is a plain running total already")
    along = axis.ints()[0] % x.rank
    totals = w("CumSum", x.reverse(along) if reverse else x, w.constant(along, ir.DataType.INT64))
    if exclusive:
        zeros = w("Expand", w.constant(0, x.dtype), totals.slice(along, 0, 1).shape())
        totals = w("Concat", zeros, totals.slice(along, 0, -1), axis=along)
    return totals.reverse(along) if reverse else totals


@decomposes("CumProd")
def running_product(w: Writer, x: Term, axis: Term, *, exclusive: int = 0, reverse: int = 0) -> Term:
    """Each round doubles how many factors every place holds."""
    along = axis.ints()[0] % x.rank

    def delayed(products: Term, steps: int) -> Term:
        ones = w("Expand", w.constant(1, x.dtype), products.slice(along, 0, steps).shape())
        return w("Concat", ones, products.slice(along, 0, -steps), axis=along)

    products = x.reverse(along) if reverse else x
    for power in range(max(x.size(along) - 1, 0).bit_length()):
        products *= delayed(products, 2**power)
    products = delayed(products, 1) if exclusive else products
    return products.reverse(along) if reverse else products


def _reduced_axes(x: Term, axes: Term | None, how: dict[str, int]) -> list[int]:
    named = axes.ints() if axes else []
    return named if named or how.get("noop_with_empty_axes") else list(range(x.rank))
