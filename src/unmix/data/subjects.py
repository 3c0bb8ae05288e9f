"""Subjects, whose rows share a component.

In a table of subjects each has one row, its first, with the span of all its rows in `visits`. So
whatever samples, weighs or counts that table's rows does so to whole subjects.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Ints


def number_subjects(labels: Any, n_rows: int) -> tuple[Ints, Any]:
    """Return each row's subject, counted by first appearance or -1 if missing; and their labels."""
    import pandas as pd

    column = labels if isinstance(labels, pd.Series) else np.asarray(labels)
    if column.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"subjects needs one label for each of {n_rows:,} rows, not the shape {column.shape}."
        )
    numbers, distinct = pd.factorize(column if column.ndim == 1 else np.ravel(column))
    return numbers.astype(np.int64), distinct


def by_subject(rows: Observations) -> Observations:
    """Return the table of the rows' subjects, in order of number; without any, the rows."""
    if rows.subjects is None:
        return rows
    order = np.argsort(rows.subjects, kind="stable")
    starts = np.flatnonzero(np.diff(rows.subjects[order], prepend=-2))
    visits = replace(rows, subjects=None).take(order)
    spans = np.column_stack([starts, np.append(starts[1:], len(rows))])
    return replace(visits.take(starts), spans=spans, visits=visits)


def by_row(data: Observations) -> Observations:
    """Undo `by_subject`. The rows come subject by subject, each with its subject's weight."""
    if data.spans is None or data.visits is None:
        return data
    sizes = visit_counts(data)
    owners = np.repeat(np.arange(len(data)), sizes)
    places = np.arange(len(owners)) + (data.spans[:, 0] - first_rows(data))[owners]
    weights = None if data.weights is None else data.weights[owners]
    return replace(data.visits.take(places), subjects=owners, weights=weights)


def visit_counts(data: Observations) -> Ints:
    """Return each subject's number of rows, or ones if there are no subjects."""
    return np.ones(len(data), np.int64) if data.spans is None else np.diff(data.spans)[:, 0]


def first_rows(data: Observations) -> Ints:
    """Return where each subject's rows begin in `by_row`."""
    sizes = visit_counts(data)
    return np.cumsum(sizes) - sizes


def for_each_row(data: Observations, by_subjects: Any) -> Any:
    """Return each subject's entry once for every row that it has in `by_row`."""
    return np.repeat(by_subjects, visit_counts(data), axis=0)


def totals_by(owners: Ints, count: int, values: Floats) -> Floats:
    """Return each owner's sum of the rows of an array."""
    flat = values.reshape(len(values), math.prod(values.shape[1:]))
    sums = [np.bincount(owners, column, count) for column in flat.T]
    return np.array(sums, dtype=np.float64).T.reshape(count, *values.shape[1:])
