"""Noise of any shape that one population can have, in the sense of `fitting.shapes.populations`.

In enough rows no family fits exactly, and further laws then gain by mending its shape. A density
that is only bound to be log-concave, on some scale, leaves them nothing to mend.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import round_to
from unmix.data.subjects import by_row, first_rows, for_each_row
from unmix.fitting.shapes.populations import fit_one_population
from unmix.mixing.fitted import log_total
from unmix.numerics.arrays import Floats

_MOST_CELLS, _FEWEST_CELLS, _ROWS_AN_END_CELL = 60, 8, 3
_NARROWEST = 0.005  # of the gap between the quartiles: a cell's width
_N_ENDS = 2  # of a density's range, which are parameters too
_LEAST_SHARE = 1e-3  # of a row, for a law's noise to reach it
_LEANEST_LAW = 2  # parameters: a weight and an intercept
_ROUNDS = 3  # of EM, for several laws


class Freed(NamedTuple):
    gain: float  # in log-likelihood; as in AIC, less one for each knot and end of the densities
    n_shapes: int  # the parameters that BIC charges for, in place of the family's shapes


def free_noise(laws: Any, data: Observations) -> Iterator[Freed]:
    """Yield what the laws gain by a free shape of noise for each, and by one for all.

    Their lines stay as they are. The charge is a parameter for each shape, and then as many as the
    leanest further law has, so that such a law wins wherever it fits as well.
    """
    rows, k = by_row(data), laws.n_components
    responses = rows.y if rows.offsets is None else rows.y - rows.offsets
    residuals = responses[:, None] - laws.predictions(rows.x)
    log_weights = laws.mixing.log_weights(data.covariates, len(data))
    before, first_shares = laws.log_density(data), laws.memberships(data)
    for n_shapes, fit in [(k, _fit_each), (1, _fit_all)] if k > 1 else [(1, _fit_all)]:
        shares = first_shares
        for _ in range(_ROUNDS if k > 1 else 1):
            logs, size = fit(residuals, for_each_row(data, shares), rows.frequencies)
            joint = np.add.reduceat(logs, first_rows(data)) + log_weights
            if not np.isfinite(joint.max(axis=1)).all():
                break
            totals = log_total(joint)
            shares = np.exp(joint - totals[:, None])
        else:
            yield Freed(float(data.frequencies @ (totals - before)) - size, n_shapes + _LEANEST_LAW)


def _fit_each(residuals: Floats, shares: Floats, frequencies: Floats) -> tuple[Floats, int]:
    """As `_fit_density`, for residuals and shares of shape (n, k)."""
    each = zip(residuals.T, shares.T, strict=True)
    logs, sizes = zip(*(_fit_density(*own, frequencies) for own in each), strict=True)
    return np.column_stack(logs), sum(sizes)


def _fit_all(residuals: Floats, shares: Floats, frequencies: Floats) -> tuple[Floats, int]:
    """As `_fit_each`, with densities that differ only in their centres and their scales."""
    weights = shares * frequencies[:, None] + 1e-300
    centred = residuals - np.average(residuals, axis=0, weights=weights)
    scales = np.average(np.abs(centred), axis=0, weights=weights) + 1e-300
    repeated = np.repeat(frequencies, len(scales))
    logs, size = _fit_density((centred / scales).ravel(), shares.ravel(), repeated)
    return logs.reshape(residuals.shape) - np.log(scales), size


def _fit_density(residuals: Floats, shares: Floats, frequencies: Floats) -> tuple[Floats, int]:
    """Return the noise's log-density at each residual, and its number of parameters.

    It is linear between the middles of cells, and minus infinity if there are too few of those.
    """
    from scipy.special import exprel

    is_reached, weights = shares > _LEAST_SHARE, shares * frequencies
    edges, counts = _cells(residuals[is_reached], weights[is_reached])
    if len(counts) < _FEWEST_CELLS:
        return np.full(len(residuals), -np.inf), 0
    expected, size = fit_one_population(edges, counts)
    places = np.concatenate([edges[:1], (edges[1:] + edges[:-1]) / 2, edges[-1:]])
    logs = np.pad(np.log(expected / np.diff(edges) + 1e-300), 1, mode="edge")
    tops, falls = np.maximum(logs[1:], logs[:-1]), np.abs(np.diff(logs))
    logs -= np.log(np.diff(places) @ (np.exp(tops) * exprel(-falls)))
    return np.interp(residuals, places, logs, left=-np.inf, right=-np.inf), size + _N_ENDS


def _cells(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return edges at evenly spaced normal scores, and the weights between them."""
    from scipy.special import ndtr, ndtri

    if (total := weights.sum()) < _FEWEST_CELLS * _ROWS_AN_END_CELL:
        return np.empty(0), np.empty(0)
    order = np.argsort(values)
    values, below = values[order], np.cumsum(weights[order])
    reach = -ndtri(_ROWS_AN_END_CELL / total)
    scores = np.linspace(-reach, reach, min(int(total / _ROWS_AN_END_CELL), _MOST_CELLS) - 1)
    quantiles = values[below.searchsorted(total * ndtr(scores))]
    step = _NARROWEST * np.ptp(values[below.searchsorted([total / 4, 3 * total / 4])])
    inner = round_to(quantiles, step, values[0])
    edges = np.unique([values[0], *inner[inner < values[-1] - step / 2], values[-1]])
    at_edges = below[values.searchsorted(edges[1:], side="right") - 1]
    return edges, np.diff(at_edges, prepend=0.0)
