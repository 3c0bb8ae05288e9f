"""Laws of counts, shares, positive and censored values, against SciPy's densities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import unmix

N = 500
INTERCEPTS, SLOPES, WEIGHTS = np.array([0.5, 2.6]), np.array([-0.5, 0.4]), np.array([0.6, 0.4])


def skew_t_logpdf(y, eta, scale, shape, degrees):
    z = (y - eta) / scale
    slant = shape * z * np.sqrt((degrees + 1) / (degrees + z * z))
    return np.log(2 / scale) + stats.t.logpdf(z, degrees) + stats.t.logcdf(slant, degrees + 1)


# For each family: the true shapes, and SciPy's distribution of a linear predictor and shapes.
FAMILIES = {
    "poisson": ((), lambda eta: stats.poisson(np.exp(eta))),
    "negative-binomial": ((0.15,), lambda eta, d: stats.nbinom(1 / d, 1 / (1 + d * np.exp(eta)))),
    "gamma": ((8.0,), lambda eta, shape: stats.gamma(shape, scale=np.exp(eta) / shape)),
    "binomial": ((), lambda eta: stats.binom(20, special.expit(eta))),
    "gaussian": ((0.4,), stats.norm),
    "t": ((0.3, 4.0), lambda eta, sigma, degrees: stats.t(degrees, eta, sigma)),
    "flat-topped": ((0.7, 12.0), lambda eta, scale, power: stats.gennorm(power, eta, scale)),
    "skew-normal": ((0.6, 3.0), lambda eta, scale, shape: stats.skewnorm(shape, eta, scale)),
}


def planted(family, seed=2, n=N):
    rng = np.random.default_rng(seed)
    x, offset = rng.uniform(0, 2, n), rng.uniform(-0.3, 0.3, n)
    laws, (shapes, distribution) = rng.choice(2, n, p=WEIGHTS), FAMILIES[family]
    y = distribution(INTERCEPTS[laws] + SLOPES[laws] * x + offset, *shapes).rvs(random_state=rng)
    return pd.DataFrame({"x": x, "y": y, "o": offset})


def fit_of(family, frame, count=2, **options):
    options |= {"trials": 20} if family == "binomial" else {}
    return unmix.regress("y ~ x", frame, count, family=family, offset="o", **options)


def by_law(fit):
    """Return the parameters with a row for each law: weight, intercept, slope and shapes."""
    return fit.parameters.estimate.to_numpy().reshape(fit.n_components, -1)


def scipy_loglik(family, frame, table, log_density=None):
    eta = table[:, 1] + table[:, 2] * frame[["x"]].to_numpy() + frame[["o"]].to_numpy()
    y = frame[["y"]].to_numpy()
    if log_density:
        logs = log_density(y, eta, *table[:, 3:].T)
    else:
        own = FAMILIES[family][1](eta, *table[:, 3:].T)
        logs = own.logpmf(y) if hasattr(own.dist, "pmf") else own.logpdf(y)
    return special.logsumexp(logs + np.log(table[:, 0] / table[:, 0].sum()), axis=1).sum()


def assert_is_maximum(fit, loglik, tied=()):
    """No parameter moves the independent likelihood at the fit; `tied` ones move together."""
    table = by_law(fit)
    assert_allclose(fit.loglik, loglik(table), rtol=1e-9)
    for j, place in np.ndindex(table.shape):
        step = np.zeros_like(table)
        step[slice(None) if place in tied else j, place] = 1e-5
        assert abs(loglik(table + step) - loglik(table - step)) / 2e-5 < 0.02


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_reaches_the_maximum_near_the_truth(family):
    frame = planted(family)
    fit = fit_of(family, frame, None)
    assert (fit.family, fit.n_components, fit.status) == (family, 2, "converged")
    assert_is_maximum(
        fit, lambda own: scipy_loglik(family, frame, own), [4] * (family in ("t", "flat-topped"))
    )
    assert_allclose(fit.intercept, INTERCEPTS, atol=0.35)
    assert_allclose(fit.score_samples(frame).sum(), fit.loglik)


def test_skew_t_noise_reaches_its_maximum():
    frame = planted("t", n=300)
    fit = fit_of("skew-t", frame)
    assert_is_maximum(fit, lambda own: scipy_loglik("", frame, own, skew_t_logpdf), [5])


@pytest.mark.parametrize("family", FAMILIES)
def test_predictions_are_those_of_the_fitted_mixture(family, tmp_path):
    fit_of(family, planted(family)).save(tmp_path / "fit.json")
    fit, new = unmix.load(tmp_path / "fit.json"), planted(family, seed=1, n=20)
    table = by_law(fit)
    eta = table[:, 1] + table[:, 2] * new[["x"]].to_numpy() + new[["o"]].to_numpy()
    laws = FAMILIES[family][1](eta, *table[:, 3:].T)
    assert_allclose(fit.predict(new), laws.mean() @ fit.weights)
    for end, share in zip(fit.predict_interval(new, 0.9).T, (0.05, 0.95), strict=True):
        step = 1 if hasattr(laws.dist, "pmf") else 1e-6
        assert (laws.cdf(end[:, None]) @ fit.weights >= share - 1e-9).all()
        assert (laws.cdf(end[:, None] - step) @ fit.weights < share).all()
    drawn = fit.sample(new.loc[new.index.repeat(500)], rng=0)
    assert_allclose(drawn.mean(), fit.predict(new).mean(), rtol=0.05)


def test_standard_errors_are_those_of_the_observed_information():
    frame = planted("negative-binomial")
    fit = fit_of("negative-binomial", frame)
    top = by_law(fit).ravel()[1:]  # the first weight is what the second leaves

    def slope(point):
        def loglik(at):
            return scipy_loglik("negative-binomial", frame, np.r_[1 - at[3], at].reshape(2, -1))

        return [(loglik(point + h) - loglik(point - h)) / 2e-4 for h in 1e-4 * np.eye(len(top))]

    errors = np.sqrt(np.diag(np.linalg.inv(-optimize.approx_fprime(top, slope, 1e-5))))
    assert_allclose(fit.intervals(method="information").se[1:], errors, rtol=0.01)


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_a_shared_term_has_one_coefficient(family):
    frame = planted(family).assign(o=0.0)
    fit = unmix.regress("y ~ 1", frame, 2, family=family, shared="~ x")
    assert fit.feature_names == fit.shared_names == ("x",)
    assert fit.coef[0, 0] == pytest.approx(fit.coef[1, 0], rel=1e-12)
    assert fit.n_parameters == 4 + 2 * (family == "gaussian")
    assert_is_maximum(fit, lambda own: scipy_loglik(family, frame, own), tied=[2])
    arrays = unmix.regress(frame[["x"]], frame.y, 2, family=family, shared=["x"])
    assert_allclose(arrays.loglik, fit.loglik)
    assert fit.intervals().query("parameter == 'coef[x]'").se.std() < 1e-9


def test_a_censored_response_has_the_likelihood_of_tobit():
    frame, low, high = planted("gaussian"), -0.3, 3.2
    frame["y"] = frame.y.clip(low, high)
    fit = fit_of("gaussian", frame, censored=(low, high))

    def log_density(y, eta, sigma):
        own = stats.norm(eta, sigma)
        return np.select([y <= low, y >= high], [own.logcdf(y), own.logsf(y)], own.logpdf(y))

    assert_is_maximum(fit, lambda own: scipy_loglik("", frame, own, log_density))
    assert_allclose(fit.coef[:, 0], SLOPES, atol=0.15)
    ends = fit.predict_interval(frame, 0.99)
    assert (ends.min(), ends.max()) == (low, high)
    assert_allclose(fit.predict(frame).mean(), frame.y.mean(), atol=0.02)
    by_row = fit_of("gaussian", frame, censored=(np.full(N, low), high))
    assert_allclose(by_row.loglik, fit.loglik)


def test_excess_zeros_are_one_component_with_one_parameter():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, N)
    y = rng.poisson(np.exp(0.5 + 0.7 * x)) * (rng.random(N) > 0.3)
    fit = unmix.regress(x, y, family="poisson")

    def loss(at):
        share, mean = special.expit(at[0]), np.exp(at[1] + at[2] * x)
        return -np.log(share * (y == 0) + (1 - share) * stats.poisson.pmf(y, mean)).sum()

    assert (fit.n_components, fit.n_parameters, fit.status) == (2, 3, "converged")
    assert_allclose(fit.loglik, -optimize.minimize(loss, np.zeros(3)).fun, atol=1e-4)
    assert "excess zeros" in fit.notes[0]
    assert unmix.test_components(fit, 2, n_replicates=9).p_value > 0.1


def test_the_test_tells_two_laws_of_counts_from_one():
    fit = fit_of("poisson", planted("poisson", n=150))
    assert unmix.test_components(fit, 1, n_replicates=19).p_value == 0.05


def test_a_yes_or_no_response_is_logistic():
    rng = np.random.default_rng(0)
    x = rng.normal(size=N)
    is_yes = rng.logistic(size=N) < 1.5 * x - 0.5
    fit = unmix.regress("y ~ x", {"x": x, "y": np.where(is_yes, "yes", "no")})
    top = optimize.minimize(
        lambda at: -special.log_expit((2 * is_yes - 1) * (at[0] + at[1] * x)).sum(), [0, 0]
    )
    assert (fit.family, fit.n_components) == ("binomial", 1)
    assert_allclose([fit.intercept[0], fit.coef[0, 0]], top.x, atol=1e-4)
    assert any("cannot identify" in note for note in unmix.regress(x, is_yes, 2).notes)
    assert not any("Separation" in note for note in fit.notes)
    separated = unmix.regress(x, x > 0.3)
    assert separated.status == "converged"
    assert any("Separation" in note for note in separated.notes)


def test_weights_are_repeats_and_units_do_not_matter():
    frame, copies = planted("gamma", n=200), np.random.default_rng(0).integers(1, 4, 200)
    weighted = fit_of("gamma", frame, sample_weight=copies)
    repeated = frame.loc[frame.index.repeat(copies)]
    scaled = fit_of("gamma", repeated.assign(x=1e4 + repeated.x, y=1e-9 * repeated.y))
    assert_allclose(scaled.loglik + copies.sum() * np.log(1e-9), weighted.loglik, atol=1e-5)
    assert_allclose(scaled.coef, weighted.coef, atol=1e-4)


def test_streamed_counts_reach_the_fit_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("unmix.streaming.sample._MOST_ROWS", 2000)
    frame = planted("poisson", n=12_000)
    frame.to_csv(tmp_path / "counts.csv", index=False)
    streamed = fit_of("poisson", tmp_path / "counts.csv")
    assert streamed.data_is_sample
    assert_allclose(streamed.loglik, fit_of("poisson", frame).loglik, atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "weibull"}, "family must be one of"),
        ({"family": "poisson"}, "In row 0, the response is .* whole numbers from 0"),
        ({"family": "binomial"}, "0 and 1, unless trials="),
        ({"family": "gamma", "trials": 3}, "for a binomial response"),
        ({"family": "t", "censored": (0, None)}, "for Gaussian laws"),
        ({"family": "t", "sparse": True}, "for Gaussian laws of single rows"),
        ({"offset": "o", "outliers": "heavy"}, "family='t'"),
        ({"offset": "days"}, "no column 'days'"),
        ({"offset": [1, 2]}, "offset has 2 rows"),
        ({"shared": "y ~ x"}, "no response"),
        ({"random": "~ 1"}, "needs subjects"),
        ({"censored": (100, None)}, "Every response lies"),
    ],
)
def test_options_that_cannot_work_are_explained(options, message):
    with pytest.raises(unmix.InputError, match=message):
        unmix.regress("y ~ x", planted("gaussian"), 2, **options)
