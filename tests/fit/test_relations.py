"""A column that a fit leaves out still says which new rows are like its own."""

import numpy as np
import pandas as pd
import pytest
from command_line import run

import unmix
from unmix.sklearn import GaussianMixture

BREAKING = np.array([[0, 0, 1000, 0], [0, 0, 0, 2], [1, 1, 0.5, 2.0]])


def rows(seed, decimals=15):
    a, b = np.random.default_rng(seed).normal(size=(2, 500))
    return np.column_stack([a, b, 0 * a, a + b]).round(decimals)


@pytest.mark.parametrize("decimals", [15, 2])
@pytest.mark.parametrize("names", [None, list("abcd")])
def test_only_rows_that_break_a_relation_lose_and_are_flagged(decimals, names, tmp_path):
    def table(values):
        return pd.DataFrame(values, columns=names)[names[::-1]] if names else values

    x = rows(0, decimals)
    fitted = unmix.fit(pd.DataFrame(x, columns=names) if names else x, 1)
    fitted.save(tmp_path / "fit.json")
    gapped = [[0, 0, np.nan, np.nan], [np.nan, 1, 0, 2]]
    keeping = np.vstack([rows(1, decimals).astype(np.float32), gapped, [[900, -400, 0, 500]]])
    for fit in (fitted, unmix.load(tmp_path / "fit.json")):
        assert (fit.score_samples(table(keeping)) == fit.score_samples(keeping[:, :2])).all()
        assert not fit.predict(table(keeping[:-1]), flag_outliers=True).any()
        assert (fit.score_samples(table(BREAKING)) < -100).all()
        assert (fit.predict(table(BREAKING), flag_outliers=True) == -1).all()
        assert fit.score_samples(BREAKING[0]) < -100


@pytest.mark.parametrize("structure", ["full", "diag", "spherical"])
def test_the_estimator_does_the_same(structure):
    model = GaussianMixture(1, covariance_type=structure).fit(rows(0))
    assert model.score_samples(BREAKING).max() < model.score_samples(rows(1)).min() - 100
    assert (model.predict(BREAKING, flag_outliers=True) == -1).all()
    assert not model.predict(rows(1), flag_outliers=True).any()


def test_the_predict_command_flags_them(tmp_path):
    model, new, out = (tmp_path / name for name in ("fit.json", "new.csv", "out.csv"))
    unmix.fit(pd.DataFrame(rows(0), columns=list("abcd")), 1).save(model)
    pd.DataFrame([*BREAKING, *rows(1)[:3]], columns=list("abcd")).to_csv(new, index=False)
    assert run("predict", model, new, "-o", out).code == 0
    assert pd.read_csv(out).iloc[:, 4].tolist() == [-1, -1, -1, 0, 0, 0]
