"""Rows such as totals and means, which would be fitted as if they were measurements."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from unmix.advice import first_few, spell_reading
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints
from unmix.tables.options import ReadOptions
from unmix.tables.table import Table

_TOTALS = "totals?|totale|sum|summe|somme|suma|gesamt"
_CENTRES = "mean|average|avg|median|mittelwert|moyenne"
_SPREADS = r"sd|st(?:an)?d(?:ard)?[ ._]*(?:dev(?:iation)?|err(?:or)?)?|stdev\S*|sem|variance"
_SUMMARY = re.compile(rf"(?i)(?:(?:grand|sub)[ -]?)?(?:{_TOTALS}|{_CENTRES}|{_SPREADS})\W*")
# These are also names, compass points and answers, so count only beside one of those above.
_LESSER = re.compile(r"(?i)(?:n|count|min(?:imum)?|max(?:imum)?|range|se|var|%? ?cv|q[13]|iqr)\W*")
_PLAINLY_A_TOTAL = re.compile(r"(?i)(?:(?:grand|sub)[ -]?totals?|zwischensumme|sous-total)\W*")
_MAY_SUMMARISE = re.compile(rf"(?i)\b(?:sub)?(?:{_TOTALS}|{_CENTRES}|zwischensumme)\b")

_LONGEST_FOOTER = 5  # rows, counting a run of summaries as one
_FEWEST_ADDENDS = 6  # with fewer, a last value can equal the sum of the rest by chance
_ROWS_SEARCHED = 2_000  # at each end of a long table, besides its largest, since subtotals recur
_COLUMNS_COMPARED = 20
_ROUNDING = 2e-3


def check_summaries(table: Table, options: ReadOptions, *, ends: bool = True) -> Table:
    """Return the table without the summaries that are to be skipped, or ask about them.

    Of a part of a file, `ends` says whether it is the last.
    """
    if options.summaries == "keep" or table.frame.empty:
        return table
    n = len(table.frame)
    signs = (_labelled_footer, _bare_footer, _uncalculated_footer) if ends else ()
    start, evidence = next(filter(None, (sign(table) for sign in signs)), (n, ""))
    above = table.keeping(slice(start)) if start < n else table
    rows, column = _inner_summaries(above, is_thorough=options.summaries == "skip")
    footer = np.arange(n if options.skip_footer == 0 else start, n)
    if options.summaries == "skip":
        return _skipping(table, np.r_[rows, footer]) if rows.size or footer.size else table
    doubt = "so the row looks like a summary and not data"
    if rows.size:
        raise InputError(
            f"{table.place(rows[0], column)} says {table.frame[column].iloc[rows[0]]!r}, {doubt}. "
            f"Pass {spell_reading(summaries='skip')} to leave out all such rows, or "
            f"{spell_reading(summaries='keep')} to fit them."
        )
    if footer.size:
        count = len(footer) + (options.skip_footer or 0)
        # A footer is counted before any rows are chosen.
        skipping = {"summaries": "skip"} if options.where else {"skip_footer": count}
        keeping = {"summaries": "keep"} if options.skip_footer else {"skip_footer": 0}
        raise InputError(
            f"{evidence}, {doubt}. Pass {spell_reading(**skipping)} to end the table above it, or "
            f"{spell_reading(**keeping)} to keep it."
        )
    return table


def is_summary_word(cell: object) -> bool:
    return isinstance(cell, str) and bool(_SUMMARY.fullmatch(cell.strip()))


def _skipping(table: Table, rows: Ints) -> Table:
    listed = first_few(table.frame.index[rows], 20)
    kept = table.keeping(np.delete(np.arange(len(table.frame)), rows))
    return kept.noting(f"Left out as summaries, in {table.name}: rows {listed}.")


def _label_columns(table: Table) -> list[str]:
    return [name for name, dtype in table.frame.dtypes.items() if dtype.kind == "O"]


def _labelled_footer(table: Table) -> tuple[int, str] | None:
    """Where the last rows' labels turn to Mean, SD and the like, and the evidence."""
    for column in _label_columns(table):
        labels = table.frame[column].iloc[-_ROWS_SEARCHED:]
        start, first, others = None, None, 0
        for back, cell in enumerate(labels.iloc[:0:-1].iloc[:50], 1):
            is_lesser = isinstance(cell, str) and _LESSER.fullmatch(cell.strip())
            if (is_lesser or is_summary_word(cell)) and (labels == cell).sum() == 1:
                first = first if is_lesser else back
                start = back if not is_lesser or start in (None, back - 1) else start
            elif (others := others + 1) >= _LONGEST_FOOTER:
                break
        if start and first:
            position = len(table.frame) - start
            return position, f"{table.place(position, column)} says {labels.iloc[-start]!r}"
    return None


def _bare_footer(table: Table) -> tuple[int, str] | None:
    """The last row, or the first after a last gap, if it adds up or averages the rows above."""
    n, numbers = len(table.frame), table.frame.index[-2 * _LONGEST_FOOTER :]
    after_gaps = np.flatnonzero(np.diff(numbers) > 1) + 1 + n - len(numbers)
    is_apart = len(after_gaps) == 1
    row = int(after_gaps[0]) if is_apart else n - 1
    if row < _FEWEST_ADDENDS:
        return None
    evidence = None
    for column, values in _numeric_columns(table):
        if not np.isfinite(value := values[row]) or value == 0:
            continue
        total, count = _sum_and_count(values[:row])
        if np.isclose(value, total, rtol=1e-4, atol=0):
            what = "sum"
        # A measurement may well be near the mean, but not to the last digit of a long number.
        elif np.isclose(value * count, total, rtol=_ROUNDING if is_apart else 1e-9, atol=0):
            if (values[:row] == value).any() or (not is_apart and value == round(value, 3)):
                return None
            what = "mean"
        else:
            return None
        evidence = evidence or f"{table.place(row, column)} is the {what} of the rows above"
    return (row, evidence) if evidence else None


def _uncalculated_footer(table: Table) -> tuple[int, str] | None:
    """Return a last row of zeros, as totals are until a spreadsheet has worked them out."""
    last = len(table.frame) - 1
    if table.is_text or last < _FEWEST_ADDENDS:
        return None
    filled = table.frame.iloc[last].dropna()
    if (
        filled.empty
        or not filled.isin([0]).all()
        or table.frame[filled.index].isin([0]).sum().max() > 1
    ):
        return None
    return last, f"{table.place(last, filled.index[0])} is 0, as a total is until it is calculated"


def _inner_summaries(table: Table, *, is_thorough: bool = False) -> tuple[Ints, str]:
    """Rows whose label names a total or an average, and whose numbers bear that out."""
    n, columns = len(table.frame), _label_columns(table)
    searched = np.arange(min(n, _ROWS_SEARCHED))
    if is_long := bool(columns) and n > 2 * _ROWS_SEARCHED and not is_thorough:
        largest = [
            pd.Series(own).fillna(0).argmax() for _, own in islice(_numeric_columns(table), 1)
        ]
        searched = np.r_[searched, n - 1 - searched, largest].astype(np.int64)
    elif columns:
        searched = np.arange(n)
    for column in columns:
        labels = table.frame[column].iloc[searched]
        distinct = [cell for cell in labels.unique().tolist() if isinstance(cell, str)]
        if not _MAY_SUMMARISE.search("\n".join(distinct)):
            continue
        if is_long:
            return _inner_summaries(table, is_thorough=True)
        words = list(filter(_MAY_SUMMARISE.search, distinct))
        rows = np.flatnonzero(labels.isin(words))
        plain = labels.isin([word for word in words if _PLAINLY_A_TOTAL.fullmatch(word.strip())])
        is_summary = plain.to_numpy()[rows] | _agree_with_their_rows(table, rows)
        if 2 * is_summary.sum() >= len(rows):
            return rows[is_summary], column
    return np.empty(0, np.int64), ""


def _agree_with_their_rows(table: Table, rows: Ints) -> np.ndarray:
    """Whether each row has the sum or average of the rows above it, below it, or of all."""
    is_data = np.ones(len(table.frame), dtype=bool)
    is_data[rows] = False
    # Summaries that follow one another share a run.
    starts = np.r_[True, is_data[1:] & ~is_data[:-1]]
    runs = np.cumsum(starts) - 1
    votes = np.zeros(len(rows))
    for _, values in _numeric_columns(table):
        data = pd.Series(values[is_data])
        by_run = data.groupby(runs[is_data]).agg(["sum", "mean", "median", "count"])
        by_run = by_run[by_run.pop("count") > 1]
        overall = np.tile(data.agg(["sum", "mean", "median"]), (len(rows), 1))
        known = np.hstack([by_run.reindex(runs[rows]), by_run.reindex(runs[rows] + 1), overall])
        agrees = np.isclose(values[rows, None], known, rtol=_ROUNDING, atol=0).any(axis=1)
        # Among few values, or sorted ones, any may be the average of its neighbours.
        steps = np.diff(values[~np.isnan(values)])
        if data.nunique() > _FEWEST_ADDENDS and (steps > 0).any() and (steps < 0).any():
            votes += np.where(agrees, 1, -1) * np.isfinite(values[rows])
    return votes > 0


def _numeric_columns(table: Table) -> Iterator[tuple[str, Floats]]:
    for column in table.columns[:_COLUMNS_COMPARED]:
        try:
            if table.frame[column].dtype.kind in "fiu":
                yield column, table.frame[column].to_numpy(np.float64, na_value=np.nan)
            elif column not in table.label_columns and table.is_numeric(column):
                yield column, table.measurements(column).values
        except InputError:
            continue  # whoever uses that column will hear of it


def _sum_and_count(values: Floats) -> tuple[float, int]:
    with np.errstate(all="ignore"):
        if not np.isnan(total := values.sum()):
            return total, len(values)
        is_there = ~np.isnan(values)
        return values.sum(where=is_there), int(np.count_nonzero(is_there))
