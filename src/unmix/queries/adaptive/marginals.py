"""Each coefficient's own posterior, in the user's units."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from unmix.numerics.arrays import Bools, Floats
from unmix.queries.adaptive.response import Response
from unmix.queries.adaptive.strays import signals_of
from unmix.queries.adaptive.tracker import Tracker
from unmix.sparse.model import Trace

_CURVE_ERROR = 0.01  # of the scale, since no instrument follows the curve's formula exactly
_POOLING_LEVEL = 0.02  # chance that equal baselines are kept apart
_LEFT_OUT, _CERTAIN = 0.15, 0.99  # inclusion probabilities
_BATCHES = 3
_LEAST_DRAWS = 20  # in which a coefficient is not zero, for their spread to be believed


class Marginals(NamedTuple):
    """For k vectors of p features. A coefficient is zero, or Gaussian: its slab."""

    units: Floats  # (k, p) what a coefficient of 1 in the space's units is in the user's
    inclusion: Floats  # (k, p)
    slab_mean: Floats  # (k, p)
    slab_sd: Floats  # (k, p)
    intercept: Floats  # (k,)
    intercept_se: Floats  # (k,)
    noise_unit: float


def lasting_error(response: Response, misfit: float) -> float:
    """Return the relative error of the vectors' lengths that no further replies would lower."""
    return float(np.hypot(_CURVE_ERROR if response.curve else 0.0, 2 * misfit))


def vectors_of(tracker: Tracker, trace: Trace, rng: np.random.Generator) -> tuple[Trace, Floats]:
    """Return the trace of the reported vectors alone, and the draws of their baselines.

    The sampler takes the signal's scale as known. Here the draws get its uncertainty, or, if only
    directions can be known, lose their differences in length.
    """
    response, kept = tracker.response, tracker.reported(trace)
    if response.is_limited:
        trace = _as_observed(tracker, trace)
    draws = trace.draws[:, kept]
    draws[..., 0] *= response.has_baseline
    if response.is_directional:
        lengths = np.linalg.norm(draws[..., 1:], axis=2, keepdims=True)
        usual = np.linalg.norm(trace.coef[kept, 1:], axis=1, keepdims=True)
        draws *= np.divide(usual, lengths, out=np.ones_like(lengths), where=lengths > 0)
    else:
        findings = tracker.findings
        doubt = response.curve.scale_error if response.curve else findings.shortening
        if error := np.hypot(lasting_error(response, findings.misfit), doubt):
            shifts = error * rng.standard_normal((len(draws), 1, 1))
            draws *= 1 + shifts - shifts.mean()
    coef = trace.coef[kept]
    if response.is_limited:
        _allow_for_slow_mixing(draws, trace.inclusion[kept] > _CERTAIN)
    if response.has_baseline and not response.is_directional:
        coef += _pool_baselines(draws, trace.inclusion[kept] > _CERTAIN)
    by_feature = ("inclusion", "pull", "squared_pull", "precision")
    vectors = trace._replace(
        draws=draws[..., 1:],
        coef=coef[:, 1:],
        membership=trace.membership[:, kept],
        variances=trace.variances[kept],
        **{name: getattr(trace, name)[kept, 1:] for name in by_feature},
    )
    return vectors, draws[..., 0] + tracker.centre


def _as_observed(tracker: Tracker, trace: Trace) -> Trace:
    """Return the trace with the precisions that the replies give of the features left out.

    The sampler's own are those that the signals would give, were none cut off.
    """
    rows, noise = tracker.posterior.rows, np.sqrt(trace.variances)
    uncut = tracker.response.uncut(signals_of(rows, trace) + tracker.centre, noise, noise)
    weights = (trace.membership**2 * uncut / trace.variances).T
    sums = weights @ rows.x
    observed = weights @ rows.x**2 - sums**2 / (weights.sum(axis=1, keepdims=True) + 1e-300)
    least = trace.precision * min(_BATCHES / len(trace.draws), 1)  # the pulls' Monte Carlo error
    is_out = trace.inclusion < _LEFT_OUT
    return trace._replace(
        precision=np.where(is_out, observed.clip(least, trace.precision), trace.precision),
        squared_pull=np.where(is_out, trace.pull**2, trace.squared_pull),
    )


def _allow_for_slow_mixing(draws: Floats, certain: Bools) -> None:
    """Spread the draws by twice the Monte Carlo variance of their mean, from batch means.

    Once, since draws that are alike vary too little, and once for the error of the mean itself.
    """
    means = draws[:, certain].mean(axis=0)
    deviations = draws[:, certain] - means
    batches = [batch.mean(axis=0) for batch in np.array_split(deviations, _BATCHES)]
    shares = np.var(batches, axis=0, ddof=1) / _BATCHES / (deviations.var(axis=0) + 1e-300)
    draws[:, certain] = means + deviations * np.sqrt(1 + 2 * shares)


def _pool_baselines(draws: Floats, certain: Bools) -> Floats:
    """Condition the draws on one baseline for all, if they allow it. Return their mean change.

    Most instruments have only one. Where the queries do not average zero, as in pools, what each
    vector's replies say of it sharpens the other vectors.
    """
    gaps, change = draws[:, 1:, 0] - draws[:, :1, 0], np.zeros(draws.shape[1:])
    if not 0 < gaps.shape[1] < len(gaps) / 10:
        return change
    mean, inverse = gaps.mean(axis=0), np.linalg.pinv(gaps - gaps.mean(axis=0))
    if len(gaps) * np.square(mean @ inverse).sum() < chdtri(len(mean), _POOLING_LEVEL):
        slopes = inverse @ draws[:, certain]
        draws[:, certain] -= gaps @ slopes
        change[certain] = -mean @ slopes
    return change


def marginals_of(tracker: Tracker, trace: Trace, baselines: Floats) -> Marginals:
    """Return the marginals of what `vectors_of` returned."""
    precision = trace.precision + 1 / tracker.posterior.chain.slab[0]
    mean, sd = trace.pull / precision, precision**-0.5
    counts = np.count_nonzero(trace.draws, axis=0)
    drawn = counts >= _LEAST_DRAWS
    draws = trace.draws[:, drawn]
    mean[drawn] = draws.sum(axis=0) / counts[drawn]
    squares = np.square(draws - mean[drawn]).sum(axis=0, where=draws != 0)
    sd[drawn] = np.maximum(sd[drawn], np.sqrt(squares / counts[drawn]))

    intercepts = baselines - trace.draws @ (tracker.origin / tracker.space.spread)
    lengths = np.ones(len(mean))
    if tracker.response.is_directional:
        intercepts -= tracker.centre
        found = np.where(trace.inclusion > 0.5, trace.coef, 0.0) / tracker.space.spread
        lengths = np.where(found.any(axis=1), np.linalg.norm(found, axis=1), 1.0)
    units = 1 / np.outer(lengths, tracker.space.spread)
    return Marginals(
        units=units,
        inclusion=trace.inclusion,
        slab_mean=mean * units,
        slab_sd=sd * units,
        intercept=intercepts.mean(axis=0) / lengths,
        intercept_se=intercepts.std(axis=0) / lengths,
        noise_unit=float(1 / lengths.mean()),
    )
