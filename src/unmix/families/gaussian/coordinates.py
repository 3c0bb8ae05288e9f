"""Free coordinates for Gaussians of any covariance structure.

Each covariance is F @ F.T, with F = F0 @ cayley(R) @ diag(exp(s / 2)) and F0 the estimate's. The
sum of s is the volume, the rest of s the shape, and R the orientation; a structure says which of
the three the components share. R is a rotation of the axes where the structure speaks of axes.
Elsewhere it is a shear, which stays regular when two axes are equally long.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from unmix.engine.layout import COUNT, weights_of
from unmix.families.family import Signature
from unmix.families.gaussian.model import (
    BLUR,
    EQUAL,
    IDENTITY,
    UNIT,
    VARYING,
    WITH_MEAN,
    ZERO,
    Gaussians,
    split,
)
from unmix.families.quantities import fisher_correlations
from unmix.numerics.arrays import Floats


class GaussianCoordinates:
    """`units` are the standard units, in the user's."""

    def __init__(self, model: Gaussians, theta: Floats, units: Floats) -> None:
        self.model, self.theta, self.units = model, theta, units
        self.is_free = np.isnan(model.fixed) if len(model.fixed) else np.ones(theta.shape, bool)
        self.typical_sds = np.average(_sds(theta), axis=0, weights=weights_of(theta))
        self.is_diagonal = theta.shape[1] == 2
        self.strides = _sds(theta)
        if not self.is_diagonal:
            covariances = split(theta)[2]
            self.strides = np.linalg.inv(covariances).diagonal(axis1=1, axis2=2) ** -0.5
            self.factors, self.leverage = _factorise(model, covariances)
            self.below = np.tril_indices(model.n_columns, -1)

    @cached_property
    def ties(self) -> Any:
        """From a point to every component's own shifts of the mean, s and entries of R."""
        from scipy import sparse

        (k, d), (volume, shape, orientation) = self.strides.shape, self.model.structure
        shared, own = np.ones((k, 1)), np.eye(k)[:, self.is_free[:, 0, 0]]
        owners = {IDENTITY: shared[:, :0], EQUAL: shared, VARYING: own, WITH_MEAN: shared}
        pairs = 0 if self.is_diagonal else d * (d - 1) // 2
        contrasts = np.eye(d, d - 1) - np.eye(d, d - 1, -1)
        scales = np.hstack(
            [np.kron(owners[volume], np.ones((d, 1))), np.kron(owners[shape], contrasts)]
        )
        turns = np.kron(owners[orientation], np.eye(pairs))
        means = np.eye(k * d)[:, self.is_free[:, -1, :-1].ravel()]
        return sparse.block_diag([means, scales, turns], format="csr")

    @property
    def size(self) -> int:
        return self.ties.shape[1]

    def place(self, point: Floats) -> Floats:
        shifts, scales, turns = self._untie(point)
        theta = self.theta.copy()
        theta[:, -1, :-1] += shifts * self.strides
        if self.is_diagonal:
            theta[:, 0, :-1] *= np.exp(scales)
        else:
            factors = self._move(scales, turns)[0]
            theta[:, :-1, :-1] = np.tril(factors @ factors.mT)
        if self.model.structure.volume == WITH_MEAN:
            zero = self.model.limits[ZERO, 0]
            theta[:, 0, 0] *= ((theta[:, 1, 0] - zero) / (self.theta[:, 1, 0] - zero)) ** 2
        return theta

    def slope(self, point: Floats, summary: Floats) -> tuple[Floats, Floats]:
        theta, sums = self.place(point), summary[:-1]
        # The mass includes the rows lost to truncation; under Student t it is not a count.
        counts = sums[:, -1, -1] if self.model.degrees == math.inf else sums[:, *COUNT]
        sums, columns = sums.copy(), np.arange(len(self.units))
        rows = 0 if self.is_diagonal else columns
        sums[:, rows, columns] += np.outer(counts, self.model.limits[BLUR])
        if self.is_diagonal:
            variances = theta[:, 0, :-1]
            by_mean, by_turn = sums[:, -1, :-1] / variances, np.zeros(0)
            by_scale = (sums[:, 0, :-1] / variances - counts[:, None]) / 2
        else:
            by_mean, by_scale, by_turn = self._full_slopes(point, sums, counts)
        if self.model.structure.volume == WITH_MEAN:
            by_mean = by_mean + 2 * by_scale / (theta[:, 1, :1] - self.model.limits[ZERO, 0])
        loose = np.concatenate([by_mean * self.strides, by_scale, by_turn], axis=None)
        return loose @ self.ties, counts

    def signature(self, theta: Floats) -> Signature:
        return Signature(theta[:, -1, :-1] / self.typical_sds, np.log(_sds(theta)))

    def reported(self, theta: Floats) -> Floats:
        parts = [theta[:, -1, :-1] * self.units, np.log(_sds(theta))]
        if self.model.structure.orientation != IDENTITY:
            parts.append(fisher_correlations(split(theta)[2]))
        return np.hstack(parts)

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        d, errors = len(self.units), np.zeros_like(self.reported(theta))
        (volume, shape, _), own = self.model.structure, np.maximum(counts, 1)[:, None]
        if volume != WITH_MEAN:
            errors[:, :d] = self.is_free[:, -1, :-1] * _sds(theta) * self.units / np.sqrt(own)
        sharers = (own if volume == VARYING else counts.sum()) * (
            1 if volume == shape == VARYING else d
        )
        errors[:, d : 2 * d] = self.is_free[:, 0, :1] / np.sqrt(2 * sharers)
        return errors

    def _full_slopes(self, point: Floats, sums: Floats, counts: Floats) -> tuple[Floats, ...]:
        _, scales, turns = self._untie(point)
        factors, half_turns = self._move(scales, turns)
        whiteners, eye = np.linalg.inv(factors), np.eye(scales.shape[1])
        excess = whiteners @ split(sums)[2] @ whiteners.mT - counts[:, None, None] * eye
        by_mean = (whiteners.mT @ whiteners @ sums[:, -1, :-1, None])[:, :, 0]
        stretched = excess * np.exp((scales[:, None, :] - scales[:, :, None]) / 2)
        by_cayley = np.linalg.solve((2 * half_turns - eye).mT, stretched)
        by_entry = half_turns.mT @ by_cayley @ half_turns.mT * self.leverage
        by_turn = (by_entry + by_entry.mT)[:, *self.below]
        return by_mean, excess.diagonal(axis1=1, axis2=2) / 2, by_turn

    def _untie(self, point: Floats) -> list[Floats]:
        """Return each component's own shifts of the mean, s and entries of R."""
        k, d = self.strides.shape
        loose = self.ties @ point
        return [part.reshape(k, -1) for part in np.split(loose, [k * d, 2 * k * d])]

    def _move(self, scales: Floats, turns: Floats) -> tuple[Floats, Floats]:
        """Return F, and the inverse of I - R / 2."""
        entries, eye = np.zeros_like(self.factors), np.eye(scales.shape[1])
        entries[:, *self.below] = turns
        half_turns = np.linalg.inv(eye - (entries + entries.mT) * self.leverage / 2).astype(float)
        return self.factors @ (2 * half_turns - eye) * np.exp(scales / 2)[:, None, :], half_turns


def _sds(theta: Floats) -> Floats:
    stored = theta[:, :-1, :-1]
    return np.sqrt(stored[:, 0] if theta.shape[1] == 2 else stored.diagonal(axis1=1, axis2=2))


def _factorise(model: Gaussians, covariances: Floats) -> tuple[Floats, Floats]:
    """Return F0, and what multiplies a symmetric matrix of coordinates to give R."""
    _, shape, orientation = model.structure
    below, units = np.tri(model.n_columns, k=-1), model.limits[UNIT]
    if orientation in (IDENTITY, shape):
        return np.linalg.cholesky(covariances).astype(float), below
    own = covariances * np.outer(units, units)
    # Covariances that share axes share them with any sum; an uneven one avoids ties.
    uneven = np.tensordot(1 + 0.1 * np.arange(len(own)), own, 1)
    axes = np.linalg.eigh(own if orientation == VARYING else uneven)[1]
    lengths = np.sqrt((axes.mT @ own @ axes).diagonal(axis1=1, axis2=2))[:, None, :]
    ratios = lengths / lengths.mT
    stiffness = np.maximum(ratios, ratios.mT).max(axis=0)
    return axes * lengths / units[:, None], (below - below.T) * ratios / stiffness
