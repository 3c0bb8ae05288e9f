"""Search every candidate model on every series of a stack, and keep the lowest BIC of each."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from unmix.engine.batch import search_each
from unmix.engine.candidates import TIE_DIGITS, has_room, is_worth_trying
from unmix.engine.criteria import bic_penalty, caution
from unmix.engine.layout import weights_of
from unmix.engine.pool import Pool
from unmix.engine.presets import BRISK, FINISHING
from unmix.engine.race import Effort
from unmix.families.family import Request
from unmix.fitting.many.evidence import evidence_among
from unmix.fitting.many.stack import Stack
from unmix.mixing.components import Components
from unmix.mixing.constant import ConstantWeights
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.draws import Stream

# A brisk climb may stop on a slope that leads to collapse, and crowd out the admissible maxima.
_STUBBORN = BRISK._replace(goal=FINISHING._replace(max_passes=300))
_PATIENT = BRISK._replace(patience=14)
_PASSES_PER_PARAMETER = 100
_QUANTILES, _END_RANKS = np.linspace(0, 1, 21)[1:-1], np.array([0, 1, 3])
DOUBTFUL, _MISFIT = 3.0, 4.5  # surprises


@dataclass(frozen=True)
class Choice:
    """A mixture for each series, in standard units. Unused places have a weight of zero."""

    thetas: Floats  # (series, k, ...), stored as the variant "full" stores them
    loglik: Floats
    bic: Floats  # with the caution of a small sample; infinite if there is no fit
    gap: Floats
    n_parameters: Ints
    variant: Ints  # a place in the family's list

    @classmethod
    def empty(cls, stack: Stack, k: int) -> Self:
        shape, count = stack.units.components(k, "full").theta_shape, len(stack)
        loglik, bic, gap = np.full((3, count), math.inf)
        return cls(np.zeros((count, *shape)), loglik, bic, gap, *np.zeros((2, count), np.int64))

    @property
    def n_components(self) -> Ints:
        return np.count_nonzero(weights_of(self.thetas), axis=1)

    def take(self, series: Bools) -> "Choice":
        return Choice(*(own[series] for own in vars(self).values()))

    def improve(self, series: Ints, rival: "Choice") -> None:
        """Replace the mixtures of these series where the rival's BIC is lower."""
        wins = rival.bic < self.bic[series] - 10.0**-TIE_DIGITS
        for own, new in zip(vars(self).values(), vars(rival).values(), strict=True):
            own[series[wins]] = 0
            own[(series[wins], *map(slice, new.shape[1:]))] = new[wins]


def choose(stack: Stack, request: Request, stream: Stream) -> tuple[Choice, Floats]:
    """Return each series' best maximum among the models asked for, and its evidence for several."""
    first, bics = request.first_counts[0], {}
    best = fewer = Choice.empty(stack, first)
    for k in request.counts or itertools.count(1):
        is_open = stack.distinct.max(axis=1) >= k
        if not request.counts:  # one further than a single fit, which begins with many counts
            is_open &= is_worth_trying(k - 1, best.n_components)
        if not is_open.any():
            break
        narrower, best, peers = best, Choice.empty(stack, k), Choice.empty(stack, k)
        best.improve(np.arange(len(stack)), narrower)
        for place, variant in enumerate(request.family.variants):
            model = ConstantWeights(stack.units.components(k, variant))
            if (series := np.flatnonzero(is_open & has_room(model, stack.totals))).size:
                warm = [
                    own for own, is_filled in ((peers, place > 0), (fewer, k > first)) if is_filled
                ]
                found = search_series(stack, series, model, stream, warm, best.bic[series])
                found.variant[:] = place
                peers.improve(series, found)
                best.improve(series, found)
        fewer, bics[k] = peers, peers.bic
    if 1 not in bics:
        one = ConstantWeights(stack.units.components(1, request.family.variants[-1]))
        unbeaten = np.full(len(stack), math.inf)
        bics[1] = search_series(stack, np.arange(len(stack)), one, stream, [], unbeaten).bic
    return best, evidence_among(bics, stack.totals)


def search_series(
    stack: Stack,
    series: Ints,
    model: ConstantWeights,
    stream: Stream,
    warm: Sequence[Choice],
    bic_to_beat: Floats,
) -> Choice:
    """Return one model's best maximum on each of these series, starting also from warm choices."""
    starts = np.zeros((len(series), len(warm), *model.theta_shape))
    for slot, source in enumerate(warm):
        thetas = _convert(model.components, source.thetas[series])
        starts[:, slot, : thetas.shape[1]] = thetas
    penalty = bic_penalty(model.n_parameters, stack.totals[series])
    penalty += caution(model.n_components, stack.totals[series])
    found = _climb(stack, series, model, stream, starts, (penalty - bic_to_beat) / 2)
    found.thetas[found.logliks == -math.inf] = 0.0
    return Choice(
        thetas=_convert(stack.units.components(1, "full"), found.thetas),
        loglik=found.logliks,
        bic=penalty - 2 * found.logliks,
        gap=found.gaps,
        n_parameters=np.full(len(series), int(model.n_parameters)),
        variant=np.zeros(len(series), np.int64),
    )


def _convert(components: Components, thetas: Floats) -> Floats:
    flat = components.convert(thetas.reshape(-1, *thetas.shape[2:]))
    return flat.reshape(*thetas.shape[:2], *flat.shape[1:])


def _climb(
    stack: Stack, series: Ints, model: ConstantWeights, stream: Stream, starts: Floats, bars: Floats
) -> Pool:
    """Return the maxima from one new start each, and a longer search where that may not do."""
    batch = stack.units.batch(series)
    found = search_each(batch, model, stream, BRISK._replace(max_attempts=1), starts, bars)
    if model.n_components == 1:
        return found
    surprise = np.full(len(series), DOUBTFUL)
    if stack.values.shape[1] == 1:
        surprise = np.where(
            found.logliks > -math.inf, surprise_of(stack, series, found.thetas), DOUBTFUL
        )

    def search_again(chosen: Bools, effort: Effort) -> None:
        if not chosen.any():
            return
        known = np.where(np.isfinite(found.logliks)[:, None, None, None], found.thetas, 0.0)
        effort = effort._replace(max_passes=_PASSES_PER_PARAMETER * int(model.n_parameters))
        own = batch.take(chosen)
        again = search_each(own, model, ~stream, effort, known[chosen, None], bars[chosen])
        for column, better in zip(found, again, strict=True):
            column[chosen] = better

    is_misfit = ~(surprise < _MISFIT)
    search_again((surprise >= DOUBTFUL) & ~is_misfit, BRISK)
    search_again(is_misfit, _PATIENT)
    search_again((found.logliks == -math.inf) & (bars == -math.inf), _STUBBORN)
    return found


def surprise_of(stack: Stack, series: Ints, thetas: Floats) -> Floats:
    """Return half the squared z-score of the count in a series' worst-fitting stretch.

    The stretches run from one end, or between neighbours, among a few order statistics. A mixture
    with a low one is so close to the data that no other can be much more likely.
    """
    n = stack.lengths[series, None]
    lowest = np.broadcast_to(_END_RANKS, (len(series), len(_END_RANKS)))
    ranks = np.hstack([lowest, (_QUANTILES * n).astype(np.int64), n - 1 - _END_RANKS])
    ranks = np.sort(np.clip(ranks, 0, n - 1))
    values = stack.ordered[series[:, None], 0, ranks]
    seen = (ranks + 1) / (n + 1)
    if not stack.family.is_continuous:  # what lies at or below a count includes all its repeats
        at_most = stack.ordered[series, :1] <= values[..., None]
        seen = np.count_nonzero(at_most, axis=2) / (n + 1)
    with np.errstate(all="ignore"):  # a series without a fit gives NaN
        cdfs = stack.units.cdf(series, values, thetas)
        below = (weights_of(thetas)[..., None] * cdfs).sum(axis=1)
        capped = below if stack.family.is_continuous else np.minimum(below, n / (n + 1.0))
        from_an_end = _divergence(seen, capped)
        wide = _divergence(seen[:, 3:] - seen[:, :-3], below[:, 3:] - below[:, :-3])
        inner = slice(len(_END_RANKS), -len(_END_RANKS))
        narrow = _divergence(np.diff(seen[:, inner]), np.diff(below[:, inner]))
    worst = np.hstack([from_an_end, 0.6 * wide, 0.5 * narrow]).max(axis=1)
    is_weighted = stack.totals[series] != n[:, 0]  # its order statistics then say nothing
    return np.where(is_weighted, DOUBTFUL, worst * n[:, 0])


def _divergence(seen: Floats, expected: Floats) -> Floats:
    """Return Kullback and Leibler's, between two shares."""
    from scipy.special import rel_entr

    return rel_entr(seen, expected) + rel_entr(1 - seen, 1 - expected)
