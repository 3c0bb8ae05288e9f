"""Questionnaires and mixed tables with known classes, and their likelihood by SciPy alone."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

WEIGHTS = np.array([0.5, 0.3, 0.2])


def answers(probabilities, classes, rng):
    """Return levels from 1, given one item's probabilities in each class."""
    bounds = np.cumsum(probabilities, axis=1)[classes, :-1]
    return 1 + (rng.random((len(classes), 1)) > bounds).sum(axis=1)


def questionnaire(n=900, n_items=9, seed=0):
    """Return items of 2 to 4 levels, in which each class favours one; and the classes."""
    rng = np.random.default_rng(seed)
    classes, items = rng.choice(3, n, p=WEIGHTS), {}
    for a in range(n_items):
        size = 2 + a % 3
        favoured = np.eye(size)[(np.arange(3) + a // 3) % size]
        items[f"q{a}"] = answers(0.65 * favoured + 0.35 / size, classes, rng)
    return pd.DataFrame(items), classes


def mixed_table(n=900, seed=0):
    """Return text, a Boolean, a count and two correlated measurements, with gaps in some."""
    rng = np.random.default_rng(seed)
    classes = rng.choice(3, n, p=WEIGHTS)
    noise = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], n)
    colours = answers(0.7 * np.eye(3) + 0.1, classes, rng) - 1
    frame = pd.DataFrame(
        {
            "length": 50 + 4 * (3 * classes + noise[:, 0]),
            "colour": np.array(["red", "blue", "green"])[colours],
            "visits": rng.poisson(np.array([1, 9, 4])[classes]).astype(float),
            "mass": 0.01 * (np.array([0, -2, 2])[classes] + noise[:, 1]),
            "smokes": rng.random(n) < np.array([0.1, 0.8, 0.5])[classes],
        }
    )
    gapped = ["length", "colour", "visits", "mass"]
    frame[gapped] = frame[gapped].mask(rng.random((n, 4)) < 0.1)
    return frame, classes


def scipy_loglik(fit, frame):
    """Return the log-likelihood of categories, the Poisson `visits` and Gaussian others."""
    joint = np.tile(np.log(fit.weights), (len(frame), 1))
    for name, table in fit.probabilities.items():
        known = frame[name].notna().to_numpy()
        places = [[*table.columns].index(level) for level in frame[name][known]]
        joint[known] += np.log(table.to_numpy().T[places])
    numbers = frame[[*fit.numeric_columns]].to_numpy(float)
    is_count = np.array([name == "visits" for name in fit.numeric_columns], dtype=bool)
    for pattern in np.unique(~np.isnan(numbers), axis=0) if numbers.size else ():
        rows, block = (np.isnan(numbers) != pattern).all(axis=1), pattern & ~is_count
        for j, (mean, covariance) in enumerate(zip(fit.means, fit.covariances, strict=True)):
            counts = stats.poisson.logpmf(numbers[rows], np.abs(mean))[:, pattern & is_count]
            joint[rows, j] += counts.sum(axis=1)
            if block.any():
                normal = stats.multivariate_normal(mean[block], covariance[block][:, block])
                joint[rows, j] += normal.logpdf(numbers[rows][:, block])
    return logsumexp(joint, axis=1).sum()
