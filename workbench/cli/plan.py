"""`workbench plan`."""

from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import Printer, note, print_json, progress_line
from workbench.cli.plan_text import print_comparison, print_nodes, print_plan
from workbench.reports.formats import check_report, write_report
from workbench.runtime.advice.compare import compare_targets, usual_targets
from workbench.runtime.errors import WorkbenchError
from workbench.runtime.model.loading import load
from workbench.runtime.planning.planner import make_plan
from workbench.runtime.records.saved import to_json


def command(
    path: options.ModelPath,
    ep: options.Ep = "cuda",
    ort: options.Ort = None,
    level: options.Level = "all",
    dim: options.Dims = None,
    kernels: options.Kernels = None,
    without: options.Without = None,
    nodes: Annotated[bool, typer.Option("--nodes", help="Also list every planned node and its provider.")] = False,
    compare: Annotated[bool, typer.Option("--compare", help="Show CUDA, QNN, DirectML and CPU side by side.")] = False,
    reports: options.Reports = None,
    as_json: options.Json = False,
) -> None:
    """Predict placement, fusions, casts and copies, and say what to fix."""
    target = options.target_from(ep, ort, level, dim, kernels, without)
    model = load(path)
    if compare:
        if reports:
            raise WorkbenchError("A report is of one target, so -o does not go with --compare. Use --json.")
        with progress_line() as progress:
            comparison = compare_targets(model, usual_targets(target), progress)
        if as_json:
            print_json(to_json(comparison))
        else:
            print_comparison(Printer(), comparison)
        return

    for report in reports or ():
        check_report(report, model.files, timed=False)
    with progress_line() as progress:
        plan = make_plan(model, target, progress).plan
    for report in reports or ():
        write_report(plan, report, model.files)
    if as_json:
        print_json(to_json(plan))
    else:
        print_plan(Printer(), plan)
        if nodes:
            print_nodes(Printer(), plan)
    for report in reports or ():
        note(f"Wrote {report}")
