"""The result of `MixtureFit.goodness_of_fit`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.data.bins import Bins
from unmix.errors import InputError
from unmix.fitting.solution import Solution
from unmix.inference.one_column import LEAST_EXPECTED, join_bins
from unmix.numerics.arrays import Floats
from unmix.results.base import Result
from unmix.results.text import with_notes

_NO_MAXIMUM = (
    "A moment estimate does not minimise the misfit, so this p-value errs on the low side."
)


@dataclass(frozen=True, repr=False, eq=False)
class GoodnessOfFit(Result):
    """Pearson's chi-squared test of a fit to bins.

    Attributes
    ----------
    statistic, p_value : float
    degrees_of_freedom : int
    edges, observed, expected : ndarray
        Of the cells: the bins, with neighbours joined until each expects at least 5.
    residuals : ndarray
        Each cell's (observed - expected) / sqrt(expected).
    status : str
        That of the fit.
    """

    edges: Floats
    observed: Floats
    expected: Floats
    degrees_of_freedom: int
    status: str
    notes: tuple[str, ...] = ()

    _kind = "goodness-of-fit"
    derived = ("statistic", "p_value", "residuals")

    def __post_init__(self) -> None:
        if not np.all(self.expected > 0):  # only in a damaged file
            raise ValueError("a cell expects no values")

    @classmethod
    def of(cls, fit: Solution, bins: Bins | None, window: tuple[float, float]) -> "GoodnessOfFit":
        if not isinstance(bins, Bins):
            raise InputError(
                "The goodness-of-fit test is for a fit to unmix.Bins. A loaded fit needs its "
                "bins again, as the argument."
            )
        if abs(bins.counts.sum() - fit.n_samples) > 1e-6 * fit.n_samples:
            raise InputError(
                f"The bins hold {bins.counts.sum():g} values, but the fit is to {fit.n_samples:g}."
            )
        model: Any = fit.model
        cells = join_bins(model, bins, window)
        if (freedom := len(cells.observed) - 1 - fit.n_parameters) < 1:
            raise InputError(
                f"Joined so each expects {LEAST_EXPECTED:g}, the bins make {len(cells.observed)} "
                f"cells: too few to test a fit with {fit.n_parameters} parameters."
            )
        return cls(*cells, freedom, fit.status, () if fit.estimator is None else (_NO_MAXIMUM,))

    @property
    def residuals(self) -> Floats:
        return (self.observed - self.expected) / np.sqrt(self.expected)

    @property
    def statistic(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.degrees_of_freedom, self.statistic))

    def summary(self) -> str:
        worst = np.abs(self.residuals).argmax()
        lines = [
            f"chi-squared {self.statistic:.2f} on {self.degrees_of_freedom} degrees of freedom, "
            f"p = {self.p_value:.3g}",
            f"the worst of {len(self.observed)} cells is {self.edges[worst]:g} to "
            f"{self.edges[worst + 1]:g}: {self.observed[worst]:,.6g} observed, "
            f"{self.expected[worst]:,.1f} expected",
        ]
        return with_notes(lines, self.notes)
