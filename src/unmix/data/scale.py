"""Standard units, in which every fit runs, so that the user's units never matter."""

from dataclasses import dataclass

import numpy as np

from unmix.errors import InputError
from unmix.numerics.arrays import Bools, Floats, Ints

_ROWS_SEEN = 2048
_GOLDEN = (5**0.5 - 1) / 2
_TRIMMED = 0.025  # from each end: more than the outliers that may be set aside
_BLUR = 6 * np.finfo(np.float64).eps
_LEAST_SPREAD = 1e-140
_LEAST_STEP = 2e-13  # in standard units: float64 resolves nothing narrower


def evenly_spaced(n_rows: int, size: int = _ROWS_SEEN) -> Ints | slice:
    """Return so many evenly spread rows, in step with no period that the data may have."""
    if n_rows <= size:
        return slice(None)
    places = np.arange(size)
    turns = places * _GOLDEN
    return ((places + (turns - np.floor(turns))) * (n_rows / size)).astype(np.int64)


@dataclass(frozen=True)
class Scale:
    """Each column's centre and spread, which outliers do not sway, and its rounding step."""

    centre: Floats
    spread: Floats
    step: Floats  # the least gap between values

    @classmethod
    def of(cls, values: Floats, n_seen: int = _ROWS_SEEN) -> "Scale":
        """Return the scale of rows (n, d), in which NaN is missing and no column is constant."""
        measures = _measure(values[evenly_spaced(len(values), n_seen)])
        for column in np.flatnonzero(~(measures[1] > 0)):  # nearly constant, or nearly empty
            own = values[:, column]
            distinct = np.unique(own[~np.isnan(own)])
            measures[:, column] = np.nanmean(own), np.nanstd(own), np.diff(distinct).min()
        centre, spread, step = measures
        if (tiny := spread < _LEAST_SPREAD).any():
            raise InputError(f"Column {tiny.argmax()} varies too little to square. Rescale it.")
        return cls(centre, spread, np.maximum(step, _LEAST_STEP * spread))

    def standardise(self, values: Floats) -> Floats:
        return (values - self.centre) / self.spread


def in_order(values: Floats) -> Floats:
    """Return each column of (n, d) as a rising row of (d, n), with NaN last."""
    ordered = values.T.copy()
    ordered.sort()
    return ordered


def varying_columns(values: Floats) -> Bools:
    varies = (values[:64] != values[0]).any(axis=0)
    varies[~varies] = (values[:, ~varies] != values[0, ~varies]).any(axis=0)
    return varies


def measure_columns(values: Floats) -> Floats:
    """Return each column's centre and spread, (2, d), where a column may be constant."""
    measures = np.array([values[0], np.ones(values.shape[1])])
    if (varies := varying_columns(values)).any():
        scale = Scale.of(values if varies.all() else values[:, varies])
        measures[:, varies] = scale.centre, scale.spread
    return measures


def round_to(values: Floats, steps: Floats | float, origin: Floats | float) -> Floats:
    """Return the nearest points of the lattice through `origin`. A step of zero changes nothing."""
    with np.errstate(invalid="ignore", divide="ignore"):
        rounded = origin + np.rint((values - origin) / steps) * steps
    return np.where(np.greater(steps, 0), rounded, values)


def _measure(values: Floats) -> Floats:
    """Return each column's winsorised mean and sd, and its least gap."""
    ordered = in_order(values)
    gaps = ordered[:, 1:] - ordered[:, :-1]
    # Arithmetic leaves equal values a few bits apart, which is no rounding step.
    step = gaps.min(axis=1, initial=np.inf, where=gaps > _BLUR * np.abs(ordered[:, 1:]))
    unknown = np.isnan(ordered) if np.isnan(ordered[:, -1]).any() else np.zeros((1, 1), bool)
    counts = np.maximum(len(values) - np.count_nonzero(unknown, axis=1), 1)
    cut = np.where(counts > 4, np.ceil(_TRIMMED * counts), 0).astype(np.int64)
    columns = np.arange(len(ordered))
    low, high = ordered[columns, cut, None], ordered[columns, counts - 1 - cut, None]
    clipped = ordered.clip(low, high, out=ordered)
    clipped -= low
    np.copyto(clipped, 0.0, where=unknown)
    mean = clipped.sum(axis=1) / counts
    clipped -= mean[:, None]
    np.copyto(clipped, 0.0, where=unknown)
    variance = np.einsum("an,an->a", clipped, clipped) / counts
    return np.array([low[:, 0] + mean, np.sqrt(variance), np.where(step < np.inf, step, 0.0)])
