"""Quick, cautious tests that pick out the series on which a rule of the pipeline may bear.

They decide nothing: a series that they pick goes through the pipeline itself.
"""

import numpy as np

from unmix.engine.layout import weights_of
from unmix.families.family import Request
from unmix.families.measured import weighted_moments
from unmix.fitting import outliers
from unmix.fitting.many.choice import Choice, choose
from unmix.fitting.many.stack import Stack
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.draws import Stream
from unmix.numerics.student import squared_reach

_FEW_VALUES = 8
_MANY_TIES = 6  # the fewest that `read_ties` heeds, unless the series is very short
_ORDINARY_SIZE = 1e100
_NEARLY_DEPENDENT = 1e-8  # the least eigenvalue of a correlation matrix
_CAUTION = 0.75  # the share of a rule's distance at which it is consulted


def are_plain(stack: Stack, k: int) -> Bools:
    """Return which series are complete, finite and varied, without many ties or idle columns."""
    ordered, family = stack.ordered, stack.family
    least, lower, upper, greatest = (
        ordered[np.arange(len(ordered)), :, quarter * (stack.lengths - 1) // 4]
        for quarter in (0, 1, 3, 4)
    )
    is_usable = (least > -_ORDINARY_SIZE) & (greatest < _ORDINARY_SIZE)  # a gap leaves NaN last
    is_usable &= stack.distinct > (max(k, _FEW_VALUES) if family.is_continuous else k)
    is_usable &= (upper > lower + 1 / _ORDINARY_SIZE) | (not family.is_continuous)
    plain = np.asarray(is_usable.all(axis=1) & family.are_plain(stack.values))
    if family.reads_ties:
        run = min(_MANY_TIES, max(2, stack.lengths.min() // 10))
        plain &= ~(ordered[..., run - 1 :] == ordered[..., : 1 - run]).any(axis=(1, 2))
    if plain.any() and ordered.shape[1] > 1:
        own = stack.take(plain)
        covariances = weighted_moments(own.units.standard, own.weights[:, None])[1][:, 0]
        sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
        eigenvalues = np.linalg.eigvalsh(covariances / sds[:, :, None] / sds[:, None, :])
        plain[plain] = eigenvalues[:, 0] > _NEARLY_DEPENDENT
    return plain


def may_have_outliers(stack: Stack, choice: Choice, request: Request, stream: Stream) -> Bools:
    """Return which series have a row that is far out from a fit without their suspect rows."""
    scale, d = stack.scale, stack.values.shape[1]
    greatest = stack.ordered[np.arange(len(stack)), :, stack.lengths - 1]
    reach = np.maximum(greatest - scale.centre, scale.centre - stack.ordered[..., 0]) / scale.spread
    doubtful = reach.max(axis=1) > _CAUTION * outliers.EXTREME_SPREADS
    series = np.flatnonzero(~doubtful & np.isfinite(choice.bic))
    if not series.size:
        return doubtful
    suspects = _suspects(stack, series, choice.thetas[series])
    has_any = suspects.any(axis=1)
    series, suspects = series[has_any], suspects[has_any]
    can_refit = (stack.take(series).without(suspects).distinct > _FEW_VALUES).all(axis=1)
    doubtful[series[~can_refit]] = True
    series, suspects = series[can_refit], suspects[can_refit]
    if series.size:
        rest = stack.take(series).without(suspects)
        thetas = choose(rest, request, stream)[0].thetas
        distances = rest.units.score(rest.units.standardise(stack.values[series]), thetas)[0]
        nearest = _nearest(distances, weights_of(thetas) > 0)
        far = nearest > squared_reach(_CAUTION * outliers.OUTLIER_SDS, d)
        doubtful[series] = (far & suspects).any(axis=1)
    return doubtful


def _suspects(stack: Stack, series: Ints, thetas: Floats) -> Bools:
    """Return the rows that lie far from one M-step without the worst-fitting."""
    rows, weights = stack.units.standard[series], stack.weights[series]
    with np.errstate(divide="ignore"):
        joint = stack.units.score(rows, thetas)[1] + np.log(weights_of(thetas))[..., None]
    top = joint.max(axis=1)
    # Trimming by count takes out at least the weight that the rule does, unless weights are tiny.
    trimmed = np.ceil(outliers.TRIMMED_SHARE * stack.lengths[series]).astype(np.int64)
    limits = np.sort(np.where(weights > 0, top, np.inf))[np.arange(len(top)), trimmed - 1]
    responsibilities = (joint == top[:, None]) * (weights * (top > limits[:, None]))[:, None]
    distances = stack.units.score(rows, stack.units.estimate(rows, responsibilities))[0]
    nearest = _nearest(distances, responsibilities.sum(axis=2) > 2)
    return (weights > 0) & (nearest > squared_reach(outliers.SUSPECT_SDS, rows.shape[1]))


def _nearest(distances: Floats, is_used: Bools) -> Floats:
    distances[~is_used] = np.inf
    return distances.min(axis=1)
