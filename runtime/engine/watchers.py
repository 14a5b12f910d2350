"""What watches an ordinary run: progress, an observer of tensors, and the check on narrowing casts."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from workbench.runtime.annotations import notes
from workbench.runtime.devices.device import Device
from workbench.runtime.engine.program import Program, Step, Watcher, map_arrays
from workbench.runtime.progress import Progress
from workbench.runtime.records.plan import Finding
from workbench.runtime.records.target import PROVIDER_LABELS

Observe: TypeAlias = Callable[[str, Any], None]
"""Takes a tensor's name and its value on the host, which it must not change. A sequence comes as a list."""

_REPORT_EVERY_S = 0.05


class ProgressReporter(Watcher):
    def __init__(self, program: Program, progress: Progress) -> None:
        self._progress = progress
        self._fractions = {step: index / len(program.steps) for index, step in enumerate(program.steps)}
        self._fraction = 0.0
        self._due = 0.0

    def before(self, step: Step, arguments: Sequence[Any]) -> None:
        self._fraction = self._fractions.get(step, self._fraction)
        if time.monotonic() >= self._due:
            self._progress("Running", self._fraction)
            self._due = time.monotonic() + _REPORT_EVERY_S


class Observer(Watcher):
    def __init__(self, device: Device, observe: Observe) -> None:
        self._device = device
        self._observe = observe

    def after(self, step: Step, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        if step.work.nodes:
            for value, result in zip(step.work.results, results, strict=False):
                if value.name:
                    self._observe(value.name, map_arrays(self._device.to_host, result))


class NarrowingCheck(Watcher):
    """Finds values that do not survive a provider's silent cast to 32 bits."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.findings: dict[Step, Finding] = {}

    def after(self, step: Step, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        if len(step.work.nodes) != 1 or not notes(step.work.nodes[0]).narrows or step in self.findings:
            return
        wide, narrow = self._device.to_host(arguments[0]), self._device.to_host(results[0])
        lost = np.isfinite(wide) & ~np.isfinite(narrow) if wide.dtype.kind == "f" else wide != narrow
        if not lost.any():
            return
        node = step.work.nodes[0]
        planned = notes(node)
        provider = PROVIDER_LABELS[planned.ep] if planned.ep else "The provider"
        tensor = node.inputs[0].name if node.inputs[0] is not None else ""
        self.findings[step] = Finding(
            code="narrowing_overflow",
            severity="error",
            nodes=planned.origin,
            text=(
                f"{provider} narrows {tensor!r} from {wide.dtype} to {narrow.dtype} without a check, and "
                f"{np.count_nonzero(lost):,} of its {wide.size:,} values do not fit: "
                f"{wide[lost][0]} became {narrow[lost][0]}."
            ),
            remedy=f"Keep these values within {narrow.dtype}, or compute them outside the model.",
        )
