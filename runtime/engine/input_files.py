"""Read the arrays that --input names. Pickles are never loaded."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from workbench.runtime.errors import RunError
from workbench.runtime.ops.registry import Array


def split_input(argument: str) -> tuple[str | None, Path]:
    """The name and the file of "NAME=FILE.npy", or no name and the file of "FILE.npz"."""
    name, equals, file = argument.partition("=")
    return (name, Path(file)) if equals and not Path(argument).is_file() else (None, Path(argument))


def read_inputs(arguments: Iterable[str]) -> dict[str, Array]:
    """The arrays by input name. A later argument replaces what an earlier one gave."""
    arrays: dict[str, Array] = {}
    for name, path in map(split_input, arguments):
        found = _read(path)
        if isinstance(found, dict) and name is None:
            arrays.update(found)
        elif isinstance(found, dict):
            raise RunError(f"{path} names its own arrays. Give it as --input {path}.")
        elif name is None:
            raise RunError(f"{path} holds one array with no name. Give it as --input NAME={path}.")
        else:
            arrays[name] = found
    return arrays


def _read(path: Path) -> Array | dict[str, Array]:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            arrays = dict(loaded)
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise RunError(f"Cannot read {path}: its arrays would not fit in memory.") from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise _not_arrays(path) from error
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise _not_arrays(path)
    return arrays


def _not_arrays(path: Path) -> RunError:
    return RunError(f"{path} is not a whole .npy or .npz file of plain arrays. Pickled objects are never loaded.")
