"""Read a table from a file of any kind."""

import bz2
import contextlib
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from unmix.errors import InputError
from unmix.limits import MAX_TABLE_BYTES
from unmix.tables.delimited import read_delimited
from unmix.tables.lines import BLOCK, Scan, to_utf8
from unmix.tables.options import ReadOptions
from unmix.tables.summaries import check_summaries
from unmix.tables.table import Table
from unmix.tables.typed import is_typed, read_typed
from unmix.tables.where import choose_rows
from unmix.tables.workbook import WORKBOOKS, read_workbook

_PACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError)


def read_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a file, or standard input if the path is "-". The content decides the format."""
    options = options or ReadOptions()
    name = "standard input" if str(path) == "-" else Path(path).name
    try:
        whole = _read(name, Path(path), options)
    except UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    if whole.frame.empty:
        raise InputError(f"{name} has no rows of data.")
    table = choose_rows(whole, options.where)
    if options.where:
        conditions = " and ".join(options.where)
        if table.frame.empty:
            raise InputError(f"{name} has no rows where {conditions}.")
        counts = f"{len(table.frame):,} of {len(whole.frame):,}"
        table = table.noting(f"Using the rows where {conditions}: {counts}.")
    return check_summaries(table, options)


def read_content(name: str, content: bytes, options: ReadOptions) -> Table:
    """Return every row that a file's bytes hold, summaries too."""
    if opener := unpacker(content):
        content = _unpack(opener, content)
    if content.startswith(WORKBOOKS):
        return read_workbook(name, content, options)
    if is_typed(content):
        return read_typed(name, content, options)
    return read_delimited(name, Scan.of(to_utf8(content, options.encoding)), options)


def unpacker(start: bytes) -> Callable[..., Any] | None:
    """Return the function that opens a compressed file which begins so."""
    return next((opener for magic, opener in _PACKERS.items() if start.startswith(magic)), None)


def check_size(size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(f"It holds more than the {MAX_TABLE_BYTES:,} bytes that are read at once.")


def _read(name: str, path: Path, options: ReadOptions) -> Table:
    if str(path) == "-":
        return read_content(name, sys.stdin.buffer.read(), options)
    check_size(path.stat().st_size)
    if path.is_file() and not options.encoding and (scan := Scan.of(path.absolute())).is_plain:
        with contextlib.suppress(UnicodeDecodeError):
            return read_delimited(name, scan, options)
    return read_content(name, path.read_bytes(), options)


def _unpack(opener: Callable[..., Any], content: bytes) -> bytes:
    unpacked = io.BytesIO()
    with opener(io.BytesIO(content)) as packed:
        while block := packed.read(BLOCK):
            check_size(unpacked.tell() + unpacked.write(block))
    return unpacked.getvalue()
