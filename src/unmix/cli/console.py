"""What the user sees while a command runs. Everything but the result goes to standard error."""

import functools
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

from unmix.errors import InputError
from unmix.progress import Progress, reporting

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    """Tell the user something, on standard error."""
    with suppress(OSError):  # nobody is listening, but there may be files still to write
        _write(text, sys.stderr)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}")


def say_written(path: Path | None) -> None:
    if path not in (None, Path("-")):
        say(f"Wrote {path}")


def show(text: str) -> None:
    """Print a result, on standard output."""
    _write(text, sys.stdout)


def show_json(value: Any) -> None:
    from unmix.storage.plain import to_plain

    show(json.dumps(to_plain(value), allow_nan=False))


def _write(text: str, stream: TextIO) -> None:
    # Names come from users' files, and must not steer the terminal or break on its encoding.
    encoding = stream.encoding or "utf-8"
    plain = _CONTROL.sub("?", text).encode(encoding, "backslashreplace").decode(encoding)
    print(plain, file=stream, flush=True)


class _PatientOutput:
    """Standard output that remembers a failure, so that a command still writes its files."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> None:
        self._attempt(self.stream.write, text)

    def writelines(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.write(text)
            if self.failure:
                break

    def flush(self) -> None:
        self._attempt(self.stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self.failure = error
            # Or Python would try the rest again as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())


@contextmanager
def standard_output() -> Iterator[None]:
    """Put off any failure to print until the end. What is redirected is UTF-8, as files are."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    output: Any = _PatientOutput(sys.stdout or io.StringIO())  # None if it was closed
    try:
        with redirect_stdout(output):
            yield
    except SystemExit:  # as every command ends
        output.flush()
        # A closed pipe only means that its reader, such as `head`, has had enough.
        if output.failure and not isinstance(output.failure, BrokenPipeError):
            reason = output.failure.strerror
            raise InputError(f"Cannot write to standard output: {reason}.") from output.failure
        raise


@contextmanager
def working(description: str) -> Iterator[Progress | None]:
    """Show progress on a terminal, and explain the wait of a first run anywhere.

    Yields a function to call with the work done and the total, if anyone is watching.
    """
    with _announcing_compilation(), reporting(None, description) as report:
        yield report


@functools.cache  # so that it is said once
def announce_compilation() -> None:
    say("Compiling what this command needs. That is slow, but is done only once.")


@contextmanager
def _announcing_compilation() -> Iterator[None]:
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, _: Any) -> None:
            announce_compilation()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
