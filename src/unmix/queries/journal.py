"""An append-only file of JSON lines, in which a record is either whole and on disk, or absent."""

import contextlib
import errno
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from unmix.errors import InputError

if sys.platform == "darwin":
    import fcntl

Record = dict[str, Any]

FORMAT = "unmix-journal"
VERSION = 2
LOCK_PATIENCE = 30.0  # seconds
_OPENING = b'{"format": "%s"' % FORMAT.encode()
_SEAM = 256  # bytes


class JournalError(InputError, OSError):
    """The journal could not be read or written. What it had acknowledged is still there."""


class Journal:
    """A journal, read up to some point. Readers need no lock; writers take turns."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self._name = os.fspath(path)
        self._lock = FileLock(f"{self.path}.lock")
        self._offset = 0
        self._line = 1
        self._seam = b""  # the last bytes read, which tell if the file was swapped for another

    def create(self, header: Record) -> None:
        """Start the file, which must not exist."""
        with self._explained("create"):
            try:
                file = self.path.open("xb", buffering=0)
            except FileExistsError as error:
                raise InputError(
                    f"{self._name} already exists, and is never overwritten. Choose another name, "
                    "or go on with that experiment (in Python, with Experiment.open)."
                ) from error
            try:
                with file:
                    _write_through(file, _encode({"format": FORMAT, "version": VERSION} | header))
            except OSError:
                self.path.unlink()
                raise
            if os.name == "posix":  # the new name is not safe until its folder is synced too
                folder = os.open(self.path.parent, os.O_RDONLY)
                with contextlib.suppress(OSError):  # some network file systems refuse
                    _sync(folder)
                os.close(folder)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The lock dies with its process, so it is never left stale."""
        with self._explained("lock"):
            self._lock.acquire(LOCK_PATIENCE)
        try:
            yield
        finally:
            self._lock.release()

    def read(self, apply: Callable[[Record], None]) -> None:
        """Hand over each record that is new since the last call. A torn last line is no record."""
        with self._explained("read"), self.path.open("rb") as file:
            if not self._offset and file.read(len(_OPENING)) != _OPENING:
                raise InputError(f"{self._name} is not the journal of an unmix experiment.")
            file.seek(self._offset - len(self._seam))
            if file.read(len(self._seam)) != self._seam:
                raise InputError(f"{self._name} was replaced while it was open. Open it again.")
            for line in file:
                if line.strip() and not self._take(line, apply):
                    break
                self._offset += len(line)
                self._line += line.endswith(b"\n")
                self._seam = (self._seam + line[-_SEAM:])[-_SEAM:]
        if not self._offset:
            raise InputError(f"{self._name} was cut short as it was created. It holds no replies.")

    def append(self, record: Record) -> None:
        """Add a record and sync it. The caller holds the lock, and has read to the end."""
        line = _encode(record) if self._seam.endswith(b"\n") else b"\n" + _encode(record)
        with self._explained("write"), self.path.open("r+b", buffering=0) as file:
            file.seek(self._offset)
            file.truncate()  # a torn line, which was never acknowledged
            try:
                _write_through(file, line)
            except OSError:
                file.truncate(self._offset)
                raise

    def _take(self, line: bytes, apply: Callable[[Record], None]) -> bool:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            if not line.endswith(b"\n"):
                return False
            raise self._damaged("it is not JSON") from error
        try:
            if not self._offset and record["version"] > VERSION:
                raise JournalError(
                    f"{self._name} has version {record['version']}, and this unmix reads up to "
                    f"{VERSION}. Upgrade unmix."
                )
            apply(record)
        except JournalError:
            raise
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            reason = str(error) if isinstance(error, InputError) else "it is not a known record"
            raise self._damaged(reason.rstrip(".")) from error
        return True

    def _damaged(self, reason: str) -> InputError:
        return InputError(
            f"{self._name} is damaged at line {self._line}: {reason}. The file was not changed; "
            "mend that line, or restore a copy."
        )

    @contextlib.contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except Timeout as error:
            raise JournalError(
                f"Another program is writing to {self._name}. Try again when it has finished."
            ) from error
        except JournalError:
            raise
        except OSError as error:
            failure = JournalError(f"Cannot {action} {self._name}: {error.strerror or error}.")
            failure.errno = error.errno
            raise failure from error


def _encode(record: Record) -> bytes:
    return json.dumps(record, allow_nan=False).encode() + b"\n"


def _write_through(file: BinaryIO, content: bytes) -> None:
    remaining = memoryview(content)
    while remaining:
        remaining = remaining[file.write(remaining) :]
    _sync(file.fileno())


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, fsync leaves the data in the drive's own cache
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL):  # as on network shares
                raise
