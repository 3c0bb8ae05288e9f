import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from unmix import InputError, Mixture

LINE = Mixture([0.6, 0.4], [1, -1], [1.5, 0.5])
PLANE = Mixture([0.3, 0.7], [[4, 0], [0, 1]], [[[1, 0.8], [0.8, 2]], [[3, -1], [-1, 1]]])


def test_flat_parameters_take_their_full_shapes_and_are_frozen():
    assert (LINE.means.shape, LINE.covariances.shape) == ((2, 1), (2, 1, 1))
    with pytest.raises(ValueError, match="read-only"):
        LINE.means[0] = 0
    assert LINE.sorted() == Mixture([0.4, 0.6], [-1, 1], [0.5, 1.5]) != LINE


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (([0.5, 0.6], [0, 1], [1, 1]), "sum to 1"),
        (([1.5, -0.5], [0, 1], [1, 1]), r"weights\[1\]"),
        (([0.5, 0.5], [0, np.nan], [1, 1]), r"means\[1\] is nan"),
        (([0.5, 0.5], [0, 1, 2], [1, 1]), "means must have shape"),
        (([0.5, 0.5], [0, 1], [1, 0]), r"covariances\[1\] is not a variance"),
        (([1], [[0, 0]], [[[1, 2], [2, 1]]]), "positive definite"),
        (([1], [[0, 0]], [[[1, 0.5], [0, 1]]]), "symmetric"),
        ((["a"], [0], [1]), "numbers"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(InputError, match=message):
        Mixture(*parameters)


def test_density_agrees_with_scipy():
    x = np.random.default_rng(0).normal(size=(50, 2)) * 3
    parts = zip(PLANE.weights, PLANE.means, PLANE.covariances, strict=True)
    expected = sum(w * stats.multivariate_normal(m, c).pdf(x) for w, m, c in parts)
    assert_allclose(PLANE.pdf(x), expected)
    assert_allclose(PLANE.pdf(x[0]), expected[0])
    assert_allclose(LINE.logpdf(1e3), np.log(0.6) + stats.norm(1, 1.5**0.5).logpdf(1e3))
    assert_array_equal(LINE.pdf([np.inf, np.nan]), [0, np.nan])


def test_cdf_integrates_the_density_and_ppf_inverts_it():
    assert_allclose(LINE.cdf(0.3), integrate.quad(LINE.pdf, -20, 0.3)[0])
    shares = np.array([0, 1e-200, 0.01, 0.5, 0.9, 1 - 1e-12, 1])
    assert_allclose(LINE.cdf(LINE.ppf(shares)), shares, rtol=1e-10)
    assert_allclose(Mixture([1], [2], [9]).ppf(0.975), stats.norm(2, 3).ppf(0.975))
    with pytest.raises(InputError, match="marginal"):
        PLANE.cdf([0, 0])


@pytest.mark.parametrize("d", [2, 24])
def test_samples_have_each_components_share_mean_and_covariance(d):
    rng = np.random.default_rng(d)
    roots = rng.normal(size=(2, d, d)) / d**0.5
    mixture = Mixture([0.3, 0.7], rng.normal(size=(2, d)), roots @ roots.mT)
    points, labels = mixture.sample(100_000, rng=0, return_labels=True)
    assert_allclose(labels[:5000].mean(), 0.7, atol=0.03)
    for label in range(2):
        assert_allclose(points[labels == label].mean(axis=0), mixture.means[label], atol=0.04)
        assert_allclose(np.cov(points[labels == label].T), mixture.covariances[label], atol=0.08)


def test_samples_follow_the_cdf_on_any_number_of_threads(monkeypatch):
    points = LINE.sample(300_000, rng=1)
    assert stats.kstest(points, LINE.cdf).pvalue > 0.001
    assert len(np.unique(points)) == len(points)
    monkeypatch.setenv("UNMIX_NUM_THREADS", "1")
    assert_array_equal(LINE.sample(300_000, rng=1), points)


def test_moments_are_the_integrals():
    expected = [integrate.quad(lambda x, r=r: x**r * LINE.pdf(x), -30, 30)[0] for r in range(1, 8)]
    assert_allclose(LINE.moments(7), expected)
    assert_allclose(PLANE.moments(2, central=True)[1], PLANE.covariance.diagonal())
    assert_allclose(PLANE.marginal(1).moments(4), PLANE.moments(4)[:, 1])


def test_convolve_is_the_convolution():
    blurred = integrate.quad(lambda t: LINE.pdf(t) * stats.norm(t, 2).pdf(0.7), -30, 30)[0]
    assert_allclose(LINE.convolve(4).pdf(0.7), blurred)
    assert_allclose(PLANE.convolve(2).covariance, PLANE.covariance + 2 * np.eye(2))
    with pytest.raises(InputError, match="variance added"):
        LINE.convolve(-0.5)


def test_sorting_scaling_and_noise_keep_the_names_of_the_columns():
    mixture = Mixture([0.5, 0.5], [[3, 1], [0, 2]], [np.eye(2)] * 2).named(["a", "b"])
    assert_array_equal(mixture.sorted().marginal("b").means, [[2], [1]])
    assert mixture.rescale(2).names == mixture.convolve(1).names == ("a", "b")
