import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import unmix
from unmix.queries import journal
from unmix.queries.oracles import plant_vectors

TRUTH = plant_vectors(12, 2, 2, rng=3)
PUBLISHED = {"method": "mazumdar-pal", "sigma": 0.1, "n_rows": 20, "repeats": 16}
NOISELESS = {"method": "mazumdar-pal", "sigma": 0, "sparsity": 2}
ADAPTIVE = {"sigma": 0.1, "tol": 0.05}
METHODS = pytest.mark.parametrize(
    "options", [ADAPTIVE, PUBLISHED, NOISELESS], ids=["adaptive", "published", "noiseless"]
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.fixture
def run(path):
    """Six queries asked, and the first two answered."""
    experiment = unmix.Experiment(path, 12, **PUBLISHED)
    experiment.ask(6)
    experiment.tell([0, 1], [0.5, -1.5])
    return experiment


@METHODS
def test_replies_come_late_out_of_order_or_never(options, path):
    rng, oracle = np.random.default_rng(0), unmix.SimulatedOracle(TRUTH, options["sigma"])
    run, waiting = unmix.Experiment(path, 12, **options), []
    while not run.finished:
        batch = run.ask(30)
        assert batch.queries.shape == (30, 12)
        waiting += list(batch.ids[rng.random(30) < 0.9])
        rng.shuffle(waiting)
        run.tell(waiting[15:], oracle(run.lookup(waiting[15:]).queries))
        del waiting[15:]
        so_far = run.result()
        assert so_far.n_queries == run.n_replies == oracle.n_queries
    assert so_far.distance(TRUTH) <= so_far.error_bound < 0.2
    assert unmix.Experiment.open(path).result().to_dict() == so_far.to_dict()
    assert len(run.ask(5)) == 5


@METHODS
def test_reopening_at_every_step_changes_nothing(options, path):
    kept = unmix.Experiment(path.with_name("kept"), 12, **options)
    unmix.Experiment(path, 12, **options)
    oracle = unmix.SimulatedOracle(TRUTH, options["sigma"])
    for count in (1, 30, 17, 300, 40):
        batch = kept.ask(count)
        np.testing.assert_array_equal(unmix.Experiment.open(path).ask(count).queries, batch.queries)
        replies = oracle(batch.queries)
        for run in (kept, unmix.Experiment.open(path)):
            run.tell(batch.ids, replies)
        assert kept.result().n_queries == oracle.n_queries


def test_only_the_budget_ends_the_asking(path):
    run = unmix.Experiment(path, 12, budget=1000, **PUBLISHED)
    assert [len(run.ask(600)) for _ in range(3)] == [600, 400, 0]
    run.set_goal(budget=1005, tol=None)
    assert unmix.Experiment.open(path).ask(600).ids.tolist() == list(range(1000, 1005))
    with pytest.raises(unmix.InputError, match="already asked"):
        run.set_goal(budget=1001, tol=None)


@pytest.mark.parametrize(
    ("ids", "replies", "message"),
    [
        ([2, 6], [1, 1], "No query has the id 6"),
        ([2, -1], [1, 1], "No query has the id -1"),
        ([2, 3.5], [1, 1], "No query has the id 3.5"),
        ([2, 1], [1, -1.6], "Query 1 already has the reply -1.5"),
        ([2, 2], [1, 2], "Query 2 already has the reply 1"),
        ([2, 3], [1, np.nan], r"replies\[1\] is nan"),
        ([2, 3], [1], "Expected 2 replies"),
        ([True, False], [1, 1], "whole numbers"),
    ],
)
def test_a_bad_tell_is_refused_whole(run, path, ids, replies, message):
    before = path.read_bytes()
    with pytest.raises(unmix.InputError, match=message):
        run.tell(ids, replies)
    assert (path.read_bytes(), run.n_replies) == (before, 2)


def test_the_same_reply_may_come_again_even_through_a_spreadsheet(run):
    assert run.tell([1, 2, 2], [-1.5, 1 / 3, 1 / 3]) == 1
    assert run.tell(2, 0.333333333333333) == run.tell([], []) == 0
    assert run.answered()[1].tolist() == [0.5, -1.5, 1 / 3]


def test_creating_never_overwrites_and_bad_settings_leave_no_file(run, path):
    before = path.read_bytes()
    with pytest.raises(unmix.InputError, match="never overwritten"):
        unmix.Experiment(path, 12, **PUBLISHED)
    assert path.read_bytes() == before
    with pytest.raises(unmix.InputError, match="needs sigma"):
        unmix.Experiment(path.with_name("other"), 12, method="mazumdar-pal")
    assert not path.with_name("other").exists()


def test_a_journal_cut_at_any_byte_keeps_every_whole_record(run, path):
    acknowledged = path.read_bytes()
    run.tell([2, 3], [7.25, 8.5])
    last = path.read_bytes().removeprefix(acknowledged)
    for length in range(len(last) + 1):
        path.write_bytes(acknowledged + last[:length])
        reopened = unmix.Experiment.open(path)
        survivors = [7.25, 8.5] if length >= len(last) - 1 else []
        reopened.tell([5], [9])
        assert unmix.Experiment.open(path).answered()[1].tolist() == [0.5, -1.5, *survivors, 9]


def test_tell_syncs_what_it_wrote(run, path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(path.read_bytes()))
    run.tell([2], [7.25])
    assert b"7.25" in synced[-1]


@pytest.mark.parametrize("fails_in", ["write", "sync"])
def test_a_full_disk_loses_nothing_and_acknowledges_nothing(run, path, monkeypatch, fails_in):
    def run_out_of_room(file, content):
        file.write(content if fails_in == "sync" else content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(journal, "_write_through", run_out_of_room)
        for action in (lambda: run.tell([2], [1]), run.ask):
            with pytest.raises(OSError, match="No space left"):
                action()
    assert (path.read_bytes(), run.n_replies, run.n_asked) == (before, 2, 6)
    assert run.tell([2], [1]) == 1


def test_a_killed_writer_loses_no_acknowledged_reply_and_leaves_no_lock(run, path):
    run.ask(5000)
    code = (
        "import sys, unmix\nrun = unmix.Experiment.open(sys.argv[1])\n"
        "for i in range(2, 5000): run.tell([i], [i]); print(i, flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code, path], stdout=subprocess.PIPE) as writer:
        acknowledged = [int(writer.stdout.readline()) for _ in range(50)]
        writer.kill()
        acknowledged += map(int, writer.stdout)
    assert set(acknowledged) <= set(run.answered()[1])
    assert run.tell([5001], [0]) == 1


def test_writers_share_a_journal_without_sharing_an_id(run, path):
    def work(_):
        own = unmix.Experiment.open(path)
        return [own.tell(ids := own.ask(2).ids, ids) for _ in range(10)]

    with ThreadPoolExecutor(3) as pool:
        assert np.sum(list(pool.map(work, range(3)))) == 60
    assert sorted(run.answered()[1][2:]) == list(range(6, 66))


def test_a_held_lock_stops_writers_but_not_readers(run, path, monkeypatch):
    monkeypatch.setattr(journal, "LOCK_PATIENCE", 0.01)
    with run.locked():
        other = unmix.Experiment.open(path)
        assert other.n_replies == 2
        with pytest.raises(unmix.InputError, match="Another program is writing"):
            other.tell([2], [1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 2', b'"version": 3', "Upgrade unmix"),
        (b'"n_features": 12', b'"n_features": 13', "line 2"),
        (b'{"ask": 0', b'{"ask" 0', "line 2: it is not JSON"),
        (b'{"ask": 0', b'{"ask": 4', "line 2: its first id"),
        (b'"repeats": [6]', b'"repeats": [6000000000000]', "line 2"),
        (b'"tell": [0, 1]', b'"tell": [0, 9]', "line 3: No query has the id 9"),
        (b'"tell"', b'"told"', "line 3"),
    ],
)
def test_damage_is_located(run, path, old, new, message):
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(unmix.InputError, match=message):
        unmix.Experiment.open(path)


def test_a_journal_swapped_for_an_older_copy_is_noticed(run, path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:2]))
    with pytest.raises(unmix.InputError, match="replaced while it was open"):
        run.tell([2], [1])


def test_there_is_no_result_before_a_reply_and_no_journal_to_open(path):
    with pytest.raises(unmix.InputError, match="No such file"):
        unmix.Experiment.open(path)
    with pytest.raises(unmix.InputError, match="no replies yet"):
        unmix.Experiment(path, 12, **PUBLISHED).result()


def test_a_numpy_boolean_states_the_baseline(tmp_path):
    unmix.Experiment(tmp_path / "run.jsonl", 5, baseline=np.False_)
    assert unmix.Experiment.open(tmp_path / "run.jsonl").settings.baseline is False
