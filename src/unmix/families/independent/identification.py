"""Whether categorical items can tell so many classes apart, however many rows there are."""

import functools
import math

import numpy as np

_MOST_RANKED = 400  # parameters; with more, counting them has to do
_PATTERNS_A_PARAMETER = 4


def most_identified(sizes: tuple[int, ...], at_most: int) -> int:
    """Return the largest number of classes, up to a limit, that items of these sizes identify."""
    return next(count for count in range(at_most, 0, -1) if is_identified(sizes, count))


@functools.lru_cache(256)
def is_identified(sizes: tuple[int, ...], n_classes: int) -> bool:
    """Return whether almost every model of items with so many levels is the only one of its table.

    Counting parameters is not enough: three classes of four binary items have 14, for 15 degrees
    of freedom, and are not identified (Goodman, 1974).
    """
    n_parameters = n_classes * (sum(sizes) - len(sizes) + 1)
    if n_classes == 1 or _meets_kruskals_condition(sizes, n_classes):
        return True
    if len(sizes) < 3 or n_parameters > math.prod(sizes):
        return False
    if n_parameters > _MOST_RANKED:
        return True
    return _jacobian_rank(sizes, n_classes, n_parameters) == n_parameters


def _meets_kruskals_condition(sizes: tuple[int, ...], n_classes: int) -> bool:
    """Three sets of items with enough cells suffice (Allman, Matias and Rhodes, 2009)."""
    cells = [1, 1, 1]
    for size in sorted(sizes, reverse=True):
        cells[0] = min(cells[0] * size, n_classes)
        cells.sort()
    return sum(cells) >= 2 * n_classes + 2


def _jacobian_rank(sizes: tuple[int, ...], n_classes: int, n_parameters: int) -> int:
    """Return the rank of the patterns' probabilities in the parameters, at a random model."""
    rng, wanted = np.random.default_rng(0), _PATTERNS_A_PARAMETER * n_parameters
    if math.prod(sizes) <= wanted:
        patterns = np.indices(sizes).reshape(len(sizes), -1)
    else:
        patterns = np.array([rng.integers(size, size=wanted) for size in sizes])
    joint = np.prod(
        [
            rng.exponential(size=(n_classes, size))[:, own]
            for size, own in zip(sizes, patterns, strict=True)
        ],
        axis=0,
    )
    # In log-linear terms, a class has an intercept and an effect for each level but the first.
    dummies = [
        own == level for size, own in zip(sizes, patterns, strict=True) for level in range(1, size)
    ]
    design = np.array([np.ones(patterns.shape[1]), *dummies])
    jacobian = (joint / joint.sum(axis=0))[:, None] * design
    return int(np.linalg.matrix_rank(jacobian.reshape(n_parameters, -1)))
