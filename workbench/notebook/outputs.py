"""The outputs of a run."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from workbench.notebook.result import Result, Rows
from workbench.runtime.engine.engine import Engine
from workbench.runtime.engine.inputs import Inputs
from workbench.runtime.engine.statistics import summarize
from workbench.runtime.records.plan import Plan
from workbench.runtime.records.saved import FORMAT
from workbench.widgets.formatting import shape_text
from workbench.widgets.web.card import Card, Grid

_STATISTICS = ("min", "max", "mean", "std", "nans", "infinities")
_COLUMNS = ("name", "type", "shape", *_STATISTICS)


class Outputs(Result[dict[str, Any]], Mapping[str, Any]):
    """The model's outputs by name, as NumPy arrays. Its table and its JSON describe them, and hold no values."""

    def __init__(self, values: dict[str, Any], inputs: Inputs, engine: Engine, plan: Plan) -> None:
        super().__init__(values)
        self.inputs = inputs.values
        """What the model was fed, whether given or generated."""
        self.findings = engine.findings
        self._title = f"Outputs of {plan.model.name}"
        self._engine = engine.device.description
        self._notes = (
            *([f"ONNX Runtime would refuse this model. {plan.session_fails}"] if plan.session_fails else []),
            *(f"Input {name} {shape_text(shape)}, {inputs.notes[name]}" for name, shape in inputs.shapes.items()),
        )

    def __getitem__(self, name: str) -> Any:
        if name not in self.record:
            raise KeyError(f"No output {name!r}. The outputs are {', '.join(self.record)}.")
        return self.record[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.record)

    def __len__(self) -> int:
        return len(self.record)

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "outputs": [dict(zip(_COLUMNS, row, strict=True)) for row in self._rows()]}

    def _rows(self) -> list[list[Any]]:
        return [[name, *_describe(value)] for name, value in self.record.items()]

    def _tables(self) -> dict[str, Rows]:
        return {"outputs": Rows(_COLUMNS, self._rows())}

    def _card(self) -> Card:
        rows = [
            (name, kind, shape_text(shape), *("" if figure is None else f"{figure:.4g}" for figure in figures))
            for name, kind, shape, *figures in self._rows()
        ]
        return Card(
            title=self._title,
            subtitle=f"computed by the bundled engine ({self._engine})",
            notes=self._notes,
            grid=Grid(_COLUMNS, rows),
            findings=self.findings,
        )


def _describe(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray | np.generic):
        statistics = summarize(np.asarray(value))
        return [value.dtype.name, list(value.shape), *(getattr(statistics, name) for name in _STATISTICS)]
    kind, shape = ("sequence", [len(value)]) if isinstance(value, list) else (type(value).__name__, None)
    return [kind, shape, *[None] * len(_STATISTICS)]
