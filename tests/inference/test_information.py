"""Standard errors, against published values and against slow, obvious likelihoods."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import unmix
from unmix.families.gaussian.model import ALL

FAITHFUL = pd.read_csv(unmix.example_path("faithful"))
TONE = pd.read_csv(unmix.example_path("tone"))
TWO = unmix.Mixture([0.4, 0.6], [10.0, 15.0], [1.0, 2.0])


def errors(table, parameter):
    return table.se[table.parameter == parameter].to_numpy()


def slow_errors(loglik, estimate, steps):
    """From second differences of the log-likelihood itself."""
    moves = np.diag(steps)
    corners = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
    hessian = [
        [sum(sign * loglik(estimate + s * a + t * b) for s, t, sign in corners) for b in moves]
        for a in moves
    ]
    return np.sqrt(np.linalg.inv(-np.array(hessian) / (4 * np.outer(steps, steps))).diagonal())


def test_faithful_has_the_reference_errors():
    table = unmix.fit(FAITHFUL.waiting, 2, covariance="full").intervals()
    assert list(table) == ["component", "parameter", "estimate", "se", "lower", "upper"]
    assert table.attrs["method"] == "information"
    assert errors(table, "weight") == pytest.approx([0.03116475] * 2, rel=1e-4)
    assert errors(table, "mean") == pytest.approx([0.6996750, 0.5045947], rel=1e-4)
    assert errors(table, "sd") == pytest.approx([0.5373222, 0.4009613], rel=1e-4)


def test_tone_has_the_reference_errors():
    table = unmix.regress("tuned ~ stretchratio", TONE, 2).intervals()
    assert errors(table, "weight") == pytest.approx([0.04211776] * 2, rel=1e-3)
    assert errors(table, "intercept") == pytest.approx([0.09706749, 0.004189349], rel=1e-3)
    assert errors(table, "coef[stretchratio]") == pytest.approx([0.04323578, 0.00192259], rel=1e-3)
    assert errors(table, "sigma") == pytest.approx([0.01599449, 0.000608046], rel=1e-3)


def test_one_component_has_the_textbook_intervals():
    x = np.random.default_rng(0).normal(3, 2, 25)
    table = unmix.fit(x, 1).intervals(0.9).set_index("parameter")[["lower", "upper"]]
    assert list(table.loc["weight"]) == [1, 1]
    assert list(table.loc["mean"]) == pytest.approx(
        stats.t.interval(0.9, 24, x.mean(), stats.sem(x))
    )
    expected = np.sqrt(25 * x.var() / stats.chi2.ppf([0.95, 0.05], 24))
    assert list(table.loc["sd"]) == pytest.approx(expected, rel=1e-5)


def test_one_law_has_the_intervals_of_least_squares():
    rng = np.random.default_rng(0)
    year = np.arange(1990.0, 2020.0)
    y = 0.3 * year + rng.normal(size=30)
    slope = unmix.regress(year[:, None], y, 1).intervals().iloc[2]
    line = stats.linregress(year, y)
    expected = stats.t.interval(0.95, 28, line.slope, line.stderr)
    assert [slope.lower, slope.upper] == pytest.approx(expected, rel=1e-5)


def _pdf(x, w, m0, s0, m1, s1):
    return w * stats.norm.pdf(x, m0, s0) + (1 - w) * stats.norm.pdf(x, m1, s1)


def _cdf(x, w, m0, s0, m1, s1):
    return w * stats.norm.cdf(x, m0, s0) + (1 - w) * stats.norm.cdf(x, m1, s1)


def _recordings():
    x = TWO.sample(800, 1)
    counts, edges = np.histogram(x, np.arange(5.0, 22.0))
    kept, rounded = x[x > 9], x.round()
    return {
        "bins": (
            unmix.Bins.from_edges(edges, counts),
            {},
            lambda v: counts @ np.log(np.diff(_cdf(edges, *v))),
        ),
        "truncated": (
            kept,
            {"truncated": (9, None)},
            lambda v: np.log(_pdf(kept, *v) / (1 - _cdf(9, *v))).sum(),
        ),
        "censored": (
            np.minimum(x, 16),
            {"censored": (None, 16)},
            lambda v: np.log(np.where(x < 16, _pdf(x, *v), 1 - _cdf(16, *v))).sum(),
        ),
        "rounded": (
            rounded,
            {"resolution": 1},
            lambda v: np.log(_cdf(rounded + 0.5, *v) - _cdf(rounded - 0.5, *v)).sum(),
        ),
    }


@pytest.mark.parametrize("name", ["bins", "truncated", "censored", "rounded"])
def test_inexact_values(name):
    data, options, loglik = _recordings()[name]
    table = unmix.fit(data, 2, covariance="full", **options).intervals(method="information").drop(3)
    expected = slow_errors(loglik, table.estimate.to_numpy(), np.full(5, 1e-3))
    assert table.se.to_numpy() == pytest.approx(expected, rel=2e-3)


def test_constant_coefficient_of_variation():
    x = TWO.sample(600, 2)
    table = unmix.fit(x, 2, covariance="CV").intervals().drop([3, 5])

    def loglik(v):
        return np.log(_pdf(x, *v, v[2] * v[3] / v[1])).sum()

    expected = slow_errors(loglik, table.estimate.to_numpy(), np.full(4, 1e-3))
    assert table.se.to_numpy() == pytest.approx(expected, rel=2e-3)


def test_what_is_fixed_has_no_error_and_narrows_the_rest():
    x = TWO.sample(600, 3)
    fit = unmix.fit(x, 2, fixed={"means": [15.0, None], "sds": [None, 1.0]})
    table = fit.intervals()
    held = table.loc[[2, 4]]
    assert (held.se == 0).all()
    assert list(held.lower) == list(held.upper) == list(held.estimate)
    free = table.loc[[0, 1, 5]]
    expected = slow_errors(
        lambda v: np.log(_pdf(x, v[0], v[1], 1.0, 15.0, v[2])).sum(),
        free.estimate.to_numpy(),
        np.full(3, 1e-3),
    )
    assert free.se.to_numpy() == pytest.approx(expected, rel=2e-3)
    assert list(fit.intervals(method="bootstrap", n_replicates=40).se == 0) == list(table.se == 0)


def test_student_t_counts_the_error_in_its_degrees_of_freedom():
    rng = np.random.default_rng(0)
    x = rng.standard_t(4, 1000) + 9 * (rng.random(1000) < 0.5)
    table = (
        unmix.fit(x, 2, covariance="full", outliers="heavy").intervals(method="information").drop(3)
    )
    assert table.parameter.iloc[-1] == "degrees_of_freedom"

    def loglik(v):
        return np.log(
            v[0] * stats.t.pdf(x, v[5], *v[1:3]) + (1 - v[0]) * stats.t.pdf(x, v[5], *v[3:5])
        ).sum()

    expected = slow_errors(loglik, table.estimate.to_numpy(), np.full(6, 1e-3))
    assert table.se.to_numpy() == pytest.approx(expected, rel=5e-3)


def test_background():
    x = np.append(TWO.sample(800, 0), np.random.default_rng(0).uniform(-20, 40, 100))
    table = unmix.fit(x, 2, covariance="full", outliers="background").intervals().drop(3)
    assert table.parameter.iloc[-1] == "background_weight"
    expected = slow_errors(
        lambda v: np.log((1 - v[5]) * _pdf(x, *v[:5]) + v[5] / np.ptp(x)).sum(),
        table.estimate.to_numpy(),
        np.full(6, 1e-4),
    )
    assert table.se.to_numpy() == pytest.approx(expected, rel=2e-3)


def test_missing_values():
    rng = np.random.default_rng(0)
    x = rng.multivariate_normal([0, 5], [[1, 1.2], [1.2, 4]], 300)
    x[:100, 1] = np.nan
    table = unmix.fit(x, 1, covariance="full").intervals().drop(0)

    def loglik(v):
        covariance = np.outer(v[2:4], v[2:4]) * [[1, v[4]], [v[4], 1]]
        whole = stats.multivariate_normal.logpdf(x[100:], v[:2], covariance).sum()
        return whole + stats.norm.logpdf(x[:100, 0], v[0], v[2]).sum()

    expected = slow_errors(loglik, table.estimate.to_numpy(), np.full(5, 1e-3))
    assert table.se.to_numpy() == pytest.approx(expected, rel=2e-3)


def test_gate():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 500))
    y = np.where(rng.logistic(size=500) < 0.5 + z, x, 2 - x) + 0.3 * rng.normal(size=500)
    table = unmix.regress(x[:, None], y, 2, gate=z + 10, noise="shared").intervals()
    table = table[table.parameter != "weight"].drop_duplicates(["parameter", "estimate"])

    def loglik(v):
        second = 1 / (1 + np.exp(-v[5] - v[6] * (z + 10)))
        densities = stats.norm.pdf(y, [v[0] + v[1] * x, v[3] + v[4] * x], v[2])
        return np.log((1 - second) * densities[0] + second * densities[1]).sum()

    expected = slow_errors(loglik, table.estimate.to_numpy(), np.full(7, 2e-4))
    assert table.se.to_numpy() == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("code", ALL)
def test_every_structure_agrees_with_its_bootstrap(code):
    """The bootstrap knows a structure only through the M-step, which shares nothing with this."""
    covariances = [[[1, 0.5, 0], [0.5, 2, 0.6], [0, 0.6, 5]], [[3, -1, 0], [-1, 1, 0], [0, 0, 9]]]
    planted = unmix.Mixture([0.4, 0.6], [[0, 0, 0], [9, 9, 9]], covariances)
    truth = unmix.fit(planted.sample(2000, 0), 2, covariance=code)
    fit = unmix.fit(truth.sample(2000, 1), 2, covariance=code)
    assert fit._estimator()._own.size + fit.n_components - 1 == fit.n_parameters
    informed, resampled = fit.intervals(), fit.intervals(method="bootstrap", n_replicates=200)
    assert informed.attrs["method"] == "information"
    assert informed.se.to_numpy() == pytest.approx(resampled.se.to_numpy(), rel=0.25)


def test_weights_are_repeats():
    values, counts = np.unique(FAITHFUL.waiting, return_counts=True)
    weighted = unmix.fit(values, 2, sample_weight=counts).intervals()
    pd.testing.assert_frame_equal(weighted, unmix.fit(FAITHFUL.waiting, 2).intervals(), rtol=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0.0), (1e9, 0.0), (1.0, 1e9)])
def test_units_do_not_matter(scale, shift):
    plain = unmix.fit(FAITHFUL, 2, covariance="full").intervals()
    moved = unmix.fit(FAITHFUL * scale + shift, 2, covariance="full").intervals()
    has_unit = plain.parameter.str.match("mean|sd")
    assert moved.se.to_numpy() == pytest.approx(plain.se * np.where(has_unit, scale, 1), rel=1e-3)


def test_large_data_have_the_errors_of_their_size():
    mixture = unmix.Mixture([0.999, 0.001], [[0, 0], [20, 20]], [np.eye(2), np.eye(2)])
    fit = unmix.fit(mixture.sample(100_000, 0), 2, covariance="full")
    expected = fit.mixture.sds[:, 0] / np.sqrt(1e5 * fit.weights)
    assert errors(fit.intervals(), "mean[0]") == pytest.approx(expected, rel=1e-3)
    resampled = fit.intervals(method="bootstrap", n_replicates=100)
    assert errors(resampled, "mean[0]") == pytest.approx(expected, rel=0.25)
