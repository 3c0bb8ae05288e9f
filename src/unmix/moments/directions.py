"""Directions along which a whitened mixture shows its components."""

import numpy as np

from unmix.mixtures.mixture import Mixture
from unmix.numerics.arrays import Floats

_RANDOM = 20
_CLIMBS = 12


def least_gaussian(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return up to ``count`` distinct unit rows with large k3**2 / 6 + k4**2 / 24, largest first.

    In many dimensions a random direction looks Gaussian, so the random ones are joined by the axes
    of the third and fourth moments, and all climb from there.
    """
    pulled = points.T * np.square(points).sum(axis=1)
    axes = np.linalg.eigh(pulled @ points)[1].T
    starts = [pulled.sum(axis=1), *axes[:3], *axes[-3:], *rng.normal(size=(_RANDOM, len(axes)))]
    directions = _unit(np.array(starts))
    scores, targets = _climb(points, directions)
    strides = np.ones((len(directions), 1))
    for _ in range(_CLIMBS):
        trials = _unit(directions + strides * (targets - directions))
        new_scores, new_targets = _climb(points, trials)
        better = new_scores > scores
        directions[better], targets[better] = trials[better], new_targets[better]
        scores[better] = new_scores[better]
        strides[~better] /= 2
    kept: list[Floats] = []
    for direction in directions[np.argsort(-scores)]:
        if all(abs(direction @ other) < 0.95 for other in kept):
            kept.append(direction)
    return np.array(kept[:count])


def most_separating(mixture: Mixture, rng: np.random.Generator) -> Floats:
    """Return the unit direction along which the least distinct pair of components is most so."""
    i, j = np.triu_indices(mixture.n_components, 1)
    best = np.zeros(mixture.n_features)
    pooled = np.tensordot(mixture.weights, mixture.covariances, 1)
    # Moves are drawn both among the discriminants, which part means, and freely, for variances.
    discriminants = _unit(np.linalg.solve(pooled, mixture.means.T).T)
    for reach in np.geomspace(1, 0.02, 12):
        moves = rng.normal(size=(256, len(discriminants))) @ discriminants
        trials = best + reach * _unit(np.vstack([moves, rng.normal(size=moves.shape)]))
        trials = _unit(np.vstack([trials, best]) if best.any() else trials)
        means = mixture.means @ trials.T
        variances = (trials @ mixture.covariances * trials).sum(axis=2)
        totals = variances[i] + variances[j]
        bhattacharyya = np.square(means[i] - means[j]) / (4 * totals)
        bhattacharyya += np.log(totals**2 / (4 * variances[i] * variances[j])) / 4
        best = trials[bhattacharyya.min(axis=0).argmax()]
    return best


def _climb(points: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Return each direction's score, and the direction of the score's gradient."""
    along = directions @ points.T
    squares = along * along
    skews, kurtoses = (squares * along).mean(axis=1), (squares * squares).mean(axis=1) - 3
    pulls = skews[:, None] * squares + kurtoses[:, None] / 3 * (squares - 3) * along
    return skews**2 / 6 + kurtoses**2 / 24, _unit(pulls @ points)


def _unit(rows: np.ndarray) -> Floats:
    rows = rows + 1e-150  # a row of zeros, from perfectly symmetric data, still gets a direction
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
