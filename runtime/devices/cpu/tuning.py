"""What the tuned ops share: where they register, how they fall back, and the size of a block."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from workbench.runtime.devices.cpu.free_memory import free_memory
from workbench.runtime.devices.overrides import GraphView, Overrides, Prepared
from workbench.runtime.ops.arrays import HALF_TYPES, widened
from workbench.runtime.ops.registry import Array

OVERRIDES = Overrides()
override = OVERRIDES.register

FLOAT32 = np.dtype(np.float32)
BLOCK = 131_072
"""Elements. A block stays in the cache while one NumPy call after another passes over it. Smaller ones gain nothing,
and their calls are so short that threads spend them queueing for the interpreter's lock."""

_FLOAT_TYPES = (ir.DataType.FLOAT, ir.DataType.FLOAT16, ir.DataType.BFLOAT16)


def tuned(
    graph: GraphView,
    nodes: Sequence[ir.Node],
    inputs: Sequence[ir.Value | None],
    run: Callable[..., Any],
    kernel: str,
    **details: Any,
) -> Prepared:
    """A step round `run`, which takes float32 and gives new arrays, or None for inputs that it cannot take.

    Those, and other types, go to the generic ops. A single node in half precision is widened, and rounded once.
    """
    generic = _generic_chain(graph, nodes, inputs)

    def run_tuned(*arguments: Any) -> Any:
        first, result = arguments[0], None
        if first.size and first.dtype == FLOAT32:
            result = run(*arguments)
        elif first.size and first.dtype in HALF_TYPES and len(nodes) == 1:
            result = _narrowed(run(*map(widened, arguments)), first.dtype)
        return generic(*arguments) if result is None else result

    return Prepared(run=run_tuned, nodes=nodes, inputs=inputs, kernel=kernel, fresh=True, **details)


def may_be_float(value: ir.Value | None) -> bool:
    return value is not None and (value.dtype is None or value.dtype in _FLOAT_TYPES)


def float_constant(graph: GraphView, value: ir.Value | None) -> Array | None:
    """A float constant in float32. None for any other value, and for one too large to widen."""
    array = graph.constant(value) if may_be_float(value) else None
    if array is None or not array.size:
        return None
    if array.dtype in HALF_TYPES and can_spare(2 * array.nbytes):
        return widened(array)
    return array if array.dtype == FLOAT32 else None


def can_spare(size: int) -> bool:
    """Whether keeping this many bytes of widened weights still leaves room to run. If not, ops widen as they go."""
    return size < 1 << 20 or size < free_memory() // 16


def optional_inputs(node: ir.Node, count: int) -> list[ir.Value | None]:
    return [*node.inputs, *[None] * count][:count]


def spans(length: int, longest: int) -> Iterator[slice]:
    """Slices of nearly equal length that cover a range."""
    return divided(length, -(-length // max(longest, 1)))


def divided(length: int, count: int) -> Iterator[slice]:
    count = min(count, length)
    return (slice(length * index // count, length * (index + 1) // count) for index in range(count))


def _narrowed(result: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(result, tuple):
        return tuple(_narrowed(item, dtype) for item in result)
    return None if result is None else result.astype(dtype)


def _generic_chain(graph: GraphView, nodes: Sequence[ir.Node], inputs: Sequence[ir.Value | None]) -> Callable[..., Any]:
    bound = functools.cache(graph.generic)

    def run(*arguments: Any) -> Any:
        known = dict(zip(inputs, arguments, strict=True))
        for node in nodes:
            result = bound(node)(*(known[value] if value in known else graph.constant(value) for value in node.inputs))
            results = result if isinstance(result, tuple) else (result,)
            known.update(zip(node.outputs, results, strict=False))
        # The step promises new arrays, and a generic op may give a view.
        return tuple(np.array(result) for result in results)

    return run
