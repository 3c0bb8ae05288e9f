"""The best distinct maxima that a search has met."""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.engine import protocol
from unmix.engine.layout import WEIGHT
from unmix.engine.protocol import Model
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner
from unmix.numerics.matrices import copy


class Maximum(NamedTuple):
    """Where a climb ended, in standard units."""

    theta: Floats
    loglik: float
    gap: float  # estimated, to the top
    ambiguity: float  # minus the log-probability of the most likely labels


class Pool(NamedTuple):
    """Sorted by falling log-likelihood. An unused place has minus infinity."""

    thetas: Floats
    logliks: Floats
    gaps: Floats
    ambiguities: Floats

    def maxima(self) -> list[Maximum]:
        scores = zip(*(column.tolist() for column in self[1:]), strict=True)
        entries = [Maximum(theta, *own) for theta, own in zip(self.thetas, scores, strict=True)]
        return [entry for entry in entries if entry.loglik > -math.inf]


def new_pool(model: Model, size: int) -> Pool:
    return Pool(np.zeros((size, *model.theta_shape)), *np.full((3, size), -math.inf))


@inner
def find(model: Model, pool: Pool, theta: Floats, n_rows: float) -> int:
    """Return the place of a maximum within about a standard error of theta, or -1."""
    for place in range(len(pool.logliks)):
        if pool.logliks[place] == -math.inf:
            break
        known, distance = pool.thetas[place], 0.0
        for j in range(len(theta)):
            weight, nearest = theta[j][WEIGHT], math.inf
            for other in range(len(known)):
                apart = (weight - known[other][WEIGHT]) ** 2 / weight
                if apart < nearest:
                    apart += weight * protocol.separation(model, theta[j], known[other])
                    nearest = min(nearest, apart)
            distance += n_rows * nearest
            if distance > 1:
                break
        if distance <= 1:
            return place
    return -1


@inner
def add(pool: Pool, theta: Floats, now: Any, twin: int) -> None:
    """Keep theta if it beats its twin (from `find`) or, without one, the last in the pool."""
    place = twin if twin >= 0 else len(pool.logliks) - 1
    if now.loglik > pool.logliks[place]:
        while place > 0 and now.loglik > pool.logliks[place - 1]:
            copy(pool.thetas[place - 1], pool.thetas[place])
            for column in (pool.logliks, pool.gaps, pool.ambiguities):
                column[place] = column[place - 1]
            place -= 1
        copy(theta, pool.thetas[place])
        pool.logliks[place], pool.gaps[place] = now.loglik, now.gap
        pool.ambiguities[place] = now.ambiguity
