"""Tables whose rows are bins: a count, beside two ends, a range or a value."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unmix.advice import quoted
from unmix.data.bins import Bins
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.tables.ranges import holds_ranges, read_ranges
from unmix.tables.table import Table

_COUNT = re.compile(r"counts?|freq(uency)?", re.IGNORECASE)
_MAY_COUNT = re.compile(
    r"n|num(ber)?|tally|(n|num|number|counts?)[ _].+|.+[ _]counts?", re.IGNORECASE
)
_SHARE = re.compile(
    r"(.*[ _(])?(%|pct|perc(ent(age)?)?|share|prop(ortion)?|fraction|prob(ability)?)\)?",
    re.IGNORECASE,
)
_LOWER = re.compile(
    r"(bin.?)?(lower|low|from|left|start|min)(.?(edge|bound|limit))?", re.IGNORECASE
)
_UPPER = re.compile(r"(bin.?)?(upper|high|to|right|end|max)(.?(edge|bound|limit))?", re.IGNORECASE)
_MOST_COLUMNS, _FEWEST_BINS = 5, 4  # of a table whose counts have no plain name
_OFF_GRID = 0.02  # of a step, which rounded centres may be

Ends = tuple[Floats, Floats]


@dataclass(frozen=True)
class Histogram:
    """The columns of a histogram: one of values or ranges, or two of ends; and one of counts."""

    table: Table
    places: Sequence[str]
    count: str

    @classmethod
    def find(cls, table: Table, named: Sequence[str], count: str | None) -> "Histogram | None":
        """Return the histogram that the user has named, or that the header describes."""
        is_stated = count is not None
        if count is not None:
            count = table.find(count)
        elif named or (count := _find_counts(table)) is None:
            return None
        others = [
            name
            for name in table.columns
            if name != count and table.is_numeric(name) and not _is_derived(table, name)
        ]
        ends = [next(filter(end.fullmatch, others), "") for end in (_LOWER, _UPPER)]
        if not all(ends):
            ends = [name for name in table.columns if holds_ranges(table, name)]
            # Ranges that recur are categories, such as age groups.
            ends = ends if len(ends) == 1 and table.frame[ends[0]].is_unique else []
        places = [table.find(name) for name in table.split_names(named)] or ends or others
        if is_stated and (len(places) not in (1, 2) or count in places):
            raise InputError(
                "--counts needs one column of values or ranges, or two of lower and upper ends, "
                f"not {quoted(places) or 'none'}. Name them with -c."
            )
        if is_stated or ends or (len(places) == 1 and _is_ordered(table, places[0])):
            return cls(table, places, count)
        return None

    def notes(self) -> Iterator[str]:
        places = "bins from {!r} to {!r}" if len(self.places) == 2 else "values in {!r}"
        yield (
            f"Read as a histogram: {places.format(*self.places)}, with counts in {self.count!r}. "
            "To fit columns as measurements, name them with -c alone."
        )
        if self._stated and (gap := _gap_between_classes(*self._stated)):
            yield f"No two bins touch, so each is widened by {gap / 2:g} at both ends."

    def check_total(self, total: float | None) -> None:
        """Refuse shares without the sample's size, which decides how many groups are credible."""
        counts = self.table.frequencies(self.count)
        if total is None and _are_shares(self.count, counts):
            raise InputError(
                f"Column {self.count!r} of {self.table.name} holds the shares of a histogram, "
                f"which add up to {counts.sum():.4g}. Give the size of the sample with --total N. "
                "To fit columns as measurements, name them with -c alone."
            )

    def bins(self, total: float | None) -> Bins | None:
        """Return the bins, or None for values on no regular grid, which are taken as exact."""
        ends = _closed_up(*self._stated) if self._stated else _ends_around(self.centres())
        return None if ends is None else Bins(*ends, self.table.frequencies(self.count), total)

    def centres(self) -> Floats:
        """The value that stands for each row."""
        if self._stated is None:
            return self.table.numbers(self.places[0])
        lower, upper = _closed_up(*self._stated)
        bins = Bins(lower, upper, np.ones(len(lower)))
        return bins.midpoints[np.searchsorted(bins.lower, lower)]

    @cached_property
    def _stated(self) -> Ends | None:
        """The bins' ends, unless the table gives only values."""
        if len(self.places) == 2:
            lower, upper = self._read_ends()
        elif holds_ranges(self.table, self.places[0]):
            lower, upper = read_ranges(self.table, self.places[0])
        else:
            return None
        if (unusable := ~(lower < upper)).any():
            row = int(unusable.argmax())
            raise InputError(
                f"{self.table.place(row, self.places[0])}: a bin needs a lower end below its "
                f"upper end, not {lower[row]:g} and {upper[row]:g}."
            )
        return lower, upper

    def _read_ends(self) -> Ends:
        """Return the two columns of ends, in which an empty outer end is an open one."""
        lower, upper = (self.table.numbers(name, finite=False).copy() for name in self.places)
        lower[np.isnan(lower) & (upper == np.fmin.reduce(upper))] = -np.inf
        upper[np.isnan(upper) & (lower == np.fmax.reduce(lower))] = np.inf
        return lower, upper


def _find_counts(table: Table) -> str | None:
    """The column that would count the bins, by its name or because it holds shares of a whole."""
    if count := next(filter(_COUNT.fullmatch, table.columns), None):
        return count
    if not 2 <= len(table.columns) <= _MOST_COLUMNS or len(table.frame) < _FEWEST_BINS:
        return None
    for name in table.columns[1:]:
        if table.frame[name].dtype.kind in "fiu" or (
            _SHARE.fullmatch(name) and table.is_numeric(name)
        ):
            values = table.measurements(name).values
            is_whole = (values == np.rint(values)).all()
            if (values >= 0).all() and (
                (is_whole and _MAY_COUNT.fullmatch(name)) or _are_shares(name, values)
            ):
                return name
    return None


def _is_derived(table: Table, name: str) -> bool:
    """Whether a column beside the counts only numbers the rows, or repeats them as shares."""
    if len(table.columns) < 3:
        return False
    is_index = table.has_header and name == "column1"
    if is_index or name.lower().startswith("cum"):
        return True
    return bool(_SHARE.fullmatch(name)) and _are_shares(name, table.measurements(name).values)


def _are_shares(name: str, values: Floats) -> bool:
    if _SHARE.fullmatch(name):
        return bool(np.isclose(values.sum(), [1, 100], rtol=0.05).any())
    return bool((values % 1).any() and np.isclose(values.sum(), [1, 100], rtol=0.002).any())


def _gap_between_classes(lower: Floats, upper: Floats) -> float:
    """Return the rounding step that parts classes such as 10-19 and 20-29, or else 0."""
    closed = np.isfinite(lower) & np.isfinite(upper)
    if closed.sum() < 2:
        return 0.0
    gap = (np.sort(lower[closed])[1:] - np.sort(upper[closed])[:-1]).min()
    width = (upper[closed] - lower[closed]).min()
    return float(gap) if 1e-6 * width < gap <= 1.001 * width else 0.0


def _closed_up(lower: Floats, upper: Floats) -> Ends:
    half = _gap_between_classes(lower, upper) / 2
    lower, upper = lower - half, upper + half
    if half:  # <10 and >29 already touch the classes beside them
        upper[lower == -np.inf] = np.minimum(upper.min(), lower[lower > -np.inf].min())
        lower[upper == np.inf] = np.maximum(lower.max(), upper[upper < np.inf].max())
    return lower, upper


def _ends_around(centres: Floats) -> Ends | None:
    gaps = np.diff(np.sort(centres))
    if not (len(gaps) and gaps.min() > 0):
        return None
    # Empty bins may have been left out, so a gap can be several steps.
    step = gaps.sum() / np.rint(gaps / np.median(gaps[gaps < 1.5 * gaps.min()])).sum()
    steps = (centres - centres.min()) / step
    if np.abs(steps - np.rint(steps)).max() > _OFF_GRID:
        return None
    on_grid = centres.min() + step * np.rint(steps)
    return on_grid - step / 2, on_grid + step / 2


def _is_ordered(table: Table, column: str) -> bool:
    gaps = np.diff(table.measurements(column).values)
    return bool((gaps > 0).all() or (gaps < 0).all())
