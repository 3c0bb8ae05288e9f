"""From each row's mean to a sparse vector, and how far that vector may be from the truth."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.basis_pursuit import minimise_l1
from unmix.numerics.basis_pursuit_columns import Dictionary

_MISS = 0.025  # for each of two vectors


class Decoded(NamedTuple):
    """One vector from the l1 program, and what least squares makes of its main entries."""

    vector: Floats
    support: Ints
    refit: Floats  # zero off the support
    scatter: float  # bounds the refit's error on the support
    tail: float  # bounds the true vector's length off the support

    @property
    def error_bound(self) -> float:
        shrinkage = float(np.linalg.norm(self.vector - self.refit))
        return math.hypot(shrinkage + self.scatter, self.tail)


def decode_exactly(rows: Floats, values: Floats) -> tuple[Floats, float]:
    """Return the vector of least l1 norm that gives the values, and its error bound."""
    # The radius allows for an oracle that prints or computes with fewer digits than float64 has.
    for digits in (np.inf, 10, 6):
        radius = 10.0**-digits * float(np.linalg.norm(values))
        vector, _, feasible, _ = minimise_l1(Dictionary.of(rows, values), values, radius)
        support = np.flatnonzero(np.abs(vector) > radius)
        # Gaussian rows almost surely let no wrong vector fit with fewer entries than rows.
        if feasible and len(support) < len(rows):
            refit = _least_squares(rows, values, support)
            misfit = float(np.linalg.norm(rows @ refit - values))
            if misfit <= (rounding := 1e-12 * float(np.linalg.norm(values))) + 2 * radius:
                return refit, misfit + rounding
    return vector, math.inf


def decode(rows: Floats, means: Floats, noise: float, sparsity: int | None) -> Decoded:
    """Solve the l1 program for means whose root-mean-square error is ``noise``."""
    n_rows, n_features = rows.shape
    dictionary = Dictionary.of(rows, means)
    vector, _, feasible, _ = minimise_l1(dictionary, means, noise * math.sqrt(n_rows))
    if not feasible:  # the means are noisier than the model allows, and least squares says by what
        actual = np.linalg.norm(rows @ vector - means) / math.sqrt(max(n_rows - n_features, 1))
        vector = minimise_l1(dictionary, means, float(actual) * math.sqrt(n_rows)).x
    found = np.flatnonzero(vector)
    if sparsity is not None:
        largest = found[np.argsort(-np.abs(vector[found]))[:sparsity]]
        decoded = _refit(rows, means, noise, vector, largest)
        if decoded.tail == 0 and len(largest) == sparsity:
            return decoded
    # The sparsity is unknown, or does not hold. Entries too small to stand out may then be missed.
    detectable = noise * math.sqrt(2 * math.log(20 * n_features) / n_rows)
    standing_out = np.flatnonzero(np.abs(_least_squares(rows, means, found)) > detectable)
    decoded = _refit(rows, means, noise, vector, standing_out)
    return decoded._replace(tail=max(decoded.tail, detectable))


def _refit(rows: Floats, means: Floats, noise: float, vector: Floats, support: Ints) -> Decoded:
    refit = _least_squares(rows, means, support)
    spare = len(rows) - len(support)
    # Choosing the support from the same rows costs about as many degrees of freedom again.
    freedom = spare - len(support) * (len(support) < len(vector))
    if freedom < 1:
        return Decoded(vector, support, refit, math.inf, math.inf)
    # On Gaussian rows, what the support misses adds its squared length to the residual variance.
    square, tail = float(np.square(rows @ refit - means).sum()), 0.0
    if square > noise**2 * chdtri(spare, 1e-3):
        tail = math.sqrt(square / chdtri(freedom, 1 - _MISS) - noise**2)
    information = rows[:, support].T @ rows[:, support] / max(square / spare, noise**2)
    return Decoded(vector, support, refit, confidence_radius(information), tail)


def _least_squares(rows: Floats, means: Floats, support: Ints) -> Floats:
    vector = np.zeros(rows.shape[1])
    vector[support] = np.linalg.lstsq(rows[:, support], means)[0]
    return vector


def confidence_radius(information: Floats) -> float:
    """Bound the length of a normal error, by the chi-square with its mean and variance."""
    if not information.size:
        return 0.0
    precisions = np.linalg.eigvalsh(information)
    if precisions[0] <= 0:
        return math.inf
    relative = precisions[0] / precisions
    freedom = relative.sum() ** 2 / np.square(relative).sum()
    return math.sqrt(relative.sum() / precisions[0] * chdtri(freedom, _MISS) / freedom)
