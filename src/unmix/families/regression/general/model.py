"""What is fitted: how many laws, of which response, under which constraints.

A law's part of theta is one line: p slopes, the intercept, the response's shapes, a root of the
covariance of q random effects (q by q, and the same for every law), and the weight.

Its part of a summary begins with the weighted sums of products of (predictors, working residual,
1). A row of the shapes' slopes follows, then one of their curvatures, and then q rows of twice the
slope in the random effects' covariance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.families.regression.general.compiled import LAYERS, address_of, name_at
from unmix.families.regression.sharing import Sharing, count_coefficients
from unmix.mixing.components import Workspace
from unmix.numerics import matrices
from unmix.numerics.arrays import Bools, Floats
from unmix.numerics.blocks import BLOCK
from unmix.numerics.kernel import inner
from unmix.numerics.least_squares import regression_cost
from unmix.numerics.packs import LANES, aligned_zeros

SHAPE_SLOPES, SHAPE_CURVATURES, EFFECT_SLOPES = 2, 3, 4  # rows of a law's sums, after the first p
STAGE, CROSSED, WHITENED, ROOT = range(2, 6)  # layers of a workspace's packs

_RESPONSE_COST = 5.0  # nanoseconds a row, for a response that costs as much as a gamma


class Laws(NamedTuple):
    """Laws to be fitted. The predictors are in standard units; the response keeps its own."""

    n_components: int
    n_predictors: int
    n_effects: int
    address: int  # of the response's functions; 0 for exact Gaussian subjects, which need none
    cost: float  # of those
    has_subjects: bool
    visits: float  # the rows of an average subject, or 1
    is_linear: bool  # the link is the identity
    spread_power: int  # as `Response` has it
    limits: Floats  # (2, shapes): their least and greatest
    is_pooled: Bools  # (shapes,): one value serves all laws
    least_count: float  # of subjects, if there are any
    few_rows: float  # likewise; a law with fewer may not be a sliver
    has_rivals: bool  # among rival numbers of laws, it may not even be narrow
    moments: Floats  # the mean products of (predictors, 1)
    sharing: Sharing
    fixed: Floats  # like theta, with NaN where it is free
    origin: Floats  # a line: one law for all the rows, roughly
    spread: float  # the variance of the rows about that, on the link's scale
    mostly_zeros: bool
    degrees: float = math.inf  # a t's are among its shapes

    @property
    def theta_shape(self) -> tuple[int, int, int]:
        return self.n_components, 1, len(self.origin)

    @property
    def summary_shape(self) -> tuple[int, int, int]:
        p = self.n_predictors
        return self.n_components + 1, p + EFFECT_SLOPES + self.n_effects, p + 3

    @property
    def shape_places(self) -> slice:
        return slice(self.n_predictors + 1, self.n_predictors + 1 + len(self.is_pooled))

    @property
    def n_parameters(self) -> int:
        free, q = np.isnan(self.fixed[:, 0]), self.n_effects
        laws = free[:, self.shape_places].sum(axis=0)
        shapes = np.where(self.is_pooled, laws > 0, laws).sum()
        return count_coefficients(free, self.sharing) + int(shapes) + q * (q + 1) // 2

    def pass_cost(self, n_rows: int) -> float:
        size, q, n_visits = self.n_predictors + 1, self.n_effects, round(n_rows * self.visits)
        own = n_visits * _RESPONSE_COST * self.cost + 0.1 * n_rows * q * (size + q) ** 2
        return self.n_components * (regression_cost(n_visits, size) + own)

    def workspace(self) -> Workspace:
        k, size = self.n_components, self.n_predictors + 2
        has_shared_terms = self.sharing.n_own <= self.n_predictors
        return Workspace(
            factors=np.zeros((3, size, size)),  # zeros; and two for the random effects' update
            offsets=np.zeros((2, k + 1)),
            scores=aligned_zeros(k + 1 + LAYERS, BLOCK, LANES),  # then the response's block
            packs=aligned_zeros(ROOT + 1, BLOCK, size + self.n_effects, LANES),
            matrices=np.zeros((k + 1 if has_shared_terms else 1, size + 1, size + 1)),
        )

    def convert(self, theta: Floats) -> Floats:
        return theta

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has its own address for the response."""
        return _rebuild, (self.address and name_at(self.address), self._asdict())


def _rebuild(response: str | int, fields: dict[str, Any]) -> Laws:
    return Laws(**fields)._replace(address=address_of(response) if isinstance(response, str) else 0)


@inner
def first_effect(model: Laws) -> int:
    """Return where the root of the random effects' covariance begins in a line."""
    return model.n_predictors + 1 + len(model.is_pooled)


@inner
def noise_variance(model: Laws, line: Floats) -> float:
    """Return about the variance of a row around its own subject's law, on the link's scale."""
    if not model.spread_power:
        return model.spread
    return line[model.n_predictors + 1] ** model.spread_power


@inner
def total_variance(model: Laws, line: Floats) -> float:
    """Return that, plus what the random effects add to an average row."""
    root = line[first_effect(model) : -1]
    return noise_variance(model, line) + matrices.dot(root, root)
