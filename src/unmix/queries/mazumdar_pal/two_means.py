"""The two means behind repeated replies to one query: three estimators and the choice of one.

Each reply is normal with a known sigma, about one mean or the other by the toss of a fair coin.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import as_finite, check_count, check_positive
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import kernel

Pair = tuple[float, float]

_NARROW_GAP = 15 / 32
_LEAST_BATCH = 30  # the median of smaller batches' variances runs low
_LEAST_START = 0.3  # half the gap, in sigmas: equal means are a fixed point of EM
_MAX_EM_STEPS = 1_000


def means_by_em(replies: ArrayLike, sigma: float) -> Pair:
    """Estimate the two means by EM, started from moments. Best when they are well apart.

    Parameters
    ----------
    replies : array of shape (n_replies,)
    sigma : float
        The standard deviation of the noise, above zero.

    Returns
    -------
    lower, upper : float
    """
    values, sigma = _check_batch(replies), check_positive("sigma", sigma)
    centre = float(values.mean())
    lower, upper = _em((values - centre) / sigma)
    return centre + sigma * lower, centre + sigma * upper


def means_by_moments(replies: ArrayLike, sigma: float, n_batches: int = 3) -> Pair:
    """Estimate the two means from the mean and the variance. Best when noise hides their gap.

    Parameters
    ----------
    replies : array of shape (n_replies,)
    sigma : float
    n_batches : int
        Each moment is the median over this many batches, or over as many as hold 30 replies each.

    Returns
    -------
    lower, upper : float
    """
    values, sigma = _check_batch(replies), check_positive("sigma", sigma, or_zero=True)
    n_batches = min(check_count("n_batches", n_batches), max(1, len(values) // _LEAST_BATCH))
    batches = np.array_split(values, n_batches)
    centre = float(np.median([batch.mean() for batch in batches]))
    variance = float(np.median([batch.var(ddof=1) for batch in batches]))
    half_gap = math.sqrt(max(variance - sigma**2, 0))
    return centre - half_gap, centre + half_gap


def means_by_quartiles(replies: ArrayLike) -> Pair:
    """Give the midpoint of the quartiles for both means. Enough when their gap is negligible.

    Parameters
    ----------
    replies : array of shape (n_replies,)

    Returns
    -------
    lower, upper : float
        The same number twice.
    """
    midpoint = float(np.quantile(_check_batch(replies), [0.25, 0.75]).mean())
    return midpoint, midpoint


def choose_estimator(replies: ArrayLike, sigma: float, tol: float) -> str:
    """Say which estimator suits a query, from the gap that moments find in its replies.

    Parameters
    ----------
    replies : array of shape (n_replies,)
    sigma : float
    tol : float
        The precision wanted of each mean: the paper's gamma.

    Returns
    -------
    {"em", "moments", "quartiles"}
    """
    lower, upper = means_by_moments(replies, sigma)
    if upper - lower > _NARROW_GAP * max(sigma, check_positive("tol", tol)):
        return "em"
    return "moments" if sigma > tol else "quartiles"


def estimate_means(
    replies: Floats, sigma: float, tol: float, n_batches: int
) -> tuple[float, float, float]:
    """Return both means by the estimator that suits, and the mean squared error to expect."""
    estimator = choose_estimator(replies, sigma, tol)
    if estimator == "em":
        lower, upper = means_by_em(replies, sigma)
    elif estimator == "moments":
        lower, upper = means_by_moments(replies, sigma, n_batches)
    else:
        lower, upper = means_by_quartiles(replies)
    count = len(replies)
    if estimator == "quartiles":
        return lower, upper, 2 * sigma**2 / count + max(replies.var() - sigma**2, 0)
    # Half the replies inform each mean. As the gap closes it is known only through the variance,
    # and its error grows until it levels off near sigma / count^(1/4).
    overlap = 1 / (2 * ((upper - lower) / (2 * sigma)) ** 2 + 2 / math.sqrt(count))
    return lower, upper, sigma**2 * (2 + overlap) / count


def _check_batch(replies: ArrayLike) -> Floats:
    values = as_finite("replies", replies)
    if values.ndim != 1 or len(values) < 2:
        raise InputError(f"replies must be a flat list of two or more, not shape {values.shape}.")
    return values


@kernel
def _em(replies: Floats) -> Pair:
    """Run EM on replies of mean zero, in units of sigma."""
    count, square = len(replies), 0.0
    for reply in replies:
        square += reply * reply
    upper = math.sqrt(max(square / (count - 1) - 1, _LEAST_START**2))
    lower = -upper
    for _ in range(_MAX_EM_STEPS):
        share, total = 0.0, 0.0
        for reply in replies:
            # The responsibility as a tanh, which cannot overflow.
            weight = 0.5 + 0.5 * math.tanh((upper - lower) * (reply - (upper + lower) / 2) / 2)
            share += weight
            total += weight * reply
        if not 0 < share < count:
            break
        moved = abs(total / share - upper) + abs(total / (count - share) + lower)
        lower, upper = -total / (count - share), total / share
        if moved < 1e-3 / math.sqrt(count):
            break
    return lower, upper
