"""Hermite polynomials, the basis in which moments are compared."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from unmix.mixtures.gaussian_moments import gaussian_moments
from unmix.moments.power_sums import factorials
from unmix.moments.standardised import Components
from unmix.numerics.arrays import Floats


def hermite_polynomials(values: Floats, order: int) -> Floats:
    """Return He_0, ..., He_order at each value, along a new first axis."""
    return gaussian_moments(values, -1.0, order)


def differentiate(table: Floats) -> Floats:
    """From values or means of He_0, He_1, ... along the first axis, return their derivatives'."""
    derivatives = np.zeros_like(table)
    derivatives[1:] = (table[:-1].T * np.arange(1, len(table))).T
    return derivatives


def plain_metric(order: int) -> Floats:
    """Return the matrix that makes He_0, ..., He_order orthonormal for a unit Gaussian."""
    return np.diag(factorials(order) ** -0.5)


def efficient_metric(components: Components, order: int) -> Floats:
    """Return the matrix that makes He_0, ..., He_order orthonormal for a mixture.

    Errors in a sample's moments are uncorrelated and equal in that basis, so least squares there
    is the efficient generalised method of moments. Quadrature and QR give it without forming the
    moments' covariance, which is too ill-conditioned to factor.
    """
    nodes, masses = hermegauss(order + 1)
    values = components.means[:, None] + np.sqrt(components.variances)[:, None] * nodes
    shares = np.outer(components.weights, masses / masses.sum())
    plain = plain_metric(order)
    table = plain @ hermite_polynomials(values.ravel(), order) * np.sqrt(shares.ravel())
    return np.linalg.pinv(np.linalg.qr(table.T).R.T, rtol=1e-14) @ plain
