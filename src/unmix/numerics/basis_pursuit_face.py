"""The active-set steps of basis pursuit.

A face is a set of independent columns A_S = QR with a sign s for each. On it the l1 norm is
linear, and for a lasso penalty t the best point and its residual are

    x(t) = R^-1 (Q'b - t z),    b - A_S x(t) = rest + t Q z,

where z = R^-T s and rest is the part of b outside the columns' span. The two parts of the residual
are orthogonal, so the penalty at which its norm equals the radius has a closed form.

The penalty is kept above a floor. That makes each step a descent on the convex function
|x|_1 + max(0, |Ax - b|^2 - radius^2) / (2 floor), from any start, so ties between columns, which
derail methods that follow the lasso path, need no care. Throughout, b has length 1.
"""

import math
from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.kernel import inner, kernel
from unmix.numerics.matrices import add_multiple, dot
from unmix.numerics.packs import LANES, aligned_zeros, pack_count

ROUNDING = 1e-13  # a vector that shrinks by this factor in a projection was in the span
_DOT_ERROR = 4e-15


class Face(NamedTuple):
    """A face with room for c columns of length m, of which the first ``size[0]`` are in use."""

    size: Ints  # (1,)
    members: Ints  # (c,) positions in the pool of columns
    signs: Floats  # (c,)
    x: Floats  # (c,) the current point
    q: Floats  # (c, m or more) Q transposed, with each row on a line of the cache
    r: Floats  # (c, c) R transposed
    qb: Floats  # (c,) Q'b
    z: Floats  # (c,)
    rest: Floats  # (m,)
    qz: Floats  # (m,)
    dual: Floats  # (m,) the residual over the penalty
    work: Floats  # (c,)


def empty_face(b: Floats) -> Face:
    """Return the face of no columns, with no room for any."""
    none, nothing = np.zeros(0), np.zeros((0, 0))
    counts = np.zeros(1, np.int64), np.zeros(0, np.int64)
    return Face(*counts, none, none, nothing, nothing, none, none, b.copy(), 0 * b, b.copy(), none)


def with_room(face: Face, columns: int) -> Face:
    """Return the same face, able to hold that many columns and to try one more."""
    length, size = len(face.rest), face.size[0]
    if len(face.x) > min(columns, length):
        return face
    room = min(2 * columns, length) + 1
    q, r = aligned_zeros(room, pack_count(length) * LANES), np.zeros((room, room))
    if size:
        q[:size], r[:size, :size] = face.q[:size], face.r[:size, :size]
    names = ("members", "signs", "x", "qb", "z", "work")
    return face._replace(q=q, r=r, **{name: np.resize(getattr(face, name), room) for name in names})


@kernel
def admit(
    face: Face,
    pool: Floats,
    norms: Floats,
    order: Ints,
    radius: float,
    floor: float,
    nonnegative: bool,
) -> tuple[int, float]:
    """Bring in each of ``pool[order]`` that lowers the objective, and settle on the best point.

    Returns the number that entered, and the penalty.
    """
    _project_out(face, face.rest, face.qb)
    penalty = _settle(face, radius, floor)
    entered = 0
    for column in order:
        pull = dot(pool[column], face.dual)
        noise = _DOT_ERROR * norms[column] * math.sqrt(dot(face.dual, face.dual))
        strength = pull if nonnegative else abs(pull)
        if strength > 1 + ROUNDING + noise and _enter(face, pool, column, math.copysign(1, pull)):
            penalty = _settle(face, radius, floor)
            entered += face.size[0] > 0 and face.members[face.size[0] - 1] == column
    return entered, penalty


@kernel
def aim(face: Face, radius: float, floor: float) -> float:
    """Put x(t) in ``face.work``, for the least t that meets the radius and floor; return t."""
    size = face.size[0]
    spare = radius**2 - dot(face.rest, face.rest)
    penalty = floor
    if size and spare > 0:
        penalty = max(floor, math.sqrt(spare / dot(face.qz, face.qz)))
    for i in range(size):
        face.work[i] = face.qb[i] - penalty * face.z[i]
    _back_substitute(face)
    return penalty


@inner
def _settle(face: Face, radius: float, floor: float) -> float:
    """Move to the face's best point, dropping each column whose entry reaches zero on the way."""
    while True:
        penalty = aim(face, radius, floor)
        for i in range(face.size[0]):
            face.work[i] -= face.x[i]
        if _advance(face, 1.0) == 1.0:
            break
    # Dividing by a small penalty would blow up a rest that is only rounding error.
    weight = 1 / penalty if dot(face.rest, face.rest) > ROUNDING**2 else 0.0
    for i in range(len(face.dual)):
        face.dual[i] = face.qz[i] + weight * face.rest[i]
    return penalty


@inner
def _advance(face: Face, limit: float) -> float:
    """Step along ``face.work`` to the limit, or until an entry is zero and leaves the face."""
    step, blocker = limit, -1
    for i in range(face.size[0]):
        rate = -face.signs[i] * face.work[i]
        if rate > 0 and abs(face.x[i]) < step * rate:
            step, blocker = abs(face.x[i]) / rate, i
    for i in range(face.size[0]):
        face.x[i] += step * face.work[i]
    if blocker >= 0:
        _drop(face, blocker)
    return step


@inner
def _enter(face: Face, pool: Floats, column: int, sign: float) -> bool:
    """Add a column. One that the face already spans can only take another's place."""
    value = 0.0
    while True:
        size = face.size[0]
        new, above = face.q[size, : len(face.rest)], face.r[size]
        for i in range(len(new)):
            new[i] = pool[column, i]
        for i in range(size):
            above[i] = 0.0
        before = math.sqrt(dot(new, new))
        height = _project_out(face, new, above)
        slope = sign - dot(above[:size], face.z)
        if size < len(new) and height > ROUNDING * before:
            break
        if sign * slope > -ROUNDING:  # the exchange would not lower the l1 norm
            return False
        for i in range(size):
            face.work[i] = -sign * above[i]
        _back_substitute(face)
        value += sign * _advance(face, np.inf)
    for i in range(len(new)):
        new[i] /= height
    above[size] = height
    face.members[size], face.signs[size], face.x[size] = column, sign, value
    face.qb[size], face.z[size] = dot(new, face.rest), slope / height
    face.size[0] += 1
    before = dot(face.rest, face.rest)
    add_multiple(face.rest, -face.qb[size], new)
    add_multiple(face.qz, face.z[size], new)
    if dot(face.rest, face.rest) < before / 4:
        _project_out(face, face.rest, face.qb)
    return True


@inner
def _drop(face: Face, position: int) -> None:
    """Remove a column, and make R triangular again by Givens rotations."""
    last = face.size[0] - 1
    r = face.r
    for j in range(position, last):
        face.members[j], face.signs[j] = face.members[j + 1], face.signs[j + 1]
        face.x[j] = face.x[j + 1]
        for i in range(j + 2):
            r[j, i] = r[j + 1, i]
    for j in range(position, last):
        length = math.hypot(r[j, j], r[j, j + 1])
        cos, sin = r[j, j] / length, r[j, j + 1] / length
        for i in range(j, last):
            r[i, j], r[i, j + 1] = _rotate(r[i, j], r[i, j + 1], cos, sin)
        upper, lower = face.q[j], face.q[j + 1]
        for i in range(len(upper)):
            upper[i], lower[i] = _rotate(upper[i], lower[i], cos, sin)
        face.qb[j], face.qb[j + 1] = _rotate(face.qb[j], face.qb[j + 1], cos, sin)
        face.z[j], face.z[j + 1] = _rotate(face.z[j], face.z[j + 1], cos, sin)
    add_multiple(face.rest, face.qb[last], face.q[last])
    face.size[0] = last
    # The part of Qz that leaves may dwarf what stays, and subtracting it would then cancel.
    if face.z[last] ** 2 < dot(face.qz, face.qz) / 2:
        add_multiple(face.qz, -face.z[last], face.q[last])
    else:
        _rebuild_qz(face)


@inner
def _rebuild_qz(face: Face) -> None:
    for i in range(len(face.qz)):
        face.qz[i] = 0.0
    for j in range(face.size[0]):
        face.z[j] = (face.signs[j] - dot(face.r[j, :j], face.z)) / face.r[j, j]
        add_multiple(face.qz, face.z[j], face.q[j])


@inner
def _project_out(face: Face, vector: Floats, coordinates: Floats) -> float:
    """Move a vector's part in the span of Q to its coordinates, and return the length left."""
    square = dot(vector, vector)
    for _ in range(2):  # Gram-Schmidt needs a second pass only after cancellation
        for j in range(face.size[0]):
            along = dot(vector, face.q[j])
            coordinates[j] += along
            add_multiple(vector, -along, face.q[j])
        before, square = square, dot(vector, vector)
        if square > before / 2:
            break
    return math.sqrt(square)


@inner
def _back_substitute(face: Face) -> None:
    """Multiply ``face.work`` by the inverse of R."""
    for j in range(face.size[0] - 1, -1, -1):
        face.work[j] /= face.r[j, j]
        add_multiple(face.work[:j], -face.work[j], face.r[j, :j])


@inner
def _rotate(a: float, b: float, cos: float, sin: float) -> tuple[float, float]:
    return cos * a + sin * b, cos * b - sin * a
