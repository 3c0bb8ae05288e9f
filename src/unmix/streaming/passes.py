"""One pass over data that come in parts, on threads or on Dask's workers."""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from unmix.advice import call_for, in_shell
from unmix.data.observations import Observations
from unmix.fitting.sampling import draw_keys
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.interrupts import checkpoint
from unmix.numerics.threads import spans, stream_in_threads
from unmix.progress import Progress

Answer = TypeVar("Answer")

_FAN_IN = 8  # answers that one task of Dask's merges
_USUAL_PASSES = 8  # what a progress bar expects
_ROW_BITS = 40  # of an address; the rest number the part


class Block(NamedTuple):
    """Consecutive rows of one part. An address orders a row before the parts' sizes are known."""

    address: int
    raw: Any  # as the part yields them

    def addressed(self, rows: Observations) -> Observations:
        """Return the block's rows, with their addresses for numbers."""
        return replace(rows, numbers=np.arange(self.address, self.address + len(rows)))

    def keys(self, seed: int, n_rows: int, weights: Floats | None) -> Floats:
        """Return its rows' priorities for a sample, which depend on no other block."""
        return draw_keys(np.random.default_rng([seed, self.address]), n_rows, weights)


def part_of(address: Any) -> Any:
    return address >> _ROW_BITS


def row_numbers(places: Ints, part_sizes: Ints) -> Ints:
    """Turn addresses into numbers, which count all rows from 0."""
    starts = np.cumsum(part_sizes) - part_sizes
    return starts[part_of(places)] + (places & (1 << _ROW_BITS) - 1)


@dataclass(frozen=True)
class Dataset:
    """A part is the unit of parallel work, and a block the unit of memory."""

    parts: Sequence[Any]  # on Dask, perhaps delayed
    split: Callable[[Any], Iterable[tuple[int, Any]]]  # a part's blocks, each after its length
    on_dask: bool = False
    progress: Progress | None = None
    passes: list[int] = field(default_factory=list)  # the parts done in each pass so far

    def reduce(
        self, measure: Callable[[Block], Answer], merge: Callable[[Answer, Answer], Answer]
    ) -> Answer | None:
        """Measure every block and merge the answers in a fixed order. None if there are none."""
        self.passes.append(0)
        if self.on_dask:
            return self._reduce_on_dask(measure, merge)

        def run(index: int) -> Answer | None:
            return _fold(self.parts[index], index, self.split, measure, merge)

        total = None
        with closing(stream_in_threads(run, range(len(self.parts)))) as answers:
            for answer in answers:
                total = _merge_all(merge, total, answer)
                self._count(1)
        return total

    def _reduce_on_dask(self, measure: Any, merge: Any) -> Any:
        import dask

        fold = functools.partial(_fold, split=self.split, measure=measure, merge=merge)
        fold = functools.partial(call_for, in_shell.get(), fold)
        task = dask.delayed(fold, name=f"unmix-pass-{len(self.passes)}", traverse=False)
        answers = [task(part, index) for index, part in enumerate(self.parts)]
        combine = dask.delayed(functools.partial(_merge_all, merge))
        while len(answers) > 1:
            answers = [combine(*answers[span]) for span in spans(len(answers), _FAN_IN)]
        total = answers[0].compute()
        self._count(len(self.parts))
        return total

    def _count(self, parts: int) -> None:
        self.passes[-1] += parts
        if self.progress:
            expected = max(_USUAL_PASSES, len(self.passes) + 1) * len(self.parts)
            self.progress(sum(self.passes), expected)


def _fold(part: Any, index: int, split: Any, measure: Any, merge: Any) -> Any:
    total, address = None, index << _ROW_BITS
    for length, raw in split(part):
        checkpoint()
        if length:
            total = _merge_all(merge, total, measure(Block(address, raw)))
        address += length
    return total


def _merge_all(merge: Any, *answers: Any) -> Any:
    given = [answer for answer in answers if answer is not None]
    return functools.reduce(merge, given) if given else None
