"""What is fitted: how many linear laws, under which constraints.

A row holds p predictors and the response. A law's part of theta is one line: p slopes, the
intercept, the noise variance and the weight.

Its part of a summary has the weighted sums of products of (predictors, residual, 1). Sums of
residuals do not cancel, however small the noise.
"""

import math
from typing import NamedTuple

import numpy as np

from unmix.families.regression.sharing import Sharing, count_coefficients
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import BLOCK
from unmix.numerics.least_squares import regression_cost
from unmix.numerics.packs import LANES, aligned_zeros

VARIANCE, SHARE = -2, -1  # places in a line of theta; the share is the law's weight
HOSTED = (1, -1)  # in a law's sums: how many of its rows a wider law reaches
STAGE = 2  # the layer of a workspace's packs that rows are copied to; `add_scatter` has the rest
ORIGIN, TRIED = 0, 1  # rows of a workspace's factors: zeros, and a line that a start tries out


class Regressions(NamedTuple):
    """Linear laws to be fitted, in standard units."""

    n_components: int
    n_predictors: int
    least_count: float
    few_rows: float  # a law with fewer may not be a sliver, nor exact
    floor: float  # the least variance that the rounding of the response allows
    has_ties: bool  # rounding alone puts many rows on a flat line
    has_shared_noise: bool
    moments: Floats  # the mean products of (predictors, 1)
    fixed: Floats  # like theta, with NaN where it is free
    degrees: float  # of freedom of the noise
    has_rivals: bool  # among rival numbers of components, a small law must also beat chance
    sharing: Sharing
    mostly_zeros: bool = False  # as the indicators of many levels are, so sums skip the zeros

    @property
    def theta_shape(self) -> tuple[int, int, int]:
        return self.n_components, 1, self.n_predictors + 3

    @property
    def summary_shape(self) -> tuple[int, int, int]:
        return self.n_components + 1, self.n_predictors + 2, self.n_predictors + 3

    @property
    def n_parameters(self) -> int:
        free = np.isnan(self.fixed[:, 0])
        variances = free[:, VARIANCE].any() if self.has_shared_noise else free[:, VARIANCE].sum()
        return count_coefficients(free, self.sharing) + int(variances) + (self.degrees < math.inf)

    def pass_cost(self, n_rows: int) -> float:
        return self.n_components * regression_cost(n_rows, self.n_predictors + 1)

    def workspace(self) -> Workspace:
        k, size = self.n_components, self.n_predictors + 2
        has_shared_terms = self.sharing.n_own <= self.n_predictors
        return Workspace(
            factors=np.zeros((1, 2, size)),
            offsets=np.zeros((2, k + 1)),
            scores=aligned_zeros(3 * k + 2, BLOCK, LANES),  # then discounts, residuals and hosts
            packs=aligned_zeros(STAGE + 1, BLOCK, size, LANES),
            matrices=np.zeros((k + 1 if has_shared_terms else 2, size, size)),
        )

    def convert(self, theta: Floats) -> Floats:
        return theta
