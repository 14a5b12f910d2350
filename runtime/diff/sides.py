"""Open one side of a comparison."""

from pathlib import Path

from workbench.runtime.model.loading import load
from workbench.runtime.planning.planner import make_plan
from workbench.runtime.progress import Progress, no_progress
from workbench.runtime.records.plan import Plan
from workbench.runtime.records.profile import Profile
from workbench.runtime.records.saved import is_saved, read_saved
from workbench.runtime.records.target import Target


def open_side(path: Path, target: Target, progress: Progress = no_progress) -> Plan | Profile:
    """A saved result keeps its own target; a model is planned for this one."""
    return read_saved(path) if is_saved(path) else make_plan(load(path), target, progress).plan
