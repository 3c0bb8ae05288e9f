"""A file as programs and people write it gives the clean fit, at once or on following advice."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from command_line import run

import unmix

RNG = np.random.default_rng(5)
UPPER = RNG.random(200) < 0.5
CLEAN = pd.DataFrame(
    {
        "a": RNG.normal(np.where(UPPER, 16, 10)).round(2),
        "b": RNG.normal(np.where(UPPER, 2100, 1000), 110).round().astype(int),
    }
)
NAMED = CLEAN.assign(s=[f"s{row}" for row in range(200)])[["s", "a", "b"]]
BODY = CLEAN.to_csv(index=False, header=False)
SHUFFLED = CLEAN.set_axis(RNG.permutation(999)[:200].astype(str))
FIT = ("-k", 2, "--covariance", "full", "--json")


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def saved_by_numpy(**options):
    np.savetxt(text := io.StringIO(), CLEAN, **options)
    return text.getvalue()


def with_rows(frame, rows):
    """Insert each row below the row at its position."""
    extra = pd.DataFrame(list(rows.values()), np.add(list(rows), 0.5), frame.columns)
    return pd.concat([frame.astype(object), extra.astype(object)]).sort_index()


def subtotalled(label, statistic="sum"):
    groups = CLEAN.groupby(CLEAN.index // 20).agg(statistic).round(2)
    return csv(
        with_rows(NAMED, {20 * g + 19: [label.format(g), *groups.loc[g]] for g in range(10)})
    )


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def fit_file(content, *flags):
    Path("t.dat").write_bytes(content.encode() if isinstance(content, str) else content)
    return run("fit", "t.dat", *FIT, *flags)


def assert_clean(done, columns="ab"):
    expected = unmix.fit(CLEAN[list(columns)], 2, covariance="full")
    assert done.json["n_samples"] == 200
    np.testing.assert_allclose(done.json["means"], expected.means, rtol=1e-6)


CELLS = [["a", "b"], *CLEAN.to_numpy().tolist()]
SECOND_TABLE = "\nshape,p,q,r\n0.5,1,2,3\n1.5,1,2,3\n"
STATISTICS = CLEAN.agg(["mean", "std", "sem", "min", "max", "count"]).round(2)
FOOTER = STATISTICS.set_axis(["Mean", "StDev", "SEM", "Min", "Max", "N"]).to_csv(header=False)

READ_AT_ONCE = {
    "savetxt": saved_by_numpy(header="created 2024 01\n\na b", fmt="%10.2f"),
    "savetxt with commas and a footer": saved_by_numpy(header="a,b", footer="end", delimiter=","),
    "long preamble": saved_by_numpy(header='a 12" ruler, "x\n' * 3000 + "a b\ncm kg"),
    "long preamble without marks": "Setting,on\nOperator,Ann\n" * 400 + csv(CLEAN),
    "comments among the rows": csv(CLEAN).replace("\n1", "\n# again, 1,2\n1", 9),
    "hash on the names": "##fileformat=x\n#" + csv(CLEAN, sep="\t"),
    "percent comments": "% Model: x\n% a b\n" + BODY.replace(",", " "),
    "R's row names, shuffled": SHUFFLED.to_csv(sep=" ", index_label=False, quoting=2),
    "R's row names, unquoted": SHUFFLED.to_csv(sep="\t", index_label=False),
    "units": f"a,b\nng/mL,kDa\n{BODY}",
    "units and a rule": "# catalogue\n\ns\ta\tb\n \t[dex]\tmag\n---\t---\t---\n"
    + csv(NAMED, sep="\t", header=False),
    "types": f"a,b\n<dbl>,<int>\n{BODY}",
    "Markdown": "| a | b |\n|---:|---:|\n" + "".join(f"| {a} | {b} |\n" for a, b in CELLS[1:]),
    "rules around": "+---+---+\na|b\n+---+---+\n" + BODY.replace(",", "|") + "+---+---+\n",
    "dollars": csv(CLEAN.assign(b=CLEAN.b.map("${:,.2f}".format))),
    "euros": csv(CLEAN.assign(b=CLEAN.b.map("{} €".format)), sep=";", decimal=","),
    "percentages": csv(CLEAN.assign(a=CLEAN.a.map("{}%".format))),
    "files joined": csv(CLEAN[:50]) + csv(CLEAN[50:150]) + "\n" + csv(CLEAN[150:]),
    "sheets joined": workbook(s=[*CELLS[:150], CELLS[0], *CELLS[150:]]),
    "Fortran": "a b\n" + saved_by_numpy().replace("e", "D"),
    "second table": csv(CLEAN) + SECOND_TABLE,
    "hidden sheet": workbook(["old"], old=[["a", "b"], [1.5, 2], [3, 4]], new=CELLS),
    "second table in a sheet": workbook(s=[*CELLS, [], ["p", "q"], [1, 2], [3, 4]]),
    "numbers as text in a sheet": workbook(s=[*CELLS[:9], *([str(a), b] for a, b in CELLS[9:])]),
    "a category called Average": csv(CLEAN.assign(s=RNG.choice(["Poor", "Average"], 200))),
    "a patient called Max": csv(NAMED.replace({"s199": "Max", "s50": "Total Recall"})),
}


@pytest.mark.parametrize("form", READ_AT_ONCE)
def test_file_is_read_with_its_names(form):
    done = fit_file(READ_AT_ONCE[form])
    assert_clean(done)
    assert "Using 'a', 'b'" in done.err


def test_names_that_are_numbers_and_one_column_with_row_names():
    assert_clean(fit_file(CLEAN.set_axis([0, 1], axis=1).to_csv()))
    assert_clean(fit_file(CLEAN.set_axis([2019, 2020], axis=1).rename_axis("id").to_csv()))
    assert_clean(fit_file(SHUFFLED[["a"]].to_csv(sep=" ", index_label=False, quoting=2)), "a")


DITTO = NAMED.assign(s=["pipe", '"', '"', "rod"] * 50)
ASKED_ABOUT = {
    "years": (
        csv(
            NAMED[["s", "b"]].set_axis(["country", 2019], axis=1).assign(**{"2020": CLEAN.a})
        ).replace("country,2019,2020", "country,2020,2019"),
        "Row 1",
        "--header-row",
    ),
    "summary below": (csv(NAMED) + "\n" + FOOTER, "row 203, column 's'", "--skip-footer"),
    "bare means below": (
        csv(CLEAN) + "\n" + csv(STATISTICS[:2], header=False),
        "row 203, column 'a' is the mean",
        "--skip-footer",
    ),
    "uncalculated totals": (workbook(s=[*CELLS, [0, 0]]), "row 202, column 'a'", "--skip-footer"),
    "subtotals": (subtotalled("Subtotal"), "row 22, column 's'", "--summaries"),
    "named totals": (subtotalled("Site {} Total"), "row 22, column 's'", "--summaries"),
    "means of groups": (subtotalled("Mean", "mean"), "row 22, column 's'", "--summaries"),
    "total on top": (
        csv(with_rows(NAMED, {-1: ["Total", *CLEAN.sum()]})),
        "row 2, column 's'",
        "--summaries",
    ),
    "ditto marks": (csv(DITTO, quoting=3), "row 3, column 's'", "--quotes"),
    "an inch mark": (csv(NAMED.replace("s7", '"5'), quoting=3), "row 9", "--quotes"),
}


@pytest.mark.parametrize("form", ASKED_ABOUT)
def test_doubt_names_the_cell_and_the_advice_settles_it(form):
    content, place, option = ASKED_ABOUT[form]
    stopped = fit_file(content)
    assert stopped.code == 2
    assert place in stopped.err
    first, *others = stopped.advised(option)
    assert_clean(fit_file(content, *first), "ba" if form == "years" else "ab")
    for other in others:
        assert fit_file(content, *other).code == 0


@pytest.mark.parametrize("word", ["ND", "not detected", "about 3"])
def test_a_failed_first_value_is_not_the_name(word):
    content = f"a\n{word}\n" + csv(CLEAN[["a"]], header=False)
    stopped = fit_file(content)
    assert "row 2, column 'a'" in stopped.err
    done = fit_file(content, *stopped.advised("--missing")[0])
    assert_clean(done, "a")
    assert "Using 'a'" in done.err


@pytest.mark.parametrize(
    "rows", [slice(None), np.argsort(CLEAN.b.to_numpy() % 1000 + 1000 * (CLEAN.b > 999))]
)
def test_points_that_may_mark_thousands(rows):
    dotted = CLEAN.b.map("{:,}".format).str.replace(",", ".")
    content = csv(NAMED[["s"]].assign(b=dotted).iloc[rows], sep="\t")
    stopped = fit_file(content)
    assert "column 'b'" in stopped.err
    assert_clean(fit_file(content, *stopped.advised("--decimal")[1]), "b")
    assert fit_file(csv((CLEAN[["b"]] / 20).round(3), float_format="%.3f")).code == 0


def test_summary_beside_the_table():
    beside = [CELLS[0], [*CELLS[1], None, "Mean", 13.1], [*CELLS[2], None, "SD", 3.1], *CELLS[3:]]
    assert "row 2, column 'column5' stands beside" in fit_file(workbook(s=beside)).err
    assert "stands beside" in run("regress", "t.dat", "a ~ .").err
    assert_clean(fit_file(workbook(s=beside), "-c", "a,b"))


def test_either_of_two_tables_can_be_read():
    content = csv(CLEAN[:12].set_axis(["p", "q"], axis=1)) + "\nResults\n" + csv(CLEAN)
    first = fit_file(content)
    assert first.json["n_samples"] == 12
    assert_clean(fit_file(content, *first.advised("--header-row")[0]))
    assert_clean(fit_file(csv(CLEAN) + '"Note:\nsee",a,b,c\n', "--skip-footer", 1))


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["5%", "0.2", "7%"], "row 3"), (["$5", "$6", "€7"], "row 4"), (["-5", "(6)", "7"], "row 3")],
)
def test_units_that_differ_are_refused(cells, message):
    assert message in fit_file("\n".join(["x", *cells])).err


def test_debits_and_percentages_are_numbers_in_a_regression():
    money = (CLEAN.b - 1500).map(lambda b: f"${b:,.2f}" if b >= 0 else f"(${-b:,.2f})")
    CLEAN.assign(b=money, p=CLEAN.index.map("{}%".format)).to_csv("t.csv", index=False)
    printed = run("regress", "t.csv", "a ~ b + p", "-k", 1, "--json", "--outliers", "keep").json
    design = np.c_[np.ones(200), CLEAN.b - 1500, CLEAN.index]
    expected = np.linalg.lstsq(design, CLEAN.a)[0]
    np.testing.assert_allclose([*printed["intercept"], *printed["coef"][0]], expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["n", "percent", "volume"])
def test_histograms_under_other_names(name):
    counts, edges = np.histogram(CLEAN.a, np.arange(5.5, 21))
    column = counts if name == "n" else counts / 2
    content = csv(pd.DataFrame({"length": edges[:-1] + 0.5, name: column}))
    if name != "n":
        assert "--total" in fit_file(content).err
        assert "--total" in fit_file(content, "--counts", name).err
    done = fit_file(content, *(["--total", 200] if name != "n" else []))
    expected = unmix.fit(unmix.Bins.from_edges(edges, counts), 2, covariance="full")
    assert done.json["loglik"] == pytest.approx(expected.loglik)


def test_a_window_leaves_out_and_counts_the_rows_beyond_it():
    content = csv(with_rows(CLEAN[["a"]], {59: [68.9]}))
    stopped = fit_file(content, "--truncated", "0.123456789,25")
    assert "row 62, column 'a'" in stopped.err
    done = fit_file(content, *stopped.advised("--window")[0])
    assert "1 of 201 rows" in done.err
    expected = unmix.fit(CLEAN.a, 2, covariance="full", truncated=(0.123456789, 25))
    assert done.json["loglik"] == pytest.approx(expected.loglik)


def test_a_window_of_a_histogram_keeps_whole_bins():
    counts, edges = np.histogram(CLEAN.a, np.arange(5.0, 22))
    content = csv(pd.DataFrame({"lower": edges[:-1], "upper": edges[1:], "count": counts}))
    inside = unmix.Bins.from_edges(edges[4:], counts[4:])
    expected = unmix.fit(inside, 2, covariance="full", truncated=(9, None))
    assert fit_file(content, "--window", "8.5,").json["loglik"] == pytest.approx(expected.loglik)


PEOPLE = CLEAN.assign(
    site=["North East", "NA", "007", "7"] * 50,
    day=pd.date_range("2024-01-01", periods=200),
    batch=[1, 2] * 100,
).rename(columns={"b": "mass (g)"})


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("site == North East", PEOPLE.site == "North East"),
        ("site=NA", PEOPLE.site == "NA"),
        ("site != '007'", PEOPLE.site != "007"),
        ("site in ('7', NA)", PEOPLE.site.isin(["7", "NA"])),
        ("batch == 2.0 and mass (g) >= 1000", (PEOPLE.batch == 2) & (CLEAN.b >= 1000)),
        (
            "a < 9 | `mass (g)` > 2e3 & batch = 1",
            (CLEAN.a < 9) | (CLEAN.b > 2e3) & (PEOPLE.batch == 1),
        ),
        ("day >= 2024-03-01", PEOPLE.day >= "2024-03-01"),
    ],
)
def test_where_chooses_rows_whole_or_streamed(where, rows):
    PEOPLE.to_csv("t.csv", index=False)
    PEOPLE.to_parquet("t.parquet")
    options = "-k", 1, "--family", "gaussian", "--outliers", "keep", "--where", where, "--json"
    done = run("fit", "t.csv", "-c", "a", *options)
    assert done.json["means"][0][0] == pytest.approx(CLEAN.a[rows].mean())
    assert f"{rows.sum()} of 200" in done.err
    assert (
        pd.concat(unmix.Files("t.parquet", "a", where=where)).a.tolist() == CLEAN.a[rows].tolist()
    )


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("site == 7", "may stand for '007', '7'"),
        ("site == South", "no rows where site == South"),
        ("sit == 7", "Did you mean 'site'"),
        ("site > 3", "row 2, column 'site'"),
        ("a > b", "takes a number or a date"),
        ("open('ran', 'w')", "takes conditions"),
    ],
)
def test_bad_conditions_are_explained(where, message):
    PEOPLE.to_csv("t.csv", index=False)
    assert message in run("fit", "t.csv", "--where", where).err
    assert not Path("ran").exists()
