"""Recover a one-dimensional mixture from its moments alone."""

from dataclasses import replace

from numpy.typing import ArrayLike

from unmix.data.arguments import as_finite, check_count, check_rng
from unmix.errors import InputError
from unmix.limits import MAX_MOMENT_COMPONENTS
from unmix.mixtures.mixture import Mixture
from unmix.moments.accumulator import MomentAccumulator
from unmix.moments.pearson import pearson
from unmix.moments.standardised import Standardised, standardise_raw, standardise_sums
from unmix.moments.univariate import Variance, check_variance, orders, solve_moments
from unmix.numerics.arrays import Seed
from unmix.progress import reporting


def from_moments(
    raw_moments: ArrayLike | MomentAccumulator,
    n_components: int = 2,
    *,
    variance: Variance = None,
    rng: Seed = 0,
) -> list[Mixture]:
    """Find the Gaussian mixtures that have these moments.

    Parameters
    ----------
    raw_moments : array-like or MomentAccumulator
        M1, M2, ..., where Mr is the mean of x**r. With free variances k components need 3k - 1
        moments, and one more chooses among the solutions; up to 4k - 2 are used. With a shared
        variance they need 2k, and with a known one 2k - 1.
    n_components : int
    variance : float, "shared" or None
        The variance of every component, if it is known; "shared" if it is one unknown value.
    rng : int, Generator or None
        Seeds the search that three or more free components need.

    Returns
    -------
    list of Mixture
        Best first. If fewer components explain the moments, one of them is repeated.

    Warns
    -----
    FitWarning
        If the first mixture is only the nearest one, or has a repeated or collapsed component.
    """
    k = check_count("n_components", n_components, most=MAX_MOMENT_COMPONENTS)
    variance, generator = check_variance(variance), check_rng(rng)
    target = _target(raw_moments, k, variance)
    if k == 2 and variance is None:
        estimate = pearson(target)
    else:
        with reporting(None, "Solving"):
            estimate = solve_moments(target, k, variance, generator)
    estimate.warn_of_doubts()
    return [estimate.mixture, *estimate.rivals]


def _target(source: ArrayLike | MomentAccumulator, k: int, variance: Variance) -> Standardised:
    """Standardise as many of the moments as will be used."""
    needed, used = orders(k, variance)

    def check_enough(given: int) -> None:
        if given < needed:
            raise InputError(f"{k} such components need {needed} moments, but there are {given}.")

    if isinstance(source, MomentAccumulator):
        check_enough(source.order)
        return standardise_sums(replace(source.sums, sums=source.sums.sums[: used + 1]))
    moments = as_finite("raw_moments", source)
    if moments.ndim != 1:
        raise InputError(f"raw_moments must be a flat list, not of shape {moments.shape}.")
    check_enough(len(moments))
    # Each further raw moment loses digits to centring, and 4k - 2 already settle the mixture.
    return standardise_raw(moments[: 4 * k - 2 if variance is None else needed])
