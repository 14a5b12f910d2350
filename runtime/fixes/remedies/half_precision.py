"""Convert to a 16-bit float. The model's inputs and outputs keep their types."""

import onnx_ir as ir

from workbench.runtime.errors import WeightsAbsentError, WorkbenchError
from workbench.runtime.fixes.remedy import remedy
from workbench.runtime.fixes.search import Search
from workbench.runtime.precision.analysis import analyze_precision
from workbench.runtime.precision.conversion import HALVES, Converter, parse_dtype
from workbench.runtime.wording import counted, listed

_MOST_ROUNDS = 3


@remedy("dtype", order=80, on_request=True)
def convert_to_half(search: Search) -> None:
    if search.dtype is None:
        return
    start, dtype, bench = search.best, parse_dtype(search.dtype), search.bench
    name, graph = dtype.numpy().name, start.model.ir.graph
    if start.plan.model.weights_absent:
        raise WeightsAbsentError(f"The weights are absent, so they cannot be converted to {name}.")
    converter = Converter(start.model, dtype)
    if converter.already_converted or not converter.nodes:
        search.decline(f"The model is in {name} already." if converter.nodes else "No node computes in float32.")
        return
    if _interface_halves(converter.base.graph) != _interface_halves(graph):
        raise WorkbenchError(f"The model is in another 16-bit type. Convert its float32 original to {name}.")
    inputs = bench.inputs(start.model)
    precision = analyze_precision(
        start.model, start.plan.target, bench.device, inputs, name, search.progress, max_trips=bench.max_trips
    )
    harmful = set(converter.nodes_of(set(precision.keep_float32)))
    held = set(converter.nodes_the_opset_holds_back())
    for _ in range(_MOST_ROUNDS):
        stage = search.assess(converter.convert(harmful | held).model)
        # A node with no kernel for the type would trade the conversion's gain for copies, or stop the session.
        if not (lost := (stage.turned_down - start.turned_down - held).intersection(converter.nodes)):
            break
        held |= lost
    converted = [node for node in converter.nodes if node not in harmful and node not in held]
    reasons = ((harmful, "for accuracy"), (held - harmful, "that the opset or the target cannot run in it"))
    left = listed(f"{len(nodes):,} {why}" for nodes, why in reasons if nodes)
    if not converted:
        search.decline(f"No node can be converted to {name}; float32 is needed by {left}.")
        return
    text = f"Converted {counted(len(converted), 'node')} to {name}"
    search.keep(stage, f"{text}, and left in float32 {left}." if left else f"{text}.", converted)


def _interface_halves(graph: ir.Graph) -> set[str | None]:
    return {value.name for value in (*graph.inputs, *graph.outputs) if value.dtype in HALVES}
