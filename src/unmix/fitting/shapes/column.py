"""The default choice for one column: count its populations, then find their family."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from unmix.data.observations import Observations
from unmix.families.distributions.family import DistributionFamily
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.measured import MeasuredFamily
from unmix.families.registry import family_named
from unmix.fitting.shapes.cells import Cells
from unmix.fitting.shapes.contest import Contest
from unmix.fitting.shapes.misfit import CHANCE, chance_of_misfit
from unmix.fitting.shapes.populations import Populations, count_populations
from unmix.fitting.solution import Solution
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Bools, Floats

# Their mixtures follow values that span many powers of ten, where Gaussians cannot.
_WIDE = ("negative-binomial", "lognormal")
_RIVALS = ("poisson", "negative-binomial", "lognormal", "gamma", "weibull", "beta")
_SKEWED, _HEAVY, _BOTH, _FLAT = "skew-normal", "t", "skew-t", "flat-topped"
_ROWS_SEEN, _TOLERATED = 2000, 0.05  # a share of them, on the wrong side of a valley
_MOST_ROWS = 1.6  # of a component lie within so many sds


def choose_for_column(contest: Contest) -> Solution:
    """Return the best solution among those with as many components as there are populations."""
    first, request = contest.first, contest.request
    model: Any = first.model
    cells = Cells.of(contest.rows, model)
    z = (cells.edges[:, None] - model.means.T) / model.sds.T
    is_misfit = chance_of_misfit(z, cells.counts, model.weights, first.n_parameters) < CHANCE
    found = _populations(contest, cells, first.n_parameters)
    is_misfit |= not found.are_components
    if not is_misfit and found.fewest == found.most:
        return first

    wide = _suited(contest, _WIDE) if is_misfit and len(request.first_counts) > 1 else []
    if wide:
        entry = contest.enter(wide[0], [k for k in request.first_counts if k <= model.n_components])
        if entry and entry is contest.best(contest.entries):
            model = entry.model
            cells = Cells.of(contest.rows_for(entry.family), model)
            found = _populations(contest, cells, entry.score.n_parameters)

    counts = _allowed(request.counts, found.fewest, found.most)
    if tried := counts if is_misfit else [k for k in counts if k < found.most]:
        starts = [_Moments.between(cells, found.borders), _Moments.of(model, cells)]
        _enter_rivals(contest, tried, starts, not found.are_components)
        if found.most in tried:  # never with fewer: a row of close Gaussians is flat too
            flat = family_named(_FLAT, None, 1)
            contest.enter(flat, [found.most], _started(starts, flat, [found.most]))
    winner = contest.best_with(counts)
    if found.are_components or not winner or winner.score.n_components != len(found.borders) + 1:
        return contest.result(winner)
    return _best_parted(contest, winner.score.n_components, found.borders)


def _best_parted(contest: Contest, count: int, borders: Floats) -> Solution:
    """Return the best solution among those that part the rows at the valleys, or nearest to them.

    Where no family fits, the likeliest may let one component help with its neighbour's shape.
    """
    seen = contest.rows.evenly_taken(_ROWS_SEEN)

    def misplaced(model: Any) -> float:
        labels = model.take(model.order()).labels(seen)
        return float(np.average(labels != borders.searchsorted(seen.y), weights=seen.weights))

    entries = [
        own for own in contest.entries if own.score.n_components == count and own.score.fitted
    ]
    shares = [misplaced(entry.model) if count > 1 else 0.0 for entry in entries]
    most = min(shares) + _TOLERATED
    winner = contest.best(entry for entry, own in zip(entries, shares, strict=True) if own <= most)
    return contest.result(winner, lambda model: misplaced(model) <= most)


def _populations(contest: Contest, cells: Cells, n_parameters: int) -> Populations:
    request, k = contest.request, len(cells.medians)
    if request.criterion is None and len(request.first_counts) > 1:
        return count_populations(cells, (n_parameters + 1) / k, _are_points(contest.rows, cells))
    return Populations(1 if len(request.first_counts) > 1 else k, k, np.empty(0), True)


def _are_points(rows: Observations, cells: Cells) -> Bools:
    """Return which components are a pile-up and nothing else, or lie past a limit."""
    low, high = cells.medians - _MOST_ROWS * cells.sds, cells.medians + _MOST_ROWS * cells.sds
    piles, half = np.array(rows.rounding.piles)[:, None], rows.lattice_step / 2
    is_on_pile = ((low > piles - half) & (high < piles + half)).any(axis=0)
    return np.asarray(is_on_pile | (high < cells.edges[0]) | (low > cells.edges[-1]))


def _allowed(counts: Sequence[int] | None, fewest: int, most: int) -> list[int]:
    """Return the counts from fewest to most that the user allows, or else the next that is."""
    if counts is None:
        return list(range(fewest, most + 1))
    return [k for k in counts if fewest <= k <= most] or [
        min(counts, key=lambda k: (k < most, abs(k - most)))
    ]


def _suited(contest: Contest, names: Sequence[str]) -> list[MeasuredFamily]:
    families = [family_named(name, None, 1) for name in names]
    are_whole = contest.counted.bins is None and not contest.counted.recording.resolution
    return [own for own in families if (own.is_continuous or are_whole) and contest.suits(own)]


def _enter_rivals(
    contest: Contest, counts: list[int], starts: list["_Moments"], with_gaussian: bool
) -> None:
    def enter(family: MeasuredFamily) -> float:
        entry = contest.enter(family, counts, _started(starts, family, counts))
        return contest.value(entry) if entry else np.inf

    gaussian: Any = contest.request.family
    if with_gaussian:
        enter(gaussian)
    plain = contest.best(
        own
        for own in contest.entries
        if own.family is gaussian and own.score.n_components in counts
    )
    for family in _suited(contest, _RIVALS):
        enter(family)
    values = [enter(family) for family in _suited(contest, [_SKEWED, _HEAVY])]
    if plain is None or max(values) < contest.value(plain):  # it costs thirty of the others
        enter(family_named(_BOTH, None, 1))


def _started(starts: list["_Moments"], family: MeasuredFamily, counts: list[int]) -> list[Any]:
    return [start.model(family) for start in starts if len(start.weights) in counts]


class _Moments(NamedTuple):
    """Of some groups, from which any family can start."""

    weights: Floats
    means: Floats
    variances: Floats
    skews: Floats  # only their signs matter

    @classmethod
    def of(cls, model: Any, cells: Cells) -> "_Moments":
        """Return those of the components, with the skew of the rows that each holds."""
        own = [cells.of_components([j])[:2] for j in range(model.n_components)]
        skews = np.array([_cell_moments(*each)[3] for each in own])
        return cls(model.weights, model.means[:, 0], model.sds[:, 0] ** 2, skews)

    @classmethod
    def between(cls, cells: Cells, borders: Floats) -> "_Moments":
        """Return those of the rows between borders."""
        ends = [0, *cells.edges.searchsorted(borders), len(cells.counts)]
        own = [_cell_moments(cells.edges[a : b + 1], cells.counts[a:b]) for a, b in pairwise(ends)]
        counts, *moments = np.transpose(own)
        return cls(counts / counts.sum(), *moments)

    def model(self, family: MeasuredFamily) -> Any:
        if isinstance(family, DistributionFamily):
            own = family.distribution
            arrays = own.by_name(own.parameters_of(self.means, self.variances, self.skews))
            return family.fitted(Mixing(self.weights), arrays)
        return FittedGaussians(
            mixing=Mixing(self.weights),
            means=self.means[:, None],
            covariances=self.variances[:, None, None],
        )


def _cell_moments(edges: Floats, counts: Floats) -> tuple[float, ...]:
    """Return the count, mean, variance and third moment of rows spread over the closed cells."""
    is_closed = np.isfinite(widths := np.diff(edges))
    middles, counts = (edges[1:] + edges[:-1])[is_closed] / 2, counts[is_closed] + 1e-9
    mean = np.average(middles, weights=counts) if counts.size else 0.0
    shares, gaps = counts / counts.sum(), middles - mean
    return (
        counts.sum() + 1e-9,
        mean,
        shares @ (gaps**2 + widths[is_closed] ** 2 / 12),
        shares @ gaps**3,
    )
