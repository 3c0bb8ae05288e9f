"""Read a table from delimited text, a workbook, Parquet or a NumPy file."""

import gzip
import io
import os
import sys
import zlib
from pathlib import Path

from unmix.errors import InputError
from unmix.limits import MAX_TABLE_BYTES
from unmix.tables.binary import NPY, PARQUET, WORKBOOKS, read_arrays, read_workbook
from unmix.tables.delimited import BLOCK, blocks_of_lines, read_delimited
from unmix.tables.footer import trim_footer
from unmix.tables.options import ReadOptions
from unmix.tables.table import Table

GZIP = b"\x1f\x8b"


def read_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a file, or standard input if the path is "-". The content decides the format."""
    options = options or ReadOptions()
    name = "standard input" if str(path) == "-" else Path(path).name
    try:
        table = _read(name, Path(path), options)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    table = trim_footer(table, options.skip_footer)
    if table.frame.empty:
        raise InputError(f"{name} has no rows of data.")
    return table


def _read(name: str, path: Path, options: ReadOptions) -> Table:
    if str(path) == "-":
        content = sys.stdin.buffer.read()
    else:
        _check_size(path.stat().st_size)
        # Given a path, pandas parses on several threads and nothing is copied.
        if path.is_file() and not options.encoding and _is_plain_utf8(path):
            return read_delimited(name, path.absolute(), options)
        content = path.read_bytes()
    if content.startswith(GZIP):
        content = _unpack(content)
    if content.startswith(WORKBOOKS):
        return read_workbook(name, content, options)
    if content.startswith((PARQUET, NPY)):
        return read_arrays(name, content, options)
    return read_delimited(name, to_utf8(content, options.encoding), options)


def _is_plain_utf8(path: Path) -> bool:
    return all(
        b"\n" in block
        and b"\0" not in block
        and (block.isascii() or "\ufffd" not in block.decode(errors="replace"))
        for block in blocks_of_lines(path)
    )


def _unpack(content: bytes) -> bytes:
    unpacked = io.BytesIO()
    with gzip.open(io.BytesIO(content)) as packed:
        while block := packed.read(BLOCK):
            _check_size(unpacked.tell() + unpacked.write(block))
    return unpacked.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(f"It holds more than the {MAX_TABLE_BYTES:,} bytes that are read at once.")


def to_utf8(content: bytes, encoding: str | None) -> bytes:
    from bs4.dammit import UnicodeDammit

    stated = [encoding] if encoding else []
    text = UnicodeDammit(content, stated, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if text.count("\0", 0, 1000) > 20:
        raise InputError("This is not text, a workbook, Parquet or .npy. See also --encoding.")
    text = text.replace("\0", "\ufffd")  # pandas would end the cell there, without a word
    return (text if "\n" in text else text.replace("\r", "\n")).encode()
