"""Files are written, and nothing is lost, whatever becomes of standard output."""

import io
import os
import sys
from pathlib import Path

import pytest
from command_line import run

import unmix
from unmix.cli import main
from unmix.storage.atomic import write_atomically

FIT = ["fit", "faithful.csv", "-c", "waiting", "-k", "2"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/fd and /dev/full.")


def exit_code(arguments, stream, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream)
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


def test_a_closed_pipe_loses_no_file(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert (
            exit_code([*FIT, "--save", "fit.json", "--labels", "out.csv"], pipe, monkeypatch) == 0
        )
    assert unmix.load("fit.json").n_components == 2
    assert len(Path("out.csv").read_text().splitlines()) == 273


@on_linux
def test_a_full_disk_gets_one_message(monkeypatch, capsys):
    with open("/dev/full", "w") as full:
        assert exit_code([*FIT, "--save", "fit.json", "--labels", "-"], full, monkeypatch) == 2
    assert capsys.readouterr().err.endswith("standard output: No space left on device.\n")
    assert Path("fit.json").exists()


def test_rows_come_through_a_windows_pipe_whole(monkeypatch):
    run(*FIT, "--save", "fit.json")
    Path("new.csv").write_text("site,waiting\n東京,50\n", encoding="utf-8")
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252")
    assert exit_code(["predict", "fit.json", "new.csv"], pipe, monkeypatch) == 0
    assert "東京,50,0" in pipe.buffer.getvalue().decode()


@on_linux
def test_a_descriptor_opened_for_appending_is_appended_to():
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        write_atomically(f"/dev/fd/{log.fileno()}", b"later\n")
    assert Path("log").read_text() == "earlier\nlater\n"


@pytest.mark.parametrize("given", ["parts", "parts/*.csv", "**/p*/*.csv"])
def test_nothing_is_written_where_the_next_run_would_read_it(given):
    Path("parts").mkdir()
    Path("faithful.csv").rename("parts/0.csv")
    assert "read as data" in run("fit", given, "--labels", "parts/labels.csv").err
    assert run("fit", given, "-k", 1, "--labels", "labels.csv").code == 0
    assert os.listdir("parts") == ["0.csv"]
