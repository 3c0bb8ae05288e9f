"""What a journal asks for: the table of counts, local independence and the profile."""

import numpy as np
import pytest
from command_line import run
from matplotlib.figure import Figure
from planted_classes import mixed_table, questionnaire
from scipy import stats

import unmix


@pytest.fixture(scope="module")
def fitted():
    frame = questionnaire(400, 6)[0]
    return frame, unmix.fit(frame, 3)


def test_every_row_of_the_table_is_a_full_fit_and_the_test_stops_at_the_truth(fitted):
    frame, fit = fitted
    table = fit.enumeration(n_replicates=39)
    expected = [unmix.fit(frame, k).loglik for k in range(1, 5)]
    assert [*table.loglik] == pytest.approx(expected, abs=0.01)
    assert [*unmix.fit(frame, range(1, 5)).selection.loglik] == pytest.approx(expected, abs=0.01)
    assert [*table.p_value[1:3]] == [1 / 40, 1 / 40]
    assert table.p_value[3] > 0.05
    assert unmix.test_components(frame, 2, n_replicates=20).statistic == pytest.approx(
        table.statistic[2], abs=0.02
    )


def test_with_one_class_local_independence_is_pearsons_test(fitted):
    frame = fitted[0]
    row = unmix.fit(frame, 1).local_independence().query("first == 'q1' and second == 'q2'")
    expected = stats.chi2_contingency(stats.contingency.crosstab(frame.q1, frame.q2).count)
    assert row.degrees_of_freedom.item() == expected.dof
    assert row.statistic.item() == pytest.approx(expected.statistic, rel=0.06)


def test_local_independence_has_uniform_p_values_under_the_model():
    tables = [unmix.fit(questionnaire(seed=seed)[0], 3).local_independence() for seed in range(8)]
    assert stats.kstest(np.concatenate([own.p_value for own in tables]), "uniform").pvalue > 0.01


def test_a_copied_answer_and_an_unmodelled_correlation_are_found(rng):
    frame = questionnaire()[0]
    frame["q4"] = frame.q4.mask(rng.random(len(frame)) < 0.25, frame.q1)
    fit = unmix.fit(frame, 3)
    worst, next_worst = fit.local_independence()[:2].itertuples()
    assert "most of all q1 and q4" in repr(fit.verdict())
    assert (worst.first, worst.second) == ("q1", "q4")
    assert worst.adjusted_p_value < 1e-4 < next_worst.adjusted_p_value
    fit = unmix.fit(mixed_table()[0], 3, family={"visits": "poisson"}, covariance="diag")
    assert [*fit.local_independence().iloc[0, :2]] == ["length", "mass"]


def test_the_profile_draws_each_probability_with_its_interval(fitted):
    fit = fitted[1]
    ax = fit.plot("profile", columns=["q1"], ax=Figure().add_subplot())
    drawn = np.array([line.get_ydata() for line in ax.lines])
    assert drawn == pytest.approx(fit.probabilities["q1"].to_numpy())
    table = fit.intervals().query("component == 0 and parameter.str.contains('q1')")
    ends = np.array(ax.collections[0].get_segments())[:, :, 1]
    assert ends == pytest.approx(table[["lower", "upper"]].to_numpy())


def test_all_of_it_is_on_the_command_line_and_in_the_report(fitted, tmp_path):
    fitted[0].to_csv(tmp_path / "q.csv", index=False)
    options = (
        "--enumerate",
        3,
        "--independence",
        "--replicates",
        20,
        "--report",
        tmp_path / "r.html",
    )
    done = run("fit", tmp_path / "q.csv", *options)
    for text in (done.out, (tmp_path / "r.html").read_text(encoding="utf-8")):
        for words in (
            "AIC",
            "entropy",
            "smallest group",
            "bootstrap p",
            "Local independence",
            f"{fitted[1].loglik:,.2f}",
        ):
            assert words in text
