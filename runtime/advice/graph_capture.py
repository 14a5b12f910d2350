"""Whether ORT would accept `enable_cuda_graph` for a plan."""

from collections.abc import Iterator

from workbench.runtime.records.plan import Finding, Plan
from workbench.runtime.wording import counted, listed

_CONTROL_FLOW = ("If", "Loop", "Scan")
_SHAPE_NODES_ALLOWED_SINCE = (1, 16)


def graph_capture_findings(plan: Plan) -> Iterator[Finding]:
    if plan.target.ep[0] != "cuda" or plan.session_fails:
        return
    main = [node for node in plan.nodes if node.parent is None]
    control = [node for node in main if node.op in _CONTROL_FLOW and not node.domain]
    copies = [node for node in main if node.kind == "copy"]
    on_cpu = [node for node in main if node.ep == "cpu"]
    blockers = []
    if control:
        blockers.append(f"control flow ({listed(dict.fromkeys(node.op for node in control))})")
    if copies:
        blockers.append(f"{counted(len(copies), 'copy')} between host and device")
    if any(node.ep not in ("cuda", "cpu") for node in main):
        blockers.append("nodes on another accelerator")
    if on_cpu and len(on_cpu) == len(main):
        blockers.append("having no node on CUDA")
    elif on_cpu and plan.target.release < _SHAPE_NODES_ALLOWED_SINCE:
        blockers.append(f"{counted(len(on_cpu), 'CPU node')}, of which this release allows none")

    if blockers:
        yield Finding(
            code="cuda_graph_blocked",
            severity="info",
            nodes=tuple(name for node in control for name in node.origin),
            text=f"CUDA graph capture is blocked by {listed(blockers)}.",
            remedy="Pinning dims with --dim often folds branches and shape copies away." if _dynamic(plan) else None,
        )
    else:
        condition = ", as long as the input shapes stay the same from run to run" if _dynamic(plan) else ""
        text = f"ORT would allow CUDA graph capture{condition}."
        yield Finding(code="cuda_graph_allowed", severity="info", nodes=(), text=text, harmless=True)


def _dynamic(plan: Plan) -> bool:
    return any(tensor.bytes is None for name in plan.source.inputs if (tensor := plan.tensors.get(name)))
