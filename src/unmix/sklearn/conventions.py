"""What both estimators do to meet scikit-learn's conventions."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from unmix.data.points import Points, check_finite
from unmix.errors import FitWarning
from unmix.numerics.arrays import Floats

# A fit finds infinite values for itself, and names their place.
FIT_CHECKS = {"dtype": np.float64, "ensure_min_samples": 2, "ensure_all_finite": False}


def new_rows(estimator: Any, X: Any) -> Floats:
    """Check rows to predict. On a plain array, scikit-learn's check would take most of the time."""
    is_plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0
    rows = validate_data(
        estimator, X, reset=False, skip_check_array=is_plain, dtype=float, ensure_all_finite=False
    )
    check_finite(Points(rows, None), "X")
    return rows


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
