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
