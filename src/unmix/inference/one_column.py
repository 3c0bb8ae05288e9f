"""What a fit to one column says of its values: where groups part, and what bins should hold."""

from typing import Any, NamedTuple

import numpy as np

from unmix.data.bins import Bins
from unmix.families.measured import MeasuredModel
from unmix.families.quantities import NO_COMPONENT, Quantities
from unmix.inference.uncertainty import Uncertainty
from unmix.numerics.arrays import Bools, Floats

LEAST_EXPECTED = 5.0  # in a cell, for the chi-squared distribution to hold
_HALVINGS = 60
_EVEN = 1e-3  # log-odds


class Cutoffs(NamedTuple):
    """Arrays whose last axis runs over neighbouring pairs, and any others over draws."""

    places: Floats
    misplaced: Floats  # the share of all values that belong to one but lie on the other's side
    do_cross: Bools


def find_cutoffs(model: MeasuredModel, draws: dict[str, Floats]) -> Cutoffs:
    """Return the cut-offs of a model like this one, given its reported parameters by name.

    A cut-off is where the upper group becomes the likelier, which misplaces the fewest. If that
    never happens, it is the place within reach where the two come nearest to it.
    """
    order = np.argsort(draws["mean"], axis=-1, kind="stable")
    ordered = {
        name: np.take_along_axis(np.broadcast_to(own, order.shape), order, -1)
        for name, own in draws.items()
    }
    lower = {name: own[..., :-1] for name, own in ordered.items()}
    upper = {name: own[..., 1:] for name, own in ordered.items()}
    below, above = model.of_draws(lower), model.of_draws(upper)
    prior_odds = np.log(upper["weight"].clip(1e-300) / lower["weight"].clip(1e-300))

    def log_odds(x: Floats) -> Floats:
        return prior_odds + model.log_densities_at(above, x) - model.log_densities_at(below, x)

    low, high = model.rising_stretch(lower, upper)
    do_cross = (log_odds(low) < _EVEN) & (log_odds(high) > -_EVEN)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_past = log_odds(middle) > 0
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    misplaced = lower["weight"] * below.sf(low) + upper["weight"] * above.cdf(low)
    return Cutoffs(np.round(low * 2) / 2 if model.is_discrete else low, misplaced, do_cross)


def tabulate_cutoffs(
    model: MeasuredModel, quantities: Quantities, uncertainty: Uncertainty, level: float
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return the cut-offs, with intervals from those of the joint draws; and notes."""
    found = find_cutoffs(model, _by_name(quantities, quantities.estimates))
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


def _by_name(quantities: Quantities, values: Floats) -> dict[str, Floats]:
    own = np.moveaxis(quantities.by_component(values), -1, 0)
    shared = np.flatnonzero(quantities.components == NO_COMPONENT)
    named = dict(zip(quantities.names, own, strict=False))
    return named | {quantities.names[place]: values[..., place, None] for place in shared}


class Cells(NamedTuple):
    edges: Floats
    observed: Floats
    expected: Floats


def count_cells(model: MeasuredModel, bins: Bins, window: tuple[float, float]) -> Cells:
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
    return Cells(edges[[*starts, -1]], *joined)
