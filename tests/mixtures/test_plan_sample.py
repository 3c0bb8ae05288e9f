import numpy as np
import pytest
from numpy.testing import assert_allclose
from planted_mixtures import TWIN_F, TWIN_G
from scipy import stats

from unmix import InputError, Mixture, plan_sample
from unmix.mixtures.information import unit_errors


def test_errors_invert_the_information_found_by_differences():
    x = np.linspace(-15, 15, 6001)

    def density(p):
        return p[0] * stats.norm.pdf(x, p[1], p[3]) + (1 - p[0]) * stats.norm.pdf(x, p[2], p[4])

    p = np.array([0.4, -1, 1, 0.7, 1.2])
    slopes = np.array([(density(p + step) - density(p - step)) / 2e-5 for step in 1e-5 * np.eye(5)])
    expected = np.sqrt(np.linalg.inv(slopes / density(p) @ slopes.T * (x[1] - x[0])).diagonal())
    errors = unit_errors(Mixture([0.4, 0.6], p[1:3], p[3:] ** 2))
    found = [errors["weight"][0], *errors["mean"][:, 0], *errors["sd"][:, 0]]
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("d", [1, 3])
def test_far_apart_components_need_what_labelled_data_would(d):
    covariance = 3 * np.eye(d) + 1
    mixture = Mixture([0.2, 0.8], [np.zeros(d), np.full(d, 100)], [covariance] * 2)
    z = stats.norm.ppf(0.975)
    for name, variance in [("mean", 4 / 0.2), ("sd", 4 / 0.4), ("weight", 0.2 * 0.8)]:
        plan = plan_sample(mixture, {name: 0.01})
        assert_allclose(plan.n_samples, variance * (z / 0.01) ** 2, rtol=0.01)
    assert (plan.regime, plan.status) == ("separated", "planned")
    assert f"{plan.n_samples:,} observations" in plan.summary()


def test_the_sample_grows_as_hardt_and_price_say():
    def growth(near, far):
        sizes = [plan_sample(m, {"weight": 0.01}).n_samples for m in (near, far)]
        return np.log(sizes[1] / sizes[0]) / np.log(far.covariance / near.covariance).item() * 2

    # At a fixed mixture five moments decide, and the rate is 10. It is 12 where the sixth does.
    assert_allclose(growth(TWIN_F.convolve(100), TWIN_F.convolve(400)), 10, atol=0.2)
    scales = Mixture([0.5, 0.5], [0, 0], [1, 2])
    assert_allclose(growth(scales.convolve(50), scales.convolve(200)), 12, atol=0.2)
    assert plan_sample(TWIN_F.convolve(100), 0.1).regime == "overlapping means"
    assert plan_sample(scales, 0.1).regime == "variances only"


def test_blurred_twins_are_as_hard_to_tell_apart_as_the_twelfth_power():
    x = np.linspace(-200, 200, 4001)
    roots = [np.sqrt(twin.convolve(200).pdf(x)) for twin in (TWIN_F, TWIN_G)]
    assert_allclose(np.trapezoid(np.subtract(*roots) ** 2, x) / 2 * 202.5**6, 0.01015, rtol=0.02)


def test_a_plan_too_small_for_the_bound_says_so():
    assert plan_sample(TWIN_F, {"sd": 1.0}).status == "approximate"


@pytest.mark.parametrize(
    ("mixture", "precision", "message"),
    [
        (Mixture([0.5, 0.5], [0, 0], [1, 1]), 0.1, "so alike"),
        (TWIN_F, 0, "precision"),
        (TWIN_F, 1e-200, "needs over"),
        (TWIN_F, {"variance": 1}, "'weight', 'mean', 'sd'"),
    ],
)
def test_impossible_plans_are_refused(mixture, precision, message):
    with pytest.raises(InputError, match=message):
        plan_sample(mixture, precision)
