"""How long work reports to whoever waits for it."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float], None]
"""Takes the current stage and the fraction done. It may raise `Cancelled`."""


def no_progress(stage: str, fraction: float) -> None:
    """The callback for callers that do not watch."""
