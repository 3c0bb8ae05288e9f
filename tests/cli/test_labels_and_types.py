"""A label is text as typed, and a typed file keeps its types, however the table is read."""

import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from command_line import run

import unmix

RNG = np.random.default_rng(2)
LEVEL = np.arange(120) % 3
ROWS = pd.DataFrame({"x": RNG.normal(size=120).round(3)})
ROWS["y"] = (ROWS.x + np.take([0, 5, -3], LEVEL) + RNG.normal(0, 0.01, 120)).round(4)
MEANS = np.take([0, 5, -3], LEVEL) + ROWS.x
LONG_IDS = [2**60 + 1, 2**60 + 2, 2**60 + 3]


def labelled(levels, dtype=None):
    return ROWS.assign(g=pd.Series([levels[level] for level in LEVEL], dtype=dtype))


def regress(path, formula):
    """Return the features' names, having checked that the saved fit predicts the same rows."""
    printed = run("regress", path, formula, "-k", 1, "--json", "--save", "fit.json").json
    predicted = run("predict", "fit.json", path, "--json").json["prediction"]
    is_known = np.array([each is not None for each in predicted])
    assert is_known.sum() >= 119
    np.testing.assert_allclose(np.array(predicted, float)[is_known], MEANS[is_known], atol=0.02)
    return printed["feature_names"]


@pytest.mark.parametrize(
    ("levels", "term", "names"),
    [
        (["1.1", "1.10", "1.2"], "C(g)", ["1.10", "1.2"]),
        (["2", "10", "1"], "factor(g)", ["2", "10"]),
        (["01", "02", "X"], "g", ["02", "X"]),
        (["2", "10", "1"], "C(g, contr.treatment(base=10))", ["1", "2"]),
    ],
)
def test_levels_are_the_same_whole_and_split_into_files(levels, term, names):
    frame = labelled(levels)
    frame.to_csv("t.csv", index=False)
    whole = regress("t.csv", f"y ~ x + {term}")
    assert [name.partition("[T.")[2][:-1] for name in whole[1:]] == names

    Path("parts").mkdir()
    frame[LEVEL < 2].to_csv("parts/0.csv", index=False)
    frame[LEVEL != 1].to_csv("parts/1.csv", index=False)
    split = run("regress", "parts", f"y ~ x + {term}", "-k", 1, "--json").json
    assert split["feature_names"] == whole
    streamed = unmix.load("fit.json").predict(unmix.Files("parts/0.csv"))
    np.testing.assert_allclose(streamed, MEANS[LEVEL < 2], atol=0.02)


def test_a_frame_of_numbers_meets_levels_of_text():
    labelled(["01", "02", "03"]).to_csv("t.csv", index=False)
    regress("t.csv", "y ~ x + g")
    fit = unmix.load("fit.json")
    np.testing.assert_allclose(fit.predict(pd.read_csv("t.csv")), MEANS, atol=0.02)
    labelled(["1.1", "1.10", "1.2"]).to_csv("t.csv", index=False)
    regress("t.csv", "y ~ x + C(g)")
    with pytest.raises(unmix.InputError, match=r"may be '1\.1' or '1\.10'"):
        unmix.load("fit.json").predict(pd.read_csv("t.csv"))


def test_truth_values_with_one_missing():
    frame = labelled(["FALSE", "TRUE", "FALSE"]).assign(h=np.where(LEVEL == 2, "TRUE", "FALSE"))
    frame.to_csv("complete.csv", index=False)
    frame.loc[7, "g"] = "NA"
    frame.to_csv("t.csv", index=False)
    assert regress("t.csv", "y ~ x + g + h") == ["x", "g[T.TRUE]", "h[T.TRUE]"]
    assert run("predict", "fit.json", "complete.csv").code == 0
    assert regress("t.csv", "y ~ x + I(2 * g) + I(h)") == ["x", "I(2 * g)", "I(h)"]


GRADES = ["low", "mid", "high"]
WRITERS = {
    "pandas' Parquet": lambda frame: frame.to_parquet("t"),
    "Feather": lambda frame: frame.to_feather("t"),
    "polars' Parquet": lambda frame: (
        pl.from_pandas(frame.astype({"g": str})).cast({"g": pl.Enum(GRADES)}).write_parquet("t")
    ),
    "Stata": lambda frame: frame.to_stata("t", write_index=False),
    "Stata 14": lambda frame: frame.to_stata("t", write_index=False, version=118),
    "SPSS": lambda frame: pyreadstat.write_sav(
        frame.assign(g=LEVEL + 1.0), "t", variable_value_labels={"g": dict(enumerate(GRADES, 1))}
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_categories_keep_their_order(writer):
    WRITERS[writer](labelled(GRADES, pd.CategoricalDtype(GRADES)))
    assert regress("t", "y ~ x + g") == ["x", "g[T.mid]", "g[T.high]"]
    assert unmix.regress("y ~ .", "t", 1).feature_names == ("x", "g[T.mid]", "g[T.high]")
    assert run("predict", "fit.json", "t", "--where", "g == high").out.count(",high,") == 40


def test_a_polars_frame_keeps_its_categories_and_long_ids():
    frame = pl.from_pandas(labelled(GRADES)).cast({"g": pl.Enum(GRADES)})
    assert unmix.regress("y ~ x + g", frame, 1).feature_names == ("x", "g[T.mid]", "g[T.high]")
    frame = frame.with_columns(g=pl.Series([None, *np.take(LONG_IDS, LEVEL[1:]).tolist()]))
    predicted = unmix.regress("y ~ x + C(g)", frame, 1).predict(frame)
    np.testing.assert_allclose(predicted[1:], MEANS[1:], atol=0.02)


def test_missing_codes_of_spss_and_a_sas_transport_file():
    coded = ROWS.assign(x=ROWS.x.mask(ROWS.index == 3, -9).mask(ROWS.index == 4, 99))
    labels = {"x": {99: "refused"}}
    pyreadstat.write_sav(coded, "t.sav", missing_ranges={"x": [-9]}, variable_value_labels=labels)
    fit = "-c", "x", "-k", 1, "--outliers", "keep", "--json"
    first = run("fit", "t.sav", *fit)
    printed = run("fit", "t.sav", *fit, *first.advised("--missing")[0]).json
    assert printed["means"][0][0] == pytest.approx(ROWS.x.drop([3, 4]).mean())
    pyreadstat.write_xport(ROWS, "t.xpt")
    assert run("fit", "t.xpt", *fit).json["means"][0][0] == pytest.approx(ROWS.x.mean())


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_long_ids_with_a_gap_stay_apart(name):
    frame = labelled(LONG_IDS, "Int64")
    frame.loc[0, "g"] = None
    frame.to_csv("t.csv", index=False)
    pl.from_pandas(frame).write_parquet("t.parquet")
    printed = run("fit", name, "--by", "g", "-c", "y", "-k", 1, "--json").json
    assert sorted(printed["names"]) == list(map(str, LONG_IDS))
    regress(name, "y ~ x + C(g)")
    run("fit", name, "-c", "y", "-k", 1, "--labels", "out.csv")
    assert pd.read_csv("out.csv", dtype={"g": "Int64"}).g.equals(frame.g)


def test_typed_columns_are_not_guessed_again():
    days = pd.to_datetime(["2024-01-01", "2024-02-01", "2024-03-01"])
    frame = labelled(["1", "2", "3"]).assign(
        day=days[LEVEL].date,
        x=[decimal.Decimal(str(x)) for x in ROWS.x],
        blob=[b"\xff\x00"] * 120,
        items=[[1, 2]] * 120,
    )
    frame.to_parquet("t.parquet")
    assert regress("t.parquet", "y ~ x + g") == ["x", "g[T.2]", "g[T.3]"]
    assert regress("t.parquet", "y ~ x + C(day)")[1] == "C(day)[T.2024-02-01]"
    unmix.regress("y ~ C(day)", frame.assign(day=days[LEVEL]), 1).save("fit.json")
    assert run("predict", "fit.json", "t.parquet").code == 0
    assert "holds datetime" in run("regress", "t.parquet", "y ~ day").err
    assert "'g' as categorical" in run("fit", "t.parquet", "-k", 1, "--labels", "out.csv").err
    assert run("fit", "t.parquet", "-k", 1, "--by", "blob").code == 0


def test_numeric_cells_of_a_sheet_are_not_read_again_as_text():
    cells = pd.DataFrame({"x": [917, 1.722, 921, 1.676, "1,5", 1.75], "g": ["1.10", 1.1] * 3})
    cells.to_excel("t.xlsx", index=False)
    printed = run("fit", "t.xlsx", "--by", "g", "-c", "x", "-k", 1, "--outliers", "keep", "--json")
    assert printed.json["names"] == ["1.10", "1.1"]
    np.testing.assert_allclose(np.ravel(printed.json["means"]), [613.1666667, 1.716])


def test_folders_give_their_column_and_a_delta_table_is_refused():
    Path("run=1").mkdir()
    labelled(["a b", "b/c", "007"]).to_parquet("run=1/t", partition_cols=["g"])
    for path in ("run=1/t", "run=1/t/*/*.parquet"):
        printed = run("regress", path, "y ~ .", "-k", 1, "--json").json
        assert printed["feature_names"] == ["x", "g[T.a b]", "g[T.b/c]"]
    fit = "fit", "run=1/t", "-c", "y", "-k", 1, "--json"
    assert run(*fit, "--by", "g").json["names"] == ["007", "a b", "b/c"]
    assert run(*fit, "--where", "g == b/c").json["n_samples"] == 40
    Path("run=1/t/_delta_log").mkdir()
    assert "Delta" in run(*fit).err


def answers():
    cells = np.random.default_rng(0).choice(["never", "often", "always"], (60, 4))
    return pd.DataFrame(cells, columns=["tense", "low mood", "tired", "dizzy"])


@pytest.mark.parametrize("above", ["Survey of 2024,,,\n,,,\n", "sep=,\n"])
def test_a_title_above_a_table_of_words_is_no_header(above):
    Path("t.csv").write_text(above + answers().to_csv(index=False))
    assert run("fit", "t.csv", "-k", 1, "--json").json["n_samples"] == 60


def test_a_misspelt_answer_is_named_and_not_made_a_level():
    table = answers()
    table.loc[5, "low mood"] = "Often"
    table.to_csv("t.csv", index=False)
    refusal = run("fit", "t.csv", "-k", 1)
    assert "row 7, column 'low mood': 'Often' is spelt 'often'" in refusal.err
    kept = run("fit", "t.csv", "-k", 1, *refusal.advised("--family")[0], "--json")
    assert kept.json["n_parameters"] == 9
