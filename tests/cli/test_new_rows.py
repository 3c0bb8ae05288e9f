"""A mixture reads new rows alike from a data frame, from files and on the command line."""

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose, assert_array_equal

import unmix


@pytest.fixture
def table(rng):
    is_high = rng.random(300) < 0.4
    value = rng.normal(10 + 4 * is_high).round(3)
    return pd.DataFrame(
        {
            "value": value,
            "titre": np.where(value < 9.5, "<9.5", value.astype(str)),
            "error": rng.uniform(0.1, 0.9, 300).round(3),
            "age": rng.normal(1.0 * is_high).round(3),
            "batch": 1.0,
            "id": [f"s{row}" for row in range(300)],
        }
    )


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (["value", "error"], {"errors": "error"}),
        (["value", "error", "age"], {"errors": "error", "gate": "age"}),
        (["titre"], {}),
        (["titre", "age"], {"gate": "age"}),
        (["value", "age", "batch"], {}),
    ],
)
def test_every_way_in_gives_the_same_answers(table, tmp_path, columns, options):
    fit = unmix.fit(table[columns], 2, family="gaussian", **options)
    fit.save(model := tmp_path / "model.json")
    table.loc[0, "batch"] = 2.0
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    assert_allclose(fit.score_samples(unmix.Files(path)), fit.score_samples(table))
    printed = run("predict", model, path, "--json").json
    assert_array_equal(printed["group"], fit.predict(table, flag_outliers=True))
    assert_allclose(printed["probability_0"][1:], fit.predict_proba(table)[1:, 0], atol=1e-7)


@pytest.mark.parametrize("gate", [None, "age"])
def test_the_scores_of_censored_cells_add_up_to_the_log_likelihood(table, gate):
    rows = table[["titre", "age"] if gate else ["titre"]]
    fit = unmix.fit(rows, 2, family="gaussian", gate=gate)
    assert fit.score_samples(rows).sum() == pytest.approx(fit.loglik)


def test_a_censored_cell_is_no_outlier_for_having_a_far_limit(table):
    fit = unmix.fit(table.value, 2, family="gaussian")
    assert fit.predict(["<1000", ">1000", "1000"], flag_outliers=True).tolist() == [0, -1, -1]


def test_a_stated_limit_holds_beside_censored_cells(table):
    fit = unmix.fit(table.value.clip(upper=12.5), 2, family="gaussian", censored=(None, 12.5))
    assert_allclose(fit.predict_proba(["12.5", "<9"])[0], fit.predict_proba([">12.5"])[0])


def test_impute_passes_over_the_columns_that_were_not_fitted(table):
    rows = table[["id", "value", "age"]].copy()
    rows.loc[0, "age"] = np.nan
    fit = unmix.fit(rows, 2)
    filled = fit.impute(rows)
    assert_array_equal(filled[:, 0], rows.id)
    assert_array_equal(filled[:, 1:], fit.impute(rows[["value", "age"]]))
