"""Parts of a file that can be read apart from the rest, a block at a time."""

import codecs
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unmix.data.partitions import BLOCK_CELLS, PART_CELLS
from unmix.errors import InputError, import_extra
from unmix.numerics.threads import spans
from unmix.tables.delimited import layout_of, read_delimited
from unmix.tables.layout import Layout
from unmix.tables.lines import Scan, to_utf8
from unmix.tables.options import ReadOptions
from unmix.tables.read import UNREADABLE, check_size, read_content, unpacker
from unmix.tables.summaries import check_summaries
from unmix.tables.table import Table, column_names
from unmix.tables.typed import (
    NPY,
    PARQUET,
    from_array,
    from_arrow,
    is_stored_column,
    is_typed,
    typed_table,
)
from unmix.tables.where import choose_rows
from unmix.tables.workbook import WORKBOOKS

TEXT_BYTES = 8 * 2**20  # of a block of text
_LONGEST_ROW = 8 * TEXT_BYTES
_NOT_CUT_AT_BYTES = (*WORKBOOKS, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

Columns = Sequence[str] | None


@dataclass(frozen=True)
class Piece:
    """A whole file: a small one, or of a kind that cannot be cut."""

    path: Path  # absolute, since a worker has a working folder of its own
    name: str
    options: ReadOptions
    folder_columns: Mapping[str, str | None]
    version: tuple[int, int]  # of the file when it was cut

    def tables(self, columns: Columns = None) -> Iterator[Table]:
        """Its blocks. Columns that are not asked for may be left unread."""
        stored = [name for name in columns or () if name not in self.folder_columns]
        with _naming(self.name):
            try:
                for table, ends in self._read(None if self.options.where else stored):
                    table = choose_rows(self._with_folders(table), self.options.where)
                    yield check_summaries(table, self.options, ends=ends)
            except Exception:  # but not GeneratorExit, when nobody is left to hear of a change
                self._check_unchanged()  # which would be the error's true cause
                raise
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        if _version(self.path) != self.version:
            raise InputError("The file changed while it was being read. Fit it again.")

    def _read(self, columns: Columns) -> Iterator[tuple[Table, bool]]:
        """Each block, and whether it is the last of the file."""
        check_size(self.version[0])
        yield read_content(self.name, self.path.read_bytes(), self.options), True

    def _with_folders(self, table: Table) -> Table:
        new = {name: value for name, value in self.folder_columns.items() if not table.match(name)}
        if not new:
            return table
        added = pd.DataFrame(new, table.frame.index, dtype=object)

        def source(columns: Sequence[str]) -> pd.DataFrame:
            stored = table.as_typed([name for name in columns if name not in new])
            return stored.join(added)[list(columns)]

        labels = table.label_columns | set(new)
        return replace(table, frame=table.frame.join(added), source=source, label_columns=labels)


@dataclass(frozen=True)
class _RowGroups(Piece):
    groups: range
    rows_before: int
    n_rows: int  # of the file, above any footer

    def _read(self, columns: Columns) -> Iterator[tuple[Table, bool]]:
        with _open_parquet(self.path) as file:
            stored = list(filter(is_stored_column, file.schema_arrow.names))
            by_name = dict(zip(column_names(stored), stored, strict=True))
            has_all = columns and all(name in by_name for name in columns)
            wanted = [by_name[name] for name in columns or ()] if has_all else stored
            size, before = max(1, BLOCK_CELLS // max(len(wanted), 1)), self.rows_before
            for batch in file.iter_batches(size, self.groups, wanted, use_threads=False):
                frame = from_arrow(batch[: max(0, self.n_rows - before)])
                table = typed_table(self.name, frame, self.options, before)
                before += len(batch)
                yield replace(table, is_part=True), before >= self.n_rows


@dataclass(frozen=True)
class _ArrayRows(Piece):
    rows: slice

    def _read(self, columns: Columns) -> Iterator[tuple[Table, bool]]:
        array = np.load(self.path, mmap_mode="r", allow_pickle=False)[self.rows]
        for span in spans(len(array), max(1, BLOCK_CELLS // array[0].size)):
            frame, before = from_array(np.array(array[span])), self.rows.start + span.start
            yield replace(typed_table(self.name, frame, self.options, before), is_part=True), False


@dataclass(frozen=True)
class _Text(Piece):
    """One block of a plain file, or every block of a packed one."""

    layout: Layout
    start: int = 0
    rows_before: int = 0
    unpack: Callable[..., Any] | None = None

    def _read(self, columns: Columns) -> Iterator[tuple[Table, bool]]:
        before = self.rows_before
        with (self.unpack or open)(self.path, "rb") as file:
            file.seek(self.start)
            for text, ends in _whole_rows(file):
                if ends and (self.options.skip_footer or 0) > text.count(b"\n") + 1:
                    raise InputError("The footer to be skipped is longer than its last block.")
                if text.strip():
                    yield self._parse(text, before, ends), ends
                if not self.unpack:
                    return
                before += text.count(b"\n")

    def _parse(self, text: bytes, before: int, ends: bool) -> Table:
        def read(text: bytes, first_row: int) -> Table:
            layout = self.layout.from_row(first_row)
            return read_delimited(self.name, Scan.of(text), self.options, layout, ends=ends)

        text = to_utf8(text, self.options.encoding)
        try:
            table = read(text, 0 if before else self.layout.heading.first_row)
        except InputError:
            if before:  # fail again at the block's true place, for the message's row number
                read(b"\n" * before + text, before)
            raise

        def renumbered(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.set_axis(frame.index + before)

        def source(columns: Sequence[str]) -> pd.DataFrame:
            return renumbered(table.source(columns))

        return replace(table, frame=renumbered(table.frame), source=source, is_part=not ends)


def cut_into_pieces(
    path: Path, options: ReadOptions, folder_columns: Mapping[str, str | None]
) -> list[Piece]:
    """Return a file's pieces, in the format that its content shows. Empty text has none."""
    footer = options.skip_footer or 0
    with _naming(str(path)):
        whole = path.absolute(), str(path), options, folder_columns, _version(path)
        with path.open("rb") as file:
            magic = file.read(8)
        if path.suffix.lower() in (".parquet", ".pq") and not magic.startswith(PARQUET):
            raise InputError(f"Cannot read {path}: it is damaged, or is not Parquet.")
        if magic.startswith(PARQUET):
            with _open_parquet(path) as file:
                runs, n_rows = _runs_of_row_groups(file.metadata), file.metadata.num_rows
            return [_RowGroups(*whole, *run, n_rows - footer) for run in runs]
        if magic.startswith(NPY):
            array = np.load(path, mmap_mode="r", allow_pickle=False)
            size = max(1, PART_CELLS * len(array) // max(array.size, 1))
            return [_ArrayRows(*whole, span) for span in spans(len(array) - footer, size)]
        unpack = unpacker(magic)
        with (unpack or open)(path, "rb") as file:
            head = file.read(TEXT_BYTES) + file.readline(_LONGEST_ROW)
            if not head.strip():
                return []
            is_text = not (is_typed(head) or head.startswith(_NOT_CUT_AT_BYTES))
            if not is_text or b"\0" in head[:1000] or not file.peek(1):
                return [Piece(*whole)]
            layout = layout_of(to_utf8(head, options.encoding), options)
            if unpack:
                return [_Text(*whole, layout, unpack=unpack)]
            file.seek(0)
            return [_Text(*whole, layout, *start) for start in _block_starts(file)]


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _open_parquet(path: Path) -> Any:
    parquet = import_extra("pyarrow.parquet", "parquet")
    # Without these, a row group is read whole, however large it is.
    return parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20)


def _runs_of_row_groups(metadata: Any) -> Iterator[tuple[range, int]]:
    """Consecutive row groups that are worth a task together, and the rows before them."""
    first = before = rows = 0
    for group in range(metadata.num_row_groups):
        rows += metadata.row_group(group).num_rows
        is_last = group == metadata.num_row_groups - 1
        if rows * metadata.num_columns >= PART_CELLS or (rows and is_last):
            yield range(first, group + 1), before
            first, before, rows = group + 1, before + rows, 0


def _block_starts(file: Any) -> Iterator[tuple[int, int]]:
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
    except (*UNREADABLE, ValueError, NotImplementedError) as error:
        reason = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(f"Cannot read {name}: {reason}.") from error
