"""`unmix.fit` as a scikit-learn estimator, for any family."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from unmix.numerics.arrays import Floats, Ints
from unmix.sklearn.conventions import (
    in_one_order,
    new_table,
    seed_of,
    table_to_fit,
    warn_of_decisions,
)
from unmix.verbs.fit import fit


class MixtureModel(DensityMixin, BaseEstimator):
    """A mixture of any family. Whatever is left open is chosen from the data.

    NaN is a missing value, and a data frame may have columns of text or categories.

    Parameters
    ----------
    n_components : int, range or None
    family, covariance, criterion, trials, outliers
        As for `unmix.fit`.
    random_state : int, RandomState or None
        None fits with seed 0.

    Attributes
    ----------
    n_components_ : int
    family_ : str, or dict by column
    weights_, means_, covariances_ : arrays of shapes (k,), (k, d) and (k, d, d)
        The moments are those of the numeric columns that the fit used.
    result_ : MixtureFit
        With the parameters, status, notes and models tried, but not the data.
    """

    def __init__(
        self,
        n_components: Any = None,
        *,
        family: Any = None,
        covariance: Any = None,
        criterion: str | None = None,
        trials: int | None = None,
        outliers: str = "aside",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.family = family
        self.covariance = covariance
        self.criterion = criterion
        self.trials = trials
        self.outliers = outliers
        self.random_state = random_state

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the rows of X, each counted `sample_weight` times."""
        table, sample_weight, _ = in_one_order(table_to_fit(self, X), sample_weight)
        result = fit(
            table,
            self.n_components,
            family=self.family,
            covariance=self.covariance,
            criterion=self.criterion,
            trials=self.trials,
            sample_weight=sample_weight,
            outliers=self.outliers,
            rng=seed_of(self.random_state),
        )
        self.result_ = result._without_data()
        self.n_components_, self.family_ = result.n_components, result.family
        self.weights_, self.means_ = result.weights, result.means
        self.covariances_ = result.covariances
        warn_of_decisions(result)
        return self

    def fit_predict(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Ints:
        """Fit, and return each row's most probable component."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any, *, flag_outliers: bool = False) -> Ints:
        """Return each row's most probable component, or if asked -1 for an outlier."""
        rows = new_table(self, X)
        return self.result_.predict(rows, flag_outliers=flag_outliers)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each component."""
        rows = new_table(self, X)
        return self.result_.predict_proba(rows)

    def score_samples(self, X: Any) -> Floats:
        """Return each row's log-density."""
        rows = new_table(self, X)
        return self.result_.score_samples(rows)

    def score(self, X: Any, y: None = None) -> float:
        """Return the rows' mean log-density."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """Return the BIC on X, without rows like those that the fit set aside."""
        scores = self._modelled_scores(X)
        return float(self.result_.n_parameters * np.log(len(scores)) - 2 * scores.sum())

    def aic(self, X: Any) -> float:
        """Return the AIC on X, without rows like those that the fit set aside."""
        return float(-2 * self._modelled_scores(X).sum() + 2 * self.result_.n_parameters)

    def sample(self, n_samples: int = 1) -> tuple[Any, Ints]:
        """Return new rows, and the component of each."""
        check_is_fitted(self)
        rng = None if self.random_state is None else seed_of(self.random_state)
        rows, labels = self.result_.sample(n_samples, rng, return_labels=True)
        return rows[:, None] if rows.ndim == 1 else rows, labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _modelled_scores(self, X: Any) -> Floats:
        scores = self.score_samples(X)
        has_outliers = len(self.result_.set_aside)
        return scores[self.predict(X, flag_outliers=True) >= 0] if has_outliers else scores
