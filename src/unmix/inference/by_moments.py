"""A moment method as an estimator."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from unmix.data.bins import Bins
from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.families.family import Signature
from unmix.families.quantities import Quantities, fisher_correlations, logit
from unmix.inference.estimator import features_of, reweigh
from unmix.mixtures.mixture import Mixture
from unmix.moments.methods import Method
from unmix.numerics.arrays import Floats
from unmix.numerics.matching import match_rows

_REPLICATES_A_BLOCK = 20


@dataclass(frozen=True)
class ByMoments:
    """The estimate of a moment method, which can only be made again on resampled data."""

    quantities: Quantities
    method: Method
    mixture: Mixture
    data: Observations
    is_stand_in: bool

    obstacle = doubt = "a moment estimate is no maximum of the likelihood"
    is_regular = False
    information_cost = math.inf

    @property
    def least_errors(self) -> Floats:
        return np.zeros(len(self.quantities.kinds))

    @property
    def replicate_cost(self) -> float:
        return 2e6 + 50.0 * self.data.values.size

    def curvature(self) -> None:
        return None

    def rivals(self) -> list[tuple[float, Floats]]:
        return []

    def replicates(self, count: int, rng: np.random.Generator) -> Iterator[tuple[int, Floats]]:
        centre = self._describe(self.mixture)
        if self.is_stand_in:
            centre = self._describe(self.method.estimate(self.data, rng).mixture)
        for done in range(0, count, _REPLICATES_A_BLOCK):
            size, block = min(_REPLICATES_A_BLOCK, count - done), []
            for _ in range(size):
                with suppress(InputError):  # counted among the replicates that were lost
                    own = self._describe(self.method.estimate(self._resample(rng), rng).mixture)
                    block.append(own - centre)
            yield size, np.reshape(block, (-1, len(centre)))

    def _resample(self, rng: np.random.Generator) -> Observations:
        data, bins = self.data, self.data.bins
        if bins is not None:
            counts, total = reweigh(bins.counts, 1, rng)[0], bins.counts.sum()
            return Observations.of_bins(Bins(bins.lower, bins.upper, counts, total), data.recording)
        return replace(data, weights=reweigh(data.frequencies, 1, rng)[0])

    def _describe(self, mixture: Mixture) -> Floats:
        parts = logit(mixture.weights), mixture.means, np.log(mixture.sds)
        values = np.column_stack([*parts, fisher_correlations(mixture.covariances)])
        return values[match_rows(self._features(self.mixture), self._features(mixture))].ravel()

    def _features(self, mixture: Mixture) -> Floats:
        typical = self.mixture.weights @ self.mixture.sds
        return features_of(Signature(mixture.means / typical, np.log(mixture.sds)), mixture.weights)
