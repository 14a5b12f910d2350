"""Why shapes are dynamic, for a provider that needs them static: dims that could be pinned, or sizes that data decide.

What pinning would gain is worked out by planning the model again with its dims pinned.
"""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from workbench.runtime.advice.tally import is_on_cpu, tally
from workbench.runtime.records.graph import Tensor
from workbench.runtime.records.plan import DYNAMIC_SHAPE, Finding, Plan, PlannedNode
from workbench.runtime.wording import counted, listed

_SIZED_BY_DATA = {
    "Compress": "Keep the size fixed: select with Where and a mask.",
    "NonMaxSuppression": "End the model before it, and run it in the application.",
    "NonZero": "Keep the size fixed: select with Where and a mask, or with TopK, instead of indexing by a condition.",
    "Unique": "End the model before it, and run it in the application.",
}
_INPUTS = "the model's inputs"


def needs_static_shapes(plan: Plan) -> bool:
    return any(map(_is_dynamic, plan.nodes)) or (plan.target.ep[0] == "qnn" and bool(plan.session_fails))


def explain_dynamic_shapes(plan: Plan, sizes: Mapping[str, int], replan: Callable[[], Plan]) -> Plan:
    """`sizes` has a likely size for each named dim left in the inputs, and `replan` plans with those pinned."""
    pinned = replan() if sizes else plan
    if any(finding.code == "invalid_graph" for finding in pinned.findings):  # The sizes were a bad guess.
        pinned = plan
    on_cpu = _origins(filter(is_on_cpu, plan.nodes))
    stuck = set(_origins(filter(is_on_cpu, pinned.nodes)))
    freed = [name for name in on_cpu if name not in stuck]
    gone = set(freed)
    findings = [
        finding
        for finding in plan.findings
        if finding.severity == "error" or not finding.nodes or not gone.issuperset(finding.nodes)
    ]
    if freed:
        findings.append(_unpinned_dims(plan, pinned, sizes, freed))
    known = {name for finding in findings for name in (*finding.nodes, *finding.knock_on)}
    later = (finding for finding in pinned.findings if finding.severity == "warning" and pinned is not plan)
    # What would still hold these nodes back says more than that they are dynamic today.
    findings += (finding for finding in later if finding.nodes and known.isdisjoint(finding.nodes))
    sized = list(_run_time_sizes(pinned, set(on_cpu)))
    victims = {name for finding in sized for name in (*finding.nodes, *finding.knock_on)}
    kept = (f for f in findings if f.severity == "error" or not f.nodes or not victims.issuperset(f.nodes))
    return replace(plan, findings=(*kept, *sized))


def _is_dynamic(node: PlannedNode) -> bool:
    return is_on_cpu(node) and node.reason is not None and node.reason.code == DYNAMIC_SHAPE


def _is_static(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.shape is not None and all(isinstance(dim, int) for dim in tensor.shape)


def _origins(nodes: Iterable[PlannedNode]) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in node.origin))


def _unpinned_dims(plan: Plan, pinned: Plan, sizes: Mapping[str, int], freed: list[str]) -> Finding:
    inputs = {name for name in plan.source.inputs if not _is_static(plan.tensors.get(name))}
    first = set(_origins(node for node in plan.nodes if not inputs.isdisjoint(node.inputs))).intersection(freed)
    roots = first or {freed[0]}
    now, then = _share(plan), _share(pinned)
    gain = "all" if then[0] == then[1] else f"{then[0]:,} of {then[1]:,}"
    if pinned.session_fails:
        gain += ", but the session would fail"
    flags = " ".join(f"--dim {shlex.quote(f'{name}={size}')}" for name, size in sizes.items())
    return Finding(
        code=DYNAMIC_SHAPE,
        severity="warning",
        nodes=tuple(name for name in freed if name in roots),
        knock_on=tuple(name for name in freed if name not in roots),
        text=(
            f"QNN takes static shapes only: {now[0]:,} of {counted(now[1], 'node')} on the NPU; with"
            f" {listed(sizes, most=6)} pinned, {gain}."
        ),
        remedy=f"Export the model at fixed sizes, or write such a copy with `workbench fix`. To preview one: {flags}",
    )


def _share(plan: Plan) -> tuple[int, int]:
    """How many nodes an accelerator runs, and how many there are."""
    counts = tally(plan)
    return counts.accelerated, counts.accelerated + counts.fallbacks


def _run_time_sizes(plan: Plan, on_cpu: set[str]) -> Iterator[Finding]:
    """Follow the dynamic shapes of a plan back to the nodes at which they start."""
    cause_of = {name: _INPUTS for name in plan.source.inputs if not _is_static(plan.tensors.get(name))}
    roots: dict[str, list[PlannedNode]] = defaultdict(list)
    victims: dict[str, list[PlannedNode]] = defaultdict(list)
    for node in plan.nodes:
        inherited = [cause_of[name] for name in node.inputs if name in cause_of]
        spreads = not all(_is_static(plan.tensors.get(name)) for name in node.outputs if name)
        if spreads and (node.op in _SIZED_BY_DATA or not inherited):
            cause = node.op
            roots[cause].append(node)
        elif inherited:
            cause = min(inherited, key=lambda found: found not in _SIZED_BY_DATA)
            if _is_dynamic(node) or (node.op == "Shape" and is_on_cpu(node)) or (spreads and is_on_cpu(node)):
                (roots if cause == _INPUTS and not roots[cause] else victims)[cause].append(node)
        else:
            continue
        # A static tensor of floats holds data again. One of integers may hold sizes.
        carriers = (name for name, kind in zip(node.outputs, node.output_types, strict=False) if name and kind)
        cause_of.update({name: cause for name in carriers if spreads or _holds_sizes(plan.tensors[name])})
    for cause, nodes in roots.items():
        own, along = (tuple(filter(on_cpu.__contains__, _origins(group))) for group in (nodes, victims[cause]))
        if any(map(_is_dynamic, (*nodes, *victims[cause]))) and own:
            text, remedy = _wording(cause, nodes, victims[cause])
            yield Finding(code=DYNAMIC_SHAPE, severity="warning", nodes=own, knock_on=along, text=text, remedy=remedy)


def _holds_sizes(tensor: Tensor) -> bool:
    return len(tensor.shape or ()) <= 1 or "float" not in (tensor.type or "")


def _wording(cause: str, roots: list[PlannedNode], victims: list[PlannedNode]) -> tuple[str, str]:
    common = listed((op for op, _ in Counter(node.op for node in victims).most_common()), most=3)
    along = f" That takes {counted(len(victims), 'more node')} along ({common})." if victims else ""
    if cause == _INPUTS:
        text = f"QNN takes static shapes only, and some sizes of {_INPUTS} are not fixed.{along}"
        return text, "Export the model at fixed sizes. --dim pins only the dims that have a name."
    subject = f"{cause} makes" if len(roots) == 1 else f"{len(roots):,} {cause} nodes make"
    if cause in _SIZED_BY_DATA:
        text = f"{subject} a size that depends on the data, and QNN takes static shapes only.{along}"
        return f"{text} Pinning dims does not help.", _SIZED_BY_DATA[cause]
    text = f"{subject} a size that ORT cannot work out before a run, and QNN takes static shapes only.{along}"
    return (
        text,
        f"Give {cause} sizes that are constants, for instance by padding to the largest, or split the model there.",
    )
