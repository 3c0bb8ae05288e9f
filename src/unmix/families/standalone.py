"""The density, quantiles and samples of any fitted mixture that is no plain `Mixture`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import check_count, check_rng
from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.families.measured import MeasuredModel
from unmix.limits import MAX_SAMPLE_VALUES
from unmix.mixtures.conditioning import find_columns
from unmix.mixtures.parameters import check_points, check_shares
from unmix.numerics.arrays import Floats, Seed
from unmix.storage.plain import unsaved

_HALVINGS = 100


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StandaloneModel(MeasuredModel):
    """A model that is itself what a fit gives as its `mixture`."""

    names: tuple[str, ...] | None = unsaved(default=None)  # of the columns

    shown = ("weights", "means", "covariances")

    @property
    def mixture(self) -> Self:
        return self

    @property
    def n_features(self) -> int:
        return self.sds.shape[1]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StandaloneModel) or repr(self) != repr(other):  # it has the family
            return False
        own, others = self.arrays(), other.arrays()
        return (
            self.degrees_of_freedom == other.degrees_of_freedom
            and np.array_equal(self.weights, other.weights)
            and all(np.array_equal(own[name], others.get(name, ())) for name in own)
        )

    def logpdf(self, x: ArrayLike) -> Floats:
        """Return the log-density, or for whole numbers the log-probability.

        In one column x is any array. In more, its last axis runs over the columns.
        """
        points, shape = check_points(x, self.n_features)
        rows = Observations(points)
        logs = np.where(rows.are_missing(), np.nan, self.log_density(rows))
        return logs.reshape(shape)[()]

    def pdf(self, x: ArrayLike) -> Floats:
        """Return the density, or for whole numbers the probability."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        """Return the share of a mixture of one column that lies at or below each value."""
        points, shape = check_points(x, 1)
        shares = self._only_column().cdf(points) @ self.weights
        return np.minimum(shares, 1.0).reshape(shape)[()]

    def ppf(self, q: ArrayLike) -> Floats:
        """Return the quantiles: the least values at which `cdf` reaches q."""
        shares, marginal = check_shares(q), self._only_column()
        own = marginal.ppf(shares[..., None])  # the mixture's lies among the components'
        low, high = own.min(axis=-1) - self.is_discrete, own.max(axis=-1)
        for _ in range(_HALVINGS):
            middle = np.ceil((low + high) / 2) if self.is_discrete else (low + high) / 2
            is_reached = marginal.cdf(middle[..., None]) @ self.weights >= shares
            low, high = np.where(is_reached, low, middle), np.where(is_reached, middle, high)
        return np.maximum(high, marginal.ppf(0.0).min() + self.is_discrete)[()] + 0.0

    def sample(self, n_samples: int = 1, rng: Seed = None, *, return_labels: bool = False) -> Any:
        """Return independent draws, and if asked the component that each came from."""
        d = self.n_features
        n_samples = check_count("n_samples", n_samples, least=0, most=MAX_SAMPLE_VALUES // d)
        values, labels = self.draw(n_samples, None, check_rng(rng))
        values = values[:, 0] if d == 1 else values
        return (values, labels) if return_labels else values

    def marginal(self, columns: Any) -> Any:
        """Return the mixture of one column or of several, given by name or by number from 0."""
        wanted = [columns] if np.isscalar(columns) else columns
        return self._of_columns(find_columns(wanted, self.names, self.n_features))

    def named(self, names: tuple[str, ...] | None) -> Self:
        """Return the mixture with names for its columns."""
        return replace(self, names=names)

    def _of_columns(self, columns: list[int]) -> Any:
        return self

    def _only_column(self) -> Any:
        if (d := self.n_features) > 1:
            raise InputError(
                f"This is for a mixture of one column, not {d}. Choose one with .marginal(column)."
            )
        return self.in_column()
