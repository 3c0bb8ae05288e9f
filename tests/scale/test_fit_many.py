import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import unmix


def two_groups(rng, n, gap=6.0):
    return rng.normal(size=n) + gap * (rng.random(n) < 0.4)


def assert_same(one, alone):
    assert (one.n_components, one.covariance) == (alone.n_components, alone.covariance)
    assert (one.status, one.notes, one.pile_ups) == (alone.status, alone.notes, alone.pile_ups)
    assert one.bic == pytest.approx(alone.bic, abs=0.02)
    np.testing.assert_array_equal(one.set_aside, alone.set_aside)
    np.testing.assert_allclose(one.means, alone.means, atol=0.02 * alone.mixture.sds.max())


def test_likelihoods_are_those_of_the_reported_parameters(rng):
    series = np.array([two_groups(rng, 200) * 10.0**power + power for power in range(-5, 6)])
    fits = unmix.fit_many(series, 2, covariance="full")
    assert fits.covariances.shape == (11, 2, 1, 1)
    densities = norm.pdf(series[:, None], fits.means, np.sqrt(fits.covariances[..., 0]))
    expected = np.log((fits.weights[..., None] * densities).sum(axis=1)).sum(axis=1)
    np.testing.assert_allclose(fits.loglik, expected, atol=1e-6)
    np.testing.assert_allclose(fits.bic, 5 * np.log(200) - 2 * expected, atol=1e-6)
    assert (np.diff(fits.means[:, :, 0]) > 0).all()


def test_the_rules_of_a_single_fit_hold(rng):
    series = [two_groups(rng, n) for n in (60, 200, 200, 200, 300, 200, 3000)]
    series[1][[3, 50]] = np.nan
    series[2][7] = 70.0
    series[3][9] = -1e12
    series[4][:40] = 0.0
    series[5] = np.round(series[5])
    fits = unmix.fit_many(series, 2)
    for one, values in zip(fits, series, strict=True):
        assert_same(one, unmix.fit(values, 2))
    assert [fits[place].set_aside.tolist() for place in (1, 2, 3)] == [[3, 50], [7], [9]]
    assert fits[4].n_samples == 300
    assert not unmix.fit_many(series[2:3], 3, outliers="keep", covariance="tied")[0].set_aside.size


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ([], "no rows"),
        ([2.0] * 30, "one distinct value"),
        ([np.nan] * 30, "empty"),
        ([1.0, 2.0, np.inf, 4.0] * 9, "row 2 .* infinite"),
        ([1.0, "n/a", 3.0], "text"),
        (np.ones((30, 2)), "2 columns"),
    ],
)
def test_a_bad_series_spoils_no_other(rng, bad, reason):
    good = [two_groups(rng, n) for n in (50, 120)]
    with pytest.warns(unmix.FitWarning, match="1 with the status 'failed'"):
        fits = unmix.fit_many([good[0], bad, good[1]], 2)
    assert fits.status.tolist() == ["converged", "failed", "converged"]
    assert fits.to_frame().notes.str.contains(reason).tolist() == [False] * 2 + [True] + [False] * 2
    assert np.isnan(fits.means[1]).all()
    assert fits[1].status == "failed"
    np.testing.assert_allclose(fits.means[2], unmix.fit_many(good[1:], 2).means[0], rtol=1e-9)


def test_components_are_chosen_for_each_series(rng):
    series = {f"k{k}": rng.normal(size=300) + 8 * rng.integers(k, size=300) for k in (3, 1, 6, 2)}
    for counts in (None, range(1, 8)):
        fits = unmix.fit_many(series, counts)
        assert fits.n_components.tolist() == [3, 1, 6, 2]
    assert fits.weights.shape == (4, 6)
    assert_same(fits["k3"], unmix.fit(series["k3"]))
    table = fits.to_frame()
    assert len(table) == 12
    np.testing.assert_allclose(table.groupby("series").weight.sum(), 1)


def test_groups_of_several_columns(rng):
    frame = pd.DataFrame(rng.normal(size=(800, 2)) + 7 * rng.integers(2, size=(800, 1)))
    frame = frame.set_axis(["a", "b"], axis=1).assign(site=np.repeat(list("wxyz"), 200))
    frame.loc[205, "a"], frame.loc[410, "b"] = np.nan, 150.0
    frame.loc[600:, "b"] = 2 * frame.a
    groups = frame.groupby("site")[["a", "b"]]
    fits = unmix.fit_many(groups, 2)
    for name, group in groups:
        assert_same(fits[name], unmix.fit(group.to_numpy(), 2))
    assert fits["y"].set_aside.tolist() == [10]
    assert np.isnan(fits.means[3, :, 1]).all()
    assert "mean[b]" in fits.to_frame()


def test_weights_equal_repeats(rng):
    values, counts = two_groups(rng, 80), rng.integers(0, 4, size=80)
    weighted = unmix.fit_many([values], 2, sample_weight=[counts])
    assert_same(weighted[0], unmix.fit_many([np.repeat(values, counts)], 2)[0])


def test_too_few_rows_give_the_boundary():
    with pytest.warns(unmix.FitWarning, match="boundary"):
        fits = unmix.fit_many([[0.0, 1.0, 5.0, 7.0]], 2, covariance="full")
    assert (fits.status[0], fits.n_components[0]) == ("boundary", 2)


def test_threads_and_saving_change_nothing(rng, monkeypatch, tmp_path):
    series = [two_groups(rng, n, 2.0) for n in rng.integers(30, 400, size=300)] + [[1.0]]
    results = []
    for threads in "12":
        monkeypatch.setenv("UNMIX_NUM_THREADS", threads)
        with warnings.catch_warnings(action="ignore"):
            results.append(unmix.fit_many(series, 2))
    results[1].save(tmp_path / "fits.json")
    loaded = unmix.load(tmp_path / "fits.json")
    pd.testing.assert_frame_equal(results[0].to_frame(), loaded.to_frame(), check_exact=True)
    assert "301 series" in loaded.summary()


@pytest.mark.parametrize("series", [[], [1.0, 2.0, 3.0], 5, "abc", np.zeros((2, 2, 2, 2))])
def test_what_is_no_set_of_series_is_refused(series):
    with pytest.raises(unmix.InputError):
        unmix.fit_many(series, 2)


def test_a_narrow_group_inside_a_wide_one_is_as_likely_as_the_planted(rng):
    centres = rng.uniform(-1.5, 1.5, (100, 1))
    series = np.hstack([rng.normal(size=(100, 185)), rng.normal(centres, 0.05, (100, 15))])
    planted = np.log(0.925 * norm.pdf(series) + 0.075 * norm.pdf(series, centres, 0.05)).sum(axis=1)
    fits = unmix.fit_many(series, 2, covariance="full")
    assert np.mean(fits.loglik >= planted) >= 0.98


@pytest.mark.parametrize(
    ("noise", "options"),
    [
        (lambda rng, n: rng.normal(0, 3, n), {"covariance": "full"}),
        (lambda rng, n: rng.gamma(3, 0.5, n), {}),
        (lambda rng, n: rng.uniform(0, 3, n), {}),
        (lambda rng, n: rng.standard_t(4, n), {}),
    ],
    ids=["overlapping", "skewed", "flat", "long-tailed"],
)
def test_the_short_search_reaches_what_a_single_fit_does(rng, noise, options):
    series = [noise(rng, 200) + 5 * (rng.random(200) < 0.4) for _ in range(25)]
    alone = [unmix.fit(values, 2, rng=0, **options).loglik for values in series]
    shortfalls = alone - unmix.fit_many(series, 2, rng=0, **options).loglik
    assert np.sum(shortfalls > 1) <= 2
    assert shortfalls.max() < 10


@pytest.mark.parametrize(
    ("count", "draw"),
    [
        (2, lambda rng: rng.normal([0] * 100 + [3.5] * 60 + [7] * 40, 1)),
        (3, lambda rng: np.r_[rng.normal(0, 1, 170), rng.normal(1, 0.1, 30)]),
        (
            3,
            lambda rng: np.r_[
                rng.normal([4] * 45, 1.5), rng.uniform(20, 550, 205), rng.normal([900] * 15, 60)
            ],
        ),
    ],
    ids=["a component too few", "one too many", "a small far group"],
)
def test_the_short_search_tells_rival_maxima_apart(rng, count, draw):
    series = [draw(rng) for _ in range(150)]
    alone = [unmix.fit(values, count, covariance="full", rng=0).loglik for values in series]
    shortfalls = alone - unmix.fit_many(series, count, covariance="full", rng=0).loglik
    assert np.mean(shortfalls < 1) > 0.94
    assert np.mean(shortfalls > 3) < 0.02


def test_a_flat_group_beside_two_others_is_not_cut_up(rng):
    series = [
        np.r_[rng.normal(-300, 20, 60), rng.uniform(0, 500, 400), rng.normal(900, 60, 60)]
        for _ in range(3)
    ]
    assert unmix.fit_many(series, rng=0).n_components.tolist() == [3, 3, 3]
