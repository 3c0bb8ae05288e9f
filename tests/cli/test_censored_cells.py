"""Cells such as <0.5 are censored values, each at its own limit."""

import numpy as np
import pandas as pd
import pytest
from command_line import run
from scipy import stats

import unmix
from unmix.streaming import pieces, sample, survey

FIT = ("-k", 2, "--covariance", "full", "--json")


def assays(n_rows, limits):
    """Return true values, their cells, and the lower limits; the upper is 19."""
    rng = np.random.default_rng(4)
    values = rng.normal(rng.choice([10, 17], n_rows), 1.5).round(3)
    low = np.resize(limits, n_rows)
    cells = np.where(values < low, [f"<{limit:g}" for limit in low], values.astype(str))
    return values, np.where(values > 19, "> 19", cells), low


def loglik(printed, values, low):
    """The likelihood of censored values, from SciPy alone."""
    parts = stats.norm(np.ravel(printed["means"]), np.sqrt(np.ravel(printed["covariances"])))
    x, low = values[:, None], low[:, None]
    each = np.select([x < low, x > 19], [parts.cdf(low), parts.sf(19)], parts.pdf(x))
    return np.log(each @ printed["weights"]).sum(), each * printed["weights"]


@pytest.mark.parametrize("limits", [[9.5], [8.5, 16]])
def test_the_fit_and_the_groups_allow_for_each_limit(limits):
    values, cells, low = assays(600, limits)
    pd.DataFrame({"titre": cells}).to_csv("t.csv", index=False)
    printed = run("fit", "t.csv", *FIT, "--labels", "out.csv", "--plot", "t.png").json
    expected, joint = loglik(printed, values, low)
    assert printed["loglik"] == pytest.approx(expected, abs=1e-4)
    np.testing.assert_allclose(np.ravel(printed["means"]), [10, 17], atol=0.3)
    written = pd.read_csv("out.csv")
    assert written.titre.tolist() == cells.tolist()
    np.testing.assert_allclose(written.probability_0, joint[:, 0] / joint.sum(axis=1), atol=1e-6)


def test_a_stream_in_which_only_some_blocks_are_censored(monkeypatch):
    monkeypatch.setattr(pieces, "TEXT_BYTES", 2**15)
    monkeypatch.setattr(sample, "_MOST_ROWS", 4_000)
    monkeypatch.setattr(survey, "_MOST_SAMPLE", 2_000)
    values, cells, low = assays(24_000, [8.5, 11])
    order = np.argsort(np.isin(cells, ["<8.5", "<11", "> 19"]), kind="stable")
    pd.DataFrame({"titre": cells[order]}).to_csv("t.csv", index=False)
    fit = unmix.fit("t.csv", 2, covariance="full")
    assert "Streamed" in fit.notes[-1]
    assert fit.loglik == pytest.approx(loglik(fit.to_dict(), values, low)[0], abs=1e-3)
    assert fit.loglik == pytest.approx(run("fit", "t.csv", *FIT).json["loglik"], abs=0.01)


def test_beside_other_columns_and_in_many_fits():
    values, cells, _ = assays(300, [8.5, 11])
    pd.DataFrame({"titre (U)": cells, "exact": values, "site": "a"}).to_csv("t.csv", index=False)
    stopped = run("fit", "t.csv", *FIT)
    alone = run("fit", "t.csv", *FIT, *stopped.advised("-c")[0]).json["loglik"]
    exact = unmix.fit(values, 2, covariance="full").loglik
    each = run("fit", "t.csv", *FIT, "--each-column").json
    assert each["loglik"] == pytest.approx([alone, exact], abs=0.01)
    by_site = run("fit", "t.csv", *FIT, "--by", "site", "-c", "titre (U)").json
    assert by_site["loglik"] == pytest.approx([alone], abs=0.01)
    assert "is a censored value" in run("regress", "t.csv", "exact ~ titre_u").err
    assert "within the window" in run("fit", "t.csv", "-c", 1, "--window", "5,").err


def test_a_stated_limit_joins_those_of_the_cells():
    values, cells, low = assays(300, [8.5, 11])
    pd.DataFrame({"titre": cells}).to_csv("t.csv", index=False)
    printed = run("fit", "t.csv", *FIT, "--censored", "9.0005,").json
    expected = loglik(printed, values, np.maximum(low, 9.0005))[0]
    assert printed["loglik"] == pytest.approx(expected, abs=1e-4)
    streamed = unmix.fit("t.csv", 2, covariance="full", censored=(9.0005, None))
    assert streamed.loglik == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("limits", [[9.5], [8.5, 16]])
def test_python_reads_the_cells_of_a_column_too(limits):
    values, cells, low = assays(600, limits)
    column = pd.Series([*cells, None], name="titre")
    fit = unmix.fit(column, 2, covariance="full")
    expected, joint = loglik(fit.to_dict(), values, low)
    assert fit.loglik == pytest.approx(expected, abs=1e-4)
    shares = joint / joint.sum(axis=1, keepdims=True)
    for rows in (cells.tolist(), pd.DataFrame({"titre": cells, "site": "north"})):
        np.testing.assert_allclose(fit.predict_proba(rows), shares, atol=1e-6)
    with pytest.raises(unmix.InputError, match="row 2 holds 'failed'"):
        unmix.fit(["<1", "2", "failed"])


def test_a_gate_weighs_the_groups_of_a_censored_cell():
    values, cells, _ = assays(600, [16])
    age = values + np.random.default_rng(0).normal(0, 4, 600)
    pd.DataFrame({"titre": cells, "age": age}).to_csv("t.csv", index=False)
    printed = run("fit", "t.csv", *FIT, "--gate", "age", "--labels", "out.csv").json
    odds = np.exp(age[:, None] * np.ravel(printed["gate_coef"]) + printed["gate_intercept"])
    joint = loglik(printed, values, np.full(600, 16))[1] / printed["weights"] * odds
    written = pd.read_csv("out.csv")
    np.testing.assert_allclose(written.probability_1, joint[:, 1] / joint.sum(axis=1), atol=1e-6)
