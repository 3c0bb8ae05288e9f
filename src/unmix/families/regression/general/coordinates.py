"""Free coordinates for laws, their shapes and their random effects."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from unmix.engine.layout import weights_of
from unmix.families.family import Signature
from unmix.families.regression.coordinates import WHOLE_WEIGHT
from unmix.families.regression.general.model import Laws, total_variance
from unmix.families.regression.general.update import write_slopes
from unmix.families.regression.sharing import tied_directions
from unmix.numerics.arrays import Floats


class LawCoordinates:
    """A positive shape moves by its logarithm, and one that has reached a limit stays there.

    The root of the random effects' covariance must be symmetric, and is kept so.
    """

    def __init__(self, model: Laws, theta: Floats, reported: Callable[[Floats], Floats]) -> None:
        self.model, self.theta, self.reported = model, theta, reported
        self.sds = np.sqrt([total_variance(model, line) for line in theta[:, 0]])
        self.is_logged = np.zeros(theta.shape[2], dtype=bool)
        self.is_logged[model.shape_places] = model.limits[0] >= 0

    @cached_property
    def ties(self) -> Any:
        """From a point to the changes in theta, flat."""
        from scipy import sparse

        model, (k, _, length) = self.model, self.theta.shape
        size, is_free = model.n_predictors + 1, np.isnan(model.fixed[:, 0])
        lines = tied_directions(model.moments, is_free[:, :size], model.sharing, self.sds)
        spaced = sparse.kron(sparse.eye(k), sparse.eye(length, size)) @ lines
        others = np.reshape([*self._shape_moves(), *self._effect_moves()], (-1, k * length))
        return sparse.hstack([spaced, sparse.csr_matrix(others.T)], format="csr")

    def _shape_moves(self) -> list[Floats]:
        model, moves, k = self.model, [], len(self.theta)
        for shape, (low, high) in enumerate(model.limits.T):
            place = model.shape_places.start + shape
            values = self.theta[:, 0, place]
            is_free = np.isnan(model.fixed[:, 0, place]) & (values > low) & (values < high)
            groups = [is_free] if model.is_pooled[shape] else np.eye(k)[is_free]
            moves += [np.outer(own, np.eye(len(self.is_logged))[place]) for own in groups]
        return [move for move in moves if move.any()]

    def _effect_moves(self) -> list[Floats]:
        q, first, moves = self.model.n_effects, self.model.shape_places.stop, []
        for a, b in zip(*np.tril_indices(q), strict=True):
            moves.append(np.zeros(self.theta[:, 0].shape))
            moves[-1][:, [first + a * q + b, first + b * q + a]] = self.sds.min() / math.sqrt(q)
        return moves

    @property
    def size(self) -> int:
        return self.ties.shape[1]

    def place(self, point: Floats) -> Floats:
        changes = (self.ties @ point).reshape(self.theta.shape)
        theta = self.theta + changes
        theta[..., self.is_logged] = self.theta[..., self.is_logged] * np.exp(
            changes[..., self.is_logged]
        )
        return theta

    def slope(self, point: Floats, summary: Floats) -> tuple[Floats, Floats]:
        theta, slopes = self.place(point), np.empty_like(self.theta)
        write_slopes(self.model, theta, summary, slopes)
        slopes[..., self.is_logged] *= theta[..., self.is_logged]
        return slopes.ravel() @ self.ties, weights_of(slopes)

    def signature(self, theta: Floats) -> Signature:
        lines = theta[:, 0, : self.model.n_predictors + 1] / self.sds.mean()
        variances = [total_variance(self.model, line) for line in theta[:, 0]]
        locations = np.column_stack([lines, WHOLE_WEIGHT * weights_of(theta)])
        return Signature(locations, np.log(variances) / 2)

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        return np.zeros((len(theta), 1))
