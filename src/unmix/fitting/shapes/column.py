"""The default choice for one column: count its populations, then find their family."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.families.measured import MeasuredFamily
from unmix.families.registry import family_named
from unmix.fitting.shapes.cells import Cells
from unmix.fitting.shapes.contest import Contest, Ruling
from unmix.fitting.shapes.misfit import CHANCE, chance_of_misfit
from unmix.fitting.shapes.populations import Populations, count_populations
from unmix.fitting.shapes.starts import Moments
from unmix.numerics.arrays import Bools, Floats

# Their mixtures follow values that span many powers of ten, where Gaussians cannot.
_WIDE = ("lognormal", "negative-binomial")
_BOUNDED = ("poisson", "negative-binomial", "lognormal", "gamma", "weibull", "beta")
_LARGEST_COUNT = 1e9  # beyond it, log-factorials lose the digits that a choice rests on
_ROWS_SEEN, _TOLERATED = 2000, 0.05  # a share of them, on the wrong side of a valley
_MOST_ROWS = 1.6  # of a component lie within so many sds


def choose_for_column(contest: Contest) -> Ruling:
    """Return the best entry among those with as many components as there are populations."""
    first, request = contest.first, contest.request
    model: Any = first.model
    cells = Cells.of(contest.rows, model)
    z = (cells.edges[:, None] - model.means.T) / model.sds.T
    is_misfit = chance_of_misfit(z, cells.counts, model.weights, first.n_parameters) < CHANCE
    found = _populations(contest, cells, first.n_parameters)
    is_misfit |= not found.are_components or found.most < model.n_components
    if not is_misfit and found.fewest == found.most:
        return Ruling()

    wide = _suited(contest, _WIDE) if is_misfit and len(request.first_counts) > 1 else []
    if wide:
        entry = contest.enter(wide[0], [k for k in request.first_counts if k <= model.n_components])
        if entry and entry is contest.best(contest.entries):
            model = entry.model
            cells = Cells.of(contest.rows_for(entry.family), model)
            found = _populations(contest, cells, entry.score.n_parameters)

    counts = _allowed(request.counts, found.fewest, found.most)
    if tried := counts if is_misfit else [k for k in counts if k < found.most]:
        starts = [Moments.between(cells, found.borders), Moments.of(model, cells)]
        _enter_rivals(contest, tried, starts, found)
    winner = contest.best_with(counts)
    if found.are_components or not winner or winner.score.n_components != len(found.borders) + 1:
        return Ruling(winner)
    return _best_parted(contest, winner.score.n_components, found.borders)


def _best_parted(contest: Contest, count: int, borders: Floats) -> Ruling:
    """Return the best entry among those that part the rows at the valleys, or nearest to them.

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
    return Ruling(winner, lambda model: misplaced(model) <= most)


def _populations(contest: Contest, cells: Cells, n_parameters: int) -> Populations:
    """Return the populations, unless the count is stated or a named criterion decides it."""
    request, k = contest.request, len(cells.medians)
    if request.criterion is None and len(request.first_counts) > 1:
        found = count_populations(cells, (n_parameters + 1) / k, _are_points(contest.rows, cells))
        # Labels own the leading components, and tell apart those that no valley does.
        basins = found.borders.searchsorted(cells.medians[: len(request.owners)])
        hidden = 0 if found.are_components else len(basins) - len({*basins})
        return found._replace(fewest=found.fewest + hidden, most=found.most + hidden)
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
    nearest = min(counts, key=lambda k: (k < most, abs(k - most)))
    return [k for k in counts if fewest <= k <= most] or [nearest]


def _suited(contest: Contest, names: Sequence[str]) -> list[MeasuredFamily]:
    """Return those of the families that can give every value.

    Whole numbers that include 0 and 1 are counts, and no amounts that were rounded.
    """
    rows, families = contest.counted, [family_named(name, None, 1) for name in names]
    is_exact = rows.bins is None and not rows.recording.resolution
    may_be_counts = is_exact and np.nanmax(rows.y) < _LARGEST_COUNT
    suited = [
        own for own in families if (own.is_continuous or may_be_counts) and contest.suits(own)
    ]
    of_counts = [own for own in suited if not own.is_continuous]
    return of_counts if of_counts and np.isin((0, 1), rows.y).all() else suited


def _enter_rivals(
    contest: Contest, counts: list[int], starts: list[Moments], found: Populations
) -> None:
    """Enter each family that suits the values, with these numbers of components."""

    def enter(family: Any, counts: list[int] = counts) -> float:
        own = [start.model(family) for start in starts if len(start.weights) in counts]
        entry = contest.enter(family, counts, own)
        return contest.value(entry) if entry else math.inf

    gaussian = contest.request.family
    if not found.are_components:
        enter(gaussian)
    own = [each for each in contest.ranked() if each.family is gaussian]
    plain = next((contest.value(e) for e in own if e.score.n_components in counts), math.inf)
    for family in _suited(contest, _BOUNDED):
        enter(family)
    # The skew-t costs thirty times as much, so needs both its skew and its tails to show.
    if max(enter(family) for family in _suited(contest, ["skew-normal", "t"])) < plain:
        enter(family_named("skew-t", None, 1))
    if found.most in counts:  # never with fewer: a row of close Gaussians is flat too
        enter(family_named("flat-topped", None, 1), [found.most])
