"""A histogram."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from unmix.advice import spell
from unmix.data.arguments import check_positive
from unmix.data.points import as_points
from unmix.data.weights import check_frequencies
from unmix.errors import InputError
from unmix.numerics.arrays import Floats

_TOUCHING = 1e-6  # of a bin's width: ends computed from centres overlap by their rounding


@dataclass(frozen=True, init=False, eq=False)
class Bins:
    """Counts of the values in intervals (lower, upper].

    Parameters
    ----------
    lower, upper : array-like of shape (m,)
        The bins' ends, in any order. The outermost may be infinite. Bins may not overlap. What
        no bin covers counts as empty; if it was not recorded, pass ``truncated=`` to `fit`.
    counts : array-like of shape (m,)
        Frequencies, whose total is the sample size.
    total : float, optional
        The sample size, if the counts are proportions or percentages.
    """

    lower: Floats
    upper: Floats
    counts: Floats

    def __init__(
        self, lower: ArrayLike, upper: ArrayLike, counts: ArrayLike, total: float | None = None
    ) -> None:
        low, high = _check_ends("lower", lower), _check_ends("upper", upper)
        if len(low) != len(high):
            raise InputError(f"lower has {len(low)} values, but upper has {len(high)}.")
        if (empty := low >= high).any():
            i = empty.argmax()
            raise InputError(
                f"Bin {i} runs from {low[i]:g} to {high[i]:g}: upper must exceed lower."
            )
        frequencies = check_frequencies("counts", counts, len(low))
        if total is not None:
            frequencies = frequencies * (check_positive("total", total) / frequencies.sum())
        elif (frequencies % 1).any() and frequencies.max() < 1:
            raise InputError(
                f"The counts look like proportions. Give {spell(total=...)} the sample size."
            )
        order = np.argsort(low, kind="stable")
        _check_disjoint(low[order], high[order], order.tolist())
        vars(self).update(lower=low[order], upper=high[order], counts=frequencies[order])

    @classmethod
    def from_edges(cls, edges: ArrayLike, counts: ArrayLike, total: float | None = None) -> "Bins":
        """Build adjoining bins from m + 1 rising edges, as `numpy.histogram` returns them."""
        ends, n_bins = _check_ends("edges", edges), len(as_points(counts, "counts").values)
        if len(ends) != n_bins + 1:
            raise InputError(f"{n_bins} counts need {n_bins + 1} edges, not {len(ends)}.")
        return cls(ends[:-1], ends[1:], counts, total)

    @property
    def edges(self) -> Floats:
        """The finite ends, rising. Ends that touch are given once."""
        gaps = self.lower[1:] - self.upper[:-1] > _TOUCHING * _finite_widths(self.lower, self.upper)
        ends = np.sort(np.concatenate([self.lower, self.upper[:-1][gaps], self.upper[-1:]]))
        return ends[np.isfinite(ends)]

    @property
    def midpoints(self) -> Floats:
        """Each bin's middle. An open bin is taken to be as wide as its neighbour."""
        widths = np.diff(self.edges) if len(self.edges) > 1 else np.ones(1)
        lower = np.where(np.isinf(self.lower), self.upper - widths[0], self.lower)
        return (lower + np.where(np.isinf(self.upper), self.lower + widths[-1], self.upper)) / 2


def _check_ends(name: str, values: ArrayLike) -> Floats:
    table = as_points(values, name).values
    if table.shape[1] != 1:
        raise InputError(f"{name} must be a flat list, not of shape {table.shape}.")
    if np.isnan(table).any():
        raise InputError(f"{name}[{np.isnan(table).argmax()}] is missing. An open end is infinite.")
    return table[:, 0]


def _finite_widths(lower: Floats, upper: Floats) -> Floats:
    """The narrower width of each two neighbours, or zero if both are open."""
    widths = upper - lower
    return np.nan_to_num(np.minimum(widths[1:], widths[:-1]), posinf=0.0)


def _check_disjoint(lower: Floats, upper: Floats, numbers: list[int]) -> None:
    if (overlaps := upper[:-1] - lower[1:] > _TOUCHING * _finite_widths(lower, upper)).any():
        i = overlaps.argmax()
        raise InputError(
            f"Bins {numbers[i]} ({lower[i]:g} to {upper[i]:g}) and {numbers[i + 1]} "
            f"({lower[i + 1]:g} to {upper[i + 1]:g}) overlap."
        )
