"""The orders in which a graph's nodes are visited. None of them recurses along the graph."""

from collections.abc import Callable, Iterable, Iterator

import onnx_ir as ir

from workbench.runtime.shapes.values import bodies_of


def outer_reads(node: ir.Node) -> list[ir.Value]:
    """The tensors that the node's bodies read from the scopes around them."""
    found: dict[ir.Value, None] = {}
    for body in bodies_of(node):
        for inner in body:
            found.update((value, None) for value in reads(inner) if value.graph is not body)
    return list(found)


def reads(node: ir.Node) -> list[ir.Value]:
    """Every tensor the node needs: its inputs, and what its bodies read from outside."""
    inputs = [value for value in node.inputs if value is not None]
    return inputs + outer_reads(node) if node.attributes else inputs


def feeders(node: ir.Node) -> list[ir.Node]:
    """The nodes of the same graph that the node reads from."""
    body = node.graph
    return [feeder for value in reads(node) if (feeder := value.producer()) is not None and feeder.graph is body]


def ort_order(body: ir.Graph) -> list[ir.Node]:
    """ORT's default order, which settles ties between rewrites: back from the last leaf, newest feeder first."""
    age = {node: index for index, node in enumerate(body)}
    fed_by = {node: feeders(node) for node in age}
    feeding = set()
    for found in fed_by.values():
        feeding.update(found)
        if len(found) > 1:
            found.sort(key=age.__getitem__, reverse=True)
    leaves = [node for node in reversed(age) if node not in feeding]
    return feeders_first(leaves, fed_by.__getitem__)


def feeders_first(starts: Iterable[ir.Node], feeders_of: Callable[[ir.Node], Iterable[ir.Node]]) -> list[ir.Node]:
    """The start nodes in turn, each after those of its ancestors that have not come yet."""
    order: list[ir.Node] = []
    seen: set[ir.Node] = set()
    path: list[ir.Node] = []
    waiting: list[Iterator[ir.Node]] = [iter(starts)]
    while waiting:
        for node in waiting[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                waiting.append(iter(feeders_of(node)))
                break
        else:
            waiting.pop()
            if path:
                order.append(path.pop())
    return order
