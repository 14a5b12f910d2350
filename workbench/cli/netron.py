"""`workbench netron`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import note, progress_line
from workbench.netron.marks import ColorChoice
from workbench.netron.viewer import DEFAULT_HOPS, serve
from workbench.runtime.errors import WorkbenchError
from workbench.runtime.model.loading import load
from workbench.runtime.planning.planner import make_plan
from workbench.runtime.providers.targets import make_target
from workbench.runtime.records.plan import Plan
from workbench.runtime.records.profile import Profile
from workbench.runtime.records.saved import is_saved, read_saved


def command(
    path: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX model, or a saved plan or profile.")],
    ep: options.Ep = "cuda",
    ort: options.Ort = None,
    level: options.Level = "all",
    dim: options.Dims = None,
    kernels: options.Kernels = None,
    without: options.Without = None,
    source: Annotated[bool, typer.Option("--source", help="Show the file's own graph, not the planned one.")] = False,
    around: Annotated[
        str | None,
        typer.Option("--around", metavar="NODE", help="Show only this node's neighbourhood. Large graphs need it."),
    ] = None,
    hops: Annotated[
        int, typer.Option("--hops", min=0, metavar="N", help="How many edges the neighbourhood reaches.")
    ] = DEFAULT_HOPS,
    color: Annotated[
        ColorChoice | None, typer.Option("--color", help="[default: time for a saved profile, else provider]")
    ] = None,
    port: Annotated[
        int, typer.Option("--port", min=0, max=65535, metavar="N", help="The loopback port; 0 is any free one.")
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open the planned or source graph in Netron, coloured and annotated."""
    target = options.target_from(ep, ort, level, dim, kernels, without)
    result: Plan | Profile
    if not is_saved(path):
        with progress_line() as progress:
            result = make_plan(load(path), target, progress).plan
    elif target == make_target():
        result = read_saved(path)
    else:
        raise WorkbenchError(f"{path.name} was saved for one target. To plan for another, give the model.")

    viewer = serve(result, graph="source" if source else "planned", around=around, hops=hops, color=color, port=port)
    # Ctrl-C is how this command is meant to end.
    with viewer, suppress(KeyboardInterrupt):
        print(viewer.url, flush=True)
        for text in viewer.notes:
            note(text)
        if no_browser or not viewer.open_browser():
            note(f"Open that address in a browser. Over SSH, add: -L {viewer.port}:127.0.0.1:{viewer.port}")
        note("Press Ctrl-C to stop.")
        viewer.wait()
