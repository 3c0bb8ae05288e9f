"""`unmix.basis_pursuit`: the vector of least l1 norm that explains some measurements."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from unmix.data.arguments import as_finite, as_floats, check_positive
from unmix.errors import FitWarning, InputError
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.basis_pursuit import minimise_l1
from unmix.numerics.basis_pursuit_columns import Dictionary, Matrix, is_operator, take_columns
from unmix.progress import reporting
from unmix.results.basis_pursuit import SparseSolution

_UNEVEN_COLUMNS = 100  # the ratio of column lengths that earns a warning
_INEXACT_GAP = 1e-6
_SPANNED = 1e-11  # of a vector, the most that a projection leaves of it by rounding


def basis_pursuit(
    A: Any,
    b: ArrayLike,
    radius: float = 0.0,
    *,
    weights: ArrayLike | None = None,
    nonnegative: bool = False,
    normalize: bool = False,
) -> SparseSolution:
    """Minimise the l1 norm of x subject to ``norm(A @ x - b) <= radius``.

    Parameters
    ----------
    A : array, SciPy sparse array or LinearOperator, of shape (n_rows, n_columns)
    b : array of shape (n_rows,)
    radius : float
        The length of the noise in ``b``: about its standard deviation times ``sqrt(n_rows)``.
    weights : array of shape (n_columns,), optional
        Minimise ``weights @ abs(x)``. An entry of weight zero is free.
    nonnegative : bool
        Allow no entry below zero.
    normalize : bool
        Count each entry times the length of its column, so that the columns' units do not
        matter. ``x`` is in the units of ``A`` either way.

    Returns
    -------
    SparseSolution
        ``x`` has true zeros, and ``gap`` bounds how far its l1 norm is above the least.

    Raises
    ------
    InputError
        If no vector comes within the radius. The message quotes the least residual.
    """
    matrix, b = _check_system(A, b)
    radius = check_positive("radius", radius, or_zero=True)
    costs = _check_weights(weights, matrix.shape[1], nonnegative)
    with reporting(None, "Solving"):
        free = _FreeColumns.of(matrix, costs)
        rest = free.remove_from(b)
        dictionary, unit = _survey(matrix, rest, normalize)
        can_warn = weights is None and dictionary.has_exact_norms
        lengths = dictionary.norms if can_warn else np.ones(1)
        dictionary = free.remove_from_columns(dictionary).divided(
            np.where(costs > 0, costs, np.inf)
        )
        scaled, dual, feasible, residual = minimise_l1(
            dictionary, rest, radius, nonnegative=nonnegative
        )
    x, dual = scaled / dictionary.units / unit, free.remove_from(dual)
    if len(free.numbers):
        x[free.numbers] = free.coefficients(b - matrix @ x)
    if not feasible:
        raise InputError(
            f"No vector comes within radius {radius:.6g} of b: the least reachable residual is "
            f"{residual:.12g}. Give a radius of at least that."
        )
    l1_norm = float(np.abs(scaled).sum())
    gap = max(l1_norm - float(rest @ dual - radius * np.linalg.norm(dual)), 0.0)
    inexact = gap > _INEXACT_GAP * l1_norm
    notes = _cautions(lengths, inexact)
    for note in notes:
        warnings.warn(note, FitWarning, stacklevel=2)
    if not x.any():
        notes.append("The radius is at least the length of b, so zero is the solution.")
    if not normalize:
        l1_norm, gap, dual = l1_norm / unit, gap / unit, dual / unit
    status = "inexact" if inexact else "optimal"
    return SparseSolution(x, l1_norm, residual, radius, gap, dual, status, tuple(notes))


def _check_system(A: Any, b: ArrayLike) -> tuple[Matrix, Floats]:
    matrix: Matrix
    if is_operator(A):
        matrix = _check_operator(A)
    elif sparse.issparse(A):
        matrix = sparse.csc_array(A)
        matrix.data = as_floats("A", matrix.data)
    else:
        matrix = as_floats("A", A)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"A must be a matrix with rows and columns, not of shape {matrix.shape}.")
    values = as_finite("b", b)
    if values.shape not in [(matrix.shape[0],), (matrix.shape[0], 1)]:
        raise InputError(
            f"b must hold one value for each of the {matrix.shape[0]:,} rows of A, "
            f"but has shape {values.shape}."
        )
    return matrix, values.ravel()


def _check_operator(A: Any) -> Matrix:
    operator = aslinearoperator(A)
    if operator.dtype.kind == "c":
        raise InputError("A must be real, but it is a complex operator.")
    try:
        operator.rmatvec(np.zeros(operator.shape[0]))
    except NotImplementedError:
        raise InputError("The operator A needs rmatvec, its product with the transpose.") from None
    return operator


def _check_weights(weights: ArrayLike | None, n_columns: int, nonnegative: bool) -> Floats:
    costs = np.ones(n_columns) if weights is None else as_finite("weights", weights)
    if costs.shape != (n_columns,):
        raise InputError(
            f"weights must hold one value for each of the {n_columns:,} columns of A, "
            f"but has shape {costs.shape}."
        )
    if (is_bad := costs <= 0 if nonnegative else costs < 0).any():
        rule = "above zero with nonnegative=True" if nonnegative else "zero or more"
        raise InputError(f"weights[{is_bad.argmax()}] is {costs[is_bad][0]:g}, but must be {rule}.")
    return costs


class _FreeColumns(NamedTuple):
    """Columns of weight zero. Whatever they span is taken out of the problem, and fitted last."""

    numbers: Ints
    columns: Floats
    inverse: Floats

    @classmethod
    def of(cls, matrix: Matrix, costs: Floats) -> Self:
        numbers = np.flatnonzero(costs == 0)
        columns = take_columns(matrix, numbers).T
        inverse: Any = np.linalg.pinv(columns) if len(numbers) else columns.T
        return cls(numbers, columns, inverse)

    def coefficients(self, vectors: Floats) -> Floats:
        return self.inverse @ vectors

    def remove_from(self, vectors: Floats) -> Floats:
        """Return the parts outside the span, which are zero where they are only rounding."""
        if not len(self.numbers):
            return vectors
        rest = vectors - self.columns @ self.coefficients(vectors)
        rest -= self.columns @ self.coefficients(rest)
        return rest * (np.abs(rest).max(axis=0) > _SPANNED * np.abs(vectors).max(axis=0))

    def remove_from_columns(self, dictionary: Dictionary) -> Dictionary:
        """Return the columns' parts outside the span. Their former lengths remain as bounds."""
        if not len(self.numbers):
            return dictionary
        remove, size = self.remove_from, len(self.columns)
        projection = LinearOperator((size, size), remove, remove, remove)
        return dictionary._replace(matrix=projection @ aslinearoperator(dictionary.matrix))


def _survey(matrix: Matrix, b: Floats, normalize: bool) -> tuple[Dictionary, float]:
    """Return the columns of the matrix over a unit, and the unit. It is copied only if need be."""
    with np.errstate(over="ignore", invalid="ignore"):
        dictionary, unit = Dictionary.of(matrix, b, exact_norms=normalize), 1.0
    if is_operator(matrix):
        if not np.isfinite(dictionary.norms).all():
            raise InputError("The products of A must be finite.")
    elif not 1e-100 < dictionary.norms.max() < 1e100:  # squares may have left the range of float64
        unit = float(abs(matrix).max()) or 1.0
        if not np.isfinite(unit):
            entries = sparse.coo_array(matrix)
            first = np.isfinite(entries.data).argmin()
            place = f"A[{entries.row[first]}, {entries.col[first]}]"
            raise InputError(f"{place} is {entries.data[first]}, but must be finite.")
        dictionary = Dictionary.of(matrix / unit, b)
    if normalize:
        dictionary = dictionary.divided(np.where(dictionary.norms > 0, dictionary.norms, 1.0))
    return dictionary, unit


def _cautions(norms: Floats, inexact: bool) -> list[str]:
    notes = []
    longest, shortest = norms.max(initial=0.0), norms.min(where=norms > 0, initial=np.inf)
    if longest > _UNEVEN_COLUMNS * shortest:
        notes.append(
            f"The longest column of A is {longest / shortest:.3g} times the shortest, and the l1 "
            "norm favours long columns. If that is only their units, pass normalize=True."
        )
    if inexact:
        notes.append(
            "Rounding kept the duality gap open, so the l1 norm may not be the least. "
            "The columns are nearly dependent; a larger radius would help."
        )
    return notes
