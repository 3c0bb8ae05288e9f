"""Free coordinates about a maximum: the mixing's, the components' own, and that of their tails."""

import math
from typing import Any

import numpy as np

from unmix.engine.layout import BACKGROUND_COUNT, LOGLIK, weights_of
from unmix.engine.problem import Source, Trial
from unmix.families.family import Coordinates
from unmix.mixing.constant import ConstantWeights
from unmix.mixing.fitted import MixedModel, log_total
from unmix.mixing.gate import Gate
from unmix.numerics.arrays import Bools, Floats
from unmix.numerics.least_squares import residual_products

_DEGREES_STEP = 0.01


class _Shares:
    """Log-odds among the weights that are free, a background's included."""

    def __init__(self, weights: Floats, is_fixed: Bools, has_background: bool) -> None:
        self.k = len(weights)
        self.weights = np.append(weights, [1 - weights.sum()] * has_background).clip(1e-300)
        self.free = np.flatnonzero(np.append(~is_fixed, np.ones(int(has_background), bool)))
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


class _WeightCoordinates:
    def __init__(self, model: ConstantWeights, theta: Floats) -> None:
        fixed = model.fixed_weights if len(model.fixed_weights) else np.full(len(theta), np.nan)
        self.shares = _Shares(weights_of(theta), np.isfinite(fixed), model.background > -math.inf)
        self.size = self.shares.size

    def place(self, point: Floats, own: Floats) -> Floats:
        weights_of(own)[:] = self.shares.place(point)
        return own

    def slope(self, point: Floats, counts: Floats, summary: Floats) -> Floats:
        return self.shares.slope(point, counts, summary[BACKGROUND_COUNT])


class _GateCoordinates:
    """The components have one weight between them, which a background may take from.

    `covariates` are some rows', in standard units, over which each one's share is averaged.
    """

    def __init__(self, model: Gate, theta: Floats, covariates: Floats) -> None:
        self.model, self.lines, self.weights = model, model.lines(theta), weights_of(theta)
        self.design = np.column_stack([covariates, np.ones(len(covariates))])
        has_background = model.background > -math.inf
        self.total = _Shares(self.weights.sum(keepdims=True), np.zeros(1, bool), has_background)
        self.is_free = np.isnan(model.fixed_line) & (np.arange(len(theta)) > 0)[:, None]
        self.size = self.total.size + int(self.is_free.sum())
        self.offsets = self.weights - self._mean_priors(self.lines)

    def place(self, point: Floats, own: Floats) -> Floats:
        lines = self.lines.copy()
        lines[self.is_free] += point[self.total.size :]
        shares = (self.offsets + self._mean_priors(lines)).clip(1e-12)
        weights_of(own)[:] = self.total.place(point[: self.total.size]) * shares / shares.sum()
        theta = self.model.wrap(own)
        self.model.lines(theta)[:] = lines
        return theta

    def slope(self, point: Floats, counts: Floats, summary: Floats) -> Floats:
        by_line = residual_products(self.model.split_summary(summary)[0], self.lines.shape[1] - 1)
        by_total = self.total.slope(
            point[: self.total.size], counts.sum(keepdims=True), summary[BACKGROUND_COUNT]
        )
        return np.append(by_total, by_line[self.is_free])

    def _mean_priors(self, lines: Floats) -> Floats:
        odds = self.design @ lines.T
        return np.exp(odds - log_total(odds)[:, None]).mean(axis=0)


class ModelCoordinates:
    """Every point obeys the model's constraints, and the origin is the estimate.

    With `has_free_degrees`, the last coordinate is the logarithm of the degrees of freedom.
    """

    def __init__(
        self,
        model: MixedModel,
        theta: Floats,
        own: Coordinates,
        covariates: Any,
        has_free_degrees: bool,
    ) -> None:
        self.model, self.own, self.has_free_degrees = model, own, has_free_degrees
        self.mixing: _GateCoordinates | _WeightCoordinates = (
            _GateCoordinates(model, theta, covariates)
            if isinstance(model, Gate)
            else _WeightCoordinates(model, theta)
        )
        self.own_part = slice(self.mixing.size, self.mixing.size + own.size)
        self.size = self.own_part.stop + has_free_degrees

    def place(self, point: Floats) -> Trial:
        """Return the model and theta at a point."""
        model = self.model
        if self.has_free_degrees:
            model = model.with_components(degrees=model.components.degrees * math.exp(point[-1]))
        own = self.own.place(point[self.own_part])
        return model, self.mixing.place(point[: self.mixing.size], own)

    def slope(self, point: Floats, summary: Floats, source: Source) -> Floats:
        """Return the log-likelihood's gradient, from the summary at that point."""
        own_summary = summary[-self.model.n_components - 1 :]
        by_own, counts = self.own.slope(point[self.own_part], own_summary)
        slope = np.append(self.mixing.slope(point[: self.mixing.size], counts, summary), by_own)
        if not self.has_free_degrees:
            return slope
        # No summary holds the slope in the degrees, so it is a difference of likelihoods.
        step = np.append(np.zeros(self.size - 1), _DEGREES_STEP)
        ahead, behind = source.summarise([self.place(point + step), self.place(point - step)])
        return np.append(slope, (ahead[LOGLIK] - behind[LOGLIK]) / (2 * _DEGREES_STEP))
