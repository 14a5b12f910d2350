"""What `fix` did to a model. Placements are predicted; errors are measured on the bundled engine."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from workbench.runtime.records.graph import ModelInfo
from workbench.runtime.records.plan import Finding
from workbench.runtime.records.target import Target

Outcome: TypeAlias = Literal["fixed", "nothing_to_fix", "nothing_helps", "proof_failed"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    """A plan in a few figures."""

    verdict: str
    session_fails: str | None
    opset: int | None
    nodes: int
    """Planned nodes, without copies."""
    accelerated: int
    fallbacks: int
    harmless: int
    copies: int
    copied_bytes: int | None
    partitions: int
    casts: int
    fusions: int


@dataclass(frozen=True, slots=True)
class Step:
    remedy: str
    text: str
    nodes: tuple[str, ...] = ()
    """The nodes it rewrote, by the names they had."""


@dataclass(frozen=True, slots=True)
class Trial:
    """Both models, run on one set of inputs."""

    input_shapes: dict[str, tuple[int, ...]]
    error: float | None
    """The worst output's: relative, in norm; for integers, the share that differ. None when they cannot be compared."""
    output: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Proof:
    failure: str | None
    """Why it does not hold. None when it does."""
    checker: str
    """What onnx's checker said: "passes", or its complaint."""
    tolerance: float
    trials: tuple[Trial, ...] = ()
    stand_in_weights: bool = False
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Fix:
    outcome: Outcome
    summary: str
    written: tuple[str, ...]
    """The model's path, then its data file's if it has one. Empty unless the outcome is "fixed"."""
    applied: tuple[Step, ...]
    declined: tuple[Step, ...]
    """What was tried and left out, and why."""
    before: Standing
    after: Standing
    proof: Proof | None
    remaining: tuple[Finding, ...]
    """The errors and warnings of the plan after."""
    model: ModelInfo
    target: Target

    @property
    def ok(self) -> bool:
        return self.outcome in ("fixed", "nothing_to_fix")
