"""Turn what the user passes into rows of float64."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from unmix.errors import InputError, RowError
from unmix.numerics.arrays import Floats

SIDES = {"<": -1, "≤": -1, ">": 1, "≥": 1}  # of the limit in a censored cell

_LARGEST = 1e150  # its square is still a float
_FOLD = 64
_TEXT = "text, not a number. Convert the column, or leave it out."
_CENSORED = (
    "a censored value. Fit that column by itself or, for a response, write the limit in its place "
    "and pass censored=(low, high)."
)


class Points(NamedTuple):
    values: Floats  # (n, d), with NaN for a missing value; may be the user's own memory
    names: tuple[str, ...] | None


def as_points(data: Any, name: str = "data") -> Points:
    """Accept an array-like of one or two dimensions, or a pandas or polars object."""
    if isinstance(data, Points):
        return data
    names = column_names(data)
    if hasattr(data, "toarray"):
        raise InputError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.") from None
    if array.ndim not in (1, 2):
        shape = f"has {array.ndim} dimensions" if array.ndim else f"is one {type(data).__name__}"
        raise InputError(f"{name} must be a list of values or a table of rows, but it {shape}.")
    if array.ndim == 1:
        array = array[:, None]
    if not array.size:
        raise InputError(f"{name} has no {'columns' if len(array) else 'rows'}.")
    return Points(parse_cells(array, names, name), names)


def describe_column(names: Sequence[str] | None, column: int) -> str:
    return f"column {names[column]!r}" if names else f"column {column}"


def extremes(values: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest value. A column with a NaN gives NaN."""
    n, d = values.shape
    low = high = values
    if n > _FOLD**2 and values.flags.c_contiguous and d > 1:
        # NumPy reduces many short rows slowly, so make them fewer and longer.
        folded, rest = values[: n - n % _FOLD].reshape(-1, _FOLD * d), values[n - n % _FOLD :]
        low = np.vstack([folded.min(axis=0).reshape(-1, d), rest])
        high = np.vstack([folded.max(axis=0).reshape(-1, d), rest])
    return low.min(axis=0), high.max(axis=0)


def check_finite(points: Points, name: str = "data", ends: Floats | None = None) -> bool:
    """Refuse infinite values. Return whether any is missing. Known extremes save a pass."""
    values = points.values
    ends = values if ends is None else ends
    if ends.min() > -_LARGEST and ends.max() < _LARGEST:
        return False
    if (unusable := np.abs(values) >= _LARGEST).any():
        row, column = np.argwhere(unusable)[0]
        value = values[row, column]
        cause = "infinite" if np.isinf(value) else f"{value:g}, too large to square"
        raise RowError(
            f"In {name}, ",
            int(row),
            f" of {describe_column(points.names, column)} is {cause}. "
            "Remove the row, or mark the value as missing with NaN.",
        )
    return True


def keep_named(data: Any, names: Sequence[str]) -> Any:
    """Drop a data frame's other columns, which need not be numbers."""
    own = column_names(data) if hasattr(data, "columns") else None
    return data[[name for name in own if name in names]] if own and set(names) < set(own) else data


def pick_columns(points: Points, names: Sequence[str] | None, n_columns: int) -> Floats:
    """Match new rows to the columns of a fit: by name if both have names, else by position."""
    own = points.names
    if names and own and own != tuple(names) and (len(own) > 1 or n_columns > 1):
        if absent := [name for name in names if name not in own]:
            raise InputError(f"x has no column {absent[0]!r}, which the fit needs.")
        return points.values[:, [own.index(name) for name in names]]
    if points.values.shape[1] != n_columns:
        raise InputError(f"x has {points.values.shape[1]} columns, but the fit had {n_columns}.")
    return points.values


def column_names(data: Any) -> tuple[str, ...] | None:
    if isinstance(data, Points):
        return data.names
    names: list[Any] = (
        list(data.columns) if hasattr(data, "columns") else [getattr(data, "name", None)]
    )
    is_named = all(isinstance(name, str) and name for name in names)
    return tuple(names) if is_named and len(set(names)) == len(names) else None


def parse_cells(array: Any, names: tuple[str, ...] | None, name: str) -> Floats:
    """Return a table as floats. Among objects, None or pandas' NA is a missing value."""
    if array.dtype.kind in "fiub":
        return np.asarray(array, dtype=np.float64)
    import pandas as pd

    if array.dtype.kind in "cmM":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    cells = np.where(pd.isna(array), np.nan, array.astype(object))
    for column in range(cells.shape[1]):
        kind = pd.api.types.infer_dtype(cells[:, column])
        if kind not in ("floating", "integer", "mixed-integer-float", "boolean", "decimal"):
            numbers = pd.to_numeric(pd.Series(cells[:, column]).astype(str), errors="coerce")
            row = int((numbers.isna().to_numpy() & ~pd.isna(cells[:, column])).argmax())
            text = str(cells[row, column])[:40]
            raise RowError(
                f"In {name}, ",
                row,
                f" of {describe_column(names, column)} holds {text!r}, which is "
                + (_CENSORED if text[:1] in SIDES else _TEXT),
            )
    return cells.astype(np.float64)
