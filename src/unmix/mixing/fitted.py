"""The mixing of a fitted model in the user's units, and its translation to the engine's."""

import math
from dataclasses import dataclass, replace
from typing import Self, TypeGuard

import numpy as np

from unmix.data.observations import Observations
from unmix.engine.layout import weights_of
from unmix.engine.protocol import Model
from unmix.mixing.components import Components
from unmix.mixing.constant import ALL_FREE, FIRST_BACKGROUND, LEAST_BACKGROUND, ConstantWeights
from unmix.mixing.gate import Gate
from unmix.numerics.arrays import Floats, Ints

MixedModel = ConstantWeights | Gate


@dataclass(frozen=True)
class Mixing:
    """How likely each component is, before a row's values are known."""

    weights: Floats  # (k,) summing to 1; with a gate, their average over the fitted rows
    gate: Floats | None = None  # (k, g + 1): the slopes and the intercept of the log-odds
    background_weight: float = 0.0  # `weights` divide the rest
    background_log_density: float = -math.inf
    owners: tuple[int, ...] = ()  # with known labels, each component's; -1 for a further group

    @property
    def has_background(self) -> bool:
        return self.background_log_density > -math.inf

    @property
    def shares(self) -> Floats:
        """Each component's share of all the rows, the background's included."""
        return self.weights * (1 - self.background_weight)

    def log_weights(self, covariates: Floats | None, n_rows: int) -> Floats:
        """Return the logarithm of each row's weights, of shape (n, k), the background aside.

        Without covariates, a gate gives its average weights.
        """
        if self.gate is None or covariates is None:
            logs = np.log(np.maximum(self.weights, 1e-300))
            return np.broadcast_to(logs, (n_rows, len(logs)))
        odds = (self.gate[:, :-1] @ covariates.T + self.gate[:, -1:]).T
        return odds - log_total(odds)[:, None]

    def take(self, components: Ints) -> Self:
        """Return the mixing of these components, with log-odds against the first of them."""
        gate = None if self.gate is None else self.gate[components] - self.gate[components[0]]
        owners = self.owners and tuple(self.owners[j] for j in components)
        return replace(self, weights=self.weights[components], gate=gate, owners=owners)

    def labelled_first(self, order: Ints) -> Ints:
        """Return the components by their labels, and otherwise in this order."""
        if not self.owners:
            return order
        owners = np.array(self.owners)[order]
        return order[np.lexsort([owners, owners < 0])]


def has_plain_weights(model: Model) -> TypeGuard[ConstantWeights]:
    """Return whether every row has the same weights, so that components may change places."""
    return isinstance(model, ConstantWeights) and not len(model.owners)


def log_total(logs: Floats) -> Floats:
    """Return the logarithm of each row's sum of exponentials."""
    top = np.maximum(logs.max(axis=1), -1e308)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))


@dataclass(frozen=True)
class MixingUnits:
    """The mixing that was asked for, in standard units."""

    log_volume: float  # of one standard unit of the values, in the user's
    background: float = -math.inf  # its log-density
    fixed_weights: Floats | None = None
    gate_scale: Floats | None = None  # (2, g): the covariates' centres and spreads
    unused_covariates: tuple[int, ...] = ()
    owners: tuple[int, ...] = ()  # the labels of the leading components

    def columns(self, rows: Observations) -> Floats | None:
        """Return the columns that the mixing adds to packed rows: any labels, then any gate's."""
        covariates = self.standardise(rows.covariates)
        if not self.owners:
            return covariates
        labels = np.zeros(len(rows)) if rows.labels is None else rows.labels + 1.0
        return np.column_stack([labels] if covariates is None else [labels, covariates])

    def standardise(self, covariates: Floats | None) -> Floats | None:
        """Return a gate's covariates in standard units."""
        if self.gate_scale is None or covariates is None:
            return None
        return (covariates - self.gate_scale[0]) / self.gate_scale[1]

    def model(self, components: Components) -> MixedModel:
        owners = np.array(self.owners, dtype=np.int64)
        if self.gate_scale is None:
            fixed = ALL_FREE if self.fixed_weights is None else self.fixed_weights
            return ConstantWeights(components, fixed, self.background, owners=owners)
        line = np.full(self.gate_scale.shape[1] + 1, np.nan)
        line[list(self.unused_covariates)] = 0.0
        return Gate(components, components.theta_shape[1:], line, self.background, owners=owners)

    def to_theta(self, model: MixedModel, own: Floats, mixing: Mixing) -> Floats:
        """Return theta from the components' own part. Any mixing suits a model, as a start."""
        weights_of(own)[:] = np.maximum(mixing.weights, 1e-300)
        if model.background > -math.inf:
            share = mixing.background_weight if mixing.has_background else FIRST_BACKGROUND
            weights_of(own)[:] *= 1 - max(share, LEAST_BACKGROUND)
        theta = model.wrap(own)
        if isinstance(model, Gate) and mixing.gate is not None and self.gate_scale is not None:
            (centre, spread), slopes = self.gate_scale, mixing.gate[:, :-1]
            model.lines(theta)[:, :-1] = slopes * spread
            model.lines(theta)[:, -1] = mixing.gate[:, -1] + slopes @ centre
        return theta

    def to_mixing(self, model: MixedModel, theta: Floats) -> Mixing:
        """Return theta's mixing in the user's units."""
        total, gate = weights_of(theta).sum(), None
        if isinstance(model, Gate) and self.gate_scale is not None:
            (centre, spread), lines = self.gate_scale, model.lines(theta)
            slopes = lines[:, :-1] / spread
            gate = np.column_stack([slopes, lines[:, -1] - slopes @ centre])
        background_weight = float(1 - total) if model.background > -math.inf else 0.0
        log_density = model.background - self.log_volume
        further = [-1] * (len(theta) - len(model.owners))
        owners = (*model.owners.tolist(), *further) if len(model.owners) else ()
        return Mixing(weights_of(theta) / total, gate, background_weight, log_density, owners)
