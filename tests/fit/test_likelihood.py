"""Fits against peers, direct maximisation, published values and planted parameters."""

import numpy as np
import pandas as pd
import pytest
from gaussian_truth import (
    best_nearby_gain,
    interval_probabilities,
    joint_log_densities,
    loglik,
    planted,
    rows_of,
    two_groups,
)
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import unmix

FAITHFUL = pd.read_csv(unmix.example_path("faithful"))
# Weldon's 1,000 crabs, as tabulated by Pearson (1894).
CRABS = [1, 3, 5, 2, 7, 10, 13, 19, 20, 25, 40, 31, 60, 62, 54, 74, 84, 86, 96, 85, 75, 47, 43, 24]
CRABS += [19, 9, 5, 0, 1]


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_agrees_with_converged_scikit_learn(covariance):
    x = rows_of(planted(3, 3, 0), 600) * [1, 2, 0.5]
    fit = unmix.fit(x, 3, covariance=covariance)
    peer = GaussianMixture(
        3,
        covariance_type=covariance,
        tol=1e-11,
        max_iter=5000,
        reg_covar=0,
        n_init=3,
        random_state=0,
    ).fit(x)
    assert fit.loglik == pytest.approx(peer.score(x) * len(x), abs=1e-4)
    assert fit.bic == pytest.approx(peer.bic(x), abs=1e-3)
    np.testing.assert_allclose(fit.means, peer.means_[peer.means_[:, 0].argsort()], atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_old_faithful_reaches_the_maximum_that_peers_miss(seed):
    fit = unmix.fit(FAITHFUL, 3, covariance="full", rng=seed)
    assert (fit.loglik, fit.status) == (pytest.approx(-1114.4399, abs=1e-3), "converged")
    rival = fit.alternatives[0]
    assert rival.loglik == pytest.approx(loglik(rival, FAITHFUL.to_numpy()))
    assert rival.loglik < fit.loglik - 0.01
    labels = joint_log_densities(rival, FAITHFUL.to_numpy()).argmax(axis=1)
    assert rival.agreement == pytest.approx(adjusted_rand_score(labels, fit.predict(FAITHFUL)))
    assert "rival" in fit.summary()


def test_pearsons_crabs():
    edges = np.concatenate([[-np.inf], 0.5835 + 0.004 * np.arange(28), [np.inf]])
    fit = unmix.fit(unmix.Bins.from_edges(edges, CRABS), 2, covariance="full")
    assert fit.loglik == pytest.approx(-2952.696, abs=5e-4)
    assert fit.weights[0] == pytest.approx(0.4528, abs=1e-4)
    assert fit.loglik == pytest.approx(
        CRABS @ np.log(interval_probabilities(fit, edges[:-1], edges[1:]))
    )


def test_scores_and_memberships_are_the_obvious_ones():
    x = rows_of(planted(5, 3, 1, apart=2), 700)
    fit = unmix.fit(x, 3, covariance="full")
    x[::5, 1] = x[::7, 3] = np.nan
    joint = joint_log_densities(fit, x)
    np.testing.assert_allclose(fit.score_samples(x), logsumexp(joint, axis=1))
    np.testing.assert_allclose(fit.predict_proba(x), softmax(joint, axis=1), atol=1e-12)
    np.testing.assert_array_equal(fit.predict(np.asfortranarray(x)), joint.argmax(axis=1))


def test_new_rows_are_matched_by_name_and_may_be_far_away():
    fit = unmix.fit(FAITHFUL, 2)
    shuffled = FAITHFUL[["waiting", "eruptions"]].assign(site="north")
    np.testing.assert_array_equal(fit.predict(shuffled), fit.predict(FAITHFUL.to_numpy()))
    assert fit.predict([2.0, 54.0]).tolist() == [0]
    assert fit.predict_proba([[1e140, 0.0]]).sum() == pytest.approx(1)
    with pytest.raises(unmix.InputError, match="no column 'eruptions'"):
        fit.predict(FAITHFUL[["waiting"]])


@pytest.mark.parametrize(("n", "d", "k"), [(200_000, 1, 3), (60_000, 2, 4), (30_000, 12, 5)])
def test_large_data_reach_the_maximum_nearest_the_truth(n, d, k):
    truth = planted(d, k, 3, apart=4)
    x = rows_of(truth, n)
    fit = unmix.fit(x, k, covariance="full")
    assert fit.loglik == pytest.approx(fit.score(x) * n)
    assert fit.loglik > unmix.fit(x, k, covariance="full", init=truth, method="em").loglik - 0.01


def test_missing_values_are_integrated_out():
    x = rows_of(planted(2, 2, 0, apart=3), 300)
    gappy = np.where(np.random.default_rng(0).random((300, 1)) < 0.3, [np.nan, 0], 0) + x
    gappy[np.flatnonzero(~np.isnan(gappy[:, 0]))[:40], 1] = np.nan
    fit = unmix.fit(gappy, 2, covariance="full")
    assert fit.loglik == pytest.approx(loglik(fit, gappy))
    assert best_nearby_gain(fit, lambda mixture: loglik(mixture, gappy)) < 1e-4
    row = gappy[np.isnan(gappy[:, 0])][0]
    grid = np.column_stack([np.linspace(-30, 30, 6001), np.full(6001, row[1])])
    expected = np.average(grid[:, 0], weights=fit.mixture.pdf(grid))
    np.testing.assert_allclose(fit.impute(row[None]), [[expected, row[1]]])


def test_student_components_find_their_tails():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.standard_t(3, 1500), 12 + 2 * rng.standard_t(3, 1500)])
    fit = unmix.fit(x, 2, covariance="full", outliers="heavy")
    tail = fit.degrees_of_freedom
    assert (tail, fit.set_aside.size) == (pytest.approx(3, abs=0.5), 0)
    assert fit.loglik == pytest.approx(loglik(fit, x, tail=tail))
    assert best_nearby_gain(fit, lambda mixture: loglik(mixture, x, tail=tail)) < 1e-4
    assert stats.ks_2samp(fit.sample(3000, rng=0), x).pvalue > 0.01


def test_a_background_takes_the_clutter():
    clutter = np.random.default_rng(1).uniform(-40, 40, 250)
    x = np.concatenate([two_groups(), clutter])
    fit = unmix.fit(x, 2, covariance="full", outliers="background")
    share = fit.background_weight
    assert share == pytest.approx(0.2, abs=0.02)
    np.testing.assert_allclose(fit.mixture.sds[:, 0], [1.01, 0.93], atol=0.05)
    assert fit.loglik == pytest.approx(
        np.log((1 - share) * fit.mixture.pdf(x) + share / np.ptp(x)).sum()
    )
    assert fit.predict([0, 5, 30]).tolist() == [0, 1, -1]


def test_textbook_em_takes_scikit_learns_steps():
    x, start = two_groups()[:, None], unmix.Mixture([0.5, 0.5], [1.0, 2.0], [4.0, 4.0])
    fit = unmix.fit(x, 2, method="em", init=start)
    given = {"weights_init": start.weights, "means_init": start.means}
    peer = GaussianMixture(
        2, tol=0, max_iter=5, reg_covar=0, precisions_init=1 / start.covariances, **given
    )
    with pytest.warns(match="did not converge"):
        peer.fit(x)
    assert fit.trace[5] == pytest.approx(peer.score(x) * len(x))
    assert fit.trace[-1] == pytest.approx(-2052.51, abs=0.01)
