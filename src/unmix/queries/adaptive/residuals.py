"""What the residuals of the present fit say of the response: a baseline, a bend, or no noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.queries.adaptive.curve import Curve, fit_curve
from unmix.queries.adaptive.response import Response
from unmix.queries.strategy import Settings
from unmix.sparse.model import WILD, Chain, Trace

_BEND_LEVEL, MISFIT_LEVEL = 0.002, 1e-6  # chances of a false alarm
_SUSPECT = 1.0  # standard errors of a cubic term, from which the bound allows for saturation
_LEAST_REPLIES = 60  # of a clear source, before a bend is looked for
_CLEAR = 0.7  # probability of a reply's source
_SPARE_ROWS = 4  # beyond its coefficients, before a vector's exact fit means anything


@dataclass(frozen=True)
class Findings:
    """What the next fit should allow for."""

    baseline_p: float = 1.0  # the p-value of there being no baseline
    fit_exactly: bool = False
    curve: Curve | None = None
    misfit: float = 0.0  # the bend that the present response leaves, over the signal's deviation
    shortening: float = 0.0  # of the vectors, by a saturation that is likely but not yet clear


def examine(
    design: Floats,
    replies: Floats,
    signals: Floats,
    chain: Chain,
    trace: Trace,
    scale: Response,
    response: Response,
    settings: Settings,
) -> Findings:
    """Return the findings from a fit that predicts ``signals`` (n, k) under ``response``.

    ``scale`` is that response without its curve.
    """
    baseline_p, fit_exactly = _refit(design, replies, chain)
    # Drawn labels leave the residuals unbiased, which the likeliest ones would not.
    source = chain.labels
    signal = signals[np.arange(len(source)), source]
    is_read = (replies > response.floor) & (replies < response.ceiling)
    is_clear = trace.membership[np.arange(len(source)), source] > _CLEAR
    is_clear = (chain.widths != WILD) & (is_read | is_clear)
    margin = 2.5 * np.sqrt(trace.variances[source])

    def readable(reading: Response) -> Bools:
        # Chosen by the signal, since a choice by the reply would itself look like a bend.
        low, high = reading.window
        is_uncut = (replies > reading.floor) & (replies < reading.ceiling)
        return is_clear & is_uncut & (signal > low + margin) & (signal < high - margin)

    rest = np.mean((signals[0] - trace.coef[:, 1:] @ design[0, 1:])[source])
    curve, rows = None, readable(scale)
    is_denied = settings.baseline is False and baseline_p < MISFIT_LEVEL
    if (
        fit_exactly
        or is_denied
        or scale.step
        or rows.sum() < _LEAST_REPLIES
        or not np.ptp(signal[rows])
    ):
        return Findings(baseline_p, fit_exactly)
    bend = _bend(signal[rows], replies[rows], source[rows])
    is_bent = bend.p_value < _BEND_LEVEL
    if settings.response != "linear" and (is_bent or settings.response == "saturating"):
        curve = fit_curve(signal[rows], replies[rows])
        at_rest = np.interp(0.0, *np.sort([signal[rows] - rest, replies[rows]]))
        if not curve.has_linear_range(replies[rows], at_rest):
            curve = None
    rows = readable(response)
    if not is_bent or rows.sum() < _LEAST_REPLIES:
        is_open = not (response.curve or settings.response)
        return Findings(baseline_p, fit_exactly, curve, shortening=bend.shortening * is_open)
    read = response.bounds(replies[rows])[:, 0]
    left = _bend(signal[rows], read, source[rows])
    misfit = left.size if left.p_value < MISFIT_LEVEL else 0.0
    return Findings(
        baseline_p, fit_exactly, curve, misfit, 0.0 if response.curve else bend.shortening
    )


def _refit(design: Floats, replies: Floats, chain: Chain) -> tuple[float, bool]:
    """Return the p-value of no baselines, and whether least squares with them fits exactly."""
    statistic, n_exact, varies = 0.0, 0, False
    for k, included in enumerate(chain.included):
        rows = np.flatnonzero((chain.labels == k) & (chain.widths == 0))
        x, y = design[np.ix_(rows, np.flatnonzero(included))], replies[rows]
        if len(rows) < x.shape[1] + _SPARE_ROWS:
            continue
        x[:, 0] = 1.0
        without, within = (_squares(columns, y) for columns in (x[:, 1:], x))
        rounding = 1e-20 * float(y @ y) + 1e-300
        statistic += (without - within) / max(within / (len(y) - x.shape[1]), rounding)
        if within <= rounding:
            n_exact, varies = n_exact + len(rows), varies or bool(np.ptp(y))
    p_value = float(chdtrc(len(chain.included), max(statistic, 0)))
    return p_value, varies and n_exact > 0.8 * len(replies)


def _squares(x: Floats, y: Floats) -> float:
    return float(np.square(y - x @ np.linalg.lstsq(x, y)[0]).sum())


class _Bend(NamedTuple):
    """The square and cubic terms of the replies in the signal."""

    p_value: float = 1.0
    size: float = 0.0  # over the signal's deviation
    shortening: float = 0.0  # see `Findings`


def _bend(signals: Floats, replies: Floats, sources: Ints) -> _Bend:
    if not (size := signals.std()):
        return _Bend()
    x = (signals - signals.mean()) / size
    members = sources[:, None] == np.unique(sources)
    lines = np.column_stack([members, members * x[:, None]])
    terms = np.column_stack([replies, x**2, x**3])
    terms -= lines @ np.linalg.lstsq(lines, terms)[0]
    residuals, powers = terms[:, 0], terms[:, 1:]
    if np.abs(powers).max() < 1e-6:  # the signal takes only two values
        return _Bend()
    reach = 4 * np.median(np.abs(residuals))  # so that no few replies decide
    residuals = np.clip(residuals, -reach, reach)
    inverse = np.linalg.pinv(powers)
    bend, cubic = powers @ (inverse @ residuals), inverse[1] @ residuals
    variance = np.var(residuals - bend) + (1e-6 * size) ** 2
    is_suspect = -cubic > _SUSPECT * np.sqrt(variance) * np.linalg.norm(inverse[1])
    return _Bend(
        p_value=float(chdtrc(2, bend @ bend / variance)),
        size=float(bend.std() / size),
        shortening=float(-cubic * np.mean(x**4) / size) if is_suspect else 0.0,
    )
