"""Run slow work off the interface thread, with progress, and so that it can be cancelled."""

import asyncio
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from textual.app import App
from textual.dom import DOMNode

from workbench.app.messages import tell
from workbench.runtime.errors import Cancelled, WorkbenchError
from workbench.runtime.progress import Progress

Result = TypeVar("Result")

_AT_ONCE = nullcontext()
GRACE_S = 1.5
"""How long quitting waits for cancelled work to stop and clear up after itself."""


@dataclass(slots=True)
class Activity:
    title: str
    stage: str = ""
    fraction: float = 0.0
    started: float = field(default_factory=time.monotonic)
    cancelled: bool = False

    def report(self, stage: str, fraction: float) -> None:
        if self.cancelled:
            raise Cancelled
        self.stage, self.fraction = stage, fraction


class Jobs:
    """Jobs take turns: a plan is not safe to share between threads, and a timing wants the machine to itself."""

    def __init__(self, app: App[Any]) -> None:
        self.activity: Activity | None = None
        self.faults: list[str] = []
        """The tracebacks of bugs. One that a job meets is no reason to lose what is on screen."""
        self._app = app
        self._next_job = asyncio.Lock()
        self._machine = threading.Lock()
        self._writing = threading.Lock()
        self._kinds: set[str] = set()

    def start(self, kind: str, job: Callable[[], Awaitable[object]]) -> None:
        """Queue a job in place of any other of its kind. What it raises is shown, and changes nothing."""

        async def take_turn() -> None:
            async with self._next_job:
                try:
                    await job()
                except WorkbenchError as error:
                    tell(self._app, str(error), severity="error")
                except MemoryError:
                    tell(self._app, "There is not enough memory for that.", severity="error")
                except Exception as error:
                    self.faults.append("".join(traceback.format_exception(error)))
                    tell(self._app, f"A bug in Workbench: {error!r}. The traceback is printed when you quit.", "error")

        self._kinds.add(kind)
        spawn(self._app, kind, take_turn)

    def cancel(self) -> None:
        for kind in self._kinds:
            self._app.workers.cancel_group(self._app, kind)

    async def run(self, title: str, work: Callable[[Progress], Result]) -> Result:
        """One stage of a job, shown with its progress."""
        self.activity = activity = Activity(title)
        try:
            return await self._in_turn(activity, work)
        finally:
            self.activity = None

    async def run_quietly(self, work: Callable[[Progress], Result]) -> Result:
        """Work on the model that nobody waits for."""
        return await self._in_turn(Activity(""), work)

    async def write(self, title: str, work: Callable[[Progress], Result]) -> Result:
        """Like `run`, but quitting waits for it however long it takes, so no scratch file is left."""

        def guarded(progress: Progress) -> Result:
            with self._writing:
                return work(progress)

        return await self.run(title, guarded)

    async def _in_turn(self, activity: Activity, work: Callable[[Progress], Result]) -> Result:
        try:
            return await in_background(lambda: work(activity.report), self._machine)
        finally:
            activity.cancelled = True

    def close(self) -> None:
        """Wait for work that has been cancelled."""
        with self._writing:
            pass
        if self._machine.acquire(timeout=GRACE_S):
            self._machine.release()


def spawn(owner: DOMNode, kind: str, work: Callable[[], Awaitable[object]]) -> None:
    """Start work in place of the owner's other work of that kind. It ends with its owner."""
    # Without a description Textual takes the work's repr, which can hold a whole graph.
    owner.run_worker(cast(Any, work), kind, group=kind, description=kind, exclusive=True)


async def in_background(work: Callable[[], Result], turn: AbstractContextManager[object] = _AT_ONCE) -> Result:
    """On a daemon thread. A pool's thread would keep the process alive until one long operator had finished.

    Work that is cancelled while it waits for the lock `turn` is never begun.
    """
    future: Future[Result] = Future()

    def run() -> None:
        with turn:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)

    threading.Thread(target=run, name="workbench", daemon=True).start()
    return await asyncio.wrap_future(future)
