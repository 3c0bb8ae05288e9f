import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted_mixtures import distance

import unmix
from unmix import FitWarning, InputError, Mixture

OVERLAPPING = Mixture([0.4, 0.6], [-1, 1], [0.5, 1.5])
APART = Mixture([0.6, 0.4], [0, 7], [1, 2])
TIED = Mixture([0.3, 0.45, 0.25], [-2.5, 0, 3], [1, 1, 1])
THREE = Mixture([0.3, 0.4, 0.3], [-3, 0, 4], [1, 0.6, 1.5])
NESTED = Mixture([0.5, 0.5], [0, 0], [1, 6])
SHAPES = [np.eye(3), [[1, 0.6, 0], [0.6, 1, 0.3], [0, 0.3, 2]], np.diag([0.5, 2, 1])]
SOLID = Mixture([0.4, 0.6], [[0, 0, 0], [1.5, -1, 1]], SHAPES[:2])
SOLID_NESTED = Mixture([0.4, 0.6], np.zeros((2, 3)), SHAPES[:2])
SOLID_THREE = Mixture([0.3, 0.3, 0.4], [[0, 0, 0], [4, 0, 1], [1, 4, -2]], SHAPES)
SOLID_APART = Mixture([0.7, 0.25, 0.05], 3 * SOLID_THREE.means, SHAPES)

EVERY_METHOD = ["pearson", "moments", "projection", "tails", "clustering"]


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        (OVERLAPPING, {"method": "pearson"}),
        (OVERLAPPING, {"method": "moments"}),
        (OVERLAPPING, {"method": "tails"}),
        (NESTED, {"method": "moments"}),
        (NESTED, {"method": "tails"}),
        (THREE, {"method": "moments"}),
        (THREE, {"method": "tails"}),
        (TIED, {"method": "moments", "covariance": "tied"}),
        (TIED, {"method": "moments", "variance": 1}),
        (SOLID, {"method": "projection"}),
        (SOLID, {"method": "projection", "form": "nearby"}),
        (SOLID_NESTED, {"method": "projection"}),
        (SOLID_THREE, {"method": "projection"}),
        (SOLID_APART, {"method": "clustering"}),
        (SOLID_APART, {"method": "clustering", "form": "random"}),
    ],
)
def test_each_method_finds_planted_components_and_raises_no_doubt(truth, options):
    fit = unmix.fit(truth.sample(200_000, rng=0), truth.n_components, **options)
    assert fit.status == "estimated"
    assert distance(fit.mixture, truth) < 0.1


def test_pearson_is_unpolished_and_keeps_its_other_root():
    x = unmix.Mixture([0.5, 0.5], [-1, 1], [1, 2]).sample(2_000_000, rng=0)
    fit = unmix.fit(x, 2, method="pearson")
    assert len(fit.alternatives) == 1
    for mixture in (fit.mixture, fit.alternatives[0].mixture):
        assert_allclose(mixture.moments(5), [np.mean(x**r) for r in range(1, 6)], atol=1e-8)
    assert_allclose(fit.loglik, fit.mixture.logpdf(x).sum())


def test_pearson_always_has_an_answer_and_names_an_inexact_one():
    with warnings.catch_warnings(action="ignore"):
        fits = [
            unmix.fit(OVERLAPPING.sample(1000, seed), 2, method="pearson") for seed in range(30)
        ]
    assert {fit.status for fit in fits} == {"estimated", "inexact"}
    assert np.median([distance(fit.mixture, OVERLAPPING) for fit in fits]) < 0.4
    with pytest.warns(FitWarning, match="equal means"):
        assert (
            distance(unmix.fit(NESTED.sample(50_000, rng=0), method="pearson").mixture, NESTED)
            < 0.1
        )


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_units_do_not_matter(method):
    x = APART.sample(3000, rng=0)
    plain, moved = (unmix.fit(data, 2, method=method) for data in (x, (x + 1e6) * 1e-9))
    assert distance(moved.mixture.rescale(1e9, -1e6), plain.mixture) < 1e-4


@pytest.mark.parametrize("method", EVERY_METHOD)
@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
def test_weights_are_repeats(method):
    x = APART.sample(2000, rng=0)
    counts = np.where(x > 3, 4, 1)
    weighted = unmix.fit(x, 2, sample_weight=counts, method=method)
    assert distance(weighted.mixture, unmix.fit(x.repeat(counts), 2, method=method).mixture) < 0.01


@pytest.mark.parametrize(
    "edges",
    [np.arange(-8.0, 10), np.r_[-np.inf, -3:6, np.inf], np.r_[-8, -5, -3:3:0.5, 3, 4, 6, 9]],
    ids=["equal", "open", "unequal"],
)
def test_coarse_bins_do_not_inflate_the_variances(edges):
    bins = unmix.Bins.from_edges(edges, 1e6 * np.diff(OVERLAPPING.cdf(edges)))
    assert distance(unmix.fit(bins, 2, method="pearson").mixture, OVERLAPPING) < 0.015


def test_a_stated_resolution_gets_sheppards_correction():
    fit = unmix.fit(APART.sample(400_000, rng=0).round(), 2, method="pearson", resolution=1)
    assert distance(fit.mixture, APART) < 0.015


def test_clusters_in_200_columns_of_any_units_are_described_by_their_own_rows():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=1600)
    x = (10 * np.eye(4, 200)[labels] + rng.normal(size=(1600, 200))) * rng.lognormal(0, 4, 200)
    fit = unmix.fit(x, 4, method="clustering")
    members = x[labels == 0]  # the only cluster whose first mean is high
    assert_allclose(fit.weights[-1], len(members) / len(x))
    assert_allclose(fit.means[-1], members.mean(axis=0))
    assert_allclose(fit.covariances[-1], np.cov(members.T, bias=True), rtol=1e-6)


@pytest.mark.parametrize("method", EVERY_METHOD[:4])
def test_a_single_gaussian_is_not_split(method):
    with pytest.warns(FitWarning, match="single Gaussian"):
        fit = unmix.fit(np.random.default_rng(0).normal(3, 2, 20_000), 2, method=method)
    assert distance(fit.mixture, Mixture([0.5, 0.5], [3, 3], [4, 4])) < 0.05


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_data_that_are_no_such_mixture_are_flagged(method):
    with pytest.warns(FitWarning):
        fit = unmix.fit(np.random.default_rng(0).exponential(size=20_000), 2, method=method)
    assert any("percentage points" in note for note in fit.notes)


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_missing_values_and_gross_outliers_are_set_aside(method):
    x = APART.sample(1000, rng=0)
    fit = unmix.fit(np.r_[np.nan, x, 1e6], 2, method=method)
    assert list(fit.set_aside) == [0, 1001]
    assert distance(fit.mixture, unmix.fit(x, 2, method=method).mixture) < 1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "clustering"}, "sds apart"),
        ({"method": "moments", "variance": 9}, "exceeds the data's own"),
    ],
)
def test_a_methods_own_assumption_is_checked(options, message):
    with pytest.warns(FitWarning, match=message):
        assert unmix.fit(OVERLAPPING.sample(5000, rng=0), 2, **options).status == "poor fit"


@pytest.mark.parametrize(
    ("truth", "k", "options", "message"),
    [
        (APART, 3, {"method": "pearson"}, "method='moments'"),
        (APART, None, {"method": "tails"}, "does not choose"),
        (APART, 17, {"method": "moments"}, "limit"),
        (APART, 2, {"method": "tails", "variance": 1}, "needs method='moments'"),
        (APART, 2, {"variance": 1}, "method='moments'"),
        (SOLID, 2, {"method": "pearson"}, "method='projection'"),
        (SOLID, 3, {"method": "projection", "form": "nearby"}, "2 components"),
        (SOLID, 2, {"method": "clustering", "covariance": "diag"}, "covariance"),
    ],
)
def test_what_a_method_cannot_do_is_refused(truth, k, options, message):
    with pytest.raises(InputError, match=message):
        unmix.fit(truth.sample(500, rng=0), k, **options)


def test_many_rows_keep_a_rare_far_group_and_lose_a_lone_stray():
    truth = Mixture([0.99, 0.01], [0, 14], [1, 1])
    x = truth.sample(300_000, rng=0)
    for data, strays in [(x, []), (np.r_[x, 90.0], [300_000])]:
        fit = unmix.fit(data, 2, method="pearson")
        assert list(fit.set_aside) == strays
        assert distance(fit.mixture, truth) < 0.1


def test_a_fit_is_saved_with_its_likelihood_and_can_be_run_again(tmp_path):
    x = TIED.sample(200_000, rng=0)
    fit = unmix.fit(x, 3, method="moments", variance=1)
    fit.save(tmp_path / "fit.json")
    loaded = unmix.load(tmp_path / "fit.json")
    assert_allclose(loaded.bic, 5 * np.log(len(x)) - 2 * fit.mixture.logpdf(x).sum())
    assert loaded.estimator.estimate(fit.data, np.random.default_rng(0)).mixture == fit.mixture


def test_binned_likelihood_is_that_of_the_intervals():
    counts, edges = np.histogram(APART.sample(5000, rng=0), 30)
    fit = unmix.fit(unmix.Bins.from_edges(edges, counts), 2, method="moments")
    assert_allclose(fit.loglik, counts @ np.log(np.diff(fit.mixture.cdf(edges))))
    with pytest.raises(InputError, match="open-ended"):
        unmix.fit(unmix.Bins.from_edges([0, 1, 2, 3, np.inf], [9, 5, 9, 9]), method="pearson")


def test_rows_that_change_after_a_large_fit_are_not_taken_for_its_data():
    x = unmix.Mixture([0.4, 0.6], [0, 4], [1, 1]).sample(200_000, rng=0)
    fit = unmix.fit(x, method="pearson")
    x += 1
    for late in (lambda: fit.loglik, fit.intervals):
        with pytest.raises(unmix.InputError, match="changed since they were fitted"):
            late()
