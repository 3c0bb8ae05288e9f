"""The choice of a family for a stack: plain cases are settled side by side, and the rest alone."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from unmix.engine.criteria import bic_penalty
from unmix.engine.layout import weights_of
from unmix.families.family import Request
from unmix.families.registry import family_named
from unmix.fitting.many.choice import Choice, choose
from unmix.fitting.many.climbs import Climbs
from unmix.fitting.many.stack import Stack
from unmix.fitting.many.windows import DOUBTFUL, surprise_of
from unmix.fitting.shapes.cells import SCORES
from unmix.fitting.shapes.contest import SURCHARGE
from unmix.fitting.shapes.misfit import CHANCE, chance_of_misfit
from unmix.fitting.shapes.populations import BLENDED, FEW_ROWS
from unmix.fitting.shapes.separation import BEYOND_DOUBT
from unmix.mixing.constant import ConstantWeights
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.draws import Stream

# A series that is fitted alone takes a hundred times as long, so fewer are by chance than in `fit`.
_RARE_CHANCE = 0.001
_SKEWED = ("lognormal", "gamma", "weibull", "beta", "skew-normal")
_TRIED_DEGREES = 3.0, 7.0  # of freedom


class Settled(NamedTuple):
    """Some series of a stack, whose components are all of one other family."""

    series: Ints
    stack: Stack
    choice: Choice
    evidence: Floats


def review(
    stack: Stack, gaussians: Choice, request: Request, stream: Stream
) -> tuple[list[Settled], Bools]:
    """Return the series that another family explains best, and which must be fitted alone."""
    is_open = len(request.first_counts) > 1
    chances, separations = np.ones(len(stack)), np.full(len(stack), np.inf)
    is_fitted = np.isfinite(gaussians.bic)
    for k in np.unique(gaussians.n_components[is_fitted]).tolist():
        series = np.flatnonzero(is_fitted & (gaussians.n_components == k))
        arrays = {
            name: own[series, :k] for name, own in stack.units.parameters(gaussians.thetas).items()
        }
        weights, sizes = weights_of(gaussians.thetas)[series, :k], gaussians.n_parameters[series]
        chances[series] = _chances_of_misfit(stack, series, weights, sizes, **arrays)
        if is_open and k > 1:
            has_few = weights.min(axis=1) * stack.totals[series] < FEW_ROWS
            separations[series] = np.where(has_few, 0.0, _least_separations(**arrays))

    is_misfit = chances < _RARE_CHANCE
    if stack.values.shape[1] > 1:
        return [], is_misfit | (separations < BEYOND_DOUBT)
    if not is_open:
        return _with_stated_count(stack, gaussians, chances < CHANCE, request, stream)
    # Beside a third component, no rival of one group can show that a near pair is one.
    least = np.where(gaussians.n_components > 2, BEYOND_DOUBT, BLENDED)
    doubtful, settled = is_misfit | (separations < least), []
    if 1 in request.first_counts:
        tried = is_misfit | (separations < BEYOND_DOUBT)
        rivals = [Request(family_named(name, "tied", 1), (1,)) for name in _SKEWED]
        settled = _contest(stack, gaussians.bic - SURCHARGE, tried, rivals, stream)
    for series, rival, choice, evidence in settled:
        doubtful[series] = ~(surprise_of(rival, np.arange(len(series)), choice.thetas) < DOUBTFUL)
        evidence[:] = choice.bic + _change_of_units(stack, series, rival) - gaussians.bic[series]
    return settled, doubtful


def _with_stated_count(
    stack: Stack, gaussians: Choice, tried: Bools, request: Request, stream: Stream
) -> tuple[list[Settled], Bools]:
    """As `review`. Degrees of freedom cannot be estimated side by side, so long tails go alone."""
    names = (*_SKEWED, "flat-topped")
    rivals = [Request(family_named(name, None, 1), request.counts) for name in names]
    bars = gaussians.bic - SURCHARGE
    settled = _contest(stack, bars, tried, rivals, stream)  # so tails must beat the winners too
    has_tails, series = np.zeros(len(stack), bool), np.flatnonzero(tried)
    for variant in request.family.variants if series.size else ():
        plain = ConstantWeights(stack.units.components(request.first_counts[0], variant))
        penalty = bic_penalty(plain.n_parameters + 1, stack.totals[series])
        least = (penalty - bars[series] - SURCHARGE) / 2
        for degrees in _TRIED_DEGREES:
            climbs = Climbs(stack, series, plain.with_components(degrees=degrees), stream, least)
            has_tails[series] |= climbs.first([gaussians.thetas]).logliks > least
    return settled, has_tails


def _contest(
    stack: Stack, bars: Floats, tried: Bools, rivals: list[Request], stream: Stream
) -> list[Settled]:
    """Return, family by family, the series whose BIC it brings under the bar, which then falls."""
    settled = []
    for request in rivals if tried.any() else ():
        family: Any = request.family
        if (series := np.flatnonzero(tried & family.are_plain(stack.values))).size:
            rival = Stack(family, stack.values[series], stack.weights[series])
            shift = _change_of_units(stack, series, rival)
            choice, evidence = choose(rival, request, stream, bars[series] - shift)
            bic = choice.bic + shift
            if (wins := bic < bars[series]).any():
                bars[series[wins]] = bic[wins]
                own = rival.take(wins), choice.take(wins), evidence[wins]
                settled.append(Settled(series[wins], *own))
    return settled


def _change_of_units(stack: Stack, series: Ints, rival: Stack) -> Floats:
    """Return what brings a BIC in the rival's standard units to those of the stack."""
    return 2 * rival.totals * (rival.units.log_volumes - stack.units.log_volumes[series])


def _chances_of_misfit(
    stack: Stack, series: Ints, weights: Floats, sizes: Ints, means: Floats, covariances: Floats
) -> Floats:
    """Return each series' p-value, for the column that its Gaussians' margin fits worst."""
    (m, k, d), chances = means.shape, []
    sds, ends = np.sqrt(covariances.diagonal(axis1=2, axis2=3)), np.full((m, 1), np.inf)
    for a in range(d):
        quantiles = means[:, None, :, a] + sds[:, None, :, a] * SCORES[:, None]
        edges = np.hstack([-ends, np.sort(quantiles.reshape(m, -1)), ends])
        is_below = stack.values[series, a, None] < edges[..., None]
        counts = np.diff(np.einsum("men,mn->me", is_below, stack.weights[series]))
        z = (edges[..., None] - means[:, None, :, a]) / sds[:, None, :, a]
        chances.append(chance_of_misfit(z, counts, weights, sizes if d == 1 else 2 * k - 1))
    return d * np.min(chances, axis=0)


def _least_separations(means: Floats, covariances: Floats) -> Floats:
    """Return how many pooled sds apart each series' nearest two components are."""
    first, second = np.transpose([*itertools.combinations(range(means.shape[1]), 2)])
    gaps = (means[:, first] - means[:, second])[..., None]
    pooled = (covariances[:, first] + covariances[:, second]) / 2
    return np.sqrt((gaps * np.linalg.solve(pooled, gaps)).sum(axis=(2, 3)).min(axis=1))
