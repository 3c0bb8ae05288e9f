"""Formulas: they match formulaic, survive saving, and let no data be run."""

import pickle
from dataclasses import replace

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import unmix

KNOT = 1.5


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 3, n_rows),
            "dose (mg)": rng.uniform(1, 9, n_rows),
            "site": rng.choice(["north", "south", "west"], n_rows),
            "batch": rng.integers(1, 4, n_rows),
            "treated": rng.random(n_rows) < 0.5,
        }
    )
    return frame.assign(y=10 + rng.choice([-2, 2], n_rows) * frame.x + rng.normal(0, 0.2, n_rows))


FRAME = table(300, 0)
NEW = FRAME.query("site != 'north' and 1.5 < x < 2.5").iloc[::-7]


def reloaded(fit, folder):
    fit.save(folder / "model.json")
    return unmix.load(folder / "model.json")


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ .",
        "y ~ 0 + site + x",
        "np.log(y) ~ x * C(site, contr.sum) + treated",
        "y ~ poly(x, 2):C(batch) + C(site, contr.treatment(base='west'))",
        "y ~ bs(x, df=4) + center(log(`dose (mg)` + 1))",
        "y ~ cr(x, df=3) - 1 + scale(batch) + Q('dose (mg)')",
        "y ~ {x ** 2} + I(np.maximum(x - KNOT, 0)) + C((site == 'west') & (x > 2))",
    ],
)
def test_a_loaded_model_builds_formulaics_columns(formula, tmp_path):
    fit = reloaded(unmix.regress(formula, FRAME, 2), tmp_path)
    left, right = (side.loc[NEW.index] for side in formulaic.model_matrix(formula, FRAME))
    assert fit.has_intercept == ("Intercept" in right)
    right = right.drop(columns="Intercept", errors="ignore")
    assert fit.feature_names == tuple(right.columns)
    expected = right.to_numpy(float) @ fit.coef.T + fit.intercept
    assert_allclose(fit.predict_components(NEW), expected, atol=1e-9)
    assert_allclose(fit.predict_proba(NEW), fit.predict_proba(NEW.drop(columns="y"), left))
    assert fit.loglik == pytest.approx(fit.score_samples(FRAME).sum())


def test_a_mean_in_a_formula_is_the_fitted_rows(tmp_path):
    fit = reloaded(unmix.regress("y ~ I((x - x.mean()) / np.std(x))", FRAME, 2), tmp_path)
    assert_allclose(fit.predict(NEW), unmix.regress("y ~ x", FRAME, 2).predict(NEW), atol=1e-4)


def test_the_callers_function_works_until_saving(tmp_path):
    def doubled(values):
        return 2 * values

    fit = unmix.regress("y ~ doubled(x)", FRAME, 2)
    assert_allclose(fit.predict(NEW), unmix.regress("y ~ x", FRAME, 2).predict(NEW), atol=1e-4)
    assert "saving" in fit.notes[0]
    with pytest.raises(unmix.InputError, match="function of your own"):
        reloaded(fit, tmp_path).predict(NEW)


def test_the_callers_variables_hide_no_transform():
    log, scale = "a logger", 3
    assert unmix.regress("y ~ scale(log(x))", FRAME, 2).notes == (), (log, scale)


def test_other_kinds_of_table_and_pickling():
    fit = pickle.loads(pickle.dumps(unmix.regress("y ~ x + site", FRAME, 2)))
    typed = FRAME.astype({"site": pd.CategoricalDtype(["north", "south", "west", "unused"])})
    lists = FRAME.to_dict("list")
    for data in (lists, pl.DataFrame(lists), FRAME.convert_dtypes(), FRAME.astype(object), typed):
        again = unmix.regress("y ~ x + site", data, 2)
        assert again.feature_names == fit.feature_names
        assert_allclose(again.predict(data), fit.predict(FRAME))
    assert fit.predict({"x": 2.0, "site": "west"}).shape == (1,)


def test_gaps_are_set_aside_by_position():
    frame = FRAME.set_axis(FRAME.index[::-1] + 1000).assign(w=2.0)
    frame.iloc[3, 0], frame.iloc[5, 2], frame.iloc[7, 1] = np.nan, None, np.nan
    fit = unmix.regress("y ~ center(x) + site", frame, 2, sample_weight="w")
    assert (fit.set_aside.tolist(), fit.n_samples) == ([3, 5], 596)
    assert np.flatnonzero(np.isnan(fit.predict(frame))).tolist() == [3, 5]


@pytest.mark.parametrize(
    ("formula", "frame", "message"),
    [
        ("y ~ sit", FRAME, "no column 'sit'. Did you mean 'site'"),
        ("y ~ KNOT", FRAME, "no column 'KNOT'"),
        ("y ~ log(z)", FRAME, "no column 'z'"),
        ("y ~ x +", FRAME, "cannot be used"),
        ("x", FRAME, "no response"),
        ("y ~ x | site + x", FRAME, "one column that names the subjects"),
        ("y ~ x + (1 | site)", FRAME, "random="),
        ("site ~ x", FRAME, "one column of numbers"),
        ("site ~ x", FRAME.assign(site="north"), "one distinct value"),
        ("y ~ log(batch - 1)", FRAME, r"In row \d+, log\(batch - 1\) is -inf"),
        ("y ~ x", FRAME.assign(x=[*FRAME.x[:9], "n.d.", *FRAME.x[10:]]), "row 9 of column 'x'"),
        ("y ~ x", FRAME.assign(x=pd.date_range("2020", periods=300)), "Convert it to numbers"),
        ("y ~ x", FRAME.assign(x=np.nan), "'x' is empty"),
        ("y ~ x", FRAME.to_numpy(), "data frame"),
        ("y ~ C(x)", table(6000, 0), "6,000 categories"),
    ],
)
def test_a_bad_formula_is_explained(formula, frame, message):
    with pytest.raises(unmix.InputError, match=message):
        unmix.regress(formula, frame, 2)


def test_new_rows_must_suit_the_formula():
    fit = unmix.regress("y ~ x + site", FRAME, 2)
    for frame, message in [
        (FRAME.drop(columns="site"), "no column 'site'"),
        (FRAME.replace("west", "east"), "level 'east'"),
        (FRAME.assign(x="tall"), "text, not a number"),
    ]:
        with pytest.raises(unmix.InputError, match=message):
            fit.predict(frame)


def test_names_cells_and_files_are_never_run(tmp_path):
    marker = tmp_path / "ran"
    code = f"open({str(marker)!r}, 'w')"
    frame = FRAME[["y", "x", "site"]].rename(columns={"x": code}).replace("west", code)
    fit = reloaded(unmix.regress("y ~ .", frame, 2), tmp_path)
    assert fit.feature_names[0] == code
    assert np.isfinite(fit.predict(frame)).all()

    fit = unmix.regress("y ~ log(x)", FRAME, 2)
    recipe = fit.design.predictors
    arguments = (("constant", code),)
    for expression in [("apply", "eval", arguments), ("transform", "eval", arguments, {}, {})]:
        factor = replace(recipe.terms[0][1][0], label=code, expression=expression)
        edited = replace(recipe, terms=((1.0, (factor,)),))
        design = replace(fit.design, predictors=edited, formula=f"y ~ {code}")
        with pytest.raises(unmix.InputError, match="no operation like"):
            reloaded(replace(fit, design=design), tmp_path).predict(FRAME)
    assert not marker.exists()


@pytest.mark.parametrize("name", [1, "Intercept", "C", "np", "log(x)", "x:site", "a`b", "a.b"])
def test_any_name_is_only_a_name(name, tmp_path):
    frame = FRAME[["y", "x", "site", "dose (mg)"]]
    formula = "y ~ . + log(x) + x:C(site) + np.sin(x)"
    expected = unmix.regress(formula, frame, 1)
    renamed = frame.rename(columns={"dose (mg)": name})
    fit = reloaded(unmix.regress(formula, renamed, 1), tmp_path)
    assert fit.feature_names[3] == str(name)
    assert_allclose(fit.predict(renamed), expected.predict(frame))


@pytest.mark.parametrize(
    "left", ["np.log(`Sepal.Length`)", "log(Sepal.Length)", "scale(`Sepal.Length`)"]
)
def test_the_dot_leaves_out_the_response(left):
    frame = FRAME[["y", "x"]].rename(columns={"y": "Sepal.Length"})
    assert unmix.regress(f"{left} ~ .", frame, 1).feature_names == ("x",)
    with pytest.raises(unmix.InputError, match="response among the predictors"):
        unmix.regress(f"{left} ~ x + Sepal.Length", frame, 1)


def test_with_the_callers_function_new_rows_are_read_as_in_the_fit():
    def band(values):
        return np.digitize(values, [2, 50])

    frame = FRAME.assign(income=(FRAME["dose (mg)"] * 20_000).astype(np.int32))
    formula = "y ~ C(band(x)) + I(income**2) + site"
    fit = unmix.regress(formula, frame, 1)
    design = formulaic.model_matrix(formula, frame.astype({"income": float})).rhs.to_numpy()
    assert_allclose(fit.predict(frame[5:]), design[5:] @ np.r_[fit.intercept, fit.coef[0]])
    for new, level in [(frame.replace("west", "east"), "'east'"), (frame.assign(x=99), "2")]:
        with pytest.raises(unmix.InputError, match=f"level {level}"):
            fit.predict(new)


def test_spellings_from_r():
    fit = unmix.regress("y ~ I(x^2 + 1) + I(x^(1 / 2 + 1)) + sqrt(x) + as.factor(batch)", FRAME, 1)
    expected = unmix.regress("y ~ I(x**2 + 1) + I(x**1.5) + np.sqrt(x) + C(batch)", FRAME, 1)
    assert_allclose(fit.coef, expected.coef)
    with pytest.raises(unmix.InputError, match=r"written with \*\*"):
        unmix.regress("y ~ I(x^batch)", FRAME, 1)
