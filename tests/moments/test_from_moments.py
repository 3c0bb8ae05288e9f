import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted_mixtures import TWIN_F, TWIN_G, distance, random_mixture

from unmix import FitWarning, InputError, Mixture, from_moments
from unmix.mixtures.gaussian_moments import gaussian_moments

CRAB_MOMENTS = [0, 22.716599, -53.874770, 1576.533413, -9598.313922, 181943.44]


def test_both_crab_solutions_to_six_digits():
    chosen, other = from_moments(CRAB_MOMENTS)
    for found, weights, means, sds in [
        (chosen, [0.424059, 0.575941], [-3.400991, 2.504110], [4.511640, 3.109417]),
        (other, [0.532975, 0.467025], [-2.427023, 2.769751], [4.770255, 2.877261]),
    ]:
        assert distance(found, Mixture(weights, means, np.square(sds))) < 1e-6


def test_five_moments_give_both_twins_and_the_sixth_chooses():
    first, second = from_moments([0, 2.5, 1.5, 17.5, 27.5])
    assert distance(first, TWIN_F) < 1e-8
    assert distance(second, TWIN_G) < 1e-8
    assert distance(from_moments([0, 2.5, 1.5, 17.5, 27.5, 203.5])[0], TWIN_F) < 1e-8
    assert distance(from_moments([0, 2.5, 1.5, 17.5, 27.5, 211.145819])[0], TWIN_G) < 1e-8


@pytest.mark.parametrize(("k", "trials", "share"), [(2, 300, 1.0), (3, 20, 0.95)])
def test_random_mixtures_come_back_from_exact_moments(k, trials, share):
    rng = np.random.default_rng(k)
    truths = [random_mixture(k, rng) for _ in range(trials)]
    errors = [distance(from_moments(truth.moments(3 * k), k)[0], truth) for truth in truths]
    assert np.mean(np.less(errors, 1e-6)) >= share


@pytest.mark.parametrize(
    "truth",
    [
        Mixture([0.3, 0.7], [1, 1], [0.5, 3]),
        Mixture([0.5, 0.5], [0, 0], [1, 2]),
        Mixture([0.3, 0.7], [1, 1 + 1e-5], [0.5, 3]),
        Mixture([0.2, 0.8], [0, 2], [1, 1]),
        Mixture([0.5, 0.5], [-1, 1], [2, 2]),
        Mixture([0.5, 0.5], [-1, 1], [2, 2 + 1e-6]),
        Mixture([0.2, 0.8], [-2, 0.5], [1, 2.25]),
        Mixture([0.001, 0.999], [-50, 0], [1, 1]),
    ],
    ids=[
        "equal means",
        "equal means and weights",
        "nearly equal means",
        "equal variances",
        "symmetric",
        "nearly symmetric",
        "no skew",
        "rare and far",
    ],
)
def test_limiting_cases_are_exact_and_raise_no_warning(truth):
    with warnings.catch_warnings(action="error"):
        assert distance(from_moments(truth.moments(6))[0], truth) < 1e-7


@pytest.mark.parametrize(("k", "variance"), [(2, None), (3, None), (3, "shared"), (3, 4.0)])
def test_a_single_gaussian_is_named_and_repeated(k, variance):
    with pytest.warns(FitWarning, match="single Gaussian"):
        found = from_moments(Mixture([1], [3], [4]).moments(9), k, variance=variance)[0]
    assert_allclose(found.means, np.full((k, 1), 3))
    assert_allclose(found.sds, 2)


@pytest.mark.parametrize("variance", ["shared", 0.7])
@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_a_shared_variance_needs_only_2k_moments(k, variance):
    truth = Mixture(np.arange(1, k + 1) / (k * (k + 1) / 2), np.arange(k) ** 1.3 - 2, [0.7] * k)
    assert distance(from_moments(truth.moments(2 * k), k, variance=variance)[0], truth) < 1e-6


def test_impossible_moments_of_the_means_go_to_the_nearest_possible():
    # Less the known noise, these leave a negative fourth moment.
    moments = np.array([0, 1, 0.05, 2.7, 0.1])
    with pytest.warns(FitWarning, match="nearest"):
        found = from_moments(moments, 3, variance=0.95)[0]
    hermite = np.polynomial.hermite_e.herme2poly
    basis = np.array([np.pad(hermite(row), (0, 5 - r)) for r, row in enumerate(np.eye(6))])
    basis /= np.sqrt([1, 1, 2, 6, 24, 120])[:, None]
    fitted = basis @ np.r_[1, found.moments(5)]
    error = basis @ np.r_[1, moments] - fitted
    # At a projection, moving mass to any other point leads away from the target.
    others = basis @ gaussian_moments(np.linspace(-6, 6, 500), 0.95, 5)
    assert (error @ (others - fitted[:, None])).max() < 0.02 * error @ error


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_do_not_matter(scale):
    found = from_moments(TWIN_F.rescale(scale, 3 * scale).moments(6))[0]
    assert distance(found.rescale(1 / scale, -3), TWIN_F) < 1e-8


@pytest.mark.parametrize(
    ("moments", "options", "message"),
    [
        ([0, 1, 0, 3], {}, "need 5 moments"),
        ([2, 1, 0, 3, 0, 15], {}, "variance must be above zero"),
        ([0, 1, 0, 0.5, 0, 15], {}, "M4 is too small"),
        ([0, 1, 0, np.nan, 0, 15], {}, r"raw_moments\[3\]"),
        (TWIN_F.rescale(1, 1e4).moments(6), {}, "rounding has erased"),
        ([0, 1, 0, 3], {"variance": "tied"}, "'shared'"),
        ([0, 1, 0, 1], {"variance": "shared"}, "2 points or fewer"),
        ([0, 1, 0, 3], {"n_components": 500}, "limit"),
    ],
)
def test_bad_moments_are_refused_with_the_cause(moments, options, message):
    with pytest.raises(InputError, match=message):
        from_moments(moments, **options)
