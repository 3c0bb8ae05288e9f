"""A model with changes that may explain what would otherwise pass for further laws."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations, Recording
from unmix.data.specification import INTERCEPT
from unmix.families.regression.fitted import FittedLaws
from unmix.families.regression.rounding import Coarseness
from unmix.numerics.arrays import Floats

OfPredictors = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Changed:
    """The user's model, with further terms, other noise or random effects."""

    family: Any
    words: tuple[str, ...] = ()  # one for each change
    added: tuple[OfPredictors, ...] = ()  # each gives columns
    log_scale: OfPredictors | None = None  # of each row's noise, which averages zero
    n_outside: int = 0  # the parameters of that
    charge: float = 0.0  # in BIC, for having picked each change among others

    def changed(self, word: str, n_choices: int = 1, **fields: Any) -> Self:
        charge = self.charge + 2 * np.log(n_choices)
        return replace(self, words=(*self.words, word), charge=charge, **fields)

    def with_family(self, word: str, **fields: Any) -> Self:
        return self.changed(word, family=replace(self.family, **fields))

    def design(self, x: Floats) -> Floats:
        return np.hstack([x, *(columns(x) for columns in self.added)])

    def as_fitted(self, rows: Observations) -> tuple[Observations, Any, float]:
        """Return the rows and the family to fit, and what to add to their log-likelihood.

        Each row is divided by the scale of its noise, and so the intercept becomes a last column.
        """
        x = self.design(rows.x)
        if self.log_scale is None:
            return replace(rows, predictors=x), self.family, 0.0
        log_scales, (low, high) = self.log_scale(rows.x), rows.censoring
        factors = np.exp(-log_scales)[:, None]
        limits = np.column_stack([low + 0 * log_scales, high + 0 * log_scales]) * factors
        scaled = replace(
            rows,
            values=rows.values * factors,
            predictors=np.column_stack([x, np.ones(len(x))]) * factors,
            offsets=None if rows.offsets is None else rows.offsets * factors[:, 0],
            limits=None if rows.is_exact else limits,
            recording=Recording(),
        )
        last, family = x.shape[1], self.family
        family = replace(
            family,
            intercept=False,
            least_step=Coarseness.of(rows).step * factors.max(),  # no row is finer than that
            unused=family.unused if family.intercept else (*family.unused, last),
            random=tuple(last if column == INTERCEPT else column for column in family.random),
        )
        is_exact = (rows.y > low) & (rows.y < high)
        return scaled, family, -float((rows.frequencies * is_exact) @ log_scales)

    def start_from(self, laws: FittedLaws, earlier: "Changed", width: int) -> FittedLaws:
        """Return an earlier model's laws as a start, for rows with so many columns as fitted."""
        coef, intercept = laws.coef, laws.intercept
        if earlier.log_scale is not None:
            coef, intercept = coef[:, :-1], coef[:, -1]
        padded = np.pad(coef, ((0, 0), (0, width - coef.shape[1])))
        if self.log_scale is not None:
            padded[:, -1], intercept = intercept, 0 * intercept
        return replace(laws, coef=padded, intercept=intercept)
