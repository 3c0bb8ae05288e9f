"""Designs that are mostly zeros take a shorter way to the same sums."""

import numpy as np
import pytest
from scipy import stats

import unmix


@pytest.mark.parametrize("gated", [False, True])
def test_each_law_is_the_weighted_least_squares_fit_of_its_rows(gated):
    rng, n = np.random.default_rng(0), 3001
    x, levels, first = rng.normal(5, 1, n), rng.integers(50, size=n), rng.random(n) < 0.4
    X = np.column_stack([np.eye(50)[levels, 1:], x])
    y = np.where(first, -x, 2 * x) + rng.normal(size=50)[levels] + rng.normal(0, 0.5, n)
    fit = unmix.regress(X, y, 2, gate=rng.normal(size=(n, 1)) if gated else None)

    design = np.column_stack([X, np.ones(n)])
    for law, own in enumerate((~first, first)):
        coef = np.linalg.lstsq(design[own], y[own])[0]
        np.testing.assert_allclose([*fit.coef[law], fit.intercept[law]], coef, atol=1e-3)
    if not gated:
        densities = stats.norm.pdf(y[:, None], X @ fit.coef.T + fit.intercept, fit.sigma)
        assert fit.loglik == pytest.approx(np.log(densities @ fit.weights).sum())
