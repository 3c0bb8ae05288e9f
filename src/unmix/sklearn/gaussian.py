"""`unmix.fit` in the place of scikit-learn's GaussianMixture."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn import mixture
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from unmix.data.columns import usable_columns
from unmix.data.points import Points
from unmix.mixtures.density import Density
from unmix.mixtures.mixture import Mixture
from unmix.numerics.arrays import Floats, Ints
from unmix.sklearn import shapes
from unmix.sklearn.conventions import FIT_CHECKS, new_rows, seed_of, warn_of_decisions, with_names
from unmix.verbs.fit import fit

_DEFAULT_REG_COVAR = 1e-6


class GaussianMixture(mixture.GaussianMixture):
    """A Gaussian mixture with scikit-learn's parameters, attributes and methods.

    The fit is `unmix.fit`'s: the best admissible maximum from many starts, run to convergence.
    NaN is a missing value. Only the parameters whose effect differs are described here.

    Parameters
    ----------
    tol, max_iter, n_init, init_params, verbose_interval
        Accepted, and without effect. As an exception, ``max_iter=0`` with `means_init` returns
        that start unfitted.
    reg_covar : float
        At its default it is added only where a covariance would be singular, so that units do not
        matter. Any other value is added to the fitted diagonals.
    weights_init, means_init, precisions_init, warm_start
        Given means add a start to the search, and the components keep their order. Otherwise
        components are in order of their first mean.
    random_state : int, RandomState or None
        None fits with seed 0.
    verbose : int
        Above 0, show a progress bar from the start, and not only once a fit proves long.
    outliers : {"aside", "keep"}
        Whether gross outliers are left out of the fit, with a warning.

    Attributes
    ----------
    result_ : GaussianFit
        With the status, notes, rows set aside and rival maxima, but not the data.
    n_iter_ : int
        1, for the one search. `lower_bounds_` has one entry likewise.
    """

    _parameter_constraints: ClassVar = {
        **mixture.GaussianMixture._parameter_constraints,
        "outliers": [StrOptions({"aside", "keep"})],
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = _DEFAULT_REG_COVAR,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        outliers: str = "aside",
    ) -> None:
        super().__init__(
            n_components,
            covariance_type=covariance_type,
            tol=tol,
            reg_covar=reg_covar,
            max_iter=max_iter,
            n_init=n_init,
            init_params=init_params,
            weights_init=weights_init,
            means_init=means_init,
            precisions_init=precisions_init,
            random_state=random_state,
            warm_start=warm_start,
            verbose=verbose,
            verbose_interval=verbose_interval,
        )
        self.outliers = outliers

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the rows of X, each counted `sample_weight` times."""
        self._validate_params()
        rows = validate_data(self, X, **FIT_CHECKS)
        if len(rows) < self.n_components:
            raise ValueError(
                f"Expected n_samples >= n_components but got n_components = {self.n_components}, "
                f"n_samples = {len(rows)}"
            )
        self._check_parameters(rows, xp=np)
        start = self._start(rows)
        if self.max_iter == 0 and start is not None:
            self._store(start)
            self.converged_, self.n_iter_ = False, 0
            self.lower_bound_, self.lower_bounds_ = -np.inf, []
            return self
        found = self._search(rows, sample_weight, start)
        self._store(found if start is None else _in_order_of(start, found))
        self.converged_, self.n_iter_ = self.result_.status != "not converged", 1
        self.lower_bound_ = self.result_.loglik / self.result_.n_samples
        self.lower_bounds_ = [self.lower_bound_]
        warn_of_decisions(self.result_)
        return self

    def fit_predict(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Ints:
        """Fit, and return each row's most probable component."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: ArrayLike, *, flag_outliers: bool = False) -> Ints:
        """Return each row's most probable component, or if asked -1 for an outlier."""
        density, rows = self._density(), new_rows(self, X)
        labels = density.labels(rows)
        if flag_outliers:
            check_is_fitted(self, "result_")
            labels[self.result_.predict(rows, flag_outliers=True) < 0] = -1
        return labels

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each row's probability of each component."""
        return self._density().memberships(new_rows(self, X))

    def score_samples(self, X: ArrayLike) -> Floats:
        """Return each row's log-density."""
        density, rows = self._density(), new_rows(self, X)
        scores = density.log_density(rows)
        if hasattr(self, "result_") and density is self._stored[1]:  # no attribute was set by hand
            scores -= self.result_.columns.penalties(rows)
        return scores

    def bic(self, X: ArrayLike) -> float:
        """Return the BIC on X, without rows like those that the fit set aside."""
        scores = self._modelled_scores(X)
        return float(self._n_parameters() * np.log(len(scores)) - 2 * scores.sum())

    def aic(self, X: ArrayLike) -> float:
        """Return the AIC on X, without rows like those that the fit set aside."""
        return float(-2 * self._modelled_scores(X).sum() + 2 * self._n_parameters())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.array_api_support = True, False
        return tags

    def _density(self) -> Density:
        """Follows the public attributes, which scikit-learn's users are used to setting."""
        if hasattr(self, "_stored") and self._stored[0] == self._fingerprint():
            return self._stored[1]
        check_is_fitted(self)
        weights, means = np.array(self.weights_, float), np.array(self.means_, float)
        covariances = shapes.expand(self.covariances_, self.covariance_type, *means.shape)
        return Density(weights, means, covariances.copy())

    def _fingerprint(self) -> list[bytes]:
        return [
            np.asarray(own).tobytes() for own in (self.weights_, self.means_, self.covariances_)
        ]

    def _modelled_scores(self, X: ArrayLike) -> Floats:
        scores = self.score_samples(X)
        if hasattr(self, "result_") and len(self.result_.set_aside):
            return scores[self.result_.predict(new_rows(self, X), flag_outliers=True) >= 0]
        return scores

    def _start(self, rows: Floats) -> Mixture | None:
        k, d = self.n_components, rows.shape[1]
        if self.warm_start and np.shape(getattr(self, "means_", ())) == (k, d):
            last = self._density()
            return Mixture(last.weights, last.means, last.covariances)
        if self.means_init is None:
            return None
        if self.precisions_init is None:
            variances = np.nanvar(rows, axis=0) / k
            covariances = np.tile(np.diag(np.where(variances > 0, variances, 1)), (k, 1, 1))
        else:
            inverses = shapes.expand(self.precisions_init, self.covariance_type, k, d)
            covariances = np.linalg.inv(inverses)
        weights = np.full(k, 1 / k) if self.weights_init is None else self.weights_init
        return Mixture(weights, self.means_init, covariances)

    def _search(self, rows: Floats, weights: ArrayLike | None, start: Mixture | None) -> Mixture:
        n, d = rows.shape
        is_wide = n <= d and self.covariance_type in ("full", "tied")
        result = fit(
            with_names(self, rows),
            self.n_components,
            covariance="diag" if is_wide else self.covariance_type,
            sample_weight=weights,
            rng=seed_of(self.random_state),
            init=start and start.marginal(usable_columns(Points(rows, None))[0]),
            outliers=self.outliers,
            progress=True if self.verbose else None,
        )
        self.result_ = replace(result, data=None)
        if is_wide or len(result.columns.used) < d:
            return _in_every_column(result, rows, weights, self.reg_covar)
        is_default = self.reg_covar in (0, _DEFAULT_REG_COVAR)
        return result.mixture if is_default else result.mixture.convolve(self.reg_covar)

    def _store(self, found: Mixture) -> None:
        self.weights_, self.means_ = found.weights.copy(), found.means.copy()
        self.covariances_ = shapes.reduce(found.covariances, self.covariance_type, found.weights)
        self.precisions_, self.precisions_cholesky_ = shapes.precisions(
            self.covariances_, self.covariance_type
        )
        self._stored: tuple[list[bytes], Density] = self._fingerprint(), self._density()


def _in_order_of(start: Mixture, found: Mixture) -> Mixture:
    scale = np.sqrt(found.covariance.diagonal())
    order = linear_sum_assignment(cdist(start.means / scale, found.means / scale))[1]
    return Mixture(found.weights[order], found.means[order], found.covariances[order])


def _in_every_column(result: Any, rows: Floats, weights: ArrayLike | None, ridge: float) -> Mixture:
    """Describe the components in the columns that the fit left out too, as the attributes must."""
    shares = result.predict_proba(rows) * (1 if weights is None else np.c_[weights]) + 1e-300
    shares[result.set_aside] = 0
    filled = np.where(np.isnan(rows), np.nan_to_num(np.nanmean(rows, axis=0)), rows)
    means = shares.T @ filled / shares.sum(axis=0)[:, None]
    covariances = np.array([np.cov(filled.T, aweights=share, bias=True) for share in shares.T])
    floor = np.maximum(1e-9 * covariances.diagonal(axis1=1, axis2=2).max(axis=0), ridge or 1e-12)
    return Mixture(result.weights, means, covariances + np.diag(floor))
