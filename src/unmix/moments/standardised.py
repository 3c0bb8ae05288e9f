"""Moments at mean 0 and variance 1, where every method here does its algebra."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unmix.errors import InputError
from unmix.mixtures.gaussian_moments import gaussian_moments
from unmix.mixtures.mixture import Mixture
from unmix.moments.power_sums import PowerSums, add_independent, factorials, shift_moments
from unmix.numerics.arrays import Floats

_ROUNDING = 4 * np.finfo(np.float64).eps
_ASSUMED_REACH = 12.0  # in sds from the mean, when only moments tell where the data lie


class Components(NamedTuple):
    """A one-dimensional mixture that is not yet known to be valid."""

    weights: Floats
    means: Floats
    variances: Floats

    def is_valid(self) -> bool:
        return bool(np.isfinite(self).all() and self.weights.min() > 0 and self.variances.min() > 0)

    def hermite(self, order: int) -> Floats:
        """Return the means of He_0, ..., He_order: the moments, less a unit Gaussian's share."""
        return gaussian_moments(self.means, self.variances - 1, order) @ self.weights

    def padded(self, n_components: int) -> "Components":
        """Return the same distribution with more components, by repeating the heaviest."""
        copies = np.ones(len(self.weights), dtype=np.int64)
        copies[self.weights.argmax()] += n_components - len(copies)
        return Components(*np.repeat([self.weights / copies, *self[1:]], copies, axis=1))


STANDARD_NORMAL = Components(np.ones(1), np.zeros(1), np.ones(1))


@dataclass(frozen=True)
class Standardised:
    """The moments of z = (x - mean) / sd.

    Attributes
    ----------
    moments : the means of z**0, z**1, ...
    count : the sample size. Moments that were handed over count as the sample whose noise
        equals their rounding error.
    is_sample : whether the moments are known to come from a sample.
    reach : the least and greatest z.
    """

    moments: Floats
    mean: float
    sd: float
    count: float
    is_sample: bool
    reach: tuple[float, float]

    @property
    def order(self) -> int:
        return len(self.moments) - 1

    def deconvolved(self, variance: float) -> Floats:
        """Return the moments that are left when Gaussian noise of that variance is taken out."""
        return add_independent(self.moments, gaussian_moments(0.0, -variance, self.order))

    def hermite(self, order: int) -> Floats:
        """Return the means of the Hermite polynomials He_0(z), ..., He_order(z)."""
        return self.deconvolved(1.0)[: order + 1]

    def mismatch(self, components: Components, order: int) -> float:
        """Return the distance to a mixture, in a basis that is orthonormal for a Gaussian."""
        errors = self.hermite(order) - components.hermite(order)
        return float(np.linalg.norm(errors / np.sqrt(factorials(order))))

    def is_matched(self, components: Components, order: int) -> bool:
        """Say whether moments that were handed over are a mixture's own, but for rounding."""
        return not self.is_sample and self.count * self.mismatch(components, order) ** 2 < 100

    def mixture(self, components: Components) -> Mixture:
        """Return components in the data's units and the documented order."""
        weights, means, variances = components
        return Mixture(weights, self.mean + self.sd * means, self.sd**2 * variances).sorted()


def standardise_sums(sums: PowerSums, bin_width: float = 0.0) -> Standardised:
    """Standardise a sample's moments, with Sheppard's correction if it was binned or rounded."""
    if not sums.low < sums.high:
        raise InputError("A mixture needs at least two distinct values.")
    moments = sums.sums / sums.count
    if bin_width:
        moments = add_independent(moments, _undo_rounding(bin_width / sums.scale, len(moments)))
    offset, spread, standard = _standardise(moments)
    if not spread > 0:
        raise InputError(f"Steps of {bin_width:g} are too coarse to show the data's variance.")
    mean, sd = sums.centre + offset * sums.scale, spread * sums.scale
    reach = (sums.low - mean) / sd, (sums.high - mean) / sd
    return Standardised(standard, mean, sd, sums.count, True, reach)


def standardise_raw(raw_moments: Floats) -> Standardised:
    """Standardise M1, M2, ..., refusing those that no distribution has."""
    moments = np.r_[1.0, raw_moments]
    mean, sd, standard = _standardise(moments)
    if not sd > 0:
        raise InputError(
            f"M2 - M1**2 is {moments[2] - mean**2:g}, but a variance must be above zero. Give "
            "the raw moments M1, M2, ..., without M0; central moments start with 0."
        )
    order = len(raw_moments)
    errors = _ROUNDING * shift_moments(np.abs(moments) / sd ** np.arange(order + 1), abs(mean / sd))
    noise = np.max(errors / np.maximum(np.sqrt(factorials(order)), np.abs(standard)))
    if not noise < 1e-3:
        raise InputError(
            f"The mean is {abs(mean / sd):.3g} sds from zero, so rounding has erased the shape "
            f"from M{order}. Give moments about a point near the mean, or use MomentAccumulator."
        )
    for size in range(3, order // 2 + 2):
        matrix = hankel(standard, size)
        lengths = np.sqrt(np.abs(matrix.diagonal())) + _ROUNDING
        if np.linalg.eigvalsh(matrix / np.outer(lengths, lengths))[0] < -size * noise:
            raise InputError(
                f"No distribution has these moments: M{2 * size - 2} is too small for those "
                "before it. They must be raw moments M1, M2, ..., not cumulants."
            )
    return Standardised(standard, mean, sd, noise**-2, False, (-_ASSUMED_REACH, _ASSUMED_REACH))


def hankel(moments: Floats, size: int) -> Floats:
    """Return the matrix whose entry (i, j) is ``moments[i + j]``."""
    return moments[np.add.outer(np.arange(size), np.arange(size))]


def _standardise(moments: Floats) -> tuple[float, float, Floats]:
    """Return the mean, the sd and the standardised moments; NaN if the variance is not positive."""
    central = shift_moments(moments, -moments[1])
    sd = np.sqrt(central[2]) if central[2] > 0 else np.nan
    return float(moments[1]), float(sd), central / sd ** np.arange(len(moments))


def _undo_rounding(width: float, length: int) -> Floats:
    """Return the moments whose addition cancels that of a uniform error of this width."""
    from scipy.special import bernoulli

    orders = np.arange(length)
    return (2.0 ** (1 - orders) - 1) * bernoulli(length - 1) * width**orders
