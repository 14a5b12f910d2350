"""What the layer-norm and RMS-norm fusions share."""

import math
from collections.abc import Sequence

import onnx_ir as ir

from workbench.runtime.annotations import notes
from workbench.runtime.rewrites.extended.conditions import (
    DOUBLE,
    FLOAT,
    FLOAT16,
    FLOATS,
    axes_of,
    dtype_of,
    is_too_new,
    require_fusable,
    require_known_versions,
)
from workbench.runtime.rewrites.formulas import NUMBER, Formula, Match, op
from workbench.runtime.rewrites.matching import attribute, yields_output
from workbench.runtime.rewrites.rules import Blocked
from workbench.runtime.rewrites.working_graph import WorkingGraph
from workbench.runtime.shapes.values import rank, scalar

_DEFAULT_EPSILON = 1e-5
_ANY_ORDER_SINCE = {"LayerNormalization": (1, 32), "SimplifiedLayerNormalization": (1, 28)}


def root_mean_square(x: Formula) -> Formula:
    square = op("Pow", x, 2) | op("Mul", x, x).refused("It squares with Mul where ORT wants Pow.")
    return op("Sqrt", op("ReduceMean", square) + NUMBER.named("epsilon"))


def divided(x: Formula, by: Formula) -> Formula:
    return x / by | (x * op("Reciprocal", by)).refused("It multiplies by a Reciprocal where ORT wants a division.")


def fuse_normalization(
    graph: WorkingGraph, match: Match, op_type: str, parameters: Sequence[str], *, takes_cast: bool
) -> None:
    """Fuse a match of `x`, `epsilon` and the named parameters, and a Cast in front of it if the rule `takes_cast`."""
    nodes, x = match.nodes, match.values["x"]
    for mean in match.all("ReduceMean"):
        _require_last_axis(mean, nodes)
    for name in parameters:
        if rank(match.values[name]) != 1:
            raise Blocked(f"Its {name} is not known to be 1-D.", nodes)
    require_fusable(nodes, FLOATS)
    require_known_versions(graph, nodes)
    if takes_cast and (cast := _private_cast(x, nodes)) and cast.inputs[0] and not is_too_new(graph, cast):
        nodes, x = (cast, *nodes), cast.inputs[0]
    if notes(nodes[-1]).ep == "cpu" and x.dtype is FLOAT16:
        raise Blocked("Its input is float16, which ORT does not fuse on the CPU.", nodes)
    inputs = [x, *(match.values[name] for name in parameters)]
    stash_type = int(DOUBLE) if any(value.dtype is DOUBLE for value in inputs) else None
    graph.fuse(
        nodes, op_type, inputs, {"axis": -1, "epsilon": _epsilon(graph, match, op_type), "stash_type": stash_type}
    )


def _epsilon(graph: WorkingGraph, match: Match, op_type: str) -> float | None:
    """Older releases read ε only from a float32 that is added second, and otherwise put their default in its place."""
    epsilon, release = match.values["epsilon"], graph.target.release
    is_first = any(add.inputs[0] is epsilon for add in match.all("Add"))
    is_missed = (epsilon.dtype is not FLOAT and release < (1, 30)) or (is_first and release < _ANY_ORDER_SINCE[op_type])
    if not is_missed or math.isclose(scalar(epsilon) or 0, _DEFAULT_EPSILON, rel_tol=1e-2):
        return scalar(epsilon)
    how = f"it replaces this normalization's epsilon of {scalar(epsilon):.3g} with {_DEFAULT_EPSILON}."
    graph.history.changes_results(match.nodes, how)
    return _DEFAULT_EPSILON


def _require_last_axis(mean: ir.Node, nodes: Sequence[ir.Node]) -> None:
    axes, known_rank = axes_of(mean), rank(mean.inputs[0])
    if axes != [-1] and not (known_rank and axes == [known_rank - 1]):
        raise Blocked(
            f"It averages over axes {axes or 'that ORT cannot see'}; ORT fuses over the last one only.", nodes
        )
    if not attribute(mean, "keepdims", 1):
        raise Blocked("Its ReduceMean drops the axis.", nodes)


def _private_cast(x: ir.Value, nodes: Sequence[ir.Node]) -> ir.Node | None:
    cast = x.producer()
    if cast is None or cast.op_type != "Cast" or cast.graph is not nodes[0].graph or yields_output(cast):
        return None
    is_private = notes(cast).ep == notes(nodes[0]).ep and all(reader in nodes for reader in cast.successors())
    return cast if is_private and dtype_of(cast.inputs[0]) in FLOATS else None
