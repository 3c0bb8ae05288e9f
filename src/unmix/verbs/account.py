"""Keep account of the rows that a fit leaves out, by their numbers in the user's data."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from unmix.numerics.arrays import Ints
from unmix.results.text import count_rows


@dataclass(frozen=True, kw_only=True)
class Account:
    """The base of a verb's checked input, which holds the rows still in play."""

    notes: tuple[str, ...] = ()
    numbers: Ints | None = None  # of those rows in the user's data, once any has gone
    set_aside: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    source: ClassVar[str]  # what a note calls a component

    @property
    def n_rows(self) -> int:
        raise NotImplementedError

    def _dropping(self, rows: Ints) -> Self:
        raise NotImplementedError

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def numbered(self, rows: Ints) -> Ints:
        return rows if self.numbers is None else self.numbers[rows]

    def without(self, rows: Ints, *, listed: bool = True) -> Self:
        if not rows.size:
            return self
        numbers = np.delete(self.numbered(np.arange(self.n_rows)), rows)
        set_aside = np.union1d(self.set_aside, self.numbered(rows)) if listed else self.set_aside
        return replace(self._dropping(rows), numbers=numbers, set_aside=set_aside)

    def setting_aside(self, rows: Ints, reason: str) -> Self:
        note = f"Set aside {reason}: {count_rows(self.numbered(rows))}."
        return self.without(rows).noting(note) if rows.size else self

    def without_strays(self, rows: Ints) -> Self:
        if not rows.size:
            return self
        return self.without(rows).noting(stray_note(count_rows(self.numbered(rows)), self.source))


def stray_note(counted: str, source: str) -> str:
    return (
        f"Set aside as gross outliers, far from every {source}: {counted}. "
        "outliers='keep' fits them."
    )
