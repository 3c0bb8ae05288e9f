import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run
from sorted_groups import sorted_groups, sorted_laws

import unmix
from unmix.cli import reading

pytestmark = pytest.mark.usefixtures("small_blocks")


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"site": str}, keep_default_na=False)


@pytest.fixture
def sites(rng, small_blocks):
    frame = pd.DataFrame({"site": rng.choice(["007", "7", "NA", "=1+1"], 600), "day": [1, 2] * 300})
    frame["value"] = (rng.normal(size=600) + 7 * rng.integers(2, size=600)).round(4)
    frame.to_csv("sites.csv", index=False)
    return frame


def test_by_gives_one_tidy_table(sites):
    printed = table(run("fit", "sites.csv", "--by", "site", "-k", 2).out)
    fits = unmix.fit_many(sites.groupby("site", sort=False).value, 2)
    assert printed.site[::2].tolist() == [name.replace("=", "'=") for name in fits.names]
    np.testing.assert_allclose(printed["mean"], fits.means.ravel())
    both = run("fit", "sites.csv", "--by", "site", "--by", "day", "--json", "-o", "fits.csv")
    assert both.json["n_components"] == [2] * 8
    assert Path("fits.csv").read_text().startswith("site,day,component,weight")


def test_a_spoilt_cell_spoils_only_its_group(sites):
    sites.astype(str).assign(value=lambda own: own.value.mask(own.index == 300, "oops")).to_csv(
        "sites.csv", index=False
    )
    printed = table(run("fit", "sites.csv", "--by", "site", "-c", "value", "-k", 2).out)
    assert printed.status.value_counts().to_dict() == {"converged": 6, "failed": 1}
    assert "sites.csv, row 302, column 'value'" in printed.notes.max()


def test_each_column_may_have_its_own_length(sites):
    pd.DataFrame({"long": sites.value, "short": sites.value[:90], "id": range(600)}).to_csv(
        "wide.csv", index=False
    )
    printed = run("fit", "wide.csv", "--each-column", "-k", 2, "--json").json
    assert (printed["names"], printed["n_samples"]) == (["long", "short"], [600, 90])
    assert printed["loglik"][1] == pytest.approx(unmix.fit(sites.value[:90], 2).loglik, abs=0.01)


@pytest.mark.parametrize(
    "flags",
    [
        "--by site --each-column",
        "--by site --method em",
        "--by nowhere",
        "-o fits.csv",
        "--by site -o sites.csv",
        "sites.csv",
        "other.csv",
        "--scheduler nonsense://",
    ],
)
def test_refusals(sites, flags):
    before = Path("sites.csv").read_bytes()
    assert run("fit", "sites.csv", *flags.split()).code == 2
    assert Path("sites.csv").read_bytes() == before


def test_a_folder_is_fitted_labelled_and_predicted(rng):
    frame = sorted_groups(rng, 40_000).round(3)
    Path("parts").mkdir()
    Path("parts/_SUCCESS").write_text("done")
    frame[:25_000].to_csv("parts/0.csv", index=False)
    frame[25_000:][["b", "a"]].to_parquet("parts/1.parquet")
    outputs = "--save", "fit.json", "--labels", "labels.csv", "--report", "fit.html"
    printed = run("fit", "parts", "-k", 3, "--json", *outputs).json
    whole = unmix.fit(frame, 3)
    assert printed["loglik"] == pytest.approx(whole.loglik, abs=0.01)
    labels = pd.read_csv("labels.csv")
    np.testing.assert_array_equal(labels[["a", "b"]], frame)
    assert (labels.group == whole.predict(frame)).mean() > 0.999
    assert run("predict", "fit.json", "parts").out == Path("labels.csv").read_text()
    assert run("fit", "parts", "--labels", "parts/0.csv").code == 2


def test_a_histogram_in_several_files_is_not_taken_for_measurements():
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("lower,upper,count\n" + "".join(f"{i},{i + 1},9\n" for i in range(9)))
    assert "holds a histogram" in run("fit", "a.csv", "b.csv").err


@pytest.mark.parametrize("large", [10**9, 1000])
def test_a_formula_that_fails_names_the_row_of_the_file(rng, monkeypatch, large):
    monkeypatch.setattr(reading, "LARGE_FILE", large)
    frame = sorted_laws(rng, 40_000).round(3).assign(site=["North", "South"] * 20_000)
    unmix.regress("y ~ x + site", frame, 1).save("fit.json")
    frame.loc[39_000, ["x", "site"]] = -99, "north"
    frame.to_csv("rows.csv", index=False)
    predicted = run("predict", "fit.json", "rows.csv")
    assert "'north' in row 39002 (in rows.csv), unknown" in predicted.err
    if large > 1000:
        assert "row 39002 (in rows.csv)" in run("regress", "rows.csv", "y ~ log(x + 99)").err


def test_one_large_file_is_streamed(rng, monkeypatch):
    sorted_laws(rng, 40_000).round(3).to_csv("rows.csv", index=False)
    command = "regress", "rows.csv", "y ~ .", "-k", 2, "--json", "--save", "fit.json"
    whole, predicted = run(*command).json, run("predict", "fit.json", "rows.csv").out
    monkeypatch.setattr(reading, "LARGE_FILE", 1000)
    pd.testing.assert_frame_equal(
        table(run("predict", "fit.json", "rows.csv").out), table(predicted)
    )
    printed = run(*command).json
    assert "Streamed 40,000 rows" in printed["notes"][-1]
    assert printed["loglik"] == pytest.approx(whole["loglik"], abs=0.01)
