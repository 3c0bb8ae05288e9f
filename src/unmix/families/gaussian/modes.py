"""The peaks of a fitted density. There may be fewer than components, or in rare cases more."""

import math
from dataclasses import replace

import numpy as np

from unmix.mixtures.density import Density
from unmix.numerics.arrays import Floats

_AROUND_A_MEAN = np.linspace(-6, 6, 481)
_MOST_STEPS = 5000
_SETTLED, _SAME = 1e-9, 1e-2  # in the narrowest sd


def find_modes(density: Density) -> Floats:
    """Return the peaks, of shape (m, d), in order of the first column."""
    origin = density.weights @ density.means / density.weights.sum()
    density = replace(density, means=density.means - origin, background=-math.inf)
    sds = np.sqrt(density.covariances.diagonal(axis1=1, axis2=2))
    modes = _on_a_line(density, sds) if sds.shape[1] == 1 else _uphill_of_means(density, sds)
    return origin + modes[np.argsort(modes[:, 0])]


def _on_a_line(density: Density, sds: Floats) -> Floats:
    """Return every place where the slope turns from rising to falling."""
    from scipy.optimize import brentq

    def slope(x: Floats) -> Floats:
        influences = _influences(density, x[:, None]) / sds.T**2
        return (influences * (density.means.T - x[:, None])).sum(axis=1)

    grid = np.unique(density.means + sds * _AROUND_A_MEAN)
    is_rising = slope(grid) > 0
    peaks = [
        brentq(lambda x: slope(np.array([x]))[0], *grid[i : i + 2], xtol=_SETTLED * sds.min())
        for i in np.flatnonzero(is_rising[:-1] & ~is_rising[1:])
    ]
    return _distinct(np.array(peaks)[:, None], sds)


def _uphill_of_means(density: Density, sds: Floats) -> Floats:
    """Return where mean shift (Carreira-Perpinan, 2000) leads from each component's mean."""
    unit = sds.min(axis=0)
    precisions = np.linalg.inv(density.covariances / np.outer(unit, unit))
    aims = np.einsum("jab,jb->ja", precisions, density.means / unit)
    places = density.means / unit
    for _ in range(_MOST_STEPS):
        influences, before = _influences(density, places * unit), places
        places = np.linalg.solve(
            np.tensordot(influences, precisions, 1), (influences @ aims)[:, :, None]
        )[:, :, 0]
        if np.abs(places - before).max() < _SETTLED:
            break
    return _distinct(places * unit, sds)


def _influences(density: Density, x: Floats) -> Floats:
    """Return each component's weight in the slope at each row. Student t discounts far rows."""
    influences = density.memberships(x)
    for j in range(len(density.weights) if density.degrees < math.inf else 0):
        influences[:, j] /= 1 + density.alone(j).nearest(x) / density.degrees
    return influences


def _distinct(places: Floats, sds: Floats) -> Floats:
    gaps = np.abs(places[:, None] - places) / sds.min(axis=0)
    return places[~np.tril(gaps.max(axis=2) < _SAME, -1).any(axis=1)]
