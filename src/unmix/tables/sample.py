"""What a table gives a fit: columns with their weights, or bins."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unmix.advice import quoted, spell
from unmix.data.bins import Bins
from unmix.data.censoring import censored_argument, censoring_note
from unmix.data.kinds import is_by_column
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints
from unmix.tables.censoring import read_censored
from unmix.tables.histogram import Histogram
from unmix.tables.plan import ReadingPlan, plan_reading
from unmix.tables.table import Table

Limits = tuple[float | None, ...]  # low and high, or None for a side that is open


@dataclass(frozen=True)
class Sample:
    table: Table  # with a row for each of the data's
    data: pd.DataFrame | Bins
    weights: Floats | None
    notes: Sequence[str]
    histogram: Histogram | None = None
    sides: Ints | None = None  # of the values that are only limits
    errors: Sequence[str] = ()  # the data's columns that hold standard errors
    reading: ReadingPlan | None = None  # unless it is a histogram

    @classmethod
    def of(
        cls,
        table: Table,
        named: Sequence[str] = (),
        weights: str | None = None,
        counts: str | None = None,
        total: float | None = None,
        errors: Sequence[str] = (),
        outcomes: Collection[str] = (),
        *,
        plan: Callable[..., ReadingPlan] = plan_reading,
        may_be_bins: bool = True,
    ) -> "Sample":
        """Return the sample of the columns that the user named, or else that `plan` chooses."""
        if weights and counts:
            raise InputError("Give --weights for exact values or --counts for bins, not both.")
        if may_be_bins and not weights and (histogram := Histogram.find(table, named, counts)):
            return cls._of_histogram(histogram, total)
        if total is not None:
            raise InputError("--total is for a histogram. Name its column of shares with --counts.")
        weights = table.find_optional(weights)
        errors = [table.find(name) for name in table.split_names(errors)]
        reading = plan(table, named, weights, taken=[*errors, *outcomes])
        columns, notes = [*reading.choice.families], [*reading.notes]
        frequencies = table.frequencies(weights) if weights else None
        if not reading.choice.is_plain:
            return cls(table, reading.frame(table), frequencies, notes, reading=reading)
        values, sides = read_censored(table, columns)
        notes += [] if sides is None else [censoring_note(f"column {columns[0]!r}", sides)]
        frame = pd.DataFrame(values, columns=columns, copy=False)
        for name in errors:
            frame[name] = table.matrix([name])[:, 0]
        if others := reading.variables[len(columns) :]:
            frame = frame.join(reading.frame(table, others).reset_index(drop=True))
        return cls(table, frame, frequencies, notes, sides=sides, errors=errors, reading=reading)

    def arguments(self) -> dict[str, Any]:
        """Return the keywords with which `unmix.fit` reads the data as they were meant."""
        shared = {"sample_weight": self.weights, "errors": self.errors or None}
        if not (reading := self.reading):
            return shared
        shared |= {"gate": reading.gate, "labels": reading.labels}
        if reading.family and not is_by_column(reading.family):
            return shared
        return shared | {"family": reading.choice._replace(left_out={})}

    def censored(self, stated: Limits | None) -> Any:
        """Return a fit's `censored`: the stated limits, with those that the cells give."""
        if self.sides is None:
            return stated
        return censored_argument(self._only_column("--censored"), self.sides, stated)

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
            self._refuse_limits_across(low, high, values)
            counted = f"{(~is_kept).sum():,} of {len(values):,} rows"
        if not is_kept.any():
            raise InputError(f"{spell(window=window)} holds none of the values.")
        if isinstance(bins, Bins):
            part = replace(
                self, data=Bins(bins.lower[is_kept], bins.upper[is_kept], bins.counts[is_kept])
            )
        else:
            weights = None if self.weights is None else self.weights[is_kept]
            sides = None if self.sides is None else self.sides[is_kept]
            part = replace(
                self,
                table=self.table.keeping(is_kept),
                data=bins[is_kept],
                weights=weights,
                sides=sides,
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

    def _refuse_limits_across(self, low: float, high: float, values: Floats) -> None:
        """Refuse a cell such as <0.5, which may lie on either side of a window's end at 0.2."""
        if self.sides is None:
            return
        is_below = (self.sides < 0) & (low > -np.inf) & (values >= low)
        is_above = (self.sides > 0) & (high < np.inf) & (values <= high)
        if (is_across := is_below | is_above).any():
            row = int(is_across.argmax())
            raise InputError(
                f"Row {self.table.name_row(row)} is censored at {values[row]:g}, so may lie within "
                "the window or outside it. Leave the window open on that side, or move its end."
            )

    def _only_column(self, option: str) -> Floats:
        assert isinstance(self.data, pd.DataFrame)
        if len(columns := self.reading.choice.families if self.reading else self.data.columns) > 1:
            raise InputError(f"{option} is for one column, not {quoted(columns)}. Choose with -c.")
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
        frame = pd.DataFrame(histogram.table.matrix(histogram.places), columns=histogram.places)
        return cls(histogram.table, frame, counts, notes, histogram)


def _ends(limits: Limits | None) -> tuple[float, float]:
    low, high = limits or (None, None)
    return -np.inf if low is None else low, np.inf if high is None else high
