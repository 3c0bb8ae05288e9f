"""Compare two solutions, whose labels are arbitrary."""

import math

import numpy as np

from unmix.numerics.arrays import Floats, Ints


def match_rows(reference: Floats, other: Floats) -> Ints:
    """Return the order that brings ``other[order]`` nearest to ``reference``, row by row.

    A NaN matches anything.
    """
    from scipy.optimize import linear_sum_assignment

    differences = (reference[:, None] - other[None, :]).reshape(len(reference), len(other), -1)
    return linear_sum_assignment(np.fmax(np.square(differences), 0.0).sum(axis=2))[1]


def adjusted_rand_index(one: Ints, other: Ints, weights: Floats | None = None) -> float:
    """1 for the same grouping, and about 0 for unrelated ones (Hubert and Arabie, 1985)."""
    rows, columns = one - one.min(), other - other.min()
    shape = int(rows.max()) + 1, int(columns.max()) + 1
    table = np.bincount(rows * shape[1] + columns, weights, math.prod(shape)).reshape(shape)
    both, first, second, pairs = (
        float(np.sum(counts * (counts - 1.0)))
        for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    chance = first * second / pairs if pairs > 0 else 0.0
    room = (first + second) / 2 - chance
    return (both - chance) / room if room > 0 else 1.0
