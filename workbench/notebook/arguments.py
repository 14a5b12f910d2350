"""The arguments that several functions of the Python API share."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from os import PathLike
from typing import Any, TypeAlias, TypedDict

from workbench.runtime.providers.targets import make_target
from workbench.runtime.records.target import Target

FilePath: TypeAlias = str | PathLike[str]


class TargetOptions(TypedDict, total=False):
    """The command line's target flags. `workbench.open` describes them."""

    ep: str | Iterable[str]
    ort: str | None
    level: str
    dims: Mapping[str, int] | None
    kernels: FilePath | None
    without: str | Iterable[str]


def target_from(options: TargetOptions, base: Target | None = None) -> Target:
    """Options that are not given come from `base`, or take their defaults."""
    known = TargetOptions.__annotations__
    for name in options.keys() - known.keys():
        raise TypeError(f"A target has no option {name!r}. It has {', '.join(known)}.")
    given: dict[str, Any] = {"disabled" if name == "without" else name: value for name, value in options.items()}
    return make_target(**(asdict(base) | given if base else given))
