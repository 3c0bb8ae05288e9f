"""The estimator can stand where scikit-learn's stood."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import mixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import unmix
from unmix.sklearn import GaussianMixture

X = np.loadtxt(unmix.example_path("faithful"), delimiter=",", skiprows=1)
TYPES = ["full", "tied", "diag", "spherical"]
FITTED = ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"]


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks():
    check_estimator(GaussianMixture())


def test_parameters_are_scikit_learns():
    assert GaussianMixture().get_params() == {
        **mixture.GaussianMixture().get_params(),
        "outliers": "aside",
    }


@pytest.mark.parametrize("kind", TYPES)
def test_agrees_with_scikit_learn_run_to_convergence(kind):
    shared = {"covariance_type": kind, "means_init": [[4, 80], [2, 55]], "random_state": 0}
    theirs = mixture.GaussianMixture(2, tol=1e-12, max_iter=9999, **shared).fit(X)
    ours = pickle.loads(pickle.dumps(GaussianMixture(2, **shared).fit(X)))
    for name in [*FITTED, "lower_bound_"]:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 0.01, strict=True)
    for name in ["predict", "predict_proba", "score_samples", "score", "bic", "aic"]:
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=0.02)
    np.testing.assert_allclose(ours.sample(9)[0], theirs.sample(9)[0], 0.01)


def test_is_the_function_and_ignores_units():
    weights = np.arange(len(X)) % 3
    ours = GaussianMixture(2).fit(X * 1e-9, sample_weight=weights)
    fit = unmix.fit(np.repeat(X, weights, axis=0), 2, covariance="full")
    np.testing.assert_allclose(ours.covariances_ * 1e18, fit.covariances, 1e-2)


def test_stated_regularisation_is_added():
    plain, padded = (GaussianMixture(2, reg_covar=value).fit(X) for value in (0, 0.5))
    np.testing.assert_allclose(padded.covariances_, plain.covariances_ + 0.5 * np.eye(2))


@pytest.mark.parametrize("kind", TYPES)
def test_degenerate_columns_keep_their_place(kind):
    wider = np.column_stack([np.full(len(X), 7.0), X, 2 * X[:, 0]])
    ours = GaussianMixture(2, covariance_type=kind).fit(wider)
    np.testing.assert_allclose(ours.means_[:, [0, 3]], np.c_[[7, 7], 2 * ours.means_[:, 1]])
    plain = GaussianMixture(2, covariance_type=kind).fit_predict(X)
    assert (ours.predict(wider) == plain).mean() > 0.98


def test_stray_row_spoils_neither_the_fit_nor_its_bic():
    spoilt = np.vstack([X, [3, 1e6]])
    with pytest.warns(unmix.FitWarning, match="272"):
        ours = GaussianMixture(2).fit(spoilt)
    assert ours.bic(spoilt) == pytest.approx(GaussianMixture(2).fit(X).bic(X))


def test_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), GaussianMixture())
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2]}, cv=3).fit(X)
    assert search.best_params_ == {"gaussianmixture__n_components": 2}


def test_predictions_follow_attributes_that_are_changed_in_place():
    x = np.random.default_rng(0).normal(size=(100, 2))
    model = GaussianMixture(1).fit(x)
    before = model.score_samples(x)
    model.means_ += 3
    np.testing.assert_allclose(model.score_samples(x + 3), before)


def test_the_result_has_the_names_of_a_data_frame():
    frame = pd.read_csv(unmix.example_path("faithful"))
    assert GaussianMixture(2).fit(frame).result_.columns.labels == ("eruptions", "waiting")
