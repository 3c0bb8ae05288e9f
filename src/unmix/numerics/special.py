"""Special functions of a number or of a pack, written so that no two large terms cancel."""

import math
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.polynomial import Chebyshev, Polynomial

from unmix.numerics import elementary  # noqa: F401  (it teaches `math` about packs)
from unmix.numerics.kernel import INNER_OPTIONS, inline
from unmix.numerics.packs import if_less, is_pack

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_ASYMPTOTIC = 10  # from which Stirling's series are exact to about 1e-13


def where_less(left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return ``then if left < right else otherwise``, lane by lane if `left` is a pack."""
    return then if left < right else otherwise


@overload(where_less, strict=False, jit_options={**INNER_OPTIONS, "forceinline": True})
def _where_less(left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    if is_pack(left):
        return lambda left, right, then, otherwise: if_less(left, right, then, otherwise)
    return where_less


@inline
def log1p(x: Any) -> Any:
    """Return log(1 + x), with all its digits when x is tiny."""
    series = x * (1 - x * (1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5 - x / 6)))))
    return where_less(math.fabs(x), 5e-3, series, math.log(1 + x))


@inline
def stirling_error(x: Any) -> Any:
    """Return lgamma(x) less Stirling's (x - 1/2) log x - x + log(2 pi) / 2."""
    square = 1 / (x * x)
    series = 1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square / 1188)))
    direct = math.lgamma(x) - (x - 0.5) * math.log(x) + x - LOG_ROOT_TWO_PI
    return where_less(x, _ASYMPTOTIC, direct, series / x)


@inline
def digamma_error(x: Any) -> Any:
    """Return log(x) - digamma(x)."""
    raised = where_less(x, _ASYMPTOTIC, x + _ASYMPTOTIC, x)
    steps = math.log(x / raised)
    for step in range(_ASYMPTOTIC):
        steps += 1 / (x + step)
    square = 1 / (raised * raised)
    series = 1 / 12 - square * (1 / 120 - square * (1 / 252 - square * (1 / 240 - square / 132)))
    return where_less(x, _ASYMPTOTIC, steps, 0.0) + 0.5 / raised + square * series


@inline
def trigamma_error(x: float) -> float:
    """Return trigamma(x) - 1 / x, to about seven digits."""
    return (digamma_error(x * (1 - 1e-4)) - digamma_error(x * (1 + 1e-4))) / (2e-4 * x)


def _scaled_tail(place: float) -> float:
    """Return exp(z² / 2) P(Z > z) / t, where t = 3 / (3 + z) and the place is 2 t - 1."""
    t = (place + 1) / 2
    z = 3 / t - 3
    if z < 8:
        return 0.5 * math.exp(z * z / 2) * math.erfc(z / math.sqrt(2)) / t
    fraction = z  # Laplace's
    for term in range(30, 0, -1):
        fraction = z + term / fraction
    return math.exp(-LOG_ROOT_TWO_PI) / fraction / t


_TAIL = Chebyshev.interpolate(np.vectorize(_scaled_tail), 22)
_TAIL_SERIES = tuple(_TAIL.convert(kind=Polynomial).coef[::-1].tolist())


@inline
def log_normal_cdf(z: Any) -> Any:
    """Return the logarithm of the standard normal distribution function."""
    t = 3 / (3 + math.fabs(z))
    place, series = 2 * t - 1, 0 * t
    for coefficient in _TAIL_SERIES:
        series = series * place + coefficient
    scaled, exponent = t * series, -0.5 * z * z
    above = 1 - scaled * math.exp(exponent)
    return math.log(where_less(z, 0.0, scaled, above)) + where_less(z, 0.0, exponent, 0.0)


@inline
def log_student_peak(degrees: float) -> float:
    """Return the log-density of Student's t at zero."""
    half = 0.5 * degrees
    return math.lgamma(half + 0.5) - math.lgamma(half) - 0.5 * math.log(degrees * math.pi)


@inline
def log_student_cdf(t: Any, degrees: float) -> Any:
    """Return the logarithm of Student's distribution function.

    It is the incomplete beta function's continued fraction (DLMF 8.17.22), for the share between
    -t and t where t is small and for the share outside them where it is large.
    """
    square, half = t * t, 0.5 * degrees
    switch, outer = 3 * degrees / (degrees + 2), degrees / (degrees + square)
    x, fraction = where_less(square, switch, square * outer / degrees, outer), 1 + 0 * t
    for term in range(int(14 + 2.5 * math.sqrt(degrees)), 0, -1):
        inner_even, inner_odd = _beta_terms(0.5, half, term)
        outer_even, outer_odd = _beta_terms(half, 0.5, term)
        even = x * where_less(square, switch, inner_even, outer_even)
        odd = x * where_less(square, switch, inner_odd, outer_odd)
        fraction = 1 + odd * fraction / (fraction + even)
    log_density = log_student_peak(degrees) + (half + 0.5) * math.log(outer)
    ratio = math.fabs(t) / fraction
    between = ratio * math.exp(log_density)
    below = where_less(square, switch, 0.5 - between, ratio / degrees)
    above = where_less(square, switch, 0.5 + between, 1 - between / degrees)
    log_unit = where_less(t, -math.sqrt(switch), log_density, 0.0)
    return math.log(where_less(t, 0.0, below, above)) + log_unit


@inline
def _beta_terms(a: float, b: float, m: int) -> tuple[float, float]:
    """Return the fraction's numerators 2m and 2m - 1, divided by its argument."""
    even = m * (b - m) / ((a + 2 * m - 1) * (a + 2 * m))
    return even, -(a + m - 1) * (a + b + m - 1) / ((a + 2 * m - 2) * (a + 2 * m - 1))
