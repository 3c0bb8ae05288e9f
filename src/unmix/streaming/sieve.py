"""Carry the decisions that were made on a sample to every row, and count what they do."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from unmix.families.protocol import Chunk
from unmix.limits import MAX_LISTED_ROWS
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.streaming.numbers import Stream
from unmix.streaming.passes import Block

# Why a row is not modelled. Each pile-up has a number of its own, from PILED on.
KEPT, WEIGHTLESS, MISSING, STRAY, PILED = range(5)


class Packer(Protocol):
    """A family's way with a block's rows. It goes to the workers, so holds no data."""

    def pack(self, values: Floats, weights: Floats | None) -> Chunk: ...

    def totals(self, values: Floats, weights: Floats | None) -> Floats:
        """Sums over rows: the shift of a log-likelihood to the user's units, then any others."""


@dataclass(frozen=True)
class Strays:
    """A row beyond every component is a stray if the nearest such row of the sample was one.

    The others belong to a group, which is fitted however far out it lies.
    """

    are_far: Callable[[Floats], Bools]
    spread: Floats
    examples: Floats  # the sample's far rows
    verdicts: Bools

    @classmethod
    def like(
        cls, sample: Floats, strays: Ints, are_far: Callable[[Floats], Bools], spread: Floats
    ) -> "Strays | None":
        """The rule that sets aside rows like these of a sample; None if there are none."""
        if not strays.size:
            return None
        rows = np.union1d(np.flatnonzero(are_far(sample)), strays)
        return cls(are_far, spread, sample[rows], np.isin(rows, strays))

    def __call__(self, values: Floats) -> Bools:
        far = self.are_far(values)
        if far.any() and not self.verdicts.all():
            from scipy.spatial import KDTree

            known, new = (np.nan_to_num(own / self.spread) for own in (self.examples, values[far]))
            far[far] = self.verdicts[KDTree(known).query(new)[1]]
        return far


@dataclass(frozen=True)
class Sieve:
    used: tuple[int, ...]  # the columns
    weight_scale: float = 1.0
    needs_every_value: bool = False  # or else any one
    pile_ups: tuple[float, ...] = ()
    strays: Strays | None = None

    def columns(self, values: Floats) -> Floats:
        return values if len(self.used) == values.shape[1] else values[:, self.used]

    def reasons(self, values: Floats, weights: Floats | None) -> Any:
        """For each row of the used columns, why it is left out."""
        reasons = np.zeros(len(values), np.int8)
        if self.strays:
            reasons[self.strays(values)] = STRAY
        for place, value in enumerate(self.pile_ups):
            reasons[values[:, 0] == value] = PILED + place
        if values.size and np.isnan(values.min()):
            gaps = np.isnan(values)
            reasons[gaps.any(axis=1) if self.needs_every_value else gaps.all(axis=1)] = MISSING
        if weights is not None:
            reasons[weights == 0] = WEIGHTLESS
        return reasons

    def sift(self, values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None, Any]:
        """The rows to model and their weights; and the reason for each row that was given."""
        values = self.columns(values)
        reasons = self.reasons(values, weights)
        kept = reasons == KEPT if reasons.any() else slice(None)
        return values[kept], None if weights is None else weights[kept] * self.weight_scale, reasons


class Census(NamedTuple):
    counts: Ints  # of the rows, by reason
    weights: Floats  # likewise
    totals: Floats  # the packer's
    places: Ints  # of the first rows that are set aside
    reasons: Ints  # theirs


def take_census(stream: Stream, sieve: Sieve, packer: Packer) -> Census:
    census = stream.dataset.reduce(functools.partial(_measure, stream.read, sieve, packer), _merge)
    assert census is not None
    return census


def _measure(read: Any, sieve: Sieve, packer: Packer, block: Block) -> Census:
    values, weights, _ = read(block.raw)
    kept, kept_weights, reasons = sieve.sift(values, weights)
    size, left = PILED + len(sieve.pile_ups), np.flatnonzero(reasons)
    counts = np.bincount(reasons[left], minlength=size)  # quicker than counting the kept too
    counts[KEPT] = len(kept)
    sums: Any = counts if weights is None else np.bincount(reasons, weights, size)
    listed = left[reasons[left] > WEIGHTLESS]
    totals = packer.totals(kept, kept_weights) if len(kept) else np.zeros(1)
    return Census(
        counts, sums * sieve.weight_scale, totals, block.address + listed, reasons[listed]
    )


def _merge(first: Census, second: Census) -> Census:
    places = np.append(first.places, second.places)
    reasons = np.append(first.reasons, second.reasons)
    if len(places) > MAX_LISTED_ROWS:  # strays are what a user wants to look up, so are kept first
        kept = np.sort(np.argsort(reasons != STRAY, kind="stable")[:MAX_LISTED_ROWS])
        places, reasons = places[kept], reasons[kept]
    counts, weights = first.counts + second.counts, first.weights + second.weights
    return Census(counts, weights, first.totals + second.totals, places, reasons)
