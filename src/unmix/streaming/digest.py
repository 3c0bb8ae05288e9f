"""The second pass: a weighted sample that stands for all the rows, and keeps the unusual ones.

Rows are put in strata by how badly they fit a rough mixture. A rare group or a stray then competes
for a place only with rows as surprising as itself.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unmix.data.points import Points
from unmix.numerics.arrays import Floats
from unmix.streaming.numbers import Stream
from unmix.streaming.passes import Block, Rows
from unmix.streaming.reservoir import Reservoir, draw_keys
from unmix.streaming.survey import Survey, pick

LogDensity = Callable[[Floats], Floats]  # of each row; it goes to the workers

_CELLS, _LEAST_ROWS, _MOST_ROWS = 4_000_000, 30_000, 200_000
_UNUSUAL_SHARE = 0.02
_PLACES = 1 / 400  # for each stratum, as a share of the usual rows
# Below the usual rows' least log-density. In a Gaussian tail, each of the first is 6 times rarer.
_DEPTHS = np.array([0, 1.8, 3.6, 5.4, 7.2, 9, 11, 13, 16, 20, 30, 60, 150, 1e3, 1e5, 1e10])


class _Draw(NamedTuple):
    usual: tuple[Rows, ...]
    unusual: Reservoir


def digest_size(n_columns: int) -> int:
    return min(max(_CELLS // n_columns, _LEAST_ROWS), _MOST_ROWS)


def draw_digest(
    stream: Stream, survey: Survey, log_density: LogDensity, seed: int
) -> tuple[Rows, float]:
    """Return the sample, and the weight that one of its usual rows stands for."""
    size = digest_size(survey.fair.values.shape[1])
    known = log_density(survey.fair.values)
    least = np.quantile(known, _UNUSUAL_SHARE, method="inverted_cdf", weights=survey.fair.weights)
    unit = survey.total_weight / size
    places, raw_unit = int(_PLACES * size), unit / survey.weight_scale
    measure = functools.partial(_measure, stream.read, seed, log_density, least, raw_unit, places)
    draw = stream.dataset.reduce(measure, _merge)
    assert draw is not None
    rows = Rows.joined(*draw.usual, draw.unusual.sample())
    return survey.with_landmarks(rows._replace(weights=rows.weights * survey.weight_scale)), unit


def collect(stream: Stream) -> tuple[Points, Floats | None]:
    """All the rows and their weights, for data that turn out to be small."""
    blocks = stream.dataset.reduce(functools.partial(_copy, stream.read), operator.add)
    values, weights, names = zip(*blocks or (), strict=True)
    table = Points(np.concatenate(values), names[0])
    return table, None if weights[0] is None else np.concatenate(weights)


def _copy(read: Any, block: Block) -> tuple[Any, ...]:
    return (read(block.raw),)


def _measure(
    read: Any,
    seed: int,
    log_density: LogDensity,
    least: float,
    unit: float,
    places: int,
    block: Block,
) -> _Draw:
    numbers = read(block.raw)
    keys = draw_keys(seed, block.address, len(numbers.values), numbers.weights)
    densities = log_density(numbers.values)
    is_unusual = densities < least
    usual = pick(numbers, block, np.flatnonzero((keys < 1 / unit) & ~is_unusual))
    rows = np.flatnonzero(is_unusual)
    rows = rows[np.isfinite(keys[rows])]
    strata = _DEPTHS.searchsorted(least - densities[rows])
    unusual = Reservoir(pick(numbers, block, rows), keys[rows], strata, places).trimmed()
    return _Draw((usual._replace(weights=np.maximum(usual.weights, unit)),), unusual)


def _merge(first: _Draw, second: _Draw) -> _Draw:
    return _Draw(first.usual + second.usual, first.unusual.merge(second.unusual))
