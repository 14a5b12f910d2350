"""How an op gets onto our kernels.

At compile time a recipe claims nodes. The first time that their inputs have a given layout, the recipe's `plan` turns
the layouts into a stage. From then on a run only allocates and launches.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import onnx_ir as ir

from workbench.runtime.devices.cuda.card import Card
from workbench.runtime.devices.cuda.layouts import Declined, Fork, Layout, Stage, require
from workbench.runtime.devices.cuda.sources import FLOAT_TYPES
from workbench.runtime.devices.overrides import GraphView, Prepared
from workbench.runtime.ops.registry import Array, Op, find_op

_ROUTINES_KEPT = 64
"""For each step. A loop that grows a tensor meets a new layout on every trip."""


@dataclass(frozen=True, slots=True)
class Held:
    """A constant that a step keeps on the device in a form of its own."""

    memory: Array
    layout: Layout

    @classmethod
    def of(cls, array: Array, order: Sequence[int] | None = None) -> "Held":
        """With its axes laid out in this order."""
        return cls(array.transpose(order) if order else array, Layout.dense(array.shape, array.dtype, order))


@dataclass(frozen=True, slots=True)
class Recipe:
    nodes: Sequence[ir.Node]
    operands: Sequence[ir.Value | Held | None]
    plan: Callable[..., Stage | Fork]
    """Takes the card and each operand's layout. Raises Declined to leave these layouts to the generic ops."""
    steering: ir.Value | None = None
    """A small tensor on the host, whose values `plan` takes last."""
    outputs: Sequence[ir.Value] | None = None
    """The last node's, unless given."""


Offer: TypeAlias = Callable[[ir.Node, GraphView], Recipe]
"""Raises Declined to leave the node alone."""

_OFFERS: dict[tuple[str, str], list[Offer]] = {}


def recipe(*ops: str, domain: str = "", first: bool = False) -> Callable[[Offer], Offer]:
    """`first` puts an offer that merges nodes ahead of the op's own."""

    def register(offer: Offer) -> Offer:
        for op in ops:
            offers = _OFFERS.setdefault((domain, op), [])
            offers.insert(0 if first else len(offers), offer)
        return offer

    return register


def prepare(card: Card, node: ir.Node, graph: GraphView) -> Prepared | None:
    for offer in _OFFERS.get((node.domain, node.op_type), ()):
        try:
            require(not _op(node, graph).host_only)
            offered = offer(node, graph)
        except Declined:
            continue
        step = _Step(card, offered, graph)
        on_host = frozenset({len(step.inputs) - 1} if offered.steering else ())
        return Prepared(
            run=step.run, nodes=offered.nodes, inputs=step.inputs, outputs=offered.outputs, host_inputs=on_host
        )
    return None


def inputs_of(node: ir.Node, count: int) -> list[ir.Value | None]:
    """Exactly `count` inputs, with None for those omitted. A node that uses more is declined."""
    require(not any(node.inputs[count:]))
    return [*node.inputs, *[None] * count][:count]


def require_outputs(node: ir.Node, count: int = 1) -> None:
    """Decline a node that asks for more than its first outputs."""
    require(not any(value.name for value in node.outputs[count:]))


def require_floats(first: Layout, *others: Layout | None) -> None:
    """Decline unless all are of one type that our kernels compute in."""
    require(first.dtype.name in FLOAT_TYPES and all(other is None or other.dtype == first.dtype for other in others))


def next_node(node: ir.Node, graph: GraphView, *ops: str) -> ir.Node | None:
    """The only reader of the node's result, if it is one of these standard ops and may join the step."""
    reader = graph.sole_consumer(node.outputs[0])
    # Before opset 7, operands were broadcast by other rules.
    return reader if reader and not reader.domain and reader.op_type in ops and graph.opset(reader) >= 7 else None


def other_input(node: ir.Node, previous: ir.Node) -> ir.Value | None:
    """What a binary node reads besides the previous node's result."""
    return node.inputs[1] if node.inputs[0] is previous.outputs[0] else node.inputs[0]


def _op(node: ir.Node, graph: GraphView) -> Op:
    found = find_op(node, {node.domain: graph.opset(node)})
    assert found is not None
    return found


class _Step:
    def __init__(self, card: Card, recipe: Recipe, graph: GraphView) -> None:
        self._card, self._graph = card, graph
        self._nodes, self._plan, self._is_steered = recipe.nodes, recipe.plan, recipe.steering is not None
        self._outputs = recipe.outputs
        self.inputs = [operand for operand in (*recipe.operands, recipe.steering) if isinstance(operand, ir.Value)]
        self._slots = [slot for slot, operand in enumerate(recipe.operands) if isinstance(operand, ir.Value)]
        self._varying = [index for index in range(len(self._slots)) if not graph.is_constant(self.inputs[index])]
        held = [operand if isinstance(operand, Held) else None for operand in recipe.operands]
        self._layouts = [each and each.layout for each in held]
        self._pointers = [each and card.upload(each.memory).data for each in held]
        self._routines: dict[tuple[Any, ...], Callable[[Sequence[Array]], Any]] = {}

    def run(self, *arrays: Array) -> Any:
        key: tuple[Any, ...] = (arrays[-1].tobytes(),) if self._is_steered else ()
        try:
            for index in self._varying:
                array = arrays[index]
                key += (array.shape, array.strides, array.dtype, array.data.ptr & 15)
        except AttributeError:
            # Strings stay on the host, even where the graph did not say that they were strings.
            return self._run_generic(arrays)
        routine = self._routines.get(key)
        if routine is None:
            if len(self._routines) >= _ROUTINES_KEPT:
                self._routines.clear()
            routine = self._routines[key] = self._specialize(arrays)
        return routine(arrays)

    def _specialize(self, arrays: Sequence[Array]) -> Callable[[Sequence[Array]], Any]:
        layouts, places = list(self._layouts), list(enumerate(self._slots))
        try:
            for index, slot in places:
                layouts[slot] = Layout.of(arrays[index])
            stage = self._plan(self._card, *layouts, *arrays[len(places) :])
        except Declined:
            return self._run_generic
        held, launch, wrap = self._pointers, stage.run, self._wrapper(stage)

        def routine(arrays: Sequence[Array]) -> Any:
            pointers = held.copy()
            for index, slot in places:
                pointers[slot] = arrays[index].data
            return wrap(launch(*pointers))

        return routine

    def _wrapper(self, stage: Stage | Fork) -> Callable[[Any], Any]:
        if isinstance(stage, Stage):
            return self._card.wrapper(stage.layout)
        wrappers = [self._card.wrapper(layout) if layout else None for layout in stage.layouts]
        return lambda pointers: tuple([wrap and wrap(each) for wrap, each in zip(wrappers, pointers, strict=True)])

    def _run_generic(self, arrays: Sequence[Array]) -> Any:
        ops, constants = self._generic
        values: dict[ir.Value | None, Array] = {
            None: None,
            **constants,
        }
        values.update(zip(self.inputs, arrays, strict=True))
        for node, op in zip(self._nodes, ops, strict=True):
            result = values[node.outputs[0]] = op(*(values[value] for value in node.inputs))
        return tuple(values[output] for output in self._outputs) if self._outputs else result

    @functools.cached_property
    def _generic(self) -> tuple[list[Callable[..., Any]], dict[ir.Value | None, Array]]:
        """The nodes' generic ops, and the constants that they need and the recipe did not."""
        constants: dict[ir.Value | None, Array] = {}
        for node in self._nodes:
            for slot, value in enumerate(node.inputs):
                if value not in self.inputs and (array := self._graph.constant(value)) is not None:
                    steers = slot in _op(node, self._graph).host_inputs
                    constants[value] = array if steers else self._card.upload(array)
        return [self._graph.generic(node) for node in self._nodes], constants
