"""From a mixture fitted along one direction to the whole mixture, for whitened data.

Along the direction r, t = <r, x> is a mixture with the same weights, means <r, mu> and variances
r'Cr. Both routes here read mu and C off how that fit would change if r moved.
"""

from itertools import combinations_with_replacement

import numpy as np

from unmix.mixtures.gaussian_moments import gaussian_moments
from unmix.moments.hermite import differentiate, efficient_metric, hermite_polynomials
from unmix.moments.pearson import candidates
from unmix.moments.power_sums import power_sums
from unmix.moments.single import ORDER
from unmix.moments.standardised import Components, standardise_sums
from unmix.numerics.arrays import Floats
from unmix.numerics.threads import spans

_NUDGE = 1e-3
_CHUNK = 1 << 14


def lift_linearly(
    points: Floats, shares: Floats, direction: Floats, line: Components
) -> tuple[Floats, Floats]:
    """Return means and covariances by solving two linear systems.

    With g = Cr, Stein's identity gives, for any polynomial f and each component,

        E[x f(t)]  = mu E[f] + g E[f']
        E[xx'f(t)] = (C + mu mu') E[f] + (mu g' + g mu') E[f'] + gg' E[f''].

    The expectations on the right come from the fit along r, and those on the left from the data.
    Degree 2k - 1 would do; least squares over more polynomials is steadier.
    """
    k, d = len(line.weights), points.shape[1]
    order = 4 * k
    metric = efficient_metric(line, order)
    own = gaussian_moments(line.means, line.variances - 1, order) * line.weights
    levels, slopes, bends = (
        metric @ table for table in (own, differentiate(own), differentiate(differentiate(own)))
    )
    for_means = np.linalg.pinv(np.hstack([levels, slopes]), rtol=1e-10)
    for_squares = np.linalg.pinv(levels, rtol=1e-10)
    firsts, squares = np.zeros((order + 1, d)), np.zeros((k, d, d))
    for span in spans(len(points), _CHUNK):
        block = points[span]
        basis = metric @ hermite_polynomials(block @ direction, order) * shares[span]
        firsts += basis @ block
        squares += [block.T * factors @ block for factors in for_squares @ basis]
    means, pulls = np.split(for_means @ firsts, 2)
    cross = means[:, :, None] * pulls[:, None, :]
    squares -= np.tensordot(for_squares @ slopes, cross + cross.mT, 1)
    squares -= np.tensordot(for_squares @ bends, pulls[:, :, None] * pulls[:, None, :], 1)
    return means, squares - means[:, :, None] * means[:, None, :]


def lift_by_nearby_fits(
    points: Floats, shares: Floats, direction: Floats, line: Components
) -> tuple[Floats, Floats]:
    """Return two components' means and covariances as Kalai, Moitra and Valiant do.

    Means are linear in r and variances quadratic, so differences between fits along nearby
    directions give both. Every fit uses the same rows, whose errors then cancel.
    """
    d = points.shape[1]
    along, nudges = points @ direction, _NUDGE * np.ascontiguousarray(points.T)

    def refit(values: Floats) -> Floats:
        """Return the means and variances, as two rows, of the solution nearest to the base fit."""
        target = standardise_sums(power_sums(values, shares, ORDER))
        options = [
            np.array([weights, target.mean + target.sd * means, target.sd**2 * variances])[:, order]
            for weights, means, variances in candidates(target)
            for order in ([0, 1], [1, 0])
        ]
        return min(options, key=lambda option: np.abs(option - line).sum())[1:]

    base = refit(along)
    steps = np.array([refit(along + nudge) - base for nudge in nudges])
    covariances = np.empty((2, d, d))
    for i, j in combinations_with_replacement(range(d), 2):
        curvature = refit(along + nudges[i] + nudges[j]) - base - steps[i] - steps[j]
        covariances[:, i, j] = covariances[:, j, i] = curvature[1] / (2 * _NUDGE**2)
    return steps[:, 0].T / _NUDGE, covariances
