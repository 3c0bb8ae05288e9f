"""The estimator for any family and the classifier are `unmix.fit`, in scikit-learn's tools."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import unmix
from unmix.sklearn import MixtureClassifier, MixtureModel, MixtureRegressor


def chessboard(n, seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 2, (n, 2))
    return 6 * corners + rng.normal(size=(n, 2)), np.where(corners.sum(axis=1) == 1, "odd", "even")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [MixtureModel(), MixtureClassifier()])
def test_estimator_checks(estimator):
    check_estimator(estimator)


def test_the_estimator_is_the_function():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.choice([2, 15], (400, 1)))
    model, fit = MixtureModel(family="poisson").fit(counts), unmix.fit(counts, family="poisson")
    assert (model.n_components_, model.family_) == (2, "poisson")
    assert model.bic(counts) == pytest.approx(fit.bic)
    assert model.predict_proba(counts) == pytest.approx(fit.predict_proba(counts))
    assert model.sample(5)[0].shape == (5, 1)
    search = GridSearchCV(MixtureModel(family="poisson"), {"n_components": [1, 2]}, cv=3)
    assert search.fit(counts).best_params_ == {"n_components": 2}


def test_one_tied_gaussian_for_each_class_is_linear_discriminant_analysis():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 300)
    X = rng.normal(size=(300, 2)) + y[:, None]
    ours = MixtureClassifier(1, covariance="tied").fit(X, y).predict_proba(X)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict_proba(X)
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_a_class_gets_the_components_that_it_needs():
    model = MixtureClassifier().fit(*chessboard(400, 0))
    assert model.n_components_.tolist() == [2, 2]
    assert model.score(*chessboard(1000, 1)) > 0.98


def test_a_class_is_counted_in_the_family_that_it_is_fitted_in():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    X = np.where(y, rng.lognormal(0, 0.9, 1000), rng.normal(0.8, 0.15, 1000))[:, None]
    model = MixtureClassifier().fit(X, y)
    assert model.result_.family == "gaussian"
    assert model.n_components_[1] == unmix.fit(X[y == 1], family="gaussian").n_components > 1


def test_a_result_without_its_data_still_says_how_clear_it_is():
    X, _ = chessboard(300, 0)
    y = X[:, 0] + X[:, 1]
    for kept, whole in (
        (MixtureModel(4).fit(X).result_, unmix.fit(X, 4)),
        (MixtureRegressor(2).fit(X[:, :1], y).result_, unmix.regress(X[:, :1], y, 2)),
    ):
        assert kept.data is None
        assert (kept.entropy, kept.separation) == pytest.approx((whole.entropy, whole.separation))
        assert [*kept.intervals().se] == pytest.approx([*whole.intervals().se], rel=0.25)


def test_nan_can_mark_the_unlabelled_rows():
    X, y = chessboard(600, 0)
    y = np.where(np.arange(600) < 20, y == "odd", np.nan)
    model = MixtureClassifier(2, unlabelled=np.nan).fit(X, y)
    assert model.classes_.tolist() == [0, 1]
    assert model.result_.n_samples == 600


def test_unlabelled_rows_are_fitted_too():
    X, y = chessboard(600, 0)
    y[20:] = "?"
    model = MixtureClassifier({"odd": 2, "even": 2}, unlabelled="?").fit(X, y)
    assert model.classes_.tolist() == ["even", "odd"]
    assert model.result_.n_samples == 600
    assert model.score(*chessboard(1000, 1)) > 0.98
