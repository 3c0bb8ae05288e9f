"""Repeated values are rounding, a limit or a group, and no row is dropped for being one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import unmix


def two_groups(rng, means, sd, each=1000):
    return rng.normal(np.repeat(means, each, axis=0), sd)


@pytest.mark.parametrize("share", [0.5, 0.9, 0.998])
@pytest.mark.parametrize("unit", [1.0, 2.54])
def test_whole_numbers_among_finer_values_are_rounding(share, unit):
    rng = np.random.default_rng(0)
    x = two_groups(rng, [60, 85], 5)
    fit = unmix.fit(unit * np.where(rng.random(len(x)) < share, x.round(), x.round(2)))
    assert (fit.n_samples, fit.status) == (2000, "converged")
    assert_allclose(fit.weights, 0.5, atol=0.02)
    assert_allclose(fit.mixture.sds.ravel() / unit, [5, 5], rtol=0.06)


def test_ages_heaped_on_fives_and_tens_keep_their_groups():
    rng = np.random.default_rng(1)
    x, steps = two_groups(rng, [32, 68], 8), rng.choice([1, 5, 10], 2000, p=[0.5, 0.2, 0.3])
    fit = unmix.fit((x / steps).round() * steps)
    assert fit.n_samples == 2000
    assert_allclose(fit.means.ravel(), [32, 68], atol=1)


@pytest.mark.parametrize("n", [200, 5000])
@pytest.mark.parametrize("count", [None, 2])
def test_a_pile_up_apart_from_the_rest_is_a_group_of_no_width(n, count):
    on = np.random.default_rng(2).normal(6, 1, n * 3 // 5)
    fit = unmix.fit(np.append(np.zeros(n - len(on)), on), count)
    assert_allclose(fit.weights, [0.4, 0.6], atol=1e-3)
    assert_allclose(fit.means.ravel(), [0, on.mean()], atol=1e-3)
    assert fit.predict([0, 5], flag_outliers=True).tolist() == [0, 1]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("count", [None, 2])
def test_a_pile_up_that_cuts_a_group_short_is_a_limit(sign, count):
    rng, limit = np.random.default_rng(3), np.log(4)
    x = sign * np.maximum(np.append(rng.normal(1.35, 0.6, 1400), rng.normal(5, 0.8, 600)), limit)
    fit = unmix.fit(x, count)
    stated = unmix.fit(x, count, censored=(limit, None) if sign > 0 else (None, -limit))
    assert fit.loglik == pytest.approx(stated.loglik, abs=0.01)
    assert_allclose(fit.weights[::sign], [0.7, 0.3], atol=0.01)
    assert_allclose(sign * fit.means[::sign, 0], [1.35, 5], atol=0.1)
    assert "limit of measurement" in fit.notes[0]


def test_a_heavy_weight_is_no_pile_up():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, weights = rng.normal(size=100), rng.lognormal(5, 1.5, 100)
        fit = unmix.fit(x, 1, family="gaussian", sample_weight=weights)
        assert fit.means[0, 0] == pytest.approx(np.average(x, weights=weights))
        assert not fit.notes


@pytest.mark.parametrize("levels", [(21, 48), (0, 1), (np.e, np.pi)])
def test_the_gap_between_two_groups_is_no_rounding_step(levels):
    fit = unmix.fit(np.repeat(levels, [14, 9]), 2)
    assert fit.status == "converged"
    assert_allclose(fit.means.ravel(), levels, atol=1e-4)


def test_nor_is_it_in_a_table():
    fit = unmix.fit(np.c_[[3, 3, 3, 30, 30, 30], [1, 2, 3, 1, 2, 3]], 2)
    assert_allclose(fit.means, [[3, 2], [30, 2]])
    assert unmix.fit([21] * 9 + [22] * 2 + [48] * 8 + [49]).n_components == 2


@pytest.mark.parametrize("step", [1.0, 0.25])
def test_a_group_may_be_narrower_than_the_rounding(step):
    rng = np.random.default_rng(0)
    x = step * np.append(rng.normal(0, 0.35, 500), rng.normal(20, 4, 500)).round()
    fit = unmix.fit(x)
    assert fit.status == "converged"
    assert_allclose(fit.mixture.sds.ravel() / step, [0.35, 4], rtol=0.1)
    cells = stats.norm(fit.means[:, 0], fit.mixture.sds.ravel())
    masses = cells.cdf(x[:, None] + step / 2) - cells.cdf(x[:, None] - step / 2)
    assert fit.loglik == pytest.approx(np.log(masses @ fit.weights / step).sum())


@pytest.mark.parametrize("d", [1, 3])
def test_levels_are_not_groups_however_many_the_rows(d):
    fit = unmix.fit(np.random.default_rng(4).normal(0.3, 1, (50_000, d)).round())
    assert (fit.n_components, fit.status) == (1, "converged")


def test_a_coarse_table_scores_each_row_by_its_average_over_its_cell():
    rng = np.random.default_rng(5)
    x = two_groups(rng, [[1, 1, 2], [4, 3, 4]], [0.3, 0.8, 1], 300).round()
    fit = unmix.fit(x, 2, covariance="full")
    # The corners of this cube have the cell's mean and covariance, so are exact for a quadratic.
    corners = (np.indices([2] * 3).reshape(3, -1).T - 0.5) / np.sqrt(3)
    laws = map(stats.multivariate_normal, fit.means, fit.covariances)
    averages = np.array([law.logpdf(x[:, None] + corners).mean(axis=1) for law in laws])
    assert fit.status == "converged"
    assert fit.loglik == pytest.approx(np.log(fit.weights @ np.exp(averages)).sum())


@pytest.mark.parametrize("codes", [(0, 1), (1, 2), (-0.98021, 1.02019347)])
def test_a_column_of_codes_does_not_multiply_the_groups(codes):
    rng = np.random.default_rng(6)
    x = two_groups(rng, [[0, 0], [4, 4]], 1, 500)
    assert unmix.fit(np.c_[x, rng.choice(codes, len(x))]).n_components == 2


@pytest.mark.parametrize("d", [1, 3])
def test_a_small_wide_group_far_away_is_no_set_of_outliers(d):
    rng = np.random.default_rng(0)
    fit = unmix.fit(np.vstack([rng.normal(100, 15, (9900, d)), rng.normal(5000, 1000, (100, d))]))
    assert_allclose(fit.weights, [0.99, 0.01], atol=1e-6)


def test_nor_is_a_small_law():
    rng = np.random.default_rng(0)
    x, is_rare = rng.normal(size=5000), np.arange(5000) < 50
    fit = unmix.regress(x, np.where(is_rare, rng.normal(5000, 1000, 5000), rng.normal(x, 15)))
    assert_allclose(fit.weights, [0.99, 0.01], atol=1e-4)


@pytest.mark.parametrize("n", [8, 12, 20, 30])
def test_a_few_values_of_one_gaussian_are_one_group(n):
    series = np.random.default_rng(n).normal(size=(1000, n))
    assert np.mean(unmix.fit_many(series).n_components > 1) < 0.06
    assert np.mean([unmix.fit(own).n_components > 1 for own in series[:40]]) < 0.13


def test_two_plain_groups_of_eight_are_still_two():
    series = np.random.default_rng(0).normal(np.repeat([0, 8], 8), size=(30, 16))
    assert np.mean([unmix.fit(own).n_components == 2 for own in series]) > 0.9
