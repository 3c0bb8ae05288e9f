"""One component's regression, kept solved while columns enter and leave its support.

With A the posterior precision of all the coefficients and S the support, the tableau holds
``A[S, S]^-1 A[S, :]``, and for each other column the precision and the pull that it would have on
entering. The evidence for any addition, removal or exchange then costs a few operations.
"""

from typing import NamedTuple

from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.kernel import inner
from unmix.numerics.matrices import add_multiple
from unmix.sparse.model import Laws, Rows

# Of a column's own precision. Pivoting on a share s leaves errors of about 1e-16 / s in the later
# pivots, which must stay well under s itself, or they grow until they overflow.
_LEAST_PIVOT = 1e-6


class Tableau(NamedTuple):
    """Work space that the components use in turn."""

    row_precision: Floats  # (n,) zero outside the component
    members: Ints  # (n,) room to list the component's rows
    loadings: Floats  # (slots, p)
    precision: Floats  # (p,)
    pull: Floats  # (p,)
    floor: Floats  # (p,) the least precision that is believed


@inner
def build(tableau: Tableau, laws: Laws, k: int, rows: Rows, slab: float) -> None:
    """Solve component k afresh, for the columns in its slots, in one pass over its rows."""
    size, n_columns = laws.sizes[k], rows.x.shape[1]
    for j in range(n_columns):
        tableau.precision[j] = tableau.pull[j] = 0.0
    _sum_products(tableau, laws, k, rows, 0, True)
    for j in range(n_columns):
        tableau.floor[j] = 1 / slab + _LEAST_PIVOT * tableau.precision[j]
        tableau.precision[j] += 1 / slab
    for slot in range(size):
        _pivot(tableau, laws, k, slot)


@inner
def include(tableau: Tableau, laws: Laws, k: int, rows: Rows, column: int) -> None:
    """Put a column in the next free slot."""
    slot = laws.sizes[k]
    laws.sizes[k] += 1
    laws.columns[k, slot] = column
    _sum_products(tableau, laws, k, rows, slot, False)
    _pivot(tableau, laws, k, slot)


@inner
def exclude(tableau: Tableau, laws: Laws, k: int, slot: int) -> None:
    """Empty a slot, and move the last one into its place."""
    mean, covariance, loadings = laws.means[k], laws.covariances[k], tableau.loadings
    last, precision = laws.sizes[k] - 1, held_precision(tableau, laws, k, slot)
    for j in range(len(tableau.pull)):
        tableau.pull[j] += loadings[slot, j] * precision * mean[slot]
        tableau.precision[j] += loadings[slot, j] * precision * loadings[slot, j]
    for other in range(last + 1):
        if other != slot:
            factor = -covariance[other, slot] * precision
            mean[other] += factor * mean[slot]
            add_multiple(loadings[other], factor, loadings[slot])
            add_multiple(covariance[other, : last + 1], factor, covariance[slot])
    for j in range(len(tableau.pull)):
        loadings[slot, j] = loadings[last, j]
    for other in range(last + 1):
        covariance[slot, other] = covariance[last, other]
    for other in range(last):
        covariance[other, slot] = covariance[other, last]
    mean[slot], laws.columns[k, slot] = mean[last], laws.columns[k, last]
    laws.sizes[k] = last


@inner
def held_precision(tableau: Tableau, laws: Laws, k: int, slot: int) -> float:
    """Return the precision of the coefficient in a slot, the others being unknown too."""
    floor = tableau.floor[laws.columns[k, slot]]
    return 1 / max(laws.covariances[k, slot, slot], _LEAST_PIVOT / floor / 2)


@inner
def _sum_products(
    tableau: Tableau, laws: Laws, k: int, rows: Rows, first_slot: int, with_responses: bool
) -> None:
    """Fill the slots from ``first_slot`` on with their columns' products with every column.

    Rows are taken four at a time, because storing the sums costs more than the arithmetic.
    """
    n_columns, members = rows.x.shape[1], tableau.members
    for slot in range(first_slot, laws.sizes[k]):
        for j in range(n_columns):
            tableau.loadings[slot, j] = 0.0
    count = 0
    for i in range(len(rows.y)):
        members[count] = i
        count += tableau.row_precision[i] > 0.0
    for at in range(0, count, 4):
        a, b = members[at], members[min(at + 1, count - 1)]
        c, d = members[min(at + 2, count - 1)], members[min(at + 3, count - 1)]
        wa, wb = tableau.row_precision[a], tableau.row_precision[b] * (at + 1 < count)
        wc = tableau.row_precision[c] * (at + 2 < count)
        wd = tableau.row_precision[d] * (at + 3 < count)
        xa, xb, xc, xd = rows.x[a], rows.x[b], rows.x[c], rows.x[d]
        if with_responses:
            fa, fb, fc, fd = wa * rows.y[a], wb * rows.y[b], wc * rows.y[c], wd * rows.y[d]
            precision, pull = tableau.precision, tableau.pull
            for j in range(n_columns):
                precision[j] += (
                    wa * xa[j] ** 2 + wb * xb[j] ** 2 + wc * xc[j] ** 2 + wd * xd[j] ** 2
                )
                pull[j] += fa * xa[j] + fb * xb[j] + fc * xc[j] + fd * xd[j]
        for slot in range(first_slot, laws.sizes[k]):
            column, sums = laws.columns[k, slot], tableau.loadings[slot]
            fa, fb, fc, fd = wa * xa[column], wb * xb[column], wc * xc[column], wd * xd[column]
            for j in range(n_columns):
                sums[j] += fa * xa[j] + fb * xb[j] + fc * xc[j] + fd * xd[j]


@inner
def _pivot(tableau: Tableau, laws: Laws, k: int, slot: int) -> None:
    """Absorb a slot that holds its column's products with all others, after the earlier slots."""
    mean, covariance, loadings = laws.means[k], laws.covariances[k], tableau.loadings
    column, new = laws.columns[k, slot], tableau.loadings[slot]
    for other in range(slot):
        covariance[slot, other] = new[laws.columns[k, other]]  # parked: the next loop changes it
    for other in range(slot):
        add_multiple(new, -covariance[slot, other], loadings[other])
    new[column] = max(tableau.precision[column], tableau.floor[column])
    variance = 1 / new[column]
    estimate = tableau.pull[column] * variance
    for j in range(len(new)):
        tableau.pull[j] -= new[j] * estimate
        tableau.precision[j] -= new[j] * new[j] * variance
        new[j] *= variance
    for other in range(slot):
        covariance[slot, other] = covariance[other, slot] = -loadings[other, column] * variance
    for other in range(slot):
        factor = -loadings[other, column]
        mean[other] += factor * estimate
        add_multiple(covariance[other, :slot], factor, covariance[slot])
        add_multiple(loadings[other], factor, new)
    mean[slot], covariance[slot, slot] = estimate, variance
