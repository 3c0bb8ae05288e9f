"""What a user does with a Poisson or a gamma fit, against values worked out by other means."""

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose
from scipy import stats

import unmix


def two_poissons(low, high, seed=0):
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.poisson(low, 300), rng.poisson(high, 200)])


def test_hasselblads_death_notices():
    days = [162, 267, 271, 185, 111, 61, 27, 8, 3, 1]
    fit = unmix.fit(np.arange(10), 2, family="poisson", sample_weight=days)
    assert fit.loglik == pytest.approx(-1989.94586, abs=1e-4)
    assert_allclose(fit.means[:, 0], [1.256, 2.663], atol=0.01)


@pytest.mark.parametrize("shape", [0.05, 1.0, 3000.0])
def test_one_gamma_is_scipys_with_the_textbook_error(shape):
    values = np.random.default_rng(0).gamma(shape, 1e-6, 800)
    fitted_shape, _, scale = stats.gamma.fit(values, floc=0)
    table = unmix.fit(values, 1, family="gamma").intervals().set_index("parameter")
    assert_allclose(table.estimate[["mean", "shape"]], [fitted_shape * scale, fitted_shape], 1e-4)
    assert table.se["mean"] == pytest.approx(scale * np.sqrt(fitted_shape / 800), rel=1e-3)


@pytest.mark.parametrize("means", [(0.5, 12), (1e6, 1.006e6)])
def test_the_peaks_of_poissons_that_stand_apart_are_their_means_rounded_down(means):
    fit = unmix.fit(two_poissons(*means), 2, family="poisson")
    assert_allclose(fit.modes(), np.floor(fit.means[:, 0]), rtol=0, atol=1e-6 * means[1])


def test_a_gammas_peak_may_be_at_zero():
    rng = np.random.default_rng(0)
    fit = unmix.fit([*rng.gamma(0.5, 1, 300), *rng.gamma(200, 0.2, 200)], 2, family="gamma")
    mean, shape = fit.model.parameters[1]
    assert_allclose(fit.modes(), [0, mean * (1 - 1 / shape)], rtol=1e-6)


def test_counts_are_cut_and_ranked_between_whole_numbers():
    fit, counts = unmix.fit(two_poissons(2, 12), 2, family="poisson"), np.arange(30)
    assert fit.cutoffs().cutoff[0] == counts[fit.predict(counts) == 0].max() + 0.5
    shares = stats.poisson.cdf(counts[:, None], fit.means[:, 0]) @ fit.weights
    levels = [0, 0.01, 0.3, 0.6, 0.99]
    assert fit.mixture.ppf(levels).tolist() == shares.searchsorted(levels).tolist()
    assert fit.mixture.pdf([-1, 2.5, np.inf]).tolist() == [0, 0, 0]


def test_a_count_on_the_edge_of_a_bin_is_pointed_out():
    values, edges = two_poissons(2, 12), np.arange(31.0)
    on_edges, between = (
        unmix.fit(unmix.Bins.from_edges(own, np.histogram(values, own)[0]), 2, family="poisson")
        for own in (edges, edges - 0.5)
    )
    assert "(lower, upper]" in on_edges.notes[0]
    assert not between.notes
    assert between.loglik == pytest.approx(unmix.fit(values, 2, family="poisson").loglik, abs=1e-3)
    assert between.goodness_of_fit().p_value > 0.01


@pytest.mark.parametrize("n_zeros", [30, 3000])
def test_a_group_of_zeros_has_the_interval_of_its_likelihood_ratio(n_zeros):
    values = np.append(np.zeros(n_zeros), np.random.default_rng(0).poisson(40, 200))
    table = unmix.fit(values, 2, family="poisson").intervals().set_index(["component", "parameter"])
    upper = stats.chi2(1).ppf(0.95) / (2 * n_zeros)
    assert 0.8 * upper < table.upper[0, "mean"] <= upper


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(5))
def test_a_streamed_mean_leaves_zero_though_its_sample_does_not(seed):
    rng = np.random.default_rng(seed)
    values = rng.poisson(rng.choice([0.003, 3.0], 300_000)).astype(float)
    np.save("counts.npy", values)
    streamed = unmix.fit(np.load("counts.npy", mmap_mode="r"), 2, family="poisson")
    assert streamed.loglik == pytest.approx(unmix.fit(values, 2, family="poisson").loglik, abs=0.01)


def test_the_command_line_takes_a_family(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts = two_poissons(2, 12)
    pd.DataFrame({"visits": counts, "site": np.resize(["a", "b"], 500)}).to_csv("rows.csv")
    fit, command = unmix.fit(counts, family="poisson"), ("fit", "rows.csv", "-c", "visits")
    run(*command, "--family", "poisson", "--save", "fit.json", "--report", "report.html")
    assert "Poisson" in (tmp_path / "report.html").read_text(encoding="utf-8")
    run("predict", "fit.json", "rows.csv", "-o", "groups.csv")
    assert pd.read_csv("groups.csv").group.tolist() == fit.predict(counts).tolist()
    by_site = run(*command, "--family", "poisson", "--by", "site", "--json").json
    alone = [unmix.fit(counts[start::2], family="poisson").loglik for start in (0, 1)]
    assert_allclose(by_site["loglik"], alone, atol=0.01)


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_a_column_of_points_gets_one_answer_a_row_in_any_family(family):
    x = np.random.default_rng(0).gamma(20, size=100)
    mixture = unmix.fit(x, 1, family=family).mixture
    for method in (mixture.pdf, mixture.cdf):
        assert method(x[:, None]).tolist() == method(x).tolist()
    assert_allclose(mixture.ppf(mixture.cdf(x)[:, None]), x[:, None])
