"""Every variety of result survives saving, and files from earlier releases open whole."""

import functools
import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_results import MAKERS, PAIR, SLOW_TO_SIMULATE, answers

import unmix

OLD_FILES = Path(__file__).parent / "version-1"
OLD_ANSWERS = json.loads((OLD_FILES / "answers.json").read_text())
# These simulate their intervals afresh after every loading, so one test of them is enough.
QUICK = [name for name in MAKERS if name not in (*SLOW_TO_SIMULATE, "fit-known-variance")]
NODE = "console.log(JSON.stringify(JSON.parse(require('fs').readFileSync(0, 'utf8')), null, 2))"
REWRITERS = {"jq": ["jq", "--sort-keys", "."], "node": ["node", "-e", NODE]}

pytestmark = pytest.mark.filterwarnings("ignore::unmix.FitWarning")


@functools.cache
def old(name):
    return unmix.load(OLD_FILES / f"{name}.json")


def saved(result, folder):
    result.save(folder / "saved.json")
    return (folder / "saved.json").read_text()


def loaded(text, folder):
    (folder / "loaded.json").write_text(text, encoding="utf-8")
    return unmix.load(folder / "loaded.json")


def assert_same(new, known, place="", **tolerance):
    """`new` may say more than is known."""
    if isinstance(known, dict):
        for key in known:
            assert_same(new[key], known[key], f"{place}/{key}", **tolerance)
    elif isinstance(known, list):
        assert len(new) == len(known), place
        for i, pair in enumerate(zip(new, known, strict=True)):
            assert_same(*pair, f"{place}/{i}", **tolerance)
    elif isinstance(known, float):
        assert new == pytest.approx(known, nan_ok=True, **tolerance), place
    else:
        assert new == known, place


def figures(summary):
    return set(re.findall(r"-?\d[\d,]*(?:\.\d+)?", summary))


@pytest.mark.parametrize("name", OLD_ANSWERS)
def test_version_1_files_give_the_answers_that_they_gave(name):
    new, known = answers(name, old(name)), dict(OLD_ANSWERS[name])
    assert figures(known.pop("summary")) <= figures(new["summary"])
    if "simulated" in str(known.get("interval notes")):
        del known["interval notes"]
        assert "simulated" in str(new["interval notes"])
        for key in {"intervals 0.8", "intervals 0.95", "cutoffs"} & set(known):
            known[key] = dict(known[key])
            se, *_ = (known[key].pop(column) for column in ("se", "lower", "upper"))
            if name not in SLOW_TO_SIMULATE:  # whose few replicates settle nothing
                assert_same(new[key]["se"], se, key, rel=0.25)
    if "gate_intercept" in known:  # sparse fits gave these without subtracting the first
        known["gate_intercept"] = [x - known["gate_intercept"][0] for x in known["gate_intercept"]]
    assert_same(new, known, rel=1e-8, abs=1e-11)


@pytest.mark.parametrize("name", QUICK)
def test_saving_changes_nothing(tmp_path, name):
    result = MAKERS[name]()
    text = saved(result, tmp_path)
    again = loaded(text, tmp_path)
    assert type(again) is type(result)
    assert json.loads(saved(again, tmp_path)) == json.loads(text, parse_constant=pytest.fail)
    if "simulated" in str((new := answers(name, again)).get("interval notes")):
        assert again.summary() == result.summary()
    else:
        assert_same(new, answers(name, result), rel=1e-13, abs=0)


def through(tool, texts):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    done = subprocess.run(
        REWRITERS[tool], input=f"[{','.join(texts)}]", capture_output=True, encoding="utf-8"
    )
    documents = json.loads(done.stdout, parse_int=lambda n: -0.0 if n == "-0" else int(n))
    return [json.dumps(each, indent=1, ensure_ascii=False) for each in documents]


@pytest.mark.parametrize("tool", REWRITERS)
def test_another_json_tool_does_no_harm(tmp_path, tool):
    results = [*map(old, OLD_ANSWERS), unmix.plan_sample(PAIR, 1e-9)]
    texts = [saved(result, tmp_path) for result in results]
    for text, rewritten in zip(texts, through(tool, texts), strict=True):
        assert json.loads(saved(loaded(rewritten, tmp_path), tmp_path)) == json.loads(text)


@pytest.mark.parametrize("tool", REWRITERS)
def test_a_rewritten_version_1_file_opens_unless_a_value_was_lost(tmp_path, tool):
    texts = [(OLD_FILES / f"{name}.json").read_text() for name in OLD_ANSWERS]
    for name, text, rewritten in zip(OLD_ANSWERS, texts, through(tool, texts), strict=True):
        values = (
            json.dumps(json.loads(each, parse_int=float), sort_keys=True)
            for each in (text, rewritten)
        )
        if len(set(values)) == 1 and str(2**60 + 1) not in text:
            assert loaded(rewritten, tmp_path).to_dict() == old(name).to_dict(), name
        else:
            with pytest.raises(unmix.InputError, match="load the original"):
                loaded(rewritten, tmp_path)


def test_a_file_names_no_class_or_private_field(tmp_path):
    for name in OLD_ANSWERS:
        assert not re.findall(r'"(?:\$|_\w+|[A-Z][a-z]+[A-Z]\w+)"', saved(old(name), tmp_path))


def test_rows_are_not_saved(tmp_path):
    x, y = PAIR.sample(600, rng=0).reshape(2, -1)
    for fit in (unmix.fit(x, 2), unmix.regress("y ~ x", {"x": x, "y": y}, 1)):
        text = saved(fit, tmp_path)
        assert not any(repr(value) in text for value in [*x.tolist(), *y.tolist()])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r'"version": \d', '"version": 3', "newer unmix"),
        (r'"version": \d', '"version": "1"', "no valid version"),
        ("unmix-result", "other", "not a saved result"),
        ("272.0", "273.0", "checksum"),
        ("}}$", "", "damaged"),
        ("272.0", "[" * 100_000, "damaged"),
    ],
    ids=range(6),
)
def test_an_altered_file_is_refused(tmp_path, version, pattern, replacement, message):
    texts = {1: (OLD_FILES / "gaussian.json").read_text(), 2: saved(old("gaussian"), tmp_path)}
    with pytest.raises(unmix.InputError, match=message):
        loaded(re.sub(pattern, replacement, texts[version]), tmp_path)


def signed(document):
    """The document's text, with the checksum that the manual gives."""
    result = document["result"]
    if document["version"] == 2:
        result = json.loads(json.dumps(result), parse_int=float)
    checksum = hashlib.sha256(json.dumps(result, sort_keys=True).encode()).hexdigest()
    return json.dumps(document | {"sha256": checksum})


@pytest.mark.parametrize(
    ("part", "key", "value", "message"),
    [
        ("mixing", "weights", [0.5, None], r"result\.mixing\.weights must be numbers"),
        ("parameters", "means", [[1, 2]], r"result\.parameters\.means must be 2 long"),
        ("parameters", "means", [[1, 2], [3]], "in even rows"),
        ("scores", "n_parameters", 1.5, r"n_parameters must be a whole number"),
        ("rows", "outliers", None, r"result\.rows\.outliers must be text"),
        ("family", "name", "cauchy", "family 'cauchy'"),
        ("parameters", "covariances", [1, 1], "do not make a result"),
    ],
)
def test_a_breach_of_the_schema_is_named(tmp_path, part, key, value, message):
    document = json.loads(saved(old("gaussian"), tmp_path))
    document["result"][part][key] = value
    with pytest.raises(unmix.InputError, match=message):
        loaded(signed(document), tmp_path)


def test_a_vast_count_of_columns_is_refused(tmp_path):
    document = json.loads(saved(old("regress-arrays"), tmp_path))
    document["result"]["inputs"]["predictors"]["columns"]["count"] = 10**9
    with pytest.raises(unmix.InputError, match="damaged") as refusal:
        loaded(signed(document), tmp_path)
    assert "so many columns" in str(refusal.value.__cause__)


def test_keys_from_a_later_release_are_ignored(tmp_path):
    document = json.loads(saved(old("gaussian"), tmp_path))
    document["result"]["entropy"] = document["result"]["scores"]["aic"] = 1.5
    np.testing.assert_array_equal(loaded(signed(document), tmp_path).means, old("gaussian").means)


def places(node):
    """Every container in a JSON value, with each of its keys."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(min(len(node), 3)):
            yield node, key
            yield from places(node[key])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.sampled_from(sorted(OLD_ANSWERS)),
    st.booleans(),
    st.integers(0, 10_000),
    st.sampled_from([None, -1, 10**400, 0.0, "", "$", [], [[]], {}, {"$": "Mixture"}, True]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_edit_gives_a_result_or_an_input_error(tmp_path_factory, name, is_old, place, value):
    folder = tmp_path_factory.getbasetemp()
    text = (OLD_FILES / f"{name}.json").read_text() if is_old else saved(old(name), folder)
    document = json.loads(text)
    choices = list(places(document["result"]))
    node, key = choices[place % len(choices)]
    node[key] = value
    try:
        result = loaded(signed(document), folder)
    except unmix.InputError:
        return
    assert result.summary()
