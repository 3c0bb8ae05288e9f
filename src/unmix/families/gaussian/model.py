"""What is fitted: how many Gaussians, under which constraints.

A component's slab of theta is (d + 1, d + 1): the lower triangle of its covariance, then a row of
its mean and its weight. A diagonal covariance takes one row, so that its cost is linear in d. The
component's slab of a summary has the matching sums, taken about that mean.
"""

import math
from typing import NamedTuple

import numpy as np

from unmix.families.layout import BLOCK, Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.packs import LANES, aligned_zeros

# Volume, shape and orientation are each the identity, equal across components, or varying.
IDENTITY, EQUAL, VARYING = 0, 1, 2
WITH_MEAN = 3  # a volume that keeps sd / mean equal across components, in one dimension

# Rows of `Gaussians.columns`.
FLOOR = 0  # the least variance that the rounding of the data allows
UNIT = 1  # the user's unit, which some structures depend on, relative to the other columns'
ZERO = 2  # where the user's zero lies

SPARE_MATRICES = 3  # of a workspace; two more follow for each component


class Structure(NamedTuple):
    """A covariance structure, as in Celeux and Govaert (1995)."""

    volume: int
    shape: int
    orientation: int

    @classmethod
    def from_code(cls, code: str) -> "Structure":
        """From mclust's three letters, or "CV" for a constant coefficient of variation."""
        if code == "CV":
            return cls(WITH_MEAN, IDENTITY, IDENTITY)
        return cls(*map("IEV".index, code))

    def n_parameters(self, k: int, d: int) -> int:
        copies = (0, 1, k, 1)
        sizes = (1, d - 1, d * (d - 1) // 2)
        return sum(copies[part] * size for part, size in zip(self, sizes, strict=True))

    def least_count(self, d: int) -> float:
        """The fewest rows that pin a component down, plus a half."""
        if self.orientation == VARYING or (self.orientation == EQUAL and self.shape == VARYING):
            return d + 1.5
        return 2.5 if VARYING in self else 0.5


class Gaussians(NamedTuple):
    """A mixture of Gaussians to be fitted, in standard units."""

    n_components: int
    structure: Structure
    least_count: float
    columns: Floats  # (3, d): FLOOR, UNIT and ZERO
    edges: Floats  # of the bins, which set a floor that depends on the mean; or empty
    fixed: Floats  # like theta, with NaN where it is free; or with no slabs
    tail: float = math.inf  # degrees of freedom, for Student t components
    background: float = -math.inf  # log-density of a uniform component, if there is one
    bounded: bool = False  # hold components on the admissible side, instead of giving them up

    @property
    def n_columns(self) -> int:
        return self.columns.shape[1]

    @property
    def theta_shape(self) -> tuple[int, int, int]:
        rows = 1 if self.structure.orientation == IDENTITY else self.n_columns
        return self.n_components, rows + 1, self.n_columns + 1

    @property
    def summary_shape(self) -> tuple[int, int, int]:
        return self.n_components + 1, *self.theta_shape[1:]

    @property
    def n_parameters(self) -> int:
        k, d = self.n_components, self.n_columns
        weights = k - 1 + (self.background > -math.inf)
        covariances = self.structure.n_parameters(k, d)
        means = k * d
        if len(self.fixed):
            held = ~np.isnan(self.fixed)
            weights = max(0, weights - int(held[:, -1, d].sum()))
            means -= int(held[:, -1, :d].sum())
            free = k - int(held[:, 0, 0].sum())
            covariances = self.structure.n_parameters(free, d) if free else 0
        return weights + means + covariances + (self.tail < math.inf)

    def pass_cost(self, n_rows: int) -> float:
        """Roughly the nanoseconds of one EM pass. It sizes the search, and never reads a clock."""
        d = self.n_columns
        pairs = d if self.structure.orientation == IDENTITY else d * d
        return self.n_components * (n_rows * (0.6 + 0.1 * d + 0.025 * pairs) + 150 + 2 * d * pairs)

    def workspace(self) -> Workspace:
        k, rows, size = self.theta_shape
        # An odd stride keeps the packs of one column from crowding into one set of the cache.
        width = (size - 1) | (rows > 2)
        return Workspace(
            factors=np.zeros((k, rows, size)),
            offsets=np.zeros((2, k + 1)),
            shares=aligned_zeros(k + 2, BLOCK, LANES),
            packs=aligned_zeros(2 * k + 2, BLOCK, width, LANES),
            matrices=np.zeros((SPARE_MATRICES + 2 * k, rows, size)),
        )

    def uncorrelated(self) -> "Gaussians":
        """The same model with diagonal covariances."""
        diagonal = self.structure._replace(orientation=IDENTITY)
        return self._replace(structure=diagonal, least_count=diagonal.least_count(self.n_columns))

    def join(self, weights: Floats, means: Floats, covariances: Floats) -> Floats:
        """Build theta from shapes (m,), (m, d) and (m, d, d). Places past m are left empty."""
        theta = np.zeros(self.theta_shape)
        given = theta[: len(weights)]
        if theta.shape[1] == 2:
            given[:, 0, :-1] = np.einsum("jaa->ja", covariances)
        else:
            given[:, :-1, :-1] = np.tril(covariances)
        given[:, -1, :-1] = means
        given[:, -1, -1] = weights
        return theta

    def adopt(self, theta: Floats) -> Floats:
        """A start from a mixture of any structure, with no more components."""
        if theta.shape[1:] != self.theta_shape[1:]:
            return self.join(*split(theta))
        start = np.zeros(self.theta_shape)
        start[: len(theta)] = theta
        return start


def split(theta: Floats) -> tuple[Floats, Floats, Floats]:
    """Return theta's weights, means and full covariances."""
    stored = theta[:, :-1, :-1]
    d = stored.shape[2]
    if theta.shape[1] == 2:
        covariances = np.where(np.eye(d, dtype=bool), stored, 0.0)
    else:
        covariances = np.where(np.tri(d, dtype=bool), stored, stored.swapaxes(1, 2))
    return theta[:, -1, -1].copy(), theta[:, -1, :-1].copy(), covariances
