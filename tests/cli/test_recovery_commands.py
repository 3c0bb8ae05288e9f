import io
import json
import shlex
import sys

import numpy as np
import pandas as pd
import pytest

import unmix
from unmix.cli import main
from unmix.examples import oracle as example
from unmix.queries.oracles import plant_vectors

TRUTH = plant_vectors(12, 2, 2, rng=3)


@pytest.fixture
def unmix_command(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder. Returns its output, or its errors if it fails."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return err if code else out

    return run


@pytest.fixture
def sheet(unmix_command):
    """An experiment with one sheet of queries out."""
    unmix_command("experiment new run.jsonl -n 12 --sigma 0.1 --budget 100")
    unmix_command("experiment ask run.jsonl -n 20 -o first.csv")
    return pd.read_csv("first.csv")


@pytest.mark.parametrize("options", ["--budget 448", "--method mazumdar-pal --tol 0.3"])
def test_a_simulation_reports_its_true_error(unmix_command, options):
    found = json.loads(unmix_command(f"recover --simulate {options} --json --save found.json"))
    assert np.count_nonzero(found["truth"], axis=1).tolist() == [5, 5]
    assert found["error"] == unmix.load("found.json").distance(found["truth"]) < 0.15


def test_the_example_oracle_with_a_journal(unmix_command):
    program = shlex.quote(shlex.join([sys.executable, example.__file__]))
    line = f"recover --oracle {program} -n 100 --budget 200 --journal run.jsonl --json"
    found = json.loads(unmix_command(line))
    truth = [[vector.get(j, 0) for j in range(100)] for vector in example.HIDDEN]
    assert unmix.Experiment.open("run.jsonl").result().distance(truth) < 0.1
    assert json.loads(unmix_command("experiment status run.jsonl --json"))["coef"] == found["coef"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("recover", "either --simulate or --oracle"),
        ("recover --oracle cat", "needs --features"),
        ("recover --oracle ./absent -n 5", "Cannot run the oracle './absent'"),
        ("recover --simulate -k two", "whole number or auto"),
        ("recover --simulate -n 3 --sparsity 4", "sparsity is 4"),
        ("recover --simulate --polish", "belongs to the method 'mazumdar-pal'"),
        ("recover --simulate --journal a.json --save a.json", "Two outputs"),
        ("experiment status absent.jsonl", "No such file"),
        ("experiment new absent/run.jsonl -n 5", "Cannot create"),
    ],
)
def test_bad_commands_exit_with_one_message(unmix_command, line, message):
    assert message in unmix_command(line, code=2)


def test_an_experiment_by_spreadsheet(unmix_command, sheet):
    oracle = unmix.SimulatedOracle(TRUTH, 0.1)
    while len(sheet):
        sheet["reply"] = oracle(sheet.loc[:, "x0":])
        sheet.assign(reply=sheet["reply"][:5]).to_csv("partly.csv", index=False)
        sheet[::-1].to_excel("whole.xlsx", index=False)
        assert "5 new" in unmix_command("experiment tell run.jsonl partly.csv")
        waiting = json.loads(unmix_command("experiment ask run.jsonl --outstanding --json"))
        assert waiting["ids"] == sheet["id"][5:].tolist()
        assert "15 new, 5 already known" in unmix_command("experiment tell run.jsonl whole.xlsx")
        sheet = pd.read_csv(io.StringIO(unmix_command("experiment ask run.jsonl -n 20")))
    status = json.loads(unmix_command("experiment status run.jsonl --json --export all.csv"))
    assert (status["n_replies"], status["finished"]) == (100, True)
    assert unmix.Experiment.open("run.jsonl").result().distance(TRUTH) < 0.05
    assert sorted(pd.read_csv("all.csv").dropna()["id"]) == list(range(100))
    assert len(unmix_command("experiment ask run.jsonl -n 20 --budget 103").splitlines()) == 4


@pytest.mark.parametrize(
    "text",
    [
        "id,reply\n3,1.5\n1,-2\n",
        "3,1.5\n1,-2\n",
        "Reply;ID;who\n1,5;3;A\n;4;\n-2;1;B\n",
        "id,signal\n3,1.5\n2,NA\n1,-2\n",
    ],
)
def test_short_forms_of_the_reply_sheet(unmix_command, sheet, tmp_path, text):
    (tmp_path / "replies.csv").write_text(text)
    unmix_command("experiment tell run.jsonl replies.csv")
    batch, replies = unmix.Experiment.open("run.jsonl").answered()
    assert (batch.ids.tolist(), replies.tolist()) == ([3, 1], [1.5, -2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,reply\n0,1\n20,1\n", "row 3, column 'id': no query has the id 20"),
        ("id,reply\n0,1\n,1\n", "row 3, column 'id': the id is missing"),
        ("id,reply\n0,1\n1,2\n2,spilt\n", "row 4, column 'reply': 'spilt' is not a number"),
        ("id,reply\n0,1\n0,2\n", "Query 0 already has the reply 1"),
        ("id,reply\n0,\n", "has no replies"),
        ("id,x0\n0,1\n", "--reply-column"),
        ("id,reply,x0\n0,1,7\n", "another experiment"),
    ],
)
def test_a_bad_sheet_records_nothing(unmix_command, sheet, tmp_path, text, message):
    (tmp_path / "replies.csv").write_text(text)
    assert message in unmix_command("experiment tell run.jsonl replies.csv", code=2)
    assert unmix.Experiment.open("run.jsonl").n_replies == 0


@pytest.mark.parametrize(
    "line",
    ["new run.jsonl -n 12", "ask run.jsonl -o first.csv", "status run.jsonl --save run.jsonl"],
)
def test_neither_journal_nor_sheet_is_overwritten(unmix_command, sheet, tmp_path, line):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    unmix_command(f"experiment {line}", code=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_query_that_the_bench_changed_is_recorded_as_run(unmix_command, sheet):
    sheet["reply"], sheet.loc[3, "x5"] = 1.5, 9.0
    sheet.to_csv("done.csv", index=False)
    assert json.loads(unmix_command("experiment tell run.jsonl done.csv --json"))["changed"] == 1
    assert unmix.Experiment.open("run.jsonl").lookup([3]).queries[0, 5] == 9
    assert "20 already known" in unmix_command("experiment tell run.jsonl done.csv")


@pytest.mark.parametrize(
    ("spoil", "remedy"),
    [
        (lambda sheet: sheet.rename(columns=lambda name: name.replace("x", "dose")), "--as-asked"),
        (lambda sheet: sheet.assign(id=sheet["id"].to_numpy()[::-1]), "--as-run"),
    ],
)
@pytest.mark.parametrize("limit", ["", "--queries box", "--range 0,1 --levels 2 --max-active 3"])
def test_a_sheet_that_may_be_mixed_up_needs_a_word(unmix_command, limit, spoil, remedy):
    unmix_command(f"experiment new run.jsonl -n 12 {limit}")
    sheet = pd.read_csv(io.StringIO(unmix_command("experiment ask run.jsonl -n 20")))
    spoil(sheet.assign(reply=1.5)).to_csv("done.csv", index=False)
    assert remedy in unmix_command("experiment tell run.jsonl done.csv", code=2)
    assert "20 new" in unmix_command(f"experiment tell run.jsonl done.csv {remedy}")


def test_a_sheet_without_queries_is_taken_with_a_warning(sheet, tmp_path, capsys):
    (tmp_path / "done.csv").write_text("id,reply\n0,Yes\n1,no\n2,\n")
    with pytest.raises(SystemExit):
        main(["experiment", "tell", "run.jsonl", "done.csv"])
    assert "could not be checked" in capsys.readouterr().err
    assert unmix.Experiment.open("run.jsonl").answered()[1].tolist() == [1, 0]


def test_a_study_with_named_features_earlier_data_and_lost_replies(unmix_command, tmp_path):
    (tmp_path / "features.csv").write_text(
        "name,unit,low,high,step\nsalt,mM,0,200,25\nheat,°C,20,40,5\n-Fe,,0,1,1\n", encoding="utf-8"
    )
    truth = np.array([[0.01, 0, 0], [0, -0.1, 1]])
    oracle = unmix.SimulatedOracle(truth, 0.05)
    plan = "experiment plan --limits features.csv --sparsity 1 --sigma 0.05 --studies 1 --json"
    assert json.loads(unmix_command(f"{plan} --batch-size 50"))["status"] == "converged"
    unmix_command("experiment new run.jsonl --limits features.csv --budget 150")
    sheet = pd.read_csv(io.StringIO(unmix_command("experiment ask run.jsonl -n 150")))
    assert list(sheet)[2:4] == ["salt (mM)", "heat (°C)"]
    assert set(sheet["heat (°C)"]) == {20, 25, 30, 35, 40}
    sheet["reply"] = 5 + oracle(sheet.iloc[:, 2:])
    sheet[:100].to_csv("done.csv", index=False)
    sheet[100:].drop(columns="id").to_csv("earlier.csv", index=False)
    unmix_command("experiment tell run.jsonl done.csv")
    assert "Cancelled 50" in unmix_command("experiment cancel run.jsonl --outstanding")
    assert "Added 50" in unmix_command("experiment add run.jsonl earlier.csv")
    unmix_command("experiment revise run.jsonl --response linear --baseline")
    assert "salt (mM)" in unmix_command("experiment status run.jsonl --coefficients table.csv")
    estimates = pd.read_csv("table.csv")["estimate"].to_numpy().reshape(2, 4)
    np.testing.assert_allclose(estimates[:, 0], 5, atol=0.1)
    np.testing.assert_allclose(np.sort(estimates[:, 1:], axis=0), np.sort(truth, axis=0), atol=0.03)


def test_named_queries_take_further_limits(unmix_command):
    unmix_command("experiment new p.jsonl -n 30 --queries binary --max-active 4")
    queries = unmix.Experiment.open("p.jsonl").ask(20).queries
    assert set(queries.flat) == {0, 1}
    assert queries.sum(axis=1).max() == 4
