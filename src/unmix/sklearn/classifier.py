"""`unmix.fit` with known labels, as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from unmix.data.arguments import check_component_counts
from unmix.errors import FitWarning, InputError
from unmix.numerics.arrays import Floats, Ints
from unmix.results.mixture import MixtureFit
from unmix.sklearn.conventions import (
    in_one_order,
    new_table,
    seed_of,
    table_to_fit,
    warn_of_decisions,
)
from unmix.verbs.fit import fit


class MixtureClassifier(ClassifierMixin, BaseEstimator):
    """Mixture discriminant analysis: each class is one component or several.

    NaN is a missing value, and a data frame may have columns of text or categories.

    Parameters
    ----------
    n_components : int, dict, range or None
        For each class: the same number, a number by class (1 for any not named), or a choice
        on that class's own rows.
    family, covariance, criterion, trials, outliers
        As for `unmix.fit`. One Gaussian for each class is linear discriminant analysis with
        ``covariance="tied"``, and quadratic with ``"full"``.
    unlabelled : optional
        The value of y, such as -1, that marks a row of unknown class. Such rows are fitted too.
    random_state : int, RandomState or None
        None fits with seed 0.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    n_components_ : array of shape (n_classes,)
    result_ : MixtureFit
        Without the data. Its `labels` give each component's place in `classes_`.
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
        unlabelled: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.family = family
        self.covariance = covariance
        self.criterion = criterion
        self.trials = trials
        self.outliers = outliers
        self.unlabelled = unlabelled
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the rows of X, each counted `sample_weight` times."""
        table, places = table_to_fit(self, X), self._read_classes(X, y, sample_weight)
        table, sample_weight, places = in_one_order(table, sample_weight, places)
        options = {
            "family": self.family,
            "covariance": self.covariance,
            "criterion": self.criterion,
            "trials": self.trials,
            "outliers": self.outliers,
            "rng": seed_of(self.random_state),
        }
        labels, counts = np.where(places < 0, np.nan, places), self._stated_counts()
        if open_places := [j for j, count in counts.items() if not isinstance(count, Integral)]:
            with warnings.catch_warnings(action="ignore", category=FitWarning):
                # A class alone could choose a family that the fit of all will not have.
                rough = fit(table, labels=labels, sample_weight=sample_weight, **options)
                alone = options | {"family": _family_by_column(rough)}
                weights = 1.0 if sample_weight is None else np.asarray(sample_weight, dtype=float)
                for j in open_places:
                    counts[j] = _best_count(table, counts[j], (places == j) * weights, alone)
        result = fit(table, counts, labels=labels, sample_weight=sample_weight, **options)
        self.result_ = result._without_data()
        self.n_components_ = np.array([*counts.values()])
        warn_of_decisions(result)
        return self

    def predict(self, X: Any) -> Any:
        """Return each row's most probable class."""
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class.

        A row that no component can give, such as a negative amount, gets the classes' shares.
        """
        rows = new_table(self, X)
        shares = self.result_.predict_proba(rows)
        shares[~(shares.sum(axis=1) > 0)] = self.result_.weights
        shares = shares @ np.equal.outer(self.result_.labels, np.arange(len(self.classes_)))
        return shares / shares.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _read_classes(self, X: Any, y: Any, weights: ArrayLike | None) -> Ints:
        """Set `classes_`, and return each row's place among them, or -1."""
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y, weights)
        is_known = np.array([label != self.unlabelled for label in y.tolist()])
        if self.unlabelled != self.unlabelled:  # NaN, which equals nothing
            is_known = y == y
        if weights is not None:
            is_known &= column_or_1d(weights) != 0
        if not is_known.any():
            raise InputError("No row has both a class and a weight above zero.")
        check_classification_targets(y[is_known])
        places = np.full(len(y), -1)
        self.classes_, places[is_known] = np.unique(y[is_known], return_inverse=True)
        return places

    def _stated_counts(self) -> dict[int, Any]:
        """Return `n_components` for each class, by its place."""
        counts, classes = self.n_components, self.classes_.tolist()
        if not isinstance(counts, Mapping):
            return dict.fromkeys(range(len(classes)), counts)
        if unknown := [name for name in counts if name not in classes]:
            raise InputError(f"n_components names {unknown[0]!r}, which is not a class of y.")
        return {place: counts.get(label, 1) for place, label in enumerate(classes)}


def _family_by_column(result: MixtureFit) -> dict[Any, str]:
    if isinstance(result.family, dict):
        return result.family
    columns = result.columns
    return dict.fromkeys(columns.labels if columns.names else columns.used, result.family)


def _best_count(table: Any, counts: Any, weights: Any, options: dict[str, Any]) -> int:
    """Return how many components the rows of one class call for. Other rows have no weight."""
    check_component_counts(counts)
    try:
        return fit(table, counts, sample_weight=weights, **options).n_components
    except InputError:  # too few rows to fit alone
        return 1
