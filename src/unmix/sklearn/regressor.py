"""`unmix.regress` as a scikit-learn regressor."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from unmix.numerics.arrays import Floats, Ints
from unmix.sklearn.conventions import FIT_CHECKS, new_rows, seed_of, warn_of_decisions, with_names
from unmix.verbs.regress import regress


class MixtureRegressor(RegressorMixin, BaseEstimator):
    """A mixture of regressions.

    `predict` gives the mixture's mean and `score` its R², as for any regressor. Neither rewards
    telling the laws apart: to choose among models, score with `log_likelihood`. A row with a
    NaN in X is set aside by `fit`, with a warning, and is predicted as NaN.

    Parameters
    ----------
    n_components : int, range or None
        Chosen by BIC if left open.
    sparse : bool or "auto"
        "auto" is sparse when the rows are too few to determine every coefficient.
    family, criterion, shared, random, censored, noise, outliers
        As for `unmix.regress`. `fit` and the other methods take each row's `subjects`, `gate`,
        `offset` and `trials`.
    fit_intercept : bool
    random_state : int, RandomState or None
        None fits with seed 0.

    Attributes
    ----------
    weights_, coef_, intercept_, sigma_ : arrays of shapes (k,), (k, p), (k,) and (k,)
    n_components_ : int
    result_ : RegressionFit
        With the status, notes, rows set aside and rival maxima, but not the data.
    """

    def __init__(
        self,
        n_components: Any = None,
        *,
        sparse: bool | str = "auto",
        fit_intercept: bool = True,
        noise: str = "separate",
        outliers: str = "aside",
        family: str | None = None,
        criterion: str | None = None,
        shared: Any = None,
        random: Any = None,
        censored: tuple[float | None, float | None] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.sparse = sparse
        self.fit_intercept = fit_intercept
        self.noise = noise
        self.outliers = outliers
        self.family = family
        self.criterion = criterion
        self.shared = shared
        self.random = random
        self.censored = censored
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        subjects: Any = None,
        gate: Any = None,
        offset: Any = None,
        trials: Any = None,
    ) -> Self:
        """Fit the rows, each counted `sample_weight` times."""
        X, y = validate_data(self, X, y, y_numeric=True, **FIT_CHECKS)
        is_wide = len(X) < X.shape[1] + 3  # an intercept and a noise level take rows too
        result = regress(
            with_names(self, X),
            y,
            self.n_components,
            sparse=is_wide if self.sparse == "auto" else bool(self.sparse),
            intercept=self.fit_intercept,
            noise=self.noise,
            sample_weight=sample_weight,
            rng=seed_of(self.random_state),
            outliers=self.outliers,
            family=self.family,
            criterion=self.criterion,
            shared=self.shared,
            random=self.random,
            censored=self.censored,
            subjects=subjects,
            gate=gate,
            offset=offset,
            trials=trials,
        )
        self.result_, self.n_components_ = result._without_data(), result.n_components
        self.weights_, self.sigma_ = result.weights, result.sigma
        self.coef_, self.intercept_ = result.coef, result.intercept
        warn_of_decisions(result)
        return self

    def predict(self, X: ArrayLike, **beside: Any) -> Floats:
        """Return the mean response: the laws' predictions, averaged by weight."""
        rows = self._rows(X)
        return self.result_.predict(rows, **beside)

    def predict_components(self, X: ArrayLike, **beside: Any) -> Floats:
        """Return each law's prediction, of shape (n, k)."""
        rows = self._rows(X)
        return self.result_.predict_components(rows, **beside)

    def memberships(self, X: ArrayLike, y: ArrayLike, **beside: Any) -> Floats:
        """Return each row's probability of each law, given its response."""
        rows = self._rows(X)
        return self.result_.predict_proba(rows, y, **beside)

    def predict_labels(self, X: ArrayLike, y: ArrayLike, **beside: Any) -> Ints:
        """Return each row's most probable law, given its response."""
        rows = self._rows(X)
        return self.result_.predict_labels(rows, y, **beside)

    def log_likelihood(self, X: ArrayLike, y: ArrayLike, **beside: Any) -> float:
        """Return the mean log-density.

        Use it as ``scoring=MixtureRegressor.log_likelihood``, also for a Pipeline that ends in one.
        """
        if isinstance(self, Pipeline):  # a scorer is given whichever estimator is being tuned
            transformed = self[:-1].transform(X) if len(self) > 1 else X
            return MixtureRegressor.log_likelihood(self[-1], transformed, y, **beside)
        rows = self._rows(X)
        return self.result_.score(rows, y, **beside)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return new_rows(self, X)
