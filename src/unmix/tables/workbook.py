"""Excel and OpenDocument workbooks, whose cells have types though their columns have none."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from unmix.advice import quoted, spell_reading
from unmix.errors import InputError
from unmix.limits import MAX_SHEET_CELLS
from unmix.tables.cells import MISSING, is_number
from unmix.tables.heading import (
    FIRST_ROWS,
    find_heading,
    next_table,
    repeated_names_notes,
    second_table_note,
)
from unmix.tables.lines import RULE
from unmix.tables.options import ReadOptions
from unmix.tables.table import Table, column_names, spelling
from unmix.tables.typed import without_codes

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how they begin


def read_workbook(name: str, content: bytes, options: ReadOptions) -> Table:
    """Read the named sheet, or the first visible one that holds rows of numbers."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if options.sheet:
            wanted = [t for t in book.sheet_names if t.casefold() == options.sheet.casefold()]
            if not wanted:
                titles = quoted(book.sheet_names)
                raise InputError(f"There is no sheet {options.sheet!r}. It has {titles}.")
        else:
            wanted = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in wanted)
        sheet = next((sheet for sheet in sheets if options.sheet or _holds_data(sheet)), None)
        if sheet is None:
            raise InputError(
                f"No visible sheet has rows of numbers. Name one with {spell_reading(sheet=...)}."
            )
        if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_SHEET_CELLS:
            raise InputError(f"Sheet {sheet.name!r} spans more than {MAX_SHEET_CELLS:,} cells.")
        cells = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(
            f"The workbook cannot be read: {error}. If it is a zip archive, unpack it."
        ) from error
    notes = []
    if len(wanted) > 1:
        other = spell_reading(sheet=next(title for title in wanted if title != sheet.name))
        notes.append(f"Read sheet {sheet.name!r} of {quoted(wanted)}; {other} chooses another.")
    return _table_of(name, cells, options, notes)


def _holds_data(sheet: Any) -> bool:
    """Return whether it is a table and not a cover sheet, which has hardly a number."""
    rows = sheet.to_python(nrows=FIRST_ROWS)
    with_numbers = sum(any(is_number(str(cell).strip()) for cell in row) for row in rows)
    return with_numbers >= max(1, sum(map(any, rows)) // 2)


def _table_of(name: str, cells: list[list[Any]], options: ReadOptions, notes: list[str]) -> Table:
    rows = [[spelling(cell).strip() for cell in row] for row in cells]
    rows = [[""] * len(row) if RULE.match("".join(row)) else row for row in rows]
    heading, _ = find_heading(rows[: FIRST_ROWS + (options.header_row or 0)], options)
    notes += heading.notes()
    if (end := next_table(rows, heading.first_row)) is not None:
        notes.append(second_table_note(end, rows))
    kept = [row for row in range(heading.first_row, end or len(rows)) if any(rows[row])]
    names_again = {
        row for row in kept if heading.header is not None and rows[row] == rows[heading.header]
    }
    notes += repeated_names_notes(len(names_again))
    kept = [row for row in kept if row not in names_again]
    kept = kept[: max(0, len(kept) - (options.skip_footer or 0))]

    names = column_names(heading.names)
    typed = pd.DataFrame([cells[row] for row in kept], np.add(kept, 1), names, dtype=object)
    frame = without_codes(typed.mask(typed.isin(MISSING)).apply(_narrowed), options.missing)
    unnamed = [column for column, given in zip(names, heading.names, strict=True) if not given]
    frame = frame.drop(columns=[column for column in unnamed if frame[column].isna().all()])

    def source(columns: Sequence[str]) -> pd.DataFrame:
        return typed[list(columns)].map(spelling)

    return Table(
        name,
        frame,
        source,
        decimal=options.decimal,
        has_header=heading.header is not None,
        missing=options.missing,
        label_columns=frozenset(names[j] for j in heading.labels),
        notes=tuple(notes),
    )


def _narrowed(cells: pd.Series) -> pd.Series:
    """The column in the type that all its cells share. A sheet has whole numbers as floats."""
    if pd.api.types.infer_dtype(cells) in ("date", "datetime"):
        return pd.to_datetime(cells)
    cells = cells.infer_objects()
    if cells.dtype.kind == "f" and (cells % 1 == 0).all() and cells.abs().max() < 2**63:
        return cells.astype(np.int64)
    return cells
