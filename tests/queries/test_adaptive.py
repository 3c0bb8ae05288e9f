"""The adaptive method against planted vectors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import unmix
from unmix.queries.adaptive.coincidence import may_coincide
from unmix.queries.adaptive.strategy import Adaptive
from unmix.queries.oracles import plant_vectors
from unmix.queries.strategy import Settings

pytestmark = pytest.mark.filterwarnings("ignore::unmix.FitWarning")

PAIR = plant_vectors(100, 2, 5, rng=1)
EQUAL = PAIR[[0, 0]]
CLOSE = EQUAL + [[0], [0.3]] * (np.arange(100) == np.flatnonzero(PAIR[0])[0])
NONE_OUTSTANDING = np.empty((0, 100))


def run(truth, noise=1.0, weights=None, spoil=None, seed=0, **options):
    oracle = unmix.SimulatedOracle(truth, noise, weights, rng=seed)
    spoilt = (lambda queries: spoil(oracle(queries))) if spoil else oracle
    options = {"n_components": len(truth)} | options
    return unmix.recover(spoilt, truth.shape[1], rng=seed, **options)


def test_the_standard_setting_is_near_its_floor_and_the_bound_is_calibrated():
    errors, bounds = np.empty((2, 20))
    for seed in range(20):
        truth = plant_vectors(100, 2, 5, rng=100 + seed)
        found = run(truth, seed=seed, budget=448, sparsity=5, sigma=1.0)
        errors[seed], bounds[seed] = found.distance(truth), found.error_bound
    assert np.median(errors) < 0.07
    assert errors.max() < 0.13
    assert np.sum(errors <= bounds) >= 17
    assert np.median(bounds / errors) < 2.5


@pytest.mark.parametrize(
    ("truth", "noise", "options", "most"),
    [
        pytest.param(PAIR, 0.0, {"budget": 100}, 1e-8, id="no noise"),
        pytest.param(EQUAL, 0.0, {"budget": 100}, 1e-8, id="equal, no noise"),
        pytest.param(EQUAL, 1.0, {"budget": 450}, 0.2, id="equal"),
        pytest.param(CLOSE, 1.0, {"budget": 450}, 0.25, id="close"),
        pytest.param(EQUAL * [[1], [-1]], 1.0, {"budget": 450}, 0.12, id="opposite"),
        pytest.param(PAIR * [[1], [0]], 1.0, {"budget": 450}, 0.15, id="one is zero"),
        pytest.param(PAIR, 0.5, {"budget": 1500, "weights": [0.85, 0.15]}, 0.1, id="unequal"),
        pytest.param(plant_vectors(100, 5, 5), 0.1, {"budget": 1000}, 0.03, id="five"),
        pytest.param(PAIR[:1], 1.0, {"budget": 200}, 0.12, id="one"),
        pytest.param(PAIR, 1.0, {"budget": 1800, "queries": "box"}, 0.15, id="box"),
        pytest.param(PAIR, 0.0, {"budget": 200, "queries": "binary"}, 1e-8, id="binary"),
    ],
)
def test_hard_vectors_are_recovered(truth, noise, options, most):
    found = run(truth, noise, sigma=noise, sparsity=5, **options)
    assert found.distance(truth) < min(most, 1.5 * found.error_bound)


def test_a_thousand_features_take_600_replies():
    truth = plant_vectors(1000, 2, 10)
    assert run(truth, budget=600, sparsity=10, sigma=1.0).distance(truth) < 0.06


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_sigma_and_sparsity_are_found_in_any_units(unit):
    found = run(PAIR * unit, unit, budget=448)
    assert found.distance(PAIR * unit) < 0.15 * unit
    assert_allclose(found.sigma, unit, rtol=0.15)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_number_of_vectors_is_found(count):
    truth = plant_vectors(100, count, 5)
    found = run(truth, 0.3, n_components=None)
    assert (found.n_components, found.status) == (count, "converged")
    assert found.distance(truth) < 0.05 * np.linalg.norm(truth, axis=1).max()


def test_replies_that_vary_by_more_than_sigma_are_searched_for_a_further_vector():
    truth = np.array([[-0.9], [-0.6]])
    for seed in range(4):
        found = run(truth, 0.1, [0.3, 0.7], seed=seed, n_components=None, sigma=0.1)
        assert (found.n_components, found.status) == (2, "converged")


def test_a_rare_vector_is_waited_for():
    found = run(PAIR, 0.1, [0.93, 0.07], n_components=None)
    assert found.distance(PAIR) < 0.2


def test_the_bound_allows_for_a_tail_that_was_not_found():
    rng = np.random.default_rng(0)
    truth = rng.permuted(np.tile(2 / np.arange(1, 101) ** 1.5, (2, 1)), axis=1)
    found = run(truth, 0.5, budget=900, sparsity=5, sigma=0.5)
    assert np.linalg.norm(np.sort(truth[0])[:-20]) < found.distance(truth) < 0.26
    assert found.distance(truth) < found.error_bound < 3 * found.distance(truth)
    assert any("more than was stated" in note for note in found.notes)


@pytest.mark.parametrize("size", [30.0, 1e6, 1e300])
def test_wild_replies_are_ignored_and_reported(size):
    rng = np.random.default_rng(0)

    def spoil(replies):
        wild = rng.uniform(-size, size, len(replies))
        return np.where(rng.random(len(replies)) < 0.05, wild, replies)

    found = run(PAIR, spoil=spoil, budget=448, sparsity=5, sigma=1.0)
    assert found.distance(PAIR) < 0.13
    assert any("fit no vector" in note for note in found.notes)


def test_heavy_tailed_noise_costs_little():
    rng = np.random.default_rng(0)
    found = run(PAIR, 0.0, spoil=lambda y: y + rng.standard_t(2, len(y)), budget=448, sparsity=5)
    assert found.distance(PAIR) < 0.2


def test_an_understated_sigma_is_overruled():
    found = run(PAIR, budget=448, sigma=0.0)
    assert found.distance(PAIR) < found.error_bound < 0.5
    assert any("stated sigma" in note for note in found.notes)


@pytest.mark.parametrize("budget", [1, 5, 40])
def test_too_small_a_budget_shows_in_the_status_and_the_bound(budget):
    found = run(PAIR, budget=budget, sparsity=5, sigma=1.0)
    assert (found.status, found.n_queries) == ("budget-spent", budget)
    assert found.error_bound > found.distance(PAIR) > 1


def test_too_few_components_are_reported():
    found = run(plant_vectors(100, 3, 5), n_components=2, budget=600)
    assert (found.status, found.error_bound) == ("too-few-components", np.inf)


@pytest.mark.parametrize(("limit", "seed"), [("box", 1), ("box", 11), ("norm", 12)])
def test_a_vector_that_passes_for_wide_noise_is_not_called_converged(limit, seed):
    oracle = unmix.SimulatedOracle(plant_vectors(30, 3, 3, seed), 0.2, rng=seed)
    found = unmix.recover(oracle, 30, 2, queries=limit, budget=800)
    assert found.status in ("too-few-components", "unexplained-replies")


def test_a_vector_that_passes_for_wild_replies_is_reported():
    found = run(plant_vectors(20, 3, 2), 0.0, [0.45, 0.45, 0.1], n_components=2, budget=300)
    assert found.status == "too-few-components"


def test_many_unexplained_replies_are_not_called_converged():
    rng = np.random.default_rng(0)

    def spoil(replies):
        return np.where(rng.random(len(replies)) < 0.25, 1e4 * rng.normal(), replies)

    assert run(PAIR, 0.1, spoil=spoil, budget=600).status != "converged"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_exact_replies_from_vectors_of_very_different_sizes_give_numbers(seed):
    rng = np.random.default_rng(seed)
    truth = plant_vectors(rng.choice([1, 7, 140]), 3, 1, rng) * 10.0 ** rng.integers(-3, 3, (3, 1))
    limit = ["norm", "box", "binary"][seed % 3]
    found = run(truth, 0.0, n_components=4, budget=120, queries=limit, sparsity=truth.shape[1])
    assert np.isfinite(found.coef).all()
    assert found.error_bound >= 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("limit", ["box", "binary"])
@pytest.mark.parametrize(("n_features", "count"), [(3, 3), (5, 4), (20, 5), (60, 2), (60, 4)])
def test_a_vector_that_only_coincides_with_replies_is_not_returned(limit, n_features, count):
    for seed in range(3):
        truth = plant_vectors(n_features, count, 2, rng=seed)
        found = run(truth, 0.0, seed=seed, queries=limit)
        assert found.status == "converged"
        assert found.distance(truth) < found.error_bound < 1e-7


def test_a_share_of_replies_that_depends_on_the_query_marks_a_coincidence():
    rng = np.random.default_rng(0)
    queries, first = rng.integers(2, size=(400, 50)).astype(float), rng.random(400) < 0.5
    found = np.arange(50) < 4
    assert not may_coincide(queries, np.column_stack([first, ~first]) * 1.0, found)
    agree = queries[:, 0] == queries[:, 30]
    assert may_coincide(queries, np.column_stack([first & agree, ~first]) * 1.0, found)


def test_too_few_binary_replies_to_rule_out_a_coincidence_are_not_called_converged():
    found = run(plant_vectors(10, 2, 1), 0.0, queries="binary", budget=24)
    assert (found.status, found.error_bound) == ("budget-spent", np.inf)
    assert "chance fit" in found.notes[0]


def test_too_few_replies_to_count_the_vectors_are_not_called_converged():
    found = run(plant_vectors(10, 1, 1), 0.0, n_components=None, budget=40)
    assert found.status == "budget-spent"
    assert "further vector" in found.notes[0]


@pytest.mark.parametrize("limit", ["box", "binary"])
def test_wild_replies_do_not_pass_for_a_coincidence(limit):
    rng = np.random.default_rng(0)

    def spoil(replies):
        return np.where(rng.random(len(replies)) < 0.05, rng.normal(0, 50, len(replies)), replies)

    found = run(PAIR, 0.1, spoil=spoil, queries=limit)
    assert (found.status, found.n_queries < 600) == ("converged", True)
    assert found.distance(PAIR) < 0.15


def test_it_stops_at_the_first_bound_under_tol():
    found = run(PAIR, tol=0.2, budget=5000, sparsity=5, sigma=1.0)
    assert found.status == "converged"
    assert found.history_bounds[:-1].min() > 0.2 >= found.error_bound
    assert found.n_queries == found.history_replies[-1] < 400


def test_a_goal_out_of_reach_ends_at_the_cap(monkeypatch):
    monkeypatch.setattr(unmix.limits, "MAX_REPLIES_UNASKED", 60)
    found = run(PAIR * 0)
    assert (found.status, found.n_queries) == ("cap-reached", 60)


def test_a_budget_that_memory_cannot_hold_is_refused():
    with pytest.raises(unmix.InputError, match="above the limit"):
        run(PAIR, budget=10**9)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.sampled_from(["norm", "box", "binary"]), st.integers(1, 12), st.integers(1, 90))
def test_queries_keep_to_the_limit_and_the_budget(limit, n_features, budget):
    oracle, asked = unmix.SimulatedOracle(plant_vectors(n_features, 2, 1), 0.1), []

    def spy(queries):
        asked.append(queries)
        return oracle(queries)

    found = unmix.recover(spy, n_features, budget=budget, queries=limit)
    queries = np.vstack(asked)
    assert len(queries) == budget
    assert np.isfinite(found.coef).all()
    if limit == "norm":
        assert np.all((queries**2).sum(axis=1) <= n_features)
    else:
        assert np.isin(queries, [0, 1]).all() if limit == "binary" else np.abs(queries).max() <= 1


def test_the_course_follows_from_the_replies_however_they_are_batched_or_looked_at():
    chosen = Settings(100, sigma=1.0)
    live, replayed = Adaptive(chosen), Adaptive(chosen)
    oracle, queries, replies = unmix.SimulatedOracle(PAIR, 1.0), [], []
    for count in [3, 30, 1, 17, 50, 9]:
        queries.append(live.ask(count, NONE_OUTSTANDING))
        replies.append(oracle(queries[-1]))
        live.tell(queries[-1], replies[-1])
        live.estimate()
    replayed.tell(np.vstack(queries), np.concatenate(replies))
    assert_array_equal(live.ask(5, NONE_OUTSTANDING), replayed.ask(5, NONE_OUTSTANDING))
    assert_array_equal(live.estimate().coef, replayed.estimate().coef)
