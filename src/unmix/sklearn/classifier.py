"""`unmix.fit` with known labels, as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from unmix.errors import FitWarning, InputError
from unmix.numerics.arrays import Bools, Floats, Ints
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
        counts = {
            place: self._count(label, table, places == place, sample_weight, options)
            for place, label in enumerate(self.classes_.tolist())
        }
        labels = np.where(places < 0, np.nan, places)
        result = fit(table, counts, labels=labels, sample_weight=sample_weight, **options)
        self.result_ = replace(result, data=None, places=None)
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
        if weights is not None:
            is_known &= column_or_1d(weights) != 0
        if not is_known.any():
            raise InputError("No row has both a class and a weight above zero.")
        check_classification_targets(y[is_known])
        places = np.full(len(y), -1)
        self.classes_, places[is_known] = np.unique(y[is_known], return_inverse=True)
        return places

    def _count(
        self, label: Any, table: Any, members: Bools, weights: Any, options: dict[str, Any]
    ) -> Any:
        """Return how many components a class has."""
        if isinstance(counts := self.n_components, Mapping):
            if unknown := [name for name in counts if name not in self.classes_.tolist()]:
                raise InputError(f"n_components names {unknown[0]!r}, which is not a class of y.")
            counts = counts.get(label, 1)
        if isinstance(counts, Integral):
            return counts
        own = members * (1.0 if weights is None else np.asarray(weights, dtype=float))
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            try:
                return fit(table, counts, sample_weight=own, **options).n_components
            except InputError:  # too few rows to fit alone; the joint fit names any other fault
                return 1
