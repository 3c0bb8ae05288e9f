"""Cut-offs, modes and the goodness of a fit to bins."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import unmix
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.modes import find_modes
from unmix.inference.one_column import find_cutoffs
from unmix.mixtures.density import Density
from unmix.report.evidence import Evidence

FAITHFUL = pd.read_csv(unmix.example_path("faithful"))


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
def test_faithful(method):
    row = unmix.fit(FAITHFUL.waiting, 2, covariance="full").cutoffs(method=method).iloc[0]
    assert row.cutoff == pytest.approx(66.6, abs=0.05)
    assert [row.lower, row.upper] == pytest.approx([64.1, 68.6], abs=0.6)


@pytest.mark.parametrize("outliers", ["aside", "heavy"])
def test_the_cutoffs_agree_with_predict_and_with_simulation(outliers):
    rng = np.random.default_rng(0)
    fit = unmix.fit(rng.standard_t(6, 1500) + rng.choice([0, 4, 9], 1500), 3, outliers=outliers)
    table = fit.cutoffs()
    assert list(fit.predict(table.cutoff - 1e-6)) == list(table.below) == [0, 1]
    assert list(fit.predict(table.cutoff + 1e-6)) == list(table.above)
    x, labels = fit.sample(200_000, rng=0, return_labels=True)
    wrong = np.mean(np.digitize(x, table.cutoff) != labels)
    assert table.misclassification.sum() == pytest.approx(wrong, rel=0.05)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.floats(0.05, 0.95), st.floats(0.5, 8), st.floats(0.2, 5))
def test_no_other_crossing_misplaces_fewer(weight, gap, sd):
    groups = {"weight": [weight, 1 - weight], "mean": [0, gap], "sd": [1, sd]}
    model = FittedGaussians.of(unmix.Mixture(groups["weight"], groups["mean"], [1, sd**2]))
    (cutoff,), (misplaced,), _ = find_cutoffs(model, {n: np.array(v) for n, v in groups.items()})
    x = np.append(np.linspace(-8, gap + 8 * sd, 5001), cutoff)
    rates = weight * stats.norm.sf(x) + (1 - weight) * stats.norm.cdf(x, gap, sd)
    assert misplaced == pytest.approx(rates[-1], abs=1e-12)
    assert misplaced <= rates.min() + 1e-9 or rates.min() > min(weight, 1 - weight) - 1e-6


def test_groups_that_no_value_divides_are_named():
    x = unmix.Mixture([0.8, 0.2], [0, 0.2], [1, 0.2]).sample(3000, 0)
    table = unmix.fit(
        x, 2, fixed={"weights": [0.8, 0.2], "means": [0, 0.2], "sds": [1, 0.45]}
    ).cutoffs()
    assert "0 and 1" in table.attrs["notes"][-1]


def test_cutoffs_need_one_column():
    assert unmix.fit(FAITHFUL.waiting, 1).cutoffs().empty
    with pytest.raises(unmix.InputError, match="one column"):
        unmix.fit(FAITHFUL, 2).cutoffs()


@pytest.mark.parametrize(("gap", "count"), [(1.9, 1), (2.1, 2), (200.0, 2)])
@pytest.mark.parametrize("d", [1, 2])
def test_equal_components_have_two_modes_once_two_sds_apart(gap, count, d):
    means = np.outer([0, gap], np.eye(d)[0])
    modes = find_modes(Density(np.full(2, 0.5), means, np.array([np.eye(d)] * 2)))
    assert len(modes) == count
    assert modes.mean(axis=0) == pytest.approx(means.mean(axis=0), abs=1e-5)


@pytest.mark.parametrize("outliers", ["aside", "heavy"])
def test_modes_are_the_peaks_of_the_density(outliers):
    rng = np.random.default_rng(0)
    fit = unmix.fit(rng.standard_t(5, 1000) + rng.choice([0, 3.5], 1000), 2, outliers=outliers)
    x = np.linspace(-3, 7, 100_001)
    peaks = x[1:-1][np.diff(np.sign(np.diff(fit.score_samples(x)))) < 0]
    assert fit.modes() == pytest.approx(peaks, abs=2e-4)


def histogram(x, edges):
    return unmix.Bins.from_edges(edges, np.histogram(x, edges)[0])


def test_goodness_of_fit_is_pearsons_test(tmp_path):
    edges = np.array([-np.inf, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, np.inf])
    bins = histogram(np.random.default_rng(0).normal(size=400), edges)
    fit = unmix.fit(bins, 1)
    expected = stats.chisquare(bins.counts, 400 * np.diff(fit.mixture.cdf(edges)), ddof=2)
    test = fit.goodness_of_fit()
    assert (test.statistic, test.p_value) == pytest.approx(expected)
    assert "5 degrees of freedom" in test.summary()
    fit.save(tmp_path / "fit.json")
    assert unmix.load(tmp_path / "fit.json").goodness_of_fit(bins).p_value == test.p_value


def test_goodness_of_fit_rejects_only_a_wrong_model():
    mixture, edges = unmix.Mixture([0.5, 0.5], [0, 4], [1, 1]), np.arange(-1.0, 10.0, 0.5)
    samples = [histogram(mixture.sample(500, seed), edges) for seed in range(60)]
    tests = [unmix.fit(bins, 2, truncated=(-1, None)).goodness_of_fit() for bins in samples]
    assert stats.kstest([test.p_value for test in tests], "uniform").pvalue > 0.01
    assert min(test.expected.min() for test in tests) >= 5
    assert unmix.fit(samples[0], 1, truncated=(-1, None)).goodness_of_fit().p_value < 1e-6


def test_goodness_of_fit_needs_enough_bins():
    with pytest.raises(unmix.InputError, match="Bins"):
        unmix.fit(FAITHFUL.waiting, 2).goodness_of_fit()
    with pytest.raises(unmix.InputError, match="too few"):
        unmix.fit(unmix.Bins.from_edges([0, 1, 2, 3], [20, 50, 20]), 1).goodness_of_fit()


def test_the_evidence_for_a_binned_fit_includes_its_goodness():
    fit = unmix.fit(histogram(FAITHFUL.waiting, np.arange(40.5, 100, 3)), 2)
    evidence = Evidence.of(fit)
    assert evidence.tables()["goodness_of_fit"].p_value == fit.goodness_of_fit().p_value
    assert "chi-squared" in evidence.sections()[-1]


def test_the_cutoff_beside_a_tiny_group_is_not_falsely_narrow():
    truth, held = 4 + np.log(100 / 6) / 8, []
    for seed in range(40):
        x = np.random.default_rng(seed).normal(np.repeat([0, 8], [100, 6]))
        row = unmix.fit(x, 2, covariance="full").cutoffs(n_replicates=100).iloc[0]
        held.append(row.lower <= truth <= row.upper)
    assert np.mean(held) >= 0.875
