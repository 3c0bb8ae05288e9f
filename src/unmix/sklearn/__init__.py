"""Estimators with scikit-learn's interface."""

from unmix.errors import import_extra

import_extra("sklearn", "sklearn")

from unmix.sklearn.classifier import MixtureClassifier  # noqa: E402
from unmix.sklearn.gaussian import GaussianMixture  # noqa: E402
from unmix.sklearn.mixture import MixtureModel  # noqa: E402
from unmix.sklearn.regressor import MixtureRegressor  # noqa: E402

__all__ = ["GaussianMixture", "MixtureClassifier", "MixtureModel", "MixtureRegressor"]
