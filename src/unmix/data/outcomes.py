"""Read what `relate` compares across groups: numbers, or categories."""

from typing import Any, NamedTuple

import numpy as np

from unmix.data.observations import Observations
from unmix.data.points import as_points, check_finite
from unmix.data.subjects import by_row, first_rows
from unmix.errors import InputError, RowError
from unmix.limits import MAX_OUTCOME_LEVELS
from unmix.numerics.arrays import Floats, Ints


class Outcome(NamedTuple):
    values: Floats  # (n, 1), or an indicator for each level; NaN is missing
    levels: tuple[Any, ...]  # of a category, or empty


def outcome_of_rows(
    outcome: Outcome, rows: Observations, n_given: int, places: Ints | None
) -> Outcome:
    """Return the outcome of each modelled row or subject. `places` are theirs among those given."""
    values = outcome.values
    if len(values) != n_given:
        raise InputError(f"outcome has {len(values):,} values, but the data have {n_given:,} rows.")
    if rows.spans is None:
        return outcome if places is None else outcome._replace(values=values[places])
    numbers: Any = by_row(rows).numbers
    least, most = (own.reduceat(values[numbers], first_rows(rows)) for own in (np.fmin, np.fmax))
    if (varies := (least < most).any(axis=1)).any():
        raise RowError(
            "The outcome must have one value for a subject, but it varies for that of ",
            int(numbers[first_rows(rows)[varies.argmax()]]),
            ".",
        )
    return outcome._replace(values=most)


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
    if len(levels) > MAX_OUTCOME_LEVELS:
        raise InputError(
            f"outcome has {len(levels):,} categories, above the limit of {MAX_OUTCOME_LEVELS}. "
            "Join some, or convert it to numbers."
        )
    indicators = np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(levels)))
    return Outcome(indicators if len(levels) else np.full((len(codes), 1), np.nan), tuple(levels))
