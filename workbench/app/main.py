"""Start the terminal app."""

from pathlib import Path

from workbench.app.options import RunOptions
from workbench.runtime.records.target import Target


def launch(path: Path | None, target: Target, options: RunOptions) -> None:
    """Open a model or a saved result. With no path, offer the samples and a file picker."""
    from workbench.app.shell import WorkbenchApp

    WorkbenchApp(path, target, options).run()
