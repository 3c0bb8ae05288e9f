"""The Cramér-Rao bound: how precisely a sample can tell a mixture's parameters."""

import numpy as np
from numpy.polynomial.legendre import leggauss

from unmix.mixtures.mixture import Mixture
from unmix.numerics.arrays import Floats

_DRAWS = 1 << 13  # from each component, in two dimensions or more
_LEAST_SINGULAR_VALUE = 1e-13


def unit_errors(mixture: Mixture) -> dict[str, Floats]:
    """Return the least standard errors from one observation; n observations divide them by √n.

    The keys are "weight" (k,), "mean" (k, d) and "sd" (k, d), with every weight, mean and
    covariance unknown. All are infinite if the components cannot be told apart.
    """
    k, d = mixture.means.shape
    standard = mixture.rescale(1.0, -mixture.mean).rescale(mixture.covariance.diagonal() ** -0.5)
    # The information is R'R. Near a single Gaussian it is too ill-conditioned to form.
    triangle = np.empty((0, k * (1 + d + d * (d + 1) // 2)))
    for points, masses in _nodes(standard):
        scores = _scores(standard, points) * np.sqrt(masses)[:, None]
        triangle = np.linalg.qr(np.vstack([triangle, scores])).R
    _, singular_values, axes = np.linalg.svd(triangle)
    variances: Floats = np.full(len(axes), np.inf)
    if singular_values[-1] > _LEAST_SINGULAR_VALUE * singular_values[0]:
        variances = np.square(axes.T / singular_values).sum(axis=1)
    variances = variances.reshape(k, -1)
    rows, columns = np.triu_indices(d)
    shares = mixture.weights[:, None]
    # The weights were left free to change their total, which adds exactly w**2 to each variance.
    return {
        "weight": np.sqrt(np.maximum(variances[:, 0] * mixture.weights - mixture.weights**2, 0)),
        "mean": np.sqrt(variances[:, 1 : 1 + d] / shares) * mixture.sds,
        "sd": np.sqrt(variances[:, 1 + d :][:, rows == columns] / shares) * mixture.sds,
    }


def _scores(mixture: Mixture, points: Floats) -> Floats:
    """Return the log density's gradient at each point, in units that make its entries alike.

    A component's are: its log weight, its mean in sds, and the upper triangle of its covariance,
    where a diagonal step is one in log sd. All are divided by the root of its weight.
    """
    log_density = mixture.logpdf(points)
    rows, columns = np.triu_indices(mixture.n_features)
    scores = []
    parts = zip(mixture.weights, mixture.means, mixture.covariances, mixture.sds, strict=True)
    for weight, mean, covariance, sds in parts:
        own = Mixture([1.0], [mean], [covariance]).logpdf(points)
        precision = np.linalg.inv(covariance / np.outer(sds, sds))
        pulls = (points - mean) / sds @ precision
        spreads = pulls[:, rows] * pulls[:, columns] - precision[rows, columns]
        share = np.sqrt(weight) * np.exp(own - log_density)
        scores.append(share[:, None] * np.column_stack([np.ones(len(points)), pulls, spreads]))
    return np.hstack(scores)


def _nodes(mixture: Mixture) -> list[tuple[Floats, Floats]]:
    """Return batches of points and masses that integrate over the mixture."""
    if mixture.n_features == 1:
        edges = np.unique(mixture.means + mixture.sds * np.arange(-12, 13))
        nodes, masses = leggauss(8)
        halves = np.diff(edges)[:, None] / 2
        points = (edges[:-1, None] + halves * (1 + nodes)).reshape(-1, 1)
        return [(points, (halves * masses).ravel() * mixture.pdf(points))]
    from scipy.stats.qmc import MultivariateNormalQMC

    normals = MultivariateNormalQMC(np.zeros(mixture.n_features), rng=0).random(_DRAWS)
    parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    return [
        (mean + normals @ np.linalg.cholesky(covariance).T, np.full(_DRAWS, weight / _DRAWS))
        for weight, mean, covariance in parts
    ]
