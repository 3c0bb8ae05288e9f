"""Linear forms, distances and weighted sums of products, over a block of packed rows.

A block may have further columns, after those that a function is told of.
"""

from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inline, inner
from unmix.numerics.packs import LANES, Pack, add_lanes, broadcast, load, store

BLOCK = 16  # packs handled at a time: their intermediate results stay in the fastest cache

_NEGLIGIBLE = 1e-10  # of a block's total weight


@inline
def linear(x: Floats, pack: int, first: int, count: int, line: Floats) -> Pack:
    """Return a line of `count` slopes and an intercept, at the columns from `first` on."""
    total = broadcast(line[count])
    for a in range(count):
        total += line[a] * load(x, (pack, first + a))
    return total


@inner
def squared_distances(x: Floats, factor: Floats, out: Floats) -> None:
    """Write squared Mahalanobis distances. `factor` holds a whitener W, then a row of -W @ mean.

    It has a spare last column. With two rows, W is diagonal, and is the first of them.
    """
    n_packs, d = len(x), factor.shape[1] - 1
    if len(factor) == 2:
        for p in range(n_packs):
            total = broadcast(0.0)
            for a in range(d):
                z = factor[1, a] + factor[0, a] * load(x, (p, a))
                total += z * z
            store(out, p, total)
        return
    # Four outputs at a time keep the multipliers busy; the first few columns go singly.
    singles = d % 4
    for p in range(n_packs):
        total = broadcast(0.0)
        for a in range(singles):
            z = broadcast(factor[d, a])
            for b in range(a + 1):
                z += factor[a, b] * load(x, (p, b))
            total += z * z
        for a in range(singles, d, 4):
            z0, z1 = broadcast(factor[d, a]), broadcast(factor[d, a + 1])
            z2, z3 = broadcast(factor[d, a + 2]), broadcast(factor[d, a + 3])
            for b in range(a + 4):
                column = load(x, (p, b))
                z0 += factor[a, b] * column
                z1 += factor[a + 1, b] * column
                z2 += factor[a + 2, b] * column
                z3 += factor[a + 3, b] * column
            total += (z0 * z0 + z1 * z1) + (z2 * z2 + z3 * z3)
        store(out, p, total)


@inner
def copy_columns(x: Floats, first: int, count: int, out: Floats) -> None:
    """Copy `count` columns, from `first` on, to the leading columns of `out`."""
    for pack in range(len(x)):
        for a in range(count):
            store(out, (pack, a), load(x, (pack, first + a)))


@inner
def block_total(values: Floats, n_packs: int) -> float:
    """Return the sum of the leading packs of (packs, LANES)."""
    total = broadcast(0.0)
    for pack in range(n_packs):
        total += load(values, pack)
    return add_lanes(total)


@inner
def add_scatter(x: Floats, weights: Floats, centre: Floats, room: Floats, sums: Floats) -> None:
    """Add the weighted sums of (x - centre, 1) times its transpose to a lower triangle.

    x is (packs, d, LANES), `room` is (2, BLOCK, d or more, LANES) and `sums` is (d + 1, d + 1).
    If `sums` has two rows, the first takes the diagonal alone.
    Taking sums about the current centre keeps them from cancelling.
    """
    n_packs, d = len(x), min(x.shape[1], sums.shape[1] - 1)  # either may be padded
    sums[-1, d] += block_total(weights, n_packs)

    crossed = len(sums) > 2
    for a in range(d):
        first = second = broadcast(0.0)
        origin = centre[a]
        for p in range(n_packs):
            centred = load(x, (p, a)) - origin
            weighted = centred * load(weights, p)
            first += weighted
            second += weighted * centred
            if crossed:
                store(room, (0, p, a), centred)
                store(room, (1, p, a), weighted)
        sums[-1, a] += add_lanes(first)
        sums[a if crossed else 0, a] += add_lanes(second)
    if crossed:
        _add_cross_products(room, n_packs, d, sums)


@inner
def close_up(x: Floats, d: int, weights: Floats, out: Floats) -> int:
    """Copy out d columns of the rows that weigh anything, and move their weights to match.

    Returns how many packs they fill. If most rows weigh something, none is moved.
    """
    size, flat = len(x) * LANES, weights.flat
    total, kept = 0.0, 0
    for row in range(size):
        total += flat[row]
    for row in range(size):
        kept += int(flat[row] > _NEGLIGIBLE * total)
    if kept > 0.6 * size - LANES:
        return len(x)
    kept = 0
    for row in range(size):
        weight, flat[row] = flat[row], 0.0
        if weight > _NEGLIGIBLE * total:
            for a in range(d):
                out[kept // LANES, a, kept % LANES] = x[row // LANES, a, row % LANES]
            flat[kept] = weight
            kept += 1
    return -(-kept // LANES)


@inner
def _add_cross_products(room: Floats, n_packs: int, d: int, sums: Floats) -> None:
    """Two rows by two columns at a time, so that each load feeds two products."""
    for a in range(d - 1, 0, -2):
        for b in range(0, a - 2, 2):
            s00 = s01 = s10 = s11 = broadcast(0.0)
            for p in range(n_packs):
                left0, left1 = load(room, (1, p, a)), load(room, (1, p, a - 1))
                right0, right1 = load(room, (0, p, b)), load(room, (0, p, b + 1))
                s00 += left0 * right0
                s01 += left0 * right1
                s10 += left1 * right0
                s11 += left1 * right1
            sums[a, b] += add_lanes(s00)
            sums[a, b + 1] += add_lanes(s01)
            sums[a - 1, b] += add_lanes(s10)
            sums[a - 1, b + 1] += add_lanes(s11)
        for row in range(a - 1, a + 1):
            for b in range((a - 1) // 2 * 2, row):
                total = broadcast(0.0)
                for p in range(n_packs):
                    total += load(room, (1, p, row)) * load(room, (0, p, b))
                sums[row, b] += add_lanes(total)
