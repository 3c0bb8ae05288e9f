"""What a law must know of its response: a distribution, and a link to its linear predictor."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.families.distributions.distribution import Parameter, Support
from unmix.numerics.arrays import Floats

IDENTITY, LOG, LOGIT = "identity", "log", "logit"
FARTHEST = {IDENTITY: math.inf, LOG: 150.0, LOGIT: 30.0}  # linear predictors that count


@dataclass(frozen=True, kw_only=True)
class Response:
    """A family of `unmix.regress`.

    The first three functions are compiled, and take packs: (y, eta, extra, *shapes). The linear
    predictor is eta. The extra is a row's trials, or the side of its limit if it is censored.
    """

    name: str
    title: str
    link: str
    support: Support
    shapes: tuple[Parameter, ...]  # its parameters but the first, which the link gives
    log_density: Callable[..., Any]
    slopes: Callable[..., Any]  # of the log-density: in eta, and then in each shape
    curvatures: Callable[..., Any]  # about the information on each
    helpers: tuple[Callable[..., Any], ...] = ()  # that those call
    is_even: bool = False  # the curvatures are the same for every row
    spread_power: int = 0  # of the first shape, that is the variance on the link's scale; or 0
    edge: int | None = None  # the shape by which the scale is divided at its steepest edge
    cost: float = 1.0  # as a `Distribution` has it
    first_shapes: Callable[[float, float, float], tuple[float, ...]]  # of mean, variance and skew
    shift: Callable[..., float] = lambda *shapes: 0.0  # from a location to the mean
    scipy: Callable[..., Any]  # the frozen distribution, of (centre, trials, *shapes)

    def centres(self, eta: Floats) -> Floats:
        """Return the inverse of the link: a location, a mean or a probability."""
        if self.link == IDENTITY:
            return eta
        eta = eta.clip(-FARTHEST[self.link], FARTHEST[self.link])
        return np.exp(eta) if self.link == LOG else 1 / (1 + np.exp(-eta))

    def linked(self, y: Floats, trials: Any, padding: float = 0.5) -> Floats:
        """Return responses on the link's scale, with counts moved inwards by the padding."""
        if self.link == LOGIT:
            return np.log((y + padding) / (trials - y + padding))
        return np.log(y + padding * self.support.is_discrete) if self.link == LOG else y
