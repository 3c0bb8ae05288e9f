"""The columns of a basis pursuit: all of them, however they are held, and a pool of the best."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.kernel import kernel
from unmix.numerics.threads import spans

Matrix = Any  # a float64 array, a SciPy sparse array in CSC form, or a LinearOperator

_PROBES = 8  # random products, from which an operator's column lengths are estimated
_UNIT_VECTOR_CELLS = 4_000_000  # that an operator is given at a time
_COLUMNS_PER_PRODUCT = 40  # of all, for each one that could be copied in the time of a product


class Dictionary(NamedTuple):
    """The columns of `matrix`, each divided by its `unit`. The matrix is never copied."""

    matrix: Matrix
    units: Floats
    norms: Floats  # of the columns so divided
    correlations: Floats  # theirs with b
    has_exact_norms: bool

    @classmethod
    def of(cls, matrix: Matrix, b: Floats, *, exact_norms: bool = False) -> Self:
        """`exact_norms` costs an operator a product for each row; a matrix's always are."""
        if isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous:
            squares, correlations = _survey(matrix, b)
        else:
            squares, correlations = _squared_norms(matrix, exact_norms), matrix.T @ b
        is_exact = exact_norms or not is_operator(matrix)
        return cls(matrix, np.ones(len(squares)), np.sqrt(squares), correlations, is_exact)

    def divided(self, units: Floats) -> Self:
        return self._replace(
            units=self.units * units,
            norms=self.norms / units,
            correlations=self.correlations / units,
        )

    def correlate(self, vector: Floats) -> Floats:
        return self.matrix.T @ vector / self.units

    def take(self, numbers: Ints, out: Floats | None = None) -> Floats:
        """Return these columns as rows."""
        rows = take_columns(self.matrix, numbers, out)
        rows *= 1 / self.units[numbers, None]
        return rows


class Pool:
    """Copies of the columns that have looked promising so far, as contiguous rows."""

    def __init__(self, dictionary: Dictionary, b: Floats, nonnegative: bool) -> None:
        self.dictionary, self.nonnegative = dictionary, nonnegative
        self._store = self.rows = np.empty((0, len(b)))
        self.numbers, self.norms = np.zeros(0, np.int64), np.zeros(0)
        self._is_outside = np.ones(len(dictionary.norms), dtype=bool)
        self._known = b.copy(), self.pull_of(dictionary.correlations)  # a dual, and its pulls

    def pull_of(self, correlations: Floats) -> Floats:
        """Return how strongly columns are drawn in, in the directions that their entries may go."""
        return np.maximum(correlations, 0.0) if self.nonnegative else np.abs(correlations)

    def pulls(self, dual: Floats) -> Floats:
        """Return every column's pull, or for some whose pull is under 1, a bound that is too.

        No pull has moved further than the dual has, times its column's length. So once the dual
        has nearly settled, the few columns in doubt are pooled, and the matrix is not read.
        """
        known, pulls = self._known
        if not (drift := np.linalg.norm(dual - known)):
            return pulls
        bounds = pulls + drift * self.dictionary.norms
        doubtful = np.flatnonzero((bounds >= 1) & self._is_outside)
        if self.dictionary.has_exact_norms and _COLUMNS_PER_PRODUCT * len(doubtful) < len(pulls):
            self._add(doubtful)
            bounds[self.numbers] = self.pull_of(self.rows @ dual)
            return bounds
        self._known = dual.copy(), self.pull_of(self.dictionary.correlate(dual))
        return self._known[1]

    def extend(self, pulls: Floats, count: int) -> float:
        """Take in the outsiders among the strongest columns. Return the least of those pulls."""
        strongest = np.argpartition(pulls, -min(count, len(pulls)))[-count:]
        self._add(np.sort(strongest[self._is_outside[strongest]]))
        return float(pulls[strongest[0]])

    def _add(self, new: Ints) -> None:
        if not len(new):
            return
        used, needed = len(self.numbers), len(self.numbers) + len(new)
        if needed > len(self._store):
            self._store = np.empty((min(8 * needed, len(self._is_outside)), self.rows.shape[1]))
            self._store[:used] = self.rows
        self.dictionary.take(new, self._store[used:needed])
        self.rows, self._is_outside[new] = self._store[:needed], False
        self.numbers = np.append(self.numbers, new)
        self.norms = np.append(self.norms, np.sqrt(np.vecdot(self.rows[used:], self.rows[used:])))


def is_operator(matrix: Any) -> bool:
    return hasattr(matrix, "matvec")


def take_columns(matrix: Matrix, numbers: Ints, out: Floats | None = None) -> Floats:
    """Return a dense copy of some columns, as rows."""
    rows = np.empty((len(numbers), matrix.shape[0])) if out is None else out
    if is_operator(matrix):
        for span, columns in _images(matrix, numbers):
            rows[span] = columns.T
    elif not isinstance(matrix, np.ndarray):
        rows[:] = matrix[:, numbers].toarray().T
    elif matrix.flags.c_contiguous:
        _gather(matrix, numbers, rows)
    else:
        rows[:] = matrix[:, numbers].T
    return rows


def _squared_norms(matrix: Matrix, exact: bool) -> Floats:
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->j", matrix, matrix)
    if not is_operator(matrix):
        return matrix.multiply(matrix).sum(axis=0)
    n_rows = matrix.shape[0]
    if exact:
        blocks = _images(matrix.T, np.arange(n_rows))
        return np.sum([np.square(rows).sum(axis=1) for _, rows in blocks], axis=0)
    probes = np.random.default_rng(0).standard_normal((n_rows, _PROBES))
    return np.square(matrix.T @ probes).mean(axis=1)


def _images(operator: Any, numbers: Ints) -> Iterator[tuple[slice, Floats]]:
    """Yield an operator's columns a block at a time, each with its place among the numbers."""
    size = operator.shape[1]
    for span in spans(len(numbers), max(1, _UNIT_VECTOR_CELLS // size)):
        units = np.zeros((size, len(numbers[span])), order="F")
        units[numbers[span], np.arange(units.shape[1])] = 1.0
        yield span, operator @ units


@kernel
def _survey(matrix: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return the columns' squared lengths and their products with b, from one reading."""
    n_rows, n_columns = matrix.shape
    squares, products = np.zeros(n_columns), np.zeros(n_columns)
    for i in range(0, n_rows - 3, 4):  # four rows at a time, so that the sums are seldom stored
        for j in range(n_columns):
            p, q, r, s = matrix[i, j], matrix[i + 1, j], matrix[i + 2, j], matrix[i + 3, j]
            squares[j] += p * p + q * q + r * r + s * s
            products[j] += b[i] * p + b[i + 1] * q + b[i + 2] * r + b[i + 3] * s
    for i in range(n_rows - n_rows % 4, n_rows):
        for j in range(n_columns):
            squares[j] += matrix[i, j] ** 2
            products[j] += b[i] * matrix[i, j]
    return squares, products


@kernel
def _gather(matrix: Floats, numbers: Ints, rows: Floats) -> None:
    """Copy columns to rows. Eight entries of each at a time fill one line of the cache."""
    n_rows = len(matrix)
    for first in range(0, n_rows - 7, 8):
        for j in range(len(numbers)):
            column = np.uint64(numbers[j])
            for i in range(8):
                rows[j, first + i] = matrix[first + i, column]
    for i in range(n_rows - n_rows % 8, n_rows):
        for j in range(len(numbers)):
            rows[j, i] = matrix[i, numbers[j]]
