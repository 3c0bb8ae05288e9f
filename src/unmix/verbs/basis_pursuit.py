"""`unmix.basis_pursuit`: the vector of least l1 norm that explains some measurements."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from unmix.data.arguments import check_positive
from unmix.errors import FitWarning, InputError
from unmix.mixtures.parameters import as_finite, as_floats
from unmix.numerics.arrays import Floats
from unmix.numerics.basis_pursuit import Matrix, column_norms, minimise_l1
from unmix.progress import reporting
from unmix.results.basis_pursuit import SparseSolution

_UNEVEN_COLUMNS = 100  # the ratio of column lengths that earns a warning
_INEXACT_GAP = 1e-6


def basis_pursuit(
    A: ArrayLike, b: ArrayLike, radius: float = 0.0, *, normalize: bool = False
) -> SparseSolution:
    """Minimise the l1 norm of x subject to ``norm(A @ x - b) <= radius``.

    Parameters
    ----------
    A : array or SciPy sparse array of shape (n_rows, n_columns)
    b : array of shape (n_rows,)
    radius : float
        The length of the noise in ``b``: about its standard deviation times ``sqrt(n_rows)``.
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
    matrix, norms, unit = _rescale(matrix, normalize)
    with reporting(None, "Solving"):
        x, dual, feasible = minimise_l1(matrix, b, radius, norms)
    support = np.flatnonzero(x)
    residual = float(np.hypot.reduce(matrix[:, support] @ x[support] - b, initial=0.0))
    if not feasible:
        raise InputError(
            f"No vector comes within radius {radius:.6g} of b: the least reachable residual is "
            f"{residual:.12g}. Give a radius of at least that."
        )
    l1_norm = float(np.abs(x).sum())
    gap = max(l1_norm - float(b @ dual - radius * np.linalg.norm(dual)), 0.0)
    inexact = gap > _INEXACT_GAP * l1_norm
    notes = _cautions(norms, inexact)
    for note in notes:
        warnings.warn(note, FitWarning, stacklevel=2)
    if not len(support):
        notes.append("The radius is at least the length of b, so zero is the solution.")
    if not normalize:
        l1_norm, gap, dual = l1_norm / float(unit), gap / float(unit), dual / unit
    status = "inexact" if inexact else "optimal"
    return SparseSolution(x / unit, l1_norm, residual, radius, gap, dual, status, tuple(notes))


def _check_system(A: ArrayLike, b: ArrayLike) -> tuple[Matrix, Floats]:
    matrix: Matrix
    if sparse.issparse(A):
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


def _rescale(matrix: Matrix, normalize: bool) -> tuple[Matrix, Floats, Floats | float]:
    """Return the matrix over a unit, its columns' lengths, and the unit. Copy only if need be."""
    with np.errstate(over="ignore"):
        norms = column_norms(matrix)
    unit = 1.0
    if not 1e-100 < norms.max() < 1e100:  # squares may have left the range of float64
        unit = float(abs(matrix).max()) or 1.0
        if not np.isfinite(unit):
            entries = sparse.coo_array(matrix)
            first = np.isfinite(entries.data).argmin()
            place = f"A[{entries.row[first]}, {entries.col[first]}]"
            raise InputError(f"{place} is {entries.data[first]}, but must be finite.")
        matrix = matrix / unit
        norms = column_norms(matrix)
    if not normalize:
        return matrix, norms, unit
    lengths = np.where(norms > 0, norms, 1.0)
    return matrix @ sparse.diags_array(1 / lengths), norms / lengths, unit * lengths


def _cautions(norms: Floats, inexact: bool) -> list[str]:
    notes = []
    longest, shortest = norms.max(), norms.min(where=norms > 0, initial=np.inf)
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
