"""Choose the opset whose plan is best, so that closing one gap does not open another."""

from collections import Counter
from collections.abc import Iterator

import onnx
import onnx_ir as ir

from workbench.runtime.fixes.conversion import convert
from workbench.runtime.fixes.remedy import remedy
from workbench.runtime.fixes.search import Search, Stage
from workbench.runtime.fixes.writing.terms import Cannot
from workbench.runtime.providers.lookup import Miss, find_signature
from workbench.runtime.providers.releases import release_for
from workbench.runtime.providers.tables.compiler import TABLED
from workbench.runtime.providers.tables.table import Release
from workbench.runtime.records.plan import Plan
from workbench.runtime.shapes.standard import onnx_schema
from workbench.runtime.wording import counted

_OLDEST = 9
_MOST_PLANS = 4


@remedy("opset", order=30)
def move_opset(search: Search) -> None:
    """Move to the opset, and the IR version, that the target covers best."""
    release, start = release_for(search.target), search.best
    if not start.problems:
        return
    own = start.model.ir.opset_imports.get("")
    tried: list[tuple[Stage, list[str | None]]] = []
    obstacle = None
    for opset, gaps in _promising_opsets(start, release):
        # Kernel tables say little of fusions, functions and copies, so the best few are really planned.
        if len(tried) == _MOST_PLANS or any(
            stage.cost.fallbacks <= gaps and not stage.plan.session_fails for stage, _ in tried
        ):
            break
        graph = search.draft()
        try:
            rewritten = convert(graph, opset) if own and opset != own else []
        except Cannot as error:
            obstacle = obstacle or f"Cannot move to opset {opset}: {error}."
            continue
        _fit_header(graph.model, release)
        tried.append((search.assess(graph.model), rewritten))
    best, rewritten = min(tried, key=lambda each: each[0].cost[:-1], default=(start, []))
    if best.is_better_than(start):
        search.keep(best, _described(start.model.ir, best.model.ir, len(rewritten)), rewritten)
    elif obstacle:
        search.decline(obstacle)


def _promising_opsets(stage: Stage, release: Release) -> Iterator[tuple[int, int]]:
    """Each with its count of nodes that would lack a kernel: fewest first, then nearest. Twins are left out."""
    own = stage.model.ir.opset_imports.get("", _OLDEST)
    opsets = range(_OLDEST, min(release.opsets[""], onnx.defs.onnx_opset_version()) + 1)
    gaps = _gaps(stage.plan, release, [*opsets, own])
    ops = {node.op for node in (*stage.plan.source.nodes, *stage.plan.nodes) if not node.domain}
    seen = set()
    for opset in sorted(opsets, key=lambda opset: (gaps[opset], abs(opset - own), -opset)):
        versions = tuple(schema and schema.since_version for schema in (onnx_schema("", op, opset) for op in ops))
        if versions not in seen and (gaps[opset] < gaps[own] or stage.plan.session_fails):
            seen.add(versions)
            yield opset, gaps[opset]


def _gaps(plan: Plan, release: Release, opsets: list[int]) -> Counter[int]:
    """An op that the opset lacks is no gap, since it would be written out in others."""
    gaps: Counter[int] = Counter()
    if (provider := plan.target.ep[0]) not in TABLED:
        return gaps
    nodes = (node for node in plan.nodes if not node.domain and node.kind != "copy")
    # Casts that ORT adds round a node on the CPU hide its own types, but not which opsets it has kernels for.
    for (op, inputs, outputs), count in Counter(
        (node.op, node.input_types, node.output_types) for node in nodes
    ).items():
        for opset in set(opsets):
            is_there = release.schema("", op, opset) is not None
            if is_there and isinstance(find_signature(release, provider, "", op, opset, inputs, outputs), Miss):
                gaps[opset] += count
    return gaps


def _fit_header(model: ir.Model, release: Release) -> None:
    """Lower what the release would refuse, where nothing in the model needs it."""
    used = {(node.domain, node.op_type) for node in model.graph.all_nodes()}
    for domain, opset in model.opset_imports.items():
        ceiling = release.opsets.get(domain, opset)
        schemas = (onnx_schema(domain, op, opset) for own, op in used if own == domain)
        if opset > ceiling and all(schema and schema.since_version <= ceiling for schema in schemas):
            model.opset_imports[domain] = ceiling
    imports = [onnx.helper.make_opsetid(*pair) for pair in model.opset_imports.items()]
    needed = onnx.helper.find_min_ir_version_for(imports, ignore_unknown=True)
    model.ir_version = min(max(model.ir_version, needed), release.ir_version)


def _described(before: ir.Model, after: ir.Model, rewritten: int) -> str:
    moves = [
        f"{f'{domain} ' if domain else ''}opset {before.opset_imports[domain]} to {opset}"
        for domain, opset in after.opset_imports.items()
        if before.opset_imports.get(domain, opset) != opset
    ]
    if before.ir_version != after.ir_version:
        moves.append(f"IR version {before.ir_version} to {after.ir_version}")
    return f"Moved from {' and '.join(moves)}" + (f", rewriting {counted(rewritten, 'node')}." if rewritten else ".")
