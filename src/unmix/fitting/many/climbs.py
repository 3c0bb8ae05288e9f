"""One model's best maximum on each series of a stack."""

import math
from dataclasses import dataclass

import numpy as np

from unmix.engine.batch import TOLERANCE, search_each
from unmix.engine.criteria import chance_gain
from unmix.engine.layout import weights_of
from unmix.engine.optimiser import ALWAYS
from unmix.engine.pool import Pool
from unmix.engine.presets import BRISK, CONVERGED_GAP, FINISHING
from unmix.engine.race import Effort
from unmix.fitting.many.stack import Stack
from unmix.fitting.many.windows import (
    DOUBTFUL,
    crowded_windows,
    is_scannable,
    surprise_of,
    with_component_on,
)
from unmix.mixing.components import Components
from unmix.mixing.constant import ConstantWeights
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.draws import Stream

_TO_THE_TOP = BRISK.goal._replace(tolerance=TOLERANCE)
_ONE_START = BRISK._replace(max_attempts=1, goal=_TO_THE_TOP)
_GIVEN_STARTS = _ONE_START._replace(max_attempts=0)
_FROM_MOMENTS = _GIVEN_STARTS._replace(goal=_TO_THE_TOP._replace(patience=1, acceleration=ALWAYS))
_FROM_WINDOW = _GIVEN_STARTS._replace(optimism=4.0, bar=0.0)
# A brisk climb may stop on a slope that leads to collapse, and crowd out the admissible maxima.
_STUBBORN = BRISK._replace(goal=FINISHING._replace(max_passes=300))
_PASSES_PER_PARAMETER = 100
_BEYOND_CHANCE = 12.0  # a gain that no narrow component makes without a large surprise
_DOUBTFUL_AFTER_WINDOWS = DOUBTFUL + 1  # chance seldom leaves a right model so surprised
_WINDOW_SLACK = 1.5  # by which a window may gain more than it promises


@dataclass(frozen=True)
class Climbs:
    """A search of some series. A maximum below its series' log-likelihood in `bars` is no use."""

    stack: Stack
    series: Ints
    model: ConstantWeights
    stream: Stream
    bars: Floats

    def first(self, warm: list[Floats]) -> Pool:
        """Return the maxima from one new start each, and from these mixtures of every series."""
        units, effort = self.stack.units, _ONE_START
        if self.model.n_components == 1:
            warm = [units.estimate(units.standard, self.stack.weights[:, None])]
            weights_of(warm[0])[:], effort = 1.0, _FROM_MOMENTS
        starts = self._starts([thetas[self.series] for thetas in warm])
        batch = units.batch(self.series)
        return search_each(batch, self.model, self.stream, effort, starts, self.bars)

    def improve(self, found: Pool, hosts: Floats, host_logliks: Floats, is_tied: bool) -> None:
        """Search on, in place, where a higher maximum is likely. Hosts have fewer components."""
        surprises = self._surprises(found, np.arange(len(self.series)))
        is_doubtful = surprises >= DOUBTFUL
        can_scan = np.isfinite(host_logliks) & is_scannable(self.stack)[self.series]
        is_slight = (found.logliks < host_logliks + _BEYOND_CHANCE) & (not is_tied)
        if (own := np.flatnonzero(can_scan & (is_doubtful | is_slight))).size:
            before = found.logliks.copy()
            self._try_windows(found, own, hosts[own], host_logliks[own], surprises[own])
            if self.model.n_components > 2:
                self._move_components(found, own, host_logliks[own])
            moved = np.flatnonzero(is_doubtful & (found.logliks > before))
            surprises[moved] = self._surprises(found, moved)
            is_doubtful[own] &= surprises[own] >= _DOUBTFUL_AFTER_WINDOWS
        reached = np.where(np.isinf(found.logliks), host_logliks, found.logliks)
        self._search_again(found, is_doubtful & (reached + self._reach > self.bars), BRISK)
        self._search_again(found, np.isinf(found.logliks) & np.isinf(self.bars), _STUBBORN)

    @property
    def _reach(self) -> float:
        return chance_gain(self.model.n_parameters, self.model.n_components)

    def _surprises(self, found: Pool, places: Ints) -> Floats:
        """Return how poor each fit is: infinite if there is none, or in several columns."""
        if self.stack.values.shape[1] > 1:
            return np.full(len(places), math.inf)
        surprises = surprise_of(self.stack, self.series[places], found.thetas[places])
        return np.where(np.isnan(surprises) | np.isinf(found.logliks[places]), math.inf, surprises)

    def _move_components(self, found: Pool, places: Ints, host_logliks: Floats) -> None:
        """Drop each component in turn, and try windows on the maximum that the others climb to.

        Two components or more have rival maxima, and the best one need not be the best host.
        """
        is_hopeful = found.logliks[places] + self._reach > self.bars[places]
        places, tried = places[is_hopeful], [host_logliks[is_hopeful]]
        if not places.size:
            return
        k, units = self.model.n_components, self.stack.units
        fewer = ConstantWeights(units.components(k - 1, "full"))
        batch, no_bars = units.batch(self.series[places]), np.full(len(places), -math.inf)
        for j in range(k):
            rest = np.delete(converted(fewer.components, found.thetas[places]), j, axis=1)
            weights_of(rest)[:] /= weights_of(rest).sum(axis=1, keepdims=True)
            hosts = search_each(batch, fewer, self.stream, _GIVEN_STARTS, rest[:, None], no_bars)
            is_new = np.isfinite(hosts.logliks)
            is_new &= ~np.isclose(hosts.logliks, tried, rtol=0, atol=CONVERGED_GAP).any(axis=0)
            tried.append(hosts.logliks)
            if (own := places[is_new]).size:
                thetas, logliks = hosts.thetas[is_new], hosts.logliks[is_new]
                self._try_windows(found, own, thetas, logliks, self._surprises(found, own))

    def _try_windows(
        self, found: Pool, places: Ints, hosts: Floats, host_logliks: Floats, surprises: Floats
    ) -> None:
        """Climb from each window whose promise reaches the bar, and the best maximum so far.

        A poor fit says little of what its model can do: the bar then rules out no window, and one
        may gain more than it promises, by freeing the other components to mend the fit.
        """
        stack, series, is_poor = self.stack, self.series[places], surprises >= DOUBTFUL
        bars = np.where(is_poor, -math.inf, self.bars[places])
        slack = _WINDOW_SLACK + np.where(is_poor, np.minimum(surprises, _BEYOND_CHANCE), 0.0)
        for windows in crowded_windows(stack, series, hosts).T:
            bars = np.maximum(found.logliks[places], bars)
            if (hopeful := host_logliks + windows["gain"] + slack > bars).any():
                starts = with_component_on(stack, series[hopeful], hosts[hopeful], windows[hopeful])
                self._climb_again(found, places[hopeful], _FROM_WINDOW, starts, bars[hopeful])

    def _search_again(self, found: Pool, chosen: Bools, effort: Effort) -> None:
        if (places := np.flatnonzero(chosen)).size:
            is_known = np.isfinite(found.logliks[places, None, None, None])
            known = np.where(is_known, found.thetas[places], 0.0)
            effort = effort._replace(max_passes=_PASSES_PER_PARAMETER * self.model.n_parameters)
            self._climb_again(found, places, effort, known, self.bars[places])

    def _climb_again(
        self, found: Pool, places: Ints, effort: Effort, thetas: Floats, bars: Floats
    ) -> None:
        """Search these series from a mixture for each, and keep what improves on `found`."""
        batch, starts = self.stack.units.batch(self.series[places]), self._starts([thetas])
        again = search_each(batch, self.model, ~self.stream, effort, starts, bars)
        wins = again.logliks > found.logliks[places] + CONVERGED_GAP
        for column, better in zip(found, again, strict=True):
            column[places[wins]] = better[wins]

    def _starts(self, mixtures: list[Floats]) -> Floats | None:
        """Return these as each series' starts, with empty places for any further components."""
        if not mixtures:
            return None
        starts = np.zeros((len(mixtures[0]), len(mixtures), *self.model.theta_shape))
        for slot, thetas in enumerate(mixtures):
            starts[:, slot, : thetas.shape[1]] = converted(self.model.components, thetas)
        return starts


def converted(components: Components, thetas: Floats) -> Floats:
    """Return a mixture for each series, stored as these components are."""
    flat = components.convert(thetas.reshape(-1, *thetas.shape[2:]))
    return flat.reshape(*thetas.shape[:2], *flat.shape[1:])
