"""The moments of a stream that is never held."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import as_finite, as_floats, check_count
from unmix.errors import InputError
from unmix.limits import MAX_ACCUMULATED_ORDER
from unmix.moments.power_sums import merge, power_sums, shift_moments
from unmix.numerics.arrays import Floats


class MomentAccumulator:
    """Gather the moments of one column, a piece at a time, to hand to `from_moments`.

    Sums are kept about the running mean, so no offset or unit costs any digits. Accumulators
    from different files, threads or machines merge into that of all their data.

    Parameters
    ----------
    order : int
        The highest moment to keep. k free components need 3k and use up to 4k + 2; k with a
        shared variance use 2k.

    Attributes
    ----------
    n_missing : int
        How many NaNs were passed over.
    """

    def __init__(self, order: int = 14) -> None:
        self.order = check_count("order", order, least=2, most=MAX_ACCUMULATED_ORDER)
        self.sums = power_sums(np.empty(0), None, self.order)
        self.n_missing = 0

    def update(self, values: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add values, with frequencies if they have them, and return this accumulator."""
        column = np.atleast_1d(as_floats("values", values))
        if column.size != len(column):
            raise InputError(f"values must be one column, not an array of shape {column.shape}.")
        column = column.reshape(-1)
        weights = None if sample_weight is None else _check_weights(sample_weight, len(column))
        if not (is_finite := np.isfinite(column)).all():
            if len(infinite := np.flatnonzero(np.isinf(column))):
                raise InputError(f"values[{infinite[0]}] is infinite. Nothing was added.")
            column, weights = column[is_finite], None if weights is None else weights[is_finite]
        self.sums = merge([self.sums, power_sums(column, weights, self.order)])
        self.n_missing += len(is_finite) - len(column)
        return self

    def merge(self, other: "MomentAccumulator") -> Self:
        """Add everything that another accumulator has seen, and return this one."""
        if not isinstance(other, MomentAccumulator) or other.order != self.order:
            raise InputError(f"Only a MomentAccumulator of order {self.order} merges with this.")
        self.sums = merge([self.sums, other.sums])
        self.n_missing += other.n_missing
        return self

    def __add__(self, other: "MomentAccumulator") -> Self:
        return copy.copy(self).merge(other)

    @property
    def count(self) -> float:
        """The number of values, or their total weight."""
        return self.sums.count

    @property
    def mean(self) -> float:
        return float(self.moments(1)[0])

    @property
    def variance(self) -> float:
        """The second central moment, which divides by the count."""
        return float(self.moments(2, central=True)[1])

    def moments(self, order: int | None = None, *, central: bool = False) -> Floats:
        """Return the moments M1, ..., M_order, about zero or else about the mean."""
        order = self.order if order is None else check_count("order", order, most=self.order)
        if not self.count:
            raise InputError("The accumulator is empty: call update first.")
        scaled = self.sums.sums[: order + 1] / self.count
        moments = scaled * self.sums.scale ** np.arange(order + 1)
        return shift_moments(moments, -moments[1] if central else self.sums.centre)[1:]

    def __repr__(self) -> str:
        return f"MomentAccumulator(order={self.order}) of {self.count:,.10g} values"


def _check_weights(sample_weight: ArrayLike, length: int) -> Floats:
    weights = as_finite("sample_weight", sample_weight)
    if weights.shape != (length,):
        raise InputError(f"sample_weight must have shape ({length},), not {weights.shape}.")
    if len(negative := np.flatnonzero(weights < 0)):
        raise InputError(f"sample_weight[{negative[0]}] is negative.")
    return weights
