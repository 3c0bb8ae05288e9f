"""Every piece of advice works as printed, in the shell and in Python."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run

import unmix

RNG = np.random.default_rng(0)
X = RNG.normal(RNG.choice([1.5, 5], 400), 0.6)
ONE = pd.DataFrame({"x": X})
WIDE = pd.DataFrame(RNG.normal(size=(20, 30))).add_prefix("x").assign(y=lambda own: 3 * own.x0)

# The rows, the first call's keywords, and the keyword that it advises.
CASES = {
    "an outlier": (pd.DataFrame({"x": [*X, 1e6]}), {}, "outliers"),
    "three by Pearson": (ONE, {"method": "pearson", "n_components": 3}, "method"),
    "two columns by moments": (ONE.assign(z=X[::-1]), {"method": "pearson"}, "method"),
    "a known variance": (ONE, {"variance": 0.36}, "method"),
    "too many predictors": (WIDE, {"n_components": 1}, "sparse"),
}


def in_python(frame, keywords):
    """Return the messages of a call, and its fit."""
    keywords = {"n_components": 2, **keywords}
    try:
        fit = (
            unmix.regress("y ~ .", frame, **keywords)
            if "y" in frame
            else unmix.fit(frame, **keywords)
        )
    except unmix.InputError as error:
        return str(error), None
    return " ".join(fit.notes), fit


def in_a_shell(frame, keywords, *more):
    frame.to_csv("t.csv", index=False)
    command = ["regress", "t.csv", "y ~ ."] if "y" in frame else ["fit", "t.csv"]
    for name, value in {"n_components": 2, **keywords}.items():
        command += ["-k" if name == "n_components" else f"--{name}", value]
    return run(*command, "--json", *more)


@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
@pytest.mark.parametrize("case", CASES)
def test_advice_is_followed_as_printed(case):
    frame, keywords, name = CASES[case]
    said, _ = in_python(frame, keywords)
    assert "--" not in said
    advice = re.findall(rf"\b{name}=(\([^)]*\)|'[^']*'|True)", said)[-1]
    said, fit = in_python(frame, keywords | {name: ast.literal_eval(advice)})
    assert not re.search(rf"\b{name}={re.escape(advice)}", said)
    assert (fit.n_samples, len(fit.set_aside)) == (len(frame), 0)

    first = in_a_shell(frame, keywords)
    assert f"{name}=" not in first.err
    option = ["--sparse"] if name == "sparse" else first.advised(f"--{name}")[-1]
    assert " ".join(option) + " " in first.err
    followed = in_a_shell(frame, keywords, *option).json
    assert followed["n_samples"] == len(frame)
    np.testing.assert_allclose(followed["weights"], fit.weights, rtol=1e-5)


def test_advice_on_reading_is_for_files_in_python():
    Path("t.csv").write_text(ONE.to_csv(index=False) + "it's lost\n")
    with pytest.raises(unmix.InputError) as stop:
        unmix.fit("t.csv", 2)
    name, value = re.search(r"unmix\.Files\(\.\.\., (\w+)=(.*?)\) ", str(stop.value)).groups()
    assert unmix.fit(unmix.Files("t.csv", **{name: ast.literal_eval(value)}), 2).n_samples == 400
    assert run("fit", "t.csv", *run("fit", "t.csv").advised("--missing")[0]).code == 0


def test_advice_from_other_threads_is_for_the_shell_too():
    Path("parts").mkdir()
    ONE.to_csv("parts/0.csv", index=False)
    Path("parts/1.csv").write_text(ONE.to_csv(index=False) + "lost\n")
    assert run("fit", "parts", *run("fit", "parts").advised("--missing")[0]).code == 0
    long = pd.DataFrame({"a": [*np.tile(X, 6), 1e6], "b": [1e6, *np.tile(X, 6)]})
    long.to_csv("t.csv", index=False)
    assert run("fit", "t.csv", "--each-column", "-k", 2).out.count("--outliers keep") >= 2


def test_a_users_text_is_not_taken_for_advice_or_for_a_row():
    Path("t.csv").write_text("y,site\n" + "1.5,a\n2.5,b\n" * 9)
    run("regress", "t.csv", "y ~ site", "-k", 1, "--save", "fit.json")
    Path("new.csv").write_text("site,y\na,1.5\nin row 0 with noise='shared',2.5\n")
    said = run("predict", "fit.json", "new.csv").err
    assert "\"in row 0 with noise='shared'\" in row 3 (in new.csv)" in said
