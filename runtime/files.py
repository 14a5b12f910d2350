"""Write files whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.runtime.errors import WorkbenchError


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a destination that cannot be written, or that is one of the input files."""
    if not path.parent.is_dir():
        raise WorkbenchError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.is_dir():
        raise WorkbenchError(f"Cannot write {path}: it is a folder.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise WorkbenchError(f"Will not write over the input {path}. Choose another name.")


@contextmanager
def written_whole(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a scratch path of the same name. On success it, and any file written beside it, move into place."""
    inputs = list(inputs)
    check_destination(path, inputs)
    try:
        folder = Path(tempfile.mkdtemp(prefix=".workbench-", dir=path.parent))
        try:
            yield folder / path.name
            # The named file goes last, so it never points at data that is not there yet.
            finished = sorted(folder.iterdir(), key=lambda file: file.name == path.name)
            for file in finished:
                check_destination(path.with_name(file.name), inputs)
            for file in finished:
                file.replace(path.with_name(file.name))
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise WorkbenchError(f"Cannot write {path}: {cause}.") from error
