"""Gibbs steps on the rows' labels, with the coefficients integrated out.

Each row is judged by what the *other* rows predict for it. Judged by a fit that it had helped to
make, a row would cling to the wrong component whenever rows are few for the columns.
"""

import math
from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.numerics.interrupts import checkpoint
from unmix.numerics.kernel import inner, kernel
from unmix.numerics.matrices import add_multiple
from unmix.sparse.censoring import normal_mass, truncated_normal
from unmix.sparse.model import TRUST, WILD, Chain, Laws, Prior, Rows, Trace
from unmix.sparse.supports import choose

_LEAST_FREEDOM = 1e-7  # one minus the leverage, below which a row cannot be taken out accurately
_WILD_SCALE = 3.0  # of wild responses, in typical ones


class _Scratch(NamedTuple):
    """Room for the row in hand."""

    x: Floats  # (slots,) its entries in a component's columns
    gains: Floats  # (k, slots) each covariance times those
    residuals: Floats  # (k,)
    spreads: Floats  # (k,) the variance of each prediction
    log_peaks: Floats  # (k, widths) the weighted log density of a residual of zero
    odds: Floats  # (k * widths + 1,) the last is for a wild row


@kernel
def update_labels(
    rows: Rows, prior: Prior, chain: Chain, laws: Laws, trace: Trace, rng: np.random.Generator
) -> float:
    """Redraw each row's component and noise width. Return the leave-one-out log-likelihood."""
    n_components, n_slots = laws.means.shape
    scratch = _Scratch(
        np.empty(n_slots),
        np.empty((n_components, n_slots)),
        np.empty(n_components),
        np.empty(n_components),
        np.empty((n_components, WILD)),
        np.empty(n_components * WILD + 1),
    )
    for k in range(n_components):
        for width in range(WILD):
            height = math.sqrt(TRUST[width] / (2 * math.pi * chain.variances[k]))
            share = chain.weights[k] * chain.width_shares[width]
            scratch.log_peaks[k, width] = math.log(share * height)
    return _visit_rows(rows, prior, chain, laws, trace, scratch, rng)


@inner
def _visit_rows(
    rows: Rows,
    prior: Prior,
    chain: Chain,
    laws: Laws,
    trace: Trace,
    scratch: _Scratch,
    rng: np.random.Generator,
) -> float:
    x, gains, residuals, spreads, log_peaks, odds = scratch
    loglik, log_wild_share = 0.0, math.log(chain.width_shares[WILD])
    for i in range(len(rows.y)):
        checkpoint()
        for k in range(len(gains)):
            residuals[k], spreads[k] = _predict(rows, i, laws, k, chain.slab[0], x, gains[k])
        old, weight = chain.labels[i], rows.weight[i]
        held = weight * TRUST[chain.widths[i]] / chain.variances[old]
        freedom = 1 - held * spreads[old]
        if freedom < _LEAST_FREEDOM:
            # The row alone fixes a coefficient, so the others predict no better than the prior.
            # It cannot be taken out of the law accurately: that waits for the next sweep.
            residuals[old], spreads[old], freedom, held = rows.y[i], prior.scale**2, 1.0, 0.0
            for slot in range(laws.sizes[old]):
                gains[old, slot] = 0.0
        residuals[old] /= freedom
        spreads[old] /= freedom

        is_censored = len(rows.bounds) > 0 and rows.bounds[i, 0] < rows.bounds[i, 1]
        if is_censored:
            loglik += _weigh_interval(rows, i, prior, chain, residuals, spreads, odds)
        else:
            odds[-1] = weight * (log_wild_share + _log_wild(rows.y[i], prior.scale))
            loglik += _weigh_options(chain, weight, residuals, spreads, log_peaks, odds)
        option = choose(odds, rng.random())
        for other in range(len(odds) - 1):
            trace.membership[i, other // WILD] += odds[other]
        new, width = (old, WILD) if option == len(odds) - 1 else (option // WILD, option % WILD)
        if is_censored and width != WILD:
            sd = math.sqrt(spreads[new] + chain.variances[new] / TRUST[width])
            shift = _redraw_response(rows, i, rows.y[i] - residuals[new], sd, rng)
            add_multiple(laws.means[old, : laws.sizes[old]], held * shift, gains[old])
            for k in range(len(gains)):
                residuals[k] += shift
        if new == old and width == chain.widths[i]:
            continue

        chain.labels[i], chain.widths[i] = new, width
        taken = weight * TRUST[width] / chain.variances[new]
        residuals[old] *= freedom
        spreads[old] *= freedom
        if new == old:
            taken -= held
        else:
            _reweigh(laws, old, gains[old], residuals[old], spreads[old], -held)
        _reweigh(laws, new, gains[new], residuals[new], spreads[new], taken)
    return loglik


@inner
def _predict(
    rows: Rows, i: int, laws: Laws, k: int, slab: float, x: Floats, gain: Floats
) -> tuple[float, float]:
    """Return row i's residual and its prediction's variance; set ``gain`` to covariance @ x."""
    size, residual, spread, squared_gain = laws.sizes[k], rows.y[i], 0.0, 0.0
    for slot in range(size):
        x[slot] = rows.x[i, laws.columns[k, slot]]
        residual -= x[slot] * laws.means[k, slot]
    for slot in range(size):
        total = 0.0
        for other in range(size):
            total += laws.covariances[k, slot, other] * x[other]
        gain[slot] = total
        spread += total * x[slot]
        squared_gain += total * total
    # No variance exceeds the slab's, so only rounding can put the spread below this. Unchecked,
    # that would make `_reweigh` overshoot by more each time.
    return residual, max(spread, squared_gain / slab)


@inner
def _weigh_options(
    chain: Chain, weight: float, residuals: Floats, spreads: Floats, log_peaks: Floats, odds: Floats
) -> float:
    """Fill in the odds of each component and width, and return the log of the row's density.

    The last entry, for a wild row, comes in as a log density.
    """
    best = odds[-1]
    for k in range(len(residuals)):
        for width in range(WILD):
            variance = spreads[k] + chain.variances[k] / (weight * TRUST[width])
            odds[k * WILD + width] = weight * log_peaks[k, width] - residuals[k] ** 2 / variance / 2
            best = max(best, odds[k * WILD + width])
    total = odds[-1] = math.exp(odds[-1] - best)
    for k in range(len(residuals)):
        for width in range(WILD):
            log_odds, density = odds[k * WILD + width] - best, 0.0
            if log_odds > -40.0:
                widening = 1 + spreads[k] * weight * TRUST[width] / chain.variances[k]
                density = math.exp(log_odds) / math.sqrt(widening)
            odds[k * WILD + width] = density
            total += density
    return best + math.log(total)


@inner
def _weigh_interval(
    rows: Rows, i: int, prior: Prior, chain: Chain, residuals: Floats, spreads: Floats, odds: Floats
) -> float:
    """Fill in the odds for a censored row, and return the log of its interval's probability.

    The response is summed out. Judged by its last draw, a row would seldom change component.
    """
    low, high, reach = rows.bounds[i, 0], rows.bounds[i, 1], _WILD_SCALE * prior.scale
    wild_mass = (math.atan(high / reach) - math.atan(low / reach)) / math.pi
    total = odds[-1] = chain.width_shares[WILD] * wild_mass + 1e-300
    for k in range(len(residuals)):
        mean = rows.y[i] - residuals[k]
        for width in range(WILD):
            sd = math.sqrt(spreads[k] + chain.variances[k] / TRUST[width])
            mass = normal_mass((low - mean) / sd, (high - mean) / sd)
            odds[k * WILD + width] = chain.weights[k] * chain.width_shares[width] * mass
            total += odds[k * WILD + width]
    return math.log(total)


@inner
def _redraw_response(rows: Rows, i: int, mean: float, sd: float, rng: np.random.Generator) -> float:
    """Draw a censored row's response within its interval, and return how far it moved."""
    low, high = (rows.bounds[i, 0] - mean) / sd, (rows.bounds[i, 1] - mean) / sd
    shift = mean + sd * truncated_normal(low, high, rng) - rows.y[i]
    rows.y[i] += shift
    return shift


@inner
def _log_wild(response: float, scale: float) -> float:
    """The log density of a wild response: Cauchy, so that no value is too absurd for it."""
    ratio = min(abs(response) / (_WILD_SCALE * scale), 1e150)
    return -math.log(_WILD_SCALE * math.pi * scale * (1 + ratio * ratio))


@inner
def _reweigh(
    laws: Laws, k: int, gain: Floats, residual: float, spread: float, change: float
) -> None:
    """Change the precision with which component k counts a row (Sherman and Morrison)."""
    size, step = laws.sizes[k], change / (1 + change * spread)
    for slot in range(size):
        laws.means[k, slot] += step * gain[slot] * residual
        add_multiple(laws.covariances[k, slot, :size], -step * gain[slot], gain)
