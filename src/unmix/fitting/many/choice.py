"""Search every candidate model on every series of a stack, and keep the lowest BIC of each."""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from unmix.engine.candidates import TIE_DIGITS, has_room, is_worth_trying
from unmix.engine.criteria import bic_penalty, caution
from unmix.engine.layout import weights_of
from unmix.families.family import Request
from unmix.fitting.many.climbs import Climbs, converted
from unmix.fitting.many.evidence import evidence_among
from unmix.fitting.many.stack import Stack
from unmix.mixing.constant import ConstantWeights
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.draws import Stream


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


def choose(
    stack: Stack, request: Request, stream: Stream, bic_to_beat: Floats | float = math.inf
) -> tuple[Choice, Floats]:
    """Return each series' best maximum among the models asked for, and its evidence for several."""
    first, variants = request.first_counts[0], request.family.variants
    bics: dict[int, Floats] = {}
    everyone, best, fewer = np.arange(len(stack)), Choice.empty(stack, first), None
    # One component is the measure of the evidence, and in one column each fit hosts the next.
    for k in range(1, first if stack.values.shape[1] == 1 else min(first, 2)):
        fewer = _search(stack, everyone, k, variants[-1], stream, best.bic, [], fewer)
        bics = bics or {1: fewer.bic}
    for k in request.counts or itertools.count(1):
        is_open = stack.distinct.max(axis=1) >= k
        if not request.counts:  # one further than a single fit, which begins with many counts
            is_open &= is_worth_trying(k - 1, best.n_components)
        if not is_open.any():
            break
        narrower, best, peers = best, Choice.empty(stack, k), Choice.empty(stack, k)
        best.improve(everyone, narrower)
        for place, variant in enumerate(variants):
            model = ConstantWeights(stack.units.components(k, variant))
            if (series := np.flatnonzero(is_open & has_room(model, stack.totals))).size:
                warm = [peers] if place else []
                warm += [fewer] if fewer and k > first else []
                lowest = np.minimum(best.bic, bic_to_beat)
                found = _search(stack, series, k, variant, stream, lowest, warm, fewer)
                found.variant[:] = place
                peers.improve(series, found)
                best.improve(series, found)
        fewer, bics[k] = peers, peers.bic
    return best, evidence_among(bics, stack.totals)


def _search(
    stack: Stack,
    series: Ints,
    k: int,
    variant: str,
    stream: Stream,
    bic_to_beat: Floats,
    warm: list[Choice],
    hosts: Choice | None = None,
) -> Choice:
    """Return one model's best maximum on each of these series. Without hosts it is a first one."""
    model = ConstantWeights(stack.units.components(k, variant))
    penalty = bic_penalty(model.n_parameters, stack.totals[series])
    penalty += caution(k, stack.totals[series])
    climbs = Climbs(stack, series, model, stream, (penalty - bic_to_beat[series]) / 2)
    found = climbs.first([own.thetas for own in warm])
    if hosts:
        climbs.improve(found, hosts.thetas[series], hosts.loglik[series], variant == "tied")
    found.thetas[found.logliks == -math.inf] = 0.0
    return Choice(
        thetas=converted(stack.units.components(1, "full"), found.thetas),
        loglik=found.logliks,
        bic=penalty - 2 * found.logliks,
        gap=found.gaps,
        n_parameters=np.full(len(series), int(model.n_parameters)),
        variant=np.zeros(len(series), np.int64),
    )
