"""Checks of the arguments that are not tables of data, shared by every verb."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unmix.advice import argument_name
from unmix.errors import InputError
from unmix.limits import MAX_COMPONENTS
from unmix.numerics.arrays import Floats, Seed


def check_count(name: str, value: Any, *, least: int = 1, most: int | None = None) -> int:
    """Return a whole number within its limits."""
    name = argument_name(name)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {value:,}, above the limit of {most:,}.")
    return int(value)


def check_positive(name: str, value: Any, *, or_zero: bool = False) -> float:
    """Return a finite number above zero."""
    is_finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_finite or value < 0 or (value == 0 and not or_zero):
        wanted = "zero or more" if or_zero else "above zero"
        raise InputError(f"{name} must be a finite number, {wanted}, not {value!r}.")
    return float(value)


def check_probability(name: str, value: Any) -> float:
    """Return a number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return one of a few named options."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_rng(rng: Seed) -> np.random.Generator:
    """Return a generator from a seed, a generator, or None for fresh entropy."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a seed of 0 or more or a Generator, not {rng!r}.") from error


def check_component_counts(n_components: Any) -> list[int] | None:
    """Return the numbers of components to try, rising; or None if the choice is left open."""
    if n_components is None:
        return None
    counts = n_components if isinstance(n_components, range | list | tuple | np.ndarray) else None
    if counts is not None and not len(counts[:1]):
        raise InputError(f"{argument_name('n_components')} is empty: give a number or a range.")
    counts = [n_components] if counts is None else counts
    return sorted({check_count("n_components", count, most=MAX_COMPONENTS) for count in counts})


def check_range(name: str, value: Any) -> tuple[float, float]:
    """Return (low, high), where None stands for an open end."""
    if value is None:
        return -math.inf, math.inf
    try:
        low, high = value
        low = float(-math.inf if low is None else low)
        high = float(math.inf if high is None else high)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise InputError(f"{name} must be (low, high), with None for an open end, not {value!r}.")
    return low, high


def as_floats(name: str, values: ArrayLike) -> Floats:
    """Return real numbers as a float64 array, copying only if they are something else."""
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a regular array of numbers: {error}") from error
    raise InputError(f"{name} must be real numbers, not complex ones.")


def as_finite(name: str, values: ArrayLike) -> Floats:
    """Return a float64 copy, with at least one axis, of numbers that are all finite."""
    array = np.array(as_floats(name, values), order="C", ndmin=1)
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name}{place} is {array[tuple(place)]}, but must be finite.")
    return array
