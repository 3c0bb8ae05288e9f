"""Every family, with planted data and a likelihood that only SciPy computes.

A distribution joins the contract by being registered. A table's last column holds the values.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import unmix
from unmix.data.measurements import check_measurements, check_recording
from unmix.data.observations import Observations
from unmix.families.distributions.binomial import binomial
from unmix.families.distributions.distribution import Support
from unmix.families.registry import DISTRIBUTIONS, family_named
from unmix.families.regression.family import Regression

WEIGHTS = np.array([0.6, 0.4])
RECORDINGS = ("exact", "binned", "rounded", "censored", "truncated")


class MeasuredCase:
    """Two components of one column, from the family of this name."""

    recordings, has_open_shape = RECORDINGS, False
    variants = ("full", "tied")
    outlier_rules = ("background", "heavy")

    def __init__(self, name, support):
        self.name, self.support, self.options = name, support, {"family": name}
        low, high = support.low, support.high
        if math.isfinite(high - low):
            self.means = low + (high - low) * np.array([0.25, 0.7])
            self.sds = (high - low) * np.array([0.06, 0.08])
        elif math.isfinite(high):
            self.means, self.sds = high - np.array([40.0, 5.0]), np.array([7.0, 2.0])
        else:
            origin = low if math.isfinite(low) else 0.0
            self.means, self.sds = origin + np.array([5.0, 40.0]), np.array([2.0, 7.0])
        self.step = 2.0 if support.is_discrete else self.sds.min() / 2

    def draw(self, labels, rng):
        return self.planted(labels).rvs(len(labels), random_state=rng)[:, None].astype(float)

    def fit(self, data, count=2, **options):
        return unmix.fit(data, count, **self.options, **options)

    def predict(self, fit, table):
        return fit.predict_proba(table)

    def observe(self, data, resolution=None, censored=None, truncated=None):
        recording, _ = check_recording(resolution, censored, truncated)
        return check_measurements(data, None, recording).data

    def family(self, variant):
        return family_named(self.name, variant, 1, trials=self.options.get("trials"))


class GaussianCase(MeasuredCase):
    def planted(self, labels):
        return stats.norm(self.means[labels], self.sds[labels])

    def components(self, model, table):
        return stats.norm(model.means[:, 0], np.sqrt(model.covariances[:, 0, 0]))


class StudentCase(MeasuredCase):
    outlier_rules = ("background",)

    def planted(self, labels):
        return stats.t(8, self.means[labels], 0.7 * self.sds[labels])

    def components(self, model, table):
        return stats.t(model.degrees_of_freedom, model.locations[:, 0], model.scales.ravel() ** 0.5)


class DistributionCase(MeasuredCase):
    def __init__(self, distribution, **options):
        super().__init__(distribution.name, distribution.support)
        self.options |= options
        self.distribution, self.has_open_shape = distribution, distribution.n_shapes > 0
        self.variants = ("full", "tied") if distribution.has_spread else ("full",)
        self.outlier_rules = () if self.support.is_discrete else ("background",)

    def planted(self, labels):
        parameters = self.distribution.parameters_of(self.means, self.sds**2)
        return self.distribution.scipy(*parameters[labels].T)

    def components(self, model, table):
        return self.distribution.scipy(*model.parameters.T)


class RegressionCase:
    """Two lines in one predictor."""

    name, support = "regression", Support()
    recordings, has_open_shape = ("exact",), False
    variants = ("separate", "shared")
    outlier_rules = ("background", "heavy")

    def draw(self, labels, rng):
        x, noise = rng.normal(size=(2, len(labels)))
        return np.column_stack([x, np.where(labels, 6 + 2 * x + noise, -x + 0.5 * noise)])

    def fit(self, table, count=2, **options):
        return unmix.regress(table[:, :1], table[:, 1], count, **options)

    def predict(self, fit, table):
        return fit.predict_proba(table[:, :1], table[:, 1])

    def observe(self, table):
        return Observations(table[:, 1:], predictors=table[:, :1])

    def family(self, variant):
        return Regression(variants=(variant,))

    def components(self, model, table):
        return stats.norm(table[:, :1] @ model.coef.T + model.intercept, model.sigma)


MEASURED = [
    GaussianCase("gaussian", Support()),
    StudentCase("t", Support()),
    *map(DistributionCase, DISTRIBUTIONS.values()),
    DistributionCase(binomial(60), trials=60),
]
CASES = [*MEASURED, RegressionCase()]
# The costly paths know nothing of a distribution but its kind, so one of each kind takes them.
ONE_OF_A_KIND = ("gaussian", "gamma", "poisson", "regression")


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def planted(case, n_rows=400, seed=0):
    """Return a table of the case's two components."""
    rng = np.random.default_rng(seed)
    return case.draw(rng.choice(2, n_rows, p=WEIGHTS), rng)


def gated(case, n_rows=400, seed=0):
    """Return a table, and its rows with a covariate that has a slope of 1.5 in the log-odds."""
    rng = np.random.default_rng(seed)
    covariate = rng.normal(10, 1, n_rows)
    table = case.draw((rng.logistic(size=n_rows) < 1.5 * (covariate - 10)).astype(int), rng)
    return table, replace(case.observe(table), covariates=covariate[:, None])


def record(case, table, recording):
    """Return the data as they would have been recorded, and the options that say so."""
    if recording == "exact":
        return table, {}
    values, step = table[:, 0], case.step
    low, high = np.quantile(values, [0.1, 0.9], method="lower")
    if recording == "censored":
        return table.clip(low, high), {"censored": (low, high)}
    if recording == "truncated":
        return table[(values >= low) & (values <= high)], {"truncated": (low, high)}
    cells = np.floor(values / step)
    start = -0.5 * case.support.is_discrete  # so that no whole number lies on an edge
    if recording == "rounded":
        return (start + step * (cells + 0.5))[:, None], {"resolution": step}
    edges = start + step * np.arange(cells.min(), cells.max() + 2)
    return unmix.Bins.from_edges(edges, np.histogram(values, edges)[0]), {}


def scipy_loglik(case, model, data, log_weights=None, **options):
    """Return the log-likelihood of a fitted model, for data and options as `record` gives them."""
    own = case.components(model, data)

    def log_between(low, high):
        return np.log((own.cdf(np.c_[high]) - own.cdf(np.c_[low])) @ model.weights)

    if isinstance(data, unmix.Bins):
        occupied = data.counts > 0
        return data.counts[occupied] @ log_between(data.lower[occupied], data.upper[occupied])
    values = data[:, -1]
    if step := options.get("resolution"):
        return log_between(values - step / 2, values + step / 2).sum()

    is_discrete = case.support.is_discrete
    log_weights = np.log(model.weights) if log_weights is None else log_weights
    log_density = own.logpmf if is_discrete else own.logpdf
    logs = logsumexp(log_weights + log_density(values[:, None]), axis=1)
    if "censored" in options:
        low, high = options["censored"]
        logs[values <= low] = log_between(-np.inf, low)
        logs[values >= high] = log_between(high - is_discrete, np.inf)
    if "truncated" in options:
        low, high = options["truncated"]
        logs -= log_between(low - is_discrete, high)
    return logs.sum()
