"""Free coordinates for linear laws and their noise."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from unmix.engine.layout import COUNT, weights_of
from unmix.families.family import Signature
from unmix.families.regression.model import VARIANCE, Regressions
from unmix.families.regression.sharing import tied_directions
from unmix.numerics.arrays import Floats
from unmix.numerics.least_squares import residual_products

# Laws are reported by falling weight, so that tells apart those that their lines barely do.
WHOLE_WEIGHT = 5.0  # counts as so many sds between lines


class RegressionCoordinates:
    """`units` are the predictors' and the response's, and `to_laws` gives the user's numbers."""

    def __init__(
        self,
        model: Regressions,
        theta: Floats,
        units: Floats,
        to_laws: Callable[[Floats], tuple[Floats, Floats, Floats]],
    ) -> None:
        self.model, self.theta, self.units, self.to_laws = model, theta, units, to_laws
        self.is_free = np.isnan(model.fixed[:, 0])
        self.typical_sd = np.average(np.sqrt(theta[:, 0, VARIANCE]), weights=weights_of(theta))

    @cached_property
    def ties(self) -> Any:
        """From a point to every law's own changes of coefficients, then of log-variances."""
        from scipy import sparse

        model, sds = self.model, np.sqrt(self.theta[:, 0, VARIANCE])
        lines = tied_directions(model.moments, self.is_free[:, :VARIANCE], model.sharing, sds)
        k, is_free = len(self.theta), self.is_free[:, VARIANCE]
        one_for_all = np.ones((k, int(is_free.all())))
        noises = one_for_all if model.has_shared_noise else np.eye(k)[:, is_free]
        return sparse.block_diag([lines, noises], format="csr")

    @property
    def size(self) -> int:
        return self.ties.shape[1]

    def place(self, point: Floats) -> Floats:
        theta, k, changes = self.theta.copy(), len(self.theta), self.ties @ point
        theta[:, 0, :VARIANCE] += changes[:-k].reshape(k, -1)
        theta[:, 0, VARIANCE] *= np.exp(changes[-k:])
        return theta

    def slope(self, point: Floats, summary: Floats) -> tuple[Floats, Floats]:
        p, sums = self.model.n_predictors, summary[:-1]
        variances, counts = self.place(point)[:, 0, VARIANCE], sums[:, *COUNT]
        by_line = residual_products(sums, p) / variances[:, None]
        return np.append(by_line, (sums[:, p, p] / variances - counts) / 2) @ self.ties, counts

    def signature(self, theta: Floats) -> Signature:
        lines = theta[:, 0, :VARIANCE] / self.typical_sd
        locations = np.column_stack([lines, WHOLE_WEIGHT * weights_of(theta)])
        return Signature(locations, np.log(theta[:, 0, VARIANCE]) / 2)

    def reported(self, theta: Floats) -> Floats:
        intercept, coef, sigma = self.to_laws(theta)
        return np.column_stack([intercept, coef, np.log(sigma)])

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        p, free, counts = self.model.n_predictors, self.is_free, np.maximum(counts, 1)
        of_level = self.units[p] * np.sqrt(theta[:, 0, VARIANCE] / counts)
        # Halved, since a law's own rows may be spread more widely than all the rows are.
        of_slopes = free[:, :p] * of_level[:, None] / (2 * self.units[:p])
        of_slopes[:, self.model.sharing.order[self.model.sharing.n_own :]] = 0.0
        noise_counts = counts.sum() if self.model.has_shared_noise else counts
        of_noise = free[:, VARIANCE] / np.sqrt(2 * noise_counts)
        return np.column_stack([free[:, p] * of_level, of_slopes, of_noise])
