"""Pin symbolic dims to sizes, as exporting the model again would."""

from collections.abc import Mapping

import onnx_ir as ir

from workbench.runtime.engine.generation.sizes import Sizes
from workbench.runtime.errors import WorkbenchError
from workbench.runtime.model.model import Model
from workbench.runtime.rewrites.working_graph import WorkingGraph
from workbench.runtime.shapes.values import dims
from workbench.runtime.wording import listed


def pin_dims(graph: WorkingGraph, sizes: Mapping[str, int]) -> None:
    if not sizes:
        return
    pinned = set()
    for value in graph.values():
        if names := sizes.keys() & (known := dims(value) or ()):
            value.shape = ir.Shape([sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in known])
            pinned |= names
    if unknown := [name for name in sizes if name not in pinned]:
        left = [dim for value in graph.main.inputs for dim in dims(value) or () if isinstance(dim, str)]
        real = list(dict.fromkeys([*(name for name in sizes if name in pinned), *left]))
        choices = f"Its dims are {listed(real, most=12)}." if real else "Its inputs have no named dims."
        raise WorkbenchError(f"The model has no dim named {listed(map(repr, unknown))}. {choices}")


def likely_sizes(model: Model, pinned: Mapping[str, int]) -> dict[str, int]:
    """For each named dim of the inputs that is not pinned, the size that a run would generate."""
    inputs = [value for value in model.ir.graph.inputs if not value.is_initializer()]
    sizes = Sizes(model.ir.graph, inputs, pinned)
    axes = [(value, axis, dim) for value in inputs for axis, dim in enumerate(dims(value) or ())]
    # Backwards, so that the first input to have a name decides its size.
    found = {dim: sizes.size(value, axis) for value, axis, dim in reversed(axes) if isinstance(dim, str)}
    return {dim: found[dim] for _, _, dim in axes if isinstance(dim, str) and dim not in pinned}
