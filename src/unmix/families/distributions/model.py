"""What is fitted: how many components of one distribution, under which constraints.

A component's part of theta has its q parameters, and its weight. Its part of a summary has, at
index 1, the q summed statistics and the weight that they were summed with, which includes the
rows lost to truncation. Values stay in the user's units.

Starts and integrals work on the support's *line*: the logarithm of the distance from each finite
end. There no move leaves the support, and a skewed component is nearly symmetric.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.families.admissibility import HELD_FLOOR, bin_floor
from unmix.families.distributions.compiled import (
    FROM_MOMENTS,
    MEAN,
    VARIANCE,
    address_of,
    call,
    distribution_at,
)
from unmix.families.distributions.distribution import Distribution
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import BLOCK
from unmix.numerics.kernel import inner
from unmix.numerics.packs import LANES, aligned_zeros

# Entries of `Univariate.limits`.
FLOOR = 0  # the least variance that the rounding of the data allows
TYPICAL = 1  # a value in the support
LINE_SD = 2  # the data's, on the line

# Rows of `Univariate.ranges`. A parameter's starts are NaN if the moments fix it.
LOW, HIGH, LEAST, MOST, FIRST_START, LAST_START, IS_SPREAD, IS_SHARED = range(8)
VALUES, MASKED, SUMS, NODES = range(4)  # layers of a workspace's packs; then one for each component
END_SDS = 8.0  # from an end of the support, at the least, for a pile-up there
MOST_LINE_SD = 2.0  # past it, a component's sd says little about its width on a logarithmic line


class Univariate(NamedTuple):
    """Components of one distribution to be fitted."""

    address: int  # of the distribution's compiled functions
    n_components: int
    least_count: float
    is_tied: bool
    has_spread: bool
    is_discrete: bool
    is_scored: bool  # by `fisher.step`, in place of an M-step
    holds_floor: bool  # of intervals, which any width may explain
    cost: float
    ends: tuple[float, float]  # of the stretch that the support covers
    ranges: Floats  # (8, q)
    limits: Floats  # (3,)
    edges: Floats  # of the bins, which set a floor that depends on the mean; or empty
    fixed: Floats  # like theta, with NaN where it is free; or empty

    @property
    def degrees(self) -> float:
        return math.inf

    @property
    def theta_shape(self) -> tuple[int, int, int]:
        return self.n_components, 1, self.ranges.shape[1] + 1

    @property
    def summary_shape(self) -> tuple[int, int, int]:
        return self.n_components + 1, 2, self.ranges.shape[1] + 1

    @property
    def are_free(self) -> Any:
        """Which parameters are estimated, of shape (k, q)."""
        k, _, size = self.theta_shape
        return np.isnan(self.fixed[:, 0, :-1]) if len(self.fixed) else np.ones((k, size - 1), bool)

    @property
    def are_shared(self) -> Any:
        """Which parameters have one value for all components, of shape (q,)."""
        return self.ranges[IS_SHARED] > 0

    @property
    def n_parameters(self) -> int:
        copies = self.are_free.sum(axis=0)
        return int(np.where(self.are_shared, copies > 0, copies).sum())

    def pass_cost(self, n_rows: int) -> float:
        return self.n_components * self.cost * (2.5 * n_rows + 300)

    def workspace(self) -> Workspace:
        k, _, size = self.theta_shape
        return Workspace(
            factors=np.zeros((k + 1, size, size)),
            offsets=np.zeros((2, k + 1)),
            scores=aligned_zeros(k + 1, BLOCK, LANES),
            packs=aligned_zeros(NODES + 1 + k, max(size, 3), BLOCK, LANES),
            matrices=np.zeros((1, 3, max(size, 2))),
        )

    def convert(self, theta: Floats) -> Floats:
        return theta

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has its own address for the distribution."""
        return _rebuild, (distribution_at(self.address), *self[1:])


def _rebuild(distribution: Distribution, *fields: Any) -> Univariate:
    return Univariate(address_of(distribution), *fields)


def ranges_of(distribution: Distribution, is_tied: bool) -> Floats:
    """Return `Univariate.ranges`."""
    ranges = np.empty((IS_SHARED + 1, len(distribution.parameters)))
    for column, own in zip(ranges.T, distribution.parameters, strict=True):
        starts, is_shared = (
            own.starts or (math.nan,) * 2,
            own.is_shared or (own.is_spread and is_tied),
        )
        column[:] = own.low, own.high, *own.limits, *starts, own.is_spread, is_shared
    return ranges


def parameters_in(theta: Floats) -> Floats:
    """Return a view of the parameters, (..., k, q), of one theta or a stack of them."""
    return theta[..., 0, :-1]


def as_theta(parameters: Floats) -> Floats:
    """Return the theta that has these parameters, with weights of zero."""
    no_weights = np.zeros((*parameters.shape[:-1], 1))
    return np.concatenate([parameters, no_weights], axis=-1)[..., None, :]


@inner
def is_unbounded(ends: tuple[float, float]) -> bool:
    """Return whether neither end is finite, so that a value is its own place on the line."""
    return ends[0] == -math.inf and ends[1] == math.inf


@inner
def to_line(ends: tuple[float, float], value: float) -> float:
    """Return the place on the line of a value between two ends."""
    low, high = ends
    if is_unbounded(ends):
        return value
    above = math.log(value - low) if low > -math.inf else 0.0
    return above - (math.log(high - value) if high < math.inf else 0.0)


@inner
def from_line(ends: tuple[float, float], place: float) -> float:
    """Return the value that has this place on the line."""
    low, high = ends
    if high == math.inf:
        return place if low == -math.inf else low + math.exp(place)
    if low == -math.inf:
        return high - math.exp(-place)
    return low + (high - low) / (1 + math.exp(-place))


@inner
def line_slope(ends: tuple[float, float], value: Any) -> Any:
    """Return how fast a value, or an array of them, changes with its place on the line."""
    low, high = ends
    if high == math.inf:
        return 1.0 if low == -math.inf else value - low
    return high - value if low == -math.inf else (value - low) * (high - value) / (high - low)


@inner
def mean_of(model: Univariate, component: Floats) -> float:
    return call(model.address, MEAN, component, component, component, component, 0)


@inner
def variance_of(model: Univariate, component: Floats) -> float:
    return call(model.address, VARIANCE, component, component, component, component, 0)


@inner
def on_line(model: Univariate, component: Floats) -> tuple[float, float]:
    """Return about where a component lies on the support's line, and its sd there."""
    mean = mean_of(model, component)
    sd = math.sqrt(variance_of(model, component)) / line_slope(model.ends, mean)
    return to_line(model.ends, mean), sd if is_unbounded(model.ends) else min(sd, MOST_LINE_SD)


@inner
def set_moments(
    model: Univariate, component: Floats, mean: float, variance: float, spare: Floats
) -> None:
    """Give a component the parameters that have this mean and this variance."""
    spare[0], spare[1] = mean, variance
    call(model.address, FROM_MOMENTS, component, spare, spare, component, 0)


@inner
def least_variance(model: Univariate, mean: float) -> float:
    """Return the square of half the rounding step, or of half the bin at a component's mean."""
    if model.is_discrete or not model.has_spread:  # its likelihood is bounded
        return 0.0
    floor = bin_floor(model.edges, mean) if len(model.edges) > 1 else model.limits[FLOOR]
    if not model.holds_floor:
        return floor
    # The cell at an end of the support is only half as wide.
    to_end = min(mean - model.ends[0], model.ends[1] - mean)
    return min(HELD_FLOOR * floor, (to_end / END_SDS) ** 2)


@inner
def held_mean(model: Univariate, mean: float) -> float:
    """Return the mean, but no nearer to an end than that of a pile-up there."""
    margin = math.sqrt(HELD_FLOOR * model.limits[FLOOR]) if model.holds_floor else 0.0
    if model.is_discrete or len(model.edges):
        return mean
    return min(max(mean, model.ends[0] + margin), model.ends[1] - margin)
