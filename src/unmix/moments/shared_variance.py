"""Components that share one variance: take the noise out, and what is left is k point masses."""

import numpy as np

from unmix.errors import InputError
from unmix.mixtures.gaussian_moments import gaussian_moments
from unmix.moments.estimate import INEXACT, POOR_FIT, Estimate
from unmix.moments.hermite import plain_metric
from unmix.moments.standardised import Components, Standardised, hankel
from unmix.numerics.arrays import Floats

_GRID = 2001
_RANK_TOLERANCE = 1e-12


def lindsay(target: Standardised, n_components: int) -> Estimate:
    """Estimate an unknown shared variance with the means, from 2k moments (Lindsay 1989)."""
    # Spare components would make the root a multiple one, so exact moments try fewer first.
    for size in range(n_components if target.is_sample else 1, n_components + 1):
        found = lindsay_components(target, size)
        if target.is_matched(found, 2 * n_components):
            break
    if not found.is_valid():
        raise InputError(
            f"The moments are those of {n_components} points or fewer, which leaves no variance "
            f"for {n_components} components. Ask for fewer."
        )
    return Estimate(target.mixture(found.padded(n_components))).showing_only(len(found.weights))


def lindsay_components(target: Standardised, n_components: int) -> Components:
    """Take out the most noise that still leaves the moments of a distribution."""
    from scipy.optimize import brentq

    lengths = np.sqrt(np.abs(target.moments[: 2 * n_components + 1 : 2]))

    def least_eigenvalue(variance: float) -> float:
        matrix = hankel(target.deconvolved(variance), n_components + 1)
        return np.linalg.eigvalsh(matrix / np.outer(lengths, lengths))[0]

    variance = 0.0
    if least_eigenvalue(0.0) > 1e-14:
        variance = brentq(least_eigenvalue, 0.0, 1.001, xtol=1e-16, maxiter=500)
    weights, means = _point_masses(target.deconvolved(variance), n_components, lengths)
    return Components(weights, means, np.full(len(means), variance))


def wu_yang(target: Standardised, n_components: int, variance: float) -> Estimate:
    """Estimate the means under a known variance, from 2k - 1 moments (Wu and Yang 2020)."""
    noise, order = variance / target.sd**2, 2 * n_components - 1
    if noise > 1 + 4 * np.sqrt(2 / target.count):
        centred = Components(np.ones(1), np.zeros(1), np.full(1, noise)).padded(n_components)
        note = f"The variance given, {variance:g}, exceeds the data's own, {target.sd**2:g}."
        return Estimate(target.mixture(centred), status=POOR_FIT, notes=(note,))
    lengths = np.sqrt(np.abs(target.moments[:order:2]))
    weights, means = _point_masses(target.deconvolved(noise), n_components, lengths)
    low, high = target.reach
    is_inside = not target.is_sample or low <= means.min() <= means.max() <= high
    found = Components(weights, means, np.full(len(means), noise))
    is_exact = is_inside and target.mismatch(found, order) < 1e-8 * np.abs(target.moments).max()
    if not is_exact:
        weights, means = nearest_point_masses(target, noise, n_components)
        found = Components(weights, means, np.full(len(means), noise))
    estimate = Estimate(target.mixture(found.padded(n_components))).showing_only(len(means))
    if not is_exact:
        note = "No mixture with that variance has these moments, so the nearest ones were used."
        return estimate.doubting(INEXACT, note)
    return estimate


def nearest_point_masses(target: Standardised, noise: float, most: int) -> tuple[Floats, Floats]:
    """Return the masses and places, in the data's range, that come nearest in 2k - 1 moments.

    The paper projects by a semidefinite program. Its feasible set is the convex hull of the
    single points' moments, so non-negative least squares over a fine grid of points does the same.
    """
    from scipy.optimize import nnls

    order = 2 * most - 1
    metric = plain_metric(order)
    grid = np.sinh(np.linspace(np.arcsinh(target.reach[0]), np.arcsinh(target.reach[1]), _GRID))
    errors = metric @ (gaussian_moments(grid, noise - 1, order) - target.hermite(order)[:, None])
    # Errors are linear in the masses, so asking for a total of 1 only rescales the answer.
    errors[0] = 1
    lengths = np.linalg.norm(errors, axis=0)
    masses = nnls(errors / lengths, np.eye(order + 1)[0], maxiter=50 * _GRID)[0] / lengths
    held = np.flatnonzero(masses)
    masses, places = masses[held] / masses.sum(), grid[held]
    # A point between two grid nodes shows as mass on both.
    firsts = np.flatnonzero(np.diff(held, prepend=-9) > 2)
    weights = np.add.reduceat(masses, firsts)
    if len(weights) <= most:
        return weights, np.add.reduceat(masses * places, firsts) / weights
    moments = gaussian_moments(places, 0.0, order) @ masses
    return _point_masses(moments, most, np.sqrt(moments[::2]))


def _point_masses(moments: Floats, most: int, lengths: Floats) -> tuple[Floats, Floats]:
    """Return the Gauss quadrature of the moments: fewer points than ``most``, if they hold fewer.

    ``lengths`` gives the size of each power, against which a singular matrix is judged.
    """
    from scipy.linalg import eigh

    for size in range(most, 0, -1):
        scales = np.outer(lengths[:size], lengths[:size])
        gram = hankel(moments, size) / scales
        if np.linalg.eigvalsh(gram)[0] > _RANK_TOLERANCE:
            break
    places, vectors = eigh(hankel(moments[1:], size) / scales, gram)
    masses = np.maximum(np.square(gram[0] @ vectors), np.finfo(np.float64).tiny)
    return masses / masses.sum(), places
