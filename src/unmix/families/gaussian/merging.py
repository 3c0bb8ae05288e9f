"""Reduce a mixture to fewer components, merging first the pair whose loss is least.

EM's lower bound on the log-likelihood is a sum over components, so the loss from pooling two
components' rows involves those two alone. It is the fall in their likelihood with the labels
known, plus the entropy of the rows that they share.
"""

import math
from typing import NamedTuple

import numpy as np

from unmix.engine.layout import WEIGHT, weights_of
from unmix.families.gaussian import covariances
from unmix.families.gaussian.model import VARYING, Gaussians
from unmix.families.gaussian.starts import divide
from unmix.families.gaussian.update import prepare
from unmix.mixing.components import Workspace
from unmix.mixing.constant import set_log_weights
from unmix.mixing.expectation import relative_densities
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.blocks import BLOCK, squared_distances
from unmix.numerics.draws import Stream, uniform
from unmix.numerics.elementary import log
from unmix.numerics.interrupts import checkpoint
from unmix.numerics.kernel import inner, kernel
from unmix.numerics.matrices import copy
from unmix.numerics.packs import LANES, add_lanes, aligned_zeros, broadcast, if_less, load, store
from unmix.numerics.student import apply_tails

_MOST_MEMBERSHIPS = 20_000_000  # rows x components that are held to measure the entropies
_SPARE_ROWS = 1.0  # of the pooled covariance, in each: a spike on a few rows is then worth little
_REACH = 0.95  # in sds: two far groups lie 1 from their mean, and EM is slow to get there
_OVERRIDING = 1e3  # more than any merge can lose for each row


class Merged(NamedTuple):
    theta: Floats
    largest_loss: float  # of the merges that were made, in log-likelihood
    next_loss: float  # of the cheapest that was not


class _Pairs(NamedTuple):
    """What merging each pair would lose, in the lower triangle."""

    losses: Floats
    is_whole: Bools  # whether the entropy is in: it is costly, so is added only to the least
    memberships: Floats  # (k, packs, LANES)
    weights: Floats  # of those rows
    seen: Floats  # (k,): how many rows each component rests on, whatever they weigh
    least_count: float
    own_shapes: bool  # each component's covariance was fitted to its own rows
    total: float
    pooled: Floats  # a component with the average covariance


def split_up(model: Gaussians, theta: Floats, chosen: Ints, stream: Stream) -> Floats:
    """Return theta with each chosen component cut in two."""
    larger = np.concatenate([theta, theta[chosen]])
    _split(larger, chosen, stream, model.workspace())
    return larger


@kernel
def _split(theta: Floats, chosen: Ints, stream: Stream, work: Workspace) -> None:
    for place in range(len(chosen)):
        old, new = theta[chosen[place]], theta[place - len(chosen)]
        divide(old, new, _REACH, uniform(stream) < 0.6, stream, work)


def merge_down(
    model: Gaussians, theta: Floats, x: Floats, weights: Floats, n_components: int
) -> Merged:
    """Return a fit to packed rows, merged down. The losses are in the units of their weights."""
    k, total = len(theta), weights.sum()
    stride = 1 + k * weights.size // _MOST_MEMBERSHIPS
    x, weights = np.ascontiguousarray(x[::stride]), weights[::stride]
    pairs = _Pairs(
        np.full((k, k), np.inf),
        np.zeros((k, k), dtype=bool),
        aligned_zeros(k, len(x), LANES),
        weights * (total / weights.sum()),
        np.zeros(k),
        model.least_count,
        model.structure.shape == VARYING,
        total,
        np.average(theta, axis=0, weights=weights_of(theta)),
    )
    theta = theta.copy()
    losses = _merge(model, theta, x, stride, k - n_components, pairs, model.workspace())
    return Merged(theta[weights_of(theta) > 0], *losses)


@kernel
def _merge(
    model: Gaussians,
    theta: Floats,
    x: Floats,
    stride: int,
    merges: int,
    pairs: _Pairs,
    work: Workspace,
) -> tuple[float, float]:
    set_log_weights(theta, -math.inf, work.offsets[0])
    prepare(model, theta, False, work)
    _assign(x, stride, model.degrees, work, pairs)
    heights = work.offsets[1]
    for j in range(len(theta)):
        heights[j] = _height(theta[j], pairs.seen[j], pairs, work.matrices)
        for other in range(j):
            _price(theta, j, other, pairs, work)
    largest = 0.0
    for _ in range(merges):
        j, keeper = _cheapest(pairs)
        largest = max(largest, pairs.losses[j, keeper])
        covariances.absorb(theta[keeper], theta[j], work.matrices[0, -1])
        theta[j][WEIGHT] = 0.0
        pairs.seen[keeper] += pairs.seen[j]
        heights[keeper] = _height(theta[keeper], pairs.seen[keeper], pairs, work.matrices)
        for p in range(len(x)):
            both = load(pairs.memberships, (keeper, p)) + load(pairs.memberships, (j, p))
            store(pairs.memberships, (keeper, p), both)
        for other in range(len(theta)):
            pairs.losses[j, other] = pairs.losses[other, j] = math.inf
            if other != keeper and theta[other][WEIGHT] > 0:
                _price(theta, max(keeper, other), min(keeper, other), pairs, work)
    return largest, pairs.losses[_cheapest(pairs)]


@inner
def _assign(x: Floats, stride: int, degrees: float, work: Workspace, pairs: _Pairs) -> None:
    d = work.factors.shape[2] - 1
    for start in range(0, len(x), BLOCK):
        checkpoint()
        block = x[start : start + BLOCK]
        for j in range(len(work.factors)):
            squared_distances(block, work.factors[j], work.scores[j])
            apply_tails(work.scores[j], work.scores[-1], len(block), d, degrees)
        for p in range(len(block)):
            scale = 1.0 / relative_densities(work.scores, p, work.offsets[0])[1]
            counted = if_less(0.0, load(pairs.weights, start + p), stride, 0.0)
            for j in range(len(work.factors)):
                share = load(work.scores, (j, p)) * scale + 1e-300
                store(pairs.memberships, (j, start + p), share)
                pairs.seen[j] += add_lanes(share * counted)


@inner
def _height(component: Floats, seen: float, pairs: _Pairs, spare: Floats) -> float:
    """Return the log-likelihood of a component's own rows, less a constant and less luck."""
    covariances.blend(spare[0], 0.0, component, seen / (seen + _SPARE_ROWS))
    covariances.blend(spare[0], 1.0, pairs.pooled, _SPARE_ROWS / (seen + _SPARE_ROWS))
    log_determinant = covariances.factorise(spare[0], spare[1])
    for a in range(component.shape[1] - 1 if pairs.own_shapes else 0):
        # A variance given the columns before it is too small by the rows that their slopes use up.
        left = max(seen - 1 - covariances.row_of(component, a), 0.0)
        log_determinant -= math.log((left + _SPARE_ROWS) / (seen + _SPARE_ROWS))
    count = pairs.total * component[WEIGHT]
    return count * (math.log(count) - 0.5 * log_determinant)


@inner
def _price(theta: Floats, j: int, other: int, pairs: _Pairs, work: Workspace) -> None:
    checkpoint()
    heights, both = work.offsets[1], work.matrices[2]
    copy(theta[j], both)
    covariances.absorb(both, theta[other], work.matrices[0, -1])
    together = _height(both, pairs.seen[j] + pairs.seen[other], pairs, work.matrices)
    pairs.losses[j, other] = heights[j] + heights[other] - together
    if min(pairs.seen[j], pairs.seen[other]) < pairs.least_count:  # it must go, to its best home
        pairs.losses[j, other] -= _OVERRIDING * pairs.total
    pairs.is_whole[j, other] = False


@inner
def _cheapest(pairs: _Pairs) -> tuple[int, int]:
    while True:
        pair, least = (0, 0), math.inf
        for j in range(len(pairs.losses)):
            for other in range(j):
                if pairs.losses[j, other] < least:
                    pair, least = (j, other), pairs.losses[j, other]
        if least == math.inf or pairs.is_whole[pair]:
            return pair
        entropy = broadcast(0.0)
        for p in range(len(pairs.weights)):
            one, two = load(pairs.memberships, (pair[0], p)), load(pairs.memberships, (pair[1], p))
            gained = (one + two) * log(one + two) - one * log(one) - two * log(two)
            entropy += load(pairs.weights, p) * gained
        pairs.losses[pair] += add_lanes(entropy)
        pairs.is_whole[pair] = True
