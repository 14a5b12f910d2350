"""One tone and one time for each node, for the views that colour a graph."""

from typing import NamedTuple

from workbench.runtime.records.graph import Node
from workbench.runtime.records.plan import Plan, PlannedNode
from workbench.runtime.records.profile import Profile, StepTime
from workbench.widgets.palette import TONE_COLORS, PlaceTone
from workbench.widgets.plan_index import PlanIndex

_URGENCY = {tone: rank for rank, tone in enumerate(TONE_COLORS)}


class Placement(NamedTuple):
    tone: PlaceTone
    worker: PlannedNode | None
    """The planned node that the tone speaks for."""


class NodeTime(NamedTuple):
    ms: float
    shared: bool
    """Other nodes of the same graph are part of the same step, and show the same time."""


def index_of(result: Plan | Profile) -> PlanIndex:
    return PlanIndex(result.plan, result) if isinstance(result, Profile) else PlanIndex(result)


def planned_tone(index: PlanIndex, node: PlannedNode) -> PlaceTone:
    if node.kind == "copy":
        return "copy"
    on_purpose = node.ep == "cpu" and index.plan.target.accelerators and not index.falls_back(node)
    return "host" if on_purpose else node.ep


def step_tone(index: PlanIndex, step: StepTime) -> PlaceTone:
    """A step with no node is a transfer of the model's inputs or outputs."""
    return planned_tone(index, index.nodes[step.nodes[0]]) if step.nodes else "copy"


def placement(index: PlanIndex, node: Node) -> Placement:
    """Where a node of either graph runs. When several nodes do its work, the worst placed one counts."""
    placements = [Placement(planned_tone(index, worker), worker) for worker in index.workers(node)]
    return min(placements, key=lambda found: _URGENCY[found.tone], default=Placement("removed", None))


def step_time(index: PlanIndex, node: Node) -> NodeTime | None:
    """The whole time of the steps that a node is part of."""
    steps = index.steps(node)
    if not steps:
        return None
    members = (step.nodes if isinstance(node, PlannedNode) else step.origin for step in steps)
    return NodeTime(sum(step.median_ms for step in steps), any(len(names) > 1 for names in members))
