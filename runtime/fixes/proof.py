"""Show that a written model is valid, and computes what its original does."""

import gc
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx_ir as ir

from workbench.runtime.devices.device import Device
from workbench.runtime.engine.engine import DEFAULT_MAX_TRIPS, Engine, UnsupportedError
from workbench.runtime.engine.generation.sizes import dim_name, symbolic_axes
from workbench.runtime.engine.inputs import Inputs, prepare_inputs
from workbench.runtime.errors import RunError
from workbench.runtime.fixes.checking import complaint_about
from workbench.runtime.fixes.runnable import repeatable
from workbench.runtime.model.model import Model
from workbench.runtime.model.weights import is_absent, tensors_in
from workbench.runtime.precision.measuring import is_float, output_error
from workbench.runtime.progress import Progress
from workbench.runtime.records.fix import Proof, Trial

TOLERANCE = 1e-4
TOLERANCE_IN_16_BITS = 1e-2


@dataclass(frozen=True, slots=True)
class Bench:
    """Where both models are run, and on what. Inputs that are not given are generated."""

    device: Device
    given: Mapping[str, Any] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    max_trips: int = DEFAULT_MAX_TRIPS

    def inputs(self, model: Model, pinned: Mapping[str, int] | None = None) -> Inputs:
        """Without `pinned`, sizes for dims that the model no longer has are passed over."""
        sizes = (
            self.sizes
            if pinned is not None
            else {name: self.sizes[name] for name in self.sizes.keys() & _symbols(model)}
        )
        return prepare_inputs(model, self.given, sizes, pinned or {}, self.seed)


@dataclass(frozen=True, slots=True)
class _Expectation:
    inputs: Inputs
    outputs: dict[str, Any]


class Prover:
    """Runs the original once for each set of inputs, and holds any number of models against it."""

    def __init__(self, original: Model, pinned: Mapping[str, int], bench: Bench, progress: Progress) -> None:
        self._original, self._pinned, self._bench, self._progress = original, pinned, bench, progress
        self._expectations: list[_Expectation] = []
        self._caveats: list[str] = []

    def prove(self, written: Model, tolerance: float) -> Proof:
        assert written.path is not None
        self._progress("Checking the file", 0.0)
        complaint = complaint_about(written.path)
        stand_ins = any(map(is_absent, tensors_in(self._original.ir)))
        proof = Proof(failure=None, checker=complaint or "passes", tolerance=tolerance, stand_in_weights=stand_ins)
        if complaint and not self._original_draws(complaint):
            return replace(proof, failure=f"onnx's checker rejects the result: {complaint}.")
        if _interface(written.ir) != _interface(self._original.ir):
            return replace(proof, failure="The result's inputs or outputs are not the original's.")
        try:
            trials = self.trials(written)
        except RunError as error:
            which = "The result" if self._expectations else "The original"
            cause = str(error).replace("\n", " ")
            hint = "" if self._expectations or isinstance(error, UnsupportedError) else " Try --input or --size."
            return replace(proof, failure=f"{which} does not run on the bundled engine: {cause}{hint}")
        inherited = ["onnx's checker rejects the original for the same reason."] if complaint else []
        proof = replace(proof, trials=trials, caveats=(*inherited, *self._caveats))
        if wrong := next((trial for trial in trials if not is_within(trial, tolerance)), None):
            how = (
                "in shape, NaNs or infinities" if wrong.error is None else f"by {wrong.error:.1e}, over {tolerance:.0e}"
            )
            return replace(proof, failure=f"The output {wrong.output} differs {how}.")
        return proof

    def trials(self, model: Model) -> tuple[Trial, ...]:
        self._expectations = self._expectations or self._run_original()
        gc.collect()  # The run before lets go of its weights, so that two sets are never in memory.
        engine, trials = self._engine(model), []
        for expected in self._expectations:
            outputs = self._run(engine, expected.inputs, "Running the result")
            errors = {name: output_error(value, outputs[name]) for name, value in expected.outputs.items()}
            worst = max(errors, key=errors.__getitem__, default="")
            error = errors.get(worst, 0.0)
            trials.append(Trial(expected.inputs.shapes, error if math.isfinite(error) else None, worst))
        return tuple(trials)

    def _run_original(self) -> list[_Expectation]:
        engine, inputs = self._engine(self._original), self._bench.inputs(self._original, self._pinned)
        first = _Expectation(inputs, self._run(engine, inputs, "Running the original"))
        self._caveats = [
            f"The output {name} has no finite value on these inputs, so it shows little. Give inputs with --input."
            for name, value in first.outputs.items()
            if isinstance(value, np.ndarray) and is_float(value) and value.size and not np.isfinite(value).any()
        ]
        other_sizes = list(self._other_sizes(inputs))
        for sizes in other_sizes:
            try:
                inputs = prepare_inputs(self._original, {}, sizes, self._pinned, self._bench.seed + 1)
                return [first, _Expectation(inputs, self._run(engine, inputs, "Running the original"))]
            except RunError:  # Not every size suits a model.
                continue
        if other_sizes:
            self._caveats.append("The original ran at no second size that was tried, so only one size is proved.")
        return [first]

    def _other_sizes(self, inputs: Inputs) -> Iterator[dict[str, int]]:
        """Few dims are changed, so that those which follow from them are worked out anew."""
        used = {
            name: inputs.values[value.name or ""].shape[axis]
            for value in self._original.ir.graph.inputs
            for axis in symbolic_axes(value)
            if isinstance(inputs.values.get(value.name or ""), np.ndarray)
            if (name := dim_name(value, axis)) not in self._pinned
        }
        grown = {name: 2 for name, size in used.items() if size == 1}
        shrunk = dict([(name, size // 2) for name, size in used.items() if size > 1][:1])
        for changes in dict.fromkeys(tuple(each.items()) for each in (grown | shrunk, shrunk, grown) if each):
            yield {**self._bench.sizes, **dict(changes)}

    def _original_draws(self, complaint: str) -> bool:
        """Such as an op of ORT's own in the default domain. The opset and the node that it names may differ."""
        own = self._original.path and complaint_about(self._original.path)
        return bool(own) and re.sub(r"\d+", "", own or "") == re.sub(r"\d+", "", complaint)

    def _engine(self, model: Model) -> Engine:
        return Engine(repeatable(model.ir, self._bench.seed), self._bench.device, max_trips=self._bench.max_trips)

    def _run(self, engine: Engine, inputs: Inputs, stage: str) -> dict[str, Any]:
        # An observed run merges no steps, so that each node really is run as it was written.
        return engine.run(inputs.values, lambda name, value: None, lambda _, done: self._progress(stage, done))


def is_within(trial: Trial, tolerance: float) -> bool:
    return trial.error is not None and trial.error <= tolerance


def _symbols(model: Model) -> set[str]:
    return {dim_name(value, axis) for value in model.ir.graph.inputs for axis in symbolic_axes(value)}


def _interface(model: ir.Model) -> list[list[tuple[str | None, ir.TypeProtocol | None]]]:
    fed = [value for value in model.graph.inputs if not value.is_initializer()]
    return [[(value.name, value.type) for value in values] for values in (fed, model.graph.outputs)]
