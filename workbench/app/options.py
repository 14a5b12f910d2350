"""How the app runs a model."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from workbench.runtime.devices.device import Device
from workbench.runtime.devices.selection import open_device
from workbench.runtime.engine.engine import DEFAULT_MAX_TRIPS


@dataclass(frozen=True, slots=True)
class RunOptions:
    device: str = "auto"
    threads: int | None = None
    runs: int | None = None
    seed: int = 0
    tf32: bool = False
    max_trips: int = DEFAULT_MAX_TRIPS
    sizes: dict[str, int] = field(default_factory=dict)
    given: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Input values, by name. The others are generated."""

    def open_device(self) -> Device:
        return open_device(self.device.lower(), self.threads, self.tf32)
