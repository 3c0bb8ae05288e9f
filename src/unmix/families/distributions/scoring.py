"""What a distribution's components make of any values, in Python: exact, inexact or impossible."""

import numpy as np

from unmix.data.observations import Observations
from unmix.families.distributions import compiled
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.model import line_slope
from unmix.numerics.arrays import Floats


def log_densities(distribution: Distribution, parameters: Floats, values: Floats) -> Floats:
    """As `compiled.log_densities`, but minus infinity for a value outside the support."""
    is_inside = distribution.support.contains(values)
    if is_inside.all():
        return compiled.log_densities(distribution, parameters, values)
    typical = _typical_values(distribution, parameters)[:, :1]
    logs = compiled.log_densities(distribution, parameters, np.where(is_inside, values, typical))
    return np.where(is_inside[:, None], logs, -np.inf)


def _typical_values(distribution: Distribution, parameters: Floats) -> Floats:
    """Return the value in the support that is nearest to each component's mean."""
    means = distribution.moments_of(parameters)[0]
    return np.rint(means) if distribution.support.is_discrete else means


def deviances(
    distribution: Distribution, parameters: Floats, values: Floats, logs: Floats
) -> Floats:
    """Return twice the fall of the log-densities from that at the mean, on the support's line.

    For a normal that is the squared distance in sds, and for any other about as improbable.
    """
    support, typical = distribution.support, _typical_values(distribution, parameters)
    flat = parameters.reshape(-1, 1, parameters.shape[-1]), typical.reshape(-1, 1)
    tops = compiled.log_densities(distribution, *flat).reshape(*typical.shape, 1)
    if not support.is_discrete:
        tops = tops + np.log(line_slope(support.outer_ends, typical[..., None]))
        slopes = np.atleast_2d(line_slope(support.outer_ends, values))
        logs = logs + np.log(np.where(slopes > 0, slopes, 1.0))[:, None]
    return np.maximum(2 * (tops - logs), 0.0)


def half_open_intervals(
    distribution: Distribution, data: Observations
) -> tuple[Floats, tuple[float, float]]:
    """Return each row's interval and the window as (low, high]: a closed end moves half a count."""
    low, high = data.recording.truncated
    if not distribution.support.is_discrete:
        return data.intervals(), (low, high)
    window = float(np.ceil(low) - 0.5), high
    intervals = data.intervals(window)
    if data.bounds is None and not data.recording.resolution:
        is_range = intervals[:, 0] < intervals[:, 1]
        intervals[is_range, 0] = np.ceil(intervals[is_range, 0]) - 0.5
    return intervals, window


def representative_values(distribution: Distribution, data: Observations) -> Floats:
    """Return each row's exact value, or else its interval's middle or one finite end."""
    if data.is_exact:
        return data.y
    support, intervals = distribution.support, half_open_intervals(distribution, data)[0]
    low, high = np.clip(intervals, *support.outer_ends).T
    with np.errstate(invalid="ignore"):
        points = np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2))
    if support.is_discrete:
        points = np.clip(np.ceil(points), support.low, support.high)
    else:  # an interval that covers the whole support has no middle
        points = np.where(points <= support.low, support.low + 1.0, points)
    return np.where(intervals[:, 0] < intervals[:, 1], points, data.y)
