"""EM over every reply, from the decoded vectors. The paper stops before this step."""

import math
from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.queries.mazumdar_pal.decoding import Decoded, confidence_radius

_MAX_STEPS = 200


class Pool(NamedTuple):
    """Every reply, with the number of its query."""

    queries: Floats
    owners: Ints
    replies: Floats
    sigma: float

    def errors(self, coef: Floats) -> Floats:
        """Each reply's distance from each vector's mean, in sigmas: shape (vectors, replies)."""
        return (self.replies - (coef @ self.queries.T)[:, self.owners]) / self.sigma

    def by_query(self, values: Floats) -> Floats:
        return np.bincount(self.owners, values, len(self.queries)).astype(np.float64)


def responsibilities(errors: Floats, share: float = 0.5) -> Floats:
    """The chance that each reply came from each of two vectors, the first with that share."""
    first = np.tanh((errors[1] ** 2 - errors[0] ** 2) / 4 + math.atanh(2 * share - 1))
    return np.array([1 + first, 1 - first]) / 2


def polish(pool: Pool, starts: list[Decoded]) -> tuple[Floats, float]:
    """Run EM over every reply, on each vector's support. Returns the vectors and their bound."""
    coef, share = np.array([start.refit for start in starts]), 0.5
    designs = [pool.queries[:, start.support] for start in starts]
    for _ in range(_MAX_STEPS):
        errors, before = pool.errors(coef), coef.copy()
        weights = responsibilities(errors, share) if len(coef) == 2 else np.ones_like(errors)
        share = float(np.clip(weights[0].mean(), 1e-3, 1 - 1e-3))
        for vector, start, design, weight, error in zip(
            coef, starts, designs, weights, errors, strict=True
        ):
            gram = design.T * pool.by_query(weight) @ design
            step = np.linalg.lstsq(gram, design.T @ pool.by_query(weight * error))[0]
            vector[start.support] += pool.sigma * step
        if np.abs(coef - before).max() < 1e-3 * pool.sigma / math.sqrt(len(pool.replies)):
            break
    bounds = []
    for start, design, weight, error in zip(starts, designs, weights, errors, strict=True):
        # The sandwich: doubt about who replied lowers the curvature, wild replies raise the spread.
        spread = design.T * pool.by_query((weight * error) ** 2) @ design
        curvature = design.T * pool.by_query(weight * (1 - (1 - weight) * error**2)) @ design
        information = curvature @ np.linalg.pinv(spread) @ curvature / pool.sigma**2
        bounds.append(math.hypot(confidence_radius(information), start.tail))
    return coef, max(bounds)
