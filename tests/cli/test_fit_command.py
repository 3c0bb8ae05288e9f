"""`unmix fit` and `unmix predict` give what the Python functions give, and harm no file."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run

import unmix
from unmix.cli.console import announce_compilation, working

FAITHFUL = pd.read_csv(unmix.example_path("faithful"))
WAITING = ("fit", "faithful.csv", "-c", "Waiting", "-k", 2)


def assert_same(printed, fit):
    for name in ("weights", "means", "covariances", "loglik", "bic"):
        np.testing.assert_allclose(printed[name], getattr(fit, name), rtol=1e-6)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("", {}),
        ("--covariance full --seed 3", {"covariance": "full", "rng": 3}),
        ("--covariance full --method pearson", {"covariance": "full", "method": "pearson"}),
        ("--method moments --variance 30", {"method": "moments", "variance": 30}),
        ("--resolution 1 --censored ,90", {"resolution": 1, "censored": (None, 90)}),
        ("--truncated 42,", {"truncated": (42, None)}),
        ("--fixed means=50, --fixed sds=6", {"fixed": {"means": [50, None], "sds": 6}}),
        ("--weights eruptions", {"sample_weight": FAITHFUL.eruptions}),
        ("--outliers heavy", {"outliers": "heavy"}),
    ],
)
def test_options_reach_the_function(flags, keywords):
    printed = run(*WAITING, *flags.split(), "--json").json
    assert_same(printed, unmix.fit(FAITHFUL.waiting, 2, **keywords))


def test_range_of_components_and_list_of_structures():
    printed = run("fit", "faithful.csv", "-k", "1-3", "--covariance", "full,diag", "--json").json
    assert_same(printed, unmix.fit(FAITHFUL, range(1, 4), covariance=["full", "diag"]))
    assert len(printed["selection"]) == 6


@pytest.mark.parametrize("form", ["ends", "centres", "shares"])
def test_histograms(form):
    counts, edges = np.histogram(FAITHFUL.waiting, np.arange(40.5, 99, 3))
    centres, flags = edges[:-1] + 1.5, []
    if form == "ends":
        edges[[0, -1]] = -np.inf, np.inf
        table = {"Count": counts, "upper": [*edges[1:-1], None], "lower": edges[:-1]}
    elif form == "centres":
        table = {"minutes": centres[counts > 0], "count": counts[counts > 0]}
    else:
        table, flags = {"x": centres, "p": counts / 272}, ["--counts", "p", "--total", 272]
    pd.DataFrame(table).to_csv("bins.csv", index=False)
    printed = run("fit", "bins.csv", "-k", 2, "--json", "--labels", "out.csv", *flags).json
    assert_same(printed, unmix.fit(unmix.Bins.from_edges(edges, counts), 2))
    assert pd.read_csv("out.csv").group.iloc[[0, -1]].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("first", "middle", "last"),
    [
        ("<49.5", "{low}-{high}", "89.5+"),
        ("(-inf, 49.5]", "({low}, {high}]", "(89.5,Inf]"),
        ("under 49,5", "{low:.0f},5 \N{EN DASH} {high:.0f},5", "over 89,5"),
        ("<50", "{low:.0f} to {high:.0f}", "90+"),
        ("≤49", "{low:.0f}-{high:.0f}", ">89"),
    ],
)
def test_bins_written_as_ranges(first, middle, last):
    edges = np.r_[-np.inf, np.arange(49.5, 90, 5), np.inf]
    counts = np.histogram(FAITHFUL.waiting, edges)[0]
    low, high = edges[1:-2], edges[2:-1]
    if ".0f" in middle:  # the whole part of each end, or classes such as 50-54 and 55-59
        low, high = low + (-0.5 if ",5" in middle else 0.5), high - 0.5
    ranges = [middle.format(low=a, high=b) for a, b in zip(low, high, strict=True)]
    pd.DataFrame({"wait": [first, *ranges, last], "Freq": counts}).to_csv("bins.csv")
    printed = run("fit", "bins.csv", "-k", 2, "--json", "--save", "fit.json").json
    assert_same(printed, unmix.fit(unmix.Bins.from_edges(edges, counts), 2))
    assert run("predict", "fit.json", "bins.csv", "--json").json["group"] == [0] * 4 + [1] * 6


def test_months_and_recurring_ranges_are_no_bins():
    for labels in ([f"2024-{month:02}" for month in range(1, 13)], ["10-19", "20-29"] * 6):
        pd.DataFrame({"kind": labels, "count": FAITHFUL.waiting[:12]}).to_csv("t.csv", index=False)
        assert run("fit", "t.csv", "-k", 1, "--json").json["n_samples"] == 12


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("lower,upper,count\n1,2,5\n3,2,9\n", "row 3, column 'lower': a bin needs"),
        ("size,count\n1-2,5\n2-3,9\nmore,2\n", "row 4, column 'size': 'more' is not a range"),
        ("Title\nx\n1.5\n2.5\n1e200\n", "row 5 (in t.csv)"),
    ],
)
def test_a_message_names_the_row_of_the_file(rows, message):
    Path("t.csv").write_text(rows)
    assert message in run("fit", "t.csv").err


def test_intervals_bring_cutoffs_peaks_and_the_fit_to_bins():
    FAITHFUL.waiting.value_counts().sort_index().to_csv("bins.csv")
    printed = run("fit", "bins.csv", "-k", 2, "--intervals", "--json", "--report", "r.html").json
    assert printed["cutoffs"][0]["cutoff"] == pytest.approx(66.6, abs=0.1)
    assert printed["modes"] == pytest.approx([54.6, 80.1], abs=0.1)
    assert f"p = {printed['goodness_of_fit']['p_value']:.2g}" in Path("r.html").read_text("utf-8")


def test_notes_go_to_standard_error_in_the_command_lines_terms():
    Path("stray.csv").write_text("Title\n\n" + Path("faithful.csv").read_text() + "3,1e6\n")
    done = run("fit", "stray.csv", "-c", "waiting", "-k", 2, "--labels", "out.csv")
    assert "Note" not in done.out
    assert "--outliers keep" in done.err
    assert "stray.csv: 276." in done.err
    assert Path("out.csv").read_text().endswith("\n3,1e6,-1,,\n")


def test_predict_writes_rows_back_as_they_were_typed():
    run("fit", "faithful.csv", "-k", 2, "--save", "fit.json")
    Path("new.csv").write_text("id;WAITING;eruptions;group\n007;50;1,90;=A1\n008;NA;4,5;b\n")
    out = run("predict", "fit.json", "new.csv").out
    assert out.splitlines()[1].startswith("007;50;1,90;'=A1;0;")
    rows = pd.read_csv(io.StringIO(out), sep=";", decimal=",")
    expected = unmix.fit(FAITHFUL, 2).predict_proba([[1.9, 50], [4.5, np.nan]])
    np.testing.assert_allclose(rows[["probability_0", "probability_1"]], expected, atol=1e-8)
    assert run("predict", "fit.json", "new.csv", "--json").json["group"] == [0, 1]
    assert "no column 'eruptions'" in run("predict", "fit.json", "tone.csv").err


def test_saved_fit_is_a_start():
    run(*WAITING, "--save", "fit.json")
    printed = run(*WAITING, "--method", "em", "--init", "fit.json", "--json").json
    assert printed["trace"][0] == pytest.approx(unmix.load("fit.json").loglik, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv", "No such file"),
        ("fit faithful.csv -c wait", "Did you mean 'waiting'"),
        ("fit faithful.csv -c eruptions,wait", "Did you mean 'waiting'"),
        ("regress faithful.csv eruptions~log(wait)", "Did you mean 'waiting'"),
        ("regress faithful.csv eruptions~lg(waiting)", "cannot be used"),
        ("fit faithful.csv -k 0", "-k must be"),
        ("fit faithful.csv -k two", "-k must be"),
        ("fit faithful.csv -k 1-999999999", "above the limit"),
        ("fit faithful.csv --covariance round", "covariance must be"),
        ("fit faithful.csv -c waiting --truncated 50,", "row 15, column 'waiting': 47"),
        ("fit faithful.csv --censored x", "takes numbers"),
        ("fit faithful.csv --fixed means", "name and values"),
        ("fit faithful.csv --encoding nope", "no text encoding"),
        ("fit faithful.csv --labels faithful.csv", "never overwritten"),
        ("fit faithful.csv --save link.csv", "never overwritten"),
        ("fit faithful.csv --save a --report a", "Two outputs"),
        ("fit faithful.csv --plot a.doc", ".png"),
        ("fit faithful.csv --save no/a.json", "folder does not exist"),
        ("predict faithful.csv faithful.csv", "not a saved result"),
        ("predict tone.csv faithful.csv -o tone.csv", "never overwritten"),
    ],
)
def test_bad_input_exits_with_one_plain_message(folder, arguments, message):
    Path("link.csv").symlink_to("faithful.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = run(*arguments.split())
    assert (done.code, done.out) == (2, "")
    assert message in done.err.splitlines()[-1]
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "unmix", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "pandas", "numpy", "matplotlib"}


def test_only_a_run_that_compiles_says_so(capsys):
    import numba

    double = numba.njit(lambda x: 2 * x)
    for announcements in (1, 0):
        announce_compilation.cache_clear()
        with working("Doubling"):
            double(1), double(1.0)
        assert capsys.readouterr().err.count("Compiling") == announcements


def test_stated_errors_reach_the_fit_its_labels_and_its_predictions():
    rng = np.random.default_rng(0)
    errors = rng.choice([0.3, 3.0], 120)
    ages = rng.choice([100.0, 102.5], 120) + errors * rng.normal(size=120)
    pd.DataFrame({"age": ages, "se": errors}).to_csv("ages.csv", index=False)
    fit = unmix.fit(ages, errors=errors)
    flags = ("--errors", "se", "--save", "fit.json", "--labels", "labels.csv", "--json")
    assert_same(run("fit", "ages.csv", *flags).json, fit)
    expected = fit.predict_proba(ages, errors=errors)[:, 1]
    assert pd.read_csv("labels.csv").probability_1.to_numpy() == pytest.approx(expected, abs=1e-6)
    predicted = run("predict", "fit.json", "ages.csv", "--json").json["probability_1"]
    assert predicted == pytest.approx(expected, abs=1e-6)
