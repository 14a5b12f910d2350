"""Cut a graph down to the nodes near one node. Netron takes half a minute to lay out a few thousand."""

from collections import defaultdict
from dataclasses import replace
from difflib import get_close_matches

from workbench.runtime.errors import WorkbenchError
from workbench.runtime.records.graph import Graph, Node

MOST_NODES = 200


def neighbourhood(graph: Graph, name: str, hops: int) -> Graph:
    """The nodes up to `hops` edges before and after the named one, within the body that holds it."""
    centre = _find(graph, name)
    siblings = [node for node in graph.nodes if (node.parent, node.body) == (centre.parent, centre.body)]
    near = _nearest(siblings, centre, hops)

    nodes, kept = [], set(near)
    for node in graph.nodes:
        if node.name in near:
            nodes.append(replace(node, parent=None, body=None))
        elif node.parent in kept:
            nodes.append(node)
            kept.add(node.name)

    made = {tensor for node in nodes for tensor in node.outputs}
    top = [node for node in nodes if node.parent is None]
    read_outside = {tensor for node in graph.nodes if node.name not in kept for tensor in node.inputs}
    read_outside.update(graph.outputs)
    constants = {name for name, tensor in graph.tensors.items() if tensor.constant}
    read_outside -= constants
    read = dict.fromkeys(tensor for node in top for tensor in node.inputs if tensor)
    return Graph(
        nodes=tuple(nodes),
        tensors=graph.tensors,
        inputs=tuple(tensor for tensor in read if tensor not in made and tensor not in constants),
        outputs=tuple(tensor for node in top for tensor in node.outputs if tensor and tensor in read_outside),
    )


def _find(graph: Graph, name: str) -> Node:
    by_name = {node.name: node for node in graph.nodes}
    if name in by_name:
        return by_name[name]
    similar = [other for other in by_name if name.lower() in other.lower()][:3] or get_close_matches(name, by_name)
    hint = f" Did you mean {', '.join(map(repr, similar))}?" if similar else ""
    raise WorkbenchError(f"This graph has no node named {name!r}.{hint}")


def _nearest(nodes: list[Node], centre: Node, hops: int) -> set[str]:
    """A path never turns round: up to an attention mask and down again would bring in every layer."""
    producers = {tensor: node.name for node in nodes for tensor in node.outputs if tensor}
    above: dict[str, list[str]] = defaultdict(list)
    below: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        for producer in (producers[tensor] for tensor in node.inputs if tensor in producers):
            above[node.name].append(producer)
            below[producer].append(node.name)

    found = {centre.name}
    queue = [(centre.name, above, hops), (centre.name, below, hops)]
    for name, onward, hops_left in queue:
        for other in onward[name]:
            if other not in found and hops_left > 0 and len(found) < MOST_NODES:
                found.add(other)
                queue.append((other, onward, hops_left - 1))
    return found
