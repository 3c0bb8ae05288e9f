"""The kernels of categorical items.

A level's parameter is the square root of its probability. On that scale the information is the
same everywhere, and a probability of zero is an ordinary maximum, which the optimiser can leap to.
"""

import math

import numpy as np

from unmix.families.independent.model import Items, TableWorkspace
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner, kernel
from unmix.numerics.packs import LANES

LEAST_ROOT = 1e-6  # a probability of zero is held as its square, so that it can still grow


@inner
def prepare(items: Items, line: Floats, cell_scores: Floats) -> None:
    """Bring a component's roots to probabilities, and write -2 times each cell's logarithm."""
    for item in range(len(items.bundles)):
        roots, stride = line[items.starts[item] : items.starts[item + 1]], items.strides[item]
        normalise(roots)
        cells = cell_scores[items.cell_starts[items.bundles[item]] :]
        if stride == 1:
            cells[0] = 0.0
        # The first digit's cells hold the earlier items' scores, so they are written last.
        for digit in range(len(roots), -1, -1):
            score = -4 * math.log(roots[digit]) if digit < len(roots) else 0.0
            for cell in range(stride):
                cells[digit * stride + cell] = cells[cell] + score


@inner
def normalise(roots: Floats) -> None:
    total = 0.0
    for root in roots:
        total += root * root
    for level in range(len(roots)):
        roots[level] = max(abs(roots[level]) / math.sqrt(total), LEAST_ROOT)


@inner
def add_scores(x: Floats, first: int, work: TableWorkspace) -> None:
    """Add the scores of a block whose codes begin at the column `first`, and keep those codes."""
    for bundle in range(len(work.codes)):
        codes = work.codes[bundle]
        for pack in range(len(x)):
            for lane in range(LANES):
                codes[pack * LANES + lane] = np.int32(x[pack, first + bundle, lane])
        for j in range(len(work.cell_scores)):
            scores, table = work.scores[j].reshape(-1), work.cell_scores[j]
            for row in range(len(x) * LANES):
                scores[row] += table[codes[row]]


@inner
def add_sums(n_packs: int, summary: Floats, work: TableWorkspace) -> None:
    """Add each row's responsibilities to its cells."""
    for bundle in range(len(work.codes)):
        codes = work.codes[bundle]
        for j in range(len(work.cell_scores)):
            shares, cells = work.scores[j].reshape(-1), summary[j, 1]
            for row in range(n_packs * LANES):
                cells[codes[row]] += shares[row]


@inner
def _count_levels(items: Items, item: int, sums: Floats, counts: Floats) -> float:
    """Write the expected rows at each of an item's levels, from its cells. Return their total."""
    bundle, stride, total = items.bundles[item], items.strides[item], 0.0
    cells = sums[items.cell_starts[bundle] : items.cell_starts[bundle + 1]]
    for level in range(len(counts)):
        count = 0.0
        for first in range(level * stride, len(cells), (len(counts) + 1) * stride):
            for cell in range(first, first + stride):
                count += cells[cell]
        counts[level] = count
        total += count
    return total


@kernel
def level_counts(items: Items, summary: Floats, out: Floats) -> None:
    """Write each component's expected rows at each level, of shape (k, levels)."""
    for j in range(len(out)):
        for item in range(len(items.bundles)):
            own = out[j, items.starts[item] : items.starts[item + 1]]
            _count_levels(items, item, summary[j, 1], own)


@inner
def update(items: Items, line: Floats, sums: Floats, prior_rows: float, target: Floats) -> None:
    """Write EM's next roots, with so many more rows that answer as all the data do."""
    for item in range(len(items.bundles)):
        first = items.starts[item]
        counts = target[first : items.starts[item + 1]]
        total = _count_levels(items, item, sums, counts)
        for level in range(len(counts)):
            count, expected = counts[level], total * line[first + level] ** 2
            if count > expected:
                # EM only multiplies a probability, so one near zero would seem to have converged.
                # The likelihood along it is at least that of one row with all its slope, whose
                # maximum is twice this far out.
                count = max(count, 0.5 * min(total, 1.0) * (1 - expected / count))
            count += prior_rows * items.overall[first + level]
            counts[level] = math.sqrt(count) if total > 1e-200 else line[first + level]
        normalise(counts)


@inner
def gradient(items: Items, line: Floats, sums: Floats, out: Floats) -> None:
    for item in range(len(items.bundles)):
        first = items.starts[item]
        counts = out[first : items.starts[item + 1]]
        total = _count_levels(items, item, sums, counts)
        for level in range(len(counts)):
            root = line[first + level]
            counts[level] = 2 * (counts[level] / root - total * root)


@inner
def separation(items: Items, one: Floats, other: Floats) -> float:
    total = 0.0
    for place in range(len(items.overall)):
        total += (one[place] - other[place]) ** 2
    return 4 * total


@inner
def answer(items: Items, item: int, codes: Floats) -> int:
    """Return the place in a line of the level that a row has, or -1 if it has none."""
    bundle, size = items.bundles[item], items.starts[item + 1] - items.starts[item]
    digit = (int(codes[bundle]) - items.cell_starts[bundle]) // items.strides[item] % (size + 1)
    return items.starts[item] + digit if digit < size else -1


@inner
def misfit(items: Items, line: Floats, codes: Floats) -> float:
    """Return a row's squared Hellinger distance from a component, summed over the items."""
    total = 0.0
    for item in range(len(items.bundles)):
        place = answer(items, item, codes)
        if place >= 0:
            total += 2 * (1 - line[place])
    return total


@inner
def lean(items: Items, line: Floats, codes: Floats, share: float) -> None:
    """Move a share of each item's probability to a row's answer."""
    for item in range(len(items.bundles)):
        place = answer(items, item, codes)
        if place >= 0:
            for level in range(items.starts[item], items.starts[item + 1]):
                line[level] = math.sqrt((1 - share) * line[level] ** 2 + share * (level == place))


@inner
def soften(items: Items, line: Floats, share: float) -> None:
    """Move a share of each item's probability to the answers of all the data."""
    for place in range(len(items.overall)):
        line[place] = math.sqrt((1 - share) * line[place] ** 2 + share * items.overall[place])
