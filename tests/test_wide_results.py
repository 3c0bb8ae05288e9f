"""A wide result prints in a screenful, and says where the rest is."""

import numpy as np
import pandas as pd
import pytest
from command_line import run

import unmix


def many_series(rng):
    series = rng.normal(size=(30, 200, 6)) + 9 * rng.integers(4, size=(30, 200, 1))
    series[:, 0, 0] = np.nan
    return unmix.fit_many(series, 4, covariance="diag")


def many_items(rng):
    chances = np.where(rng.random((300, 1)) < 0.5, 0.2, 0.8)
    return unmix.fit(pd.DataFrame(rng.random((300, 90)) < chances).add_prefix("q"), 2)


def many_vectors(rng):
    coef, weights, history = rng.normal(size=(20, 30)), np.full(20, 0.05), np.ones(1)
    return unmix.Recovery(
        coef, weights, 1.0, 9.0, 500, 0.1, "converged", "adaptive", {}, history, history
    )


def comb(shift):
    return unmix.Mixture(np.full(40, 1 / 40), 8 * np.arange(40) + shift, np.ones(40))


@pytest.mark.parametrize(
    ("make", "remark"),
    [
        (many_series, "more columns are in `to_frame()`"),
        (many_items, "(65 more rows are in `parameters`)"),
        (many_vectors, "15 more in `weights` and `coef`"),
        (lambda _: unmix.compare(comb(0), comb(1)), "and 73 more"),
        (lambda _: unmix.plan_sample(comb(0), 0.1), "15 more are in `margins`"),
    ],
)
def test_a_summary_fits_a_screen(make, remark, rng):
    summary = make(rng).summary()
    lines = summary.splitlines()
    assert remark in summary
    assert len(lines) <= 45
    assert max(len(line) for line in lines if not line.startswith("Note")) <= 105


def test_the_command_does_not_list_hundreds_of_correlations(rng, tmp_path):
    pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("x").to_csv(tmp_path / "t.csv", index=False)
    printed = run("fit", tmp_path / "t.csv", "-k", 1, "--covariance", "full", "--intervals").out
    assert "190 rows, given by --json" in printed
    assert "correlation[" not in printed


def test_a_number_is_a_place_among_many_fits(rng):
    fits = unmix.fit_many({2019: rng.normal(size=50), 2020: rng.normal(size=60)}, 1)
    assert fits[-1].n_samples == fits[fits.names.index(2020)].n_samples == 60
    with pytest.raises(IndexError, match=r"names\.index\(2020\)"):
        fits[2020]
