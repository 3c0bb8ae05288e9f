"""Weighted sums of products over a block of rows."""

from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner
from unmix.numerics.packs import LANES, add_lanes, load, spread, store

_NEGLIGIBLE = 1e-10  # of a block's total pull


@inner
def add_scatter(x: Floats, pulls: Floats, centre: Floats, room: Floats, sums: Floats) -> None:
    """Add the weighted sums of (x - centre, 1) times its transpose to a lower triangle.

    x is (packs, d, LANES), `room` is (2, BLOCK, d or more, LANES) and `sums` is (d + 1, d + 1).
    If `sums` has two rows, the first takes the diagonal alone.
    Taking sums about the current centre keeps them from cancelling.
    """
    n_packs, d = len(x), min(x.shape[1], sums.shape[1] - 1)  # either may be padded
    mass = spread(0.0)
    for p in range(n_packs):
        mass += load(pulls, p)
    sums[-1, d] += add_lanes(mass)

    crossed = len(sums) > 2
    for a in range(d):
        first = second = spread(0.0)
        origin = centre[a]
        for p in range(n_packs):
            centred = load(x, (p, a)) - origin
            pulled = centred * load(pulls, p)
            first += pulled
            second += pulled * centred
            if crossed:
                store(room, (0, p, a), centred)
                store(room, (1, p, a), pulled)
        sums[-1, a] += add_lanes(first)
        sums[a * crossed, a] += add_lanes(second)
    if crossed:
        _add_cross_products(room, n_packs, d, sums)


@inner
def close_up(x: Floats, pulls: Floats, out: Floats) -> int:
    """Copy out the rows that pull at all, and move their pulls to match. Return their packs.

    If most rows do, nothing is moved, and all the packs are returned.
    """
    size, flat = len(x) * LANES, pulls.flat
    total, kept = 0.0, 0
    for row in range(size):
        total += flat[row]
    for row in range(size):
        kept += int(flat[row] > _NEGLIGIBLE * total)
    if kept > 0.6 * size - LANES:
        return len(x)
    kept = 0
    for row in range(size):
        pull, flat[row] = flat[row], 0.0
        if pull > _NEGLIGIBLE * total:
            for a in range(x.shape[1]):
                out[kept // LANES, a, kept % LANES] = x[row // LANES, a, row % LANES]
            flat[kept] = pull
            kept += 1
    return -(-kept // LANES)


@inner
def _add_cross_products(room: Floats, n_packs: int, d: int, sums: Floats) -> None:
    """Two rows by two columns at a time, so that each load feeds two products."""
    for a in range(d - 1, 0, -2):
        for b in range(0, a - 2, 2):
            s00 = s01 = s10 = s11 = spread(0.0)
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
                total = spread(0.0)
                for p in range(n_packs):
                    total += load(room, (1, p, row)) * load(room, (0, p, b))
                sums[row, b] += add_lanes(total)
