"""How a device times the steps of a run."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from workbench.runtime.records.profile import KernelTime


@dataclass(frozen=True, slots=True)
class TimedStep:
    label: str
    """The op and its first node, for a trace."""
    on_host: bool
    """It computes with NumPy, so only the host's clock can time it."""
    synchronizes: bool
    """It is known to wait for the device: a transfer or control flow."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Timings:
    durations_ms: NDArray[np.float64]
    """One row for each run, one column for each step."""
    starts_ms: NDArray[np.float64]
    """Likewise, from the start of each run."""
    method: str
    """How the times were taken, in a sentence or two."""
    kernels: Sequence[tuple[KernelTime, ...]] | None = None
    """For each step, when the timer can see inside steps."""
    busy_ms: float | None = None
    """How long the GPU worked in a typical run."""


class StepTimer(Protocol):
    """Every run calls `start` and `stop` for each step in order, between `begin_run` and `end_run`."""

    def begin_run(self) -> None: ...

    def start(self, step: int) -> None: ...

    def stop(self, step: int) -> None: ...

    def end_run(self) -> None: ...

    def timings(self) -> Timings:
        """Asked once, after the last run and before the timer's block ends."""


class HostTimer:
    """Times steps by the host's clock."""

    def __init__(self) -> None:
        self._runs: list[list[int]] = []
        self._ticks: list[int] = []

    def begin_run(self) -> None:
        self._ticks = [time.perf_counter_ns()]

    def start(self, step: int) -> None:
        self._ticks.append(time.perf_counter_ns())

    stop = start

    def end_run(self) -> None:
        self._runs.append(self._ticks)

    def timings(self) -> Timings:
        ticks = np.array(self._runs)
        elapsed_ms = (ticks - ticks[:, :1]) / 1e6
        starts, stops = elapsed_ms[:, 1::2], elapsed_ms[:, 2::2]
        return Timings(
            durations_ms=stops - starts, starts_ms=starts, method="Each step is timed by the host's wall clock."
        )
