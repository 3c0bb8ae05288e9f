"""Fits against published values, planted laws and a general-purpose optimiser."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from planted_laws import crossing_lines, laws_of, log_densities, planted
from scipy import optimize, special

import unmix

TONE = pd.read_csv(unmix.example_path("tone"))
X, Y = crossing_lines()


def gated(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x, age = rng.normal(size=n_rows), rng.uniform(20, 80, n_rows)
    is_second = rng.random(n_rows) < special.expit(0.1 * (age - 55))
    return x, np.where(is_second, 2 - x, x) + 0.4 * rng.normal(size=n_rows), age


@pytest.mark.parametrize("seed", range(10))
def test_tone_gives_the_best_maximum_and_keeps_the_published_one(seed):
    fit = unmix.regress("tuned ~ stretchratio", TONE, 2, rng=seed)
    assert fit.loglik == pytest.approx(145.417, abs=1e-3)
    assert fit.alternatives[0].loglik == pytest.approx(141.198, abs=1e-3)
    assert "rival" in fit.summary()
    assert unmix.regress("tuned ~ stretchratio", TONE, 3, rng=seed).loglik > 238.79


def test_one_component_is_weighted_least_squares():
    x, y, _, _ = planted(200, 4, [0.5, 0.5], 1.0)
    weights = np.random.default_rng(0).uniform(1, 3, 200)
    design = np.column_stack([x, np.ones(200)]) * np.sqrt(weights)[:, None]
    expected, squares, _, _ = np.linalg.lstsq(design, y * np.sqrt(weights))
    fit = unmix.regress(x, y, 1, sample_weight=weights)
    assert_allclose([*fit.coef[0], *fit.intercept], expected)
    assert_allclose(fit.sigma**2, squares / weights.sum())


@pytest.mark.parametrize("outliers", ["keep", "background", "heavy"])
@pytest.mark.parametrize("noise", ["separate", "shared"])
@pytest.mark.parametrize("has_gate", [False, True])
def test_no_optimiser_climbs_higher(has_gate, noise, outliers):
    x, y, age = gated(300)
    y[::25] += np.linspace(-6, 6, 12)
    z = (age[:, None] - 50) / 20 if has_gate else None
    fit = unmix.regress(x, y, 2, noise=noise, outliers=outliers, gate=z)
    laws = laws_of(fit)

    def loss(move):
        weights = laws.weights * np.exp([move[0], 0])
        moved = laws_of(
            fit,
            weights=weights / weights.sum(),
            coef=laws.coef + move[1:3, None],
            intercept=laws.intercept + move[3:5],
            sigma=laws.sigma * np.exp(move[5:7] if noise == "separate" else move[5]),
            gate_coef=laws.gate_coef + np.array([[0], [move[7]]]),
            gate_intercept=laws.gate_intercept + np.array([0, move[0]]),
            background_weight=laws.background_weight * np.exp(move[8] / 10),
        )
        return -log_densities(moved, x, y, z).sum()

    assert fit.loglik == pytest.approx(-loss(np.zeros(9)))
    assert fit.loglik == pytest.approx(fit.score_samples(x, y, gate=z).sum())
    assert -optimize.minimize(loss, np.zeros(9), options={"maxiter": 8}).fun < fit.loglik + 0.01
    assert fit.n_parameters == 6 + (noise == "separate") + has_gate + (outliers != "keep")


@pytest.mark.parametrize("weights", [[1.0], [0.7, 0.3], [0.4, 0.3, 0.2, 0.1], [1 / 7] * 7])
def test_bic_finds_the_number_of_laws(weights):
    x, y, _, _ = planted(1500, 3, weights, 0.1)
    fit = unmix.regress(x, y)
    table = fit.selection
    assert fit.n_components == len(weights) < table.n_components.max()
    assert table.bic.min() == pytest.approx(fit.bic)
    ambiguity = -np.log(fit.predict_proba(x, y).max(axis=1)).sum()
    assert table.icl[table.bic.idxmin()] == pytest.approx(fit.bic + 2 * ambiguity, abs=0.01)
    assert (np.diff(fit.weights) <= 0).all()


def test_a_hundred_dense_predictors():
    x, y, coef, _ = planted(500, 100, [0.5, 0.5], 0.01)
    found = unmix.regress(x, y, 2).coef
    assert min(np.abs(found - coef).max(), np.abs(found[::-1] - coef).max()) < 0.01


def test_large_data_end_at_the_maximum_of_all_rows():
    x, y, coef, _ = planted(30_000, 5, [0.5, 0.3, 0.2], 0.5)
    fit = unmix.regress(x, y, 3)
    assert_allclose(fit.coef, coef, atol=0.05)
    assert fit.loglik == pytest.approx(log_densities(laws_of(fit), x, y).sum())
    root = np.sqrt(fit.predict_proba(x, y)[:, 2])
    again = np.linalg.lstsq(np.column_stack([x, np.ones(len(y))]) * root[:, None], y * root)[0]
    assert_allclose(again[:-1], fit.coef[2], atol=1e-4)


def test_a_gate_is_recovered():
    x, y, age = gated(4000)
    frame = pd.DataFrame({"x": x, "y": y, "age": age})
    fit = unmix.regress("y ~ x", frame, gate="~ age")
    assert fit.gate_names == ("age",)
    assert_allclose(fit.gate_coef, [[0], [0.1]], atol=0.01)
    priors = fit.predict_proba(frame.drop(columns="y"))
    assert_allclose(priors[:, 1], special.expit(0.1 * (age - 55)), atol=0.03)
    assert_allclose(fit.weights, priors.mean(axis=0), atol=1e-4)
    by_arrays = unmix.regress(x, y, 2, gate=age)
    assert_allclose(by_arrays.predict(x, gate=age), fit.predict(frame), atol=1e-3)
    with pytest.raises(unmix.InputError, match="gate="):
        by_arrays.predict(x)


def test_a_gate_that_makes_no_error_is_noted():
    fit = unmix.regress(X, Y, 2, gate=np.arange(400) < 200)
    assert (fit.predict_labels(X, Y, gate=np.arange(400) < 200)[:200] == fit.coef.argmax()).all()
    assert "separates" in fit.notes[0]


def test_predictive_intervals_cover():
    x, y, age = gated(6000)
    fit = unmix.regress(x[:2000], y[:2000], 2, gate=age[:2000])
    low, high = fit.predict_interval(x, 0.9, gate=age).T
    for responses in (y, fit.sample(x, rng=0, gate=age)):
        assert [np.mean(responses < low), np.mean(responses > high)] == pytest.approx(
            [0.05, 0.05], abs=0.012
        )


def test_predictions_with_gaps():
    fit = unmix.regress(X, Y, 2)
    assert_allclose(
        fit.predict([1.0, np.nan]), [fit.weights @ (fit.coef[:, 0] + fit.intercept), np.nan]
    )
    assert_allclose(fit.predict_proba([2.0, 2.0], [np.nan, 5.0]), [fit.weights, [0, 1]], atol=1e-9)
    assert fit.predict_labels([2.0, 2.0, np.nan], [5.0, np.nan, 0.0]).tolist() == [1, -1, -1]
    with pytest.raises(unmix.InputError, match="needs the response"):
        fit.predict_labels(X)


def test_predictors_are_matched_by_name():
    x, y, _, _ = planted(200, 2, [0.6, 0.4], 0.1)
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "out": y, "id": "text"})
    fit = unmix.regress(frame[["a", "b"]], frame.out, 2)
    assert_allclose(fit.predict_proba(frame.iloc[:, ::-1]), fit.predict_proba(x, y))
    with pytest.raises(unmix.InputError, match="different orders"):
        unmix.regress(frame[["a", "b"]], frame.out.sort_values(), 2)


def test_fixed_parameters_are_held():
    fixed = {"coef": [1.0, None], "intercept": [0.0, None], "sigma": [None, 0.2]}
    fit = unmix.regress("tuned ~ stretchratio", TONE, 2, fixed=fixed)
    assert (fit.coef[1, 0], fit.intercept[1], fit.sigma[0]) == pytest.approx((1, 0, 0.2))
    assert fit.n_parameters == 4
    assert fit.loglik == pytest.approx(fit.score_samples(TONE).sum())
    assert 140 < fit.loglik < 145.417
    assert_allclose(unmix.regress(X, Y, 2, fixed={"weights": [0.3, None]}).weights, [0.7, 0.3])


def test_a_start_joins_the_search():
    x, y, coef, _ = planted(230, 80, [0.5, 0.5], 0.01)  # too few rows for any search
    fit = unmix.regress(x, y, 2, init={"coef": coef, "sigma": 0.01})
    assert np.abs(np.sort(fit.coef, axis=0) - np.sort(coef, axis=0)).max() < 0.02
    assert unmix.regress(x, y, 2, init=fit, rng=1).loglik > fit.loglik - 0.01


def sparse_case():
    rng = np.random.default_rng(0)
    x, age, coef = rng.normal(size=(200, 300)), rng.normal(size=200), np.zeros((2, 300))
    coef[0, :3], coef[1, 2:5] = [2, -1, 1.5], [-2, 1, 1]
    labels = (rng.random(200) < special.expit(2 * age - 1)).astype(int)
    return x, (x * coef[labels]).sum(axis=1) + 0.3 * rng.normal(size=200), age, coef


def test_sparse_laws_are_counted_and_found():
    x, y, _, coef = sparse_case()
    x, y = np.vstack([x, x[:2]]), np.append(y, [np.nan, 1e4])
    fit = unmix.regress(x, y, sparse=True)
    assert ((fit.coef != 0) == (coef != 0)).all()
    assert ((fit.inclusion > 0.5) == (coef != 0)).all()
    assert fit.set_aside.tolist() == [200, 201]
    assert fit.loglik == pytest.approx(fit.score_samples(x[:200], y[:200]).sum())
    assert fit.bic == pytest.approx(fit.selection.bic.min())


def test_sparse_laws_take_a_gate():
    x, y, age, coef = sparse_case()
    fit = unmix.regress(x, y, 2, sparse=True, gate=age)
    assert ((fit.coef != 0) == (coef != 0)).all()
    assert fit.gate_coef[1, 0] == pytest.approx(2, abs=0.7)
    assert fit.bic == pytest.approx(fit.selection.bic.min())


def test_opposite_sparse_laws():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 150))
    y = rng.choice([-3, 3], 100) * x[:, :3].sum(axis=1) + 0.3 * rng.normal(size=100)
    fit = unmix.regress(x, y, 2, sparse=True)
    assert [np.flatnonzero(law).tolist() for law in fit.coef] == [[0, 1, 2]] * 2


@pytest.mark.parametrize(("n_rows", "n_predictors"), [(30, 1), (30, 3), (100, 8)])
def test_one_law_in_few_rows_is_seldom_taken_for_several(n_rows, n_predictors):
    samples = [planted(n_rows, n_predictors, [1.0], 0.3, seed)[:2] for seed in range(10)]
    assert sum(unmix.regress(x, y).n_components == 1 for x, y in samples) >= 9


@pytest.mark.parametrize("seed", range(6))
def test_a_selection_finds_what_a_stated_number_does(seed):
    x, y, _, _ = planted(600, 4, [0.2] * 5, 0.2, seed)
    assert unmix.regress(x, y).bic < unmix.regress(x, y, 5).bic + 0.1


@pytest.mark.parametrize("sparse", [False, True])
def test_changing_the_arrays_afterwards_leaves_the_intervals_alone(sparse):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = np.where(rng.random(300) < 0.6, 2 * X[:, 0], 3 - X[:, 1]) + 0.2 * rng.normal(size=300)
    expected = unmix.regress(X, y, 2, sparse=sparse).intervals()
    fit = unmix.regress(X, y, 2, sparse=sparse)
    X *= 10
    y[:] = 0
    assert fit.intervals().equals(expected)
