"""One column counted in cells, beside what each component of a mixture expects there."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced, round_to
from unmix.families.measured import MeasuredModel
from unmix.numerics.arrays import Bools, Floats

SCORES = np.linspace(-3.2, 3.2, 17)  # cells end at each component's quantiles of these z-scores
_MOST_CELLS = 36


@dataclass(frozen=True)
class Cells:
    """The first and the last are open, as far as values could be recorded."""

    edges: Floats  # (m + 1,)
    counts: Floats  # (m,)
    masses: Floats  # (m, k): each component's probability of each cell, times its weight
    quantiles: Floats  # (scores, k)
    are_quantiles: Bools  # (m + 1, k): which edges stand for each component's

    @classmethod
    def of(cls, data: Observations, model: MeasuredModel) -> Self:
        from scipy.special import ndtr

        marginal, (low, high) = model.in_column(), _recorded_range(data)
        quantiles = marginal.ppf(ndtr(SCORES)[:, None])
        places = np.clip(_between_values(data, quantiles), low, high)
        edges = np.unique(np.append(places, [low, high]))
        are_quantiles = np.zeros((len(edges), model.n_components), dtype=bool)
        are_quantiles[edges.searchsorted(places), np.arange(model.n_components)] = True
        masses = np.diff(marginal.cdf(edges[:, None]), axis=0).clip(0) * model.weights
        return cls(edges, np.diff(_counts_below(data, edges)), masses, quantiles, are_quantiles)

    @property
    def medians(self) -> Floats:
        return self.quantiles[len(SCORES) // 2]

    @property
    def sds(self) -> Floats:
        """About each component's, from its quantiles, so that its tails count for little."""
        place = len(SCORES) // 2 + 2
        return (self.quantiles[place] - self.quantiles[-1 - place]) / (2 * SCORES[place])

    def of_components(
        self, members: list[int], most: int = _MOST_CELLS
    ) -> tuple[Floats, Floats, Floats]:
        """Return edges among these components' quantiles, their rows there, and their masses."""
        masses = self.masses[:, members].sum(axis=1)
        counts = self.counts * masses / np.maximum(self.masses.sum(axis=1), 1e-300)
        kept = np.flatnonzero(self.are_quantiles[:, members].any(axis=1))
        kept = kept[np.unique(np.linspace(0, len(kept) - 1, most + 1).round().astype(np.int64))]
        joined = (np.diff(np.append(0.0, np.cumsum(own))[kept]) for own in (counts, masses))
        return self.edges[kept], *joined  # type: ignore[return-value]


def _recorded_range(data: Observations) -> tuple[float, float]:
    """Return the ends between which every value was recorded as it is."""
    (low, high), (first, last) = data.censoring, data.recording.truncated
    inwards = data.lattice_step / 2
    return max(np.max(low) + inwards, first), min(np.min(high) - inwards, last)


def _between_values(data: Observations, places: Floats) -> Floats:
    """Return the nearest places that divide no bin, and no value's rounding step."""
    if data.bins is not None:
        edges = data.bins.edges
        return edges[((edges[1:] + edges[:-1]) / 2).searchsorted(places)]
    values, counts = np.unique(data.y[evenly_spaced(len(data), 256)], return_counts=True)
    return round_to(places, data.lattice_step, values[counts.argmax()] + data.lattice_step / 2)


def _counts_below(data: Observations, edges: Floats) -> Floats:
    ranked = data.ranked
    ranks = ranked.values.searchsorted(edges)
    if ranked.weights is None:
        return ranks.astype(float)
    return np.append(0.0, np.cumsum(ranked.weights))[ranks]
