"""Convert to a 16-bit float. The model's inputs and outputs keep their types."""

import numpy as np
import onnx_ir as ir

from workbench.runtime.errors import WeightsAbsentError, WorkbenchError
from workbench.runtime.fixes.drafts import finish
from workbench.runtime.fixes.remedy import remedy
from workbench.runtime.fixes.search import Search
from workbench.runtime.model.model import Model
from workbench.runtime.precision.analysis import analyze_precision
from workbench.runtime.precision.conversion import FLOAT32, HALVES, Converter, parse_dtype
from workbench.runtime.rewrites.matching import is_op, only_reader
from workbench.runtime.shapes.values import constant_array
from workbench.runtime.wording import counted, listed

_MOST_ROUNDS = 3
_LEAST_FLOAT16 = 2.0**-24


@remedy("dtype", order=80, on_request=True)
def convert_to_half(search: Search) -> None:
    if search.dtype is None:
        return
    start, dtype, bench = search.best, parse_dtype(search.dtype), search.bench
    name, graph = dtype.numpy().name, start.model.ir.graph
    if start.plan.model.weights_absent:
        raise WeightsAbsentError(f"The weights are absent, so they cannot be converted to {name}.")
    source, raised = _with_epsilons_that_survive(search) if dtype == ir.DataType.FLOAT16 else (start.model, 0)
    converter = Converter(source, dtype)
    if converter.already_converted or not converter.nodes:
        search.decline(f"The model is in {name} already." if converter.nodes else "No node computes in float32.")
        return
    if _interface_halves(converter.base.graph) != _interface_halves(graph):
        raise WorkbenchError(f"The model is in another 16-bit type. Convert its float32 original to {name}.")
    inputs = bench.inputs(source)
    precision = analyze_precision(
        source, start.plan.target, bench.device, inputs, name, search.progress, max_trips=bench.max_trips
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
    text += f", and left in float32 {left}." if left else "."
    if raised:
        text += f" Raised {counted(raised, 'epsilon')} that float16 cannot hold."
    search.keep(stage, text, converted)


def _with_epsilons_that_survive(search: Search) -> tuple[Model, int]:
    """ORT drops an Add of zero, and then neither fuses the normalization nor guards its division."""
    graph, raised = search.draft(), 0
    for add in [node for node in graph.main.all_nodes() if is_op(node, "Add") and only_reader(node, "Sqrt", "Pow")]:
        for slot, value in enumerate(add.inputs):
            epsilon = constant_array(value, limit=1) if value and value.dtype == FLOAT32 else None
            if epsilon is not None and epsilon.size and 0 < epsilon.item() < _LEAST_FLOAT16:
                graph.set_input(add, slot, graph.constant(np.full_like(epsilon, _LEAST_FLOAT16), like=add))
                raised += 1
    return finish(graph.model, search.best.model), raised


def _interface_halves(graph: ir.Graph) -> set[str | None]:
    return {value.name for value in (*graph.inputs, *graph.outputs) if value.dtype in HALVES}
