"""Search every candidate model on every series of a stack, and keep the lowest BIC of each."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.engine.batch import BRISK, search_each
from unmix.engine.lanes import FINISHING
from unmix.engine.pool import Pool
from unmix.families.gaussian.model import Gaussians, split
from unmix.fitting.gaussian.request import Request
from unmix.fitting.many.misfit import may_misfit
from unmix.fitting.many.stack import Stack
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.draws import Stream

_FRUITLESS = 3  # numbers of components in a row that do not lower BIC end an open choice
_TIE = 1e-4
_ONE_START = BRISK._replace(max_attempts=1)
# A brisk climb may stop on a slope that leads to collapse, and crowd out the admissible maxima.
_STUBBORN = BRISK._replace(goal=FINISHING._replace(max_passes=300))
_PASSES_PER_PARAMETER = 100


@dataclass(frozen=True)
class Choice:
    """A mixture for each series, in standard units. Unused places have a weight of zero."""

    weights: Floats  # (series, k)
    means: Floats
    covariances: Floats
    loglik: Floats
    bic: Floats  # infinite if there is no fit
    gap: Floats
    n_parameters: Ints
    structure: Ints  # a place in the request's list
    bounded: Bools

    @classmethod
    def empty(cls, count: int, k: int, d: int) -> "Choice":
        mixtures = np.zeros((count, k)), np.zeros((count, k, d)), np.zeros((count, k, d, d))
        scores = np.full((3, count), math.inf)
        return cls(*mixtures, *scores, *np.zeros((2, count), np.int64), np.zeros(count, bool))  # type: ignore[call-arg, arg-type]

    @property
    def n_components(self) -> Ints:
        return np.count_nonzero(self.weights, axis=1)

    def take(self, series: Bools | Ints) -> "Choice":
        return Choice(*(each[series] for each in vars(self).values()))

    def widened(self, k: int) -> "Choice":
        wide = Choice.empty(len(self.bic), k, self.means.shape[2])
        wide.improve(np.arange(len(self.bic)), self)
        return wide

    def improve(self, series: Ints, rival: "Choice") -> None:
        """Replace the mixtures of these series where the rival's BIC is lower."""
        wins = rival.bic < self.bic[series] - _TIE
        for own, new in zip(vars(self).values(), vars(rival).values(), strict=True):
            own[series[wins]] = 0
            own[(series[wins], *map(slice, new.shape[1:]))] = new[wins]


def choose(stack: Stack, request: Request, stream: Stream) -> Choice:
    count, d, _ = stack.values.shape
    first = request.counts[0] if request.counts else 1
    best = fewer = Choice.empty(count, first, d)
    for k in request.counts or itertools.count(1):
        is_open = stack.distinct.max(axis=1) >= k
        if not request.counts:
            is_open &= k <= best.n_components + _FRUITLESS
        if not is_open.any():
            break
        best, peers = best.widened(k), Choice.empty(count, k, d)
        for place, (_, code) in enumerate(request.structures):
            model = stack.model(k, code)
            has_room = k * max(model.least_count, 2.0) <= stack.totals
            if (series := np.flatnonzero(is_open & has_room)).size:
                warm = [peers] * (place > 0) + [fewer] * (k > first)
                found = _search(stack, series, model, place, stream, warm, best.bic[series])
                peers.improve(series, found)
                best.improve(series, found)
        fewer = peers

    if (series := np.flatnonzero(best.bic == math.inf)).size:
        for place, (_, code) in enumerate(request.structures):
            model = stack.model(first, code)._replace(bounded=True)
            best.improve(series, _search(stack, series, model, place, stream, [], best.bic[series]))
    return best


def _search(
    stack: Stack,
    series: Ints,
    model: Gaussians,
    place: int,
    stream: Stream,
    warm: Sequence[Choice],
    bic_to_beat: Floats,
) -> Choice:
    count, k = len(series), model.n_components
    starts = np.zeros((count, len(warm), *model.theta_shape))
    for slot, source in enumerate(warm):
        thetas = _to_thetas(model, source.take(series))
        starts[:, slot, : thetas.shape[1]] = thetas
    penalty = model.n_parameters * np.log(stack.totals[series])
    found = _climb(stack, series, model, stream, starts, (penalty - bic_to_beat) / 2)
    found.thetas[found.logliks == -math.inf] = 0.0
    flat = split(found.thetas.reshape(count * k, *model.theta_shape[1:]))
    fields: list[Any] = [each.reshape(count, k, *each.shape[1:]) for each in flat]
    fields += [found.logliks, penalty - 2 * found.logliks, found.gaps]
    fields += [np.full(count, each) for each in (int(model.n_parameters), place, model.bounded)]
    return Choice(*fields)


def _climb(
    stack: Stack, series: Ints, model: Gaussians, stream: Stream, starts: Floats, bars: Floats
) -> Pool:
    """One new start each, and a longer search wherever that may not have been enough."""
    found = search_each(stack.batch(series), model, stream, _ONE_START, starts, bars)
    is_doubtful = np.full(len(series), model.n_components > 1)
    if model.n_columns == 1 and not model.bounded:
        slabs = found.thetas
        is_doubtful &= (found.logliks == -math.inf) | may_misfit(
            stack, series, slabs[..., 1, 1], slabs[..., 1, 0], slabs[..., 0, 0]
        )
    for effort in (BRISK, _STUBBORN):
        if is_doubtful.any():
            known = found.thetas[is_doubtful] * np.isfinite(
                found.logliks[is_doubtful, None, None, None]
            )
            batch, own_bars = stack.batch(series[is_doubtful]), bars[is_doubtful]
            effort = effort._replace(max_passes=_PASSES_PER_PARAMETER * int(model.n_parameters))
            again = search_each(batch, model, ~stream, effort, known[:, None], own_bars)
            for column, better in zip(found, again, strict=True):
                column[is_doubtful] = better
        is_doubtful &= (found.logliks == -math.inf) & (bars == -math.inf)
    return found


def _to_thetas(model: Gaussians, choice: Choice) -> Floats:
    count, k = choice.weights.shape
    parts = (choice.weights, choice.means, choice.covariances)
    flat = (each.reshape(count * k, *each.shape[2:]) for each in parts)
    thetas = model._replace(n_components=count * k).join(*flat)
    return thetas.reshape(count, k, *thetas.shape[1:])
