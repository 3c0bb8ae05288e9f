"""Teicher's peeling, from a density: where one component is left, its logarithm is a parabola."""

from collections.abc import Callable

import numpy as np

from unmix.errors import InputError
from unmix.mixtures.mixture import Mixture
from unmix.moments.estimate import INEXACT, Estimate
from unmix.moments.standardised import Components
from unmix.numerics.arrays import Floats

Density = Callable[[Floats], Floats]

_GRID = 8193
_FAINTEST = 1e-290  # below this a float starts to lose digits
_STRIDES = [2**power for power in range(10)]
_TOLERANCE = 1e-3


def peel_density(density: Density, n_components: int, within: Floats | None) -> Estimate:
    """Take off the component that shows most clearly, subtract it, and repeat."""
    x = np.linspace(*_support(density, within), _GRID)
    heights = density(x)
    rest = heights
    peeled: list[tuple[float, float, float]] = []
    while len(peeled) < n_components and (clearest := _clearest(x, rest, heights)) is not None:
        peeled.append(clearest)
        weight, mean, variance = clearest
        rest = rest - weight * Mixture([1.0], [mean], [variance]).pdf(x)
    if not peeled:
        raise InputError("The density has no Gaussian tail to peel: its logarithm is no parabola.")
    weights, means, variances = np.transpose(peeled)
    mixture = Mixture(*Components(weights / weights.sum(), means, variances).padded(n_components))
    estimate = Estimate(mixture.sorted()).showing_only(len(peeled))
    if (error := np.abs(rest).sum() / heights.sum()) > _TOLERANCE:
        note = f"The peeled components miss {error:.1%} of the density's area."
        return estimate.doubting(INEXACT, note)
    return estimate


def _support(density: Density, within: Floats | None) -> tuple[float, float]:
    """Return the interval on which the density has not underflowed."""
    if within is None:
        sizes = np.geomspace(1e-30, 1e30, 200_001)
        x = np.r_[-sizes[::-1], 0, sizes]
    else:
        x = np.linspace(within[0], within[1], 200_001)
    seen = np.flatnonzero(density(x) > _FAINTEST)
    if not len(seen):
        raise InputError("The density is zero wherever it was tried. Say where it is with within=.")
    return x[max(seen[0] - 1, 0)], x[min(seen[-1] + 1, len(x) - 1)]


def _clearest(x: Floats, rest: Floats, heights: Floats) -> tuple[float, float, float] | None:
    """Read a weight, mean and variance where the log of the rest is most nearly a parabola.

    Far out, the rest is only the error of earlier peels, so each later one is read nearer in.
    """
    least_doubt, clearest = np.inf, None
    with np.errstate(all="ignore"):  # where nothing is left the logarithm is NaN, and passed over
        logs = np.log(np.where(rest > np.maximum(_FAINTEST, 1e-12 * heights), rest, np.nan))
        for stride in _STRIDES:
            step, at = stride * (x[1] - x[0]), slice(stride, -stride)
            below, above = logs[: -2 * stride], logs[2 * stride :]
            variances = -(step**2) / (below - 2 * logs[at] + above)
            offsets = variances * (above - below) / (2 * step)
            log_weights = (
                logs[at] + np.log(2 * np.pi * variances) / 2 + offsets**2 / (2 * variances)
            )
            # Five readings a stride apart must agree, which chance alone will hardly bring about.
            readings = np.lib.stride_tricks.sliding_window_view(
                np.array([log_weights, x[at] + offsets, np.log(variances)]), 4 * stride + 1, axis=1
            )[..., ::stride]
            spreads = np.ptp(readings, axis=2)
            doubts = spreads[0] + spreads[1] / np.exp(readings[2, :, 2] / 2) + spreads[2]
            is_real = readings[0, :, 2] > np.log(1e-6 * heights.sum() * (x[1] - x[0]))
            doubts = np.where(is_real & np.isfinite(doubts), doubts, np.inf)
            if doubts.min() < least_doubt:
                least_doubt = doubts.min()
                log_weight, mean, log_variance = readings[:, doubts.argmin(), 2]
                clearest = np.exp(log_weight), mean, np.exp(log_variance)
    return clearest
