"""The first pass: count and check the rows, and draw a fair sample of them."""

import functools
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from unmix.data.observations import Observations
from unmix.data.weights import check_sample_weight
from unmix.errors import InputError, RowError
from unmix.fitting.sampling import Reservoir
from unmix.numerics.arrays import Floats, Ints
from unmix.streaming.numbers import Read, Stream
from unmix.streaming.passes import Block, part_of, row_numbers

_SAMPLE_CELLS, _LEAST_SAMPLE, _MOST_SAMPLE = 2_000_000, 5_000, 20_000


@dataclass(frozen=True)
class Survey:
    part_sizes: Ints
    total_weight: float
    weight_scale: float  # what the user's weights are multiplied by, here and in later passes
    fair: Observations  # weighted to stand for all, and numbered by address
    landmarks: Observations  # the rows with each column's extremes, and one with a gap if any has
    notes: tuple[str, ...]

    @property
    def n_rows(self) -> int:
        return int(self.part_sizes.sum())

    def row_numbers(self, addresses: Ints) -> Ints:
        return row_numbers(addresses, self.part_sizes)

    def numbered(self, sample: Observations) -> Observations:
        """Return a sample whose numbers count all the rows from 0, where they were addresses."""
        return replace(sample, numbers=self.row_numbers(_addresses(sample)))

    def with_landmarks(self, sample: Observations) -> Observations:
        """Return a sample that spans the data, so that its range is theirs."""
        new = self.landmarks.take(~np.isin(_addresses(self.landmarks), _addresses(sample)))
        whole = Observations.joined([sample, new])
        return whole.take(_addresses(whole).argsort())


class _Tally(NamedTuple):
    sizes: Counter[int]
    weights: Floats  # their total, and how many are above zero
    fair: Reservoir
    landmarks: Observations


class _Fault(NamedTuple):
    """An error whose row counts from the block's start, until the rows before are counted."""

    sizes: Counter[int]
    address: int
    error: RowError


def take_survey(stream: Stream, seed: int) -> Survey:
    tally = stream.dataset.reduce(functools.partial(_measure, stream.read, seed), _merge)
    if tally is None:
        raise InputError("data has no rows.")
    sizes = np.array([tally.sizes[part] for part in range(len(stream.dataset.parts))])
    if isinstance(tally, _Fault):
        start = row_numbers(np.array(tally.address), sizes)
        raise tally.error.renamed(lambda row: int(start) + row)
    total, count = tally.weights
    # The rules for weights in memory, applied to their total and to their average.
    check_sample_weight([total], 1)
    average = total / count
    rescaled, notes = check_sample_weight([average], 1)
    scale = 1.0 if rescaled is None else float(rescaled[0] / average)
    fair, landmarks = (
        replace(rows, weights=rows.frequencies * scale)
        for rows in (tally.fair.sample(), tally.landmarks)
    )
    return Survey(sizes, total * scale, scale, fair, landmarks, tuple(notes))


def _addresses(rows: Observations) -> Ints:
    assert rows.numbers is not None
    return rows.numbers


def _measure(read: Read, seed: int, block: Block) -> _Tally | _Fault:
    try:
        rows = block.addressed(read(block.raw))
    except RowError as error:
        if not isinstance(block.raw, tuple):  # a file's messages say where they are
            raise
        return _Fault(Counter({part_of(block.address): len(block.raw[0])}), block.address, error)
    n, weights = len(rows), rows.weights
    size = min(max(_SAMPLE_CELLS // rows.n_columns, _LEAST_SAMPLE), _MOST_SAMPLE)
    keys = block.keys(seed, n, weights)
    chosen = np.flatnonzero(keys <= np.partition(keys, size)[size]) if n > size else np.arange(n)
    fair = Reservoir.of(rows, chosen, keys[chosen], np.zeros(len(chosen), np.int64), size)
    counted = rows if weights is None else rows.take(weights > 0)
    totals = np.array([counted.total_weight, len(counted)])
    return _Tally(Counter({part_of(block.address): n}), totals, fair, _landmarks(counted))


def _merge(first: Any, second: Any) -> _Tally | _Fault:
    sizes = first.sizes + second.sizes
    for tally in (first, second):
        if isinstance(tally, _Fault):
            return tally._replace(sizes=sizes)
    widths = [tally.landmarks.n_columns for tally in (first, second)]
    if widths[0] != widths[1]:
        raise InputError(f"Some partitions have {widths[0]} columns, and others {widths[1]}.")
    landmarks = _landmarks(Observations.joined([first.landmarks, second.landmarks]))
    return _Tally(sizes, first.weights + second.weights, first.fair.merge(second.fair), landmarks)


def _landmarks(rows: Observations) -> Observations:
    marked = set()
    for column in (column for part in rows.parts if len(part) for column in part.T):
        marked |= {column.argmin(), column.argmax()}  # or its first NaN
        if np.isnan(column[column.argmin()]) and not np.isnan(column).all():
            marked |= {np.nanargmin(column), np.nanargmax(column)}
    return rows.take(np.array(sorted(marked), dtype=np.int64))
