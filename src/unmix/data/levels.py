"""Columns of categories, which are held as the numbers of their levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unmix.data.formulas.levels import level_numbers, plain_levels
from unmix.errors import InputError
from unmix.numerics.arrays import Floats

Level = int | float | str

_FEW_LEVELS = 12
# The usual wordings of rating scales, from low to high.
_SCALES = (
    "never, almost never, very rarely, rarely, seldom, occasionally, sometimes, fairly often, "
    "often, frequently, very often, usually, most of the time, almost always, always",
    "strongly disagree, disagree, somewhat disagree, slightly disagree, neutral, undecided, "
    "neither agree nor disagree, slightly agree, somewhat agree, agree, strongly agree",
    "very dissatisfied, dissatisfied, somewhat dissatisfied, neutral, "
    "neither satisfied nor dissatisfied, somewhat satisfied, satisfied, very satisfied",
    "not at all, a little, slightly, somewhat, moderately, quite a bit, very, very much, extremely",
    "not at all, several days, more than half the days, nearly every day",
    "very poor, poor, fair, average, good, very good, excellent",
    "none, minimal, mild, moderate, severe, very severe",
    "none, very low, low, medium, moderate, high, very high",
)


def find_levels(name: str, cells: Any) -> tuple[Level, ...]:
    """Return the values that occur in a column: in the order of a categorical, or else sorted."""
    if isinstance(cells, np.ndarray) and cells.dtype == float:
        return tidy_levels(distinct_numbers(cells))
    import pandas as pd

    cells = pd.Series(cells)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return tidy_levels(cells.cat.remove_unused_categories().cat.categories)
    try:
        return sorted_levels(tidy_levels(cells.dropna().unique()))
    except TypeError:
        raise InputError(f"{name} holds lists or other objects, which are no categories.") from None


def distinct_numbers(values: Floats) -> Floats:
    """Return the values that occur, in order. A few whole ones are found without sorting."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if 0 <= float(high) - float(low) < _FEW_LEVELS:
        steps = low + np.arange(high - low + 1)
        counts = np.array([np.count_nonzero(values == step) for step in steps])
        if counts.sum() + np.count_nonzero(np.isnan(values)) == len(values):
            return steps[counts > 0]
    return np.unique(values[~np.isnan(values)])


def tidy_levels(levels: Any) -> tuple[Level, ...]:
    """Return distinct levels as Python's own values, with 3 for 3.0."""
    plain = plain_levels(levels)
    tidy = (int(own) if isinstance(own, float) and own.is_integer() else own for own in plain)
    return tuple(dict.fromkeys(tidy))


def sorted_levels(levels: Sequence[Level]) -> tuple[Level, ...]:
    """Return numbers in order, and then text in order."""
    return tuple(sorted(levels, key=lambda level: (isinstance(level, str), level)))


def in_scale_order(levels: tuple[Level, ...]) -> tuple[Level, ...]:
    """Return the words of a rating scale from low to high, if they were merely alphabetical."""
    words = {level: str(level).lower() for level in levels}
    if len(levels) > 2 and levels == sorted_levels(levels):
        for scale in (own.split(", ") for own in _SCALES):
            if set(words.values()) <= set(scale):
                return tuple(sorted(levels, key=lambda level: scale.index(words[level])))
    return levels


def encode(name: str, cells: Any, levels: Sequence[Level]) -> Floats:
    """Return each cell's place among the levels, or NaN if it is missing."""
    if isinstance(cells, np.ndarray) and cells.dtype == float and _are_consecutive(levels):
        places = cells - levels[0]  # type: ignore[operator]
        if not ((places < 0) | (places >= len(levels)) | (np.floor(places) < places)).any():
            return places
    import pandas as pd

    cells = pd.Series(cells)
    is_missing = cells.isna().to_numpy()
    if is_missing.all():
        return np.full(len(cells), np.nan)
    return np.where(is_missing, np.nan, level_numbers(name, cells, levels))


def _are_consecutive(levels: Sequence[Level]) -> bool:
    first = levels[0]
    return isinstance(first, int) and list(levels) == list(range(first, first + len(levels)))
