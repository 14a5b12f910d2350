"""Ask where to write a file."""

from collections.abc import Callable, Sequence
from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Input

from workbench.app.screens.dialog import Form, labelled, note
from workbench.runtime.errors import WorkbenchError
from workbench.runtime.files import check_destination
from workbench.widgets.formatting import printable


class SaveDialog(Form[Path]):
    """Never answers with one of `inputs`, and asks again before it answers with a file that exists."""

    CONFIRM = "Write"
    hint = "enter write · esc cancel"

    def __init__(
        self, heading: str, suggestion: str, about: str, inputs: Sequence[Path], check: Callable[[Path], object] = str
    ) -> None:
        super().__init__(heading)
        self._name_input = Input(printable(suggestion), compact=True)
        self._about, self._inputs, self._check = about, inputs, check
        self._warned_of: Path | None = None

    def fields(self) -> ComposeResult:
        yield labelled("File", self._name_input)
        yield note(self._about)

    def answer(self) -> Path:
        if not (name := self._name_input.value.strip()):
            raise WorkbenchError("Give the file a name.")
        try:
            path = Path(name).expanduser()
            self._check(path)
            check_destination(path, self._inputs)
            exists = path.exists()
        except (OSError, RuntimeError, ValueError) as error:
            raise WorkbenchError(f"Cannot write {name}: {error}") from error
        if exists and path != self._warned_of:
            self._warned_of = path
            raise WorkbenchError(f"{path} exists. Confirm again to replace it.")
        return path
