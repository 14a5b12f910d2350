"""Questions that rules ask of the graph. Each takes None and gives None, so that they chain."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir

from workbench.runtime.annotations import notes
from workbench.runtime.records.target import PROVIDER_LABELS
from workbench.runtime.rewrites.rules import Blocked

_RANDOM = frozenset(
    {"RandomUniform", "RandomNormal", "RandomUniformLike", "RandomNormalLike", "Multinomial", "Dropout"}
)


def is_op(node: ir.Node | None, *ops: str, domain: str = "") -> bool:
    return node is not None and node.op_type in ops and node.domain == domain


def is_deterministic(node: ir.Node) -> bool:
    """ORT may fold or merge it. Outside the default domain it trusts only its own Q and DQ."""
    if node.domain:
        return is_op(node, "QuantizeLinear", "DequantizeLinear", domain="com.microsoft")
    return node.op_type not in _RANDOM


def operand(node: ir.Node | None, slot: int) -> ir.Value | None:
    """An input, or None when it is left out."""
    return node.inputs[slot] if node is not None and slot < len(node.inputs) else None


def other_operand(node: ir.Node, value: ir.Value | None) -> ir.Value | None:
    """The input of a binary node that is not this one."""
    return operand(node, 1 if operand(node, 0) is value else 0)


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    """An attribute's value. A list attribute comes as a list."""
    found = node.attributes.get(name)
    if found is None:
        return default
    return list(found.value) if isinstance(found.value, tuple) else found.value


def feeder(node: ir.Node | None, slot: int, *ops: str, domain: str = "") -> ir.Node | None:
    """The node of the same graph that writes this input, if it is one of the ops (any, when none is named)."""
    value = operand(node, slot)
    found = value.producer() if value is not None else None
    if node is None or found is None or found.graph is not node.graph:
        return None
    return found if not ops or is_op(found, *ops, domain=domain) else None


def read_count(node: ir.Node) -> int:
    """How many input slots read the node's results: ORT's count of output edges."""
    return sum(len(value.uses()) for value in node.outputs)


def yields_output(node: ir.Node) -> bool:
    """One of its results is an output of the model, or of the body it is in."""
    return any(value.is_graph_output() for value in node.outputs)


def is_unused(node: ir.Node) -> bool:
    return not any(value.uses() or value.is_graph_output() for value in node.outputs)


def is_read_in_body(value: ir.Value) -> bool:
    """A body nested in the value's graph reads it."""
    return any(use.node.graph is not value.graph for use in value.uses())


def only_reader(node: ir.Node | None, *ops: str, domain: str = "") -> ir.Node | None:
    """The one node that reads this node, once and in the same graph, when no result is a graph output."""
    if node is None or yields_output(node):
        return None
    uses = [use for value in node.outputs for use in value.uses()]
    if len(uses) != 1 or uses[0].node.graph is not node.graph:
        return None
    return uses[0].node if not ops or is_op(uses[0].node, *ops, domain=domain) else None


def require_sealed(nodes: Sequence[ir.Node]) -> None:
    """Raise `Blocked` unless the nodes share a provider, and only the last one's results are seen from outside."""
    last = nodes[-1]
    for node in nodes[:-1]:
        if yields_output(node):
            raise Blocked(f"{node.op_type}'s result is also a model output.", nodes)
        if outsider := next((reader for reader in node.successors() if reader not in nodes), None):
            raise Blocked(f"{node.op_type}'s result is also read by {outsider.op_type} {outsider.name}.", nodes)
        here, there = notes(node).ep, notes(last).ep
        if here and there and here != there:
            places = f"{node.op_type} is on {PROVIDER_LABELS[here]} and {last.op_type} on {PROVIDER_LABELS[there]}."
            raise Blocked(places, nodes)
