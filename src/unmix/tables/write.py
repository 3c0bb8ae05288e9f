"""Write a table that a spreadsheet can open safely."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import pandas as pd

from unmix.errors import InputError
from unmix.storage.atomic import write_atomically
from unmix.tables.cells import is_number
from unmix.tables.table import Table, column_names

_SUSPECT = re.compile(r"\0(?!-[0-9.]+\0)[\s=+\-@]")
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")

Target = str | os.PathLike[str] | None


def write_table(frame: pd.DataFrame, path: Target = None) -> None:
    """Write delimited text to a file, atomically, or to standard output if there is no path."""
    _write([frame], path, separator=",", decimal=".")


def write_rows_back(blocks: Iterator[tuple[Table, Mapping[str, Any]]], path: Target) -> None:
    """Write tables' rows as they were typed, each with its added columns.

    The first table sets the punctuation and the order of the columns.
    """
    first, first_added = next(blocks)

    def extend(table: Table, added: Mapping[str, Any]) -> pd.DataFrame:
        if odd := set(table.columns) ^ set(first.columns):
            raise InputError(
                f"Only one of {first.name} and {table.name} has the column {min(odd)!r}, "
                "so their rows cannot be written as one table."
            )
        typed = table.as_typed(first.columns)
        frame = pd.concat([typed, pd.DataFrame(added, index=typed.index)], axis=1)
        return frame.set_axis(column_names([*typed.columns, *added]), axis=1)

    separator = first.separator
    is_csv = path is not None and Path(path).suffix.lower() == ".csv"
    if separator == " " or (is_csv and separator not in ",;"):
        separator = ";" if first.decimal == "," else ","
    frames = starmap(extend, chain([(first, first_added)], blocks))
    _write(frames, path, separator, first.decimal if first.is_text and first.decimal else ".")


def _write(frames: Iterable[pd.DataFrame], path: Target, separator: str, decimal: str) -> None:
    if path is not None and Path(path).suffix.lower() == ".tsv":
        separator = "\t"
    texts = (_spell(frame, separator, decimal, not place) for place, frame in enumerate(frames))
    if path is None or str(path) == "-":
        sys.stdout.writelines(texts)
    else:  # Excel takes a file for UTF-8 only if it starts with a byte-order mark
        text = next(texts)
        head = text.encode("utf-8" if text.isascii() else "utf-8-sig")
        write_atomically(path, chain([head], map(str.encode, texts)))


def _spell(frame: pd.DataFrame, separator: str, decimal: str, header: bool) -> str:
    safe = frame.apply(_defuse_column).rename(columns=_defuse)
    # With this line end the csv module also quotes a lone carriage return, which would start a row.
    holds_return = any(
        "\r" in "".join(map(str, safe[c].tolist())) for c in safe.select_dtypes(exclude="number")
    )
    line_end = "\r\n" if holds_return else "\n"
    return safe.to_csv(
        index=False, header=header, sep=separator, decimal=decimal, lineterminator=line_end
    )


def _defuse_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "fiub":
        return column
    # One search of the joined cells spares a clean column a call for each of them.
    is_clean = not _SUSPECT.search("\0" + "\0".join(map(str, column.tolist())) + "\0")
    return column if is_clean else column.map(_defuse)


def _defuse(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not is_number(cell.strip()):
        return cell if cell in ("-", "+") else "'" + cell
    return cell
