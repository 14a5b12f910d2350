"""Notice when the open files change."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

Stamp: TypeAlias = tuple[int, int] | None


class FileWatch:
    def __init__(self) -> None:
        self._loaded: dict[Path, Stamp] = {}
        self._seen: dict[Path, Stamp] = {}

    def follow(self, paths: Iterable[Path]) -> None:
        self._loaded = self._seen = {path: _stamp(path) for path in paths}

    def has_changed(self) -> bool:
        """True once for each change, and only when two looks in a row agree, so that the writer has finished."""
        earlier, self._seen = self._seen, {path: _stamp(path) for path in self._loaded}
        if self._seen != earlier or self._seen == self._loaded:
            return False
        self._loaded = self._seen
        return True


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
