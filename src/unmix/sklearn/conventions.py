"""What the estimators do to meet scikit-learn's conventions."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from unmix.data.points import Points, check_finite
from unmix.errors import FitWarning
from unmix.numerics.arrays import Floats

# A fit finds infinite values for itself, and names their place.
FIT_CHECKS = {"dtype": np.float64, "ensure_min_samples": 2, "ensure_all_finite": False}
_FEW_ROWS = 1000


def new_rows(estimator: Any, X: Any) -> Floats:
    """Check rows to predict. On a plain array, scikit-learn's check would take most of the time."""
    is_plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0
    rows = validate_data(
        estimator, X, reset=False, skip_check_array=is_plain, dtype=float, ensure_all_finite=False
    )
    check_finite(Points(rows, None), "X")
    return rows


def table_to_fit(estimator: Any, X: Any) -> Any:
    """Check rows to fit. A data frame that holds more than numbers stays as it is."""
    if _has_categories(X):
        return validate_data(estimator, X, skip_check_array=True)
    return with_names(estimator, validate_data(estimator, X, **FIT_CHECKS))


def new_table(estimator: Any, X: Any) -> Any:
    """As `table_to_fit`, for rows to predict."""
    check_is_fitted(estimator)
    if _has_categories(X):
        return validate_data(estimator, X, reset=False, skip_check_array=True)
    return new_rows(estimator, X)


def in_one_order(table: Any, weights: Any, labels: Any = None) -> tuple[Any, Any, Any]:
    """Return a table with no more distinct rows than columns as those rows, sorted and weighted.

    Such rows have a great many maxima, and their order would choose among them. Any other table is
    returned as it is, with its weights and labels.
    """
    rows = table.values if isinstance(table, Points) else table
    if not isinstance(rows, np.ndarray) or len(rows) > _FEW_ROWS or np.isnan(rows).any():
        return table, weights, labels
    counts = _check_sample_weight(weights, rows, dtype=float, ensure_non_negative=True)
    whole = np.column_stack([rows, np.zeros(len(rows)) if labels is None else labels])
    distinct, which = np.unique(whole[counts > 0], axis=0, return_inverse=True)
    if not 0 < len(distinct) <= rows.shape[1]:
        return table, weights, labels
    merged = Points(distinct[:, :-1], getattr(table, "names", None))
    labels = None if labels is None else distinct[:, -1].astype(np.int64)
    return merged, np.bincount(which, counts[counts > 0]), labels


def _has_categories(X: Any) -> bool:
    kinds = [str(kind).lower() for kind in X.dtypes] if hasattr(X, "columns") else []
    return not all(kind.startswith(("float", "int", "uint")) for kind in kinds)


def with_names(estimator: Any, rows: Floats) -> Points | Floats:
    """The rows under the names of the data frame that they came from, for notes and summaries."""
    names = getattr(estimator, "feature_names_in_", None)
    return rows if names is None else Points(rows, tuple(names))


def seed_of(random_state: Any) -> Any:
    """None means seed 0, since a fit should not change from one run to the next."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return 0 if random_state is None else random_state


def warn_of_decisions(result: Any) -> None:
    """An estimator prints no summary, so what the summary would say becomes a warning."""
    if result.status == "not converged":
        warnings.warn("The fit did not converge.", ConvergenceWarning, stacklevel=3)
    if len(result.set_aside):
        warnings.warn(" ".join(result.notes), FitWarning, stacklevel=3)
