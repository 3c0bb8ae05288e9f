"""The skew-normal and the skew-t in SciPy's form, for quantiles, samples and plots.

SciPy has no skew-t, and its skew-normal integrates the light tail one value at a time.
"""

import math
from typing import Any

import numpy as np
from scipy import special, stats

from unmix.numerics.arrays import Floats

# The tanh-sinh rule on (0, 1), whose nodes crowd towards both ends.
_STEPS = np.arange(-45, 46) / 14
_NODES = special.expit(math.pi * np.sinh(_STEPS))
_WEIGHTS = math.pi * np.cosh(_STEPS) * _NODES * _NODES[::-1] / 14
_HALVINGS, _FARTHEST = 52, 50.0  # on the scale of asinh
_NORMAL = 1e15  # degrees of freedom
_CANCELLED = 1e-4  # of the normal's tail: in less, Owen's formula has lost four digits


class _SkewT(stats.rv_continuous):
    def _argcheck(self, shape: Floats, degrees: Floats) -> Any:
        return np.isfinite(shape) & (degrees > 0)

    def _logpdf(self, z: Floats, shape: Floats, degrees: Floats) -> Floats:
        slant = shape * z * np.sqrt((degrees + 1) / (degrees + z * z))
        return math.log(2) + stats.t.logpdf(z, degrees) + stats.t.logcdf(slant, degrees + 1)

    def _pdf(self, z: Floats, *shapes: Floats) -> Floats:
        return np.exp(self._logpdf(z, *shapes))

    def _cdf(self, z: Floats, shape: Floats, degrees: Any = _NORMAL) -> Floats:
        tail = _tail(z, np.where(z > 0, shape, -shape), degrees)
        return np.where(z > 0, 1 - tail, tail)

    def _sf(self, z: Floats, shape: Floats, degrees: Any = _NORMAL) -> Floats:
        return self._cdf(-z, -shape, degrees)

    def _ppf(self, share: Floats, shape: Floats, degrees: Any = _NORMAL) -> Floats:
        place = np.zeros(np.broadcast(share, shape, degrees).shape)
        for step in _FARTHEST * 0.5 ** np.arange(1, _HALVINGS):
            place += np.where(self._cdf(np.sinh(place), shape, degrees) < share, step, -step)
        return np.sinh(place)

    def _isf(self, share: Floats, shape: Floats, degrees: Any = _NORMAL) -> Floats:
        return -self._ppf(share, -shape, degrees)

    def _rvs(self, shape: Floats, degrees: Any, size: Any = None, random_state: Any = None) -> Any:
        skewed = stats.skewnorm.rvs(shape, size=size, random_state=random_state)
        return skewed / np.sqrt(random_state.chisquare(degrees, size) / degrees)

    def _stats(self, shape: Floats, degrees: Floats) -> tuple[Any, ...]:
        mean = stats.skewnorm.mean(shape) * np.sqrt(degrees / 2) * special.poch(degrees / 2, -0.5)
        return mean, degrees / (degrees - 2) - mean**2, None, None


class _SkewNormal(type(stats.skewnorm)):  # type: ignore[misc]
    _sf, _ppf, _isf = _SkewT._sf, _SkewT._ppf, _SkewT._isf

    def _cdf(self, z: Floats, shape: Floats, degrees: Any = _NORMAL) -> Floats:
        z, outwards = np.broadcast_arrays(z, np.where(z > 0, shape, -shape))
        normal = special.ndtr(-np.abs(z))
        tail = np.array(normal + 2 * special.owens_t(z, outwards))
        is_light = tail < _CANCELLED * normal
        tail[is_light] = _tail(z[is_light], outwards[is_light], degrees)
        return np.where(z > 0, 1 - tail, tail)


def _tail(z: Floats, shape: Floats, degrees: Any) -> Floats:
    """Return the probability above |z|.

    It is twice that of a wedge under a spherical t in the plane, whose radius has a closed form.
    """
    z, shape, degrees = (own[..., None] for own in np.broadcast_arrays(z, shape, degrees))
    total = np.zeros(z.shape[:-1])
    # Angles from the wedge's far edge. Its nearest point, at a right angle, may lie within it.
    right = math.pi / 2
    stretches = (
        (0.0, np.arctan2(1, np.maximum(-shape, 0))),
        (right, right + np.arctan(shape.clip(0))),
    )
    for first, last in stretches:
        sines = np.sin(first + (last - first) * _NODES)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            beyond = np.exp(-degrees / 2 * np.log1p((z / sines) ** 2 / degrees))
        total += np.nan_to_num((last - first) * beyond) @ _WEIGHTS
    return total / math.pi


skew_t = _SkewT(name="skew_t", shapes="shape, degrees")
skew_normal = _SkewNormal(name="skew_normal", shapes="shape")
