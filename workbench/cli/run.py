"""`workbench run`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy.typing as npt
import typer

from workbench.cli import options
from workbench.cli.output import Printer, note, print_json, progress_line
from workbench.cli.plan_text import print_findings
from workbench.cli.running import files_read, get_ready, mention_conditions
from workbench.runtime.engine.engine import DEFAULT_MAX_TRIPS, Engine
from workbench.runtime.engine.output_files import flattened, write_outputs
from workbench.runtime.engine.statistics import summarize
from workbench.runtime.errors import WorkbenchError
from workbench.runtime.files import check_destination
from workbench.runtime.model.loading import load
from workbench.runtime.records.plan import Finding
from workbench.runtime.records.profile import TensorStatistics
from workbench.runtime.records.saved import to_json
from workbench.widgets.formatting import shape_text, short_type


@dataclass(frozen=True, slots=True)
class _Output:
    type: str
    shape: tuple[int, ...]
    statistics: TensorStatistics


@dataclass(frozen=True, slots=True)
class _Run:
    device: str
    engine: str
    input_shapes: dict[str, tuple[int, ...]]
    input_notes: dict[str, str]
    outputs: dict[str, _Output]
    findings: tuple[Finding, ...]


def command(
    path: options.ModelPath,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="OUT.npz", help="Save the outputs.")] = None,
    ep: options.Ep = "cuda",
    ort: options.Ort = None,
    level: options.Level = "all",
    dim: options.Dims = None,
    kernels: options.Kernels = None,
    without: options.Without = None,
    inputs: options.InputFiles = None,
    size: options.Sizes = None,
    seed: options.Seed = 0,
    device: options.DeviceChoice = "auto",
    threads: options.Threads = None,
    tf32: options.Tf32 = False,
    max_trips: options.MaxTrips = DEFAULT_MAX_TRIPS,
    as_json: options.Json = False,
) -> None:
    """Run the plan on the bundled engine, and show or save the outputs."""
    target = options.target_from(ep, ort, level, dim, kernels, without)
    model = load(path)
    if output:
        check_destination(output, files_read(model, inputs))
        if output.suffix.lower() != ".npz":
            raise WorkbenchError(f"Outputs are saved by name in an .npz file, so {output.name} must end in .npz.")
    ready = get_ready(model, target, inputs, size, seed, device, threads, tf32)
    engine = Engine(ready.planned.graph, ready.device, max_trips=max_trips)
    with progress_line() as progress:
        values = engine.run(ready.inputs.values, progress=progress)
    if output:
        write_outputs(values, output)
    result = _Run(
        device=ready.device.kind,
        engine=ready.device.description,
        input_shapes={name: array.shape for name, array in flattened(ready.inputs.values)},
        input_notes=dict(ready.inputs.notes),
        outputs={name: _describe(array) for name, array in flattened(values)},
        findings=engine.findings,
    )
    mention_conditions(ready)
    if as_json:
        print_json(to_json(result))
    else:
        _print(Printer(), model.name, result)
    if output:
        note(f"Wrote {output}")


def _describe(array: npt.NDArray[Any]) -> _Output:
    return _Output("string" if array.dtype.kind in "OU" else array.dtype.name, array.shape, summarize(array))


def _print(out: Printer, name: str, result: _Run) -> None:
    out.line(f"{name} ran on the bundled engine: {result.engine}", "dim")
    out.heading("Inputs")
    shapes = result.input_shapes.items()
    out.table(("", "", ""), [(name, shape_text(shape), result.input_notes.get(name, "")) for name, shape in shapes])
    out.heading("Outputs")
    rows = [(name, *_cells(output)) for name, output in result.outputs.items()]
    out.table(("name", "type", ">min", ">mean", ">max", ">NaN or infinite"), rows)
    print_findings(out, "Findings", result.findings)


def _cells(output: _Output) -> list[str]:
    found = output.statistics
    figures = ["" if figure is None else f"{figure:.4g}" for figure in (found.min, found.mean, found.max)]
    return [short_type(output.type) + shape_text(output.shape), *figures, f"{found.nans + found.infinities:,}"]
