"""Functions of a pack, to about 1e-14. The C library's take one number at a time.

In compiled code, `math`'s functions of the same names stand for them.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import overload

from unmix.numerics.kernel import INNER_OPTIONS, inline
from unmix.numerics.packs import (
    Pack,
    binary_exponent,
    broadcast,
    if_less,
    is_pack,
    power_of_two,
    square_root,
)

_LN2, _SQRT2 = math.log(2), math.sqrt(2)
_ROUNDER = 1.5 * 2.0**52  # adding and removing it rounds to a whole number
_NEGLIGIBLE = -600.0  # products of smaller results would be subnormal, which is slow
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(10, -1, -1))
_EXP_LEADING = 1 / math.factorial(11)
_ATANH_SERIES = tuple(2 / power for power in range(15, 0, -2))


@inline
def exp(x: Pack) -> Pack:
    """Return e ** x, for x up to 700; exactly zero where that is negligible."""
    doublings = (x * (1 / _LN2) + _ROUNDER) - _ROUNDER
    rest = x - doublings * _LN2
    series = broadcast(_EXP_LEADING)
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return if_less(x, _NEGLIGIBLE, 0.0, series * power_of_two(doublings))


@inline
def log(x: Pack) -> Pack:
    """Return the logarithm of positive, finite x."""
    doublings = binary_exponent(x * _SQRT2)
    near_one = x * power_of_two(0.0 - doublings)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    square = ratio * ratio
    series = broadcast(2 / 17)
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return series * ratio + doublings * _LN2


@inline
def lgamma(x: Pack) -> Pack:
    """Return the log-gamma function of positive x, by Stirling's series: at x + 10 if x < 10."""
    small = if_less(x, 10.0, x, 1.0)
    product = small
    for step in range(1, 10):
        product *= small + step
    raised = if_less(x, 10.0, x + 10.0, x)
    square = 1.0 / (raised * raised)
    series = 1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square / 1188)))
    stirling = (raised - 0.5) * log(raised) - raised + 0.5 * math.log(2 * math.pi) + series / raised
    return stirling - log(if_less(x, 10.0, product, 1.0))


def _extend(function: Any, to_packs: Callable[[Pack], Pack]) -> None:
    """Let compiled code call a function of one number on a pack."""
    options: Any = {**INNER_OPTIONS, "forceinline": True}
    overload(function, strict=False, jit_options=options)(
        lambda x: to_packs if is_pack(x) else None
    )


def _power(x: Pack, exponent: Any) -> Callable[..., Pack] | None:
    def whole(x: Pack, exponent: int) -> Pack:
        product = broadcast(1.0)
        for _ in range(abs(exponent)):
            product *= x
        return product if exponent >= 0 else 1.0 / product

    if not is_pack(x):
        return None
    return (
        whole if isinstance(exponent, types.Integer) else lambda x, exponent: exp(exponent * log(x))
    )


_extend(math.exp, lambda x: exp(if_less(x, 700.0, x, 700.0)))
_extend(math.log, lambda x: log(x))
_extend(math.lgamma, lambda x: lgamma(x))
_extend(math.sqrt, lambda x: square_root(x))
_extend(math.fabs, lambda x: if_less(x, 0.0, 0.0 - x, x))
_extend(operator.neg, lambda x: 0.0 - x)
overload(operator.pow, strict=False, jit_options={**INNER_OPTIONS, "forceinline": True})(_power)
