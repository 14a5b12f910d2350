"""The files that hold a model's weights."""

import mmap
import weakref
from pathlib import Path, PureWindowsPath

from workbench.runtime.errors import ModelError, WeightsAbsentError

_MAP_ABOVE = 256 * 1024


class DataFile:
    """A file as it was when the model was opened. It is mapped only while some array still uses it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp = self._current_stamp()
        self._mapping: weakref.ref[mmap.mmap] | None = None

    @property
    def size(self) -> int | None:
        """None when the file is absent."""
        return self._stamp[0] if self._stamp else None

    def read(self, offset: int, length: int) -> memoryview:
        if self._stamp is None:
            raise WeightsAbsentError(f"The weights are absent: {self.path.name} must lie beside the model.")
        if self._current_stamp() != self._stamp:
            raise ModelError(f"{self.path.name} has changed since it was opened. Open the model again.")
        with self.path.open("rb") as file:
            if length <= _MAP_ABOVE:
                file.seek(offset)
                return memoryview(file.read(length))
            mapping = self._mapping() if self._mapping else None
            if mapping is None:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                self._mapping = weakref.ref(mapping)
        return memoryview(mapping)[offset : offset + length]

    def _current_stamp(self) -> tuple[int, int] | None:
        if not self.path.is_file():
            return None
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns


def locate(model: Path, location: str) -> Path:
    """Where external data lies. It must be in the model's folder, or a Hugging Face cache's link to a blob."""
    relative = PureWindowsPath(location)  # takes both kinds of slash
    if not relative.parts or relative.anchor or "\0" in location:
        raise _outside(model, location)
    folder = model.absolute().parent.resolve()
    if not folder.joinpath(*relative.parts).exists() and _blobs_folder(folder) is None:
        folder = model.resolve().parent  # the model may be a link to a folder that has its data
    path = folder.joinpath(*relative.parts).resolve()
    if not path.is_relative_to(folder) and (".." in relative.parts or path.parent != _blobs_folder(folder)):
        raise _outside(model, location)
    return path


def _blobs_folder(folder: Path) -> Path | None:
    snapshots = next((parent for parent in folder.parents if parent.name == "snapshots"), None)
    return snapshots.parent / "blobs" if snapshots else None


def _outside(model: Path, location: str) -> ModelError:
    return ModelError(f"{model.name} keeps external data outside its own folder ({location!r}), which is not allowed.")
