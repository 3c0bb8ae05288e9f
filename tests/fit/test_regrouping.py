"""Splitting and merging, and the fits of many components or columns that rest on them."""

import itertools

import numpy as np
import pytest
from engine_input import gaussian_standard, theta_of
from gaussian_truth import joint_log_densities, planted, rows_of
from planted_mixtures import distance
from scipy import stats
from scipy.special import softmax, xlogy

import unmix
from unmix.data.observations import Observations
from unmix.engine.problem import whole_sample
from unmix.families.gaussian.merging import merge_down, split_up
from unmix.families.gaussian.model import split
from unmix.families.gaussian.regrouping import regroup
from unmix.numerics.draws import new_streams
from unmix.numerics.matching import adjusted_rand_index


def cigars(d, k, seed, reach):
    """Groups of very different sizes, spreads and directions, which defeat k-means."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(k, d, d))).Q
    variances = np.exp(1.2 * rng.normal(size=(k, 1, d)) + 0.7 * rng.normal(size=(k, 1, 1)))
    weights = 0.9 * rng.dirichlet(np.full(k, 2.0)) + 0.1 / k
    return unmix.Mixture(weights, reach * rng.normal(size=(k, d)), axes * variances @ axes.mT)


def bound(x, shares):
    """EM's lower bound on the log-likelihood, at the best parameters for these memberships."""
    total = -xlogy(shares, shares).sum()
    for own in shares.T:
        law = stats.multivariate_normal(own @ x / own.sum(), np.cov(x.T, aweights=own, bias=True))
        total += own @ (np.log(own.mean()) + law.logpdf(x))
    return total


def test_the_cheapest_merge_is_priced_by_the_fall_in_the_bound():
    x = rows_of(planted(2, 4, 3, apart=3.0), 30_000)
    fit, standard = unmix.fit(x, 4, covariance="full"), gaussian_standard(data := Observations(x))
    shares = softmax(joint_log_densities(fit, x), axis=1)
    falls = [
        bound(x, shares) - bound(x, np.c_[np.delete(shares, pair, 1), shares[:, pair].sum(1)])
        for pair in map(list, itertools.combinations(range(4), 2))
    ]
    model, (rows, weights) = standard.model(4, "VVV"), standard.pack(data)
    merged = merge_down(
        model.components, theta_of(standard, model, fit.mixture), rows.x, weights, 3
    )
    # The price leaves out the few units that the spare parameters gain by luck.
    assert merged.largest_loss == pytest.approx(min(falls), abs=5)


@pytest.mark.parametrize("code", ["VVV", "VVI"])
def test_splitting_and_merging_keep_the_mean_and_variances(code):
    truth = planted(4, 3, 0, apart=12.0)
    standard = gaussian_standard(data := Observations(rows_of(truth, 3000)))
    model, (rows, weights) = standard.model(3, code), standard.pack(data)
    theta, stream = theta_of(standard, model, truth), new_streams(np.random.default_rng(0), 1)[0]
    larger = split_up(model.components, theta, np.array([0, 2]), stream)
    before, after = unmix.Mixture(*split(theta)), unmix.Mixture(*split(larger))
    assert after.n_components == 5
    np.testing.assert_allclose(after.moments(2), before.moments(2), atol=1e-12)
    merged = merge_down(model.components._replace(n_components=5), larger, rows.x, weights, 3)
    assert distance(unmix.Mixture(*split(merged.theta)), before) < 1e-12


@pytest.mark.parametrize(("k", "is_clear"), [(3, False), (4, True), (5, False)])
def test_groups_are_clear_only_at_their_true_number(k, is_clear):
    truth = unmix.Mixture(np.full(4, 0.25), 9 * np.eye(4), np.tile(np.eye(4), (4, 1, 1)))
    standard = gaussian_standard(data := Observations(truth.sample(4000, rng=0)))
    sample = whole_sample(standard.pack(data))
    assert regroup(sample, standard.model(k, "VVV"), np.random.default_rng(0)).is_clear == is_clear


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "d", "k", "reach"), [(8000, 20, 8, 1), (16_000, 6, 25, 3)])
def test_many_unlike_groups_are_all_found(n, d, k, reach, seed):
    truth = cigars(d, k, 10 + seed, reach)
    x = truth.sample(n, seed)
    fit = unmix.fit(x, k, covariance="full")
    assert fit.status == "converged"
    assert fit.loglik > unmix.fit(x, k, covariance="full", init=truth, method="em").loglik - 1


@pytest.mark.parametrize("n", [6000, 200_000])
def test_a_far_clump_wins_a_component_from_clear_groups_if_that_is_likelier(n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 3)) + 7 * np.eye(3)[rng.integers(3, size=n)]
    x[:40] = rng.normal(size=(40, 3)) + 3000
    assert unmix.fit(x, 3, covariance="full").weights[-1] == pytest.approx(40 / n, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_an_open_choice_finds_every_unlike_group_in_many_columns(seed):
    truth = cigars(16, 6, 20 + seed, 1.2)
    fit = unmix.fit(truth.sample(20_000, seed), covariance=["diag", "full"])
    assert (fit.n_components, fit.covariance) == (6, "full")


@pytest.mark.parametrize("covariance", ["tied", "spherical", "EVV"])
def test_constrained_fits_of_clear_groups_end_as_high_as_em_from_the_truth(covariance):
    truth = planted(20, 4, 1, apart=12.0)
    x = truth.sample(5000, rng=0)
    textbook = unmix.fit(x, 4, covariance=covariance, init=truth, method="em")
    assert len(textbook.trace) < 50
    assert unmix.fit(x, 4, covariance=covariance).loglik > textbook.loglik - 0.01


def round_groups(sds, weights, d, n, seed):
    rng = np.random.default_rng(seed)
    stretches = np.exp(0.4 * rng.normal(size=(len(sds), 1, d))) * np.reshape(sds, (-1, 1, 1))
    roots = np.linalg.qr(rng.normal(size=(len(sds), d, d))).Q * stretches
    means = rng.normal(size=(len(sds), d)) * 14 / np.sqrt(2 * d)
    truth = unmix.Mixture(np.divide(weights, sum(weights)), means, roots @ roots.mT)
    return truth, *truth.sample(n, rng, return_labels=True)


@pytest.mark.parametrize("seed", range(8))
def test_a_small_group_keeps_no_rows_of_a_wide_neighbour(seed):
    truth, x, _ = round_groups([0.65, 2.2, 1, 1.5], [1, 30, 30, 30], 20, 6000, seed)
    best = unmix.fit(x, 4, covariance="full", init=truth, method="em").loglik
    assert unmix.fit(x, 4, covariance="full").loglik > best - 5


@pytest.mark.parametrize("n", [600, 6000])
def test_a_group_narrower_than_the_rounding_is_not_traded_for_a_far_worse_grouping(n):
    _, x, labels = round_groups([0.4, 1.5, 1.5], [1, 1, 1], 4, n, 1)
    fit = unmix.fit(x.round(), 3, covariance="full")
    assert adjusted_rand_index(fit.predict(x.round()), labels) > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_fixed_weights_go_to_the_groups_of_those_sizes(seed):
    truth, x, _ = round_groups(np.ones(8), 1.3 ** np.arange(8), 8, 20_000, seed)
    fit = unmix.fit(x, 8, covariance="full", fixed={"weights": truth.weights})
    assert distance(fit.mixture, truth) < 0.25


def test_threads_change_nothing(monkeypatch):
    x, fits = cigars(18, 7, 0, 1).sample(9000, rng=0), []
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("UNMIX_NUM_THREADS", threads)
        fits.append(unmix.fit(x, 7, covariance=["diag", "full"]).mixture)
    assert fits[0] == fits[1] == fits[2]
