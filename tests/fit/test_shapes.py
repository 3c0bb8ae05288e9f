"""With nothing stated, a population of any shape is one group, and Gaussians stay Gaussian."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.metrics import adjusted_rand_score

import unmix
from unmix.numerics.log_concave import fit_log_concave

pytestmark = pytest.mark.filterwarnings("error")

OURS = {
    "lognormal": stats.lognorm(0.8),
    "gamma": stats.gamma(3),
    "weibull": stats.weibull_min(12, scale=50),
    "beta": stats.beta(2, 5),
    "t": stats.t(4),
    "skew-normal": stats.skewnorm(6),
    "flat-topped": stats.gennorm(20),
    "poisson": stats.poisson(3),
    "negative-binomial": stats.nbinom(2, 0.2),
}
OTHERS = {
    "uniform": stats.uniform(10, 5),
    "triangular": stats.triang(0.2, -1, 4),
    "Laplace": stats.laplace(),
    "Gumbel": stats.gumbel_r(),
    "Cauchy": stats.cauchy(),
    "Pareto": stats.pareto(2.5),
    "ratings": stats.binom(4, 0.6),
}


def draw(shapes, sizes, seed=0):
    """Return values from each shape in turn, and their labels."""
    rng = np.random.default_rng(seed)
    values = [own.rvs(size, random_state=rng) for own, size in zip(shapes, sizes, strict=True)]
    return np.concatenate(values) * 1.0, np.repeat(np.arange(len(sizes)), sizes)


@pytest.mark.parametrize("name", OURS)
def test_one_of_our_shapes_is_one_group_of_that_family(name):
    fit = unmix.fit(draw([OURS[name]], [4000])[0])
    assert (fit.n_components, fit.family, fit.set_aside.size) == (1, name, 0)


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_shape_is_one_group(name):
    fit = unmix.fit(draw([OTHERS[name]], [5000])[0])
    assert (fit.n_components, fit.set_aside.size) == (1, 0)


@pytest.mark.parametrize("seed", range(4))
def test_counts_are_no_rounded_amounts(seed):
    assert unmix.fit(draw([stats.nbinom(2, 0.1)], [1000], seed)[0]).family == "negative-binomial"


def test_a_refused_count_is_named_and_can_be_had():
    x = draw([OTHERS["triangular"]], [20_000])[0]
    assert 'family="gaussian"' in " ".join(unmix.fit(x).notes).replace("'", '"')
    assert unmix.fit(x, family="gaussian").n_components > 3


@pytest.mark.parametrize(
    "shapes",
    [
        [stats.uniform(0, 3), stats.laplace(6, 0.6)],
        [stats.gumbel_r(-9), stats.t(3, 3), stats.triang(0.3, 9, 4)],
        [stats.poisson(2), stats.nbinom(20, 0.4)],
    ],
)
def test_populations_with_a_valley_between_are_counted(shapes):
    x, labels = draw(shapes, [3000] * len(shapes))
    fit = unmix.fit(x)
    assert fit.n_components == len(shapes)
    assert np.mean(fit.predict(x) == labels) > 0.98


def test_two_lognormals_are_cut_in_the_users_units():
    shapes = [stats.lognorm(0.5, scale=np.exp(1.4)), stats.lognorm(0.75, scale=np.exp(5))]
    fit = unmix.fit(draw(shapes, [1200, 2400])[0].round(2))
    cut = optimize.brentq(lambda x: shapes[0].pdf(x) - 2 * shapes[1].pdf(x), 5, 100)
    assert (fit.n_components, fit.family) == (2, "lognormal")
    assert fit.cutoffs()["cutoff"][0] == pytest.approx(cut, rel=0.1)
    assert_allclose(fit.means[:, 0], [own.mean() for own in shapes], rtol=0.05)


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_gaussians_that_barely_part_are_still_found(share):
    sizes = [int(2000 * share), int(2000 * (1 - share))]
    fits = [
        unmix.fit(draw([stats.norm(20), stats.norm(22.5)], sizes, seed)[0]) for seed in range(10)
    ]
    assert sum((fit.n_components, fit.family) == (2, "gaussian") for fit in fits) >= 9


@pytest.mark.parametrize("options", [{"covariance": "full"}, {"family": "gaussian"}])
def test_naming_a_gaussian_option_keeps_the_gaussian(options):
    fit = unmix.fit(draw([OURS["lognormal"]], [1000])[0], **options)
    assert fit.family == "gaussian"
    assert fit.n_components > 1


def test_the_family_is_chosen_for_a_stated_count_and_from_bins():
    x = draw([stats.lognorm(0.4, scale=8), stats.lognorm(0.5, scale=200)], [2000, 3000])[0]
    edges = np.geomspace(1, 2000, 40)
    for fit in (
        unmix.fit(x, 2),
        unmix.fit(unmix.Bins.from_edges(edges, np.histogram(x, edges)[0])),
    ):
        assert fit.family == "lognormal"
        assert_allclose(fit.model.arrays()["median"], [8, 200], rtol=0.04)


@pytest.mark.parametrize("family", [None, "lognormal", "gamma"])
def test_zeros_beside_positive_values_are_a_group(family):
    x = np.append(np.zeros(600), draw([stats.lognorm(0.6, scale=50)], [1400])[0])
    fit = unmix.fit(x, family and 2, family=family)
    assert_allclose(fit.weights, [0.3, 0.7], atol=0.002)
    assert (fit.predict(x) == (x > 0)).all()
    assert max(fit.means[0, 0], fit.covariances[0, 0, 0]) < 0.01
    assert np.isfinite(fit.score(x))


def test_values_that_were_rounded_to_zero_are_no_group():
    fit = unmix.fit(draw([stats.gamma(0.6)], [3000])[0].round(2))
    assert (fit.n_components, fit.family) == (1, "gamma")
    assert fit.model.arrays()["shape"] == pytest.approx(0.6, abs=0.04)


def test_gross_outliers_are_no_long_tail():
    x = np.append(draw([stats.norm(50, 5)], [1000])[0], [400.0, 900.0, 1e5])
    fit = unmix.fit(x)
    assert (fit.family, fit.set_aside.tolist()) == ("gaussian", [1000, 1001, 1002])


def test_a_list_is_no_worse_than_any_family_in_it():
    x = draw([stats.gamma(2), stats.gamma(30, scale=0.5)], [300, 200])[0]
    names = ["weibull", "poisson", "gamma", "gaussian"]
    fit, alone = unmix.fit(x, family=names), [unmix.fit(x, family=own) for own in names[::2]]
    assert fit.bic == pytest.approx(min(own.bic for own in alone), abs=0.01)
    assert set(fit.selection["family"]) == {"weibull", "gamma", "gaussian"}


@pytest.mark.parametrize("criterion", ["aic", "bic", "adjusted-bic", "icl"])
def test_a_named_criterion_decides_alone(criterion):
    x = draw([stats.norm(), stats.norm(2.2), stats.norm(9)], [700, 700, 300])[0]
    fit = unmix.fit(x, range(1, 5), family="gaussian", criterion=criterion)
    table = fit.selection
    assert fit.bic == table["bic"][table[criterion.replace("-", "_")].idxmin()]
    assert_allclose(table["aic"], 2 * table["n_parameters"] - 2 * table["loglik"])
    assert fit.n_components == {"icl": 2, "bic": 3}.get(criterion, fit.n_components)


def test_the_entropy_is_that_of_the_memberships(tmp_path):
    x = draw([stats.norm(), stats.norm(3)], [300, 200])[0]
    fit = unmix.fit(x)
    expected = 1 - stats.entropy(fit.predict_proba(x), axis=1).mean() / np.log(2)
    fit.save(tmp_path / "fit.json")
    assert_allclose([fit.entropy, unmix.load(tmp_path / "fit.json").entropy], expected)


def test_heavy_outliers_are_the_t_family():
    x = draw([stats.t(5), stats.t(5, 9)], [500, 400])[0]
    named, heavy = unmix.fit(x, 2, family="t"), unmix.fit(x, 2, outliers="heavy")
    degrees = named.degrees_of_freedom
    assert named.loglik == pytest.approx(heavy.loglik)
    assert_allclose(named.covariances, heavy.covariances * degrees / (degrees - 2), rtol=1e-4)


def groups_in_columns(noise, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=1200)
    return 4.5 * np.eye(3)[labels] + noise(rng, (1200, 3)), labels


def test_a_log_scale_is_chosen_for_each_column(tmp_path):
    x, labels = groups_in_columns(lambda rng, shape: rng.normal(size=shape))
    logs, x = x[:, [0, 2]] / 2, np.column_stack([np.exp(x[:, 0] / 2), x[:, 1], np.exp(x[:, 2] / 2)])
    fit = unmix.fit(x)
    plain = unmix.fit(np.insert(logs, 1, x[:, 1], axis=1), 3, covariance=fit.covariance)
    assert fit.family == {0: "lognormal", 1: "gaussian", 2: "lognormal"}
    assert fit.loglik == pytest.approx(plain.loglik - logs.sum(), abs=0.01)
    assert fit.score_samples(x).sum() == pytest.approx(fit.loglik)
    assert adjusted_rand_score(labels, fit.predict(x)) > 0.98

    rows, own = fit.sample(200_000, rng=0, return_labels=True)
    assert_allclose(rows[own == 0].mean(axis=0), fit.means[0], atol=0.03, rtol=0.02)
    assert_allclose(np.cov(rows[own == 0].T), fit.covariances[0], atol=0.05, rtol=0.06)
    assert unmix.fit(x, 3, family=fit.family).loglik == pytest.approx(fit.loglik, abs=0.01)
    fit.save(tmp_path / "fit.json")
    assert unmix.load(tmp_path / "fit.json").summary() == fit.summary()
    assert {"median[0]", "log_sd[0]", "mean[1]"} <= set(fit.intervals()["parameter"])


@pytest.mark.parametrize(
    ("noise", "family"),
    [
        (lambda rng, shape: rng.normal(size=shape), "gaussian"),
        (lambda rng, shape: stats.multivariate_t(shape=np.eye(3) / 2, df=4).rvs(1200, rng), "t"),
        (lambda rng, shape: rng.gamma(2, 0.7, shape) - 9, None),
    ],
)
def test_groups_in_several_columns_are_counted_whatever_their_shape(noise, family):
    x, labels = groups_in_columns(noise)
    fit = unmix.fit(x)
    assert (fit.n_components, fit.family) == (3, family or fit.family)
    assert adjusted_rand_score(labels, fit.predict(x)) > 0.9


def test_many_series_and_streams_choose_too(tmp_path):
    shapes = [stats.norm(9), stats.gamma(5), stats.t(5)]
    series = [draw([own], [200], seed)[0] for own in shapes for seed in range(20)]
    series += [draw([stats.norm(), stats.norm(5)], [120, 80], seed)[0] for seed in range(20)]
    fits = unmix.fit_many(series)
    assert (np.reshape(fits.n_components, (4, 20)) == [[1], [1], [1], [2]]).mean(axis=1).min() > 0.8
    for place in (25, 45, 65):
        assert fits[place].score_samples(series[place]).sum() == pytest.approx(fits.loglik[place])

    x = draw([stats.lognorm(0.5), stats.lognorm(0.4, scale=30)], [90_000, 60_000])[0]
    np.save(tmp_path / "x.npy", x)
    streamed = unmix.fit(np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert (streamed.n_components, streamed.family) == (2, "lognormal")
    assert streamed.bic == pytest.approx(unmix.fit(x).bic, abs=0.05)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(4, 9))
def test_the_log_concave_fit_is_a_general_solvers(seed, size):
    rng = np.random.default_rng(seed)
    edges, counts = np.cumsum(rng.uniform(0.3, 2, size + 1)), rng.integers(1, 200, size) * 1.0
    widths, middles = np.diff(edges), (edges[1:] + edges[:-1]) / 2
    best = optimize.minimize(
        lambda logs: (widths @ np.exp(logs) - counts @ logs) / counts.sum(),
        np.full(size, np.log(counts.sum() / widths.sum())),
        constraints={"type": "ineq", "fun": lambda y: -np.diff(np.diff(y) / np.diff(middles))},
        tol=1e-12,
    )
    assert_allclose(fit_log_concave(edges, counts)[0], widths * np.exp(best.x), rtol=0.01)


def test_old_faithful_has_two_kinds_of_eruption():
    geyser = pd.read_csv(unmix.example_path("faithful"))
    assert [unmix.fit(own).n_components for own in (geyser, geyser["eruptions"])] == [2, 2]
    assert unmix.fit(geyser, family="gaussian").n_components == 3


def test_one_flat_population_in_several_columns_is_one_group():
    tables = [np.random.default_rng(seed).random((1000, 2 + seed)) for seed in range(3)]
    assert [unmix.fit(x).n_components for x in tables] == [1, 1, 1]


@pytest.mark.parametrize("d", [1, 3])
def test_one_far_row_is_no_group(d):
    x = np.random.default_rng(4).normal(size=(40, d))
    x[:15] += 8
    x[-1] -= 12 / d**0.5
    assert unmix.fit(x, family="gaussian").n_components == 3
    fit = unmix.fit(x)
    assert fit.n_components == 2
    assert adjusted_rand_score(np.arange(40) < 15, fit.predict(x)) == 1
