"""What is said of a fit matches its evidence."""

import re

import numpy as np
import pytest
from scipy import stats

import unmix
from unmix.report.page import write_report
from unmix.results.readings import describe_structure


def two_groups(gap, n=2000, d=1, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) + gap / np.sqrt(d) * (rng.random((n, 1)) < 0.4)


@pytest.mark.parametrize(
    ("family", "d"), [("gaussian", 1), ("gaussian", 3), ("lognormal", 1), ("lognormal", 3)]
)
def test_separation_is_the_distance_in_sds_on_the_groups_own_scale(family, d):
    x = two_groups(3.5, 10_000, d)
    fit = unmix.fit(x if family == "gaussian" else np.exp(x), 2, family=family, covariance="tied")
    assert fit.separation == pytest.approx(3.5, abs=0.15)
    assert fit.n_peaks == (2 if d == 1 else None)


def test_separation_of_counts_and_of_laws():
    rng = np.random.default_rng(0)
    groups = rng.random(5000) < 0.4
    counts = unmix.fit(rng.poisson(np.where(groups, 100, 132)), 2, family="poisson")
    assert counts.separation == pytest.approx(2 * (np.sqrt(132) - 10), abs=0.15)
    x = rng.normal(size=(5000, 1))
    laws = unmix.regress(x, x[:, 0] + 3 * groups + rng.normal(size=5000), 2)
    assert laws.separation == pytest.approx(3, abs=0.15)


def test_groups_that_stand_apart_are_clear():
    fit = unmix.fit(two_groups(5), family="gaussian")
    assert fit.verdict().is_clear
    assert "stand well apart (5." in fit.summary()
    assert "2 peaks" in fit.summary()
    assert not unmix.fit(two_groups(5), 2).verdict().is_clear  # no other number was tried


def test_gaussians_that_patch_one_skewed_population_are_not_clear(tmp_path):
    fit = unmix.fit(np.random.default_rng(0).lognormal(10, 0.6, 2000), family="gaussian")
    assert any("overlap heavily" in doubt for doubt in fit.verdict().doubts)
    write_report(fit, tmp_path / "report.html")
    assert "is clear" not in (tmp_path / "report.html").read_text()


def test_a_model_of_the_wrong_shape_is_not_clear():
    x = np.random.default_rng(0).exponential(size=3000)
    fit = unmix.fit(np.append(x, x + 40), [1, 2], family="gaussian")
    expected = stats.kstest(x, stats.norm(x.mean(), x.std()).cdf).statistic / 2
    assert fit.verdict().misfit == pytest.approx(expected, abs=0.01)
    assert any("does not follow the data" in doubt for doubt in fit.verdict().doubts)


@pytest.mark.parametrize(
    "record",
    [
        lambda x: {"data": x.round()},
        lambda x: {"data": x, "censored": (0, 5)},
        lambda x: {"data": x[x > 0], "truncated": (0, None)},
        lambda x: {"data": unmix.Bins.from_edges(*np.histogram(x, 15)[::-1])},
    ],
)
def test_the_way_values_were_recorded_is_no_misfit(record):
    fit = unmix.fit(n_components=2, covariance="tied", **record(two_groups(5, 5000)[:, 0]))
    assert fit.verdict().misfit < 0.02


def test_a_close_rival_is_in_the_notes():
    fits = (unmix.fit(two_groups(2.6, 200, seed=seed), family="gaussian") for seed in range(20))
    said = 0
    for fit in fits:
        others = fit.selection.query(f"n_components != {fit.n_components}")
        is_said = any("Another reading" in note for note in fit.notes)
        assert is_said == (others.bic.min() - fit.bic < 6)
        said += is_said
    assert said


def test_quantiles_are_the_groups_own_with_the_textbook_error():
    fit = unmix.fit(two_groups(12), 2, covariance="full")
    row, sd = fit.quantiles().iloc[1], np.sqrt(fit.covariances[0, 0, 0])
    assert row.estimate == pytest.approx(fit.means[0, 0] + 1.96 * sd, abs=1e-3)
    assert row.se == pytest.approx(sd * np.sqrt((1 + 1.96**2 / 2) / 1200), rel=0.06)
    with pytest.raises(unmix.InputError, match="one column"):
        unmix.fit(two_groups(5, d=2), 2).quantiles()


def test_a_report_tells_of_every_group(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000) + 10 * rng.integers(0, 10, 1000)
    write_report(unmix.fit(x, 10, covariance="tied"), tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert "Group 9 holds" in text
    assert "between groups 8 and 9" in text


def test_a_wide_result_prints_in_a_screenful():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 80)) + 5 * rng.normal(size=(15, 80))[rng.integers(0, 15, 1500)]
    lines = unmix.fit(x, 15, covariance="diag").summary().splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 110


def test_codes_are_explained():
    assert describe_structure("VEE", 3) == "the same shape and orientation; each its own size"
    assert describe_structure("EVI", 3) == "uncorrelated; the same size; each its own shape"


def test_a_group_with_no_finite_sd_is_described_by_its_scale(tmp_path):
    fit = unmix.fit(np.random.default_rng(0).standard_cauchy(2000), 1, family="t")
    assert "Student t" in fit.summary()
    write_report(fit, tmp_path / "report.html")
    scale = re.search(r"its scale ([\d.]+)\.", (tmp_path / "report.html").read_text())[1]
    assert float(scale) == pytest.approx(1, abs=0.1)
