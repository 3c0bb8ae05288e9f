"""An oracle that is another program: a query a line in, a reply a line out."""

import contextlib
import math
import os
import queue
import shlex
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from typing import IO, Self

import numpy as np

from unmix.data.arguments import check_positive
from unmix.errors import InputError
from unmix.numerics.arrays import Floats

_LONGEST_LINE = 1_000  # bytes
_GRACE = 5.0  # seconds for the program to end, once its input has


class CommandOracle:
    """Put queries to a program, which runs without a shell for the length of a ``with`` block.

    The program reads one query a line, as numbers separated by spaces. For each it prints one
    number on a line, and flushes. It ends when its input does.

    Parameters
    ----------
    command : str or sequence of str
        The program and its arguments. A string is split at spaces, with quotes respected.
        A backslash is an ordinary character, as in the paths of Windows.
    timeout : float
        The seconds allowed for each reply.
    """

    def __init__(self, command: str | Sequence[str], timeout: float = 60.0) -> None:
        self.timeout = min(check_positive("timeout", timeout), threading.TIMEOUT_MAX)
        try:
            self.command = _words(command) if isinstance(command, str) else list(command)
        except ValueError as error:
            raise InputError(f"Cannot read the oracle's command {command!r}: {error}.") from error
        if not self.command:
            raise InputError("The oracle's command is empty.")
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if (process := self._process) is None:
            return
        self._process = None
        self._requests.put(None)
        try:
            if failure is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE)
        finally:
            if process.poll() is None and os.name == "posix":
                os.killpg(process.pid, signal.SIGKILL)  # with whatever it started
            process.kill()
            process.wait()
        if failure is None:
            self._reader.join(_GRACE)
            # A last number means that every reply came a query late. A farewell does no harm.
            if any(math.isfinite(_number(line)) for line in list(self._lines.queue)):
                self._refuse_surplus()

    def __call__(self, queries: Floats) -> Floats:
        """Return one reply for each row of ``queries``."""
        return np.fromiter(self.stream(queries), np.float64, len(queries))

    def stream(self, queries: Floats) -> Iterator[float]:
        """Yield each reply as it comes. A query is sent only once the last is answered."""
        if self._process is None:
            self._start()
        for query in queries:
            self._refuse_surplus()
            self._requests.put(" ".join(map(repr, query.tolist())).encode() + b"\n")
            self._n_sent += 1
            reply = self._receive()
            self._refuse_surplus()
            yield reply

    def _start(self) -> None:
        try:
            self._process = subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONUNBUFFERED": "1"},
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(
                f"Cannot run the oracle {self.command[0]!r}: {error.strerror}."
            ) from error
        self._n_sent = 0
        # Threads do the reading and writing, since either can block for longer than the time-out.
        self._requests = queue.SimpleQueue[bytes | None]()
        self._lines = queue.Queue[bytes](maxsize=100)
        threading.Thread(target=self._write, args=[self._process.stdin], daemon=True).start()
        self._reader = threading.Thread(target=self._read, args=[self._process.stdout], daemon=True)
        self._reader.start()

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:  # if the program has ended, the reader says so
            for request in iter(self._requests.get, None):
                pipe.write(request)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        lines = self._lines
        with contextlib.suppress(queue.Full), pipe:
            while line := pipe.readline(_LONGEST_LINE):
                if line.strip():
                    lines.put_nowait(line)
            lines.put_nowait(b"")

    def _receive(self) -> float:
        try:
            line = self._lines.get(timeout=self.timeout)
        except queue.Empty:
            raise InputError(
                f"The oracle gave no reply to query {self._n_sent:,} within {self.timeout:g} s. "
                "It must print and flush a line for each; if it is only slow, raise the timeout."
            ) from None
        if not line:
            assert self._process is not None
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE)
            code = self._process.returncode
            ending = "closed its output" if code is None else f"ended with exit code {code}"
            raise InputError(f"The oracle {ending} before it replied to query {self._n_sent:,}.")
        if math.isfinite(reply := _number(line)):
            return reply
        raise InputError(
            f"The oracle's reply to query {self._n_sent:,} is {_excerpt(line)}, not one finite "
            "number. Anything else that it prints must go to standard error."
        )

    def _refuse_surplus(self) -> None:
        """Refuse an extra line, which would pair every later reply with the wrong query."""
        if self._n_sent and self._lines.queue and (line := self._lines.queue[0]):
            raise InputError(
                f"The oracle printed more lines than the {self._n_sent:,} queries it was sent: "
                f"{_excerpt(line)}. It must print exactly one for each."
            )


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    return list(lexer)


def _number(line: bytes) -> float:
    try:
        return float(line)
    except ValueError:
        return math.nan


def _excerpt(line: bytes) -> str:
    return repr(line.decode(errors="replace").strip()[:60])
