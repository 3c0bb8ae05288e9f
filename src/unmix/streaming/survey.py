"""The first pass: count and check the rows, and draw a fair sample of them."""

import functools
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unmix.data.renumbering import renumbered
from unmix.data.weights import check_sample_weight
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints
from unmix.streaming.numbers import Numbers, Stream
from unmix.streaming.passes import Block, Rows, part_of, row_numbers
from unmix.streaming.reservoir import Reservoir, draw_keys

_SAMPLE_CELLS, _LEAST_SAMPLE, _MOST_SAMPLE = 2_000_000, 5_000, 20_000


@dataclass(frozen=True)
class Survey:
    part_sizes: Ints
    total_weight: float
    weight_scale: float  # what the user's weights are multiplied by, here and in later passes
    names: tuple[str, ...] | None
    fair: Rows  # weighted to stand for all
    landmarks: Rows  # the rows with each column's extremes, and one with a gap if any has
    notes: tuple[str, ...]

    @property
    def n_rows(self) -> int:
        return int(self.part_sizes.sum())

    def numbered(self, places: Ints) -> Ints:
        return row_numbers(places, self.part_sizes)

    def with_landmarks(self, sample: Rows) -> Rows:
        """A sample that spans the data, so that what holds for its range holds for theirs."""
        new = self.landmarks.take(~np.isin(self.landmarks.places, sample.places))
        whole = Rows.joined(sample, new)
        return whole.take(whole.places.argsort())


class _Tally(NamedTuple):
    sizes: Counter[int]
    weights: Floats  # their total, and how many are above zero
    names: tuple[str, ...] | None
    fair: Reservoir
    landmarks: Rows


class _Fault(NamedTuple):
    """A message whose row counts from the block's start, until the rows before are counted."""

    sizes: Counter[int]
    address: int
    message: str


def take_survey(stream: Stream, seed: int) -> Survey:
    tally = stream.dataset.reduce(functools.partial(_measure, stream.read, seed), _merge)
    if tally is None:
        raise InputError("data has no rows.")
    sizes = np.array([tally.sizes[part] for part in range(len(stream.dataset.parts))])
    if isinstance(tally, _Fault):
        start = row_numbers(np.array(tally.address), sizes)
        raise InputError(renumbered(tally.message, lambda row: int(start) + row))
    total, count = tally.weights
    # The rules for weights in memory, applied to their total and to their average.
    check_sample_weight([total], 1)
    average = total / count
    rescaled, notes = check_sample_weight([average], 1)
    scale = 1.0 if rescaled is None else float(rescaled[0] / average)
    fair, landmarks = (
        rows._replace(weights=rows.weights * scale)
        for rows in (tally.fair.sample(), tally.landmarks)
    )
    return Survey(sizes, total * scale, scale, tally.names, fair, landmarks, tuple(notes))


def pick(numbers: Numbers, block: Block, rows: Ints) -> Rows:
    weights = np.ones(len(rows)) if numbers.weights is None else numbers.weights[rows]
    return Rows(numbers.values[rows], weights, block.address + rows)


def _measure(read: Any, seed: int, block: Block) -> _Tally | _Fault:
    try:
        numbers = read(block.raw)
    except InputError as error:
        if not isinstance(block.raw, tuple):  # a file's messages say where they are
            raise
        return _Fault(
            Counter({part_of(block.address): len(block.raw[0])}), block.address, str(error)
        )
    values, weights, names = numbers
    n, d = values.shape
    size = min(max(_SAMPLE_CELLS // d, _LEAST_SAMPLE), _MOST_SAMPLE)
    keys = draw_keys(seed, block.address, n, weights)
    rows = np.flatnonzero(keys <= np.partition(keys, size)[size]) if n > size else np.arange(n)
    rows = rows[np.isfinite(keys[rows])]
    fair = Reservoir(pick(numbers, block, rows), keys[rows], np.zeros(len(rows), np.int64), size)
    if weights is None:
        totals, marked = (n, n), _landmarks(values)
    else:
        counted = np.flatnonzero(weights)
        totals, marked = (weights.sum(), len(counted)), counted[_landmarks(values[counted])]
    sizes = Counter({part_of(block.address): n})
    return _Tally(sizes, np.array(totals, float), names, fair, pick(numbers, block, marked))


def _merge(first: Any, second: Any) -> _Tally | _Fault:
    sizes = first.sizes + second.sizes
    for tally in (first, second):
        if isinstance(tally, _Fault):
            return tally._replace(sizes=sizes)
    widths = [tally.landmarks.values.shape[1] for tally in (first, second)]
    if widths[0] != widths[1]:
        raise InputError(f"Some partitions have {widths[0]} columns, and others {widths[1]}.")
    marked = Rows.joined(first.landmarks, second.landmarks)
    fair, weights = first.fair.merge(second.fair), first.weights + second.weights
    return _Tally(sizes, weights, first.names, fair, marked.take(_landmarks(marked.values)))


def _landmarks(values: Floats) -> Ints:
    rows = set()
    for column in values.T if len(values) else ():
        rows |= {column.argmin(), column.argmax()}  # or its first NaN
        if np.isnan(column[column.argmin()]) and not np.isnan(column).all():
            rows |= {np.nanargmin(column), np.nanargmax(column)}
    return np.array(sorted(rows), dtype=np.int64)
