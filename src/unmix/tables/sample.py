"""What a table gives a Gaussian fit: measurements with their weights, or bins."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from unmix.data.bins import Bins
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.tables.columns import choose_columns
from unmix.tables.histogram import Histogram
from unmix.tables.table import Table


@dataclass(frozen=True)
class Sample:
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
        return cls(_frame(table, columns), table.frequencies(weights) if weights else None, notes)

    @classmethod
    def _of_histogram(cls, histogram: Histogram, total: float | None) -> "Sample":
        if bins := histogram.bins(total):
            return cls(bins, None, [*histogram.notes()], histogram)
        counts = histogram.table.frequencies(histogram.count)
        if total is not None and counts.any():
            counts = counts * (total / counts.sum())
        notes = [*histogram.notes(), "The values lie on no regular grid, so are taken as exact."]
        return cls(_frame(histogram.table, histogram.places), counts, notes, histogram)


def _frame(table: Table, columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(table.matrix(columns), columns=columns, copy=False)
