"""Gaussian responses of which only an interval is known: their probability, and their draws."""

import math

import numpy as np

from unmix.numerics.kernel import inner


@inner
def normal_mass(low: float, high: float) -> float:
    """Return the probability that a standard normal lies between two limits."""
    if low + high < 0:  # erfc keeps its digits only in the upper tail
        low, high = -high, -low
    return (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2))) / 2


@inner
def truncated_normal(low: float, high: float, rng: np.random.Generator) -> float:
    """Draw a standard normal between two limits, by rejection (Robert 1995)."""
    sign = 1.0
    if low + high < 0:
        sign, low, high = -1.0, -high, -low
    while low < -1:
        value = rng.standard_normal()
        if low <= value <= high:
            return sign * value
    rate = (low + math.hypot(low, 2)) / 2
    reach = -math.expm1(-rate * (high - low))
    while True:
        value = low - math.log1p(-reach * rng.random()) / rate
        if rng.random() < math.exp(-((value - rate) ** 2) / 2):
            return sign * value
