"""How long a race goes on, and what pausing it changes."""

import numpy as np
import pytest
from engine_input import gaussian_standard
from scipy.stats import multivariate_normal, norm

import unmix
from unmix.data.observations import Observations
from unmix.engine.runs import Race
from unmix.engine.search import thorough
from unmix.families.gaussian.annealing import find_starts
from unmix.fitting.layout import whole_problem
from unmix.numerics.draws import new_streams


def set_up(x, k):
    data = Observations(x)
    standard = gaussian_standard(data)
    return standard, whole_problem(data, standard).sample, standard.model(k, "full")


def test_a_paused_race_ends_where_an_unbroken_one_does(rng):
    _, sample, model = set_up(rng.normal(size=(300, 2)), 4)
    effort = thorough(model, 300, 300)._replace(max_attempts=60)
    unbroken, paused = (
        Race(sample, model, [], effort, new_streams(np.random.default_rng(1), 2)) for _ in range(2)
    )
    paused.run(pause=100)
    assert not paused.is_over
    assert [each.loglik for each in paused.run()] == [each.loglik for each in unbroken.run()]
    assert paused.is_over


@pytest.mark.parametrize(("gap", "is_over"), [(12.0, True), (0.0, False)])
def test_only_groups_that_stand_apart_end_a_race_early(rng, gap, is_over):
    x = rng.normal(size=(3000, 3)) + gap * np.eye(3)[rng.integers(3, size=3000)]
    _, sample, model = set_up(x, 3)
    race = Race(sample, model, [], thorough(model, 3000, 3000), new_streams(rng, 1))
    race.run(pause=120)
    assert race.is_over == is_over


@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
@pytest.mark.parametrize("seed", range(8))
def test_far_too_many_components_still_give_a_fit_that_beats_one(seed):
    x = np.random.default_rng(seed).lognormal(2, 0.5, 200).round(2)
    one, many = (unmix.fit(x, k, covariance="full", outliers="keep", rng=1) for k in (1, 9))
    assert many.loglik > one.loglik


def test_annealing_finds_groups_that_differ_only_in_their_covariances(rng):
    roots = [np.linalg.qr(rng.normal(size=(12, 12)))[0] * np.geomspace(0.3, 3, 12) for _ in "ab"]
    groups = [rng.normal(size=(70, 12)) @ root.T for root in roots]
    x = np.vstack(groups)
    standard, sample, model = set_up(x, 2)
    by_label = [multivariate_normal(own.mean(0), np.cov(own.T, ddof=0)).pdf(x) for own in groups]
    starts = [standard.to_fitted(model, theta) for theta in find_starts(sample, model, rng)]
    densities = [
        sum(w * multivariate_normal(m, c).pdf(x) for w, m, c in zip(*own, strict=True))
        for own in ((each.weights, each.means, each.covariances) for each in starts)
    ]
    assert np.log(densities).sum(axis=1).max() > np.log(np.mean(by_label, axis=0)).sum() - 1


@pytest.mark.parametrize("seed", range(8))
def test_an_open_choice_finds_a_narrow_group_that_a_screening_can_miss(seed):
    rng = np.random.default_rng(seed)
    weights, means, sds = np.array([[0.3, 0.34, 0.3, 0.06], [-8, 0, 9, 0.8], [1, 2, 1.5, 0.02]])
    labels = rng.choice(4, 400, p=weights)
    x = rng.normal(means[labels], sds[labels])
    planted = 11 * np.log(400) - 2 * np.log(norm.pdf(x[:, None], means, sds) @ weights).sum()
    assert unmix.fit(x, family="gaussian", rng=seed).bic <= planted
