"""Workbooks, Parquet and NumPy files."""

import csv
import io
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unmix.errors import InputError, import_extra
from unmix.limits import MAX_SHEET_CELLS
from unmix.tables.cells import is_number
from unmix.tables.delimited import read_delimited
from unmix.tables.layout import FIRST_ROWS
from unmix.tables.options import ReadOptions
from unmix.tables.table import Table, column_names, quoted

# How files of each kind begin
PARQUET, NPY = b"PAR1", b"\x93NUMPY"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(name: str, content: bytes, options: ReadOptions) -> Table:
    """Pass a sheet through the text reader, so that titles and stray cells are met in one place."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = book.sheet_names
        wanted = [t for t in titles if (options.sheet or t).casefold() == t.casefold()]
        if not wanted:
            raise InputError(f"There is no sheet {options.sheet!r}. It has {quoted(titles)}.")
        sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in wanted)
        sheet = next((sheet for sheet in sheets if options.sheet or _holds_data(sheet)), None)
        if sheet is None:
            raise InputError("No sheet has rows of numbers. Name one with --sheet.")
        if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_SHEET_CELLS:
            raise InputError(f"Sheet {sheet.name!r} spans more than {MAX_SHEET_CELLS:,} cells.")
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"The workbook cannot be read: {error}.") from error
    text = io.StringIO()
    csv.writer(text).writerows([_spell(cell, options.decimal) for cell in row] for row in rows)
    table = read_delimited(name, text.getvalue().encode(), replace(options, separator=","))
    if len(wanted) > 1:
        note = f"Read sheet {sheet.name!r} of {quoted(titles)}; --sheet chooses another."
        return replace(table, notes=(note, *table.notes))
    return table


def _holds_data(sheet: Any) -> bool:
    """Tell a table from a cover sheet, which has hardly a number."""
    rows = sheet.to_python(nrows=FIRST_ROWS)
    with_numbers = sum(any(is_number(str(cell).strip()) for cell in row) for row in rows)
    return with_numbers >= max(1, sum(map(any, rows)) // 2)


def _spell(cell: object, decimal: str | None) -> object:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return cell


def read_arrays(name: str, content: bytes, options: ReadOptions) -> Table:
    """Read Parquet or .npy, whose columns already have types."""
    is_parquet = content.startswith(PARQUET)
    if is_parquet:
        import_extra("pyarrow", "parquet")
    try:
        if is_parquet:
            frame = pd.read_parquet(io.BytesIO(content))
        else:
            array = np.load(io.BytesIO(content), allow_pickle=False)
            frame = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False))
    except Exception as error:  # these parsers raise a dozen unrelated types on damaged input
        raise InputError(f"The file does not hold a table that can be read: {error}") from error
    return typed_table(name, frame, options)


def typed_table(
    name: str, frame: pd.DataFrame, options: ReadOptions, rows_before: int = 0
) -> Table:
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    frame.columns = column_names(frame.columns if has_header else [""] * frame.shape[1])
    frame.index = pd.RangeIndex(len(frame)) + (rows_before + 1)
    # As in text, -999 stands for -999.0 too. The rows are still written back as they were.
    codes = pd.to_numeric(pd.Series(options.missing, dtype=object), errors="coerce").dropna()
    blanked = frame.mask(frame.isin([*options.missing, *codes])) if options.missing else frame
    return Table(name, blanked, frame.copy, has_header=has_header, missing=options.missing)
