"""What is fitted: how many Gaussians, under which constraints.

A component's part of theta is (d + 1, d + 1): the lower triangle of its covariance, then a row of
its mean and its weight. A diagonal covariance takes one row, so that its cost is linear in d. Its
part of a summary has the matching sums, taken about that mean.
"""

import math
from typing import NamedTuple

import numpy as np

from unmix.data.scale import Scale
from unmix.engine.layout import weights_of
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import BLOCK
from unmix.numerics.packs import LANES, aligned_zeros

# Volume, shape and orientation are each the identity, equal across components, or varying.
IDENTITY, EQUAL, VARYING = 0, 1, 2
WITH_MEAN = 3  # a volume that keeps sd / mean equal across components, in one dimension

# Rows of `Gaussians.limits`.
FLOOR = 0  # the least variance that the rounding of the data allows
UNIT = 1  # the user's unit, which some structures depend on, relative to the other columns'
ZERO = 2  # where the user's zero lies
# The variance of a value within its step. Each row scores its average log-density over its cell,
# which is a lower bound on the cell's log-probability, and adds the blur to every covariance.
BLUR = 3

UNIT_FREE = ("EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVV", "VVV")
ALL = ("EII", "VII", *UNIT_FREE[:6], "EVE", "VVE", "EEV", "VEV", "EVV", "VVV")
ALIASES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}

SPARE_MATRICES = 3  # of a workspace; two more follow for each component


class Structure(NamedTuple):
    """A covariance structure, as in Celeux and Govaert (1995)."""

    volume: int
    shape: int
    orientation: int

    @classmethod
    def from_code(cls, code: str) -> "Structure":
        """Return the structure of mclust's three letters, or of "CV", a constant sd / mean."""
        if code == "CV":
            return cls(WITH_MEAN, IDENTITY, IDENTITY)
        return cls(*map("IEV".index, code))

    def n_parameters(self, k: int, d: int) -> int:
        copies = (0, 1, k, 1)
        sizes = (1, d - 1, d * (d - 1) // 2)
        return sum(copies[part] * size for part, size in zip(self, sizes, strict=True))

    def least_count(self, d: int) -> float:
        """Return the fewest rows that pin a component down, plus a half."""
        if self.orientation == VARYING or (self.orientation == EQUAL and self.shape == VARYING):
            return d + 1.5
        return 2.5 if VARYING in self else 0.5


class Gaussians(NamedTuple):
    """Gaussian or Student t components to be fitted, in standard units."""

    n_components: int
    structure: Structure
    least_count: float
    limits: Floats  # (4, d): FLOOR, UNIT, ZERO and BLUR
    edges: Floats  # of the bins, which set a floor that depends on the mean; or empty
    fixed: Floats  # like theta, with NaN where it is free; or empty
    degrees: float = math.inf  # of freedom
    holds_floor: bool = False  # of intervals or stated errors, which any width may explain

    @property
    def n_columns(self) -> int:
        return self.limits.shape[1]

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
        means, free = k * d, k
        if len(self.fixed):
            means = int(np.isnan(self.fixed[:, -1, :d]).sum())
            free = int(np.isnan(self.fixed[:, 0, 0]).sum())
        covariances = self.structure.n_parameters(free, d) if free else 0
        return means + covariances + (self.degrees < math.inf)

    def pass_cost(self, n_rows: int) -> float:
        d = self.n_columns
        pairs = d if self.structure.orientation == IDENTITY else d * d
        each_row = 0.6 + 0.1 * d + 0.025 * pairs + (self.degrees < math.inf)
        # Such an M-step has no closed form.
        is_iterated = self.structure.volume == VARYING and self.structure.shape == EQUAL
        return self.n_components * (n_rows * each_row + (150 + 2 * d * pairs) * (1 + is_iterated))

    def workspace(self) -> Workspace:
        k, rows, size = self.theta_shape
        # An odd stride keeps the packs of one column from crowding into one set of the cache.
        width = (size - 1) | 1 if rows > 2 else size - 1
        depth = max(BLOCK, rows) if self.holds_floor else BLOCK  # errors need a matrix of packs
        return Workspace(
            factors=np.zeros((k, rows, size)),
            offsets=np.zeros((2, k + 1)),
            scores=aligned_zeros(2 * k + 1, BLOCK, LANES),
            packs=aligned_zeros(2 * k + 2, depth, width, LANES),
            matrices=np.zeros((SPARE_MATRICES + 2 * k, rows, size)),
        )

    def uncorrelated(self) -> "Gaussians":
        """Return the same components with diagonal covariances."""
        diagonal = self.structure._replace(orientation=IDENTITY)
        return self._replace(structure=diagonal, least_count=diagonal.least_count(self.n_columns))

    def join(self, weights: Floats | float, means: Floats, covariances: Floats) -> Floats:
        """Return the theta with these weights, means (m, d) and covariances (m, d, d)."""
        theta = np.zeros((len(means), *self.theta_shape[1:]))
        if theta.shape[1] == 2:
            theta[:, 0, :-1] = np.einsum("jaa->ja", covariances)
        else:
            theta[:, :-1, :-1] = np.tril(covariances)
        theta[:, -1, :-1] = means
        weights_of(theta)[:] = weights
        return theta

    def convert(self, theta: Floats) -> Floats:
        return theta if theta.shape[1:] == self.theta_shape[1:] else self.join(*split(theta))


def code_of(name: str, n_columns: int) -> str:
    """Return mclust's three letters for a structure's name, or "CV"."""
    code = ALIASES.get(name.lower(), name.upper())
    return code[0] + "II" if n_columns == 1 and code != "CV" else code


def column_limits(scale: Scale, resolution: float = 0.0) -> Floats:
    """Return `Gaussians.limits`; or one for each data set, if the scale's arrays are stacked."""
    floor = (0.5 * (resolution or scale.step) / scale.spread) ** 2
    units = scale.spread / np.exp(np.log(scale.spread).mean(axis=-1, keepdims=True))
    return np.stack([floor, units, -scale.centre / scale.spread, np.zeros_like(floor)], axis=-2)


def split(theta: Floats) -> tuple[Floats, Floats, Floats]:
    """Return theta's weights, means and full covariances."""
    stored = theta[:, :-1, :-1]
    d = stored.shape[2]
    if theta.shape[1] == 2:
        covariances = np.where(np.eye(d, dtype=bool), stored, 0.0)
    else:
        covariances = np.where(np.tri(d, dtype=bool), stored, stored.swapaxes(1, 2))
    return weights_of(theta).copy(), theta[:, -1, :-1].copy(), covariances
