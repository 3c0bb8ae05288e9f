"""Scores and sums of values known only to lie in intervals: binned, rounded or censored."""

import math
from typing import NamedTuple

from unmix.engine.layout import LOGLIK, WEIGHT
from unmix.families.gaussian.model import Gaussians
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import add_scatter, block_total
from unmix.numerics.kernel import inner
from unmix.numerics.packs import LANES

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_NARROW = 1e-3  # in sds: differences of the distribution function would cancel
_REMOTE = 30.0  # in sds: the distribution function would underflow


class Coarsened(NamedTuple):
    """One column of intervals. Where both ends are equal, the value is exact."""

    x: Floats  # (packs, 3, LANES): a point in each interval, for starts; then its ends
    window: tuple[float, float]  # values outside it were never recorded


@inner
def score_block(
    rows: Coarsened,
    start: int,
    stop: int,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    work: Workspace,
) -> tuple[int, float]:
    k = len(theta)
    for j in range(k):
        means, variances = work.packs[2 + j], work.packs[2 + k + j]
        _expect(rows.x[start:stop], weights[start:stop], theta[j], work.scores[j], means, variances)
    return stop, 1.0


@inner
def add_block_sums(
    rows: Coarsened,
    start: int,
    weights: Floats,
    model: Gaussians,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    k, n_packs = len(theta), len(weights)
    for j in range(k):
        means, variances = work.packs[2 + j], work.packs[2 + k + j]
        add_scatter(means[:n_packs], work.scores[j], theta[j, -1], work.packs, summary[j])
        for p in range(n_packs):
            summary[j, 0, 0] += matrices.dot(work.scores[j, p], variances[p, 0])
    low, high = rows.window
    if low > -math.inf or high < math.inf:
        _add_unseen(low, high, block_total(weights, n_packs), theta, summary)


@inner
def _expect(
    x: Floats,
    weights: Floats,
    component: Floats,
    distances: Floats,
    means: Floats,
    variances: Floats,
) -> None:
    """Write each interval's mean and variance, and the distance that gives its likelihood."""
    mean, sd = component[1, 0], math.sqrt(component[0, 0])
    per_sd, log_sd = 1 / sd, math.log(sd)
    for p in range(len(x)):
        for lane in range(LANES):
            low, high = (x[p, 1, lane] - mean) * per_sd, (x[p, 2, lane] - mean) * per_sd
            if weights[p, lane] == 0:
                distance, first, variance = 0.0, 0.0, 0.0
            elif x[p, 1, lane] == x[p, 2, lane]:
                distance, first, variance = low * low, low, 0.0
            else:
                log_mass, first, variance = standard_slice(low, high)
                distance = -2 * (log_mass + log_sd + _LOG_ROOT_TWO_PI)
            distances[p, lane] = distance
            means[p, 0, lane], variances[p, 0, lane] = mean + sd * first, sd * sd * variance


@inner
def standard_slice(low: float, high: float) -> tuple[float, float, float]:
    """Return the log-probability, mean and variance of a standard normal between two ends."""
    side = 1.0
    if high < -low:  # the upper tail is the accurate one
        low, high, side = -high, -low, -1.0
    width = high - low
    if width * max(1.0, low) < _NARROW:
        middle, variance = 0.5 * (low + high), width * width / 12
        log_density = -0.5 * middle * middle + 0.5 * (middle * middle - 1) * variance
        log_mass = log_density - _LOG_ROOT_TWO_PI + math.log(max(width, 1e-300))
        return log_mass, side * middle * (1 - variance), variance
    if low > _REMOTE:
        log_mass = math.log(-math.expm1(-low * width) / low) - 0.5 * low * low - _LOG_ROOT_TWO_PI
        return log_mass, side * (low + min(1 / low, 0.5 * width)), 0.0
    mass = 0.5 * (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2)))
    at_low = math.exp(-0.5 * low * low - _LOG_ROOT_TWO_PI) / mass
    at_high = math.exp(-0.5 * high * high - _LOG_ROOT_TWO_PI) / mass
    first = at_low - at_high
    second = 1 + (low * at_low if at_low else 0.0) - (high * at_high if at_high else 0.0)
    return math.log(mass), side * first, second - first * first


@inner
def _add_unseen(low: float, high: float, seen: float, theta: Floats, summary: Floats) -> None:
    """Complete the data with the rows expected outside the window (McLachlan and Jones, 1988)."""
    inside = 0.0
    for j in range(len(theta)):
        mean, sd = theta[j, 1, 0], math.sqrt(theta[j, 0, 0])
        inside += theta[j][WEIGHT] * math.exp(
            standard_slice((low - mean) / sd, (high - mean) / sd)[0]
        )
    summary[LOGLIK] -= seen * math.log(inside)
    for j in range(len(theta)):
        mean, sd = theta[j, 1, 0], math.sqrt(theta[j, 0, 0])
        for start, end in ((-math.inf, low), (high, math.inf)):
            if start < end:
                log_mass, first, variance = standard_slice((start - mean) / sd, (end - mean) / sd)
                unseen = seen * theta[j][WEIGHT] * math.exp(log_mass) / inside
                summary[j, 1, 1] += unseen
                summary[j, 1, 0] += unseen * sd * first
                summary[j, 0, 0] += unseen * sd * sd * (variance + first * first)
