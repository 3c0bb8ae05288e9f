import numpy as np
import pandas as pd
import pytest
from command_line import run
from scipy import stats

import unmix


def planted(n, gap, seed=0):
    rng = np.random.default_rng(seed)
    groups = (rng.random(n) < 0.4).astype(int)
    return rng, groups, gap * groups + rng.normal(size=n)


def test_groups_that_stand_apart_give_welch_and_pearson():
    rng, groups, x = planted(300, 15)
    fit, y = unmix.fit(x, 2, covariance="tied"), rng.normal(0.3 * groups, 1 + groups)
    table, parts = fit.relate(y), [y[groups == j] for j in range(2)]
    assert table.estimate.tolist() == pytest.approx([part.mean() for part in parts])
    assert table.se.tolist() == pytest.approx([stats.sem(part) for part in parts])
    welch = stats.ttest_ind(*parts, equal_var=False)
    assert table.attrs["statistic"] == pytest.approx(welch.statistic**2)

    kinds = rng.choice(["a", "b", "c"], 300)
    table, counts = fit.relate(kinds), pd.crosstab(groups, kinds)
    assert table.attrs["p_value"] == pytest.approx(stats.chi2_contingency(counts).pvalue)
    wilson = stats.binomtest(counts.iloc[0, 0], counts.iloc[0].sum()).proportion_ci(method="wilson")
    assert (table.lower[0], table.upper[0]) == pytest.approx(wilson)


@pytest.mark.parametrize("censored", [None, (None, 1.8)])
def test_overlapping_groups_give_the_true_means(censored):
    rng, groups, x = planted(40_000, 2.3)
    fit = unmix.fit(x, 2, covariance="tied", censored=censored)
    table = fit.relate(rng.normal(groups, 0.3))
    assert table.estimate.tolist() == pytest.approx([0, 1], abs=0.06 if censored else 0.03)


def test_the_errors_include_those_of_the_groups_themselves():
    # An outcome with no noise of its own owes most of its error to the first step.
    tables = []
    for seed in range(60):
        _, groups, x = planted(1500, 2.3, seed)
        tables.append(unmix.fit(x, 2, covariance="tied").relate(1.0 * groups))
    spread = np.std([table.estimate for table in tables], axis=0)
    assert np.mean([table.se for table in tables], axis=0) == pytest.approx(spread, rel=0.25)


def test_laws_are_related_too():
    rng, groups, noise = planted(20_000, 0)
    x = rng.uniform(0, 2, (len(noise), 1))
    fit = unmix.regress(x, groups * (1 + 1.5 * x[:, 0]) + noise, 2, noise="shared")
    table = fit.relate(rng.random(len(x)) < 0.2 + 0.3 * groups).query("level")
    assert table.estimate.tolist() == pytest.approx([0.2, 0.5], abs=0.02)


def test_outcomes_keep_to_their_rows_whichever_are_left_out(tmp_path):
    rng, groups, x = planted(300, 3)
    y, weights = rng.normal(groups), rng.integers(0, 3, 300)
    x[[5, 50]], y[70], weights[[5, 50]] = (np.nan, 1e6), np.nan, 1
    table = unmix.fit(x, 2, covariance="tied", sample_weight=weights).relate(y)
    rows = np.setdiff1d(np.arange(300), [5, 50])
    rows = np.repeat(rows, weights[rows])
    repeated = unmix.fit(x[rows], 2, covariance="tied")
    pd.testing.assert_frame_equal(table, repeated.relate(y[rows]), rtol=1e-2)

    repeated.save(tmp_path / "fit.json")
    loaded = unmix.load(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(table, loaded.relate(y[rows], data=x[rows]), rtol=0.1)
    with pytest.raises(unmix.InputError, match="data="):
        loaded.relate(y[rows])


def test_outcomes_that_cannot_be_compared_are_refused():
    _, _, x = planted(100, 4)
    fit = unmix.fit(x, 2, covariance="tied")
    for outcome, message in [
        (x, "columns that were fitted"),
        (x[1:], "99 values"),
        (np.ones(100), "does not vary"),
        ([None] * 100, "does not vary"),
        (x.astype(str), "100 categories"),
    ]:
        with pytest.raises(unmix.InputError, match=message):
            fit.relate(outcome)


def test_the_command_leaves_outcomes_out_of_the_fit_and_reports_them(tmp_path):
    rng, groups, x = planted(300, 4)
    frame = pd.DataFrame({"x": x, "age": rng.normal(groups), "grade": rng.integers(1, 4, 300)})
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    flags = ("--relate", "age", "--relate", "C(grade)", "--report", tmp_path / "report.html")
    found = run("fit", data, "-k", 2, "--covariance", "tied", *flags, "--json").json["relations"]
    expected = unmix.fit(x, 2, covariance="tied").relate(frame.age)
    pd.testing.assert_frame_equal(pd.DataFrame(found["age"]), expected)
    assert [row["level"] for row in found["grade"]] == ["1", "2", "3"] * 2
    assert "The groups differ in age" in (tmp_path / "report.html").read_text()


def test_a_subject_counts_once():
    rng, groups, _ = planted(200, 0)
    outcome, ids = rng.normal(groups), rng.permutation(np.repeat(np.arange(200), 4))
    frame = pd.DataFrame({"id": ids, "x": rng.normal(size=800), "outcome": outcome[ids]})
    frame["y"] = frame.x + 8 * groups[ids] + rng.normal(size=800)
    frame.loc[frame.id.duplicated(keep="last"), "outcome"] = np.nan
    frame.loc[3, "x"] = np.nan
    fit = unmix.regress("y ~ x | id", frame, 2, family="gaussian")
    for table in (fit.relate(frame.outcome), fit.relate(frame.outcome, data=frame)):
        table = table.sort_values("estimate")
        expected = [stats.sem(outcome[groups == j]) for j in range(2)]
        assert table.se.tolist() == pytest.approx(expected, rel=1e-3)
    with pytest.raises(unmix.InputError, match="one value for a subject"):
        fit.relate(rng.normal(size=800))


def test_a_regression_keeps_outcomes_to_their_rows_past_heaps_and_zero_weights():
    rng, groups, noise = planted(1000, 0)
    x, weights = rng.normal(size=(1000, 1)), np.arange(1000) % 10 > 0
    y = np.where(rng.random(1000) < 0.15, 4.0, x[:, 0] + 12 * groups + noise)
    fit = unmix.regress(x, y, 2, sample_weight=1.0 * weights, family="gaussian")
    assert sorted(fit.relate(1.0 * groups).estimate) == pytest.approx([0, 1], abs=1e-3)
