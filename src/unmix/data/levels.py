"""Columns of categories, which are held as the numbers of their levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unmix.data.formulas.levels import level_numbers, plain_levels
from unmix.errors import InputError
from unmix.numerics.arrays import Floats

Level = int | float | str


def find_levels(name: str, cells: Any) -> tuple[Level, ...]:
    """Return the values that occur in a column: in the order of a categorical, or else sorted."""
    import pandas as pd

    cells = pd.Series(cells)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return tidy_levels(cells.cat.remove_unused_categories().cat.categories)
    try:
        return sorted_levels(tidy_levels(cells.dropna().unique()))
    except TypeError:
        raise InputError(f"{name} holds lists or other objects, which are no categories.") from None


def tidy_levels(levels: Any) -> tuple[Level, ...]:
    """Return distinct levels as Python's own values, with 3 for 3.0."""
    plain = plain_levels(levels)
    tidy = (int(own) if isinstance(own, float) and own.is_integer() else own for own in plain)
    return tuple(dict.fromkeys(tidy))


def sorted_levels(levels: Sequence[Level]) -> tuple[Level, ...]:
    """Return numbers in order, and then text in order."""
    return tuple(sorted(levels, key=lambda level: (isinstance(level, str), level)))


def encode(name: str, cells: Any, levels: Sequence[Level]) -> Floats:
    """Return each cell's place among the levels, or NaN if it is missing."""
    import pandas as pd

    cells = pd.Series(cells)
    is_missing = cells.isna().to_numpy()
    if is_missing.all():
        return np.full(len(cells), np.nan)
    return np.where(is_missing, np.nan, level_numbers(name, cells, levels))
