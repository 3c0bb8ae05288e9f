"""Tables whose rows are bins: lower, upper and count, or value and count."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unmix.data.bins import Bins
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.tables.table import Table, quoted

_COUNT = re.compile(r"counts?|freq(uency)?", re.IGNORECASE)
_LOWER = re.compile(
    r"(bin.?)?(lower|low|from|left|start|min)(.?(edge|bound|limit))?", re.IGNORECASE
)
_UPPER = re.compile(r"(bin.?)?(upper|high|to|right|end|max)(.?(edge|bound|limit))?", re.IGNORECASE)
_OFF_GRID = 0.02  # of a step, which rounded centres may be


@dataclass(frozen=True)
class Histogram:
    """The columns of a histogram: one of values, or two of bin ends, and one of counts."""

    table: Table
    places: Sequence[str]
    count: str

    @classmethod
    def find(cls, table: Table, named: Sequence[str], count: str | None) -> "Histogram | None":
        """Return the histogram that the user has named, or that the header describes."""
        is_stated = count is not None
        if count is not None:
            count = table.find(count)
        elif named or (count := next(filter(_COUNT.fullmatch, table.columns), None)) is None:
            return None
        others = [name for name in table.columns if name != count and table.is_numeric(name)]
        ends = [next(filter(end.fullmatch, others), "") for end in (_LOWER, _UPPER)]
        places = [table.find(name) for name in named] or (ends if all(ends) else others)
        if is_stated and (len(places) not in (1, 2) or count in places):
            raise InputError(
                "--counts needs one column of values, or two of lower and upper ends, "
                f"not {quoted(places) or 'none'}. Name them with -c."
            )
        is_plain = len(places) == 1 and _is_ordered(table.numbers(places[0]))
        return cls(table, places, count) if is_stated or all(ends) or is_plain else None

    def describe(self) -> str:
        places = "bins from {!r} to {!r}" if len(self.places) == 2 else "values in {!r}"
        return (
            f"Read as a histogram: {places.format(*self.places)}, with counts in {self.count!r}. "
            "To fit columns as measurements, name them with -c alone."
        )

    def bins(self, total: float | None) -> Bins | None:
        """Return the bins, or None for values on no regular grid, which are taken as exact."""
        ends = self._stated_ends() if len(self.places) == 2 else self._ends_around_centres()
        return None if ends is None else Bins(*ends, self.table.frequencies(self.count), total)

    def centres(self) -> Floats:
        """The value that stands for each row."""
        if len(self.places) == 1:
            return self.table.numbers(self.places[0])
        lower, upper = self._stated_ends()
        bins = Bins(lower, upper, np.ones(len(lower)))
        return bins.midpoints[np.searchsorted(bins.lower, lower)]

    def _stated_ends(self) -> tuple[Floats, Floats]:
        lower, upper = (self.table.numbers(name, finite=False).copy() for name in self.places)
        # An empty outer end is an open one.
        lower[np.isnan(lower) & (upper == np.fmin.reduce(upper))] = -np.inf
        upper[np.isnan(upper) & (lower == np.fmax.reduce(lower))] = np.inf
        for name, ends in zip(self.places, (lower, upper), strict=True):
            if np.isnan(ends).any():
                place = self.table.place(int(np.isnan(ends).argmax()), name)
                raise InputError(f"{place}: the end of the bin is missing.")
        return lower, upper

    def _ends_around_centres(self) -> tuple[Floats, Floats] | None:
        values = self.table.numbers(self.places[0])
        gaps = np.diff(np.sort(values))
        if not (len(gaps) and gaps.min() > 0):
            return None
        # Empty bins may have been left out, so a gap can be several steps.
        step = gaps.sum() / np.rint(gaps / np.median(gaps[gaps < 1.5 * gaps.min()])).sum()
        steps = (values - values.min()) / step
        if np.abs(steps - np.rint(steps)).max() > _OFF_GRID:
            return None
        centres = values.min() + step * np.rint(steps)
        return centres - step / 2, centres + step / 2


def _is_ordered(values: Floats) -> bool:
    gaps = np.diff(values)
    return bool((gaps > 0).all() or (gaps < 0).all())
