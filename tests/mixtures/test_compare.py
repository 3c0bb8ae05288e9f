import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from planted_mixtures import TWIN_F, TWIN_G, random_mixture
from scipy import stats

from unmix import InputError, Mixture, compare
from unmix.mixtures.crossings import SignedSum, sign_changes

TWIN_CROSSINGS = [-3.812270, -2.221515, -0.836082, 0.605124, 2.311708, 4.463116]
quick = settings(derandomize=True, max_examples=60, deadline=None)


def test_the_twins_share_five_moments_and_cross_six_times():
    found = compare(TWIN_F, TWIN_G)
    assert_allclose(found.crossings, TWIN_CROSSINGS, atol=1e-6)
    assert found.first_differing_moment == 6
    x = np.linspace(-20, 20, 40_001)
    difference = TWIN_F.pdf(x) - TWIN_G.pdf(x)
    assert_allclose(np.trapezoid(found.witness(x) * difference, x), 7.645819, atol=1e-5)
    assert_allclose(found.total_variation, np.trapezoid(np.abs(difference), x) / 2, rtol=1e-6)
    assert "6, at -3.81227" in found.summary()


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_units_do_not_matter(scale, shift):
    f, g = TWIN_F.rescale(scale, shift), TWIN_G.rescale(scale, shift)
    found = compare(f, g)
    assert_allclose((found.crossings - shift) / scale, TWIN_CROSSINGS, atol=1e-5)
    assert found.first_differing_moment == 6
    x = np.linspace(-6, 6, 50) * scale + shift
    assert (found.witness(x) * (f.pdf(x) - g.pdf(x)) > 0).all()


@quick
@given(seed=st.integers(0, 10**6), sizes=st.tuples(st.integers(1, 4), st.integers(1, 4)))
def test_crossings_are_bounded_and_the_witness_has_the_sign_of_the_difference(seed, sizes):
    rng = np.random.default_rng(seed)
    f, g = (random_mixture(k, rng) for k in sizes)
    found = compare(f, g)
    assert 1 <= found.first_differing_moment <= len(found.crossings) <= 2 * sum(sizes) - 2
    x = np.sinh(np.linspace(-8, 8, 5000))
    assert (np.sign(found.witness(x)) == np.sign(f.logpdf(x) - g.logpdf(x))).all()


@quick
@given(seed=st.integers(0, 10**6), k=st.integers(2, 6))
def test_heat_never_adds_a_crossing(seed, k):
    rng = np.random.default_rng(seed)
    weights, means, variances = rng.normal(size=k), rng.normal(size=k), rng.lognormal(-2, 2, k)
    counts = [
        len(sign_changes(SignedSum(weights, means, variances + heat))[0])
        for heat in (0, 0.01, 0.3, 10)
    ]
    assert counts == sorted(counts, reverse=True)
    assert counts[0] <= 2 * k - 2


@pytest.mark.parametrize("k", range(2, 7))
def test_the_bound_is_reached(k):
    terms = SignedSum((-1.0) ** np.arange(k), np.zeros(k), 100.0 ** np.arange(k))
    assert len(sign_changes(terms)[0]) == 2 * k - 2


def test_a_pair_of_crossings_closer_than_any_grid_is_found():
    # Two equal bumps dip to just under a third Gaussian, at 0.3 and nowhere near a mean.
    needed = stats.norm.pdf(1.07) / stats.norm.pdf(0, scale=0.5)
    weights = np.array([0.5, 0.5, -needed * (1 + 1e-9)])
    terms = SignedSum(weights, np.array([-0.77, 1.37, 0.3]), np.array([1, 1, 0.25]))
    assert_allclose(sign_changes(terms)[0], [0.3, 0.3], atol=1e-4)


def test_a_crossing_where_both_densities_underflow_is_found():
    found = compare(Mixture([1], [0], [1]), Mixture([1], [1], [1.001]))
    expected = np.sort(np.roots([1 / 1.001 - 1, -2 / 1.001, 1 / 1.001 + np.log(1.001)]))
    assert_allclose(found.crossings, expected)


def test_one_density_written_two_ways_is_the_same():
    found = compare(TWIN_F, Mixture([0.2, 0.5, 0.3], [1, -1, 1], [2, 1, 2]))
    assert (len(found.crossings), found.total_variation) == (0, 0)
    assert (found.first_differing_moment, found.status) == (None, "same")


def test_only_one_dimensional_mixtures_are_compared():
    with pytest.raises(InputError, match="marginal"):
        compare(TWIN_F, Mixture([1], [[0, 0]], [np.eye(2)]))
    with pytest.raises(InputError, match="g must be a Mixture"):
        compare(TWIN_F, [1, 2])
