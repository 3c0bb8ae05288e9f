"""Solve the moment equations of k free components by least squares, from many starts at once."""

from collections.abc import Sequence

import numpy as np

from unmix.mixtures.gaussian_moments import gaussian_moments
from unmix.moments.hermite import differentiate
from unmix.moments.standardised import Components, Standardised
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.marquardt import least_squares

_FLOOR = 1e-13  # under weights and variances, which the equations may drive towards zero


def solve_equations(
    target: Standardised, starts: Sequence[Components], metric: Floats, steps: int
) -> list[tuple[float, Components]]:
    """Return each start's end with its squared distance from the target, nearest first.

    ``metric`` weighs the errors in the means of He_0, He_1, ..., and its size sets how many count.
    """
    order = len(metric) - 1
    wanted = target.hermite(order)

    def model(points: Floats, rows: Ints) -> tuple[Floats, Floats]:
        weights, means, variances = _unpack(points)
        own = gaussian_moments(means, variances - 1, order)
        mixed = (own * weights).sum(axis=2)
        slopes = differentiate(own) * weights
        # By the heat equation, a derivative in the variance is half the second in the mean.
        columns = (own - mixed[..., None]) * weights, slopes, differentiate(slopes) * variances / 2
        return (mixed.T - wanted) @ metric.T, metric @ np.concat(columns, axis=2).swapaxes(0, 1)

    packed = np.array([np.r_[np.log(w), m, np.log(v)] for w, m, v in starts])
    # Rounding ends the descent for exact moments; for a sample, a gain too small to matter does.
    tolerance, enough = (1e-5, 1e-6 / target.count) if target.is_sample else (1e-9, 1e-30)
    points, costs = least_squares(model, packed, steps=steps, tolerance=tolerance, enough=enough)
    ends = np.stack(_unpack(points), axis=1)
    return [(float(costs[row]), Components(*ends[row])) for row in np.argsort(costs, kind="stable")]


def is_same(first: Components, second: Components, tolerance: float) -> bool:
    """Say whether each component of either mixture has a near twin in the other."""
    gaps = np.abs(np.array(first)[:, :, None] - np.array(second)[:, None, :]).max(axis=0)
    return bool(max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < tolerance)


def distinct(solutions: Sequence[Components], tolerance: float) -> list[Components]:
    """Keep the first of each set of solutions that are the same."""
    kept: list[Components] = []
    for solution in solutions:
        if not any(is_same(solution, other, tolerance) for other in kept):
            kept.append(solution)
    return kept


def _unpack(points: Floats) -> tuple[Floats, Floats, Floats]:
    """Read rows of log weights, means and log variances."""
    logits, means, log_variances = points.reshape(len(points), 3, -1).swapaxes(0, 1)
    weights = np.maximum(np.exp(logits - logits.max(axis=1, keepdims=True)), _FLOOR)
    variances = np.maximum(np.exp(log_variances), _FLOOR)
    return weights / weights.sum(axis=1, keepdims=True), means, variances
