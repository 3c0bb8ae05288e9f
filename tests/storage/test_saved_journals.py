"""Journals that 0.1.0 wrote, against what it read from them. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from saved_results import TRUTH

import unmix

FOLDER = Path(__file__).parent / "journals"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.fixture(params=ANSWERS)
def journal(request, tmp_path):
    path = shutil.copy(FOLDER / f"{request.param}.jsonl", tmp_path)
    return unmix.Experiment.open(path), ANSWERS[request.param]


def test_every_query_reply_and_setting_is_read(journal):
    run, known = journal
    told, replies = run.answered()
    assert {name: getattr(run.settings, name) for name in known["settings"]} == known["settings"]
    assert (run.n_asked, run.n_replies) == (len(known["queries"]), len(known["replies"]))
    assert run.lookup(np.arange(run.n_asked)).queries.tolist() == known["queries"]
    assert (told.ids.tolist(), replies.tolist()) == (known["told"], known["replies"])
    assert run.outstanding.ids.tolist() == known["outstanding"]
    assert run.finished == known["finished"]


def test_the_estimate_is_the_one_that_was_given(journal):
    run, known = journal
    found = run.result()
    assert (found.n_queries, found.method) == (len(known["replies"]), known["settings"]["method"])
    assert found.distance(known["coef"]) <= known["sigma"] / 2 + 1e-9


def test_the_experiment_can_go_on(journal):
    run, known = journal
    late, oracle = run.outstanding, unmix.SimulatedOracle(TRUTH, known["sigma"])
    run.tell(late.ids, oracle(late.queries))
    while not run.finished:
        batch = run.ask(20)
        run.tell(batch.ids, oracle(batch.queries))
    assert run.result().distance(TRUTH) <= known["sigma"] + 1e-9
