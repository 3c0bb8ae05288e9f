"""Translate between the user's observations and parameters, and the engine's standard units."""

import functools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unmix.data.bins import Bins
from unmix.data.observations import Observations
from unmix.data.scale import Scale
from unmix.distributions.mixture import Mixture
from unmix.families.gaussian.density import Density, group_by_pattern
from unmix.families.gaussian.incomplete import Incomplete
from unmix.families.gaussian.intervals import Intervals
from unmix.families.gaussian.model import Gaussians, Structure, split
from unmix.families.gaussian.points import Exact
from unmix.families.protocol import Chunk
from unmix.fitting.gaussian.request import Held
from unmix.fitting.tails import FIRST_TAIL
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.packs import LANES, pack_count, to_packs

_ROUNDING = 8 * np.finfo(np.float64).eps
_NOTHING_FIXED = np.empty((0, 0, 0))


@dataclass(frozen=True)
class Standard:
    """The standard units of some observations. Other rows like them can be packed in it too."""

    observations: Observations
    scale: Scale

    @classmethod
    def of(cls, observations: Observations) -> "Standard":
        bins = observations.bins
        return cls(observations, observations.scale if bins is None else Scale.of(_cover(bins)))

    def pack(self, rows: Observations) -> Chunk:
        """Lay rows out for the kernels."""
        if self.observations.has_gaps:
            return self._pack_incomplete(rows)
        x = to_packs(rows.points)
        x -= self.scale.centre[:, None]
        x *= 1 / self.scale.spread[:, None]
        x[-1, :, len(rows.points) % LANES or LANES :] = 0.0
        weights = _ones(len(rows.points)) if rows.weights is None else to_packs(rows.weights)
        if rows.bins is None and rows.recording.is_exact:
            return Chunk(Exact(x), weights)
        low, high = self.scale.standardise(np.array(rows.recording.truncated)).tolist()
        ends = to_packs(self.scale.standardise(rows.ends()))
        return Chunk(Intervals(x, ends, (low, high)), weights)

    def pack_own(self, rows: Ints | slice, weights: Floats | None) -> Chunk:
        """Lay out some of the observations, with these weights."""
        data = self.observations
        return self.pack(replace(data, points=data.points[rows], weights=weights))

    def _pack_incomplete(self, rows: Observations) -> Chunk:
        n, d = rows.points.shape
        groups = group_by_pattern(rows.points)
        groups.append((np.ones(d, dtype=bool), np.flatnonzero(~np.isnan(rows.points.sum(axis=1)))))
        sizes = [pack_count(len(members)) for _, members in groups]
        places, gaps = np.empty(n, np.int64), np.zeros((len(groups), d + 1), np.int64)
        for (seen, members), start, own in zip(groups, np.cumsum([0, *sizes]), gaps, strict=False):
            places[members] = start * LANES + np.arange(len(members))
            own[:d], own[d] = np.argsort(seen, kind="stable"), d - seen.sum()
        x, weights = np.zeros((sum(sizes) * LANES, d)), np.zeros(sum(sizes) * LANES)
        standard = self.scale.standardise(rows.points)
        x[places] = np.where(np.isnan(standard), 0.0, standard)
        weights[places] = 1.0 if rows.weights is None else rows.weights
        patterns = np.repeat(np.arange(len(groups)), sizes)
        return Chunk(Incomplete(to_packs(x), patterns, gaps), to_packs(weights))

    @cached_property
    def loglik_shift(self) -> float:
        """What to add to a log-likelihood in standard units. Only exact values have a unit."""
        data, log_spreads = self.observations, np.log(self.scale.spread)
        if data.has_gaps:
            per_row = ~np.isnan(data.points) @ log_spreads
        elif data.bins is not None or not data.recording.is_exact:
            per_row = np.equal(*data.ends().T) * log_spreads[0]
        else:
            return -data.total_weight * float(log_spreads.sum())
        return -float(per_row.sum() if data.weights is None else per_row @ data.weights)

    def model(
        self, k: int, code: str, held: Held | None = None, outliers: str = "aside"
    ) -> Gaussians:
        structure, d = Structure.from_code(code), len(self.scale.centre)
        model = Gaussians(k, structure, structure.least_count(d), *self._limits, _NOTHING_FIXED)
        if held is not None:
            fixed = self.to_theta(model, held)
            model = model._replace(fixed=fixed)
        if outliers == "background":
            points = self.observations.points
            low, high = (
                (np.nanmin(points, 0), np.nanmax(points, 0))
                if self.observations.has_gaps
                else self.observations.extremes
            )
            model = model._replace(
                background=-float(np.log((high - low) / self.scale.spread).sum())
            )
        return model._replace(tail=FIRST_TAIL) if outliers == "heavy" else model

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        """A model's `columns` and `edges`."""
        data, scale = self.observations, self.scale
        edges = np.empty(0) if data.bins is None else scale.standardise(data.bins.edges)
        return column_limits(scale, data.recording.resolution), edges

    def to_theta(self, model: Gaussians, given: Mixture | Held | Density) -> Floats:
        covariances = given.covariances / np.outer(self.scale.spread, self.scale.spread)
        return model.join(given.weights, self.scale.standardise(given.means), covariances)

    def to_density(self, model: Gaussians, theta: Floats) -> Density:
        """In the user's units, with the components in theta's order."""
        (weights, means, covariances), spread = split(theta), self.scale.spread
        background = model.background - float(np.log(spread).sum())
        means = means * spread + self.scale.centre
        covariances *= np.outer(spread, spread)
        if theta.shape[1] > 2:  # one that is only just positive definite must stay so in any units
            np.einsum("jaa->ja", covariances)[:] *= 1 + _ROUNDING * len(spread)
        return Density(weights, means, covariances, model.tail, background)


def column_limits(scale: Scale, resolution: float = 0.0) -> Floats:
    """A model's `columns`; or one for each data set, if the scale's arrays are stacked."""
    floor = (0.5 * (resolution or scale.step) / scale.spread) ** 2
    units = scale.spread / np.exp(np.log(scale.spread).mean(axis=-1, keepdims=True))
    return np.stack([floor, units, -scale.centre / scale.spread], axis=-2)


def _cover(bins: Bins) -> Floats:
    """Values that span the occupied bins, even if there is only one."""
    occupied, middles = bins.counts > 0, bins.midpoints
    ends = np.concatenate([bins.lower[occupied], middles[occupied], bins.upper[occupied]])
    return ends[np.isfinite(ends), None]


@functools.lru_cache(maxsize=4)
def _ones(n_rows: int) -> Floats:
    """Shared by every chunk of one size, so that unweighted rows cost no more memory."""
    return to_packs(np.ones(n_rows))
