"""Delimited text, through pandas' fast reader with every option stated."""

import contextlib
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from unmix.advice import spell_reading
from unmix.errors import InputError
from unmix.numerics.threads import map_in_threads
from unmix.tables.cells import MISSING, is_number
from unmix.tables.heading import (
    FIRST_ROWS,
    next_table,
    repeated_names_notes,
    second_table_note,
    too_many_cells,
)
from unmix.tables.layout import Layout, find_layout, split_lines
from unmix.tables.lines import (
    COMMENT,
    RULE,
    Scan,
    Source,
    content_of,
    emptying,
    first_lines,
    last_lines,
    open_source,
    without_last_rows,
)
from unmix.tables.options import ReadOptions
from unmix.tables.table import Table, column_names

_GAP = re.compile(rb'\n[ \t\r",;|]*\n')


def read_delimited(
    name: str, scan: Scan, options: ReadOptions, layout: Layout | None = None, *, ends: bool = True
) -> Table:
    """Read a table. Part of a file is given the file's layout, and told whether it `ends` it."""
    if options.skip_footer and ends:
        scan = Scan.of(without_last_rows(scan.source, options.skip_footer))
    layout = layout or layout_of(scan.source, options)
    scan, notes = _without_remarks(scan, layout)
    parser = _Parser(scan.source, layout, options)
    parser, frame, table_notes = _parse_one_table(parser, ends)
    scan = scan if parser.source is scan.source else Scan.of(parser.source)

    rows_are_lines = scan.n_lines == layout.heading.first_row + len(frame)
    if not rows_are_lines and options.quotes is None:
        _refuse_swallowed_rows(frame, layout)
    frame = _without_empty_rows(frame, parser, scan if rows_are_lines else None)
    names = list(frame.columns)
    for column, given in zip(names, layout.heading.names, strict=True):
        if not given and frame[column].isna().all():
            del frame[column]
    notes += ["Commas are read as decimal marks."] * (layout.decimal == ",")
    return Table(
        name,
        frame,
        parser.as_typed,
        is_text=True,
        separator="," if len(names) == 1 and layout.decimal != "," else layout.separator,
        decimal=layout.decimal,
        has_header=layout.heading.header is not None,
        missing=options.missing,
        label_columns=frozenset(names[j] for j in layout.heading.labels),
        notes=(*layout.heading.notes(), *notes, *table_notes),
    )


def layout_of(source: Source, options: ReadOptions) -> Layout:
    """Work out a table's layout from its first lines."""
    return find_layout(first_lines(source, FIRST_ROWS + (options.header_row or 0)), options)


@dataclass(frozen=True)
class _Parser:
    source: Source
    layout: Layout
    options: ReadOptions
    n_rows: int | None = None

    def parse(self, **changes: Any) -> pd.DataFrame:
        """The rows, indexed by their numbers in the file."""
        layout, heading = self.layout, self.layout.heading
        names, spares = column_names(heading.names), range(self._spare_cells())
        keywords = {
            "sep": r"\s+" if layout.separator == " " else layout.separator,
            "decimal": layout.decimal or ".",
            "quoting": self.options.quoting,
            "header": None,
            "names": [*names, *spares],
            "index_col": False,
            "skiprows": heading.first_row,
            "nrows": self.n_rows,
            "skipinitialspace": layout.padded,
            "skip_blank_lines": False,  # so that rows keep their numbers
            "keep_default_na": False,
            "na_values": [*MISSING, *self.options.missing],
            "compression": None,
        }
        frame = _read_csv(self.source, keywords | changes)
        frame.index += heading.first_row + 1
        for spare in spares:
            if (filled := ~_is_blank(frame.pop(spare))).any():
                raise too_many_cells(filled.idxmax(), len(names) + spare + 1, len(names))
        return frame

    def as_typed(self, columns: Sequence[str]) -> pd.DataFrame:
        """The text of some columns. The others are parsed as numbers, which is far quicker."""
        unwanted = set(column_names(self.layout.heading.names)) - set(columns)
        missing = dict.fromkeys(unwanted, MISSING)
        frame = self.parse(dtype=dict.fromkeys(columns, object), na_values=missing)
        return frame[list(columns)].fillna("")

    def without_repeated_names(self) -> tuple[Self, list[str]]:
        """A parser for which the header, where files were joined, is an empty row; and notes."""
        if not (line := self.layout.header_line.strip()):
            return self, []
        names = f"(?:\N{BYTE ORDER MARK})?[ \t]*{re.escape(line)}[ \t]*\r?$"
        source, count = emptying(self.source, names, self.layout.heading.first_row)
        return replace(self, source=source), repeated_names_notes(count)

    def of_first_table(self) -> tuple[Self, list[str]]:
        """A parser that stops above any other table that follows an empty row; and notes."""
        content, first_row = content_of(self.source), self.layout.heading.first_row
        if not _GAP.search(content.rstrip().split(b"\n", first_row)[-1]):
            return self, []
        lines = [line.decode() for line in content.splitlines(keepends=True)]
        rows = split_lines(lines, self.layout.separator, self.options)
        if (end := next_table(rows, first_row)) is None:
            return self, []
        return replace(self, n_rows=end - first_row), [second_table_note(end, rows)]

    def _spare_cells(self) -> int:
        """How many more cells the first row has than names. pandas would drop them."""
        heading = self.layout.heading
        with open_source(self.source) as file:
            lines = [line.decode() for line in islice(file, heading.first_row + 1)]
        rows = split_lines(lines[heading.first_row :], self.layout.separator, self.options)
        return max(0, len(rows[0]) - len(heading.names)) if rows else 0


def _parse_one_table(parser: _Parser, ends: bool) -> tuple[_Parser, pd.DataFrame, list[str]]:
    """Return the parser, rows and notes. Names are sought further down only if parsing fails."""
    frame = None
    with contextlib.suppress(InputError):  # it is met again below, if nothing else explains it
        frame = parser.parse()
        if all(frame.dtypes.iloc[j].kind in "fiu" for j in parser.layout.heading.numeric):
            return parser, frame, []
    parser, notes = parser.without_repeated_names()
    if ends:
        parser, more_notes = parser.of_first_table()
        notes += more_notes
    return parser, parser.parse() if frame is None or notes else frame, notes


def _read_csv(source: Source, keywords: dict[str, Any]) -> pd.DataFrame:
    try:
        if not isinstance(source, Path):  # perhaps on a thread, where no warning can be caught
            return pd.read_csv(open_source(source), low_memory=False, **keywords)
        # Given a path, pandas parses in chunks on several threads. A column may come back with
        # both numbers and text, which a `Table` takes in its stride.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(source, **keywords)
    except UnicodeDecodeError:
        raise
    except (ValueError, OverflowError) as error:
        if counts := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            expected, row, found = map(int, counts.groups())
            raise too_many_cells(row, found, expected) from error
        if opened := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise InputError(
                f"A quote in row {int(opened[1]) + 1} is never closed. Pass "
                f"{spell_reading(quotes='literal')} if quotes are only marks in the text."
            ) from error
        raise InputError(f"The rows cannot be read: {error}") from error


def _without_remarks(scan: Scan, layout: Layout) -> tuple[Scan, list[str]]:
    """Return the source with the comments and rules among its data emptied, and notes."""
    source, comments, first_row = scan.source, 0, layout.heading.first_row
    if scan.has_hash and layout.allows_comments:
        source, comments = emptying(source, COMMENT.pattern, first_row)
    if layout.has_rules or any(map(RULE.match, last_lines(source).splitlines()[1:])):
        source, _ = emptying(source, RULE.pattern, first_row)
    note = f"Left out as comments: {comments:,} line{'s' * (comments > 1)} among or below the data."
    return scan if source is scan.source else Scan.of(source), [note] if comments else []


def _refuse_swallowed_rows(frame: pd.DataFrame, layout: Layout) -> None:
    """Refuse a ditto or inch mark that opens a quoted cell, which then runs through rows."""
    separator = r"[ \t]+" if layout.separator == " " else re.escape(layout.separator)
    for column, cells in frame.select_dtypes(exclude=["number", "bool"]).items():
        for row, cell in cells[cells.astype(str).str.contains("\n", na=False)].items():
            pieces = re.split(rf"{separator}|\r?\n", cell)
            is_rows = len(pieces) > cell.count("\n") * frame.shape[1]
            if is_rows and any(is_number(piece.strip()) for piece in pieces):
                raise InputError(
                    f"The quote in row {row}, column {column!r} runs on into the rows below. Pass "
                    f"{spell_reading(quotes='literal')} if quotes are only marks in the text, or "
                    f"{spell_reading(quotes='enclose')} if that is one cell."
                )


def _without_empty_rows(frame: pd.DataFrame, parser: _Parser, scan: Scan | None) -> pd.DataFrame:
    """Drop the rows with nothing in them. One that says NA is data, so their lines are read.

    `scan` is None if cells hold line breaks, so that rows and lines do not match.
    """
    suspects = np.flatnonzero(pd.isna(frame.iloc[:, -1].array))
    if not suspects.size:
        return frame
    if parser.layout.separator == " ":
        _refuse_short_rows(parser.as_typed(list(frame.columns)))
    for _, column in frame.items():
        suspects = suspects[_is_blank(pd.Series(column.array[suspects], copy=False)).to_numpy()]
    if not suspects.size:
        return frame
    if scan is None:
        typed = parser.as_typed(list(frame.columns)).iloc[suspects]
        empty = typed.index[typed.apply(_is_blank).all(axis=1)].tolist()
    else:
        nothing = b' \t\r\n"' + parser.layout.separator.encode()
        lines = scan.lines_at(suspects + frame.index[0])
        empty = [row for row, line in lines if not line.strip(nothing)]
    return _without(frame, empty)


def _without(frame: pd.DataFrame, numbers: list[int]) -> pd.DataFrame:
    """Drop some of the consecutively numbered rows, several times faster than `drop`."""
    if not numbers:
        return frame
    kept = np.ones(len(frame), dtype=bool)
    kept[np.subtract(numbers, frame.index[0])] = False
    rows = np.flatnonzero(kept)
    rows += frame.index[0]
    index = pd.Index(rows, copy=False)
    arrays = map_in_threads(lambda cells: cells.array[kept], [own for _, own in frame.items()])
    columns = {
        name: pd.Series(array, index, dtype, copy=False)
        for (name, dtype), array in zip(frame.dtypes.items(), arrays, strict=True)
    }
    return pd.DataFrame(columns, copy=False)


def _is_blank(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "fiub":
        return cells.isna()
    return cells.isna() | (cells.astype(str).str.strip() == "")


def _refuse_short_rows(typed: pd.DataFrame) -> None:
    if (short := (typed.iloc[:, -1] == "") & (typed.iloc[:, 0] != "")).any():
        raise InputError(
            f"Row {short.idxmax()} has too few cells, and blanks do not show which is missing. "
            "Write NA in its place."
        )
