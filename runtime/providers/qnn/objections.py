"""Why QNN does not take something."""

from typing import NamedTuple

from workbench.runtime.records.plan import Reason


class Objection(NamedTuple):
    code: str
    text: str
    """It names no node, so that all the nodes that fail alike make one finding."""
    remedy: str | None = None
    fatal: bool = False
    """The plugin takes the node regardless, and the session then fails."""

    @property
    def reason(self) -> Reason:
        return Reason(self.code, self.text)


def declined(text: str, remedy: str) -> Objection:
    return Objection("declined", text, remedy)


def fatal(text: str, remedy: str | None) -> Objection:
    return Objection("qnn_session_fails", text, remedy, fatal=True)
