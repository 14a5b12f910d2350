"""What the rules did, kept so that every source node knows its fate."""

from collections.abc import Iterable, Sequence

import onnx_ir as ir

from workbench.runtime.annotations import notes
from workbench.runtime.records.plan import Finding, Fusion, NearMiss


def origin_of(nodes: Iterable[ir.Node]) -> tuple[str, ...]:
    """The source nodes whose work these nodes do, each once."""
    return tuple(dict.fromkeys(name for node in nodes for name in notes(node).origin))


class History:
    def __init__(self) -> None:
        self.rule = ""
        """The rule at work, to which each event is credited."""
        self.removed_by: dict[str, str] = {}
        """For a source node, the last rule to remove a node that did its work."""
        self.warnings: list[Finding] = []
        self._heirs: dict[ir.Node, Sequence[ir.Node]] = {}
        self._fusions: list[tuple[str, tuple[str, ...], Sequence[ir.Node]]] = []
        self._misses: dict[tuple[str, ir.Node], NearMiss] = {}

    def removed(self, node: ir.Node) -> None:
        for name in notes(node).origin:
            self.removed_by[name] = self.rule

    def succeeded(self, node: ir.Node, heirs: Sequence[ir.Node]) -> None:
        """The heirs do the node's work from now on."""
        self._heirs[node] = heirs

    def fused(self, before: tuple[str, ...], after: Sequence[ir.Node]) -> None:
        self._fusions.append((self.rule, before, after))

    def missed(self, anchor: ir.Node, blocker: str, nodes: Sequence[ir.Node] = ()) -> None:
        """Record a near miss. It is dropped if a later rule takes the anchor away."""
        self._misses[self.rule, anchor] = NearMiss(self.rule, origin_of(nodes or (anchor,)), blocker)

    def changes_results(self, nodes: Sequence[ir.Node], how: str) -> None:
        """ORT makes this rewrite, so the plan does too, although the model then computes something else."""
        text = f"ORT's {self.rule} can change this model's results: {how}"
        remedy = f'Create the session with disabled_optimizers=["{self.rule}"].'
        self.warnings.append(
            Finding(code="changes_results", severity="warning", nodes=origin_of(nodes), text=text, remedy=remedy)
        )

    def fusions(self) -> tuple[Fusion, ...]:
        found = (Fusion(rule, before, self._living_heirs(after)) for rule, before, after in self._fusions)
        return tuple(fusion for fusion in found if fusion.before and fusion.after)

    def near_misses(self) -> tuple[NearMiss, ...]:
        standing = (miss for (_, anchor), miss in self._misses.items() if anchor.graph is not None)
        return tuple(dict.fromkeys(miss for miss in standing if miss.nodes))

    def _living_heirs(self, nodes: Sequence[ir.Node]) -> tuple[str, ...]:
        queue, seen = list(nodes), set(nodes)
        for node in queue:
            if node.graph is None:
                heirs = [heir for heir in self._heirs.get(node, ()) if heir not in seen]
                seen.update(heirs)
                queue += heirs
        return tuple(node.name or "" for node in queue if node.graph is not None)
