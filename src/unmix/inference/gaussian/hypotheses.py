"""A test between numbers of Gaussians, with replicates that are recorded as the data were."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from unmix.data.observations import Observations
from unmix.engine.batch import Batch, stack_packs
from unmix.families.gaussian.intervals import Intervals
from unmix.families.gaussian.points import Exact
from unmix.families.protocol import Chunk
from unmix.fitting.gaussian.request import Held
from unmix.fitting.gaussian.standard import Standard
from unmix.inference.gaussian.simulate import cell_edges, cell_shares, draw
from unmix.inference.gaussian.subjects import model_of, theta_of
from unmix.inference.likelihood_ratio import Hypotheses
from unmix.inference.simulation import repeats, round_to
from unmix.numerics.arrays import Floats
from unmix.numerics.packs import to_packs

if TYPE_CHECKING:
    from unmix.results.gaussian import GaussianFit

Simulator = Callable[[int, np.random.Generator], list[Batch]]

_TALLY_ABOVE = 3000  # values of one column, which are then counted on a fine grid
_CELLS_AN_SD, _SDS_COVERED = 25, 7


def gaussian_hypotheses(fit: "GaussianFit", alternative: int, held: Held | None) -> Hypotheses:
    """`fit` is the null's, and `held` is what the alternative holds fixed."""
    assert fit.data is not None
    data, standard = fit.data, Standard.of(fit.data)
    null = model_of(fit, standard)
    larger = null._replace(n_components=alternative)
    if held is not None:
        larger = larger._replace(fixed=standard.to_theta(larger, held))
    is_plain = null.tail == math.inf and null.background == -math.inf and data.recording.is_exact
    cells = round(fit.n_samples) * null.n_columns
    if data.bins is not None:
        (observed, simulate), cells = _binned(fit, standard), len(data.bins.counts)
    elif is_plain and null.n_columns == 1 and data.total_weight > _TALLY_ABOVE:
        observed, simulate = _tallied(fit, standard)
        cells = observed.weights.size
    elif data.recording.is_exact and null.n_columns == 1 and _has_many_ties(data):
        observed, simulate = _merged(standard, data), _with_ties_merged(_exact(fit, standard))
    elif data.recording.is_exact:
        observed, simulate = _alone(standard.pack(data)), _exact(fit, standard)
    else:
        observed, simulate = _merged(standard, data), _inexact(fit, standard)
    theta = theta_of(fit, fit.mixture, standard, null)
    return Hypotheses(null, larger, theta, observed, simulate, cells)


def _alone(chunk: Chunk) -> Batch:
    return Batch(chunk.rows, None, chunk.weights[None])


def _exact(fit: "GaussianFit", standard: Standard) -> Simulator:
    """New values in the places of the old, so that the same ones are missing."""
    data, scale = standard.observations, standard.scale
    template = standard.pack(Observations(data.points[repeats(data.weights, data.points.shape)]))
    origin = np.nanmax(data.points, axis=0)

    def simulate(count: int, rng: np.random.Generator) -> list[Batch]:
        points = round_to(draw(fit, count * template.weights.size, rng), scale.step, origin)
        x = stack_packs(scale.standardise(points).reshape(count, -1, len(origin)))
        return [Batch(template.rows, x, template.weights[None])]

    return simulate


def _has_many_ties(data: Observations) -> bool:
    return 2 * len(np.unique(data.points)) < data.total_weight


def _with_ties_merged(simulate: Simulator) -> Simulator:
    """Each replicate of one column as its distinct values, weighted by their counts."""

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


def _inexact(fit: "GaussianFit", standard: Standard) -> Simulator:
    """Each replicate has intervals of its own, so is a batch of its own."""
    data, recording = standard.observations, fit.recording
    n = len(repeats(data.weights, data.points.shape))
    step = recording.resolution or standard.scale.step
    origin = data.points[np.abs(data.points - standard.scale.centre).argmin()]

    def one(rng: np.random.Generator) -> Batch:
        points = np.clip(round_to(draw(fit, n, rng), step, origin), *recording.truncated)
        return _merged(standard, Observations(points, None, recording))

    return lambda count, rng: [one(rng) for _ in range(count)]


def _merged(standard: Standard, data: Observations) -> Batch:
    """Equal values as one row, since each interval is costly to score."""
    values, which = np.unique(data.points[:, 0].clip(*data.recording.censored), return_inverse=True)
    weights = np.bincount(which, data.weights).astype(float)
    return _alone(standard.pack(Observations(values[:, None], weights, data.recording)))


def _binned(fit: "GaussianFit", standard: Standard) -> tuple[Batch, Simulator]:
    data, scale = standard.observations, standard.scale
    assert data.bins is not None
    edges = cell_edges(data.bins.edges, fit.recording.truncated)
    ends = scale.standardise(np.column_stack([edges[:-1], edges[1:]]))
    finite = ends[np.isfinite(ends)]
    middles = ends.clip(finite.min(), finite.max()).mean(axis=1, keepdims=True)
    window = float(ends[0, 0]), float(ends[-1, 1])
    rows = Intervals(to_packs(middles), to_packs(ends), window)
    return _alone(standard.pack(data)), _counter(fit, rows, edges)


def _tallied(fit: "GaussianFit", standard: Standard) -> tuple[Batch, Simulator]:
    """Move the data and the replicates alike to a grid far finer than any component."""
    data, scale, sds = standard.observations, standard.scale, fit.mixture.sds[:, 0]
    step, origin = float(scale.step[0]), data.points[0, 0]
    reach = np.arange(-_CELLS_AN_SD * _SDS_COVERED, _CELLS_AN_SD * _SDS_COVERED + 1)
    places = [
        round_to(mean + reach * stride, stride, origin)
        for mean, stride in zip(fit.means[:, 0], _strides(sds, step), strict=True)
    ]
    values = data.points[:, 0]
    beyond = np.min([np.abs(values - own.mean()) / np.ptp(own) for own in places], axis=0) > 0.5
    grid = np.unique(np.concatenate(places))
    grid = grid[np.append(True, np.diff(grid) > 1e-3 * sds.min())]
    edges = np.array([-np.inf, *(grid[1:] + grid[:-1]) / 2, np.inf])
    moved = np.where(
        beyond,
        round_to(values, sds.min() / _CELLS_AN_SD, origin),
        grid[edges.searchsorted(values) - 1],
    )
    rows = Exact(to_packs(scale.standardise(grid[:, None])))
    return _merged(standard, replace(data, points=moved[:, None])), _counter(fit, rows, edges)


def _strides(sds: Floats, step: float) -> Floats:
    """The data's rounding step, doubled as often as suits each sd, so that the grids nest."""
    step = max(step, 1e-9 * sds.min())
    return step * 2 ** np.maximum(np.ceil(np.log2(sds / _CELLS_AN_SD / step)), 0)


def _counter(fit: "GaussianFit", rows: Exact | Intervals, edges: Floats) -> Simulator:
    """Replicates that differ only in how many values fall in each cell."""
    shares, n = cell_shares(fit.mixture, edges), round(fit.n_samples)
    return lambda count, rng: [
        Batch(rows, None, stack_packs(rng.multinomial(n, shares, count).astype(float)))
    ]
