"""The distribution of some columns, given the values of others."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from unmix.advice import quoted
from unmix.errors import InputError
from unmix.numerics.arrays import Floats


def find_columns(wanted: Iterable[Any], names: Sequence[str] | None, count: int) -> list[int]:
    """Return the places of distinct columns that are given by name, or by number from 0."""
    places = []
    for column in wanted:
        if names and column in names:
            places.append(names.index(column))
        elif isinstance(column, Integral) and -count <= int(column) < count:
            places.append(int(column) % count)
        else:
            known = quoted(names) if names else f"numbered 0 to {count - 1}"
            raise InputError(f"There is no column {column!r}. The columns are {known}.")
    if len(set(places)) < len(places):
        raise InputError(f"A column is named twice in {wanted!r}.")
    return places


def read_given(values: Any, names: Sequence[str] | None, count: int) -> dict[int, Any]:
    """Return the known values by column, from a dict, a series, or one row that has gaps."""
    import pandas as pd

    if isinstance(values, pd.DataFrame) and len(values) == 1:
        values = values.iloc[0]
    if isinstance(values, Mapping | pd.Series):
        keys, cells = list(values.keys()), [values[key] for key in values.keys()]  # noqa: SIM118
    else:
        keys, cells = list(range(count)), list(np.array(values, dtype=object).ravel())
    if len(cells) != len(keys) or any(map(np.ndim, cells)):
        raise InputError(
            f"given takes one value for some columns: a dict, or a row of {count} with NaN for "
            "those that are unknown."
        )
    pairs = zip(find_columns(keys, names, count), cells, strict=True)
    given = {column: cell for column, cell in pairs if not pd.isna(cell)}
    if not 0 < len(given) < count:
        raise InputError("given needs the values of some columns, and others left unknown.")
    return dict(sorted(given.items()))


def updated_weights(weights: Floats, log_densities: Floats) -> Floats:
    """Return each component's probability, once a row is seen to have these log-densities."""
    with np.errstate(divide="ignore"):
        joint = np.log(weights) + log_densities
    if not np.isfinite(joint.max()):
        raise InputError("No component can give those values.")
    shares = np.exp(joint - joint.max())
    return shares / shares.sum()


def condition(
    means: Floats, covariances: Floats, known: Sequence[int], values: Floats
) -> tuple[Floats, Floats]:
    """Return Gaussians' means and covariances in the other columns, given the known ones'."""
    rest = np.setdiff1d(np.arange(means.shape[1]), known)
    between = covariances[:, known][:, :, rest]
    slopes = np.linalg.solve(covariances[:, known][:, :, known], between)
    left = covariances[:, rest][:, :, rest] - between.mT @ slopes
    shifts = np.einsum("ja,jab->jb", values - means[:, known], slopes)
    return means[:, rest] + shifts, (left + left.mT) / 2
