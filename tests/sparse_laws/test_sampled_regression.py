"""Sparse and dense regression mixtures against planted truth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import unmix
from unmix.numerics.matching import match_rows
from unmix.sparse.regression import sample_regression


def planted(n_rows=200, n_columns=400, *, kind="apart", weights=None, sigma=0.3, correlation=0.0):
    rng = np.random.default_rng(5)
    x, coef = rng.normal(size=(n_rows, n_columns)), np.zeros((2, n_columns))
    for j in range(1, n_columns):
        x[:, j] = correlation * x[:, j - 1] + np.sqrt(1 - correlation**2) * x[:, j]
    places = rng.choice(n_columns, (2, 5), replace=False)
    for k in range(2):
        coef[k, places[k * (kind == "apart")]] = rng.choice([-1, 1], 5) * rng.uniform(0.5, 2, 5)
    if kind == "opposite":
        coef[1] = -coef[0]
    if kind == "dense":
        coef = rng.normal(size=coef.shape)
    labels = rng.choice(2, n_rows, p=weights)
    return x, (x * coef[labels]).sum(axis=1) + sigma * rng.normal(size=n_rows), coef


def fit(x, y, n_components=2, weight=None, **options):
    return unmix.regress(x, y, n_components, sparse=True, sample_weight=weight, **options)


def sample(x, y, n_components=2, **options):
    rng = np.random.default_rng(0)
    return sample_regression(x, y, np.ones(len(y)), n_components, rng=rng, **options)


def aligned(found, coef):
    return found.coef[match_rows(coef, found.coef)]


@pytest.mark.parametrize(
    "case",
    [
        {"n_rows": 160, "n_columns": 1000},
        {"kind": "shared"},
        {"kind": "opposite"},
        {"correlation": 0.9},
        {"n_rows": 300, "weights": [0.8, 0.2]},
        {"n_rows": 4000, "n_columns": 30},
    ],
    ids=str,
)
def test_supports_are_exact(case):
    x, y, coef = planted(**case)
    found = fit(x, y)
    assert_array_equal(aligned(found, coef) != 0, coef != 0)
    assert_array_equal(found.inclusion > 0.5, found.coef != 0)
    assert_allclose(aligned(found, coef), coef, atol=0.2)
    assert found.status == "converged"


@pytest.mark.parametrize("shared_noise", [False, True])
def test_the_refit_is_an_unshrunk_maximum_with_the_stated_likelihood(shared_noise):
    x, y, _ = planted()
    weight = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
    found = fit(x, y + 7, weight=weight, noise="shared" if shared_noise else "separate")
    residuals = (y + 7)[:, None] - x @ found.coef.T - found.intercept
    densities = found.weights * norm.pdf(residuals, scale=found.sigma)
    assert_allclose(found.loglik, weight @ np.log(densities.sum(axis=1)))
    shares = weight[:, None] * densities / densities.sum(axis=1, keepdims=True)
    assert np.abs(((shares * residuals).T @ x)[found.coef != 0]).max() < 0.05
    assert np.count_nonzero(found.coef) == 10
    assert (found.sigma[0] == found.sigma[1]) == shared_noise


def test_units_do_not_matter():
    x, y, _ = planted()
    scales = 10.0 ** np.linspace(-9, 9, x.shape[1])
    plain, scaled = fit(x, y), fit((x + 1e4) * scales, 1e-9 * y)
    assert_allclose(scaled.coef * scales * 1e9, plain.coef, rtol=1e-3)
    assert_allclose(scaled.loglik, plain.loglik + len(y) * np.log(1e9), atol=0.01)


@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
def test_the_criterion_chooses_the_number_of_components():
    x, y, coef = planted()
    assert np.argmin([fit(x, y, k).bic for k in (1, 2, 3)]) == 1
    single = x @ coef[0] + np.random.default_rng(1).normal(size=len(y))
    assert fit(x, single, 1).bic < fit(x, single, 2).bic


def test_one_of_several_copies_of_a_column_is_kept_and_they_share_the_probability():
    x, y, coef = planted()
    column = np.flatnonzero(coef[0])[0]
    found = fit(np.column_stack([x, x[:, column], x[:, column], np.ones(len(y))]), y)
    copies = [column, -3, -2]
    assert np.count_nonzero(found.coef[:, copies]) == 1
    assert_allclose(found.inclusion[:, copies].max(axis=0), 1 / 3, atol=0.15)
    assert not found.inclusion[:, -1].any()


def test_a_gross_outlier_is_set_aside():
    x, y, coef = planted()
    y[3] = 1e6
    found = fit(x, y)
    assert list(found.set_aside) == [3]
    assert_allclose(aligned(found, coef), coef, atol=0.2)


def test_data_without_noise_is_fitted_exactly_and_flagged():
    x, y, coef = planted(sigma=0.0)
    with pytest.warns(unmix.FitWarning, match="exactly"):
        found = fit(x, y, intercept=False)
    assert_allclose(aligned(found, coef), coef, atol=1e-10)
    assert found.status == "exact fit"
    assert not found.intercept.any()


def test_a_hundred_dense_predictors_are_recovered_from_500_rows():
    x, y, coef = planted(500, 100, kind="dense", sigma=0.01)
    assert_allclose(aligned(sample(x, y, sparse=False), coef), coef, atol=0.01)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(2, 25), st.integers(1, 8), st.integers(1, 3), st.booleans(), st.integers(0, 99))
def test_degenerate_tables_give_finite_fits(n_rows, n_columns, n_components, intercept, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2, (n_rows, n_columns)).astype(float)
    found = sample(x, x @ rng.integers(-1, 2, n_columns), n_components, intercept=intercept)
    assert np.isfinite([*found.coef.ravel(), *found.sigma]).all()
    assert_allclose(found.weights.sum(), 1, rtol=1e-5)
