"""What a table gives a Gaussian fit: measurements with their weights, or bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unmix.advice import spell
from unmix.data.bins import Bins
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.tables.columns import choose_columns
from unmix.tables.histogram import Histogram
from unmix.tables.table import Table, quoted

Limits = tuple[float | None, ...]  # low and high, or None for a side that is open


@dataclass(frozen=True)
class Sample:
    table: Table  # with a row for each of the data's
    data: pd.DataFrame | Bins
    weights: Floats | None
    notes: Sequence[str]
    histogram: Histogram | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        named: Sequence[str] = (),
        weights: str | None = None,
        counts: str | None = None,
        total: float | None = None,
    ) -> "Sample":
        """Take the columns that the user named, and work out the rest."""
        if weights and counts:
            raise InputError("Give --weights for exact values or --counts for bins, not both.")
        if not weights and (histogram := Histogram.find(table, named, counts)):
            return cls._of_histogram(histogram, total)
        if total is not None:
            raise InputError("--total is for a histogram. Name its column of shares with --counts.")
        weights = table.find_optional(weights)
        columns, notes = choose_columns(table, named, [weights])
        frequencies = table.frequencies(weights) if weights else None
        return cls(table, _frame(table, columns), frequencies, notes)

    def within(self, window: Limits, truncated: Limits | None) -> tuple["Sample", Limits]:
        """Return the part that lies in a window, and the limits at which that is truncated."""
        low, high = _ends(window)
        low, high = max(low, _ends(truncated)[0]), min(high, _ends(truncated)[1])
        if isinstance(bins := self.data, Bins):
            is_kept = (bins.lower >= low) & (bins.upper <= high)
            # A bin that a limit cuts is left out whole, so the limit moves to its inner end.
            low = bins.upper[bins.lower < low].max(initial=low)
            high = bins.lower[bins.upper > high].min(initial=high)
            counted = f"{bins.counts[~is_kept].sum():,.0f} values, in {(~is_kept).sum():,} bins"
        else:
            values = self._only_column("--window")
            is_kept = ~((values < low) | (values > high))
            counted = f"{(~is_kept).sum():,} of {len(values):,} rows"
        if not is_kept.any():
            raise InputError(f"{spell(window=window)} holds none of the values.")
        if isinstance(bins, Bins):
            part = replace(
                self, data=Bins(bins.lower[is_kept], bins.upper[is_kept], bins.counts[is_kept])
            )
        else:
            weights = None if self.weights is None else self.weights[is_kept]
            part = replace(
                self, table=self.table.keeping(is_kept), data=bins[is_kept], weights=weights
            )
        note = f"Left out for lying outside the window: {counted}."
        return replace(part, notes=[*self.notes, note]), (low, high)

    def check_recorded(self, truncated: Limits | None) -> None:
        """Name the cell of a value that lies where nothing is said to have been recorded."""
        if truncated is None or isinstance(self.data, Bins):
            return
        (low, high), values = _ends(truncated), self._only_column("--truncated")
        is_outside = (values < low) | (values > high)
        if (is_outside := is_outside & (True if self.weights is None else self.weights > 0)).any():
            row = int(is_outside.argmax())
            raise InputError(
                f"{self.table.place(row, self.data.columns[0])}: {values[row]:g} lies outside "
                f"{spell(truncated=truncated)} and so cannot have been recorded. To leave out "
                f"such rows, pass {spell(window=truncated)} instead."
            )

    def _only_column(self, option: str) -> Floats:
        assert isinstance(self.data, pd.DataFrame)
        if self.data.shape[1] > 1:
            raise InputError(
                f"{option} is for one column, not {quoted(self.data)}. Choose with -c."
            )
        return self.data.iloc[:, 0].to_numpy()

    @classmethod
    def _of_histogram(cls, histogram: Histogram, total: float | None) -> "Sample":
        histogram.check_total(total)
        if bins := histogram.bins(total):
            return cls(histogram.table, bins, None, [*histogram.notes()], histogram)
        counts = histogram.table.frequencies(histogram.count)
        if total is not None and counts.any():
            counts = counts * (total / counts.sum())
        notes = [*histogram.notes(), "The values lie on no regular grid, so are taken as exact."]
        return cls(
            histogram.table, _frame(histogram.table, histogram.places), counts, notes, histogram
        )


def _ends(limits: Limits | None) -> tuple[float, float]:
    low, high = limits or (None, None)
    return -np.inf if low is None else low, np.inf if high is None else high


def _frame(table: Table, columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(table.matrix(columns), columns=columns, copy=False)
