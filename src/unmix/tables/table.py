"""A table that has been read, and that can say where each of its cells came from."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from unmix.advice import quoted, spell_reading
from unmix.errors import InputError
from unmix.limits import MAX_TABLE_COLUMNS
from unmix.numerics.arrays import Floats
from unmix.tables.cells import is_number, is_text, split_marks
from unmix.tables.numbers import BadCellError, Numbers, may_hold_thousands, parse_numbers

_CELLS_TO_JUDGE_BY = 200
_NEAR_AN_END = 5  # rows


@dataclass(frozen=True)
class Table:
    """Named columns, indexed by the row numbers that a spreadsheet would show."""

    name: str
    frame: pd.DataFrame
    # Gives columns as the file has them, where 007 and 1.50 have not become 7 and 1.5.
    source: Callable[[Sequence[str]], pd.DataFrame]
    is_text: bool = False  # so that the types in the frame are only pandas' guesses
    separator: str = ","
    decimal: str | None = None
    has_header: bool = True
    missing: Sequence[str] = ()
    label_columns: frozenset[str] = frozenset()  # by the file's own account, digits or not
    is_part: bool = False  # so that its ends need not be those of the file
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def as_typed(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Return the rows as the file has them."""
        typed = self.source(self.columns if columns is None else columns)
        return typed if len(typed) == len(self.frame) else typed.loc[self.frame.index]

    def ready_for_text(self, columns: Iterable[str]) -> "Table":
        """Return the table with these columns' text at hand, to go back to the file only once."""
        wanted = [column for column in dict.fromkeys(columns) if not self._is_as_typed(column)]
        if len(wanted) < 2:
            return self
        typed = self.source(wanted)

        def source(columns: Sequence[str]) -> pd.DataFrame:
            return typed[list(columns)] if set(columns) <= set(wanted) else self.source(columns)

        return replace(self, source=source)

    def keeping(self, rows: Any) -> "Table":
        """Return the table of some rows, given by position or by a mask."""
        return replace(self, frame=self.frame.iloc[rows], is_part=True)

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def match(self, name: str) -> str | None:
        """Return the column of that name, forgiving letter case and punctuation."""
        if name in self.frame.columns:
            return name
        for simplify in (_fold, lambda text: re.sub(r"[\s_./()\[\]#-]", "", _fold(text))):
            matches = [column for column in self.columns if simplify(column) == simplify(name)]
            if len(matches) == 1:
                return matches[0]
        return None

    def find(self, name: str) -> str:
        """Return the column that a user means by a name, or by a position counted from 1."""
        if column := self.match(name):
            return column
        if re.fullmatch("[1-9][0-9]{0,8}", name) and int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        close = difflib.get_close_matches(name, self.columns, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {quoted(self.columns)}."
        raise InputError(f"{self.name} has no column {name!r}. {hint}")

    def find_optional(self, name: str | None) -> str | None:
        return None if name is None else self.find(name)

    def split_names(self, names: Iterable[str]) -> list[str]:
        """Return the names one by one: a,b stands for two, unless a column is called that."""
        return [one for name in names for one in ([name] if self.match(name) else name.split(","))]

    def same_columns(self, columns: Sequence[str]) -> list[str]:
        """Find, by name alone, the columns that were chosen in the first of several files."""
        for column in columns:
            if self.match(column) is None:
                raise InputError(f"{self.name} has no column {column!r}, which the first file has.")
        return [self.find(column) for column in columns]

    def place(self, position: int, column: str) -> str:
        """Name the cell at a position, counted from 0, of a column."""
        return f"{self.name}, row {self.frame.index[position]}, column {column!r}"

    def name_row(self, position: int) -> str:
        """Where the row at a position is, to follow the word "row" in a message."""
        return f"{self.frame.index[position]} (in {self.name})"

    def is_numeric(self, column: str) -> bool:
        """Whether the column's cells look like numbers, though some may be spoilt."""
        values = self.frame[column]
        if values.dtype.kind in "fiu":
            return bool(values.notna().any())
        values = values.dropna()
        sample = values.iloc[:: len(values) // _CELLS_TO_JUDGE_BY + 1].astype(str).str.strip()
        sample = sample[~sample.isin(self.missing)]
        # Cells such as <30 are as common among age groups as among numbers.
        numbers = sum(not parts.side for parts in map(split_marks, sample) if parts)
        return numbers > 0 and numbers >= sum(map(is_text, sample))

    def measurements(self, column: str) -> Numbers:
        """Return a column's numbers, with the sides of any limits, or name the bad cell."""
        if column not in self._parsed:
            try:
                self._parsed[column] = self._parse(column)
            except BadCellError as error:
                raise self.refusal(column, error) from None
        return self._parsed[column]

    def numbers(self, column: str, *, finite: bool = True) -> Floats:
        """Return a column of exact numbers, with NaN where one is missing, or name the bad cell."""
        values, sides, _ = self.measurements(column)
        if sides is not None:
            position = int(np.flatnonzero(sides)[0])
            raise InputError(
                f"{self.place(position, column)}: {self.text(column).iloc[position]!r} is a "
                "censored value, which only a fit of that column by itself can use, or a "
                "regression with it as the response of one whole file."
            )
        if finite:
            self.check_finite(column)
        return values

    def check_finite(self, column: str) -> None:
        if (infinite := np.isinf(self.measurements(column).values)).any():
            raise InputError(
                f"{self.place(int(infinite.argmax()), column)}: the value is infinite. "
                "Correct it, or empty the cell to leave it out."
            )

    def matrix(self, columns: Sequence[str]) -> Floats:
        """Return columns of numbers, in an array of shape (rows, columns)."""
        return np.column_stack([self.numbers(column) for column in columns])

    def frequencies(self, name: str) -> Floats:
        """Return a column of counts or weights, or name the cell that is neither."""
        (column,) = self.same_columns([name])
        values = self.numbers(column)
        if (unusable := ~(values >= 0)).any():
            place = self.place(int(unusable.argmax()), column)
            raise InputError(f"{place}: a count or weight must be a number of 0 or more.")
        return values

    def labels(self, column: str, *, keep_missing: bool = False) -> pd.Series:
        """Return a column as categories, spelt as typed but for padding and the coding of accents.

        With `keep_missing`, only an empty cell is missing, since NA may be a country.
        """
        cells = self.frame[column]
        if not self._is_as_typed(column) or (keep_missing and cells.hasnans):
            typed = self.as_typed([column])[column]
            cells = typed if keep_missing else typed.mask(cells.isna())
        codes, distinct = cells.factorize()
        spelt = [unicodedata.normalize("NFC", spelling(each).strip()) or None for each in distinct]
        # The last place is for the code -1, of a missing cell.
        merged, labels = pd.factorize(np.array([*spelt, None], dtype=object))
        return pd.Series(pd.Categorical.from_codes(merged[codes], labels), cells.index)

    def text(self, column: str, *, keep_missing: bool = False) -> pd.Series:
        """Return a column's `labels` as plain strings."""
        return self.labels(column, keep_missing=keep_missing).astype(object)

    def refusal(self, column: str, error: BadCellError) -> InputError:
        """The error that names a cell which is no number, and what would settle it."""
        position, cell = error.position, error.cell
        if error.problem:
            return InputError(f"{self.place(position, column)}: {error.problem}")
        from_end, row = len(self.frame) - position, int(self.frame.index[position])
        if not any(map(is_number, self.frame[column].dropna().astype(str).str.strip())):
            advice = "The column holds text: choose another"
        else:
            advice = f"Correct it, or pass {spell_reading(missing=cell)} to treat it as missing"
            if from_end <= _NEAR_AN_END and not self.is_part:
                advice += f", or {spell_reading(skip_footer=from_end)} to end the table above it"
            elif position < _NEAR_AN_END and not self.is_part and not self._has_number(position):
                advice += f", or {spell_reading(header_row=row)} if that row holds the names"
        return InputError(
            f"{self.place(position, column)}: {cell[:40]!r} is not a number. {advice}."
        )

    def _is_as_typed(self, column: str) -> bool:
        return bool(pd.api.types.infer_dtype(self.frame[column]) == "string")

    def _has_number(self, position: int) -> bool:
        return any(is_number(spelling(cell)) for cell in self.frame.iloc[position].dropna())

    @cached_property
    def _parsed(self) -> dict[str, Numbers]:
        return {}

    def _parse(self, column: str) -> Numbers:
        cells = self.frame[column]
        if cells.dtype.kind in "fiub":
            values = cells.to_numpy(np.float64, na_value=np.nan)
            if not (self.is_text and self.decimal is None and may_hold_thousands(values)):
                return Numbers(values)
        if self.is_text and not self._is_as_typed(column):
            cells = self.text(column)
        return parse_numbers(cells, self.decimal, self.missing)


def spelling(cell: object) -> str:
    """Return a typed cell as a person would write it: 3 for 3.0, and a date without midnight."""
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def check_width(n_columns: int) -> None:
    """Refuse a table with too many columns."""
    if n_columns > MAX_TABLE_COLUMNS:
        raise InputError(f"There are {n_columns:,} columns; the limit is {MAX_TABLE_COLUMNS:,}.")


def column_names(header: Iterable[object]) -> list[str]:
    """Give every column a name of its own, on one line."""
    names, seen = [], Counter[str]()
    for position, cell in enumerate(header, 1):
        stem = " ".join(unicodedata.normalize("NFC", str(cell)).split()) or f"column{position}"
        name = stem
        while seen[name]:
            seen[stem] += 1
            name = f"{stem}_{seen[stem]}"
        seen[name] = 1
        names.append(name)
    check_width(len(names))
    return names


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
