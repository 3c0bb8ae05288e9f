import numpy as np
from scipy import stats

from unmix.numerics.ziggurat import fill_with_normals


def test_draws_are_normal_in_the_wedges_and_far_into_the_tails():
    values = np.empty(8_000_000)
    fill_with_normals(values, np.random.default_rng(0))
    for edges in (np.linspace(-3.6, 3.6, 500), np.r_[-4.4:-3.6:0.2, 3.8:4.5:0.2]):
        edges = np.r_[-np.inf, edges, np.inf]
        expected = np.diff(stats.norm.cdf(edges)) * len(values)
        assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > 0.001
