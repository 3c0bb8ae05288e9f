"""How many observations a mixture needs."""

from dataclasses import dataclass

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.results.base import Result

_COMPONENTS_SHOWN = 25


@dataclass(frozen=True, repr=False, eq=False)
class SamplePlan(Result):
    """The sample size that reaches a precision, by the Cramér-Rao bound.

    Attributes
    ----------
    n_samples : int
    level : float
        The confidence level of the margins.
    margins : dict of ndarray
        Half the width of each "weight", "mean" and "sd" interval at that size.
    limiting : str
        The parameter that needs the most observations.
    regime : str
        Hardt and Price's regime for the pair of components that is hardest to tell apart:
        "separated", "overlapping means", "variances only" or "single Gaussian".
    """

    n_samples: int
    level: float
    margins: dict[str, Floats]
    limiting: str
    regime: str
    status: str
    notes: tuple[str, ...] = ()

    _kind = "sample-plan"

    def summary(self) -> str:
        lines = [
            f"{self.n_samples:,} observations, set by {self.limiting}. Regime: {self.regime}.",
            "",
            f"{self.level * 100:g}% margins at that size"
            + (", for the worst column" if self.margins["mean"].shape[1] > 1 else ""),
            "component" + "".join(f"{name:>12}" for name in self.margins),
        ]
        by_component = [*zip(*self.margins.values(), strict=True)]
        for component, margins in enumerate(by_component[:_COMPONENTS_SHOWN]):
            cells = "".join(f"{f'±{np.max(margin):.3g}':>12}" for margin in margins)
            lines.append(f"{component:>9}{cells}")
        if (hidden := len(by_component) - _COMPONENTS_SHOWN) > 0:
            lines.append(f"({hidden:,} more are in `margins`)")
        return "\n".join([*lines, "", *self.notes])
