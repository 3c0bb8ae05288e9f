"""The `progress` argument of whatever may take long, and the bar that it shows.

By default a call only notes when it began. One background thread draws the bar if the call lasts,
so a quick call pays for no drawing, and a bar moves even while its call is in compiled code.
"""

import contextvars
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from unmix.errors import InputError

Progress = Callable[[int, int | None], None]  # told how much is done, and of how much

_PATIENCE = 2.0  # seconds before a bar appears unasked
_REFRESH = 0.2  # seconds


@contextmanager
def reporting(progress: bool | Progress | None, task: str) -> Iterator[Progress | None]:
    """Give the function to tell of progress, or None if nobody is watching.

    That is the user's own callback, or one that moves a bar. True shows the bar at once, and None
    after a wait. A call within another, or off the main thread, shows none unless it is asked to.
    """
    if progress and progress is not True and not callable(progress):
        raise InputError(f"progress must be True, False, None or a function, not {progress!r}.")
    is_outermost = _watcher.call is None and threading.current_thread() is threading.main_thread()
    call = _Call(task)
    try:
        if is_outermost:
            _watcher.call = call
        if progress is True:
            call.show()
        elif progress is None and is_outermost and _has_audience():
            call.is_wanted = True
        if call.is_wanted and is_outermost:
            _watcher.wake()
        yield call.update if call.is_wanted else progress or None  # type: ignore[misc]
    finally:
        if is_outermost:
            _watcher.call = None
        call.end()


@contextmanager
def compiling() -> Iterator[None]:
    """Have the bar say that the wait is for the compiler. Outside any call, this has its own."""
    token = object()
    with reporting(None, "Preparing"):
        try:
            _compilations.add(token)
            yield
        finally:
            _compilations.discard(token)


def _has_audience() -> bool:
    """Return whether a person is likely to see standard error as it is written."""
    if os.environ.get("UNMIX_PROGRESS") == "0":
        return False
    try:
        return _is_notebook() or sys.stderr.isatty()
    except (AttributeError, ValueError):  # it is missing or closed
        return False


def _is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


class _Call:
    """How far one call has come, and its bar once it has one."""

    def __init__(self, task: str) -> None:
        self.task, self.began, self.is_wanted = task, time.monotonic(), False
        self.done = 0
        self.total: int | None = None
        self.context = contextvars.copy_context()  # by which a notebook knows the cell
        self._lock, self._has_ended = threading.Lock(), False
        self._bar: _TerminalBar | _NotebookBar | None = None

    def update(self, done: int, total: int | None) -> None:
        self.done, self.total = done, total
        if self._bar and _watcher.call is not self:
            self.show()

    def show(self) -> None:
        # A call may go on after its count is full, as when a fit is repeated without outliers.
        share = self.done / self.total if self.total and self.done < self.total else None
        label = self.task + (" (compiling, done only once)" if _compilations else "")
        elapsed = str(timedelta(seconds=int(time.monotonic() - self.began)))
        with self._lock:
            if not self._has_ended:
                self.is_wanted = True
                self._bar = self._bar or (_NotebookBar() if _is_notebook() else _TerminalBar())
                self._bar.draw(label, share, elapsed)

    def refresh(self) -> None:
        """Draw the bar if it is due. The workers of a process pool would draw over one another."""
        if self._bar or (self.is_wanted and time.monotonic() - self.began > _PATIENCE):
            from multiprocessing import current_process

            if self._bar or current_process().name == "MainProcess":
                self.show()

    def end(self) -> None:
        self._has_ended = True
        if self.is_wanted:
            with self._lock:
                if self._bar:
                    self._bar.erase()


class _Watcher:
    """The thread that refreshes the main thread's call. One serves a whole run of quick calls."""

    def __init__(self) -> None:
        self.call: _Call | None = None
        self._thread: threading.Thread | None = None
        self._is_needed = threading.Event()

    def wake(self) -> None:
        if not self._is_needed.is_set():
            self._is_needed.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, name="unmix-progress", daemon=True)
            self._thread.start()

    def _watch(self) -> None:
        while self._is_needed.wait():
            time.sleep(_REFRESH)
            self._is_needed.clear()
            if call := self.call:
                self._is_needed.set()
                call.context.run(call.refresh)


class _TerminalBar:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, TaskProgressColumn
        from rich.progress import Progress as Display

        self._display = Display(
            *("{task.description}", BarColumn(30), TaskProgressColumn(), "{task.fields[elapsed]}"),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=bool(sys.stdout) and sys.stdout.isatty(),  # to print above the bar
        )
        self._display.add_task("", total=None, elapsed="")

    def draw(self, label: str, share: float | None, elapsed: str) -> None:
        (line,) = self._display.tasks
        line.total = None if share is None else 1.0  # `update` cannot take a total away
        self._display.update(
            line.id, description=label, completed=share or 0.0, elapsed=elapsed, refresh=True
        )
        self._display.start()  # only the first call does anything

    def erase(self) -> None:
        self._display.stop()


class _NotebookBar:
    """Plain HTML, which needs no widgets. A console that shows only text gets that."""

    def __init__(self) -> None:
        self._output = sys.modules["IPython.display"].display({}, raw=True, display_id=True)

    def draw(self, label: str, share: float | None, elapsed: str) -> None:
        value = "" if share is None else f' value="{share:.3f}"'
        markup = f"{label} <progress{value}></progress> {elapsed}"
        self._output.update({"text/html": markup, "text/plain": f"{label} {elapsed}"}, raw=True)

    def erase(self) -> None:
        self._output.update({"text/html": "", "text/plain": ""}, raw=True)


_watcher = _Watcher()
_compilations: set[object] = set()
