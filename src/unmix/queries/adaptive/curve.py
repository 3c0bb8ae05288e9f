"""The curve along which replies saturate, and its fit to a signal that is known up to scale."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from unmix.numerics.arrays import Floats

_LEAST_SLOPE = 0.5  # where the curve is flatter, its inverse would magnify the noise
_CLEARANCE = 3.0  # noise deviations from a plateau, within which a reply may belong to it
_SHARPNESS_SD = 0.5  # of the prior on its logarithm
_FARTHEST = 1e3  # a plateau, in deviations of the replies


class Curve(NamedTuple):
    """A response of slope 1 at ``centre``, which levels off ``depth`` below and ``height`` above.

    On either side it is ``tanh(t ** sharpness) ** (1 / sharpness)``. A sharpness of 1 gives the
    logistic curve, a half bends at once as Michaelis and Menten's does, and a large one clips.
    """

    centre: float
    depth: float
    height: float
    sharpness: float
    noise: float = 0.0  # of the replies about the curve
    scale_error: float = 0.0  # the relative standard error of the signal's scale

    def replies(self, signals: Floats) -> Floats:
        """Return the mean reply to each signal."""
        reach = np.where(signals < self.centre, -self.depth, self.height)
        shares = np.clip((signals - self.centre) / reach, 1e-12, 1e3)
        return self.centre + reach * np.tanh(shares**self.sharpness) ** (1 / self.sharpness)

    def signals(self, replies: Floats) -> Floats:
        """Return the signal behind each reply, which must lie within `readable`."""
        reach = np.where(replies < self.centre, -self.depth, self.height)
        shares = (replies - self.centre) / reach
        return self.centre + reach * np.arctanh(shares**self.sharpness) ** (1 / self.sharpness)

    def readable(self) -> tuple[float, float]:
        """Return the range of the replies that say how large the signal is."""
        signals = np.linspace(0, 2, 201)
        shares = Curve(0.0, 1.0, 1.0, self.sharpness).replies(signals)
        steep = shares[np.argmax(np.diff(shares) < _LEAST_SLOPE * signals[1])]
        reaches = np.array([self.depth, self.height])
        below, above = np.clip(reaches - _CLEARANCE * self.noise, reaches / 4, reaches * steep)
        return self.centre - below, self.centre + above

    def has_linear_range(self, replies: Floats, at_rest: float) -> bool:
        """Whether the curve is steep for small queries, or its steepest part is among the replies.

        Replies that grow ever faster look like the foot of a curve whose middle is never reached.
        """
        low, high = self.readable()
        first, last = np.quantile(replies, [0.1, 0.9])
        return bool(low < at_rest < high or first < self.centre < last)


def fit_curve(signals: Floats, replies: Floats) -> Curve:
    """Return the curve through replies, given signals whose own offset and scale are ignored."""
    middle, size = float(np.median(replies)), float(replies.std())
    x, y = (signals - np.median(signals)) / signals.std(), (replies - middle) / size
    # Neighbours in signal differ by noise alone, whatever the curve.
    noise = max(float(np.median(np.abs(np.diff(y[np.argsort(x)])))) / 0.954, 1e-3)

    def misfits(theta: Floats) -> Floats:
        slope, offset, centre, below, above, log_sharpness = theta
        curve = Curve(centre, 1 / below, 1 / above, np.exp(log_sharpness))
        residuals = (y - curve.replies(offset + slope * x)) / noise
        return np.append(residuals, [centre, log_sharpness / _SHARPNESS_SD, below, above])

    lowest = [0.1, -np.inf, y.min(), 1 / _FARTHEST, 1 / _FARTHEST, np.log(0.5)]
    highest = [np.inf, np.inf, y.max(), np.inf, np.inf, np.log(15)]
    start = [1.2, 0.0, 0.0, 0.4, 0.4, 0.0]
    fit = least_squares(
        misfits, start, bounds=(lowest, highest), loss="huber", f_scale=2, ftol=1e-5, max_nfev=40
    )
    slope, _, centre, below, above, log_sharpness = fit.x
    return Curve(
        centre=middle + size * centre,
        depth=size / below,
        height=size / above,
        sharpness=float(np.exp(log_sharpness)),
        noise=size * noise,
        scale_error=float(np.sqrt(np.linalg.pinv(fit.jac.T @ fit.jac)[0, 0]) / slope),
    )
