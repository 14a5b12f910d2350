"""Pin symbolic dims to sizes, as exporting the model again would."""

from collections.abc import Mapping

import onnx_ir as ir

from workbench.runtime.errors import WorkbenchError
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
