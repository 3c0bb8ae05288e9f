"""Parts of a file that can be read apart from the rest, a block at a time."""

import codecs
import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from unmix.data.partitions import BLOCK_CELLS, PART_CELLS
from unmix.errors import InputError, import_extra
from unmix.numerics.threads import spans
from unmix.tables.binary import NPY, PARQUET, WORKBOOKS, typed_table
from unmix.tables.delimited import layout_of, read_delimited
from unmix.tables.footer import trim_footer
from unmix.tables.layout import Layout
from unmix.tables.options import ReadOptions
from unmix.tables.read import GZIP, read_table, to_utf8
from unmix.tables.table import Table, column_names

TEXT_BYTES = 8 * 2**20  # of a block of text
_LONGEST_ROW = 8 * TEXT_BYTES
_NOT_CUT_AT_BYTES = (*WORKBOOKS, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

Columns = Sequence[str] | None


@dataclass(frozen=True)
class Piece:
    """A whole file, of a kind that cannot be cut."""

    path: Path  # absolute, since a worker has a working folder of its own
    name: str
    options: ReadOptions

    def tables(self, columns: Columns = None) -> Iterator[Table]:
        with _naming(self.name):
            yield from self._read(columns)

    def _read(self, columns: Columns) -> Iterator[Table]:
        yield read_table(self.path, self.options)


@dataclass(frozen=True)
class _RowGroups(Piece):
    groups: range
    rows_before: int

    def _read(self, columns: Columns) -> Iterator[Table]:
        with _open_parquet(self.path) as file:
            stored = [name for name in file.schema_arrow.names if not _is_pandas_index(name)]
            by_name = dict(zip(column_names(stored), stored, strict=True))
            has_all = columns and all(name in by_name for name in columns)
            wanted = [by_name[name] for name in columns or ()] if has_all else stored
            size, before = max(1, BLOCK_CELLS // max(len(wanted), 1)), self.rows_before
            for batch in file.iter_batches(size, self.groups, wanted, use_threads=False):
                frame = batch.to_pandas(use_threads=False, split_blocks=True, ignore_metadata=True)
                yield typed_table(self.name, frame, self.options, before)
                before += len(frame)


@dataclass(frozen=True)
class _ArrayRows(Piece):
    rows: slice

    def _read(self, columns: Columns) -> Iterator[Table]:
        array = np.load(self.path, mmap_mode="r", allow_pickle=False)[self.rows]
        for span in spans(len(array), max(1, BLOCK_CELLS // array[0].size)):
            frame = pd.DataFrame(np.array(array[span], array.dtype.newbyteorder("=")))
            yield typed_table(self.name, frame, self.options, self.rows.start + span.start)


@dataclass(frozen=True)
class _Text(Piece):
    """One block of a plain file, or every block of a packed one."""

    layout: Layout
    start: int = 0
    rows_before: int = 0
    is_packed: bool = False

    def _read(self, columns: Columns) -> Iterator[Table]:
        before = self.rows_before
        with (gzip.open if self.is_packed else open)(self.path, "rb") as file:
            file.seek(self.start)
            for text, is_last in _whole_rows(file):
                if text.strip():
                    table = self._parse(text, before)
                    yield self._trim(table) if is_last else table
                if not self.is_packed:
                    return
                before += text.count(b"\n")

    def _trim(self, table: Table) -> Table:
        if (self.options.skip_footer or 0) > len(table.frame):
            raise InputError(
                f"--skip-footer reaches past its last block of {len(table.frame):,} rows."
            )
        return trim_footer(table, self.options.skip_footer) if len(table.frame) else table

    def _parse(self, text: bytes, before: int) -> Table:
        if not text.isascii() or b"\0" in text or b"\n" not in text:
            text = to_utf8(text, self.options.encoding)
        if not before:
            return read_delimited(self.name, text, self.options, self.layout)
        try:
            table = read_delimited(self.name, text, self.options, replace(self.layout, first_row=0))
        except InputError:  # fail again at the block's true place, for the message's row number
            layout = replace(self.layout, first_row=before)
            read_delimited(self.name, b"\n" * before + text, self.options, layout)
            raise
        frame = table.frame.set_axis(table.frame.index + before)
        return replace(table, frame=frame, as_typed=lambda: table.as_typed().set_axis(frame.index))


def cut_into_pieces(path: Path, options: ReadOptions) -> list[Piece]:
    """The content decides the format. Text of no bytes has no pieces."""
    whole = path.absolute(), str(path), options
    with _naming(str(path)):
        with path.open("rb") as file:
            magic = file.read(8)
        if path.suffix.lower() in (".parquet", ".pq") and not magic.startswith(PARQUET):
            raise InputError(f"Cannot read {path}: it is damaged, or is not Parquet.")
        if not magic:
            return []
        if magic.startswith(PARQUET):
            return [_RowGroups(*whole, *run) for run in _runs_of_row_groups(path)]
        if magic.startswith(NPY):
            array = np.load(path, mmap_mode="r", allow_pickle=False)
            size = max(1, PART_CELLS * len(array) // max(array.size, 1))
            return [_ArrayRows(*whole, span) for span in spans(len(array), size)]
        is_packed = magic.startswith(GZIP)
        with (gzip.open if is_packed else open)(path, "rb") as file:
            head = file.read(TEXT_BYTES // 8)
            if head.startswith((*_NOT_CUT_AT_BYTES, PARQUET, NPY)) or b"\0" in head[:1000]:
                return [Piece(*whole)]
            if not head.strip():
                return []
            layout = layout_of(to_utf8(head, options.encoding), options)
            if is_packed:
                return [_Text(*whole, layout, is_packed=True)]
            file.seek(0)
            return [_Text(*whole, layout, *start) for start in _block_starts(file)]


def _open_parquet(path: Path) -> Any:
    parquet = import_extra("pyarrow.parquet", "parquet")
    # Without these, a row group is read whole, however large it is.
    return parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20)


def _is_pandas_index(name: str) -> bool:
    return name.startswith("__index_level_")


def _runs_of_row_groups(path: Path) -> Iterator[tuple[range, int]]:
    """Consecutive row groups that are worth a task together, and the rows before them."""
    with _open_parquet(path) as file:
        metadata = file.metadata
    first = before = rows = 0
    for group in range(metadata.num_row_groups):
        rows += metadata.row_group(group).num_rows
        is_last = group == metadata.num_row_groups - 1
        if rows * metadata.num_columns >= PART_CELLS or (rows and is_last):
            yield range(first, group + 1), before
            first, before, rows = group + 1, before + rows, 0


def _block_starts(file: IO[bytes] | gzip.GzipFile) -> Iterator[tuple[int, int]]:
    start = before = 0
    for text, _ in _whole_rows(file):
        yield start, before
        start, before = start + len(text), before + text.count(b"\n")


def _whole_rows(file: Any) -> Iterator[tuple[bytes, bool]]:
    """Blocks that end with a row, though a quoted cell may hold line breaks; and which is last."""
    while text := file.read(TEXT_BYTES) + file.readline(_LONGEST_ROW):
        lines, quotes, end = [text], text.count(b'"'), file.tell()
        # A quote that stays open longer is a mark in a cell, as in 5", so any line end will do.
        while quotes % 2 and file.tell() - end < TEXT_BYTES // 8 and file.peek(1):
            line = file.readline(_LONGEST_ROW)
            lines.append(line)
            quotes += line.count(b'"')
        if not lines[-1].endswith(b"\n") and file.peek(1):
            raise InputError(f"No line ends within {_LONGEST_ROW:,} bytes.")
        yield b"".join(lines), not file.peek(1)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Whatever goes wrong in reading a file, say which."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((name, Path(name).name, "Cannot read")):
            raise
        raise InputError(f"{name}: {error}") from error
    except (OSError, EOFError, ValueError, NotImplementedError, zlib.error) as error:
        reason = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(f"Cannot read {name}: {reason}.") from error
