import numpy as np
import pandas as pd
import pytest
from gaussian_truth import loglik, planted, rows_of, two_groups
from scipy.optimize import minimize
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score

import unmix
from unmix.families.gaussian.model import ALL
from unmix.fitting import search

FAITHFUL = pd.read_csv(unmix.example_path("faithful"))
IRIS = load_iris().data


@pytest.mark.parametrize(
    ("data", "choice", "bic"), [(FAITHFUL, ("tied", 3), 2314.32), (IRIS, ("VEV", 2), 561.73)]
)
def test_makes_mclusts_choice(data, choice, bic):
    fit = unmix.fit(data, covariance="all")
    assert (fit.covariance, fit.n_components) == choice
    assert bic - 0.05 < fit.bic < bic + 0.005
    assert fit.selection["bic"].min() == pytest.approx(fit.bic)
    chosen = fit.selection.loc[fit.selection["bic"].idxmin()]
    assert chosen["icl"] == pytest.approx(
        fit.bic - 2 * np.log(fit.predict_proba(data).max(axis=1)).sum()
    )


def test_the_chosen_structure_finds_the_wine_cultivars():
    wine = load_wine()
    fit = unmix.fit(wine.data, 3, family="gaussian")
    assert adjusted_rand_score(wine.target, fit.predict(wine.data)) > 0.9


# The number of covariance parameters for 3 components in 4 columns (Celeux and Govaert, 1995).
SIZES = dict(zip(ALL, [1, 3, 4, 6, 10, 12, 10, 12, 16, 18, 22, 24, 28, 30], strict=True))


@pytest.mark.parametrize("code", ALL)
def test_a_structure_means_what_its_letters_say(code):
    fit = unmix.fit(IRIS, 3, covariance=code)
    first, covariances = fit.covariances[0], fit.covariances
    volumes = np.linalg.det(covariances) ** 0.25
    shapes = np.linalg.eigvalsh(covariances) / volumes[:, None]
    is_diagonal = np.allclose(covariances * (1 - np.eye(4)), 0)
    letters = [
        "E" if np.allclose(volumes, volumes[0]) else "V",
        "I" if np.allclose(shapes, 1) else "E" if np.allclose(shapes, shapes[0]) else "V",
        "I"
        if is_diagonal
        else "E"
        if np.allclose(first @ covariances, covariances @ first)
        else "V",
    ]
    assert "".join(letters) == code
    assert fit.n_parameters == 14 + SIZES[code]
    assert fit.loglik == pytest.approx(loglik(fit, IRIS))


def test_a_default_range_that_ends_at_its_best_is_extended():
    x = rows_of(planted(1, 13, 0, apart=9), 2000)
    assert unmix.fit(x).n_components == 13
    assert unmix.fit(x, range(1, 5), family="gaussian").n_components == 4


@pytest.mark.parametrize("d", [1, 3])
def test_large_data_are_judged_whole(d):
    assert unmix.fit(rows_of(planted(d, 3, 2), 40_000), range(1, 6)).n_components == 3


def maximise(x, build, start):
    options = {"xatol": 1e-7, "fatol": 1e-9}
    return -minimize(
        lambda p: -loglik(build(*p), x), start, method="Nelder-Mead", options=options
    ).fun


def test_a_constant_coefficient_of_variation():
    x = unmix.Mixture([0.4, 0.6], [20, 30], [4, 9]).sample(400, rng=0)
    fit = unmix.fit(x, 2, covariance="CV")
    best = maximise(
        x,
        lambda w, a, b, c: unmix.Mixture([w, 1 - w], [a, b], [(c * a) ** 2, (c * b) ** 2]),
        [0.4, 20, 30, 0.1],
    )
    assert (fit.loglik, fit.n_parameters) == (pytest.approx(best, abs=1e-5), 4)


def test_fixed_parameters_are_held_and_the_rest_maximised():
    x = two_groups()
    fixed = {"weights": [None, 0.5], "means": [5.2, None], "sds": [None, 1.2]}
    fit = unmix.fit(x, 2, fixed=fixed)
    assert (fit.means[1, 0], fit.mixture.sds[0, 0]) == pytest.approx((5.2, 1.2))
    assert fit.weights == pytest.approx([0.5, 0.5])
    best = maximise(x, lambda mean, v: unmix.Mixture([0.5, 0.5], [mean, 5.2], [1.44, v]), [0, 1])
    assert (fit.loglik, fit.n_parameters) == (pytest.approx(best, abs=1e-5), 2)


def test_a_users_start_joins_the_search():
    poor = unmix.Mixture([0.5, 0.5], [-20, -21], [0.1, 0.1])
    fit = unmix.fit(two_groups(), 2, covariance="full", init=poor)
    assert fit.loglik == pytest.approx(-2052.51, abs=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_a_rare_third_group_is_never_explained_by_more_components(seed):
    rng = np.random.default_rng(seed)
    x = np.concatenate([rng.normal(0, 1, 1800), rng.normal(5, 1, 1200), rng.normal(11, 0.5, 12)])
    assert unmix.fit(x, rng=seed).bic <= unmix.fit(x, 3).bic + 0.01


@pytest.mark.parametrize(("k", "gap", "rows_each"), [(20, 6, 500), (30, 8, 30)])
def test_an_open_choice_resolves_many_evenly_spaced_groups(k, gap, rows_each):
    x = unmix.Mixture(np.full(k, 1 / k), gap * np.arange(k), np.ones(k)).sample(
        rows_each * k, rng=0
    )
    assert unmix.fit(x).n_components == k


def test_a_start_still_counts_once_evenly_spaced_groups_widen_the_choice(monkeypatch):
    def record(*arguments):
        candidates = build(*arguments)
        n_starts.update({each.model.n_components: len(each.starts) for each in candidates})
        return candidates

    n_starts, build = {}, search._candidates
    monkeypatch.setattr(search, "_candidates", record)
    x = unmix.Mixture(np.full(30, 1 / 30), 8 * np.arange(30), np.ones(30)).sample(900, rng=0)
    fit = unmix.fit(x, init=unmix.Mixture([0.5, 0.5], [60, 180], [900, 900]))
    assert (fit.n_components, n_starts[2]) == (30, 1)


@pytest.mark.parametrize(("k", "d"), [(12, 5), (14, 2)])
def test_more_groups_than_the_first_range_get_the_structure_that_naming_them_would(rng, k, d):
    centres = np.c_[12.0 * rng.permutation(k), rng.normal(0, 12, (k, d - 1))]
    x = centres[rng.integers(k, size=2000)] + rng.normal(size=(2000, d))
    chosen, named = (unmix.fit(x, count, family="gaussian", rng=0) for count in (None, k))
    assert (chosen.n_components, chosen.covariance) == (k, named.covariance)
    assert chosen.bic == pytest.approx(named.bic, abs=0.1)


def test_a_lean_structure_goes_on_while_a_rich_one_covers_for_missing_components():
    rng = np.random.default_rng(2)
    centres = rng.normal(0, 1.5, (25, 10))
    x = centres[rng.integers(25, size=5000)] + rng.normal(size=(5000, 10))
    assert unmix.fit(x).n_components == 25


@pytest.mark.parametrize("slope", [0.0, 0.7])
def test_a_row_of_groups_is_found_in_several_columns(rng, slope):
    places = 5.0 * rng.integers(20, size=4000)
    x = np.c_[places, slope * places, np.zeros(4000)] / np.hypot(1, slope)
    assert unmix.fit(x + rng.normal(size=x.shape)).n_components == 20


def test_components_that_only_tile_one_cloud_are_not_multiplied(rng):
    fit = unmix.fit(rng.random((20_000, 5)))
    assert fit.n_components == 1
    assert max(score.n_components for score in fit.scores) <= 18  # BIC alone goes past 25
