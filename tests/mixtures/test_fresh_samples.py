"""Every `sample` gives fresh rows, unless it is given a seed."""

from functools import partial

import numpy as np
import pytest

import unmix
from unmix.sklearn import GaussianMixture

PAIR = unmix.Mixture([0.5, 0.5], [10, 20], [1, 1])
X = PAIR.sample(200, rng=0)
NOISE = np.random.default_rng(1).normal(size=200)

SAMPLERS = {
    "mixture": lambda: partial(PAIR.sample, 50),
    "fit": lambda: partial(unmix.fit(X, 2, covariance="full").sample, 50),
    "heavy tails": lambda: partial(unmix.fit(X, 2, outliers="heavy").sample, 50),
    "gamma": lambda: partial(unmix.fit(X, 2, family="gamma").mixture.sample, 50),
    "regression": lambda: partial(unmix.regress(X, X + NOISE, 1).sample, X),
}


@pytest.mark.parametrize("kind", SAMPLERS)
def test_rows_repeat_only_with_a_seed(kind):
    sample = SAMPLERS[kind]()
    assert not np.isin(sample(), sample()).any()
    np.testing.assert_array_equal(sample(rng=3), sample(rng=3))


@pytest.mark.parametrize("random_state", [None, 3])
def test_the_estimator_samples_by_its_random_state_but_always_fits_alike(random_state):
    one, other = (GaussianMixture(2, random_state=random_state).fit(X[:, None]) for _ in range(2))
    np.testing.assert_array_equal(one.means_, other.means_)
    assert np.array_equal(one.sample(50)[0], one.sample(50)[0]) == (random_state is not None)
