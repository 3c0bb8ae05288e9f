"""What is drawn is what was fitted."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import unmix
from unmix.plots.canvas import colour, render, thin

FAITHFUL = pd.read_csv(unmix.example_path("faithful"))


@pytest.fixture
def ax():
    return Figure().add_subplot()


def line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label)).get_xydata()


def bar_area(ax):
    heights, edges, _ = ax.patches[0].get_data()
    return heights @ np.diff(edges)


def test_components_over_a_histogram_with_the_cutoff(ax):
    fit = unmix.fit(FAITHFUL.waiting, 2, covariance="full")
    assert fit.plot(ax=ax) is ax
    x, y = line(ax, "sum").T
    np.testing.assert_allclose(y, fit.mixture.pdf(x))
    assert bar_area(ax) == pytest.approx(1)
    assert line(ax, "cut-off")[0, 0] == pytest.approx(66.6, abs=0.05)


def test_truncated_density_is_scaled_as_the_histogram_is(ax):
    unmix.fit(FAITHFUL.waiting[FAITHFUL.waiting > 52], 2, truncated=(52.5, None)).plot(ax=ax)
    x, y = line(ax, "sum").T
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.01)


def test_open_and_missing_bins(ax):
    bins = unmix.Bins([-np.inf, 0, 1, 2, 4], [0, 1, 2, 3, np.inf], [5, 20, 40, 20, 2])
    unmix.fit(bins, 1).plot(ax=ax)
    assert bar_area(ax) == pytest.approx(1)


def test_ellipse_holds_95_percent(ax):
    fit = unmix.fit(FAITHFUL, 2)
    fit.plot(ax=ax, columns=["waiting", "eruptions"])
    offsets = line(ax, "group 1")[:, ::-1] - fit.means[1]
    distances = (offsets @ np.linalg.inv(fit.covariances[1]) * offsets).sum(axis=1)
    np.testing.assert_allclose(distances, 5.991, atol=1e-3)  # chi-squared, two degrees of freedom
    assert ax.get_xlabel() == "waiting"


def test_loaded_fit_draws_pairs_with_and_without_rows(ax, tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 6))
    rows[:100, 3:] += 5
    unmix.fit(rows, 2).save(tmp_path / "fit.json")
    fit = unmix.load(tmp_path / "fit.json")
    axes = fit.plot(ax=ax, data=rows)
    assert [each.get_xlabel() for each in axes[-1, 1:]] == ["column 3", "column 4", "column 5"]
    assert not fit.plot(ax=Figure().add_subplot())[0, 0].patches


def test_bic_curves(ax):
    fit = unmix.fit(FAITHFUL, range(1, 4), covariance=["full", "diag"])
    fit.plot("selection", ax=ax)
    expected = fit.selection.query("covariance == 'diag'")[["n_components", "bic"]]
    np.testing.assert_allclose(line(ax, "diag"), expected)


def test_names_are_never_typeset():
    fit = unmix.fit(FAITHFUL.waiting.rename(r"$\frac{$ <b>"), 2)
    assert b"<b>" not in render(fit.plot, "svg", dpi=50)


def test_thinning_keeps_rare_groups():
    labels = np.zeros(1_000_000, np.int64)
    labels[::25_000] = 1
    assert [len(rows) for _, rows in thin(labels)] == [9_999, 40]


def test_skewed_groups_get_a_log_axis_with_a_density_to_match(ax):
    rng = np.random.default_rng(3)
    x = np.exp(np.append(rng.normal(1.4, 0.5, 120), rng.normal(5, 0.75, 240)))
    fit = unmix.fit(x, 2, family="lognormal")
    assert fit.plot(ax=ax).get_xscale() == "log"
    (places, heights), (bars, edges, _) = line(ax, "sum").T, ax.patches[0].get_data()
    assert np.trapezoid(heights, np.log10(places)) == pytest.approx(1, abs=0.01)
    assert bars @ np.diff(np.log10(edges)) == pytest.approx(1)
    assert fit.plot(ax=Figure().add_subplot(), log=False).get_xscale() == "linear"
    assert unmix.fit(FAITHFUL.waiting, 2).plot(ax=Figure().add_subplot()).get_xscale() == "linear"


def test_a_short_log_axis_has_numbers_between_the_powers_of_ten(ax):
    miles = np.random.default_rng(0).lognormal(6, 0.5, 200)
    unmix.fit(miles, 1, family="lognormal").plot(ax=ax, log=True)
    assert {200, 500, 1000} <= set(ax.get_xticks())


def test_a_cutoff_beyond_the_means_is_drawn(ax):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(0, 1, 19_000), rng.normal(2, 1, 1000))
    fit = unmix.fit(x, 2, covariance="tied")
    assert line(fit.plot(ax=ax), "cut-off")[0, 0] == fit.cutoffs().cutoff[0] > fit.means.max()


def test_a_group_of_no_width_is_a_line_that_flattens_no_other(ax):
    x = np.append(np.zeros(80), np.random.default_rng(0).normal(6, 1, 120))
    unmix.fit(x, 2, covariance="full").plot(ax=ax)
    assert line(ax, "group 0 (40%)")[:, 0] == pytest.approx(0, abs=1e-6)
    assert ax.get_ylim()[1] < 0.4
    assert bar_area(ax) == pytest.approx(0.6)


def test_a_limit_is_drawn_with_the_share_past_it(ax):
    unmix.fit(FAITHFUL.waiting, 2, covariance="tied", censored=(50, None)).plot(ax=ax)
    assert line(ax, f"limit ({100 * (FAITHFUL.waiting <= 50).mean():.2g}% below)")[0, 0] == 50


def test_no_two_groups_share_a_colour():
    assert len({colour(j) for j in range(100)}) == 100
