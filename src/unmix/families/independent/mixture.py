"""A fitted table's distribution, as users get it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import check_count, check_rng
from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.families.gaussian.fitted_shaped import logarithms
from unmix.limits import MAX_SAMPLE_VALUES
from unmix.mixing.fitted import Mixing
from unmix.mixtures.conditioning import condition, find_columns, read_given, updated_weights
from unmix.numerics.arrays import Floats, Seed


@dataclass(frozen=True, eq=False, repr=False)
class TableMixture:
    """A mixture of rows that hold categories, counts and measurements.

    Attributes
    ----------
    names : tuple of str
    weights : array of shape (k,)
    means, covariances : arrays of shapes (k, d) and (k, d, d)
        The components' moments in the d numeric columns.
    probabilities : dict of DataFrame
        For each categorical column, a row for each component and a column for each level.
    """

    model: Any  # a `FittedIndependent`

    names = property(lambda self: self.model.schema.names)
    weights = property(lambda self: self.model.weights)
    means = property(lambda self: self.model.means)
    covariances = property(lambda self: self.model.covariances)
    sds = property(lambda self: self.model.sds)
    n_components = property(lambda self: self.model.n_components)
    n_features = property(lambda self: len(self.names))

    @property
    def mean(self) -> Floats:
        """The whole mixture's, in the numeric columns."""
        return self.weights @ self.means

    @property
    def probabilities(self) -> dict[str, Any]:
        import pandas as pd

        columns, index = (
            self.model.schema.columns,
            pd.RangeIndex(self.n_components, name="component"),
        )
        return {
            columns[a].name: pd.DataFrame(self.model.probabilities(a), index, [*columns[a].levels])
            for a in self.model.schema.items
        }

    def __repr__(self) -> str:
        return f"Mixture of {', '.join(self.names)}: weights={self.weights}"

    def shares(self, column: str | int) -> Any:
        """Return the whole mixture's probability of each level of a categorical column."""
        name = self.names[find_columns([column], self.names, self.n_features)[0]]
        if name not in (tables := self.probabilities):
            raise InputError(f"Column {name!r} is not categorical. Use .marginal({name!r}).")
        return (tables[name].T @ self.weights).rename(name)

    def logpdf(self, x: Any) -> Floats:
        """Return each row's log-probability, times its measurements' density. Gaps drop out."""
        values = self.model.schema.encode([x] if np.isscalar(x) else x)
        logs = self.model.log_density(Observations(values))
        return logs[0] if np.isscalar(x) else logs

    def pdf(self, x: Any) -> Floats:
        """Return the exponential of `logpdf`."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        """Return the share of a mixture of one numeric column that lies at or below each value."""
        return self._only_part("cdf").cdf(x)

    def ppf(self, q: ArrayLike) -> Floats:
        """Return the quantiles of a mixture of one numeric column."""
        return self._only_part("ppf").ppf(q)

    def sample(self, n_samples: int = 1, rng: Seed = None, *, return_labels: bool = False) -> Any:
        """Return a data frame of independent rows, and if asked the component of each."""
        most = MAX_SAMPLE_VALUES // self.n_features
        n_samples = check_count("n_samples", n_samples, least=0, most=most)
        values, labels = self.model.draw(n_samples, None, check_rng(rng))
        frame = self.model.schema.decode(values)
        return (frame, labels) if return_labels else frame

    def marginal(self, columns: Any) -> "TableMixture":
        """Return the mixture of one column or of several, given by name or by number from 0."""
        wanted = [columns] if np.isscalar(columns) else columns
        return TableMixture(
            self.model.of_columns(find_columns(wanted, self.names, self.n_features))
        )

    def given(self, values: Any) -> "TableMixture":
        """Return the mixture of the other columns, for a row that is known to have these values.

        `values` is a dict by column, or one row with None or NaN where it is unknown.
        """
        model, given = self.model, read_given(values, self.names, self.n_features)
        known = model.of_columns([*given])
        row = known.schema.encode(np.array([[*given.values()]], dtype=object))
        weights = updated_weights(self.weights, known.log_densities(Observations(row))[0])
        rest = model.of_columns([a for a in range(self.n_features) if a not in given])
        block = [model.schema.gaussians.index(a) for a in given if a in model.schema.gaussians]
        seen = logarithms(row, known.logs)[0, known.schema.gaussians]
        means, covariances = condition(
            model.gaussian_means, model.gaussian_covariances, block, seen
        )
        return TableMixture(
            replace(
                rest, mixing=Mixing(weights), gaussian_means=means, gaussian_covariances=covariances
            )
        )

    def _only_part(self, purpose: str) -> Any:
        if self.n_features > 1 or not self.model.parts:
            raise InputError(f"{purpose} is for one numeric column. Choose one with .marginal().")
        return self.model.parts[0][1].mixture
