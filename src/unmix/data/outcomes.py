"""Read what `relate` compares across groups: numbers, or categories."""

from typing import Any, NamedTuple

import numpy as np

from unmix.data.points import as_points, check_finite
from unmix.errors import InputError
from unmix.numerics.arrays import Floats

_MOST_LEVELS = 50


class Outcome(NamedTuple):
    values: Floats  # (n, 1), or an indicator for each level; NaN is missing
    levels: tuple[Any, ...]  # of a category, or empty


def read_outcome(outcome: Any) -> Outcome:
    """Return numbers as they are, and text, Booleans or categories as indicators."""
    import pandas as pd

    if isinstance(outcome, str) or np.ndim(outcome) != 1:
        raise InputError("outcome must be one column, with a value for each row of the data.")
    is_categorical = str(getattr(outcome, "dtype", "")).lower().startswith(("categor", "enum"))
    column = outcome if isinstance(outcome, pd.Series) else pd.Series(list(outcome))
    kind = pd.api.types.infer_dtype(column)
    if not is_categorical and kind in ("floating", "integer", "mixed-integer-float", "decimal"):
        points = as_points(column, "outcome")
        check_finite(points, "outcome")
        return Outcome(points.values, ())
    codes, levels = pd.factorize(column, sort=True)
    if len(levels) > _MOST_LEVELS:
        raise InputError(
            f"outcome has {len(levels):,} categories, above the limit of {_MOST_LEVELS}. "
            "Join some, or convert it to numbers."
        )
    indicators = np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(levels)))
    return Outcome(indicators if len(levels) else np.full((len(codes), 1), np.nan), tuple(levels))
