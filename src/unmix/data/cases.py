"""What a mixture of regressions is fitted to."""

from dataclasses import dataclass

import numpy as np

from unmix.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Cases:
    """Rows of predictors and a response, with their weights."""

    x: Floats  # (n, p), with no column for the intercept
    y: Floats  # (n,)
    z: Floats  # (n, g): the gate's covariates, of which there may be none
    weights: Floats | None = None

    @property
    def total_weight(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())

    @property
    def frequencies(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def take(self, rows: Bools | Ints | slice) -> "Cases":
        weights = None if self.weights is None else self.weights[rows]
        return Cases(self.x[rows], self.y[rows], self.z[rows], weights)

    def copy(self) -> "Cases":
        """Rows of its own, which the user cannot change later."""
        weights = None if self.weights is None else self.weights.copy()
        return Cases(self.x.copy(), self.y.copy(), self.z.copy(), weights)

    def without(self, rows: Ints) -> "Cases":
        return self.take(np.delete(np.arange(len(self.y)), rows)) if rows.size else self
