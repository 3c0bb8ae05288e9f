"""A component's probability of an interval, and its statistics there, from its density alone.

Panels of 16 nodes march outwards from the interval's point nearest to the component, until they
add nothing. Whole numbers are summed. Other values are integrated on the support's line by Gauss
and Legendre's rule, in panels that widen while the density is flat and narrow where it is steep.
"""

import math

import numpy as np
from numpy.polynomial import legendre

from unmix.families.distributions.compiled import LOG_DENSITIES, STATISTICS, call
from unmix.families.distributions.model import (
    NODES,
    Univariate,
    from_line,
    is_unbounded,
    line_slope,
    mean_of,
    on_line,
    to_line,
    variance_of,
)
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import block_total
from unmix.numerics.elementary import exp, log
from unmix.numerics.kernel import inner
from unmix.numerics.matrices import dot, fill
from unmix.numerics.packs import LANES, if_less, load, store

IMPOSSIBLE = -1e300  # a log-probability that is safe in arithmetic
_ABSCISSAE, _WEIGHTS = legendre.leggauss(LANES)
_FLAT, _STEEP = 6.0, 16.0  # the fall in log-density across a panel
# The last two terms of a panel's Legendre series show a bend that is too sharp for its nodes.
_LAST_TERMS = np.ascontiguousarray(_WEIGHTS * legendre.legvander(_ABSCISSAE, LANES - 1).T[-2:])
_ROUGH = 1e-6
_NEGLIGIBLE = 1e-17
_HOPELESS = -1e4  # a log-density below which only its leading digits matter
_WIDEST_LOG_PANEL = 3.0
_MOST_PANELS = 2000  # each way
_MOST_SUMMED_SD = 300.0  # past it, an integral is within 1e-6 of the sum
_FARTHEST = 600.0  # along a logarithmic line, past which a value would underflow


@inner
def integrate(
    model: Univariate, component: Floats, low: float, high: float, averages: Floats, work: Workspace
) -> float:
    """Return the log-probability of (low, high], and write the statistics' averages within it."""
    fill(averages, 0.0)
    if model.is_discrete:
        low, high = np.floor(low) + 0.5, np.floor(high) + 0.5
    low, high = max(low, model.ends[0]), min(high, model.ends[1])
    if not low < high:
        return IMPOSSIBLE
    sums = work.packs[NODES, 1]
    fill(sums[: len(averages)], 0.0)
    if model.is_discrete and variance_of(model, component) < _MOST_SUMMED_SD**2:
        log_unit, mass = _sum_over(model, component, low + 0.5, high - 0.5, work)
    else:
        log_unit, mass = _integrate_over(model, component, low, high, work)
    if not 0 < mass < math.inf:
        return IMPOSSIBLE
    for place in range(len(averages)):
        averages[place] = block_total(sums[place:], 1) / mass
    return log_unit + math.log(mass)


@inner
def _sum_over(
    model: Univariate, component: Floats, first: float, last: float, work: Workspace
) -> tuple[float, float]:
    """Return the logarithm of a unit, and in that unit the probability of first to last."""
    nodes, logs, weights = work.packs[NODES, 0, 0], work.packs[NODES, 0, 1], work.packs[NODES, 0, 2]
    origin = min(max(np.rint(mean_of(model, component)), first), last)
    log_unit, mass = math.nan, 0.0
    for direction in (1.0, -1.0):
        start = origin if direction > 0 else origin - 1
        for _ in range(_MOST_PANELS):
            if not first <= start <= last:
                break
            for lane in range(LANES):
                value = start + direction * lane
                nodes[lane], weights[lane] = min(max(value, first), last), first <= value <= last
            call(model.address, LOG_DENSITIES, component, nodes, nodes, logs, 1)
            log_unit = logs[0] if math.isnan(log_unit) else log_unit
            added = _add_panel(model, component, log_unit, work)
            mass, start = mass + added, start + direction * LANES
            if not added > _NEGLIGIBLE * mass:
                break
    return log_unit, mass


@inner
def _integrate_over(
    model: Univariate, component: Floats, low: float, high: float, work: Workspace
) -> tuple[float, float]:
    """As `_sum_over`, for real values."""
    nodes, logs, weights = work.packs[NODES, 0, 0], work.packs[NODES, 0, 1], work.packs[NODES, 0, 2]
    farthest, widest = _FARTHEST, _WIDEST_LOG_PANEL
    if is_unbounded(model.ends):
        farthest = widest = math.inf
    first = to_line(model.ends, low) if low > model.ends[0] else -farthest
    last = to_line(model.ends, high) if high < model.ends[1] else farthest
    centre, sd = on_line(model, component)
    log_unit, mass = math.nan, 0.0
    for direction in (1.0, -1.0):
        start, width = min(max(centre, first), last), 2 * sd
        end = last if direction > 0 else first
        for _ in range(_MOST_PANELS):
            width = min(width, widest, direction * (end - start))
            if not width > 0:
                break
            for lane in range(LANES):
                place = start + 0.5 * direction * width * (1 + _ABSCISSAE[lane])
                nodes[lane] = from_line(model.ends, place)
                weights[lane] = 0.5 * width * _WEIGHTS[lane] * line_slope(model.ends, nodes[lane])
            if not weights[-1] > 0:  # the nodes have rounded to an end of the support
                break
            call(model.address, LOG_DENSITIES, component, nodes, nodes, logs, 1)
            fall = abs(logs[0] - logs[-1] + math.log(weights[0] / weights[-1]))
            roughness = abs(dot(_LAST_TERMS[0], logs)) + abs(dot(_LAST_TERMS[1], logs))
            if logs[0] == -math.inf:
                break
            # Far beyond a sharp edge, no panel that floats can tell apart would be flat enough.
            steep = _STEEP if logs[0] > _HOPELESS else -0.01 * logs[0]
            if not (fall < steep and roughness < _ROUGH + 1e-12 * abs(logs[0])):
                width *= 0.5
                continue
            log_unit = logs[0] + math.log(weights[0]) if math.isnan(log_unit) else log_unit
            added = _add_panel(model, component, log_unit, work)
            mass, start = mass + added, start + direction * width
            if not added > _NEGLIGIBLE * mass:
                break
            width *= 2.0 if fall < _FLAT else 1.0
    return log_unit, mass


@inner
def _add_panel(model: Univariate, component: Floats, log_unit: float, work: Workspace) -> float:
    """Add the statistics of the nodes, whose log-densities are known. Return their probability."""
    panel, sums = work.packs[NODES, 0], work.packs[NODES, 1]
    # A weight may be far from 1, and the density as far the other way.
    weight = load(panel, 2)
    store(panel, 2, if_less(0.0, weight, exp(load(panel, 1) + log(weight) - log_unit), 0.0))
    call(model.address, STATISTICS, component, panel[0], panel[2], sums, 1)
    return block_total(panel[2:], 1)
