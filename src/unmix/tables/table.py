"""A table that has been read, and that can say where each of its cells came from."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.tables.cells import (
    GROUPERS,
    MINUS,
    MISSING_NUMBER,
    NUMBER,
    decimal_mark,
    is_number,
    is_text,
    reads_both_ways,
)
from unmix.tables.layout import check_width, doubtful_number

_CELLS_TO_JUDGE_BY = 200


@dataclass(frozen=True)
class Table:
    """Named columns, indexed by the row numbers that a spreadsheet would show."""

    name: str
    frame: pd.DataFrame
    # The same rows as they were typed, for writing back: 007 and 1.50 must not become 7 and 1.5.
    as_typed: Callable[[], pd.DataFrame]
    separator: str = ","
    decimal: str | None = None
    has_header: bool = True
    missing: Sequence[str] = ()
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def match(self, name: str) -> str | None:
        """Return the column of that name, forgiving letter case and punctuation."""
        if name in self.frame.columns:
            return name
        for simplify in (_fold, lambda text: re.sub(r"[\s_./()\[\]-]", "", _fold(text))):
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
        if position >= len(self.frame):  # the message quotes a user's text
            return str(position)
        return f"{self.frame.index[position]} (in {self.name})"

    def is_numeric(self, column: str) -> bool:
        """Whether the column is meant to hold numbers, though some cells may be spoilt."""
        values = self.frame[column]
        if values.dtype.kind in "fiu":
            return bool(values.notna().any())
        values = values.dropna()
        sample = values.iloc[:: len(values) // _CELLS_TO_JUDGE_BY + 1].astype(str).str.strip()
        numbers = sum(map(is_number, sample))
        return numbers > 0 and numbers >= sum(map(is_text, sample))

    def numbers(self, column: str, *, finite: bool = True) -> Floats:
        """Return a column as numbers, with NaN where one is missing, or name the bad cell."""
        values = self.frame[column]
        if values.dtype.kind in "fiu":
            numbers = values.to_numpy(np.float64, na_value=np.nan)
        else:
            numbers = self._parse(column)
        if finite and (infinite := np.isinf(numbers)).any():
            raise InputError(
                f"{self.place(int(infinite.argmax()), column)}: the value is infinite. "
                "Correct it, or empty the cell to leave it out."
            )
        return numbers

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

    def text(self, column: str) -> pd.Series:
        """Return a column of labels, without padding and with accents spelt one way."""
        labels = self.frame[column].astype("string").str.strip().str.normalize("NFC")
        return labels.astype(object).where(labels.fillna("") != "", np.nan)

    def _parse(self, column: str) -> Floats:
        """The slow path, for a column in which the fast reader met something besides numbers."""
        cells = self.text(column).fillna("")
        absent = cells.str.lower().isin(MISSING_NUMBER | {word.lower() for word in self.missing})
        cells = cells.mask(absent, "")
        decimal = self.decimal or decimal_mark(cells.unique())
        if decimal is None:
            for position, cell in enumerate(cells):
                if "," in cell and reads_both_ways(cell):
                    raise InputError(f"{self.place(position, column)}: {doubtful_number(cell)}")
        decimal = decimal or "."
        spoilt = ~(absent | cells.str.fullmatch(NUMBER[decimal])).to_numpy(bool)
        if spoilt.any():
            raise self._not_a_number(int(spoilt.argmax()), column, cells[spoilt].iloc[0])
        plain = str.maketrans(decimal + MINUS, ".-", GROUPERS[decimal])
        return np.array([cell.translate(plain) or "nan" for cell in cells], dtype=np.float64)

    def _not_a_number(self, position: int, column: str, cell: str) -> InputError:
        from_end = len(self.frame) - position
        if is_number(cell):
            advice = "Its decimal mark is not that of the other cells: correct it, or see --decimal"
        elif not any(map(is_number, self.text(column).dropna())):
            advice = "The column holds text: choose another"
        else:
            advice = f"Correct it, or pass --missing {cell[:40]!r} to treat it as a missing value"
            if from_end <= 5:
                advice += f", or --skip-footer {from_end} to end the table above it"
            elif position < 5:
                advice += ", or --header-row if the names were taken from the wrong row"
        return InputError(
            f"{self.place(position, column)}: {cell[:40]!r} is not a number. {advice}."
        )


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


def quoted(names: Iterable[str], most: int = 12) -> str:
    """List names for a message."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
