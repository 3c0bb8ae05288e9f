"""What a fit to one column says of its values: where groups part, and what bins should hold."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from unmix.data.bins import Bins
from unmix.data.scale import evenly_spaced
from unmix.families.measured import MeasuredModel
from unmix.families.quantities import NO_COMPONENT, Quantities
from unmix.inference.uncertainty import Uncertainty
from unmix.numerics.arrays import Bools, Floats, Ints

LEAST_EXPECTED = 5.0  # in a cell, for the chi-squared distribution to hold
_HALVINGS, _DRAWS = 60, 2000
_PEAK_SCORES = np.linspace(-3.6, 3.6, 73)  # each component is looked at on these normal scores
_LEVEL = 1e-9  # a smaller change in a log-density is only rounding
_UNBOUNDED = 1e100
_EVEN = 1e-3  # log-odds


class Cutoffs(NamedTuple):
    """Arrays whose last axis runs over neighbouring pairs, and any others over draws."""

    places: Floats
    misplaced: Floats  # the share of all values that belong to one but lie on the other's side
    do_cross: Bools


def find_cutoffs(model: MeasuredModel, draws: Mapping[str, Floats]) -> Cutoffs:
    """Return the cut-offs of a model like this one, given its reported parameters by name.

    A cut-off is where the upper group becomes the likelier, which misplaces the fewest. If that
    never happens, it is the place within reach where the two come nearest to it.
    """
    draws = model.draws_as_measured(draws)
    order = np.argsort(draws["mean" if "mean" in draws else "median"], axis=-1, kind="stable")
    ordered = {
        name: np.take_along_axis(np.broadcast_to(own, order.shape), order, -1)
        for name, own in draws.items()
    }
    lower = {name: own[..., :-1] for name, own in ordered.items()}
    upper = {name: own[..., 1:] for name, own in ordered.items()}
    below, above = model.of_draws(lower), model.of_draws(upper)
    prior_odds = np.log(upper["weight"].clip(1e-300) / lower["weight"].clip(1e-300))

    low, high = model.rising_stretch(lower, upper)
    halfway = (low + high) / 2

    def log_odds(x: Floats) -> Floats:
        with np.errstate(invalid="ignore"):  # between two flat tops, neither may have any density
            odds = prior_odds + model.log_densities_at(above, x) - model.log_densities_at(below, x)
        return np.where(np.isnan(odds), x - halfway, odds)

    do_cross = (log_odds(low) < _EVEN) & (log_odds(high) > -_EVEN)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_past = log_odds(middle) > 0
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    with np.errstate(over="ignore"):
        misplaced = lower["weight"] * below.sf(low) + upper["weight"] * above.cdf(low)
    return Cutoffs(np.round(low * 2) / 2 if model.is_discrete else low, misplaced, do_cross)


def tabulate_cutoffs(
    model: MeasuredModel, quantities: Quantities, uncertainty: Uncertainty, level: float
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return the cut-offs, with intervals from those of the joint draws; and notes."""
    found = cutoffs_of(model, quantities)
    drawn = find_cutoffs(model, _by_name(quantities, uncertainty.draws(quantities, level))).places
    lower, upper = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
    notes = tuple(
        f"No value divides components {j} and {j + 1}, since one is the likelier throughout. "
        "Their cut-off is where the other comes nearest."
        for j in np.flatnonzero(~found.do_cross)
    )
    columns = {
        "below": np.arange(len(found.places)),
        "above": np.arange(len(found.places)) + 1,
        "cutoff": found.places,
        "se": drawn.std(axis=0, ddof=1),
        "lower": np.minimum(lower, found.places),
        "upper": np.maximum(upper, found.places),
        "misclassification": found.misplaced,
    }
    return columns, notes


def tabulate_quantiles(
    model: MeasuredModel,
    quantities: Quantities,
    uncertainty: Uncertainty,
    shares: Floats,
    level: float,
) -> dict[str, Any]:
    """Return each component's quantiles, with intervals from those of the joint draws."""
    found = model.in_column().ppf(shares[:, None])
    draws = uncertainty.draws(quantities, level)
    drawn = model.of_draws(_by_name(quantities, draws[evenly_spaced(len(draws), _DRAWS)]))
    drawn = drawn.ppf(shares[:, None, None])
    lower, upper = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=1, method="weibull")
    columns = {
        "component": np.broadcast_to(np.arange(model.n_components), found.shape),
        "quantile": np.broadcast_to(shares[:, None], found.shape),
        "estimate": found,
        "se": drawn.std(axis=1, ddof=1),
        "lower": np.minimum(lower, found),
        "upper": np.maximum(upper, found),
    }
    return {name: own.T.ravel() for name, own in columns.items()}


def count_peaks(model: MeasuredModel, components: Any, weights: Floats) -> Ints:
    """Return how many peaks mixtures like the model have, given frozen components (..., k).

    Amounts that can only be positive are judged on a log scale, where skew hides no peak.
    """
    from scipy.special import ndtr

    scores = _PEAK_SCORES.reshape(-1, *[1] * weights.ndim)
    grid = np.moveaxis(components.ppf(ndtr(scores)), -1, 0).reshape(-1, *weights.shape[:-1])
    grid = np.sort(grid, axis=0)
    with np.errstate(all="ignore"):  # a quantile may round to an end of the support
        logs = model.log_densities_at(components, grid[..., None]) + np.log(weights)
        heights = np.logaddexp.reduce(logs, axis=-1) + (np.log(grid) if is_amount(model) else 0)
    heights = np.pad(heights, [(1, 1)] + [(0, 0)] * (grid.ndim - 1), constant_values=-np.inf)
    rises = np.diff(np.nan_to_num(heights, nan=-1e300, neginf=-1e300, posinf=1e300), axis=0)
    count, is_rising = np.zeros(grid.shape[1:], np.int64), np.zeros(grid.shape[1:], dtype=bool)
    for rise in rises:
        count += is_rising & (rise < -_LEVEL)
        is_rising = np.where(np.abs(rise) > _LEVEL, rise > 0, is_rising)
    return count


def is_amount(model: MeasuredModel) -> bool:
    """Return whether the family gives every number above zero, and no other."""
    ends = model.in_column().ppf(np.array([[0.0], [1.0]]))
    return bool(not model.is_discrete and not ends[0].any() and (ends[1] > _UNBOUNDED).all())


def cutoffs_of(model: MeasuredModel, quantities: Quantities) -> Cutoffs:
    """Return the cut-offs at the estimates."""
    return find_cutoffs(model, _by_name(quantities, quantities.estimates))


def _by_name(quantities: Quantities, values: Floats) -> dict[str, Floats]:
    own = np.moveaxis(quantities.by_component(values), -1, 0)
    shared = np.flatnonzero(quantities.components == NO_COMPONENT)
    named = dict(zip(quantities.names, own, strict=False))
    return named | {quantities.names[place]: values[..., place, None] for place in shared}


class JoinedBins(NamedTuple):
    edges: Floats
    observed: Floats
    expected: Floats


def join_bins(model: MeasuredModel, bins: Bins, window: tuple[float, float]) -> JoinedBins:
    """Return the bins, joined until each expects enough. What no bin covers is empty."""
    edges = model.cell_edges(bins.edges, window)
    places = edges[1:-1].searchsorted(bins.midpoints)
    observed = np.bincount(places, bins.counts, len(edges) - 1)
    expected = observed.sum() * model.cell_shares(edges)
    totals, starts = np.append(0.0, np.cumsum(expected)), [0]
    for place, total in enumerate(totals[:-1]):
        if min(total - totals[starts[-1]], totals[-1] - total) >= LEAST_EXPECTED:
            starts.append(place)
    joined = (np.add.reduceat(counts, starts) for counts in (observed, expected))
    return JoinedBins(edges[[*starts, -1]], *joined)
