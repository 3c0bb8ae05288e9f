"""What any way of estimating must offer to be given intervals, and the parameters it reports."""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from unmix.families.family import Request, Signature
from unmix.families.fitted import FittedModel
from unmix.families.quantities import POSITIVE, REAL, SHARE, Quantities, Quantity, logit
from unmix.inference.information import Curvature
from unmix.numerics.arrays import Floats

# What a difference of 1 counts for, beside one of a typical sd between locations.
_LOG_ODDS, _LOG_SPREAD = 0.1, 0.5


class Estimator(Protocol):
    """Costs are in the units of `Model.pass_cost`."""

    @property
    def quantities(self) -> Quantities: ...
    @property
    def obstacle(self) -> str: ...  # why there is no observed information, if so
    @property
    def is_regular(self) -> bool: ...  # whether it gives standard errors, if not intervals
    @property
    def doubt(self) -> str: ...  # why its intervals would mislead, its own shape aside
    @property
    def least_errors(self) -> Floats: ...  # transformed, and if every row's label were known
    @property
    def information_cost(self) -> float: ...
    @property
    def replicate_cost(self) -> float: ...

    def curvature(self) -> Curvature | None: ...

    def rivals(self) -> list[tuple[float, Floats]]:
        """Return each rival point's shortfall, and its transformed parameters less the fit's."""

    def replicates(self, count: int, rng: np.random.Generator) -> Iterator[tuple[int, Floats]]:
        """Yield by block how many were tried, and their transformed parameters less the fit's."""


def quantities_of(
    request: Request,
    model: FittedModel,
    n_samples: float,
    labels: tuple[str, ...],
    gate_labels: tuple[str, ...] = (),
) -> Quantities:
    """Return each component's weight, own parameters and log-odds; then those that all share."""
    mixing, shared = model.mixing, []
    own = [Quantity("weight", SHARE, model.weights), *model.quantities(labels, request)]
    if mixing.gate is not None:
        is_later = np.arange(model.n_components) > 0  # odds are against the first
        own.append(Quantity("gate_intercept", REAL, mixing.gate[:, -1], is_later))
        for a, label in enumerate(gate_labels):
            is_listed = is_later & (a not in request.unused_covariates)
            own.append(Quantity(f"gate_coef[{label}]", REAL, mixing.gate[:, a], is_listed))
    if mixing.has_background:
        shared.append(Quantity("background_weight", SHARE, np.array([mixing.background_weight])))
    if (degrees := model.degrees_of_freedom) < math.inf:
        shared.append(Quantity("degrees_of_freedom", POSITIVE, np.array([degrees])))
    return Quantities.of(own, shared, *model.spread_evidence(n_samples * mixing.shares, request))


def features_of(signature: Signature, weights: Floats) -> Floats:
    """Return a row for each component, by which those of two fits are told to be the same."""
    parts = [signature.locations, _LOG_ODDS * logit(weights), _LOG_SPREAD * signature.log_spreads]
    return np.column_stack(parts)


def reweigh(weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return weights by Rubin's (1981) smooth resampling, which never drops a small group whole."""
    drawn = rng.standard_gamma(weights.ravel(), (count, weights.size))
    drawn *= weights.sum() / drawn.sum(axis=1, keepdims=True)
    return drawn.reshape(count, *weights.shape)
