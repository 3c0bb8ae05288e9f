"""Lay rows out for the engine: all of them in chunks, and a sample for the search."""

from collections.abc import Callable

import numpy as np

from unmix.engine.problem import Problem
from unmix.engine.race import Sample
from unmix.engine.search import WIDENING
from unmix.engine.summaries import InMemory
from unmix.families.protocol import Chunk
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.threads import map_in_threads, spans

# Given row numbers and their weights (None for ones), lay those rows out in standard units.
Packer = Callable[[Ints | slice, Floats | None], Chunk]
# Given a fair sample, fit something quickly and return every row's log-density under it.
Pilot = Callable[[Sample], Floats | None]

_LEAST_SAMPLE, _ROWS_PER_PARAMETER_ROW = 4000, 15
_ROWS_PER_COMPONENT = 400  # with fewer, chance clumps outweigh real groups that overlap
_SEARCH_ALL_UP_TO = 3  # times the sample's size
_CHUNK_CELLS, _LEAST_CHUNKS = 1_000_000, 4
_STRATUM_SHARE = 1 / 16  # of the sample, for each stratum of unusual rows
_STRATUM_GROWTH = 6


def sample_size(n_components: int, n_columns: int) -> int:
    per_component = max(_ROWS_PER_COMPONENT, _ROWS_PER_PARAMETER_ROW * (n_columns + 1))
    return max(_LEAST_SAMPLE, n_components * per_component)


def whole_sample(chunk: Chunk) -> Sample:
    return Sample(chunk.rows, chunk.weights, chunk.weights, 1.0)


def in_chunks(pack: Packer, weights: Floats | None, n_rows: int, n_columns: int) -> InMemory:
    size = max(1024, min(_CHUNK_CELLS // n_columns, -(-n_rows // _LEAST_CHUNKS)))
    return InMemory(
        map_in_threads(
            lambda span: pack(span, None if weights is None else weights[span]), spans(n_rows, size)
        )
    )


def build_problem(
    pack: Packer,
    pilot: Pilot,
    weights: Floats | None,
    shape: tuple[int, int],
    size: int,
    rng: np.random.Generator,
) -> Problem:
    """Small data are searched whole; large data, on a sample of about `size` rows."""
    n = shape[0]
    total = float(n if weights is None else weights.sum())
    if n <= _SEARCH_ALL_UP_TO * size:
        return Problem(whole_sample(pack(slice(None), weights)), None, n, total)
    fair = _as_sample(pack, *_draw(np.arange(n), weights, size, rng))
    log_densities, whole = pilot(fair), in_chunks(pack, weights, *shape)

    def of_size(size: int) -> Problem:
        if n <= 2 * size:
            return Problem(whole_sample(pack(slice(None), weights)), None, n, total)
        strata = [(np.arange(n), size)] if log_densities is None else _stratify(log_densities, size)
        drawn = [_draw(rows, weights, places, rng) for rows, places in strata]
        sample = _as_sample(pack, *map(np.concatenate, zip(*drawn, strict=True)))
        return Problem(sample, whole, n, total, wider=lambda: of_size(WIDENING * size))

    return of_size(size)


def _stratify(log_densities: Floats, size: int) -> list[tuple[Ints, int]]:
    """Strata from the worst-fitting rows up, each with its number of places in the sample.

    A group too rare for a fair sample fits badly, so it is taken whole or nearly so.
    """
    places = int(_STRATUM_SHARE * size)
    bounds = [places]
    while bounds[-1] * _STRATUM_GROWTH < len(log_densities) / 10:
        bounds.append(bounds[-1] * _STRATUM_GROWTH)
    order = np.argpartition(log_densities, bounds[-1])
    unusual = order[: bounds[-1]]
    strata = np.split(unusual[np.argsort(log_densities[unusual])], bounds[:-1])
    return [*((rows, places) for rows in strata), (order[bounds[-1] :], size)]


def _draw(
    rows: Ints, weights: Floats | None, size: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Some of these rows, with weights that make them stand for all."""
    if len(rows) <= size:
        return rows, np.ones(len(rows)) if weights is None else weights[rows]
    marks = (np.arange(size) + rng.random(size)) / size
    if weights is None:
        return rows[(marks * len(rows)).astype(np.int64)], np.full(size, len(rows) / size)
    totals = np.cumsum(weights[rows])
    return rows[totals.searchsorted(marks * totals[-1])], np.full(size, totals[-1] / size)


def _as_sample(pack: Packer, rows: Ints, weights: Floats) -> Sample:
    chunk = pack(rows, weights)
    evidence = (chunk.weights > 0).astype(np.float64)
    return Sample(chunk.rows, chunk.weights, evidence, float(np.median(weights)))
