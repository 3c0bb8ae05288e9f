"""A table's columns that have censored cells, such as <0.5 and >100."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from unmix.advice import spell_reading
from unmix.data.censoring import censored_argument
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
        table.check_finite(column)
    return np.array([own.values for own in read]).T, read[0].sides
