"""Free coordinates for a distribution's parameters: each moves along the line of its own range."""

from collections.abc import Callable

import numpy as np

from unmix.engine.layout import weights_of
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.fitted import reported
from unmix.families.distributions.model import (
    Univariate,
    from_line,
    line_slope,
    parameters_in,
    to_line,
)
from unmix.families.family import Signature
from unmix.families.quantities import transformed
from unmix.numerics.arrays import Floats

_NUDGE = 1e-6


class DistributionCoordinates:
    """See `unmix.families.family.Coordinates`."""

    def __init__(self, distribution: Distribution, model: Univariate, theta: Floats) -> None:
        self.distribution, self.theta = distribution, theta
        self.ranges = [(own.low, own.high) for own in distribution.parameters]
        self.origin = self._each(to_line, parameters_in(theta))
        self.means, variances = distribution.moments_of(parameters_in(theta))
        self.sds = np.sqrt(variances)
        self.ties = self._ties(model)
        self.size = self.ties.shape[1]

    def place(self, point: Floats) -> Floats:
        theta = self.theta.copy()
        places = self.origin + (self.ties @ point).reshape(self.origin.shape)
        parameters_in(theta)[:] = self._each(from_line, places)
        return theta

    def slope(self, point: Floats, summary: Floats) -> tuple[Floats, Floats]:
        parameters = parameters_in(self.place(point))
        sums, counts = summary[:-1, 1, :-1], summary[:-1, 1, -1]
        averages = sums / np.maximum(counts, 1e-300)[:, None]
        pairs = zip(averages.tolist(), parameters.tolist(), strict=True)
        scores = np.array([self.distribution.score(own, *at) for own, at in pairs])
        by_line = counts[:, None] * scores * self._each(line_slope, parameters)
        return by_line.ravel() @ self.ties, counts

    def signature(self, theta: Floats) -> Signature:
        ends = self.distribution.support.outer_ends
        line_sds = self.sds / line_slope(ends, self.means)
        typical_sd = np.average(line_sds, weights=weights_of(self.theta))
        means, variances = self.distribution.moments_of(parameters_in(theta))
        places = np.array([[to_line(ends, mean)] for mean in means.tolist()])
        return Signature(places / typical_sd, np.log(np.sqrt(variances) / line_slope(ends, means)))

    def reported(self, theta: Floats) -> Floats:
        quantities = reported(self.distribution, parameters_in(theta))
        return np.column_stack([transformed(quantity) for quantity in quantities])

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        return np.zeros_like(self.reported(theta))

    def _each(self, function: Callable[..., float], values: Floats) -> Floats:
        """Return a function of each parameter's range and of its entry in (k, q)."""
        return np.array([list(map(function, self.ranges, own)) for own in values.tolist()])

    def _ties(self, model: Univariate) -> Floats:
        """Return how far each coordinate moves each component's parameters: (k * q, size)."""
        strides, moves = self._strides(), []
        for place, is_shared in enumerate(model.are_shared):
            free = np.flatnonzero(model.are_free[:, place])
            for owners in [free] if is_shared and free.size else free[:, None]:
                move = np.zeros_like(strides)
                move[owners, place] = strides[owners, place].min()
                moves.append(move)
        return np.reshape(moves, (len(moves), strides.size)).T

    def _strides(self) -> Floats:
        """Return for each parameter a move that changes the mean or the sd by about one sd."""
        strides = np.empty_like(self.origin)
        for place, ends in enumerate(self.ranges):
            is_linear = np.isinf(ends).all() and not self.distribution.parameters[place].starts
            nudged, nudge = self.origin.copy(), _NUDGE * (self.sds if is_linear else 1.0)
            nudged[:, place] += nudge
            means, variances = self.distribution.moments_of(self._each(from_line, nudged))
            change = np.hypot(means - self.means, np.sqrt(variances) - self.sds) / self.sds
            strides[:, place] = np.minimum(nudge / (change + 1e-300), np.inf if is_linear else 1.0)
        return strides
