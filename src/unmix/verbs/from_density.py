"""Recover a one-dimensional mixture from its density alone."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import as_finite, as_floats, check_count
from unmix.errors import InputError
from unmix.limits import MAX_MOMENT_COMPONENTS
from unmix.mixtures.mixture import Mixture
from unmix.moments.density_tails import peel_density
from unmix.numerics.arrays import Floats
from unmix.progress import reporting


def from_density(
    density: Callable[[Floats], ArrayLike],
    n_components: int = 2,
    *,
    within: tuple[float, float] | None = None,
) -> Mixture:
    """Find a mixture's components by peeling them off the tails of its density (Teicher 1961).

    Parameters
    ----------
    density : callable
        Takes an array and returns the density at each value, to full precision even far out.
        It need not integrate to 1.
    n_components : int
        Each peel costs digits, so overlapping components beyond the third are seldom found.
    within : (low, high), optional
        Where to look. By default, wherever the density does not underflow.

    Returns
    -------
    Mixture

    Warns
    -----
    FitWarning
        If the components found do not add up to the density, or are fewer than asked for.
    """
    k = check_count("n_components", n_components, most=MAX_MOMENT_COMPONENTS)
    if not callable(density):
        raise InputError("density must be a function. For a sample, use fit(method='tails').")
    bounds = None if within is None else as_finite("within", within)
    if bounds is not None and (bounds.shape != (2,) or bounds[0] >= bounds[1]):
        raise InputError(f"within must be (low, high), not {within!r}.")

    def checked(x: Floats) -> Floats:
        heights = as_floats("The density's values", density(x))
        if heights.shape != x.shape:
            raise InputError("density must return one number for each value in its argument.")
        if len(bad := np.flatnonzero(~np.isfinite(heights) | (heights < 0))):
            raise InputError(f"The density is {heights[bad[0]]:g} at {x[bad[0]]:g}.")
        return heights

    with reporting(None, "Solving"):
        estimate = peel_density(checked, k, bounds)
    estimate.warn_of_doubts()
    return estimate.mixture
