"""A report says what was found, stands alone, and keeps users' text as text."""

from dataclasses import replace
from html.parser import HTMLParser

import pandas as pd
import pytest
from command_line import run

import unmix
from unmix.report.content import number
from unmix.report.evidence import Evidence
from unmix.report.page import write_report

FAITHFUL = unmix.example_path("faithful")
MARKUP = "<script>x</script>$^{$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_gaussian_report(tmp_path):
    flags = ["-c", "waiting", "--covariance", "full", "--test", "1,2", "--replicates", 99]
    printed = run("fit", FAITHFUL, *flags, "--json", "--report", tmp_path / "r.html").json
    page = Page(tmp_path / "r.html")
    for phrase in ["2 groups in waiting", "is 66.6 (", "p = 0.01", "-c waiting --covariance full"]:
        assert phrase in page.text
    assert [source[:15] for source in page.sources] == ["data:image/png;"] * 2
    fit = unmix.fit(pd.read_csv(FAITHFUL).waiting, covariance="full")
    pd.testing.assert_frame_equal(pd.DataFrame(printed["intervals"]), fit.intervals())
    assert printed["test"]["p_value"] == 0.01


def test_a_report_names_the_known_groups(tmp_path):
    geyser = pd.read_csv(FAITHFUL)
    kinds = (geyser.eruptions > 3).map({False: "brief", True: "long"})
    write_report(unmix.fit(geyser.waiting, labels=kinds), tmp_path / "r.html")
    assert "Group 1 (long) holds 64%" in Page(tmp_path / "r.html").text


def test_cutoffs_do_not_displace_a_caveat_on_the_intervals():
    fit = unmix.fit(pd.read_csv(FAITHFUL).eruptions, 2, method="moments", variance="shared")
    doubtful = replace(fit, status="poor fit")
    assert any("may miss the truth" in own for own in Evidence.of(doubtful, n_replicates=30).notes)


@pytest.mark.parametrize("command", [["fit"], ["regress", "waiting ~ ."]])
def test_names_stay_text(tmp_path, command):
    pd.read_csv(FAITHFUL).rename(columns={"eruptions": MARKUP}).to_csv(tmp_path / "a.csv")
    files = ["--report", tmp_path / "r.html", "--plot", tmp_path / "p.svg"]
    done = run(command[0], tmp_path / "a.csv", *command[1:], "-k", 2, "--level", 0.9, *files)
    assert "90% intervals" in done.out, done.err
    page = Page(tmp_path / "r.html")
    assert MARKUP in page.text
    assert "script" not in page.tags | Page(tmp_path / "p.svg").tags


def test_report_of_a_loaded_fit_and_of_a_recovery(tmp_path):
    unmix.fit(pd.read_csv(FAITHFUL), 2).save(tmp_path / "fit.json")
    write_report(unmix.load(tmp_path / "fit.json"), tmp_path / "r.html")
    assert "Group 1 holds 64%" in Page(tmp_path / "r.html").text
    run("recover", "--simulate", "--features", 20, "--budget", 200, "--report", tmp_path / "r.html")
    assert "2 sparse vectors from 200 replies" in Page(tmp_path / "r.html").text


def test_notebook_display_is_escaped():
    shown = unmix.fit(pd.read_csv(FAITHFUL).waiting.rename(MARKUP), 2)._repr_html_()
    assert "&lt;script&gt;" in shown


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (54.614, 0.65, "54.61"),
        (1e9 + 4.93, 0.05, "1,000,000,004.930"),
        (4.931e-9, 5e-11, "4.931e-09"),
    ],
)
def test_numbers_keep_the_digits_that_matter(value, error, text):
    assert number(value, error) == text
