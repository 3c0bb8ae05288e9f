"""Replies as instruments give them, against planted vectors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import unmix
from unmix.numerics.matching import match_rows
from unmix.queries.adaptive.curve import fit_curve
from unmix.queries.adaptive.response import read_scale
from unmix.queries.oracles import plant_vectors
from unmix.queries.strategy import Settings

pytestmark = pytest.mark.filterwarnings("ignore::unmix.FitWarning")

PAIR, THREE = plant_vectors(40, 2, 4, rng=1), plant_vectors(40, 3, 4, rng=1)


def run(instrument, truth=PAIR, weights=None, seed=0, **options):
    oracle = unmix.SimulatedOracle(truth, 0.5, weights, rng=seed)
    options = {"budget": 600, "rng": seed} | options
    return unmix.recover(lambda queries: instrument(oracle(queries)), 40, **options)


def saturate(signals):
    return 10 * np.tanh(signals / 10)


@pytest.mark.parametrize(("limit", "most"), [("norm", 0.08), ("box", 0.12), ("binary", 0.22)])
@pytest.mark.parametrize("baseline", [0, 3, 1e6])
def test_a_baseline_is_recognised_and_costs_little(baseline, limit, most):
    found = run(lambda signals: baseline + signals, queries=limit)
    assert found.distance(PAIR) < min(most, 1.2 * found.error_bound)
    assert_allclose(found.intercept, [baseline, baseline], rtol=0, atol=0.2 if baseline else 0)


def test_each_vector_has_a_baseline_of_its_own():
    oracle = unmix.SimulatedOracle(np.column_stack([PAIR, [-5, 5]]), 0.5)
    found = unmix.recover(lambda x: oracle(np.column_stack([x, np.ones(len(x))])), 40)
    assert (found.status, found.n_queries < 1000) == ("converged", True)
    assert_allclose(found.intercept[match_rows(PAIR, found.coef)], [-5, 5], atol=0.2)


@pytest.mark.parametrize(
    ("instrument", "response", "most"),
    [
        (saturate, "saturating", 0.15),
        (lambda signals: 50 + saturate(signals), "saturating", 0.15),
        (lambda signals: np.clip(signals, -2, None), "saturating", 0.15),
        (lambda signals: np.clip(np.rint(3 + signals), 1, 5), "rating", 0.3),
        (lambda signals: np.round(signals, 1), "linear", 0.06),
    ],
)
def test_the_response_is_recognised_and_the_bound_holds(instrument, response, most):
    found = run(instrument)
    assert found.response == response
    assert found.distance(PAIR) < min(most, found.error_bound) < 0.5


def test_yes_or_no_gives_the_directions():
    found = run(lambda signals: signals > 0, budget=1500)
    directions = PAIR / np.linalg.norm(PAIR, axis=1, keepdims=True)
    assert found.response == "yes-no"
    assert_allclose(np.linalg.norm(found.coef, axis=1), 1)
    assert found.distance(directions) == pytest.approx(found.distance(PAIR))
    assert found.distance(PAIR) < found.error_bound < 0.2


def test_whole_replies_without_noise_are_not_ratings():
    truth = np.array([[1.0, 0, 2, 0, 0, 0], [0, -1, 0, 0, 1, 0]])
    found = unmix.recover(unmix.SimulatedOracle(truth, 0), 6, queries="binary", budget=200)
    assert (found.response, found.distance(truth) < 1e-7) == ("linear", True)


@pytest.mark.parametrize(
    ("instrument", "options", "status"),
    [
        (saturate, {"response": "linear"}, "nonlinear-replies"),
        (lambda signals: np.exp(signals / 4), {}, "nonlinear-replies"),
        (lambda signals: signals + 3, {"baseline": False}, "unfitted-baseline"),
        (lambda signals: signals > 0, {"n_components": None}, "unknown-count"),
        (np.ones_like, {}, "constant-replies"),
        (np.positive, {"truth": THREE}, "too-few-components"),
        (np.positive, {"truth": THREE, "weights": [9.5, 9.5, 1]}, "too-few-components"),
    ],
)
def test_what_replies_cannot_mend_is_named_and_not_paid_for(instrument, options, status):
    found = run(instrument, budget=None, **options)
    assert (found.status, found.error_bound) == (status, np.inf)
    assert found.n_queries < 2000
    assert "budget" not in " ".join(found.notes)
    assert np.isinf(found.intervals()["upper"]).all()


def test_a_vector_with_three_replies_in_a_hundred_is_followed_up():
    for seed in range(3):
        found = run(np.positive, THREE, [48.5, 48.5, 3], seed, n_components=None, budget=None)
        assert (found.n_components, found.status) == (3, "converged")
        assert found.distance(THREE) < 0.25


@pytest.mark.parametrize("size", [10, 50])
def test_wild_replies_make_no_vector(size):
    rng = np.random.default_rng(0)

    def spoil(signals):
        return np.where(rng.random(len(signals)) < 0.05, rng.normal(0, size, len(signals)), signals)

    found = run(spoil, n_components=None)
    assert found.n_components == 2
    assert 0.03 < found.undetected_share < 0.2


def test_replies_that_all_fit_rule_out_a_share_of_about_three_in_their_number():
    found = run(np.positive, n_components=None)
    assert 3 / 600 < found.undetected_share < 6 / 600
    assert f"{found.undetected_share:.1%}" in " ".join(found.notes)


def test_intervals_cover_the_nonzeros_and_inclusion_marks_them():
    covered = []
    for seed in range(8):
        found = run(lambda signals: 3 + signals, seed=seed, budget=300)
        table = found.intervals(0.9).query("parameter != 'intercept'")
        truth = PAIR[match_rows(found.coef, PAIR)].ravel()
        assert_allclose(table["inclusion"], truth != 0, atol=0.5)
        certain = table[truth != 0]
        assert_allclose(
            certain["upper"] - certain["lower"], 2 * norm.ppf(0.95) * certain["se"], 0.02
        )
        covered += list(((table["lower"] <= truth) & (truth <= table["upper"]))[truth != 0])
    assert 0.8 < np.mean(covered) < 1


@pytest.mark.parametrize("curve", [np.tanh, np.arctan, lambda t: np.clip(t, -1, 1)])
def test_a_fitted_curve_gives_back_the_signal_from_one_of_any_scale(curve):
    rng = np.random.default_rng(0)
    signals = rng.normal(0, 4, 2000)
    fitted = fit_curve(7 + signals / 3, 20 + 5 * curve(signals / 5) + rng.normal(0, 0.1, 2000))
    small = np.linspace(-2, 2, 5)
    assert_allclose(fitted.signals(20 + 5 * curve(small / 5)), 20 + small, atol=0.12)


@pytest.mark.parametrize(
    ("counts", "scale"),
    [
        ({1: 30, 2: 10, 3: 20, 4: 10, 5: 30, 99: 2}, (1, 1, 5)),
        ({0: 30, 0.5: 10, 1.5: 30}, (0.5, 0, 1.5)),
        ({2: 1, 3: 50, 4: 50, 5: 1}, (1, 2, 5)),
        ({-1: 5, 1: 9}, (2, -1, 1)),
        ({0: 20} | {1.1**n: 1 for n in range(50)}, (0, 0, np.inf)),
    ],
)
def test_the_scale_is_read_from_the_values(counts, scale):
    response = read_scale(np.repeat(list(counts), list(counts.values())), Settings(3), False)
    assert (response.step, response.floor, response.ceiling) == scale


def test_all_that_was_learnt_is_saved(tmp_path):
    found = run(lambda signals: 3 + signals, budget=150, feature_names=[f"g{j}" for j in range(40)])
    found.save(tmp_path / "found.json")
    assert unmix.load(tmp_path / "found.json").intervals().equals(found.intervals())
