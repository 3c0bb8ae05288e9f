"""Lay rows out for the engine: all of them in chunks, and a small form for the search."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.data.subjects import visit_counts
from unmix.engine.problem import InMemory, Problem, whole_sample
from unmix.engine.race import Sample
from unmix.engine.search import WIDENING
from unmix.families.fitted import FittedModel
from unmix.fitting.sampling import Sampler, draw_keys, fair_sample, rank_rows
from unmix.fitting.standard import Standard
from unmix.mixing.fitted import MixedModel
from unmix.numerics.threads import map_in_threads, spans

# Given a fair sample, it returns a model that tells usual rows from unusual ones.
Pilot = Callable[[Sample], FittedModel | None]

GROUP_ABOVE = 3000  # rows of one column, which are then searched as fine groups
_LEAST_SAMPLE, _ROWS_PER_NEEDED_ROW = 4000, 15
_ROWS_PER_COMPONENT = 400  # with fewer, chance clumps outweigh real groups that overlap
_SEARCH_ALL_UP_TO = 3  # times the sample's size
_CHUNK_CELLS, _LEAST_CHUNKS = 1_000_000, 4
_WORTH_THREADS = 5e5  # the cost of a pass, from which one climb is better shared among them


def search_problem(
    data: Observations, standard: Standard, richest: MixedModel, rng: np.random.Generator
) -> Problem:
    """Return the problem of fitting models up to the richest."""
    rows_each = _ROWS_PER_NEEDED_ROW * standard.units.rows_needed(richest.components)
    least = _LEAST_SAMPLE if data.spans is None else int(_LEAST_SAMPLE / visit_counts(data).mean())
    size = max(least, richest.n_components * max(_ROWS_PER_COMPONENT, rows_each))
    units, pilot = standard.units, None

    def rough_fit(fair: Sample) -> FittedModel | None:
        nonlocal pilot
        pilot = units.pilot(fair, richest, rng)
        return pilot and standard.to_fitted(richest, pilot.theta)

    problem = lay_out(data, standard, size, rough_fit, rng)
    is_whole = problem.whole is None and problem.n_rows == len(data) and not data.is_one_column
    if is_whole and data.bins is None and richest.pass_cost(len(data)) > _WORTH_THREADS:
        problem = replace(problem, whole=_in_chunks(data, standard))
    return replace(
        problem, pilot=pilot, start_finder=units.start_finder, late_starts=units.late_starts
    )


def whole_problem(data: Observations, standard: Standard) -> Problem:
    """Return the problem whose sample is all the rows."""
    return Problem(whole_sample(standard.pack(data)), None, len(data), data.total_weight)


def lay_out(
    data: Observations, standard: Standard, size: int, pilot: Pilot, rng: np.random.Generator
) -> Problem:
    """Return small data whole, one long column as fine groups, and others with a sample."""
    data = standard.units.merged(data)
    if data.is_one_column:
        is_small = len(data) <= GROUP_ABOVE and data.is_exact and not standard.units.expects_ties
        return whole_problem(data, standard) if is_small else _grouped(data, standard)
    if data.bins is not None or len(data) <= _SEARCH_ALL_UP_TO * size:
        return whole_problem(data, standard)
    keys, total = draw_keys(rng, len(data), data.weights), data.total_weight

    def fair(size: int) -> Observations:
        return fair_sample(data, np.flatnonzero(keys < size / total), total / size)

    rough, whole = pilot(_as_sample(fair(size), standard, total)), _in_chunks(data, standard)
    log_densities = None if rough is None else rank_rows(rough, data)

    def of_size(size: int) -> Problem:
        if log_densities is None:
            rows = fair(size)
        else:
            seen = evenly_spaced(len(data))
            weights = None if data.weights is None else data.weights[seen]
            sampler = Sampler.of(size, total, log_densities[seen], weights)
            rows = sampler.draw(data, log_densities, keys).sample()
        return Problem(_as_sample(rows, standard, total), whole, len(data), total)

    return _able_to_widen(of_size, size, data, standard)


def _able_to_widen(
    of_size: Callable[[int], Problem], size: int, data: Observations, standard: Standard
) -> Problem:
    """Return a problem with a sample of this size, which can be asked for a larger one.

    A closure that called itself would be a cycle of references, and keep the data after the fit.
    """
    if len(data) <= 2 * size:
        return whole_problem(data, standard)
    wider = functools.partial(_able_to_widen, of_size, WIDENING * size, data, standard)
    return replace(of_size(size), wider=wider)


def in_fine_groups(data: Observations) -> tuple[Observations, bool]:
    """Return one column as about a thousand weighted rows, and whether nothing is lost by that."""
    apart = [own for own in (*data.recording.censored, *data.rounding.cells) if math.isfinite(own)]
    means, totals, is_lossless = data.ranked.fine_groups(np.array(apart))
    groups = Observations(means[:, None], totals, recording=data.recording, rounding=data.rounding)
    return groups, is_lossless


def _grouped(data: Observations, standard: Standard) -> Problem:
    groups, is_lossless = in_fine_groups(data)
    if is_lossless:
        return whole_problem(groups, standard)
    sample = whole_sample(standard.pack(groups))
    return Problem(sample, _in_chunks(data, standard), len(data), data.total_weight)


def _in_chunks(data: Observations, standard: Standard) -> InMemory:
    size = max(1024, min(_CHUNK_CELLS // data.n_columns, -(-len(data) // _LEAST_CHUNKS)))
    return InMemory(
        map_in_threads(lambda span: standard.pack(data.take(span)), spans(len(data), size))
    )


def _as_sample(rows: Observations, standard: Standard, total_weight: float) -> Sample:
    weights = rows.frequencies * (total_weight / rows.total_weight)
    chunk = standard.pack(replace(rows, weights=weights))
    evidence = (chunk.weights > 0).astype(np.float64)
    return Sample(chunk.rows, chunk.weights, evidence, float(np.median(weights)))
