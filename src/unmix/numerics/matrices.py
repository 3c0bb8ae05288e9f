"""Linear algebra on the leading d x d corner of small matrices, without allocation.

A symmetric matrix is read from, and written to, its lower triangle unless stated.
"""

import math

from unmix.numerics.arrays import Floats
from unmix.numerics.interrupts import checkpoint
from unmix.numerics.kernel import inner

_MAX_SWEEPS = 30


@inner
def copy(source: Floats, target: Floats) -> None:
    """Copy between contiguous arrays of one size."""
    flat_source, flat_target = source.flat, target.flat
    for i in range(target.size):
        flat_target[i] = flat_source[i]


@inner
def fill(target: Floats, value: float) -> None:
    flat = target.flat
    for i in range(target.size):
        flat[i] = value


@inner
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inner
def add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@inner
def cholesky(matrix: Floats, root: Floats, d: int) -> float:
    """Write the lower root, possibly in place. Return the log-determinant, or NaN if singular."""
    checkpoint()
    log_determinant, product = 0.0, 1.0
    for a in range(d):
        pivot = matrix[a, a]
        for c in range(a):
            pivot -= root[a, c] * root[a, c]
        if not pivot > 0:
            return math.nan
        root[a, a] = math.sqrt(pivot)
        reciprocal = 1 / root[a, a]
        for b in range(a + 1, d):
            entry = matrix[b, a]
            for c in range(a):
                entry -= root[a, c] * root[b, c]
            root[b, a] = entry * reciprocal
        product *= pivot
        if not 1e-100 < product < 1e100:
            log_determinant, product = log_determinant + math.log(product), 1.0
    return log_determinant + math.log(product)


@inner
def whitener(matrix: Floats, out: Floats, d: int) -> float:
    """Write the lower-triangular W with W'W the inverse of the matrix. Return as `cholesky`."""
    log_determinant = cholesky(matrix, out, d)
    for a in range(d):
        reciprocal = 1 / out[a, a]
        for c in range(a):  # along rows, which vectorises; entries up to c are no longer needed
            factor, out[a, c], out[c, a] = -reciprocal * out[a, c], 0.0, 0.0
            add_multiple(out[a, : c + 1], factor, out[c])
        out[a, a] = reciprocal
    return log_determinant


@inner
def inverse_from_whitener(whiten: Floats, out: Floats, d: int) -> None:
    """Write both triangles of W'W."""
    for a in range(d):
        fill(out[a, : a + 1], 0.0)
        for c in range(a, d):
            add_multiple(out[a, : a + 1], whiten[c, a], whiten[c])
    mirror(out, d)


@inner
def mirror(matrix: Floats, d: int) -> None:
    """Fill the upper triangle from the lower."""
    for a in range(d):
        for b in range(a):
            matrix[b, a] = matrix[a, b]


@inner
def sandwich(outer: Floats, matrix: Floats, spare: Floats, d: int) -> None:
    """matrix = outer @ matrix @ outer.T, leaving its upper triangle zero."""
    checkpoint()
    mirror(matrix, d)
    for a in range(d):
        for b in range(d):
            entry = 0.0
            for c in range(d):
                entry += outer[a, c] * matrix[b, c]
            spare[a, b] = entry
    for a in range(d):
        for b in range(a + 1):
            entry = 0.0
            for c in range(d):
                entry += spare[a, c] * outer[b, c]
            matrix[b, a] = 0.0
            matrix[a, b] = entry


@inner
def set_identity(matrix: Floats, d: int) -> None:
    for a in range(d):
        for b in range(d):
            matrix[a, b] = a == b


@inner
def turn_rows(matrix: Floats, a: int, b: int, cosine: float, sine: float, d: int) -> None:
    for c in range(d):
        first, second = matrix[a, c], matrix[b, c]
        matrix[a, c] = cosine * first + sine * second
        matrix[b, c] = cosine * second - sine * first


@inner
def turn_symmetric(matrix: Floats, a: int, b: int, cosine: float, sine: float, d: int) -> None:
    """Turn axes a and b of a symmetric matrix that holds both triangles."""
    turn_rows(matrix, a, b, cosine, sine, d)
    aa = cosine * matrix[a, a] + sine * matrix[a, b]
    ab = cosine * matrix[a, b] - sine * matrix[a, a]
    bb = cosine * matrix[b, b] - sine * matrix[b, a]
    matrix[a, a], matrix[a, b], matrix[b, a], matrix[b, b] = aa, ab, ab, bb
    for c in range(d):
        matrix[c, a], matrix[c, b] = matrix[a, c], matrix[b, c]


@inner
def diagonalise(matrix: Floats, axes: Floats, d: int) -> None:
    """Turn a symmetric matrix until it is diagonal, and the rows of `axes` with it.

    Jacobi's method keeps small eigenvalues accurate when the columns differ hugely in scale.
    """
    mirror(matrix, d)
    for _ in range(_MAX_SWEEPS):
        turned = False
        for a in range(d):
            checkpoint()
            for b in range(a):
                coupling = matrix[a, b]
                if coupling * coupling > 1e-22 * abs(matrix[a, a] * matrix[b, b]):
                    half_gap = 0.5 * (matrix[a, a] - matrix[b, b])
                    reach = math.sqrt(half_gap * half_gap + coupling * coupling)
                    tangent = coupling / (half_gap + math.copysign(reach, half_gap))
                    cosine = 1 / math.sqrt(1 + tangent * tangent)
                    turn_symmetric(matrix, a, b, cosine, tangent * cosine, d)
                    turn_rows(axes, a, b, cosine, tangent * cosine, d)
                    turned = True
        if not turned:
            return


@inner
def compose(axes: Floats, values: Floats, out: Floats, d: int) -> None:
    """Write the symmetric matrix with these eigenvectors (rows) and eigenvalues."""
    for a in range(d):
        for b in range(a + 1):
            entry = 0.0
            for c in range(d):
                entry += axes[c, a] * values[c] * axes[c, b]
            out[b, a] = 0.0
            out[a, b] = entry
