"""How many populations the components of a mixture of one column describe.

A likelihood adds components to mend a shape as readily as to describe a group. Components are one
population if they are blended into one peak, or if their rows are better explained by one density
that is log-concave on a plain, a logarithmic or a two-sided logarithmic scale (after Walther,
2002). Once any are, a shoulder is no evidence of a group, and only the valleys count.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unmix.fitting.shapes.cells import Cells
from unmix.fitting.shapes.valleys import Valley, find_valleys
from unmix.numerics.arrays import Bools, Floats
from unmix.numerics.log_concave import fit_log_concave

BLENDED = 2.0  # in sds. Two equal Gaussians that are closer have a log-concave density themselves.
DOUBT = 4.0  # the lead in AIC that one population needs, as the best of three scales
FEW_ROWS = 10  # so few may be a long tail, however far out they lie
LONE_ROW = 1.5  # a component with fewer rows is one row, and no group
_CLEAR = 25.0  # behind by so much, no family of ours could make one population of them
_POSSIBLE, _FIRM = 2.5, 4.0  # a valley's evidence, in what BIC charges for a parameter
_FEWEST_CELLS = 3


class Populations(NamedTuple):
    fewest: int  # that a better shape could bring them down to
    most: int
    borders: Floats  # the valleys between them
    are_components: bool  # none of these only mends a shape


def count_populations(cells: Cells, parameters_each: float, are_points: Bools) -> Populations:
    """Return the count's bounds. A component that is a point, or out of sight, may be one more."""
    shares = cells.masses.sum(axis=0) / cells.masses.sum()
    are_lone = (shares * cells.counts.sum() < LONE_ROW) & ~are_points
    order = [j for j in np.argsort(cells.medians).tolist() if not (are_points[j] or are_lone[j])]
    n_points = int(are_points.sum())
    k = max(len(order) + n_points, 1)
    if len(order) < 2:
        return Populations(1, k, np.empty(0), True)
    edges, counts, masses = cells.of_components(order, len(cells.counts))
    price = math.log(cells.counts.sum())
    valleys = _valleys(edges, masses, counts, _POSSIBLE * price)
    places = [valley.cell for valley in valleys]
    borders = (edges[:-1] + edges[1:])[places] / 2
    sizes = np.add.reduceat(counts, [0, *places]) if len(counts) else np.zeros(1)
    n_firm = sum(valley.evidence > _FIRM * price for valley in valleys) - (sizes < FEW_ROWS).sum()

    def lead(run: list[int]) -> float:
        return lead_of_one_population(*cells.of_components(run), parameters_each * len(run) - 1)

    basins = borders.searchsorted(cells.medians)
    pairs = [[a, b] for a, b in pairwise(order) if basins[a] == basins[b]]
    runs = [[j for j in order if basins[j] == basin] for basin in range(len(borders) + 1)]
    fewest = 1 + max(int(n_firm), 0)
    if not any(_are_blended(cells, pair) for pair in pairs):
        leads = [lead(run) for run in pairs + [run for run in runs if len(run) > 2]]
        if max(leads, default=0.0) <= DOUBT:
            n_clear = sum(own < -_CLEAR for own in leads[: len(pairs)])
            return Populations(min(fewest + n_clear, k), k, borders, True)
    return Populations(fewest, len(borders) + 1 + n_points, borders, False)


def _valleys(edges: Floats, masses: Floats, counts: Floats, least: float) -> list[Valley]:
    """Return the valleys on a plain scale, or on a log scale if it shows more."""
    if len(counts) < _FEWEST_CELLS:
        return []
    found = find_valleys(np.diff(edges), masses, counts, least)
    first = int(np.argmax(counts > 0))
    if (shift := 1.0 if edges[first] == -0.5 else 0.0) + edges[first + 1] <= 0:
        return found
    first += edges[first] + shift <= 0
    on_logs = find_valleys(
        np.diff(np.log(edges[first:] + shift)), masses[first:], counts[first:], least
    )
    return max(found, [own._replace(cell=own.cell + first) for own in on_logs], key=len)


def _are_blended(cells: Cells, pair: list[int]) -> bool:
    return bool(np.ptp(cells.medians[pair]) < BLENDED * cells.sds[pair].mean())


def lead_of_one_population(
    edges: Floats, counts: Floats, masses: Floats, n_parameters: float
) -> float:
    """Return by how much one population beats a mixture that has these masses, in AIC."""
    if len(counts) < _FEWEST_CELLS or not counts.sum() > 0:
        return -math.inf
    if _is_log_concave(edges, masses):  # the mixture is one population itself
        return math.inf
    of_mixture = _aic(counts, masses * (counts.sum() / masses.sum()), n_parameters)
    return of_mixture - _aic(counts, *fit_one_population(edges, counts))


def fit_one_population(edges: Floats, counts: Floats) -> tuple[Floats, int]:
    """Return the counts that the best log-concave density expects, and its number of parameters."""
    fits = (fit_log_concave(own, counts) for own in _scales(edges, counts))
    return min(fits, key=lambda fit: np.nan_to_num(_aic(counts, *fit), nan=np.inf))


def _aic(counts: Floats, expected: Floats, size: float) -> float:
    return 2 * (min(size, len(counts) - 1) - float(counts @ np.log(expected + 1e-300)))


def _is_log_concave(edges: Floats, masses: Floats) -> bool:
    logs, middles = np.log(masses / np.diff(edges) + 1e-300), (edges[1:] + edges[:-1]) / 2
    return bool((np.diff(np.diff(logs) / np.diff(middles)) <= 0).all())


def _scales(edges: Floats, counts: Floats) -> Iterator[Floats]:
    """Yield the edges as they are, with both tails drawn in, and with the longer one drawn in."""
    shares = np.append(0.0, np.cumsum(counts)) / counts.sum()
    least, lower, middle, upper, most = np.interp([1e-9, 0.25, 0.5, 0.75, 1 - 1e-9], shares, edges)
    yield edges
    yield np.arcsinh((edges - middle) / (upper - lower))
    end, unit = (least, lower - least) if middle - least < most - middle else (most, most - upper)
    yield np.arcsinh((edges - end) / (0.02 * unit))
