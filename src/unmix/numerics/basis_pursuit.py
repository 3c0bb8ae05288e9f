"""Minimise |x|_1 subject to |Ax - b| <= radius, exactly.

The active-set steps see only a pool of promising columns. Each round costs at most one product
with the whole matrix, which both bounds the optimum from below and names the columns to pool next.
"""

from typing import Any, NamedTuple

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.basis_pursuit_columns import Dictionary, Pool
from unmix.numerics.basis_pursuit_face import ROUNDING, Face, admit, aim, empty_face, with_room

_GAP = 1e-12  # relative to the l1 norm
_SLACK = 1e-11  # how far the residual may pass a radius that leaves no room, relative to |b|
# The floor falls to these shares of the strongest pull, or of the weakest that was pooled.
_FLOOR_FACTOR, _LEAST_FLOOR_FACTOR, _POOLED_FLOOR_FACTOR = 0.25, 0.02, 0.45
_LEAST_NEW_COLUMNS, _ROWS_PER_NEW_COLUMN = 64, 10
_MAX_ROUNDS = 500
_MAX_SWEEPS = 100


class Solution(NamedTuple):
    """``dual`` has |A'dual| <= 1 in every entry, so b'dual - radius |dual| is a lower bound.

    If the radius cannot be reached, ``x`` has the least residual that can.
    """

    x: Floats
    dual: Floats
    feasible: bool
    residual: float  # its length


def minimise_l1(
    dictionary: Dictionary, b: Floats, radius: float, *, nonnegative: bool = False
) -> Solution:
    """Solve the problem. If x must be `nonnegative`, only A'dual <= 1 holds of the dual."""
    norms = dictionary.norms
    length = np.hypot.reduce(b, initial=0.0)
    zero_fits = bool(length <= radius * (1 + 1e-14))
    if zero_fits or not norms.any():
        return Solution(np.zeros(len(norms)), np.zeros(len(b)), zero_fits, float(length))
    dictionary = dictionary._replace(correlations=dictionary.correlations / length)
    pool = Pool(dictionary, b / length, nonnegative)
    found = _solve_scaled(pool, b / length, radius / length)
    return found._replace(x=found.x * length, residual=float(found.residual * length))


def _solve_scaled(pool: Pool, b: Floats, radius: float) -> Solution:
    """Lower the floor on the penalty, round by round, until the duality gap closes."""
    # Aiming a hair inside keeps the residual within the radius after rounding.
    target = max(radius - 4e-15, 0.0)
    face, norms = empty_face(b), pool.dictionary.norms
    lowest_floor = ROUNDING**2 * norms[norms > 0].min()
    least_new = max(_LEAST_NEW_COLUMNS, len(b) // _ROWS_PER_NEW_COLUMN)
    floor, penalty, entered = np.inf, 1.0, 1
    lower, dual, upper = 0.0, np.zeros(len(b)), np.inf
    best: tuple[Ints, Floats] | None = None
    for _ in range(_MAX_ROUNDS):
        pooled, pull = len(pool.numbers), pool.pulls(face.dual)
        strongest = pull.max()
        bound = (b @ face.dual - target * np.linalg.norm(face.dual)) / (strongest or np.inf)
        if bound > lower:
            lower, dual = bound, face.dual / strongest
        if lower >= (1 - _GAP) * upper:
            break
        weakest = pool.extend(pull, least_new + 3 * face.size[0] // 2)
        stalled = not entered and len(pool.numbers) == pooled
        low_enough = penalty > floor or floor == lowest_floor or _holds_at_radius(face, target)
        if stalled and low_enough:
            break
        if not low_enough:
            # Far from the optimum some pull is strong, and the floor then waits for the face.
            reach = max(_POOLED_FLOOR_FACTOR * weakest, _LEAST_FLOOR_FACTOR * strongest)
            factor = _FLOOR_FACTOR**3 if stalled else min(_FLOOR_FACTOR * strongest, reach)
            floor = max(min(floor, factor * penalty), lowest_floor)
        face = with_room(face, len(pool.numbers))
        entered, penalty = _descend(face, pool, target, floor)
        numbers, values = _point_at_radius(face, pool, target)
        below_zero = -np.minimum(values, 0.0) @ norms[numbers] if pool.nonnegative else 0.0
        is_feasible = np.linalg.norm(face.rest) <= radius + _SLACK and below_zero <= _SLACK / 4
        if is_feasible and np.abs(values).sum() < upper:
            best, upper = (numbers, values), np.abs(values).sum()
    numbers, values = best or _point_at_radius(face, pool, target)
    x = np.zeros(len(norms))
    x[numbers] = values
    x = _without_dust(pool.dictionary, b, x, radius)
    x = np.maximum(x, 0.0) if pool.nonnegative else x
    residual = float(np.linalg.norm(x[pool.numbers] @ pool.rows - b))
    return Solution(x, dual, best is not None, residual)


def _descend(face: Face, pool: Pool, radius: float, floor: float) -> tuple[int, float]:
    """Solve the problem on the pool alone. Returns how many columns entered, and the penalty."""
    total, penalty = admit(face, pool.rows, pool.norms, np.zeros(0, np.int64), radius, floor, False)
    for _ in range(_MAX_SWEEPS):
        pull = pool.pull_of(pool.rows @ face.dual)
        pull[face.members[: face.size[0]]] = 0
        candidates = np.flatnonzero(pull > 1)
        # The strongest go first: many of the weak stop pulling once those are in.
        order = candidates[np.argsort(-pull[candidates], kind="stable")]
        entered, penalty = admit(
            face, pool.rows, pool.norms, order, radius, floor, pool.nonnegative
        )
        if not entered:
            break
        total += entered
    return total, penalty


def _point_at_radius(face: Face, pool: Pool, radius: float) -> tuple[Ints, Floats]:
    """Return the face's columns, and their entries if there were no floor."""
    aim(face, radius, 0.0)
    size = face.size[0]
    return pool.numbers[face.members[:size]], face.work[:size].copy()


def _holds_at_radius(face: Face, radius: float) -> bool:
    """Whether the face spans b and keeps its signs at the radius, so needs no lower floor."""
    if np.linalg.norm(face.rest) > ROUNDING:
        return False
    aim(face, radius, 0.0)
    sizes = (face.signs * face.work)[: face.size[0]]
    return bool(-sizes[sizes < 0].sum() <= _GAP / 4 * sizes.sum())


def _without_dust(dictionary: Dictionary, b: Floats, x: Floats, radius: float) -> Floats:
    """Zero the entries that are only rounding error.

    With no radius to spare, columns may be on the face only to hold the dual in place. Taken in
    order of their contribution, they are the ones left once b is spanned.
    """
    contribution = np.abs(x) * dictionary.norms
    x[contribution < 1e-15] = 0
    support = np.argsort(-contribution, kind="stable")[: np.count_nonzero(x)]
    if radius > ROUNDING or not len(support) or contribution[support[-1]] > 1e-6:
        return x
    r: Any = np.linalg.qr(np.column_stack([dictionary.take(support).T, b]), mode="r")
    spanned = np.hypot.accumulate(np.abs(r[::-1, -1]))[::-1] <= ROUNDING
    if size := int(spanned.argmax()):
        x[support] = 0
        x[support[:size]] = np.linalg.solve(r[:size, :size], r[:size, -1])
    return x
