"""The sampler's steps against direct linear algebra and enumeration."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import cauchy, multivariate_normal, norm

from unmix.sparse.labels import update_labels
from unmix.sparse.model import TRUST, WILD, Prior, Rows, blank_chain, support_prior
from unmix.sparse.supports import update_support
from unmix.sparse.sweeps import run_sweeps, work_space
from unmix.sparse.tableau import build, exclude, include


def small_problem(seed, n_rows, n_columns, n_components, n_forced=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, n_columns)) + 1.5 * rng.normal(size=(n_rows, 1))
    rows = Rows(x, 0.7 * x[:, 0] + rng.normal(size=n_rows), np.ones(n_rows))
    log_support = support_prior(n_columns, n_forced, np.full(n_columns - n_forced, 0.7))
    prior = Prior(log_support, n_forced, 2.0, 1e-18, shared_noise=False, concentration=1.0)
    chain = blank_chain(rows, prior, n_components, rng)
    return rows, prior, chain, rng


def solve(x, y, precisions, slab):
    covariance = np.linalg.inv((x.T * precisions) @ x + np.eye(x.shape[1]) / slab)
    return covariance @ (x.T * precisions) @ y, covariance


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.lists(st.integers(0, 5), min_size=1, max_size=12))
def test_tableau_stays_solved_as_columns_come_and_go(seed, toggles):
    rows, prior, chain, rng = small_problem(seed, 9, 6, 1)
    laws, tableau, _ = work_space(rows, prior, 1, 1)
    tableau.row_precision[:] = rng.uniform(size=9) * (rng.random(9) < 0.8)
    laws.sizes[0], laws.columns[0, :2] = 2, [4, 1]
    build(tableau, laws, 0, rows, chain.slab[0])
    for column in toggles:
        members = list(laws.columns[0, : laws.sizes[0]])
        if column in members:
            exclude(tableau, laws, 0, members.index(column))
        else:
            include(tableau, laws, 0, rows, column)

    size = laws.sizes[0]
    members = list(laws.columns[0, :size])
    mean, covariance = solve(rows.x[:, members], rows.y, tableau.row_precision, chain.slab[0])
    assert_allclose(laws.means[0, :size], mean, atol=1e-9)
    assert_allclose(laws.covariances[0, :size, :size], covariance, atol=1e-9)
    for column in set(range(6)) - set(members):
        x = rows.x[:, [*members, column]]
        mean, covariance = solve(x, rows.y, tableau.row_precision, chain.slab[0])
        assert_allclose(tableau.precision[column], 1 / covariance[-1, -1])
        assert_allclose(tableau.pull[column], mean[-1] / covariance[-1, -1], atol=1e-9)


def test_inclusion_probabilities_match_enumeration_with_correlated_columns():
    rows, prior, chain, rng = small_problem(1, 12, 4, 1)
    chain.variances[0] = 1.0
    supports = np.array(list(itertools.product([False, True], repeat=4)))
    odds = [
        multivariate_normal.pdf(rows.y, cov=np.eye(12) + chain.slab[0] * x @ x.T)
        * np.exp(prior.log_support[x.shape[1]])
        for x in (rows.x[:, support] for support in supports)
    ]
    laws, tableau, trace = work_space(rows, prior, 1, 1)
    for _ in range(2000):
        update_support(rows, prior, chain, laws, 0, tableau, np.empty(4), trace, rng)
    exact = odds @ supports / np.sum(odds)
    assert ((exact > 0.15) & (exact < 0.85)).any()
    assert_allclose(trace.inclusion[0] / 2000, exact, atol=0.025)


def test_labels_are_judged_by_the_other_rows_and_leave_the_laws_solved():
    rows, prior, chain, rng = small_problem(2, 15, 3, 2, n_forced=3)
    laws, tableau, trace = work_space(rows, prior, 2, 1)
    for k in range(2):
        update_support(rows, prior, chain, laws, k, tableau, np.empty(3), trace, rng)

    def law(k, without=()):
        precisions = (chain.labels == k) * TRUST[chain.widths] / chain.variances[k]
        precisions[list(without)] = 0
        return solve(rows.x, rows.y, precisions, chain.slab[0])

    densities = np.empty(2)
    for k in range(2):
        mean, covariance = law(k, without=[0])
        sds = np.sqrt(rows.x[0] @ covariance @ rows.x[0] + chain.variances[k] / TRUST[:WILD])
        shapes = norm.pdf(rows.y[0], rows.x[0] @ mean, sds)
        densities[k] = chain.weights[k] * chain.width_shares[:WILD] @ shapes
    wild = chain.width_shares[WILD] * cauchy.pdf(rows.y[0], scale=3 * prior.scale)
    before = chain.labels.copy()
    update_labels(rows, prior, chain, laws, trace, rng)

    assert_allclose(trace.membership[0], densities / (densities.sum() + wild))
    assert (chain.labels != before).any()
    for k in range(2):
        assert_allclose(laws.means[k], law(k)[0])
        assert_allclose(laws.covariances[k], law(k)[1])


def test_exact_fits_with_more_columns_than_rows_do_not_overflow():
    rng = np.random.default_rng(0)
    prior = Prior(support_prior(60, 0, np.full(24, 0.9)), 0, 1.0, 1e-18, False, 3.0)
    for _ in range(300):
        x = rng.integers(2, size=(24, 60)).astype(float)
        rows = Rows(x, x[np.arange(24), rng.integers(5, size=24)], np.ones(24))
        chain = blank_chain(rows, prior, 5, rng)
        chain.included[:], chain.variances[:] = rng.random((5, 60)) < 0.12, 1e-10
        assert np.abs(run_sweeps(rows, prior, chain, 2, rng).draws).max() < 1e4
