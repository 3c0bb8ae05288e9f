"""Inputs on which other tools go wrong without a word."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted_laws import crossing_lines, laws_of, log_densities, planted

import unmix

X, Y = crossing_lines()
BEST = -329.674


def slopes(fit):
    return np.sort(fit.coef[:, 0])


@pytest.mark.parametrize("seed", range(20))
def test_crossing_lines_are_found_from_every_seed(seed):
    fit = unmix.regress(X, Y, 2, rng=seed)
    assert fit.loglik == pytest.approx(BEST, abs=0.01)
    assert_allclose(slopes(fit), [-1.989, 1.987], atol=1e-3)
    assert (fit.status, fit.notes) == ("converged", ())


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_the_response(unit):
    fit = unmix.regress(X, Y * unit, 2)
    assert fit.loglik == pytest.approx(BEST - 400 * np.log(unit), abs=0.01)
    assert_allclose(slopes(fit) / unit, [-1.989, 1.987], atol=1e-3)


def test_a_predictor_far_from_zero():
    fit = unmix.regress(X + 1e9, Y, 2)
    assert_allclose(slopes(fit), [-1.989, 1.987], atol=1e-3)
    assert fit.score_samples(X + 1e9, Y).sum() == pytest.approx(BEST, abs=0.01)


@pytest.mark.parametrize("digits", [16, 3])
@pytest.mark.parametrize("k", [2, None])
def test_a_law_without_noise_is_found_and_flagged(k, digits):
    x, y = crossing_lines(noise=(0.0, 0.3))
    with pytest.warns(unmix.FitWarning, match="exactly"):
        fit = unmix.regress(x, y.round(digits), k)
    assert_allclose(slopes(fit), [-1.989, 2.0], atol=2e-3)
    assert fit.status == "exact fit"
    assert "log-likelihood" in fit.notes[-1]


def test_exact_laws_on_whole_numbers():
    x = np.tile(np.arange(30.0), 2)
    with pytest.warns(unmix.FitWarning, match="exactly"):
        fit = unmix.regress(x, np.where(np.arange(60) < 30, 1 + 2 * x, 50 - x))
    assert_allclose(slopes(fit), [-1, 2], atol=1e-8)
    assert fit.sigma.max() < 1e-6


def test_a_precise_line_on_a_coarse_design_keeps_its_noise():
    x = np.arange(12.0)
    y = 2 * x + 1e-4 * np.random.default_rng(0).normal(size=12)
    fit = unmix.regress(x, y, 1)
    assert fit.sigma[0] == pytest.approx(np.std(y - np.polyval(np.polyfit(x, y, 1), x)))


def test_rounding_adds_no_components():
    assert unmix.regress(X, Y.round(1)).n_components == 2
    x, y = crossing_lines(noise=(0.8, 0.8))
    assert unmix.regress(x, y.round()).n_components == 2


def test_a_grid_with_one_value_off_it_shows_no_exact_law():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 12, 1000)
    y = (rng.choice([-1, 1], 1000) * x + rng.normal(0, 1.2, 1000)).round()
    fit = unmix.regress(x, np.append(np.pi, y[1:]), 2)
    assert fit.sigma.min() > 1


@pytest.mark.parametrize("seed", range(5))
def test_heavy_rows_make_no_exact_law(seed):
    weights = np.random.default_rng(seed).lognormal(3, 1, 400)
    fit = unmix.regress(X, Y, 3, sample_weight=weights)
    assert fit.status == "converged"
    assert fit.sigma.min() > 0.005


def test_lines_for_a_yes_or_no_response_are_warned_of():
    with pytest.warns(unmix.FitWarning):
        assert "unsuited" in unmix.regress(X, Y > 0, 1, family="gaussian").notes[0]


def test_a_detection_limit_is_named_and_is_no_law():
    fit = unmix.regress(X, np.maximum(Y, -4.3), 2)
    assert_allclose(slopes(fit), [-2, 2], atol=0.1)
    assert "-4.3" in fit.notes[0]


@pytest.mark.parametrize("scale", [1.0, 1e6])
def test_dependent_and_constant_columns_are_named(scale):
    columns = np.column_stack([X, 2 * X, np.full(400, 7.0)]) * scale
    fit, plain = unmix.regress(columns, Y, 2), unmix.regress(X, Y, 2)
    assert_allclose(fit.predict_components(columns), plain.predict_components(X), atol=1e-5)
    assert fit.bic == pytest.approx(plain.bic)
    assert not fit.coef[:, 1:].any()
    assert "one value: column 2" in fit.notes[0]
    assert "dependent on those before: column 1" in fit.notes[1]


def test_without_an_intercept_a_constant_column_is_one():
    fit = unmix.regress(np.column_stack([np.ones(400), X]), Y, 2, intercept=False)
    assert fit.loglik == pytest.approx(BEST, abs=0.01)
    assert not fit.intercept.any()


@pytest.mark.parametrize("seed", range(10))
def test_a_law_with_twelve_rows(seed):
    fit = unmix.regress(*crossing_lines(first=388), 2, rng=seed)
    assert (fit.weights[1], fit.coef[1, 0]) == pytest.approx((0.031, -1.956), abs=1e-3)
    assert not fit.set_aside.size


@pytest.mark.parametrize(("n_rows", "share"), [(4000, 0.005), (200_000, 0.0005)])
def test_a_rare_law_is_fitted_and_not_set_aside(n_rows, share):
    x, y, coef, labels = planted(n_rows, 2, [0.6, 0.4 - share, share], 0.02, seed=3)
    fit = unmix.regress(x, y, 3)
    assert_allclose(fit.coef, coef, atol=0.03)
    assert fit.weights[2] == pytest.approx(np.mean(labels == 2), rel=0.15)
    assert not fit.set_aside.size


@pytest.mark.parametrize("k", [2, None])
@pytest.mark.parametrize("row", [(0, 1e4), (1, 30), (2.5, -20), (1e6, 3), (0, np.nan), (np.nan, 0)])
def test_a_spoiled_row_is_set_aside(row, k):
    fit = unmix.regress(np.append(X, row[0]), np.append(Y, row[1]), k)
    assert fit.set_aside.tolist() == [400]
    assert fit.loglik == pytest.approx(BEST, abs=0.01)
    assert "row 400" in fit.notes[0]


@pytest.mark.parametrize("k", [2, None])
def test_scattered_strays_go_together(k):
    rng = np.random.default_rng(1)
    x, y = rng.uniform(-3, 3, 7), rng.choice([-1, 1], 7) * rng.uniform(20, 300, 7)
    fit = unmix.regress(np.append(x, X), np.append(y, Y), k)
    assert fit.set_aside.tolist() == list(range(7))
    labels = fit.predict_labels(np.append(x, X), np.append(y, Y), flag_outliers=True)
    assert np.flatnonzero(labels < 0).tolist() == list(range(7))


def test_many_far_rows_are_structure():
    y = Y + np.where(np.arange(400) % 20, 0, np.random.default_rng(0).normal(0, 100, 400))
    fit = unmix.regress(X, y)
    assert (fit.n_components, fit.set_aside.size) == (3, 0)


def test_a_distant_row_on_its_law_stays():
    assert not unmix.regress(np.append(X, 1e4), np.append(Y, 1 + 2e4), 2).set_aside.size


def test_outliers_can_be_kept():
    x, y = np.append(X, 0), np.append(Y, 30)
    fit = unmix.regress(x, y, 2, outliers="keep")
    assert (fit.set_aside.size, fit.n_samples) == (0, 401)
    assert fit.loglik == pytest.approx(log_densities(laws_of(fit), x, y).sum())


def test_a_background_takes_the_clutter():
    rng = np.random.default_rng(0)
    x, y = np.append(X, rng.uniform(-3, 3, 100)), np.append(Y, rng.uniform(-20, 20, 100))
    fit = unmix.regress(x, y, outliers="background")
    assert_allclose(slopes(fit), [-1.989, 1.987], atol=0.02)
    assert fit.background_weight == pytest.approx(0.2, abs=0.03)


def test_heavy_tails_are_estimated():
    x, y, coef, _ = planted(3000, 2, [0.6, 0.4], 0.0)
    y += 0.1 * np.random.default_rng(1).standard_t(3, 3000)
    fit = unmix.regress(x, y, outliers="heavy")
    assert_allclose(fit.coef, coef, atol=0.02)
    assert fit.degrees_of_freedom == pytest.approx(3, abs=0.5)


def test_more_predictors_than_rows_point_to_sparse():
    x = np.random.default_rng(0).normal(size=(100, 150))
    for columns in (150, 60):
        with pytest.raises(unmix.InputError, match="sparse=True"):
            unmix.regress(x[:, :columns], x[:, 0], 2)


def test_the_number_of_components_never_changes():
    with pytest.warns(unmix.FitWarning, match="No admissible maximum"):
        fit = unmix.regress(X[:8], Y[:8], 3)
    assert (fit.n_components, fit.status) == (3, "boundary")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y[:-1]), {}, "y has 399 rows"),
        ((X, np.column_stack([Y, Y])), {}, "one column"),
        ((np.append(X[1:], np.inf), Y), {}, "row 399 of column 0 is infinite"),
        ((X, np.full(400, 3.0)), {}, "one distinct value"),
        ((X * np.nan, Y), {}, "column 0 is empty"),
        ((X[:3], Y[:3], 2), {}, "n=3 .* k=2"),
        ((X, Y, 0), {}, "n_components"),
        ((X, Y, 10**6), {}, "limit"),
        ((X, Y), {"noise": "equal"}, "noise must be"),
        ((X, Y), {"sparse": "yes"}, "True or False"),
        ((X, Y), {"sample_weight": -np.ones(400)}, "negative"),
        ((X, Y), {"gate": X[:5]}, "gate has 5 rows"),
        ((X, Y), {"gate": "~ age"}, "data frame"),
        ((X, Y), {"fixed": {"sigma": 1}}, "one stated number"),
        ((X, Y, 2), {"fixed": {"sigma": 0}}, "above zero"),
        ((X, Y, 2), {"fixed": {"sigma": [1, None]}, "noise": "shared"}, "one sigma"),
        ((X, Y, 2), {"init": {"coef": [1, 2, 3], "sigma": 1}}, "3 components"),
        ((X, Y, 2), {"init": 3}, "init must be"),
    ],
)
def test_bad_input_is_explained(arguments, options, message):
    with pytest.raises(unmix.InputError, match=message):
        unmix.regress(*arguments, **options)


@pytest.mark.parametrize("seed", range(10))
def test_a_background_that_is_not_needed_costs_nothing(seed):
    x, y, _, _ = planted(200, 4, [0.6, 0.4], 0.1, seed)
    fit = unmix.regress(x, y, 2, outliers="background")
    assert fit.loglik > unmix.regress(x, y, 2).loglik - 0.01


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("k", [2, None])
def test_a_repeated_code_for_no_value_is_no_law(column, k):
    rng = np.random.default_rng(3)
    x = rng.uniform(-3, 3, 400)
    table = np.column_stack([x, rng.normal(np.where(np.arange(400) < 250, 2, -2) * x, 0.3)])
    table[:6, column] = -999
    found = unmix.regress(*table.T, k)
    assert found.set_aside.tolist() == list(range(6))
    assert found.coef[:, 0] == pytest.approx([2, -2], abs=0.06)


@pytest.mark.parametrize(("n", "k"), [(9, 1), (9, None), (80, 2)])
def test_sparse_laws_take_copies_of_a_row_as_its_weight(n, k):
    rng = np.random.default_rng(n)
    x, copies = rng.normal(size=(n, 30)), rng.integers(2, 5, n)
    y = rng.normal(rng.choice([2, -2], n) * x[:, 0], 0.3)
    y[60:61] = 1e4
    weighted = unmix.regress(x, y, k, sparse=True, sample_weight=copies)
    repeated = unmix.regress(x.repeat(copies, axis=0), y.repeat(copies), k, sparse=True)
    assert repeated.status == "converged"
    assert repeated.coef == pytest.approx(weighted.coef)
    assert repeated.bic == pytest.approx(weighted.bic)
    assert len(repeated.set_aside) == copies[weighted.set_aside].sum()


def test_a_wild_predictor_does_not_cost_a_sparse_law_its_column():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(200, 100))
    x[1, 0], x[2, 50] = 500, 9999  # one follows its law, and the other is in no law
    y = rng.normal(np.where(np.arange(200) < 130, 2, -2) * x[:, 0], 0.3)
    x[0, 0] = 9999
    found = unmix.regress(x, y, sparse=True)
    assert found.set_aside.tolist() == [0]
    assert found.coef[:, 0] == pytest.approx([2, -2], abs=0.1)


def test_a_rounded_response_gives_no_exact_sparse_laws():
    rng = np.random.default_rng(5)
    x = rng.integers(0, 2, (400, 5))
    y = rng.normal(rng.choice([4, -4], 400, p=[0.65, 0.35]) * x[:, 0], 1).round()
    found = unmix.regress(x, y, sparse=True)
    assert found.status == "converged"
    assert found.intercept + found.coef[:, 0] == pytest.approx([4, -4], abs=0.4)
