"""Data with known linear laws, and the obvious way to score them."""

from types import SimpleNamespace

import numpy as np
from scipy import special, stats


def crossing_lines(first=200, noise=(0.3, 0.3)):
    """y = 1 + 2x in the first rows and 1 - 2x in the rest of 400."""
    rng = np.random.default_rng(7)
    x, errors = rng.uniform(-3, 3, 400), rng.normal(size=400)
    is_first = np.arange(400) < first
    return x, 1 + np.where(is_first, 2, -2) * x + np.where(is_first, *noise) * errors


def planted(n_rows, n_predictors, weights, sigma, seed=0):
    """Return predictors, responses, the laws' slopes and each row's law."""
    rng = np.random.default_rng(seed)
    x, coef = rng.normal(size=(n_rows, n_predictors)), rng.normal(size=(len(weights), n_predictors))
    labels = rng.choice(len(weights), n_rows, p=weights)
    return x, (x * coef[labels]).sum(axis=1) + sigma * rng.normal(size=n_rows), coef, labels


def laws_of(fit, **changes):
    """Return a fit's parameters in one namespace, with any changes."""
    names = ["weights", "coef", "intercept", "sigma", "gate_coef", "gate_intercept"]
    own = {name: getattr(fit, name) for name in [*names, "degrees_of_freedom", "background_weight"]}
    own["background_log_density"] = fit.model.mixing.background_log_density
    return SimpleNamespace(**own | changes)


def log_densities(laws, x, y, z=None):
    means = x.reshape(len(y), -1) @ laws.coef.T + laws.intercept
    noise = stats.norm if laws.degrees_of_freedom == np.inf else stats.t(laws.degrees_of_freedom)
    priors = laws.weights
    if z is not None:
        priors = special.softmax(z @ laws.gate_coef.T + laws.gate_intercept, axis=1)
    mixed = (priors * noise.pdf((y[:, None] - means) / laws.sigma) / laws.sigma).sum(axis=1)
    uniform = laws.background_weight * np.exp(laws.background_log_density)
    return np.log((1 - laws.background_weight) * mixed + uniform)
