"""Check a mixture's parameters and its methods' arguments, and bring them to their full shapes."""

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import as_finite, as_floats
from unmix.errors import InputError
from unmix.numerics.arrays import Floats

_WEIGHT_SLACK = 1e-3  # weights copied from a printed table miss 1 by their rounding


def check_points(x: ArrayLike, d: int) -> tuple[Floats, tuple[int, ...]]:
    """Return points as rows of d columns, and the shape of an answer with one number a point."""
    points = as_floats("x", x)
    if d == 1 and (points.ndim < 2 or points.shape[-1] != 1):
        points = points[..., None]
    if points.shape[-1:] != (d,):
        raise InputError(f"x must have {d} columns, but its shape is {points.shape}.")
    return points.reshape(-1, d), points.shape[:-1]


def check_shares(values: ArrayLike) -> Floats:
    """Return the shares at which quantiles are asked for, which may include NaN."""
    shares = as_floats("q", values)
    if (outside := shares[(shares < 0) | (shares > 1)]).size:
        raise InputError(f"q must lie between 0 and 1, not {outside[0]:g}.")
    return shares


def check_weights(values: ArrayLike) -> Floats:
    """Return shares that sum to 1, of shape (k,)."""
    weights = as_finite("weights", values)
    if weights.ndim != 1 or not weights.size:
        raise InputError(f"weights must be a flat list, not an array of shape {weights.shape}.")
    if weights.min() < 0:
        raise InputError(f"weights[{weights.argmin()}] is {weights.min():g}, which is negative.")
    total = weights.sum()
    if abs(total - 1) > _WEIGHT_SLACK + 1e-12:
        raise InputError(f"weights must sum to 1, not {total:g}. Divide them by their sum.")
    # Dividing only when it matters lets a saved mixture load bit for bit.
    return weights if abs(total - 1) < 1e-13 else weights / total


def check_means(values: ArrayLike, k: int) -> Floats:
    """Return means of shape (k, d)."""
    means = as_finite("means", values)
    if means.ndim > 2 or len(means) != k or not means.size:
        raise InputError(
            f"With {k} weights, means must have shape ({k},) or ({k}, d), not {means.shape}."
        )
    return means.reshape(k, -1)


def check_covariances(values: ArrayLike, k: int, d: int) -> tuple[Floats, Floats]:
    """Return positive definite covariances of shape (k, d, d), and their Cholesky factors."""
    covariances = as_finite("covariances", values)
    if d == 1 and covariances.shape in ((k,), (k, 1)):
        covariances = covariances.reshape(k, 1, 1)
    if covariances.shape != (k, d, d):
        flat = f" or, as variances, ({k},)" if d == 1 else ""
        raise InputError(f"covariances must have shape {(k, d, d)}{flat}, not {covariances.shape}.")
    variances = covariances.diagonal(axis1=1, axis2=2)
    sds = np.sqrt(np.abs(variances))
    if variances.min() > 0 and np.count_nonzero(covariances) == k * d:
        return covariances, sds[:, :, None] * np.eye(d)
    factors = np.empty_like(covariances)
    for component, (covariance, own) in enumerate(zip(covariances, sds, strict=True)):
        if (np.abs(covariance - covariance.T) > 1e-6 * own * own[:, None]).any():
            raise InputError(f"covariances[{component}] is not symmetric.")
        try:
            factors[component] = np.linalg.cholesky(covariance)
        except np.linalg.LinAlgError:
            wanted = "a variance above zero" if d == 1 else "positive definite"
            raise InputError(f"covariances[{component}] is not {wanted}.") from None
    return covariances, factors
