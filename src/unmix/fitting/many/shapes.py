"""The choice of a family for a stack: plain cases are settled side by side, and the rest alone."""

import itertools
from typing import NamedTuple

import numpy as np

from unmix.engine.layout import weights_of
from unmix.families.family import Request
from unmix.families.registry import family_named
from unmix.fitting.many.choice import Choice, choose
from unmix.fitting.many.stack import Stack
from unmix.fitting.many.windows import DOUBTFUL, surprise_of
from unmix.fitting.shapes.cells import SCORES
from unmix.fitting.shapes.contest import SURCHARGE
from unmix.fitting.shapes.misfit import chance_of_misfit
from unmix.fitting.shapes.populations import BLENDED, FEW_ROWS
from unmix.fitting.shapes.separation import BEYOND_DOUBT
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.draws import Stream

# A series that is fitted alone takes a hundred times as long, so fewer are by chance than in `fit`.
_CHANCE = 0.001
_SINGLE_RIVALS = ("lognormal", "gamma", "weibull", "beta", "skew-normal")


class Settled(NamedTuple):
    """Some series of a stack, with one component of the same family each."""

    series: Ints
    stack: Stack
    choice: Choice
    lead: Floats  # in BIC, over the Gaussians


def review(
    stack: Stack, gaussians: Choice, request: Request, stream: Stream
) -> tuple[list[Settled], Bools]:
    """Return the series that one skewed group explains best, and which others are in doubt."""
    is_fitted = np.isfinite(gaussians.bic)
    is_misfit, separations = np.zeros(len(stack), bool), np.full(len(stack), np.inf)
    for k in np.unique(gaussians.n_components[is_fitted]).tolist():
        series = np.flatnonzero(is_fitted & (gaussians.n_components == k))
        arrays = {
            name: own[series, :k] for name, own in stack.units.parameters(gaussians.thetas).items()
        }
        weights = weights_of(gaussians.thetas)[series, :k]
        is_misfit[series] = _are_misfit(
            stack, series, weights, gaussians.n_parameters[series], **arrays
        )
        if len(request.first_counts) > 1 and k > 1:
            has_few = weights.min(axis=1) * stack.totals[series] < FEW_ROWS
            separations[series] = np.where(has_few, 0.0, _least_separations(**arrays))

    if stack.values.shape[1] > 1:
        return [], is_misfit | (separations < BEYOND_DOUBT)
    doubtful, settled = is_misfit | (separations < BLENDED), []
    if 1 in request.first_counts:
        settled = _single_rivals(stack, gaussians, is_misfit | (separations < BEYOND_DOUBT), stream)
    for series, rival, choice, _ in settled:
        own = np.arange(len(series))
        doubtful[series] = ~(surprise_of(rival, own, choice.thetas) < DOUBTFUL)
    return settled, doubtful


def _single_rivals(stack: Stack, gaussians: Choice, tried: Bools, stream: Stream) -> list[Settled]:
    """Return, family by family, the series on which its one component is the best so far."""
    lowest, settled = gaussians.bic - SURCHARGE, []
    for name in _SINGLE_RIVALS if tried.any() else ():
        family = family_named(name, "tied", 1)
        if (series := np.flatnonzero(tried & family.are_plain(stack.values))).size:
            rival = Stack(family, stack.values[series], stack.weights[series])
            choice = choose(rival, Request(family, (1,)), stream)[0]
            bic = choice.bic + 2 * rival.totals * (
                rival.units.log_volumes - stack.units.log_volumes[series]
            )
            if (wins := bic < lowest[series]).any():
                lowest[series[wins]] = bic[wins]
                lead = (gaussians.bic[series] - bic)[wins]
                settled.append(Settled(series[wins], rival.take(wins), choice.take(wins), lead))
    return settled


def _are_misfit(
    stack: Stack, series: Ints, weights: Floats, sizes: Ints, means: Floats, covariances: Floats
) -> Bools:
    """Return which series have a column that their Gaussians' margin plainly fails to fit."""
    (m, k, d), chances = means.shape, []
    sds, ends = np.sqrt(covariances.diagonal(axis1=2, axis2=3)), np.full((m, 1), np.inf)
    for a in range(d):
        quantiles = means[:, None, :, a] + sds[:, None, :, a] * SCORES[::2, None]
        edges = np.hstack([-ends, np.sort(quantiles.reshape(m, -1)), ends])
        is_below = stack.values[series, a, None] < edges[..., None]
        counts = np.diff(np.einsum("men,mn->me", is_below, stack.weights[series]))
        z = (edges[..., None] - means[:, None, :, a]) / sds[:, None, :, a]
        chances.append(chance_of_misfit(z, counts, weights, sizes if d == 1 else 2 * k - 1))
    return np.min(chances, axis=0) < _CHANCE / d


def _least_separations(means: Floats, covariances: Floats) -> Floats:
    """Return how many pooled sds apart each series' nearest two components are."""
    first, second = np.transpose([*itertools.combinations(range(means.shape[1]), 2)])
    gaps = (means[:, first] - means[:, second])[..., None]
    pooled = (covariances[:, first] + covariances[:, second]) / 2
    return np.sqrt((gaps * np.linalg.solve(pooled, gaps)).sum(axis=(2, 3)).min(axis=1))
