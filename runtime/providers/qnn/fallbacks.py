"""One finding for each thing that QNN objects to, however many nodes it keeps on the CPU."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from workbench.runtime.providers.qnn.objections import Objection
from workbench.runtime.providers.qnn.validation import MODEL_EDGE
from workbench.runtime.records.plan import Finding
from workbench.runtime.wording import counted, listed


class Fallbacks:
    def __init__(self) -> None:
        self._roots: dict[Objection, dict[str, str]] = defaultdict(dict)
        self._knock_on: dict[Objection, list[str]] = defaultdict(list)

    def add(self, objection: Objection, op: str, roots: Iterable[str], knock_on: Iterable[str]) -> None:
        """Source nodes: those objected to, and the Qs, DQs and bodies that go with them."""
        self._roots[objection].update(dict.fromkeys(roots, op))
        self._knock_on[objection] += knock_on

    def findings(self, on_cpu: Collection[str]) -> Iterator[Finding]:
        """Nodes that a later provider took, or whose expansion QNN took, are no fallbacks."""
        for objection, roots in self._roots.items():
            nodes = tuple(name for name in roots if name in on_cpu)
            along = tuple(name for name in dict.fromkeys(self._knock_on[objection]) if name in on_cpu)
            if not nodes:
                continue
            harmless = objection.code == MODEL_EDGE
            ops = listed(dict.fromkeys(roots[name] for name in nodes))
            subject = f"{ops} falls" if len(nodes) == 1 else f"{len(nodes):,} {ops} nodes fall"
            cost = f" That takes {counted(len(along), 'more node')} along." if along else ""
            yield Finding(
                code=objection.code,
                severity="info" if harmless else "warning",
                nodes=nodes,
                text=objection.text if harmless else f"{subject} back to the CPU: {objection.text}{cost}",
                remedy=objection.remedy,
                knock_on=along,
                harmless=harmless,
            )
