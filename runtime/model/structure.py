"""Put a graph in order, and give every node and tensor a name of its own."""

from graphlib import CycleError, TopologicalSorter

import onnx_ir as ir

from workbench.runtime.errors import ModelError
from workbench.runtime.model.names import Names


def sort_nodes(graph: ir.Graph, label: str) -> None:
    """Sort topologically, leaving a graph that is already in order as it is."""
    if _is_sorted(graph, set()):
        return
    try:
        graph.sort()
    except ValueError as error:
        raise ModelError(f"{label} has a cycle: {_on_a_cycle(graph)} depends on its own result.") from error


def check_attributes(graph: ir.Graph, label: str) -> None:
    for node in graph.all_nodes():
        for attribute in node.attributes.values():
            if attribute.type == ir.AttributeType.UNDEFINED and not attribute.is_ref():
                raise ModelError(f"{label} is damaged: the attribute {attribute.name!r} of {node.name!r} has no type.")


def name_nodes(graph: ir.Graph) -> tuple[str, ...]:
    """Name the nameless by op and position. Returns the new names of nodes that repeated a name in their graph."""
    nodes = list(graph.all_nodes())
    names = Names({node.name for node in nodes if node.name})
    seen: set[str] = set()
    seen_in_graph: set[tuple[int, str]] = set()
    repeated = []
    for position, node in enumerate(nodes):
        original = node.name
        if not original:
            node.name = names.fresh(f"{node.op_type}_{position}")
            continue
        if original in seen:
            node.name = renamed = names.fresh(original)
            # ORT turns Constant nodes into initializers before it looks at names.
            if (id(node.graph), original) in seen_in_graph and node.op_type != "Constant":
                repeated.append(renamed)
        seen.add(original)
        if node.op_type != "Constant":
            seen_in_graph.add((id(node.graph), original))
    return tuple(repeated)


def name_tensors(graph: ir.Graph) -> None:
    """Sibling bodies may use the same tensor names. The main graph's names never change."""
    bodies = list(graph.subgraphs())
    if not bodies:
        return
    values = [value for scope in (graph, *bodies) for value in _defined_in(scope)]
    names = Names({value.name for value in values if value.name})
    seen: set[str] = set()
    for value in values:
        if value.name in seen:
            value.name = names.fresh(value.name)
        if value.name:
            seen.add(value.name)


def _defined_in(graph: ir.Graph) -> list[ir.Value]:
    outputs = [value for node in graph for value in node.outputs]
    return list(dict.fromkeys([*graph.inputs, *graph.initializers.values(), *outputs]))


def _is_sorted(graph: ir.Graph, done: set[ir.Node | None]) -> bool:
    done.add(None)
    for node in graph:
        if any(value is not None and value.producer() not in done for value in node.inputs):
            return False
        for attribute in node.attributes.values():
            if attribute.type == ir.AttributeType.GRAPH and not _is_sorted(attribute.value, done):
                return False
        done.add(node)
    return True


def _on_a_cycle(graph: ir.Graph) -> str:
    try:
        TopologicalSorter({node: node.predecessors() for node in graph.all_nodes()}).prepare()
    except CycleError as error:
        return f"the node {error.args[1][0].name!r}"
    return "a node with a body"
