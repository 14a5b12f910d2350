"""`workbench verify`."""

from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import Printer, print_json, progress_line
from workbench.runtime.model.loading import load
from workbench.runtime.records.saved import to_json
from workbench.runtime.verification.verify import Verification, verify
from workbench.runtime.wording import counted

Ort = Annotated[
    str | None, typer.Option("--ort", metavar="RELEASE", help="Plan for this release.  [default: the installed one]")
]


def command(
    path: options.ModelPath,
    ep: options.Ep = "cuda",
    ort: Ort = None,
    level: options.Level = "all",
    dim: options.Dims = None,
    kernels: options.Kernels = None,
    as_json: options.Json = False,
) -> None:
    """Hold the plan against the installed ONNX Runtime, and list every difference."""
    target = options.target_from(ep, ort, level, dim, kernels)
    model = load(path)
    with progress_line() as progress:
        result = verify(model, target, follow_installed=ort is None, progress=progress)
    if as_json:
        print_json(to_json(result))
    else:
        _print(Printer(), model.name, result)
    if not result.agrees:
        raise typer.Exit(1)


def _print(out: Printer, name: str, result: Verification) -> None:
    out.line(f"{name} · predicted for {result.target} · observed in ORT {result.installed}", "dim")
    if result.differences:
        verdict = f"{counted(len(result.differences), 'difference')} between the plan and ONNX Runtime"
        verdict += f"; they agree on {counted(result.agreeing_nodes, 'node')}." if result.agreeing_nodes else "."
        out.line(verdict, "bold", mark="✗", mark_style="bold red")
    elif result.session_fails:
        out.line("ONNX Runtime refuses the model, as predicted.", "bold", mark="✓", mark_style="bold green")
        out.line(result.session_fails, indent=2)
    else:
        verdict = f"The plan agrees with ONNX Runtime: {counted(result.agreeing_nodes, 'node')}, no differences."
        out.line(verdict, "bold", mark="✓", mark_style="bold green")
    for difference in result.differences:
        out.line(difference.text, indent=2, mark="·", mark_style="dim")
    for text in result.notes:
        out.line(text, "italic", indent=2)
