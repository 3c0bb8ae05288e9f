"""Read the series that `unmix.fit_many` is given. A fault in one is kept for that one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.data.points import Points, as_points, pick_columns
from unmix.errors import InputError
from unmix.numerics.arrays import Floats


@dataclass(frozen=True)
class Series:
    values: list[Floats | InputError]  # each (rows, columns), or why it cannot be
    weights: list[Any]  # as given
    names: tuple[Any, ...]
    n_columns: int
    column_names: tuple[str, ...] | None
    censored: list[tuple[Any, Any]] | None = None  # each series' own limits, as given

    def is_censored(self, place: int) -> bool:
        return self.censored is not None and any(end is not None for end in self.censored[place])

    def with_limits(self, censored: Any) -> "Series":
        """Return the series with `censored`, whose ends have an entry for each, or one for all."""
        count = len(self.values)
        ends = [list(_unpack(end)[1]) if is_listed(end) else [end] * count for end in censored]
        if any(len(end) != count for end in ends):
            raise InputError(
                "In censored=(low, high), each limit is one number, or has an entry for each of "
                f"{count} series."
            )
        return replace(self, censored=list(zip(*ends, strict=True)))


def is_listed(limit: Any) -> bool:
    return (
        hasattr(limit, "__iter__") and not isinstance(limit, str) and getattr(limit, "ndim", 1) > 0
    )


def columns_of(table: Any) -> Any:
    """Return a table's columns as series: by name, if it is a data frame."""
    if hasattr(table, "columns"):
        if len(set(table.columns)) < len(table.columns):
            raise InputError("With each_column=True, every column needs a name of its own.")
        return {name: table[name] for name in table.columns}
    if np.ndim(table) != 2:
        raise InputError("each_column=True needs a data frame, or an array of two dimensions.")
    return np.transpose(table)


def check_series(series: Any, sample_weight: Any) -> Series:
    names, members = _unpack(series)
    if not len(members):
        raise InputError("series is empty: there is nothing to fit.")
    if all(np.isscalar(member) for member in members):
        raise InputError(
            "series must hold one series a row, but it is a single series. Use unmix.fit for it."
        )
    weights = [None] * len(members) if sample_weight is None else list(_unpack(sample_weight)[1])
    if len(weights) != len(members):
        raise InputError(
            f"sample_weight must have weights for each of {len(members)} series, "
            f"not {len(weights)}."
        )
    if type(members) is np.ndarray and members.dtype.kind in "fiu" and members[0].size:
        if members.ndim > 3:
            raise InputError(f"series has {members.ndim} dimensions, but may have 2 or 3.")
        stacked = np.atleast_3d(np.asarray(members, dtype=np.float64))
        return Series(list(stacked), weights, names, stacked.shape[2], None)

    tables = [
        member if isinstance(member, InputError) else _attempt(as_points, member, "the series")
        for member in members
    ]
    readable = [table for table in tables if isinstance(table, Points)]
    d = int(np.bincount([table.values.shape[1] for table in readable] or [1]).argmax())
    columns = next((table.names for table in readable if table.values.shape[1] == d > 1), None)
    values = [_attempt(_match, t, columns, d) if isinstance(t, Points) else t for t in tables]
    return Series(values, weights, names, d, columns)


def _unpack(series: Any) -> tuple[tuple[Any, ...], Any]:
    """The names, and something that has the series by place."""
    if hasattr(series, "ngroups"):  # a pandas GroupBy
        series = dict(iter(series))
    if isinstance(series, Mapping):
        return tuple(map(_plain_name, series)), list(series.values())
    if isinstance(series, str | bytes) or not hasattr(series, "__iter__"):
        raise InputError(f"Expected an array or a list of series, not one {type(series).__name__}.")
    if hasattr(series, "iloc"):
        return tuple(map(_plain_name, series.index)), series.to_numpy()
    is_array = hasattr(series, "__array__") and not np.ma.isMaskedArray(series)
    members = np.atleast_1d(np.asarray(series)) if is_array else list(series)
    return tuple(range(len(members))), members


def _plain_name(name: Any) -> Any:
    """A name that a saved result can hold."""
    if isinstance(name, tuple):
        return tuple(map(_plain_name, name))
    name = name.item() if isinstance(name, np.generic) else name
    return name if isinstance(name, str | int | float) else str(name)


def _match(table: Points, columns: tuple[str, ...] | None, d: int) -> Floats:
    if table.values.shape[1] != d:
        raise InputError(f"The series has {table.values.shape[1]} columns, but most have {d}.")
    return pick_columns(table, columns, d)


def _attempt(function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except InputError as error:
        return error
