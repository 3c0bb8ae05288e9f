"""Every kind of result survives saving, and files from earlier releases still open."""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unmix
from unmix.results.base import Result, savable_classes
from unmix.storage.document import checksum

FAITHFUL, TONE = (pd.read_csv(unmix.example_path(name)) for name in ("faithful", "tone"))
HISTOGRAM = unmix.Bins.from_edges(*np.histogram(FAITHFUL.waiting, 20)[::-1])
PAIR = unmix.Mixture([0.4, 0.6], [0, 3], [1, 2])
OLD_FILES = Path(__file__).parent / "version-1"

pytestmark = pytest.mark.filterwarnings("ignore:Of 2 series")

MAKERS = {
    "gaussian": lambda: unmix.fit(FAITHFUL, 2, covariance="full"),
    "censored": lambda: unmix.fit(FAITHFUL.waiting, 2, censored=(None, 90), fixed={"sds": 6}),
    "pearson": lambda: unmix.fit(FAITHFUL.waiting, 2, method="pearson"),
    "regression": lambda: unmix.regress("tuned ~ np.log(stretchratio)", TONE, 2),
    "recovery": lambda: unmix.recover(unmix.SimulatedOracle(np.eye(2, 8), 0.1), 8, budget=100),
    "many": lambda: unmix.fit_many(FAITHFUL.to_numpy().T, 2),
    "failed": lambda: unmix.fit_many([[1.0], FAITHFUL.waiting], 2)[0],
    "goodness": lambda: unmix.fit(HISTOGRAM, 2).goodness_of_fit(),
    "test": lambda: unmix.test_components(FAITHFUL.waiting, n_replicates=9),
    "comparison": lambda: unmix.compare(PAIR, PAIR.convolve(1)),
    "plan": lambda: unmix.plan_sample(PAIR, 0.1),
    "pursuit": lambda: unmix.basis_pursuit(np.eye(2, 3), [1, 2]),
}


@functools.cache
def made(kind):
    return MAKERS[kind]()


def test_every_kind_of_result_is_covered():
    declared = {kind for kind in savable_classes().values() if issubclass(kind, Result)}
    assert declared <= {type(made(kind)) for kind in MAKERS}


@pytest.mark.parametrize("kind", MAKERS)
def test_round_trip(tmp_path, kind):
    made(kind).save(tmp_path / "first.json")
    loaded = unmix.load(tmp_path / "first.json")
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "first.json").read_text() == (tmp_path / "second.json").read_text()
    assert (loaded.to_dict(), loaded.summary()) == (made(kind).to_dict(), made(kind).summary())


@pytest.mark.parametrize("kind", MAKERS)
def test_version_1_files_still_open(kind):
    assert type(unmix.load(OLD_FILES / f"{kind}.json")) is type(made(kind))


def test_version_1_models_still_give_their_answers():
    gaussian, regression = (unmix.load(OLD_FILES / f"{k}.json") for k in ("gaussian", "regression"))
    assert gaussian.score_samples(FAITHFUL).sum() == pytest.approx(-1130.264, abs=0.01)
    assert regression.score_samples(TONE).sum() == pytest.approx(regression.loglik)


def test_rows_are_not_saved(tmp_path):
    x, y = PAIR.sample(600).reshape(2, -1)
    for fit in (unmix.fit(x, 2), unmix.regress("y ~ x", {"x": x, "y": y}, 1)):
        fit.save(tmp_path / "fit.json")
        text = (tmp_path / "fit.json").read_text()
        assert not any(repr(value) in text for value in [*x.tolist(), *y.tolist()])


def places(node):
    """Every container in a JSON value, with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(min(len(node), 3)):
            yield node, key
            yield from places(node[key])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(sorted(MAKERS)),
    st.integers(0, 10_000),
    st.sampled_from([None, -1, 10**400, 0.0, "", "$", [], [[]], {}, {"$": "Mixture"}, True]),
)
def test_any_edit_gives_a_result_or_an_input_error(tmp_path_factory, kind, place, value):
    path = tmp_path_factory.getbasetemp() / "edited.json"
    made(kind).save(path)
    document = json.loads(path.read_text())
    choices = list(places(document["result"]))
    node, key = choices[place % len(choices)]
    node[key] = value
    path.write_text(json.dumps(document | {"sha256": checksum(document["result"])}))
    try:
        result = unmix.load(path)
    except unmix.InputError:
        return
    assert isinstance(result, Result)
