"""Columns with cells such as <0.5 and >100, each of which states a limit of its own."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from unmix.advice import spell_reading
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints
from unmix.tables.table import Table

_RESPONSE = re.compile(r"\s*(?:(?:np\.)?(log|log2|log10|log1p|sqrt)\()?`?([^`()~]+?)`?\)?\s*~")


class CensoredResponse(NamedTuple):
    """The left side of a formula, if it is a column with such cells or a rising function of one."""

    column: str
    values: Floats  # on the scale of that side
    sides: Ints

    @classmethod
    def of(cls, table: Table, formula: str) -> Self | None:
        found = _RESPONSE.match(formula)
        if not (found and (column := table.match(found[2])) and table.is_numeric(column)):
            return None
        values, sides, _ = table.measurements(column)
        if sides is None:
            return None
        with np.errstate(all="ignore"):
            return cls(column, getattr(np, found[1] or "asarray")(values), sides)

    def argument(
        self, stated: tuple[float | None, ...] | None
    ) -> tuple[Floats | float | None, ...] | None:
        return censored_argument(self.values, self.sides, stated)


def read_censored(table: Table, columns: Sequence[str]) -> tuple[Floats, Ints | None]:
    """Return the columns' values, of shape (n, d), and the sides of any that are only limits."""
    read = [table.measurements(column) for column in columns]
    for column, (_, sides, _) in zip(columns, read, strict=True):
        if sides is not None and len(columns) > 1:
            position = int(np.flatnonzero(sides)[0])
            raise InputError(
                f"{table.place(position, column)}: {table.text(column).iloc[position]!r} is a "
                f"censored value. Pass {spell_reading(columns=column)} to fit that column by "
                "itself, as censoring needs."
            )
    return np.array([own.values for own in read]).T, read[0].sides


def limits_of(values: Floats, sides: Ints) -> Floats:
    """Return each row's lower and upper limit, of shape (n, 2), infinite where there is none.

    An exact value is given the nearest limit that it passed. That leaves the likelihood as it is,
    and lets a bootstrap censor every row.
    """
    below = np.r_[-np.inf, np.unique(values[sides < 0])]
    above = np.r_[np.unique(values[sides > 0]), np.inf]
    known = np.nan_to_num(values, nan=np.nanmedian(values))
    low = np.where(sides < 0, values, below[below.searchsorted(known, "left") - 1])
    high = np.where(sides > 0, values, above[above.searchsorted(known, "right")])
    return np.column_stack([low, high])


def censored_argument(
    values: Floats, sides: Ints | None, stated: tuple[float | None, ...] | None
) -> tuple[Floats | float | None, ...] | None:
    """Return `censored` for a fit of one column, from its cells and any limits that were stated."""
    if sides is None:
        return stated
    low, high = limits_of(values, sides).T
    least, greatest = stated or (None, None)
    low = low if least is None else np.maximum(low, least)
    high = high if greatest is None else np.minimum(high, greatest)
    is_there = ~np.isnan(values)
    # Limits that every row shares let equal values be fitted as one, and are saved with the fit.
    if all((own[is_there] == own[is_there][0]).all() for own in (low, high)):
        return float(low[is_there][0]), float(high[is_there][0])
    return tuple(np.where(np.isinf(own), np.nan, own) for own in (low, high))


def censoring_note(column: str, sides: Ints) -> str:
    counts = [f"{(sides == side).sum():,} {word}" for side, word in ((-1, "below"), (1, "above"))]
    return f"Censored in column {column!r}: {counts[0]} a limit, and {counts[1]} one."
