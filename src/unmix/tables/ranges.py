"""Bins that are written as text: 10-20, (10, 20], <10 or 50+."""

import re

import numpy as np
import pandas as pd

from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.tables.cells import MINUS
from unmix.tables.numbers import BadCellError, parse_numbers
from unmix.tables.table import Table

# The month of 2024-01 is no end, by its leading zero.
_END = rf"[-+{MINUS}]?(?:inf|(?!0[0-9])[0-9][0-9.,]{{0,30}}(?:e[-+]?[0-9]+)?)"
_LOWER, _UPPER = f"(?P<lower>{_END})", f"(?P<upper>{_END})"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"[\[(] ?{_LOWER} ?[,;] ?{_UPPER} ?[\])]",  # from pandas' and R's cut
        rf"{_LOWER} ?(?:[-\N{{EN DASH}}\N{{EM DASH}}]|to) ?<?{_UPPER}",
        rf"(?:<=?|≤|under|below) ?{_UPPER}",
        rf"(?:>=?|≥|over|above) ?{_LOWER}",
        rf"{_LOWER} ?\+",
    )
]


def holds_ranges(table: Table, column: str) -> bool:
    """Whether the column is meant to hold ranges, though some cells may be spoilt."""
    cells = table.frame[column].iloc[:100].astype(str)
    return 2 * sum(_ends(cell) is not None for cell in cells) > len(cells)


def read_ranges(table: Table, column: str) -> tuple[Floats, Floats]:
    """Return the lower and upper ends, infinite where a range is open, or name the bad cell."""
    cells = table.text(column).fillna("")
    ends = [_ends(cell) for cell in cells]
    if None in ends:
        position = ends.index(None)
        raise InputError(
            f"{table.place(position, column)}: {cells.iloc[position][:40]!r} is not a range such "
            "as 10-20, <10 or 50+."
        )
    # As one column, so that a decimal mark in either end settles both.
    try:
        numbers = parse_numbers(pd.Series(np.ravel(np.array(ends))), table.decimal).values
    except BadCellError as error:
        in_row = BadCellError(error.position // 2, error.cell, error.problem)
        raise table.refusal(column, in_row) from None
    return numbers[::2], numbers[1::2]


def _ends(cell: object) -> tuple[str, str] | None:
    text = " ".join(str(cell).split())
    for form in _FORMS:
        if match := form.fullmatch(text):
            return match.groupdict().get("lower", "-inf"), match.groupdict().get("upper", "inf")
    return None
