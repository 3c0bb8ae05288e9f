"""The models and the replicates of a test, which are recorded as the data were."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.data.bins import Bins
from unmix.data.observations import Observations
from unmix.data.scale import round_to
from unmix.data.subjects import by_row, by_subject
from unmix.engine.batch import Batch, stack_packs
from unmix.engine.protocol import Chunk
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.fitted import FittedModel
from unmix.fitting.layout import GROUP_ABOVE
from unmix.fitting.standard import Standard
from unmix.limits import MAX_SIMULATED_VALUES
from unmix.mixing.fitted import MixedModel
from unmix.numerics.arrays import Floats

Simulator = Callable[[int, np.random.Generator], list[Batch]]  # of so many sets in all

_GRID_SCORES = np.linspace(-7, 7, 351)  # a component's quantiles at these normal scores


@dataclass(frozen=True)
class Hypotheses:
    """Two models of the same rows, in standard units."""

    null: MixedModel
    alternative: MixedModel
    theta: Floats  # the null's fit
    observed: Batch
    simulate: Simulator
    cells: int  # the values that one set takes up


def hypotheses_of(
    request: Request,
    fitted: FittedModel,
    data: Observations,
    alternative: int,
    fixed: Mapping[str, Floats],
) -> Hypotheses:
    """Return the test of a fitted null against more components, which hold `fixed`."""
    standard, variant = Standard.of(data, request), request.family.variants[0]
    null = standard.model_like(fitted, fitted.n_components, variant)
    wider = standard
    if fixed:
        wider = Standard.of(data, replace(request, counts=(alternative,), fixed=fixed))
    larger = wider.model_like(fitted, alternative, variant)
    cells = round(data.total_weight) * data.n_columns
    is_plain = fitted.degrees_of_freedom == math.inf and not fitted.mixing.has_background
    if data.bins is not None:
        observed, simulate = _alone(standard.pack(data)), _binned(fitted, standard, data)
        cells = len(data.bins.counts)
    elif not standard.units.packs_values:
        observed, simulate = _merged(standard, data), _repacked(fitted, standard, data)
    elif not data.is_exact or data.spans is not None:
        observed, simulate = _merged(standard, data), _inexact(fitted, standard, data)
    elif data.is_one_column and is_plain and data.total_weight > GROUP_ABOVE:
        observed, simulate = _tallied(fitted, standard, data)
        cells = observed.weights.size
    elif data.is_one_column and 2 * len(np.unique(data.values)) < data.total_weight:
        observed = _merged(standard, data)
        simulate = _with_ties_merged(_exact(fitted, standard, data))
    else:
        observed, simulate = _alone(standard.pack(data)), _exact(fitted, standard, data)
    return Hypotheses(null, larger, standard.to_theta(null, fitted), observed, simulate, cells)


def _alone(chunk: Chunk) -> Batch:
    return Batch(chunk.rows, None, chunk.weights[None])


def _merged(standard: Standard, data: Observations) -> Batch:
    """Return the batch in which equal values of one column, or equal patterns, are one row."""
    data = standard.units.merged(data)
    if data.is_one_column:
        values, which = np.unique(data.y.clip(*data.recording.censored), return_inverse=True)
        weights = np.bincount(which, data.weights).astype(float)
        data = Observations(values[:, None], weights, recording=data.recording)
    return _alone(standard.pack(data))


def _repeated(data: Observations) -> Observations:
    """Return each row as often as its frequency, since a replicate draws every copy afresh."""
    if data.weights is None:
        return data
    totals = np.cumsum(data.weights)
    if totals[-1] * data.n_columns > MAX_SIMULATED_VALUES:
        raise InputError(
            f"The weights stand for {totals[-1]:,.0f} rows, and a replicate of so many is above "
            f"the limit of {MAX_SIMULATED_VALUES:,} values."
        )
    copies = np.diff(np.rint(totals), prepend=0).astype(np.int64)
    return replace(data.take(np.repeat(np.arange(len(data)), copies)), weights=None)


def _exact(fitted: FittedModel, standard: Standard, data: Observations) -> Simulator:
    """Return a simulator of new values in the places of the old, so the same ones are missing."""
    rows, units = _repeated(data), standard.units
    template, steps = standard.pack(rows), units.value_steps(data)
    (centre, unit), origin = units.value_scale, np.nanmax(data.values, axis=0)
    columns = slice(units.first_value_column, units.first_value_column + len(origin))
    places = np.resize(np.arange(len(rows)), template.weights.size)  # padding gets values too

    def simulate(count: int, rng: np.random.Generator) -> list[Batch]:
        is_needed = len(rows.parts) > 1 or rows.errors is not None
        given = rows.take(np.tile(places, count)) if is_needed else None
        values = fitted.rounded(fitted.simulate(count * len(places), given, rng), steps, origin)
        x = np.repeat(template.rows.x[None], count, axis=0)
        x[:, :, columns] = stack_packs(((values - centre) / unit).reshape(count, len(places), -1))
        return [Batch(template.rows, x, template.weights[None])]

    return simulate


def _with_ties_merged(simulate: Simulator) -> Simulator:
    """Return a simulator of one column's replicates as their distinct values and counts."""

    def merge(batch: Batch) -> Batch:
        assert batch.x is not None
        count = len(batch.x)
        values = np.sort(batch.x.reshape(count, -1)[:, batch.weights.ravel() > 0])
        places = np.cumsum(np.diff(values, prepend=values[:, :1]) > 0, axis=1)
        width = places[:, -1].max() + 1
        places += width * np.arange(count)[:, None]
        distinct, counts = np.zeros((2, count * width))
        distinct[places], counts[:] = values, np.bincount(places.ravel(), minlength=len(counts))
        x = stack_packs(distinct.reshape(count, width, 1))
        return Batch(batch.rows, x, stack_packs(counts.reshape(count, width)))

    return lambda count, rng: [merge(batch) for batch in simulate(count, rng)]


def _inexact(fitted: FittedModel, standard: Standard, data: Observations) -> Simulator:
    """Return a simulator of replicates that each have intervals, and a batch, of their own."""
    rows, window = _repeated(data), data.recording.truncated
    step = data.recording.resolution or data.scale.step
    origin = data.values[np.abs(data.values - data.scale.centre).argmin()]

    def one(rng: np.random.Generator) -> Batch:
        values = fitted.rounded(fitted.simulate(len(rows), rows, rng, window), step, origin)
        return _merged(standard, by_subject(replace(by_row(rows), values=np.clip(values, *window))))

    return lambda count, rng: [one(rng) for _ in range(count)]


def _repacked(fitted: FittedModel, standard: Standard, data: Observations) -> Simulator:
    """Return a simulator of replicates that have the data's gaps, each packed from the start."""
    rows, steps, origin = _repeated(data), data.scale.step, np.nanmax(data.values, axis=0)
    is_missing = np.isnan(rows.values)

    def one(rng: np.random.Generator) -> Batch:
        values = fitted.rounded(fitted.simulate(len(rows), rows, rng), steps, origin)
        return _merged(standard, replace(rows, values=np.where(is_missing, np.nan, values)))

    return lambda count, rng: [one(rng) for _ in range(count)]


def _binned(fitted: Any, standard: Standard, data: Observations) -> Simulator:
    assert data.bins is not None
    edges = fitted.cell_edges(data.bins.edges, data.recording.truncated)
    cells = Observations.of_bins(Bins.from_edges(edges, np.ones(len(edges) - 1)), data.recording)
    return _counter(fitted, standard.pack(cells), edges, data.total_weight)


def _tallied(fitted: Any, standard: Standard, data: Observations) -> tuple[Batch, Simulator]:
    """Return the data and a simulator, both moved to a grid far finer than any component."""
    from scipy.special import ndtr

    step, origin = 1.0 if fitted.is_discrete else float(data.scale.step[0]), data.y[0]
    quantiles = fitted.in_column().ppf(ndtr(_GRID_SCORES)[:, None])
    grid = np.unique(fitted.rounded(quantiles, step, origin))
    # No edge may lie on a value that rounding can give.
    inner = round_to((grid[1:] + grid[:-1]) / 2 - step / 4, step, origin) + step / 2
    edges = np.array([-np.inf, *inner, np.inf])
    is_covered = ((data.values >= quantiles[0]) & (data.values <= quantiles[-1])).any(axis=1)
    moved = np.where(is_covered, grid[inner.searchsorted(data.y)], data.y)
    cells = standard.pack(Observations(grid[:, None]))
    simulate = _counter(fitted, cells, edges, data.total_weight)
    return _merged(standard, replace(data, values=moved[:, None])), simulate


def _counter(fitted: Any, cells: Chunk, edges: Floats, n_samples: float) -> Simulator:
    """Return a simulator of replicates that differ only in how many values fall in each cell."""
    shares, n = fitted.cell_shares(edges), round(n_samples)
    return lambda count, rng: [
        Batch(cells.rows, None, stack_packs(rng.multinomial(n, shares, count).astype(float)))
    ]
