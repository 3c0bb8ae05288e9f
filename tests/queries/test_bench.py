"""Queries that a bench can run, what really happens to them, and the forecast of their number."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unmix
from unmix import QueryLimits
from unmix.queries import journal
from unmix.queries.oracles import plant_vectors

pytestmark = pytest.mark.filterwarnings("ignore::unmix.FitWarning")

TRUTH = plant_vectors(12, 2, 2, rng=3)
LISTED = np.random.default_rng(0).integers(3, size=(80, 12))


def recover(queries, truth=TRUTH, sigma=0.05, budget=300):
    """Return the result, and every query that was asked."""
    oracle, asked = unmix.SimulatedOracle(truth, sigma), []

    def spy(rows):
        asked.append(rows)
        return oracle(rows)

    return unmix.recover(spy, truth.shape[1], queries=queries, budget=budget), np.vstack(asked)


@pytest.mark.parametrize(
    ("limits", "settings"),
    [
        (QueryLimits(20, 22), np.arange(2000, 2201) / 100),
        (QueryLimits(-1, 2, levels=4), [-1, 0, 1, 2]),
        (QueryLimits(0, 10, levels=[0, 1, 3, 10], max_active=4), [0, 1, 3, 10]),
        (QueryLimits(0, 1, step=0.3), [0, 0.3, 0.6, 0.9]),
        (QueryLimits(0, 1, levels=2, max_active=3), [0, 1]),
        (QueryLimits(0, 5, total=3), np.arange(301) / 100),
        (QueryLimits(0, 2, levels=3, max_active=3, total=5), [0, 1, 2]),
    ],
)
def test_every_query_keeps_to_the_limits_and_the_vectors_are_found(limits, settings):
    found, asked = recover(limits)
    assert np.isin(asked, settings).all()
    assert np.count_nonzero(asked, axis=1).max() <= (limits.max_active or 12)
    if limits.total:
        assert_allclose(asked.sum(axis=1), limits.total)
    assert found.distance(TRUTH) < 0.05
    assert_allclose(found.intercept, 0, atol=4 * found.intercept_se.max())


def test_only_listed_queries_are_asked():
    found, asked = recover(LISTED)
    assert set(map(tuple, asked)) <= set(map(tuple, LISTED))
    assert found.distance(TRUTH) < 0.05


def test_features_that_a_list_never_parts_are_named():
    found, _ = recover(np.tile(LISTED[:, :6], 2), budget=None)
    assert (found.status, found.n_queries < 1000) == ("confounded-features", True)


def test_the_units_of_the_features_do_not_matter():
    units = 2.0 ** np.arange(-6, 6)
    plain, _ = recover(QueryLimits(0, 1, levels=3), budget=None)
    scaled, _ = recover(QueryLimits(0, units, levels=3), TRUTH / units, budget=None)
    assert scaled.n_queries == plain.n_queries
    assert_allclose(scaled.coef * units, plain.coef, atol=1e-6)
    assert scaled.distance(TRUTH / units) < 1.5 * scaled.error_bound


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"queries": QueryLimits(1, 1)}, "not below high"),
        ({"queries": QueryLimits([0, 0], 1)}, "2 values for 12 features"),
        ({"queries": QueryLimits(0, 1, levels=[0, 2])}, "within every feature's range"),
        ({"queries": QueryLimits(0, 1, max_active=2, total=3)}, "between 0 and 2"),
        ({"queries": QueryLimits(0, 1, levels=2, total=2.5)}, "sum of levels"),
        ({"queries": QueryLimits(0, 1, step=2)}, "step of feature 0"),
        ({"queries": np.eye(5)}, "rows of 12 numbers"),
        ({"queries": np.eye(12)[1:]}, "Feature 0 is the same"),
        ({"feature_names": ["a"] * 12}, "cannot hold 'a'"),
        ({"feature_names": "abcdefghijkl"}, "list of 12 names"),
        ({"baseline": 3.0}, "True, False or None"),
        ({"response": "curved"}, "saturating"),
        ({"method": "mazumdar-pal", "baseline": True}, "no baseline"),
    ],
)
def test_limits_that_cannot_be_kept_are_refused_before_any_query(options, message):
    with pytest.raises(unmix.InputError, match=message):
        unmix.recover(pytest.fail, 12, **options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.mark.parametrize("queries", [QueryLimits(0, np.arange(1, 13), max_active=4), LISTED])
def test_a_journal_keeps_the_limits(path, queries):
    oracle = unmix.SimulatedOracle(TRUTH, 0.1)
    unmix.recover(oracle, 12, queries=queries, budget=40, journal=path)
    assert unmix.recover(oracle, 12, queries=queries, budget=60, journal=path).n_queries == 60
    assert oracle.n_queries == 60


def test_queries_are_used_as_they_were_run(path):
    run, oracle = unmix.Experiment(path, 12, budget=150), unmix.SimulatedOracle(TRUTH, 0.1)
    while batch := run.ask(50):
        dialled = np.rint(batch.queries)
        run.tell(batch.ids, oracle(dialled), dialled)
    reopened = unmix.Experiment.open(path)
    answered, replies = reopened.answered()
    assert_array_equal(answered.queries[-50:], dialled)
    assert reopened.result().distance(TRUTH) < 0.05
    with pytest.raises(unmix.InputError, match="recorded with other entries"):
        run.tell([0], replies[:1], np.full((1, 12), 0.5))


def test_earlier_data_are_used_and_cost_no_budget(path):
    names = list("abcdefghijkl")
    run = unmix.Experiment(path, 12, budget=10, feature_names=names)
    earlier = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 12)), columns=names)
    run.add(earlier[names[::-1]], unmix.SimulatedOracle(TRUTH, 0.1)(earlier))
    run = unmix.Experiment.open(path)
    assert (run.n_replies, run.finished) == (150, False)
    assert run.result().distance(TRUTH) < 0.05
    assert run.ask(50).ids.tolist() == list(range(150, 160))


def test_cancelled_replies_free_the_budget_and_may_still_come(path):
    run, oracle = unmix.Experiment(path, 12, budget=60), unmix.SimulatedOracle(TRUTH, 0.1)
    while batch := run.ask(20):
        lost = batch.ids % 7 == 0
        run.tell(batch.ids[~lost], oracle(batch.queries[~lost]))
        assert run.cancel(batch.ids[lost]) == lost.sum()
    run = unmix.Experiment.open(path)
    assert (run.n_replies, run.n_cancelled, len(run.outstanding), run.finished) == (60, 10, 0, True)
    assert (run.cancel([0]), run.tell([0], [1.0]), len(run.ask())) == (0, 1, 0)
    with pytest.raises(unmix.InputError, match="already has a reply"):
        run.cancel([1])


def test_a_journal_goes_on_with_the_count_that_its_status_advises(path):
    truth = plant_vectors(12, 3, 2, rng=3)
    oracle = unmix.SimulatedOracle(truth, 0.1)
    assert unmix.recover(oracle, 12, budget=300, journal=path).status == "too-few-components"
    assert unmix.recover(pytest.fail, 12, 3, budget=300, journal=path).distance(truth) < 0.05


def test_a_version_1_journal_takes_every_new_record(tmp_path):
    old = Path(__file__).parent / "journals" / "version-1-adaptive.jsonl"
    run = unmix.Experiment.open(path := shutil.copy(old, tmp_path))
    run.cancel([66, 67])
    run.tell([68], [2.0], np.eye(8)[1])
    run.add(np.eye(8)[[6]], [0.5])
    run.revise(n_components=None)
    assert len(run.ask(50)) == 32
    assert unmix.Experiment.open(path).result().n_queries == 68


def test_on_macos_the_drive_is_told_to_flush(path, monkeypatch):
    run, calls = unmix.Experiment(path, 12), []
    fcntl = SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda _, command: calls.append(command))
    monkeypatch.setattr(journal, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(journal, "fcntl", fcntl, raising=False)
    run.add(np.ones((1, 12)), [1.0])
    assert calls == [51]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r"C:\lab\oracle.exe #2", [r"C:\lab\oracle.exe", "#2"]),
        (r'"C:\My lab\o.exe" \\host\data\ ""', [r"C:\My lab\o.exe", "\\\\host\\data\\", ""]),
    ],
)
def test_a_command_keeps_its_backslashes(command, words):
    assert unmix.CommandOracle(command).command == words


def test_the_forecast_agrees_with_a_run_and_grows_with_the_goal(tmp_path):
    options = {"sparsity": 2, "sigma": 0.5, "queries": "box", "n_studies": 3, "batch_size": 50}
    loose, tight = (unmix.plan_recovery(12, tol=tol, **options) for tol in (0.2, 0.08))
    assert_array_equal(loose.replies, 50 * loose.rounds)
    assert 2 < tight.replies.sum() / loose.replies.sum() < 6
    found = unmix.recover(unmix.SimulatedOracle(TRUTH, 0.5), 12, queries="box", tol=0.08)
    assert 0.6 < found.n_queries / np.median(tight.replies) < 1.6
    tight.save(tmp_path / "plan.json")
    assert unmix.load(tmp_path / "plan.json").summary() == tight.summary()


def test_a_goal_out_of_reach_is_forecast_so():
    plan = unmix.plan_recovery(12, sparsity=2, sigma=5, budget=60, n_studies=2, batch_size=30)
    assert (plan.status, plan.replies.tolist()) == ("out-of-reach", [[60, 60]])
