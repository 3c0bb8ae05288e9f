"""How two one-dimensional mixtures differ."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from unmix.advice import first_few
from unmix.numerics.arrays import Floats
from unmix.results.base import Result


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """The difference f - g of two densities.

    Attributes
    ----------
    crossings : ndarray
        Where f - g changes sign, in order.
    last_sign : float
        The sign of f - g right of the last crossing; 0 if f and g are the same.
    first_differing_moment : int or None
        The lowest order at which the moments differ by more than ``tolerance``, in the standard
        units of the average of f and g.
    total_variation : float
        Half the area between the densities: from 0 (the same) to 1 (no overlap).
    status : str
        "different", or "same" when no crossing stands clear of rounding error.
    """

    crossings: Floats
    last_sign: float
    first_differing_moment: int | None
    tolerance: float
    total_variation: float
    status: str
    notes: tuple[str, ...] = ()

    _kind = "comparison"

    @property
    def witness(self) -> Polynomial:
        """The polynomial P with roots at the crossings and P(x) * (f(x) - g(x)) >= 0 everywhere.

        Its mean is higher under f than under g, so a moment up to its degree must differ.
        """
        if not len(self.crossings):
            return Polynomial([0.0])
        # Powers of x would cancel for crossings far from zero, so those use powers of x - origin.
        middle = float(np.median(self.crossings))
        origin = np.round(middle) if abs(middle) > 100 * np.ptp(self.crossings) > 0 else 0.0
        coefficients = np.poly(self.crossings - origin)[::-1]
        return Polynomial(self.last_sign * coefficients, domain=[origin - 1, origin + 1])

    def summary(self) -> str:
        places = first_few((f"{crossing:.7g}" for crossing in self.crossings), 6)
        lines = [
            f"total variation         {self.total_variation:.4g}",
            f"first differing moment  {self.first_differing_moment or 'none'}",
            f"crossings               {len(self.crossings)}" + (f", at {places}" if places else ""),
        ]
        return "\n".join([*lines, *self.notes])
