"""Free coordinates for a distribution's parameters: each moves along the line of its own range."""

import numpy as np

from unmix.engine.layout import weights_of
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.fitted import reported
from unmix.families.distributions.model import Univariate, from_line, line_slope, to_line
from unmix.families.family import Signature
from unmix.families.quantities import transformed
from unmix.numerics.arrays import Floats

_NUDGE = 1e-6


class DistributionCoordinates:
    def __init__(self, distribution: Distribution, model: Univariate, theta: Floats) -> None:
        self.distribution, self.theta = distribution, theta
        self.ranges = [(own.low, own.high) for own in distribution.parameters]
        self.origin = self._each(to_line, theta[:, 0, :-1])
        self.sds = np.sqrt(distribution.moments_of(theta[:, 0, :-1])[1])

        # A column for each coordinate, and a row for each parameter of each component.
        (k, q), strides = self.origin.shape, self._strides()
        columns = []
        for place, (is_free, is_shared) in enumerate(
            zip(model.are_free.T, model.are_shared, strict=True)
        ):
            owners = np.ones((k, int(is_free.all()))) if is_shared else np.eye(k)[:, is_free]
            stride = strides[:, place].min() if is_shared else strides[:, place, None]
            columns.append(np.kron(owners * stride, np.eye(q)[:, [place]]))
        self.ties = np.hstack(columns)
        self.size = self.ties.shape[1]

    def _each(self, function: object, values: Floats) -> Floats:
        """Return a function of each parameter's range and of its entry in (k, q)."""
        assert callable(function)
        return np.array([[*map(function, self.ranges, own)] for own in values.tolist()])

    def _strides(self) -> Floats:
        """Return for each parameter a move that changes the mean or the sd by about one sd."""
        means, sds = self.distribution.moments_of(self.theta[:, 0, :-1])[0], self.sds
        strides = np.empty_like(self.origin)
        for place, (low, high) in enumerate(self.ranges):
            is_linear = np.isinf([low, high]).all()
            nudged, nudge = self.origin.copy(), _NUDGE * (sds if is_linear else 1.0)
            nudged[:, place] += nudge
            moved, variances = self.distribution.moments_of(self._each(from_line, nudged))
            change = np.hypot(moved - means, np.sqrt(variances) - sds) / sds
            strides[:, place] = np.minimum(nudge / (change + 1e-300), np.inf if is_linear else 1.0)
        return strides

    def place(self, point: Floats) -> Floats:
        theta = self.theta.copy()
        places = self.origin + (self.ties @ point).reshape(self.origin.shape)
        theta[:, 0, :-1] = self._each(from_line, places)
        return theta

    def slope(self, point: Floats, summary: Floats) -> tuple[Floats, Floats]:
        parameters, sums, counts = (
            self.place(point)[:, 0, :-1],
            summary[:-1, 1, :-1],
            summary[:-1, 1, -1],
        )
        averages = sums / np.maximum(counts, 1e-300)[:, None]
        pairs = zip(averages.tolist(), parameters.tolist(), strict=True)
        scores = np.array([self.distribution.score(own, *at) for own, at in pairs])
        by_line = counts[:, None] * scores * self._each(line_slope, parameters)
        return by_line.ravel() @ self.ties, counts

    def signature(self, theta: Floats) -> Signature:
        means, variances = self.distribution.moments_of(theta[:, 0, :-1])
        ends, own = (
            self.distribution.support.outer_ends,
            self.distribution.moments_of(self.theta[:, 0, :-1])[0],
        )
        typical_sd = np.average(self.sds / line_slope(ends, own), weights=weights_of(self.theta))
        places = np.array([[to_line(ends, mean)] for mean in means.tolist()])
        return Signature(places / typical_sd, np.log(np.sqrt(variances) / line_slope(ends, means)))

    def reported(self, theta: Floats) -> Floats:
        return np.column_stack([*map(transformed, reported(self.distribution, theta[:, 0, :-1]))])

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        return np.zeros_like(self.reported(theta))
