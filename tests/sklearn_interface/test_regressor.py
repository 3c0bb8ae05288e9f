"""The regressor is `unmix.regress`, and fits into scikit-learn's tools."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import unmix
from unmix.sklearn import MixtureRegressor

RNG = np.random.default_rng(7)
X, LAW = RNG.uniform(-3, 3, (200, 1)), RNG.random(200) < 0.3
Y = 1 + np.where(LAW, -2, 2) * X[:, 0] + RNG.normal(0, 0.3, 200)


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    check_estimator(MixtureRegressor())


def test_is_the_function():
    ours = pickle.loads(pickle.dumps(MixtureRegressor().fit(X, Y)))
    np.testing.assert_allclose(ours.coef_, [[2], [-2]], atol=0.1)
    np.testing.assert_allclose(ours.predict(X), unmix.regress(X, Y).predict(X))
    np.testing.assert_array_equal(ours.memberships(X, Y).argmax(axis=1), ours.predict_labels(X, Y))
    assert (ours.predict_labels(X, Y) == LAW).mean() > 0.9


def test_in_a_pipeline_and_a_grid_search():
    grid, scoring = {"n_components": [1, 2]}, MixtureRegressor.log_likelihood
    search = GridSearchCV(MixtureRegressor(), grid, scoring=scoring, cv=3)
    assert make_pipeline(StandardScaler(), search).fit(X, Y)[-1].best_params_ == {"n_components": 2}


def test_a_pipeline_is_scored_by_likelihood():
    pipeline = make_pipeline(StandardScaler(), MixtureRegressor())
    grid, scoring = {"mixtureregressor__n_components": [1, 2]}, MixtureRegressor.log_likelihood
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=3, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"mixtureregressor__n_components": 2}
    assert search.score(X, Y) == pytest.approx(unmix.regress(X, Y, 2).loglik / len(Y), abs=1e-4)
