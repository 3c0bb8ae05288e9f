"""Who is shown a progress bar, and when."""

import io
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import unmix
from unmix import progress
from unmix.progress import compiling, reporting


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", 0.0)
    monkeypatch.setattr(progress, "_REFRESH", 0.005)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("UNMIX_PROGRESS", raising=False)


def standard_error(monkeypatch, kind=Terminal):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    return stream


def appears(text, read):
    deadline = time.monotonic() + 60
    while text not in read() and time.monotonic() < deadline:
        time.sleep(0.005)
    return text in read()


def test_a_long_call_shows_its_task_its_share_and_any_compiling(monkeypatch):
    screen = standard_error(monkeypatch)
    with reporting(None, "Sifting") as report:
        assert appears("Sifting", screen.getvalue)
        report(1, 4)
        assert appears("25%", screen.getvalue)
        with compiling():
            assert appears("Sifting (compiling", screen.getvalue)
    assert screen.getvalue().endswith("\x1b[2K")  # erases the line
    assert sys.stderr is screen


def test_recover_shows_a_bar_unasked(monkeypatch):
    screen, oracle = standard_error(monkeypatch), unmix.SimulatedOracle(np.eye(2), 0.1)

    def slow(queries):
        assert appears("Querying", screen.getvalue)
        return oracle(queries)

    assert unmix.recover(slow, 2, budget=50).n_queries == 50


def test_a_quick_call_shows_nothing_unless_asked(monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", 1e6)
    screen = standard_error(monkeypatch)
    with reporting(None, "Sifting") as report:
        report(1, 4)
        time.sleep(0.05)
    assert not screen.getvalue()
    with reporting(True, "Sifting"):
        assert "Sifting" in screen.getvalue()


@pytest.mark.parametrize(
    ("kind", "asked", "setting"),
    [(io.StringIO, None, ""), (Terminal, False, ""), (Terminal, print, ""), (Terminal, None, "0")],
)
def test_silence_covers_the_calls_within_a_call(monkeypatch, kind, asked, setting):
    monkeypatch.setenv("UNMIX_PROGRESS", setting)
    screen = standard_error(monkeypatch, kind)
    with reporting(asked, "Outer") as outer, reporting(None, "Inner") as inner, compiling():
        time.sleep(0.05)
    assert (outer, inner, screen.getvalue()) == (asked or None, None, "")


def test_another_thread_shows_nothing(monkeypatch):
    screen = standard_error(monkeypatch)
    thread = threading.Thread(target=reporting(None, "Sifting")(time.sleep), args=[0.05])
    thread.start()
    thread.join()
    assert not screen.getvalue()


def test_a_notebook_gets_one_output_that_is_emptied(monkeypatch):
    shown = []
    output = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle["text/html"]))
    display = SimpleNamespace(display=lambda *_, **__: output)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})
    screen = standard_error(monkeypatch, stream)
    with reporting(None, "Sifting") as report:
        report(1, 4)
        assert appears('<progress value="0.250">', lambda: "".join(shown))
    assert (shown[-1], screen.getvalue()) == ("", "")
