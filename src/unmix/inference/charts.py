"""Free coordinates about a maximum, in which its curvature is measured."""

import math
from typing import Any, Protocol

import numpy as np

from unmix.engine.summaries import Source
from unmix.families.layout import LOGLIK
from unmix.numerics.arrays import Bools, Floats

_TAIL_STEP = 0.01


class Chart(Protocol):
    """Every point obeys the model's constraints, and the origin is the estimate.

    A step of 1 along any coordinate is about as large as one row's noise.
    """

    @property
    def size(self) -> int: ...

    def place(self, point: Floats) -> tuple[Any, Floats]:
        """The model and theta at a point."""

    def slope(self, point: Floats, summary: Floats) -> Floats:
        """The log-likelihood's gradient, from the summary at that point."""


class WeightChart:
    """Log-odds among the weights that are free, a background's included."""

    def __init__(self, weights: Floats, held: Bools, has_background: bool) -> None:
        self.k = len(weights)
        self.weights = np.append(weights, [1 - weights.sum()] * has_background).clip(1e-300)
        self.free = np.flatnonzero(np.append(~held, np.ones(int(has_background), bool)))
        self.free = self.free[np.argsort(self.weights[self.free])]  # the largest is the baseline
        self.size = max(len(self.free) - 1, 0)

    def place(self, point: Floats) -> Floats:
        return self._all(point)[: self.k]

    def slope(self, point: Floats, counts: Floats, background_count: float) -> Floats:
        counts = np.append(counts, background_count)[self.free]
        weights = self._all(point)[self.free]
        return (counts - weights / weights.sum() * counts.sum())[:-1]

    def _all(self, point: Floats) -> Floats:
        weights = self.weights.copy()
        if self.size:
            moved = weights[self.free] * np.exp(np.append(point, 0.0))
            weights[self.free] = moved * (weights[self.free].sum() / moved.sum())
        return weights


class TailChart:
    """Another chart, and last the logarithm of the Student t degrees of freedom."""

    def __init__(self, others: Chart, source: Source) -> None:
        self.others, self.source, self.size = others, source, others.size + 1

    def place(self, point: Floats) -> tuple[Any, Floats]:
        model, theta = self.others.place(point[:-1])
        return model._replace(tail=model.tail * math.exp(point[-1])), theta

    def slope(self, point: Floats, summary: Floats) -> Floats:
        """No summary holds the slope in the tail, so it is a difference of likelihoods."""
        step = np.append(np.zeros(self.others.size), _TAIL_STEP)
        ahead, behind = (self.source.summarise(*self.place(point + s)) for s in (step, -step))
        by_tail = (ahead[LOGLIK] - behind[LOGLIK]) / (2 * _TAIL_STEP)
        return np.append(self.others.slope(point[:-1], summary), by_tail)
