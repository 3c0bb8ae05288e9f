"""Cells such as <0.5 and >100, each of which states a limit of its own."""

from typing import Any

import numpy as np

from unmix.data.cells import columns_in
from unmix.data.points import SIDES, Points, column_names
from unmix.errors import RowError
from unmix.numerics.arrays import Floats, Ints


def split_sides(data: Any) -> tuple[Any, Ints | None]:
    """Return one column that has such cells as `Points`, and on which side of each the value lies.

    That is -1 for below, 1 for above and 0 for exact. Other data come back as they are, with None.
    """
    given = columns_in(data) if _may_be_text(data) else []
    if len(given) != 1 or given[0].dtype.kind != "O":
        return data, None
    import pandas as pd

    cells = pd.Series(np.asarray(given[0], dtype=object))
    texts = cells.astype(str).str.strip()
    sides = texts.str[0].map(SIDES).where(cells.notna()).fillna(0).to_numpy(np.int64)
    if not sides.any():
        return data, None
    digits = texts.str.lstrip("".join(SIDES) + "= ")
    is_number = pd.to_numeric(digits, errors="coerce").notna().to_numpy()
    if (is_text := ~is_number & cells.notna().to_numpy()).any():
        row = int(is_text.argmax())
        raise RowError(
            "In a column of numbers and limits such as '<0.5', ",
            row,
            f" holds {texts[row][:40]!r}, which is neither. Correct it, or make it NaN.",
        )
    # pandas' own conversion may miss the last digit, and a limit must equal the one stated.
    values = np.where(is_number, digits.to_numpy(object), np.nan).astype(np.float64)
    return Points(values[:, None], column_names(data)), sides


def join_sides(values: Floats, sides: Ints) -> Any:
    """Return the column of numbers and cells such as <0.5 that `split_sides` takes apart."""
    cells = values.astype(object)
    for side, sign in ((-1, "<"), (1, ">")):
        cells[sides == side] = [f"{sign}{limit!r}" for limit in cells[sides == side]]
    return cells


def _may_be_text(data: Any) -> bool:
    """Return whether the data could be one column of text, without a pass over any array."""
    if isinstance(data, list | tuple) and not isinstance(data, Points):
        return str in set(map(type, data))
    return getattr(data, "shape", (0, 0))[1:] in ((), (1,))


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


def censoring_note(subject: str, sides: Ints) -> str:
    counts = [f"{(sides == side).sum():,} {word}" for side, word in ((-1, "below"), (1, "above"))]
    return f"Censored in {subject}: {counts[0]} a limit, and {counts[1]} one."
