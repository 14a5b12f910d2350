"""`workbench check`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import Printer, print_json, progress_line
from workbench.runtime.advice.gate import Budget, GateResult, check_paths
from workbench.runtime.records.saved import to_json

_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "bold red"), "unreadable": ("?", "bold red")}


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="Models, or folders to search.")],
    ep: options.Ep = "cuda",
    ort: options.Ort = None,
    level: options.Level = "all",
    dim: options.Dims = None,
    kernels: options.Kernels = None,
    max_fallbacks: Annotated[int, typer.Option(min=0, metavar="N", help="Harmful CPU nodes allowed.")] = 0,
    max_copies: Annotated[int | None, typer.Option(min=0, metavar="N", help="Copies allowed.")] = None,
    max_partitions: Annotated[int | None, typer.Option(min=0, metavar="N", help="Partitions allowed.")] = None,
    as_json: options.Json = False,
) -> None:
    """A gate for CI: exit 1 when ORT would refuse a model, or it is over budget."""
    target = options.target_from(ep, ort, level, dim, kernels)
    with progress_line() as progress:
        result = check_paths(paths, target, Budget(max_fallbacks, max_copies, max_partitions), progress)
    if as_json:
        print_json(to_json(result))
    else:
        _print(Printer(), result)
    if not result.passed:
        raise typer.Exit(2 if any(model.status == "unreadable" for model in result.models) else 1)


def _print(out: Printer, result: GateResult) -> None:
    for model in result.models:
        mark, style = _MARKS[model.status]
        out.line(f"{model.path}: {' '.join(model.problems) or model.verdict}", mark=mark, mark_style=style)
        for finding in model.findings[:5] if model.problems else ():
            if finding.severity == "warning":
                out.line(finding.text, "dim", indent=4)
    statuses = Counter[str](model.status for model in result.models)
    counts = ", ".join(f"{statuses[status]:,} {status}" for status in _MARKS if statuses[status])
    out.line(f"{counts}; predicted for {result.target}", "bold")
