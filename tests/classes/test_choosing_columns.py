"""One rule for the columns, in Python, on the command line and in streams."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import run
from planted_classes import mixed_table, questionnaire

import unmix
from unmix.data.typed import decide


@pytest.fixture
def survey(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    frame, classes = questionnaire(400)
    frame = frame.assign(
        respondent_id=rng.integers(10**6, size=400),
        order=rng.permutation(900)[:400],
        age=np.rint(40 + 5 * classes + rng.normal(0, 9, 400)),
        region=rng.choice(["north", "south", "east"], 400),
        day=rng.choice(["2024-01-02", "2024-01-03"], 400),
        comment=[f"remark {n}" if n % 9 == 0 else None for n in range(400)],
    )
    frame.to_csv("survey.csv", index=False)
    return frame


def test_python_and_the_command_line_choose_alike_and_say_so(survey):
    fit, done = unmix.fit(survey, 3), run("fit", "survey.csv", "-k", 3, "--json").json
    items = dict.fromkeys([*survey.columns[:9], "region"], "categorical")
    assert fit.family == done["family"] == items | {"age": "gaussian"}
    assert done["loglik"] == pytest.approx(fit.loglik)
    reasons = "'respondent_id' (identifiers); 'order' (row numbers); 'day' (dates); 'comment' (free"
    assert reasons in fit.notes[0]
    assert reasons in done["notes"][0]
    assert unmix.fit(pl.read_csv("survey.csv"), 3).loglik == pytest.approx(fit.loglik)


def test_a_family_by_column_overrules_the_rule(survey):
    stated = {"q2": "gaussian", "order": "gaussian"}
    fit = unmix.fit(survey, 1, family=stated)
    done = run("fit", "survey.csv", "-k", 1, "--family", "q2=gaussian,order=gaussian", "--json")
    assert fit.numeric_columns == ("q2", "order", "age")
    assert done.json["loglik"] == pytest.approx(fit.loglik)


def test_a_family_of_measurements_keeps_the_items(survey):
    done = run("fit", "survey.csv", "-k", 1, "--family", "gaussian", "--json").json
    assert np.shape(done["means"]) == (1, 10)


@pytest.mark.parametrize(
    ("draw", "has_classes"),
    [
        (lambda rng: rng.integers(1, 8, (300, 5)), True),
        (lambda rng: rng.random((300, 5)) < 0.03, True),
        (lambda rng: rng.integers(1, 11, (300, 5)), False),
        (lambda rng: rng.integers(1, 4, (300, 2)), False),
        (lambda rng: rng.poisson([0.02, 0.03, 0.01, 8, 9, 10, 8, 9], (300, 8)), False),
        (lambda rng: np.column_stack([rng.normal(size=300), rng.integers(2, size=300)]), True),
    ],
    ids=["Likert", "rare purchases", "scores", "two ratings", "pixels", "a flag"],
)
def test_which_numbers_are_items(draw, has_classes, rng):
    assert decide(draw(rng), None, None, False).is_mixed == has_classes


def test_groups_are_written_back_and_predicted_from_a_saved_fit(survey):
    kinds = np.where(np.arange(400) % 4, None, np.where(survey.q0 == 1, "low", "high"))
    survey.assign(kind=kinds).to_csv("survey.csv", index=False)
    options = "--known", "kind", "--covariance", "full", "--save", "fit.json", "--labels", "a.csv"
    assert run("fit", "survey.csv", *options).code == 0
    assert run("predict", "fit.json", "survey.csv", "-o", "b.csv").code == 0
    expected = unmix.fit(survey, labels=kinds, covariance="full").predict(survey)
    assert [*pd.read_csv("a.csv").label] == [*pd.read_csv("b.csv").label] == [*expected]
    assert [*unmix.load("fit.json").predict(unmix.Files("survey.csv"))] == [*expected]


@pytest.mark.usefixtures("small_blocks")
def test_streams_equal_memory_though_sorted_with_a_level_in_the_last_row():
    frame, classes = mixed_table(40_000)
    frame = frame.iloc[np.argsort(classes, kind="stable")].reset_index(drop=True)
    frame = frame.assign(number=frame.index, colour=[*frame.colour[:-1], "pink"])
    frame.to_csv("rows.csv", index=False)
    options = {"n_components": 3, "covariance": "tied", "family": {"visits": "poisson"}}
    whole = unmix.fit(frame, **options)
    for source in ("rows.csv", dd.from_pandas(frame, npartitions=4)):
        fit = unmix.fit(source, **options)
        assert (fit.data_is_sample, fit.family) == (True, whole.family)
        assert fit.loglik == pytest.approx(whole.loglik, abs=0.01)
    assert np.mean(fit.predict(source).compute() == whole.predict(frame)) > 0.999


@pytest.mark.usefixtures("small_blocks")
def test_a_gate_and_labels_are_streamed(rng):
    age = rng.normal(size=40_000)
    is_upper = rng.logistic(size=len(age)) < age
    frame = pd.DataFrame({"y": 3 * is_upper + rng.normal(size=len(age)), "age": age})
    frame["kind"] = np.where(rng.random(len(age)) < 0.05, np.where(is_upper, "a", "b"), None)
    frame.loc[30_000, "age"] = np.nan
    frame.to_csv("rows.csv", index=False)
    options = {"gate": "age", "labels": "kind", "covariance": "full"}
    fit, whole = unmix.fit("rows.csv", **options), unmix.fit(frame, **options)
    assert fit.loglik == pytest.approx(whole.loglik, abs=0.01)
    assert (fit.labels, [*fit.set_aside]) == (("a", "b"), [30_000])


def test_the_words_of_a_scale_keep_its_order():
    scale = ["Never", "Rarely", "Sometimes", "Often", "Always"]
    answers = pd.DataFrame(np.random.default_rng(0).choice(scale, (100, 8)), columns=[*"abcdefgh"])
    answers["b"] = pd.Categorical(answers.b, scale[::-1])
    fit = unmix.fit(answers, 1)
    assert [[*fit.probabilities[name]] for name in "ab"] == [scale, scale[::-1]]
    assert fit.probabilities["a"].Often[0] == pytest.approx((answers.a == "Often").mean())
    assert len(fit.plot().figure.axes) == 3  # two strips, within the axes that are returned
