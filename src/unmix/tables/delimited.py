"""Delimited text, through pandas' fast reader with every option stated."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from unmix.errors import InputError
from unmix.numerics.arrays import Ints
from unmix.tables.cells import MISSING
from unmix.tables.layout import FIRST_ROWS, Layout, find_layout, too_many_cells
from unmix.tables.options import ReadOptions
from unmix.tables.table import Table, column_names

Source = Path | bytes  # UTF-8, in a file or in memory
BLOCK = 1 << 18  # bytes: a scan in such pieces stays in the processor's cache


def read_delimited(
    name: str, source: Source, options: ReadOptions, layout: Layout | None = None
) -> Table:
    """Read the whole table. Part of a file is given the layout that its beginning showed."""
    layout = layout or layout_of(source, options)
    keywords = _pandas_options(layout, options)

    def parse(**changes: Any) -> pd.DataFrame:
        frame = _read_csv(source, keywords | changes)
        frame.index += layout.first_row + 1
        return frame

    def as_typed() -> pd.DataFrame:
        return parse(dtype=object, na_filter=False)

    frame = parse()
    # A long column that turns to text far down comes back as numbers and text together.
    if mixed := [column for column in frame.columns if _is_mixed(frame[column])]:
        frame = parse(dtype=dict.fromkeys(mixed, object))
    if frame.iloc[:, -1].hasnans:
        empty = _empty_rows(frame, source, layout)
        frame = _without(frame, list(_rows_of_nothing(as_typed())) if empty is None else empty)
        if layout.separator == " ":
            _refuse_short_rows(as_typed().loc[frame.index])
    for column, given in zip(frame.columns, layout.names, strict=True):
        if not given and frame[column].isna().all():
            del frame[column]
    return Table(
        name,
        frame,
        lambda: as_typed().loc[frame.index, frame.columns],
        separator="," if len(layout.names) == 1 and layout.decimal != "," else layout.separator,
        decimal=layout.decimal,
        has_header=layout.header is not None,
        missing=options.missing,
        notes=tuple(_notes(layout)),
    )


def layout_of(source: Source, options: ReadOptions) -> Layout:
    """Work out a table's layout from its first lines."""
    with io.TextIOWrapper(_open(source), "utf-8-sig") as text:
        return find_layout(list(islice(text, FIRST_ROWS + (options.header_row or 0))), options)


def _pandas_options(layout: Layout, options: ReadOptions) -> dict[str, Any]:
    """The keywords with which `pandas.read_csv` reads the rows of a layout."""
    return {
        "sep": r"\s+" if layout.separator == " " else layout.separator,
        "decimal": layout.decimal or ".",
        "header": None,
        "names": column_names(layout.names),
        "index_col": False,
        "skiprows": layout.first_row,
        "skipinitialspace": layout.padded,
        "skip_blank_lines": False,  # so that rows keep their numbers
        "keep_default_na": False,
        "na_values": [*MISSING, *options.missing],
        "compression": None,
    }


def blocks_of_lines(source: Source) -> Iterator[bytes]:
    with _open(source) as file:
        while block := file.read(BLOCK) + file.readline():
            yield block


def _open(source: Source) -> BinaryIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _read_csv(source: Source, keywords: dict[str, Any]) -> pd.DataFrame:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)  # cells would be dropped
            return pd.read_csv(source if isinstance(source, Path) else _open(source), **keywords)
    except (ValueError, OverflowError, pd.errors.ParserWarning) as error:
        if counts := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            expected, row, found = map(int, counts.groups())
            raise too_many_cells(row, found, expected) from error
        if opened := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise InputError(f"A quote in row {int(opened[1]) + 1} is never closed.") from error
        raise InputError(f"The rows cannot be read: {error}") from error


def _without(frame: pd.DataFrame, numbers: list[int]) -> pd.DataFrame:
    """Drop some of the consecutively numbered rows, several times faster than `drop`."""
    if not numbers:
        return frame
    kept = np.ones(len(frame), dtype=bool)
    kept[np.subtract(numbers, frame.index[0])] = False
    index = pd.Index(np.flatnonzero(kept) + frame.index[0])
    columns = {
        name: pd.Series(cells.array[kept], index, cells.dtype, copy=False)
        for name, cells in frame.items()
    }
    return pd.DataFrame(columns, copy=False)


def _is_mixed(column: pd.Series) -> bool:
    return column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed")


def _empty_rows(frame: pd.DataFrame, source: Source, layout: Layout) -> list[int] | None:
    """Find the rows with nothing in them, by looking at their lines: one that says NA is data.

    Returns None if cells hold line breaks, so that rows and lines do not match.
    """
    suspects = np.flatnonzero(frame.iloc[:, -1].isna())
    for _, column in frame.items():
        cells = pd.Series(column.array[suspects], copy=False)
        blank = cells.isna() if cells.dtype.kind in "fiub" else cells.isna() | _is_blank(cells)
        suspects = suspects[blank.to_numpy()]
    if not suspects.size:
        return []
    lines, count = _lines_at(source, frame.index[suspects].to_numpy())
    nothing = b' \t\r\n"' + layout.separator.encode()
    empty = [row for row, line in lines.items() if not line.strip(nothing)]
    return empty if count == frame.index[-1] else None


def _lines_at(source: Source, numbers: Ints) -> tuple[dict[int, bytes], int]:
    """Return the lines with these rising numbers, counted from 1, and the count of all lines."""
    found: dict[int, bytes] = {}
    passed = 0
    for block in blocks_of_lines(source):
        is_end = np.frombuffer(block, np.uint8)[:-1] == ord("\n")
        count = int(np.count_nonzero(is_end)) + 1
        first, last = np.searchsorted(numbers, [passed, passed + count], side="right")
        if last > first:
            starts = np.r_[0, np.flatnonzero(is_end) + 1, len(block)]
            for row in numbers[first:last].tolist():
                found[row] = block[starts[row - passed - 1] : starts[row - passed]]
        passed += count
    return found, passed


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.astype(str).str.strip() == ""


def _rows_of_nothing(typed: pd.DataFrame) -> pd.Index:
    return typed.index[typed.apply(_is_blank).all(axis=1)]


def _refuse_short_rows(typed: pd.DataFrame) -> None:
    if (short := typed.iloc[:, -1] == "").any():
        raise InputError(
            f"Row {short.idxmax()} has too few cells, and blanks do not show which is missing. "
            "Write NA in its place."
        )


def _notes(layout: Layout) -> Iterator[str]:
    if layout.header is None:
        yield f"No header was found, so the data start in row {layout.first_row + 1}."
    elif layout.first_row > 1:
        yield (
            f"The names are taken from row {layout.header + 1}, "
            f"and the data start in row {layout.first_row + 1}."
        )
    if layout.decimal == ",":
        yield "Commas are read as decimal marks."
