"""Small inputs that defeat other tools. The values come from direct maximisation or the truth."""

import gc
import math
import tracemalloc

import numpy as np
import pytest
from gaussian_truth import loglik, planted, rows_of, two_groups
from numpy.random import default_rng

import unmix

B, B_LOGLIK = two_groups(), -2052.51
Z = default_rng(1).normal(size=1000)


def fit(data, k=2, **options):
    return unmix.fit(data, k, **{"covariance": "full", **options})


def groups(seed, *parts):
    rng = default_rng(seed)
    return np.concatenate([rng.normal(mean, sd, n) for n, mean, sd in parts])


def assert_is_b(found, scale=1.0, shift=0.0):
    assert found.weights[0] == pytest.approx(0.6028, abs=1e-4)
    assert (found.means[:, 0] - shift) / scale == pytest.approx([-0.0109, 4.9309], abs=1e-3)
    assert found.mixture.sds[:, 0] / scale == pytest.approx([1.0097, 0.9259], abs=1e-3)
    assert found.loglik == pytest.approx(B_LOGLIK - 1000 * math.log(scale), abs=0.01)
    assert found.status == "converged"


def test_every_seed_gives_the_best_fit_in_one_order():
    for seed in range(40):
        assert_is_b(fit(B, rng=seed))


@pytest.mark.parametrize("scale", [1e-100, 1e-9, 1e-4, 1e9, 1e100])
def test_any_scale(scale):
    assert_is_b(fit(B * scale), scale)
    assert unmix.fit(B * scale).n_components == 2


@pytest.mark.parametrize("covariance", ["full", "diag", "spherical"])
def test_any_origin(covariance):
    assert_is_b(fit(B + 1e9, covariance=covariance), shift=1e9)
    assert_is_b(fit((B + 1000).astype(np.float32), covariance=covariance), shift=1000)


@pytest.mark.parametrize("units", [(1, 100), (1e-6, 1e6)])
def test_columns_in_unlike_units(units):
    x = np.column_stack([B, Z])
    found = fit(x * units)
    np.testing.assert_array_equal(found.predict(x * units), fit(x).predict(x))
    assert found.weights[0] == pytest.approx(0.602, abs=1e-3)


def test_rounded_values():
    found = fit(B.round(), resolution=1)
    assert found.mixture.sds[:, 0] == pytest.approx([0.987, 0.915], abs=1e-3)
    assert found.loglik == pytest.approx(-2074.07, abs=0.01)
    assert fit(B.round(), None).n_components == 2


@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
@pytest.mark.parametrize(("n", "d", "step"), [(1000, 1, 1.5), (200_000, 1, 1), (3000, 2, 1)])
def test_rounding_never_adds_components(n, d, step):
    x = rows_of(planted(d, 2, 0, apart=6), n)
    assert unmix.fit((x / step).round()).n_components == 2


def test_a_pile_up_is_a_group_whether_repeated_or_weighted():
    repeated = fit(np.append(B, np.full(300, 2.0)), 3)
    weighted = fit(np.append(B, 2.0), 3, sample_weight=np.append(np.ones(1000), 300))
    for found in (repeated, weighted):
        assert found.weights[1] == pytest.approx(3 / 13, abs=1e-4)
        assert found.means[::2] == pytest.approx(fit(B).means, abs=1e-3)
        assert "pile-up at 2, with share 0.231" in found.summary()


@pytest.mark.parametrize(
    ("extra", "why"), [(np.full(1000, 7), "one distinct"), (2 * B + 1, "dependent")]
)
@pytest.mark.parametrize("scale", [1, 1e6])
def test_a_useless_column_is_named_and_left_out(extra, why, scale):
    x = np.column_stack([B, extra]) * scale
    found = fit(x)
    assert_is_b(found, scale)
    assert "Column 1" in found.notes[0] and why in found.notes[0]  # noqa: PT018
    np.testing.assert_array_equal(found.predict(x), fit(B).predict(B))


@pytest.mark.parametrize("value", [np.nan, 40, 100, 1e6, -3e38])
def test_one_bad_value_is_set_aside(value):
    found = fit(np.append(B, value))
    assert_is_b(found)
    assert found.set_aside.tolist() == [1000]
    assert "row 1000" in found.summary()


@pytest.mark.parametrize(("n", "d"), [(1000, 1), (1000, 3), (50_000, 1), (50_000, 2)])
@pytest.mark.parametrize("k", [2, None])
def test_scattered_strays_are_set_aside(n, d, k):
    x, rng = rows_of(planted(d, 2, 0), n), default_rng(2)
    strays = rng.choice([-1, 1], (15, d)) * rng.uniform(60, 900, (15, d))
    found, clean = fit(np.vstack([strays, x]), k), fit(x, k)
    assert found.set_aside.tolist() == list(range(15))
    assert found.loglik == pytest.approx(clean.loglik, abs=0.01)


def test_a_stray_off_the_correlation_or_between_groups_is_found():
    line = np.column_stack([B, B + 0.01 * Z])
    assert fit(np.vstack([line, [1, 2]])).set_aside.tolist() == [1000]
    assert fit(np.append(B + 1000 * (np.arange(1000) >= 600), 500)).set_aside.tolist() == [1000]


def test_far_rows_that_are_structure_are_fitted():
    clump = fit(np.concatenate([B, 300 + Z[:6]]), 3)
    assert (clump.set_aside.size, clump.means[2, 0]) == (0, pytest.approx(300 + Z[:6].mean()))
    assert fit(np.concatenate([B, 500 * Z[:60]]), 3).set_aside.size == 0
    assert fit(np.append(B, 100), outliers="keep").n_samples == 1001


@pytest.mark.parametrize("decimals", [15, 1])
@pytest.mark.parametrize("shape", [(20, 50), (16, 30), (24, 12)])
def test_few_rows_do_not_become_components_of_their_own(shape, decimals):
    x, half = default_rng(1).normal(size=shape), shape[0] // 2
    x[half:] += 3
    x = x.round(decimals)
    assert unmix.fit(x).predict(x).tolist() == [0] * half + [1] * half


def test_more_columns_than_rows():
    x = default_rng(0).normal(size=(20, 50))
    x[10:] += 3
    assert unmix.fit(x, 2).predict(x).tolist() == [0] * 10 + [1] * 10
    with pytest.raises(unmix.InputError, match="more rows than columns"):
        fit(x)


@pytest.mark.parametrize(
    ("x", "k", "weight", "mean", "height"),
    [
        (groups(3, (3980, 0, 1), (20, 5, 0.5)), 2, 0.0051, 5.015, -5792.96),
        (groups(3, (2400, 0, 1), (1580, 5, 1), (20, 11, 0.5)), 3, 0.005, 11.05, -8394.16),
    ],
)
def test_a_rare_group(x, k, weight, mean, height):
    for seed in range(10):
        found = fit(x, k, rng=seed)
        assert found.weights[-1] == pytest.approx(weight, abs=1e-4)
        assert (found.means[-1, 0], found.loglik) == pytest.approx((mean, height), abs=0.01)


@pytest.mark.parametrize("d", [1, 2, 8])
def test_a_group_that_a_plain_sample_would_lose(d):
    x = rows_of(planted(d, 2, 0), 1_000_000)
    x[:500] = x[:, 0].min() * np.eye(d)[0] - 2 + 0.5 * default_rng(1).normal(size=(500, d))
    assert fit(x, range(1, 5)).weights[0] == pytest.approx(5e-4, rel=0.05)
    assert fit(x, 3).weights[0] == pytest.approx(5e-4, rel=0.05)


@pytest.mark.parametrize(("n", "d"), [(2000, 1), (100_000, 1), (2000, 2), (100_000, 2)])
def test_a_very_narrow_group(n, d):
    x = default_rng(0).normal(size=(n, d))
    x[: n // 20] = 0.7 + 1e-4 * x[: n // 20]
    assert fit(x).mixture.sds.min(axis=0) == pytest.approx(1e-4, rel=0.2)


def test_slow_convergence_is_not_mistaken_for_the_top():
    overlapping = fit(x := groups(4, (4000, 0, 1), (1000, 2, 1)))
    rival = overlapping.alternatives[0]  # the maximum nearest the truth is not the highest
    assert (rival.weights[0], rival.loglik) == pytest.approx((0.839, -8286.73), abs=5e-3)
    assert loglik(overlapping, x) == pytest.approx(-8286.33, abs=5e-3)
    nested = fit(groups(5, (1000, 0, 1), (1000, 0, 3)))
    assert np.sort(nested.mixture.sds[:, 0]) == pytest.approx([0.924, 2.921], abs=1e-3)
    assert nested.loglik == pytest.approx(-4233.28, abs=0.01)


def test_weights_are_frequencies():
    weights = np.repeat([1, 5], [600, 400])
    assert fit(B, sample_weight=weights).weights[0] == pytest.approx(0.234, abs=1e-3)
    shares = fit(B, sample_weight=weights / weights.sum())
    assert (shares.weights[0], shares.n_samples) == pytest.approx((0.234, 1000), abs=1e-3)
    assert "rescaled" in shares.notes[0]


def test_a_histogram():
    counts, edges = np.histogram(B, 30)
    assert fit(unmix.Bins.from_edges(edges, counts)).means == pytest.approx(fit(B).means, abs=0.05)


def test_truncation_and_censoring():
    x = groups(6, (3000, 0, 1), (2000, 5, 1))
    cut = fit(x[x > 0], truncated=(0, None))
    low = cut.weights[0], cut.means[0, 0], cut.mixture.sds[0, 0]
    assert low == pytest.approx((0.634, -0.144, 1.093), abs=1e-3)
    capped = fit(np.minimum(x, 5.5), censored=(None, 5.5))
    assert (capped.means[1, 0], capped.mixture.sds[1, 0]) == pytest.approx((5.038, 0.972), abs=1e-3)
    assert fit(np.minimum(x, 5.5)).loglik == pytest.approx(capped.loglik)


@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
def test_failed_starts_do_not_end_the_search():
    for seed in range(30):
        x = default_rng(seed).normal(size=(20, 2))
        x[18:] += 3
        found = fit(x)
        assert found.n_components == 2
        assert found.weights.min() * 20 > 3.5 - 1e-6


def test_without_an_admissible_maximum_the_boundary_is_returned():
    with pytest.warns(unmix.FitWarning, match="No admissible maximum"):
        found = fit([1.0, 1.3, 4.1, 4.2, 4.7, 9.4], 3)
    assert (found.status, found.n_components) == ("boundary", 3)
    assert found.mixture.sds.min() >= 0.05 - 1e-9


def test_five_million_values_take_little_memory():
    fit(default_rng(0).normal(size=10_000) + np.tile([0, 6], 5000))  # compile first
    x = default_rng(0).normal(size=5_000_000) + np.tile(6.0 * np.arange(5), 1_000_000)
    tracemalloc.start()
    found = fit(x, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert found.means[:, 0] == pytest.approx(6.0 * np.arange(5), abs=0.01)


def test_a_finished_fit_holds_no_working_copy_of_the_data():
    x = default_rng(0).normal(size=(200_000, 2)) + np.tile([0, 6], 100_000)[:, None]
    fit(x)  # compile first
    gc.disable()  # which would hide a cycle of references, but only after a while
    tracemalloc.start()
    try:
        fit(x)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < x.nbytes / 4


@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
@pytest.mark.parametrize("second_sd", [0.4, 4])
def test_a_group_narrower_than_the_rounding_is_still_a_group(second_sd):
    found = unmix.fit(groups(0, (500, 0, 0.35), (500, 20, second_sd)).round())
    assert (found.n_components, found.status) == (2, "converged")
    assert found.mixture.sds[:, 0] == pytest.approx([0.35, second_sd], rel=0.15)


def test_a_rounded_total_is_dependent_but_far_groups_are_not():
    parts = rows_of(planted(2, 2, 0), 500)
    assert fit(np.column_stack([parts, parts.sum(axis=1).round(2)])).columns.used == (0, 1)
    assert fit(parts + 1e7 * (np.arange(500) % 2)[:, None]).columns.used == (0, 1)


def test_a_pile_up_in_one_of_several_columns_does_not_take_the_groups():
    found = unmix.fit(np.column_stack([B, np.maximum(Z, 0)]), 2)
    assert found.means[:, 0] == pytest.approx(fit(B).means[:, 0], abs=0.05)
    assert "repeat heavily in 1 of 2 columns" in found.notes[0]


def test_many_components():
    truth = planted(3, 30, 0)
    x = rows_of(truth, 6000)
    found = fit(x, 30)
    assert found.status == "converged"
    assert found.loglik > truth.logpdf(x).sum()


@pytest.mark.parametrize(("d", "copies", "k"), [(1, 3, 2), (1, 15, None), (3, 8, 2)])
def test_a_repeated_code_for_no_value_is_no_group(d, copies, k):
    x = default_rng(2).normal(size=(1000, d))
    x[600:] += 5
    x[:copies, -1] = -999
    found = unmix.fit(x, k)
    assert found.set_aside.tolist() == list(range(copies))
    assert found.means[:, -1] == pytest.approx([0, 5], abs=0.15)


@pytest.mark.parametrize("copies", [2, 6])
@pytest.mark.parametrize("seed", range(3))
def test_strays_cannot_hide_in_a_small_component(seed, copies):
    x = default_rng(seed).normal(size=(400, 4))
    x[200:] += 5
    x[:copies, 0] = 40
    found = unmix.fit(x)
    assert (found.n_components, found.set_aside.tolist()) == (2, list(range(copies)))


def test_a_rare_far_group_of_rounded_values_is_no_code():
    x = np.concatenate(
        [default_rng(2).normal(0, 2, 1000), [98, 99, 100, 100, 101, 102] * 2]
    ).round()
    assert unmix.fit(x, 2).means[:, 0] == pytest.approx([0, 100], abs=0.2)


def test_a_row_with_gaps_is_flagged_by_the_columns_that_it_has():
    found = fit(default_rng(0).normal(size=(500, 10)), 1)
    rows = np.full((2, 10), np.nan)
    rows[:, 0] = found.means[0, 0] + found.mixture.sds[0, 0] * np.array([19.9, 20.1])
    assert found.predict(rows, flag_outliers=True).tolist() == [0, -1]


@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
@pytest.mark.parametrize("seed", range(20))
def test_a_covariance_that_is_singular_to_rounding_is_still_usable(seed):
    x = np.zeros((9, 2))
    x[5:] = [48, 0], [6.5e14, 0], [0, 1], [2.9e28, 8.3e14]
    x *= np.random.default_rng(seed).uniform(0.9, 1.1, x.shape)
    assert np.isfinite(unmix.fit(x, 1).score(x[:5]))
