"""Keep account of the rows that a fit leaves out, by their numbers in the user's data."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from unmix.advice import first_few
from unmix.data.observations import Observations
from unmix.data.weights import check_sample_weight
from unmix.numerics.arrays import Ints


@dataclass(frozen=True)
class Account:
    """The rows still in play, and what became of the others."""

    data: Observations
    notes: tuple[str, ...] = ()
    set_aside: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    n_unlisted: int = 0  # rows that are in neither, such as those of weight zero

    @classmethod
    def weighted(cls, data: Observations, sample_weight: Any) -> Self:
        """Return the account of rows with these weights. A row of weight zero is no row."""
        weights, notes = check_sample_weight(sample_weight, len(data))
        if weights is None:
            return cls(data)
        account = cls(replace(data, weights=weights), tuple(notes))
        return account.without(np.flatnonzero(weights == 0), listed=False)

    @property
    def n_given(self) -> int:
        """How many rows the user's data have."""
        return len(self.data) + len(self.set_aside) + self.n_unlisted

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def numbers_of(self, rows: Ints) -> Ints:
        """Return where these rows are in the user's data."""
        return rows if self.data.numbers is None else self.data.numbers[rows]

    def without(self, rows: Ints, *, listed: bool = True) -> Self:
        """Return the account less these rows, which join `set_aside` if they are to be listed."""
        if not rows.size:
            return self
        rest = replace(self, data=self.data.numbered().without(rows))
        if listed:
            return replace(rest, set_aside=np.union1d(self.set_aside, self.numbers_of(rows)))
        return replace(rest, n_unlisted=self.n_unlisted + len(rows))

    def setting_aside(self, rows: Ints, note: str) -> Self:
        """As `without`, with a note in which ``{}`` stands for how many rows went, and which."""
        if not rows.size:
            return self
        return self.without(rows).noting(note.format(count_rows(self.numbers_of(rows))))

    def without_missing(self) -> Self:
        """Return the account less the rows that lack too much to be modelled."""
        return self.setting_aside(np.flatnonzero(self.data.are_missing()), missing_note(self.data))


def missing_note(data: Observations) -> str:
    reason = "having no values" if len(data.parts) == 1 else "a missing value"
    return f"Set aside for {reason}: {{}}."


def count_gapped(data: Observations) -> int:
    """Return how many rows lack some of their values."""
    return int(np.isnan(data.values).any(axis=1).sum()) if len(data) and data.has_gaps else 0


def gap_notes(count: int) -> list[str]:
    return [f"Rows with some values missing, fitted on the rest: {count:,}."] if count else []


def count_rows(rows: Ints, most: int = 8) -> str:
    """Return how many rows there are, and which, for a note."""
    noun = "row" if len(rows) == 1 else "rows"
    return f"{len(rows):,} ({noun} {first_few(rows.tolist(), most)}, counting from 0)"
