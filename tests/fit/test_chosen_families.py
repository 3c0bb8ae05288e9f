"""A fit whose family was chosen offers what a Gaussian fit does, with the same meaning."""

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose
from scipy import stats

import unmix


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 2)) + 6 * (rng.random((400, 1)) < 0.4)
    return pd.DataFrame({"titre": np.exp(0.7 * values[:, 0]), "level": values[:, 1]})


@pytest.fixture(scope="module")
def fit(table):
    fit = unmix.fit(table)
    assert fit.family == {"titre": "lognormal", "level": "gaussian"}
    return fit


def test_a_marginal_is_the_mixture_of_its_columns(fit, table):
    found = fit.parameters.set_index("parameter").estimate
    groups = stats.lognorm(found["log_sd[titre]"], scale=found["median[titre]"])
    assert fit.mixture.marginal("titre").cdf(3.0) == pytest.approx(groups.cdf(3.0) @ fit.weights)
    assert_allclose(fit.mixture.marginal([1, 0]).pdf([1.0, 2.0]), fit.mixture.pdf([2.0, 1.0]))
    alone = unmix.fit(table.titre).mixture
    assert alone.marginal("titre").ppf(0.5) == alone.ppf(0.5)


def test_gaps_are_filled(fit, table):
    filled = fit.impute(pd.DataFrame({"titre": [np.nan, 60.0], "level": [0.0, np.nan]}))
    assert_allclose(filled, [[1, 0], [60, 6]], atol=0.2)
    assert_allclose(unmix.fit(table.titre).impute([np.nan, 2]), [table.titre.mean(), 2], rtol=0.05)


@pytest.mark.parametrize("columns", [["titre"], ["titre", "level"]])
def test_a_start_brings_its_family(table, columns, tmp_path):
    first = unmix.fit(table[columns])
    again = unmix.fit(table[columns], 2, init=first)
    assert (again.family, again.loglik) == (first.family, pytest.approx(first.loglik, abs=0.01))
    first.save(start := tmp_path / "start.json")
    table[columns].to_csv(rows := tmp_path / "rows.csv", index=False)
    assert run("fit", rows, "-k", 2, "--init", start, "--json").json["family"] == first.family


def test_a_comparison_says_which_family_it_needs(table):
    with pytest.raises(unmix.InputError, match=r"family=.gaussian"):
        unmix.compare(unmix.fit(table.titre), unmix.Mixture([1], [0], [1]))


def test_the_summary_names_the_columns_on_a_log_scale(fit):
    assert "only in 'titre')" in fit.summary().partition("\n")[0]


def test_the_test_of_components_keeps_each_columns_scale(fit, table):
    one = unmix.fit(table, 1, family=fit.family, covariance=fit.covariance)
    found = unmix.test_components(fit, 1, 2, n_replicates=1)
    assert found.statistic == pytest.approx(2 * (fit.loglik - one.loglik), abs=0.05)


@pytest.mark.parametrize("unit", [1e13, 1e60])
def test_huge_amounts_are_not_taken_for_counts(table, unit):
    plain, huge = unmix.fit(table.titre), unmix.fit((table.titre * unit).round())
    assert huge.family == plain.family
    assert_allclose(huge.means, plain.means * unit, rtol=1e-3)


@pytest.mark.filterwarnings("error")
def test_flat_tops_that_lie_far_apart_are_cut_between():
    rng = np.random.default_rng(0)
    values = rng.random(400) + 2000 * (np.arange(400) % 2)
    fit = unmix.fit(values, 2, family="flat-topped")
    assert fit.cutoffs(n_replicates=20).cutoff[0] == pytest.approx(1000, abs=100)


def test_flat_tops_are_fitted_to_bins_far_beyond_their_edges():
    rng = np.random.default_rng(1)
    values = np.append(rng.uniform(-5, 0, 480), rng.uniform(3, 9, 320))
    counts, edges = np.histogram(values, np.quantile(values, np.linspace(0, 1, 30)))
    fit = unmix.fit(
        unmix.Bins.from_edges(edges, counts), 2, family="flat-topped", covariance="full"
    )
    assert fit.loglik == pytest.approx(counts @ np.log(np.diff(fit.mixture.cdf(edges))), abs=1e-3)
    truth = stats.uniform([-5, 3], [5, 6]).cdf(edges[:, None]) @ [0.6, 0.4]
    assert fit.loglik > counts @ np.log(np.diff(truth)) - 3
