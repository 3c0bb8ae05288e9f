"""The difference of one-dimensional Gaussian mixtures: its crossings, area and moments."""

from typing import NamedTuple

import numpy as np

from unmix.limits import MAX_MOMENT_ORDER
from unmix.mixtures.gaussian_moments import gaussian_moments
from unmix.numerics.arrays import Floats
from unmix.numerics.threads import spans

_EPSILON = np.finfo(np.float64).eps
_AROUND_A_MEAN = np.linspace(-8, 8, 129)
_AROUND_A_MEETING = np.array([-3.0, -1.0, -0.3, 0.0, 0.3, 1.0, 3.0])


class SignedSum(NamedTuple):
    """The sum of ``weights[i] * N(means[i], variances[i])``, with weights of either sign."""

    weights: Floats
    means: Floats
    variances: Floats

    def merged(self) -> "SignedSum":
        """Add up the terms that share a mean and a variance, and drop those that cancel."""
        shapes, which = np.unique([self.means, self.variances], axis=1, return_inverse=True)
        totals = np.bincount(which, self.weights).astype(np.float64)
        kept = np.abs(totals) > 4 * _EPSILON * np.bincount(which, np.abs(self.weights))
        return SignedSum(totals[kept], *shapes[:, kept])

    def balance(self, x: Floats) -> tuple[Floats, Floats]:
        """Return log(positive terms / negative terms), and the rounding error in it.

        It has the sum's sign, but does not underflow far out.
        """
        heights = np.log(np.abs(self.weights)) - np.log(self.variances) / 2
        logs = heights - np.square(x[..., None] - self.means) / (2 * self.variances)
        above, below = (
            np.logaddexp.reduce(logs[..., side], axis=-1)
            for side in (self.weights > 0, self.weights < 0)
        )
        return above - below, 4 * _EPSILON * (np.abs(above) + np.abs(heights).max() + 2)


def sign_changes(terms: SignedSum) -> tuple[Floats, float]:
    """Return the crossings in order, and the sign right of the last (0 if the sum vanishes).

    A crossing counts only if the sum clears its rounding error on both sides, so none is spurious.
    """
    from scipy.optimize.elementwise import find_root

    terms = terms.merged()
    if len(set(terms.weights > 0)) < 2:
        return np.empty(0), float(np.sign(terms.weights.sum()))
    # Standard units, by an exact shift and a power of two: nearly equal terms keep their digits.
    unit = 2.0 ** np.round(np.log2(terms.variances.max()) / 2)
    origin = terms.means[0] if np.ptp(terms.means) < abs(terms.means[0]) / 2 else 0.0
    terms = SignedSum(terms.weights, (terms.means - origin) / unit, terms.variances / unit**2)
    grid, values = _clear_of_rounding(terms, _landmarks(terms))
    grid, values = _clear_of_rounding(terms, np.union1d(grid, _dips(terms, grid, values)))
    if not len(grid):
        return np.empty(0), 0.0
    before = np.flatnonzero(np.diff(values > 0))
    roots = find_root(
        lambda x: terms.balance(x)[0],
        (grid[before], grid[before + 1]),
        tolerances={"xatol": _EPSILON * np.sqrt(terms.variances.min())},
    )
    return origin + unit * roots.x, float(np.sign(values[-1]))


def total_variation(cdf_gaps: Floats) -> float:
    """Return half the area between two densities, given their CDFs' gap at each crossing."""
    return min(float(np.abs(np.diff(cdf_gaps, prepend=0, append=0)).sum() / 2), 1.0)


def first_nonzero_moment(difference: SignedSum, tolerance: float) -> int | None:
    """Return the first order at which two mixtures' standardised moments differ, if any does.

    With m components between them, distinct mixtures must have differed by order 2m - 2.
    """
    weights, means, variances = difference
    shares = np.abs(weights) / 2
    offsets = means - shares @ means
    variance = shares @ (offsets**2 + variances)
    order = min(2 * len(weights) - 2, MAX_MOMENT_ORDER)
    with np.errstate(over="ignore", invalid="ignore"):  # a moment that overflows is passed over
        moments = gaussian_moments(offsets / np.sqrt(variance), variances / variance, order)
        rounding = 1e-12 * (np.abs(moments) @ shares)
        differing = np.flatnonzero(np.abs(moments @ weights) > tolerance + rounding)
    return int(differing[0]) if len(differing) else None


def _clear_of_rounding(terms: SignedSum, grid: Floats) -> tuple[Floats, Floats]:
    """Return the points at which the sign is certain, and the balance there."""
    values, errors = np.hstack([terms.balance(grid[span]) for span in spans(len(grid), 4096)])
    is_certain = np.abs(values) > errors
    return grid[is_certain], values[is_certain]


def _landmarks(terms: SignedSum) -> Floats:
    """Return a grid that is fine near each mean and near each point where two terms are equal.

    Elsewhere one term outweighs the rest, and the sign cannot change.
    """
    weights, means, variances = terms
    heights = np.log(np.abs(weights)) - np.log(variances) / 2
    i, j = np.triu_indices(len(weights), 1)
    # The log of term i over term j is a*u**2 + b*u + c, where u = x - means[i].
    gaps = means[j] - means[i]
    a = (variances[i] - variances[j]) / (2 * variances[i] * variances[j])
    b, c = -gaps / variances[j], heights[i] - heights[j] + gaps**2 / (2 * variances[j])
    with np.errstate(all="ignore"):  # terms that never meet give NaN or infinity, dropped below
        slopes = np.sqrt(b**2 - 4 * a * c)
        q = -(b + np.copysign(slopes, b)) / 2
        meetings = means[i] + np.array([q / a, c / q])
        near_meetings = meetings[..., None] + _AROUND_A_MEETING / slopes[:, None]
    near_means = means[:, None] + np.sqrt(variances)[:, None] * _AROUND_A_MEAN
    grid = np.r_[near_means.ravel(), near_meetings[np.abs(near_meetings) < 1e100]]
    far = np.arcsinh(100 * np.abs(grid).max())
    grid = np.unique(np.r_[grid, np.sinh(np.linspace(-far, far, 801))])
    # Between points that nearly coincide, rounding alone would make dips.
    return grid[np.diff(grid, prepend=-np.inf) > 1e-6 * np.sqrt(variances.min())]


def _dips(terms: SignedSum, grid: Floats, values: Floats) -> Floats:
    """Return the bottom of each dip towards zero, where a close pair of crossings may hide."""
    from scipy.optimize.elementwise import find_minimum

    sizes, signs = np.abs(values), np.sign(values)
    is_lowest = (sizes[1:-1] < sizes[:-2]) & (sizes[1:-1] <= sizes[2:])
    at = 1 + np.flatnonzero(is_lowest & (signs[:-2] == signs[1:-1]) & (signs[2:] == signs[1:-1]))
    if not len(at):
        return np.empty(0)
    bracket = grid[at - 1], grid[at], grid[at + 1]
    found = find_minimum(lambda x, sign: sign * terms.balance(x)[0], bracket, args=(signs[at],))
    return found.x[np.isfinite(found.x)]
