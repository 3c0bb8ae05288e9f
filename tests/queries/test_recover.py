"""The loop, its oracles and its journal, under every method."""

import sys

import numpy as np
import pytest

import unmix
from unmix.examples import oracle as example
from unmix.queries.oracles import plant_vectors

TRUTH = plant_vectors(20, 2, 2, rng=3)
PUBLISHED = {"method": "mazumdar-pal", "sigma": 0.1, "n_rows": 25, "repeats": 16}
METHODS = pytest.mark.parametrize(
    "options", [{"budget": 120}, PUBLISHED], ids=["adaptive", "published"]
)


def test_the_simulated_oracle_follows_its_model():
    oracle = unmix.SimulatedOracle([[10, 0], [0, -10]], 0.5, weights=[3, 1])
    replies = oracle(np.ones((20_000, 2)))
    assert np.mean(replies > 0) == pytest.approx(0.75, abs=0.01)
    assert np.std(np.abs(replies) - 10) == pytest.approx(0.5, abs=0.01)


def test_simulated_replies_do_not_depend_on_batching():
    queries = np.random.default_rng(0).standard_normal((9, 20))
    whole, parts = (unmix.SimulatedOracle(TRUTH, 1) for _ in range(2))
    np.testing.assert_array_equal(whole(queries), np.r_[parts(queries[:2]), parts(queries[2:])])


@METHODS
@pytest.mark.parametrize(
    ("oracle", "message"),
    [
        (lambda q: q[1:, 0], r"Expected \d+ replies"),
        (lambda q: q, "array of shape"),
        (lambda q: None, "got None"),
        (lambda q: np.where(np.arange(len(q)) == 2, np.nan, 1), r"oracle's replies\[2\] is nan"),
        (lambda q: ["yes"] * len(q), "numbers"),
        (unmix.SimulatedOracle(np.eye(3), 1), "3 features"),
        ("./instrument", "must be a function"),
    ],
)
def test_a_bad_oracle_is_named(oracle, message, options, tmp_path):
    for journal in (None, tmp_path / "run.jsonl"):
        with pytest.raises(unmix.InputError, match=message):
            unmix.recover(oracle, 20, journal=journal, **options)


@pytest.mark.parametrize(
    "options",
    [
        *({"n_features": 0}, {"n_features": 10**9}, {"sparsity": 21}, {"sigma": -1}, {"rng": -1}),
        *({"budget": 2.5}, {"tol": 0}, {"queries": "ball"}, {"method": "best"}, {"polish": "no"}),
    ],
)
def test_a_bad_option_is_named_before_any_query(options):
    with pytest.raises(unmix.InputError, match=next(iter(options))):
        unmix.recover(pytest.fail, **{"n_features": 20} | PUBLISHED | options)


@METHODS
def test_an_oracle_may_write_on_its_argument(options):
    oracle = unmix.SimulatedOracle(TRUTH, 0.1)

    def careless(queries):
        replies, queries[:] = oracle(queries), 0
        return replies

    assert unmix.recover(careless, 20, **options).distance(TRUTH) < 0.1


@METHODS
@pytest.mark.parametrize("failure", [KeyboardInterrupt, ConnectionError])
def test_a_journal_resumes_exactly_and_pays_for_nothing_twice(options, failure, tmp_path):
    path, oracle = tmp_path / "run.jsonl", unmix.SimulatedOracle(TRUTH, 0.1)

    def fragile(queries):
        if oracle.n_queries > 60:
            raise failure
        return oracle(queries)

    with pytest.raises(failure):
        unmix.recover(fragile, 20, journal=path, **options)
    assert unmix.Experiment.open(path).n_replies == oracle.n_queries
    resumed = unmix.recover(oracle, 20, journal=path, **options)
    straight = unmix.recover(unmix.SimulatedOracle(TRUTH, 0.1), 20, **options)
    assert resumed.to_dict() == straight.to_dict()
    assert oracle.n_queries == straight.n_queries
    assert unmix.recover(pytest.fail, 20, journal=path, **options).to_dict() == straight.to_dict()


def test_a_journal_keeps_the_good_replies_of_a_spoilt_batch(tmp_path):
    path = tmp_path / "run.jsonl"
    with pytest.raises(unmix.InputError, match="is nan"):
        unmix.recover(lambda q: np.r_[np.nan, q[1:, 0]], 20, journal=path, **PUBLISHED)
    run = unmix.Experiment.open(path)
    assert (run.n_replies, run.outstanding.ids.tolist()) == (399, [0])


@pytest.mark.parametrize("seed", range(8))
def test_a_journal_takes_a_new_budget_but_no_other_change(tmp_path, seed):
    oracle, path = unmix.SimulatedOracle(TRUTH, 0.7, rng=seed), tmp_path / "run.jsonl"
    options = PUBLISHED | {"repeats": None, "sigma": 0.7, "n_rows": 50, "journal": path}
    first = unmix.recover(oracle, 20, budget=3000, rng=seed, **options)
    second = unmix.recover(oracle, 20, budget=9000, rng=None, **options)
    assert second.error_bound < first.error_bound
    assert oracle.n_queries == second.n_queries <= 9000
    assert list(second.stages) == ["rows", "alignment"]
    with pytest.raises(unmix.InputError, match=r"sigma=0\.7, not 0\.2"):
        unmix.recover(oracle, 20, **options | {"sigma": 0.2})


def test_a_journal_never_overwrites_another_file(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("a week of notes")
    with pytest.raises(unmix.InputError, match="not the journal"):
        unmix.recover(pytest.fail, 20, journal=path, **PUBLISHED)
    assert path.read_text() == "a week of notes"


def test_a_result_is_saved_and_loaded(tmp_path):
    found = unmix.recover(unmix.SimulatedOracle(TRUTH, 0.1), 20, **PUBLISHED)
    found.save(tmp_path / "found.json")
    assert unmix.load(tmp_path / "found.json").summary() == found.summary()


def program(code, timeout=30):
    return unmix.CommandOracle([sys.executable, "-c", f"import sys, time\n{code}"], timeout)


def test_the_example_program_is_recovered():
    truth = np.array([[vector.get(j, 0) for j in range(100)] for vector in example.HIDDEN])
    counts = []
    with unmix.CommandOracle([sys.executable, example.__file__]) as oracle:
        options = PUBLISHED | {"sigma": example.SIGMA, "n_rows": 45}
        found = unmix.recover(oracle, 100, progress=lambda n, _: counts.append(n), **options)
    assert found.distance(truth) < 0.4
    assert set(counts) == set(range(1, found.n_queries + 1))


def test_a_program_gets_every_digit():
    queries = np.random.default_rng(0).standard_normal((3, 10_000))
    with program("for line in sys.stdin: print(line.split()[-1], end='\\n\\n')") as oracle:
        np.testing.assert_array_equal(oracle(queries), queries[:, -1])


def test_a_program_may_say_goodbye():
    with program("for line in sys.stdin: print(1)\nprint('closing the port')") as oracle:
        assert oracle(np.ones((2, 2))).tolist() == [1, 1]


def test_no_shell_reads_the_command():
    command = f'"{sys.executable}" -c "import sys; input(); print(len(sys.argv))" ; $HOME | *'
    with unmix.CommandOracle(command) as oracle:
        assert oracle(np.ones((1, 2))).tolist() == [5]


@pytest.mark.parametrize(
    ("code", "timeout", "message"),
    [
        ("input(); print(1); sys.exit(3)", 30, "exit code 3 before it replied to query 2"),
        ("print('ready'); time.sleep(60)", 30, "query 1 is 'ready'"),
        ("input(); print('nan')", 30, "not one finite number"),
        ("while True: sys.stdout.write('1' * 999)", 30, "not one finite number"),
        ("for line in sys.stdin: sys.stdout.write('1\\n2\\n')", 30, "more lines"),
        ("print(0)\nfor line in sys.stdin: time.sleep(0.01); print(1)", 30, "more lines"),
        ("time.sleep(60)", 0.2, "no reply to query 1 within 0.2 s"),
    ],
)
def test_a_bad_program_is_named(code, timeout, message):
    with pytest.raises(unmix.InputError, match=message), program(code, timeout) as oracle:
        oracle(np.ones((20, 50_000)))


def test_a_journal_keeps_each_reply_of_a_program_that_dies(tmp_path):
    path = tmp_path / "run.jsonl"
    dying = program("for _ in range(7): input(); print(1)")
    with pytest.raises(unmix.InputError, match="query 8"), dying:
        unmix.recover(dying, 20, journal=path, **PUBLISHED)
    assert unmix.Experiment.open(path).n_replies == 7


def test_progress_takes_true_and_refuses_what_fit_refuses():
    oracle = unmix.SimulatedOracle([[1.0, 0.0], [0.0, 2.0]], 0.1)
    assert unmix.recover(oracle, 2, budget=50, progress=True).n_queries == 50
    with pytest.raises(unmix.InputError, match="True, False, None or a function"):
        unmix.recover(oracle, 2, progress="yes")
