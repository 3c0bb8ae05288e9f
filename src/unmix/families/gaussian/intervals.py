"""Scores and sums of values known only to lie in intervals: binned, rounded or censored."""

import math
from typing import NamedTuple

from unmix.engine.layout import COUNT, LOGLIK, WEIGHT
from unmix.families.gaussian.model import Gaussians
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import add_scatter, block_total
from unmix.numerics.kernel import inner
from unmix.numerics.packs import LANES
from unmix.numerics.special import LOG_ROOT_TWO_PI, log_student_cdf
from unmix.numerics.student import apply_discounts, log_normaliser, with_tails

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
        x, distances, discounts = rows.x[start:stop], work.scores[j], work.scores[k + 1 + j]
        _expect(
            x, weights[start:stop], theta[j], model.degrees, distances, discounts, means, variances
        )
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
        apply_discounts(work.scores[j], work.scores[k + 1 + j], n_packs, model.degrees)
        add_scatter(means[:n_packs], work.scores[j], theta[j, -1], work.packs, summary[j])
        for p in range(n_packs):
            summary[j, 0, 0] += matrices.dot(work.scores[j, p], variances[p, 0])
    low, high = rows.window
    if low > -math.inf or high < math.inf:
        _add_unseen(low, high, block_total(weights, n_packs), model.degrees, theta, summary)


@inner
def _expect(
    x: Floats,
    weights: Floats,
    component: Floats,
    degrees: float,
    distances: Floats,
    discounts: Floats,
    means: Floats,
    variances: Floats,
) -> None:
    """Write each interval's mean and variance, and the distance that gives its likelihood."""
    mean, sd = component[1, 0], math.sqrt(component[0, 0])
    per_sd, log_peak = 1 / sd, log_normaliser(1, degrees) - math.log(sd)
    for p in range(len(x)):
        for lane in range(LANES):
            low, high = (x[p, 1, lane] - mean) * per_sd, (x[p, 2, lane] - mean) * per_sd
            if weights[p, lane] == 0:
                distance, discount, first, variance = 0.0, 1.0, 0.0, 0.0
            elif x[p, 1, lane] == x[p, 2, lane]:
                distance, discount = with_tails(low * low, degrees)
                first, variance = low, 0.0
            else:
                log_mass, discount, first, variance = _slice(low, high, degrees)
                distance = 2 * (log_peak - log_mass)
            distances[p, lane], discounts[p, lane] = distance, discount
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
        log_mass = log_density - LOG_ROOT_TWO_PI + math.log(max(width, 1e-300))
        return log_mass, side * middle * (1 - variance), variance
    if low > _REMOTE:
        log_mass = math.log(-math.expm1(-low * width) / low) - 0.5 * low * low - LOG_ROOT_TWO_PI
        return log_mass, side * (low + min(1 / low, 0.5 * width)), 0.0
    mass = 0.5 * (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2)))
    at_low = math.exp(-0.5 * low * low - LOG_ROOT_TWO_PI) / mass
    at_high = math.exp(-0.5 * high * high - LOG_ROOT_TWO_PI) / mass
    first = at_low - at_high
    second = 1 + (low * at_low if at_low else 0.0) - (high * at_high if at_high else 0.0)
    return math.log(mass), side * first, second - first * first


@inner
def _slice(low: float, high: float, degrees: float) -> tuple[float, float, float, float]:
    """Return the log-probability, the mean discount, and the discounted mean and variance."""
    if degrees == math.inf:
        log_mass, first, variance = standard_slice(low, high)
        return log_mass, 1.0, first, variance
    side = 1.0
    if high > -low:  # the lower tail is the accurate one
        low, high, side = -high, -low, -1.0
    log_peak, width = log_normaliser(1, degrees), high - low
    if width < 0.1 * _NARROW * max(1.0, -high):
        distance, discount = with_tails(0.25 * (low + high) ** 2, degrees)
        log_mass = log_peak - 0.5 * distance + math.log(max(width, 1e-300))
        return log_mass, discount, side * 0.5 * (low + high), 0.0
    log_mass = _log_student_mass(low, high, degrees)
    # The discount times the density is that of a t with two more degrees, made narrower.
    stretch = math.sqrt(1 + 2 / degrees)
    discount = math.exp(_log_student_mass(low * stretch, high * stretch, degrees + 2) - log_mass)
    at_low = math.exp(log_peak - 0.5 * with_tails(low * low, degrees)[0] - log_mass)
    at_high = math.exp(log_peak - 0.5 * with_tails(high * high, degrees)[0] - log_mass)
    first = (at_low - at_high) / discount
    second = 1 + (low * at_low if at_low else 0.0) - (high * at_high if at_high else 0.0)
    return log_mass, discount, side * first, second / discount - first * first


@inner
def _log_student_mass(low: float, high: float, degrees: float) -> float:
    to_high = log_student_cdf(high, degrees) if high < math.inf else 0.0
    to_low = log_student_cdf(low, degrees) if low > -math.inf else -math.inf
    return to_high + math.log(-math.expm1(to_low - to_high))


@inner
def _add_unseen(
    low: float, high: float, seen: float, degrees: float, theta: Floats, summary: Floats
) -> None:
    """Complete the data with the rows expected outside the window (McLachlan and Jones, 1988)."""
    inside = 0.0
    for j in range(len(theta)):
        mean, sd = theta[j, 1, 0], math.sqrt(theta[j, 0, 0])
        inside += theta[j][WEIGHT] * math.exp(
            _slice((low - mean) / sd, (high - mean) / sd, degrees)[0]
        )
    summary[LOGLIK] -= seen * math.log(inside)
    for j in range(len(theta)):
        mean, sd = theta[j, 1, 0], math.sqrt(theta[j, 0, 0])
        for start, end in ((-math.inf, low), (high, math.inf)):
            if start < end:
                ends = (start - mean) / sd, (end - mean) / sd
                log_mass, discount, first, variance = _slice(*ends, degrees)
                unseen = seen * theta[j][WEIGHT] * math.exp(log_mass) / inside
                if degrees < math.inf:  # the other sums are discounted, so cannot count the rows
                    summary[j][COUNT] += unseen
                unseen *= discount
                summary[j, 1, 1] += unseen
                summary[j, 1, 0] += unseen * sd * first
                summary[j, 0, 0] += unseen * sd * sd * (variance + first * first)
