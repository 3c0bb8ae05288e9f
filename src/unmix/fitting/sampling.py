"""A weighted sample that stands for many rows, and keeps the unusual ones.

Rows are put in strata by how badly they fit a rough model, so a rare group or an outlier competes
for a place only with rows as surprising as itself. Each row has a random key, divided by its
weight, and the least keys stay: priority sampling (Duffield, Lund and Thorup, 2007). Blocks of rows
can be sampled apart and then merged.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.families.fitted import FittedModel
from unmix.numerics.arrays import Floats, Ints

_UNUSUAL_SHARE = 0.02
_STRATUM_SHARE, _MOST_PLACES = 1 / 32, 500  # for each stratum, of the usual rows' places
# Below the usual rows' least log-density. In a Gaussian tail, each of the first is 6 times rarer.
_DEPTHS = np.array([0, 1.8, 3.6, 5.4, 7.2, 9, 11, 13, 16, 20, 30, 60, 150, 1e3, 1e5, 1e10])
_RANKED_SHARE = 0.7  # of rows with gaps


def draw_keys(rng: np.random.Generator, n_rows: int, weights: Floats | None) -> Floats:
    """Return each row's priority. A row of weight zero has an infinite one."""
    keys = rng.random(n_rows)
    with np.errstate(divide="ignore"):
        return keys if weights is None else keys / weights


def rank_rows(rough: FittedModel, rows: Observations) -> Floats:
    """Return log-densities. Rows with many gaps are slow to score, and are taken to be usual."""
    if rows.labels is not None and (rows.labels >= 0).mean() < _UNUSUAL_SHARE / 2:
        # A few labels name the groups, so the sample must have them.
        return np.where(rows.labels >= 0, -np.inf, rank_rows(rough, replace(rows, labels=None)))
    if not rows.has_gaps:
        return rough.log_density(rows)
    gaps = np.isnan(rows.values) @ np.ones(rows.values.shape[1])
    is_ranked = gaps <= np.quantile(gaps[evenly_spaced(len(gaps))], _RANKED_SHARE)
    log_densities = np.full(len(gaps), np.inf)
    log_densities[is_ranked] = rough.log_density(rows.take(is_ranked))
    return log_densities


class Reservoir(NamedTuple):
    """Up to `size` rows of each stratum, and one more whose key is the threshold."""

    rows: Observations
    keys: Floats
    strata: Ints
    size: int

    @classmethod
    def of(
        cls, rows: Observations, chosen: Ints, keys: Floats, strata: Ints, size: int
    ) -> "Reservoir":
        """Return the reservoir of the chosen rows, given their keys and strata."""
        kept = [np.empty(0, np.int64)]
        for members in _members(strata):
            if len(members) > size + 1:
                members = members[keys[members].argpartition(size)[: size + 1]]
            kept.append(members)
        places = np.sort(np.concatenate(kept))
        places = places[np.isfinite(keys[places])]
        return cls(rows.take(chosen[places]), keys[places], strata[places], size)

    def merge(self, other: "Reservoir") -> "Reservoir":
        keys, strata = np.append(self.keys, other.keys), np.append(self.strata, other.strata)
        rows = Observations.joined([self.rows, other.rows])
        return Reservoir.of(rows, np.arange(len(rows)), keys, strata, self.size)

    def sample(self) -> Observations:
        """Return the rows, with weights that make them stand for their strata."""
        weights = self.rows.frequencies.copy()
        for members in _members(self.strata):
            if len(members) > self.size:
                last = members[self.keys[members].argmax()]
                weights[members] = np.maximum(weights[members], 1 / self.keys[last])
                weights[last] = 0.0
        return replace(self.rows, weights=weights).take(weights > 0)


def _members(strata: Ints) -> list[Ints]:
    return [np.flatnonzero(strata == stratum) for stratum in np.flatnonzero(np.bincount(strata))]


class Drawn(NamedTuple):
    """What a sampler has taken from some blocks of rows."""

    usual: tuple[Observations, ...]
    unusual: Reservoir

    def merge(self, other: "Drawn") -> "Drawn":
        return Drawn(self.usual + other.usual, self.unusual.merge(other.unusual))

    def sample(self) -> Observations:
        return Observations.joined([*self.usual, self.unusual.sample()])


@dataclass(frozen=True)
class Sampler:
    unit: float  # the weight that a usual row stands for
    places: int  # in each stratum of unusual rows
    least_usual: float  # log-density

    @classmethod
    def of(cls, size: int, total_weight: float, known: Floats, weights: Floats | None) -> Self:
        """Return the sampler of about `size` usual rows, given a fair sample's log-densities."""
        least = np.quantile(known, _UNUSUAL_SHARE, method="inverted_cdf", weights=weights)
        return cls(total_weight / size, min(int(_STRATUM_SHARE * size), _MOST_PLACES), float(least))

    def draw(self, rows: Observations, log_densities: Floats, keys: Floats) -> Drawn:
        is_unusual = log_densities < self.least_usual
        unusual = np.flatnonzero(is_unusual)
        strata = _DEPTHS.searchsorted(self.least_usual - log_densities[unusual])
        reservoir = Reservoir.of(rows, unusual, keys[unusual], strata, self.places)
        return Drawn(
            (fair_sample(rows, np.flatnonzero((keys < 1 / self.unit) & ~is_unusual), self.unit),),
            reservoir,
        )


def fair_sample(rows: Observations, chosen: Ints, unit: float) -> Observations:
    """Return the rows whose keys were under 1 / unit, weighted to stand for the others too."""
    taken = rows.take(chosen)
    return replace(taken, weights=np.maximum(taken.frequencies, unit))
