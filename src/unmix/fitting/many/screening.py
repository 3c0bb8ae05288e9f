"""Quick, cautious tests that pick out the series on which a rule of a single fit may bear.

They decide nothing: a series that they pick is judged by the rule itself.
"""

import numpy as np

from unmix.families.rule import STRAY_SDS
from unmix.fitting import strays
from unmix.fitting.gaussian.request import Request
from unmix.fitting.many.choice import Choice, choose
from unmix.fitting.many.stack import Stack
from unmix.numerics.arrays import Bools, Floats
from unmix.numerics.draws import Stream

_FEW_VALUES = 8
_MANY_TIES = 20
_ORDINARY_SIZE = 1e100
_NEARLY_DEPENDENT = 1e-8  # the least eigenvalue of a correlation matrix
_EXTREME_SPREADS = 100.0
_CAUTION = 0.75  # the share of a rule's distance at which it is consulted


def are_plain(stack: Stack, k: int) -> Bools:
    """Whether each series is complete, finite, varied, and without pile-ups or idle columns."""
    ordered, lengths = stack.ordered, np.count_nonzero(stack.weights, axis=1)
    d = ordered.shape[1]
    least, lower, upper, greatest = (
        ordered[np.arange(len(ordered)), :, quarter * (lengths - 1) // 4]
        for quarter in (0, 1, 3, 4)
    )
    is_usable = (least > -_ORDINARY_SIZE) & (greatest < _ORDINARY_SIZE)  # a gap leaves NaN last
    is_usable &= (upper > lower + 1 / _ORDINARY_SIZE) & (stack.distinct > max(k, _FEW_VALUES))
    plain = np.asarray(is_usable.all(axis=1))
    if d == 1:
        ties = ordered[:, 0, _MANY_TIES - 1 :] == ordered[:, 0, : 1 - _MANY_TIES]
        return plain & ~ties.any(axis=1)
    if plain.any():
        own = stack.take(plain)
        covariances = _moments(own.standard, own.weights[:, None])[1][:, 0]
        sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
        eigenvalues = np.linalg.eigvalsh(covariances / sds[:, :, None] / sds[:, None, :])
        plain[plain] = eigenvalues[:, 0] > _NEARLY_DEPENDENT
    return plain


def may_have_strays(stack: Stack, choice: Choice, request: Request, stream: Stream) -> Bools:
    """Whether a fit without a series' suspect rows leaves any of them far out."""
    d = stack.values.shape[1]
    doubtful = np.abs(stack.standard).max(axis=(1, 2)) > _EXTREME_SPREADS
    series = np.flatnonzero(~doubtful & np.isfinite(choice.bic))
    suspects = _suspects(stack.standard[series], stack.weights[series], choice.take(series))
    has_any = suspects.any(axis=1)
    series, suspects = series[has_any], suspects[has_any]
    can_refit = (stack.take(series).without(suspects).distinct > _FEW_VALUES).all(axis=1)
    doubtful[series[~can_refit]] = True
    series, suspects = series[can_refit], suspects[can_refit]
    if series.size:
        rest = stack.take(series).without(suspects)
        refit, rows = choose(rest, request, stream), rest.standardise(stack.values[series])
        nearest = _distances(rows, refit.weights, refit.means, refit.covariances)[0].min(axis=1)
        far = nearest > strays.squared_reach(_CAUTION * STRAY_SDS, d)
        doubtful[series] = (far & suspects).any(axis=1)
    return doubtful


def _suspects(rows: Floats, weights: Floats, choice: Choice) -> Bools:
    """The rows that lie far from one M-step without the worst-fitting."""
    distances, heights = _distances(rows, choice.weights, choice.means, choice.covariances)
    joint = heights[..., None] - 0.5 * distances
    top = joint.max(axis=1)
    # Trimming by count takes out at least the weight that the rule does, unless weights are tiny.
    trimmed = np.ceil(strays.TRIMMED_SHARE * np.count_nonzero(weights, axis=1)).astype(np.int64)
    limits = np.sort(np.where(weights > 0, top, np.inf))[np.arange(len(top)), trimmed - 1]
    pulls = (joint == top[:, None]) * (weights * (top > limits[:, None]))[:, None]
    is_alive = pulls.sum(axis=2) > 2
    nearest = _distances(rows, is_alive * 1.0, *_moments(rows, pulls))[0].min(axis=1)
    return (weights > 0) & (nearest > strays.squared_reach(strays.SUSPECT_SDS, rows.shape[1]))


def _moments(rows: Floats, pulls: Floats) -> tuple[Floats, Floats]:
    """Means and covariances, from rows (series, d, n) and their pulls (series, k, n)."""
    counts = np.maximum(pulls.sum(axis=2), 1e-300)[..., None]
    means = pulls @ rows.mT / counts
    centred = rows[:, None] - means[..., None]
    return means, (centred * pulls[:, :, None]) @ centred.mT / counts[..., None]


def _distances(
    rows: Floats, weights: Floats, means: Floats, covariances: Floats
) -> tuple[Floats, Floats]:
    """Squared distances (series, k, n), infinite from an unused place; and peak log-densities."""
    variances, axes = np.linalg.eigh(covariances)
    variances = np.maximum(variances, 1e-30)
    whiteners = axes / np.sqrt(variances)[..., None, :]
    white = np.einsum("skab,skan->skbn", whiteners, rows[:, None] - means[..., None])
    distances = np.einsum("skan,skan->skn", white, white)
    distances[weights == 0] = np.inf
    return distances, np.log(np.maximum(weights, 1e-300)) - 0.5 * np.log(variances).sum(axis=2)
