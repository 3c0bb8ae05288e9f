"""An option means the same in every verb, command and estimator."""

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose

import unmix
from unmix.sklearn import MixtureModel, MixtureRegressor


def close_laws():
    """Return two laws that AIC tells apart, and ICL does not."""
    rng = np.random.default_rng(0)
    x, age, noise = rng.normal(size=(3, 400))
    is_upper = age + rng.normal(size=400) > 0
    return pd.DataFrame({"y": x + 2.8 * is_upper + noise, "x": x, "age (years)": age})


@pytest.mark.parametrize(("criterion", "count"), [("aic", 2), ("icl", 1)])
def test_a_criterion_chooses_by_itself(criterion, count, tmp_path):
    table = close_laws()
    laws = unmix.regress("y ~ x", table, [1, 2], criterion=criterion)
    assert (
        laws.n_components == count == laws.selection.set_index("n_components")[criterion].idxmin()
    )
    table.to_csv(path := tmp_path / "laws.csv", index=False)
    printed = run("regress", path, "y ~ x", "-k", "1-2", "--criterion", criterion, "--json").json
    regressor = MixtureRegressor([1, 2], criterion=criterion).fit(table[["x"]], table.y)
    model = MixtureModel([1, 2], criterion=criterion).fit((table.y - table.x).to_frame("rest"))
    assert {printed["n_components"], regressor.n_components_, model.n_components_} == {count}


def test_a_gate_is_values_or_names(tmp_path):
    table, name = close_laws(), "age (years)"
    table.to_csv(path := tmp_path / "laws.csv", index=False)
    found = [
        unmix.regress("y ~ x", table, 2, gate=name).gate_coef,
        unmix.regress("y ~ x", table, 2, gate=[name]).gate_coef,
        run("regress", path, "y ~ x", "-k", 2, "--gate", name, "--json").json["gate_coef"],
        MixtureRegressor(2).fit(table[["x"]], table.y, gate=table[name]).result_.gate_coef,
    ]
    expected = unmix.regress("y ~ x", table, 2, gate=table[name].to_numpy()).gate_coef
    assert_allclose(found, [expected] * 4, atol=0.01)


def test_every_option_for_several_columns_takes_commas(tmp_path):
    table = close_laws().assign(site=["a", "b"] * 200, year=np.repeat([1, 2], 200), u=0.1, v=0.2)
    table.to_csv(path := tmp_path / "t.csv", index=False)
    for option, first, second, columns in (
        ("--by", "site", "year", "y"),
        ("--relate", "site", "x", "y"),
        ("--errors", "u", "v", "x,y"),
    ):
        common = "fit", path, "-c", columns, "-k", 2, "--covariance", "tied", "--json", option
        assert run(*common, f"{first},{second}").json == run(*common, first, option, second).json


def test_an_option_for_rows_is_never_applied_to_bins(tmp_path):
    age = np.arange(200) / 4
    count = np.random.default_rng(0).poisson(np.where(age % 10 < age / 5, 15, 2))
    pd.DataFrame({"age": age, "count": count}).to_csv(path := tmp_path / "t.csv", index=False)
    options = "-k", 2, "--family", "poisson", "--json"
    assert run("fit", path, "--gate", "age", *options).json["n_samples"] == 200
    assert unmix.fit(path, 2, family="poisson", gate="age").n_samples == 200
    for option in ("--gate", "--known", "--errors", "--relate"):
        refused = run("fit", path, "--counts", "count", option, "age")
        assert f"{option} needs a row for each value" in refused.err


def test_an_estimator_takes_trials():
    successes = np.random.default_rng(0).binomial(20, 0.3, (200, 1))
    model = MixtureModel(1, trials=20).fit(successes)
    assert (model.family_, model.means_.item()) == ("binomial", pytest.approx(successes.mean()))


def test_a_plan_tells_of_its_progress():
    told = []
    options = {"sparsity": 1, "sigma": 0.1, "batch_size": 40, "n_studies": 2}
    unmix.plan_recovery(8, **options, progress=lambda *counts: told.append(counts))
    assert told == [(1, 2), (2, 2)]


def test_a_law_as_a_start_brings_its_family():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    counts = rng.poisson(np.exp(1 + 0.5 * x))
    first = unmix.regress(x, counts, 1, family="poisson")
    assert_allclose(unmix.regress(x, counts, 1, init=first).coef, first.coef, atol=1e-3)
