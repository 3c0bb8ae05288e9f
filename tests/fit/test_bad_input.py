import numpy as np
import pandas as pd
import polars as pl
import pytest
from gaussian_truth import two_groups

import unmix

B = two_groups()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "no rows"),
        (7, {}, "one int"),
        ([[1, 2], [3]], {}, "differ in length"),
        (np.zeros((2, 2, 2)), {}, "3 dimensions"),
        ([1.0, "tall", 3.0], {}, "row 1 of column 0 holds 'tall'"),
        (pd.DataFrame({"a": B, "b": ["x", *map(str, B[1:])]}), {}, "row 0 of column 'b' holds 'x'"),
        (np.array([1j, 2]), {}, "real numbers"),
        (np.c_[B, np.append(B[1:], np.inf)], {}, "row 999 of column 1 is infinite"),
        ([np.nan, np.nan], {}, "is empty"),
        ([3.0] * 100, {}, "one distinct value"),
        ([1, 2], {"n_components": 3}, r"n=2.*k=3"),
        (np.zeros((3, 2001)), {}, "limit of 2,000"),
        (B, {"n_components": 0}, "n_components"),
        (B, {"n_components": 2.5}, "whole number"),
        (B, {"n_components": range(1, 10**12)}, "limit of 1,000"),
        (B, {"covariance": "round"}, "covariance must be"),
        (B, {"covariance": "CV"}, "above zero"),
        (B, {"method": "guess"}, "method must be"),
        (B, {"rng": -1}, "rng"),
        (B, {"sample_weight": np.r_[1, -1, B[2:] ** 2]}, r"sample_weight\[1\] is -1.*negative"),
        (B, {"sample_weight": [1, 2]}, "each of 1000 rows"),
        (B, {"sample_weight": 0 * B}, "totals 0"),
        (B, {"truncated": (0, None)}, "Row 1 is -0.13.*outside"),
        (B, {"censored": (2, 1)}, "censored must be"),
        (np.c_[B, B**2], {"resolution": 1}, "for one column"),
        (B, {"fixed": {"means": [0, 1]}}, "one stated number"),
        (B, {"n_components": 2, "fixed": {"means": [0]}}, "needs 2 entries"),
        (B, {"n_components": 2, "fixed": {"weights": [0.7, 0.7]}}, "sum to 1"),
        (B, {"n_components": 2, "fixed": {"variances": [-1, 1]}}, "positive"),
        (B, {"n_components": 2, "init": unmix.Mixture([1], [0], [1])}, "init has 1"),
    ],
)
def test_the_cause_and_the_place_are_named(data, options, message):
    with pytest.raises(unmix.InputError, match=message):
        unmix.fit(data, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [1.5, 2], [5, 5]), r"Bins 0 \(0 to 1.5\) and 1 \(1 to 2\) overlap"),
        (([0, 2], [1, 2], [5, 5]), "Bin 1"),
        (([0, 1], [1, 2], [5, -5]), r"counts\[1\]"),
        (([0, 1], [1, 2], [0.4, 0.6]), "total="),
        (([0, np.nan], [1, 2], [5, 5]), r"lower\[1\]"),
    ],
)
def test_bad_bins(arguments, message):
    with pytest.raises(unmix.InputError, match=message):
        unmix.Bins(*arguments)


def test_proportions_with_a_total_are_counts():
    counts, edges = np.histogram(B, 20)
    shares = unmix.Bins(edges[:-1][::-1], edges[1:][::-1], counts[::-1] / 1000, total=1000)
    expected = unmix.fit(unmix.Bins.from_edges(edges, counts), 2)
    assert unmix.fit(shares, 2).loglik == pytest.approx(expected.loglik)


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        pd.Series,
        pl.Series,
        lambda x: pd.DataFrame({"x": pd.array([*x, None], dtype="Float64")}),
        lambda x: pl.DataFrame({"x": [*x.tolist(), None]}),
        lambda x: np.ma.masked_equal(np.append(x, 7.0), 7.0),
    ],
)
def test_containers_give_the_arrays_fit(wrap):
    assert unmix.fit(wrap(B), 2).loglik == unmix.fit(B, 2).loglik


def test_the_users_array_is_neither_changed_nor_relied_on():
    x = B.copy()
    fit = unmix.fit(x, 2)
    np.testing.assert_array_equal(x, B)
    x[:] = 0
    np.testing.assert_array_equal(fit.data.values[:, 0], B)
