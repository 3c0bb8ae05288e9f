"""Rows known only by an interval, and the search of a few rows, against direct computation."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kstest, multivariate_normal, norm, truncnorm

from unmix.sparse.beam import best_support
from unmix.sparse.censoring import normal_mass, truncated_normal
from unmix.sparse.model import Prior, Rows, blank_chain, support_prior
from unmix.sparse.sweeps import run_sweeps


@pytest.mark.parametrize(
    ("low", "high"), [(-np.inf, 2), (-0.5, np.inf), (-3, 0.1), (0.3, 0.4), (9, np.inf), (-8, -7)]
)
def test_an_interval_of_the_normal_has_its_mass_and_its_draws(low, high):
    rng = np.random.default_rng(0)
    draws = [truncated_normal(low, high, rng) for _ in range(1000)]
    assert kstest(draws, truncnorm(low, high).cdf).pvalue > 0.001
    inside = np.clip(0.35, low, high)
    mass = norm.pdf(inside) / truncnorm(low, high).pdf(inside)
    assert normal_mass(low, high) == pytest.approx(mass, rel=1e-9, abs=0)


def test_ratings_give_the_posterior_of_the_interval_likelihood():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1))
    y = np.clip(np.rint(2 * x[:, 0] + rng.normal(size=400)), -2, 2)
    low, high = np.where(y == -2, -np.inf, y - 0.5), np.where(y == 2, np.inf, y + 0.5)
    slopes = np.linspace(1.5, 2.5, 401)[:, None]
    loglik = np.log(norm.cdf(high - slopes * x.T) - norm.cdf(low - slopes * x.T)).sum(axis=1)
    odds = np.exp(loglik - loglik.max())
    mean = np.average(slopes[:, 0], weights=odds)
    sd = np.average((slopes[:, 0] - mean) ** 2, weights=odds) ** 0.5

    rows = Rows(x, y, np.ones(400), np.column_stack([low, high]))
    prior = Prior(support_prior(1, 1, np.empty(0)), 1, 4.0, 1.0, False, 1.0, most_variance=1.0)
    draws = run_sweeps(rows, prior, blank_chain(rows, prior, 1, rng), 1500, rng).draws[100:]
    assert abs(draws.mean() - mean) < sd / 3
    assert_allclose(draws.std(), sd, rtol=0.15)
    assert ((low <= rows.y) & (rows.y <= high)).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_beam_finds_the_support_that_enumeration_does(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(7), rng.normal(size=(7, 11))])
    y = x[:, [2, 5, 9]] @ [1, -1.5, 1] + rng.normal(0, 0.2, 7)
    prior = Prior(support_prior(12, 1, np.full(3, 0.9)), 1, 1.0, 0.04, False, 1.0)

    def score(columns):
        covariance = 0.04 * np.eye(7) + 2 * x[:, columns] @ x[:, columns].T
        return multivariate_normal.logpdf(y, cov=covariance) + prior.log_support[len(columns)]

    supports = [[0, *s] for n in range(4) for s in itertools.combinations(range(1, 12), n)]
    found = best_support(Rows(x, y, np.ones(7)), prior, 0.04, 2.0)
    assert np.flatnonzero(found).tolist() == max(supports, key=score)
