"""Gaussians on many series side by side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unmix.data.scale import Scale
from unmix.engine.batch import Batch, stack_packs
from unmix.families.gaussian.model import Gaussians, Structure, code_of, column_limits, split
from unmix.families.gaussian.points import Exact
from unmix.families.measured import weighted_moments
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.student import LocationScale


@dataclass(frozen=True)
class StackedGaussians:
    """See `unmix.families.measured.StackedUnits`."""

    values: Floats
    weights: Floats
    scale: Scale  # with arrays of shape (series, columns)

    def standardise(self, values: Floats) -> Floats:
        standard = (values - self.scale.centre[..., None]) / self.scale.spread[..., None]
        standard[np.isnan(standard)] = 0.0
        return standard

    @cached_property
    def standard(self) -> Floats:
        return self.standardise(self.values)

    @cached_property
    def _packed(self) -> tuple[Floats, Floats, Floats]:
        return stack_packs(self.standard.mT), stack_packs(self.weights), column_limits(self.scale)

    def batch(self, series: Ints) -> Batch:
        x, weights, limits = (each[series] for each in self._packed)
        return Batch(Exact(x[0]), x, weights, limits)

    def components(self, count: int, variant: str) -> Gaussians:
        d = self.values.shape[1]
        structure, limits = Structure.from_code(code_of(variant, d)), self._packed[2][0]
        nothing = np.empty(0), np.empty((0, 0, 0))
        return Gaussians(count, structure, structure.least_count(d), limits, *nothing)

    @property
    def log_volumes(self) -> Floats:
        return np.log(self.scale.spread).sum(axis=1)

    def parameters(self, thetas: Floats) -> dict[str, Floats]:
        means, covariances = _split(thetas)
        spread = self.scale.spread[:, None]
        return {
            "means": means * spread + self.scale.centre[:, None],
            "covariances": covariances * spread[..., None] * spread[..., None, :],
        }

    def score(self, standard: Floats, thetas: Floats) -> tuple[Floats, Floats]:
        means, covariances = _split(thetas)
        variances, axes = np.linalg.eigh(covariances)
        variances = np.maximum(variances, 1e-30)
        whiteners = axes / np.sqrt(variances)[..., None, :]
        white = np.einsum("skab,skan->skbn", whiteners, standard[:, None] - means[..., None])
        distances = np.einsum("skan,skan->skn", white, white)
        return distances, -0.5 * (distances + np.log(variances).sum(axis=2)[..., None])

    def estimate(self, standard: Floats, responsibilities: Floats) -> Floats:
        means, covariances = weighted_moments(standard, responsibilities)
        flat = (each.reshape(-1, *each.shape[2:]) for each in (means, covariances))
        thetas = self.components(1, "full").join(0.0, *flat)
        return thetas.reshape(*means.shape[:2], *thetas.shape[1:])

    def variances(self, series: Ints, thetas: Floats) -> Floats:
        return thetas[..., 0, 0] * self.scale.spread[series] ** 2

    def cdf(self, series: Ints, values: Floats, thetas: Floats) -> Floats:
        standard = (values - self.scale.centre[series]) / self.scale.spread[series]
        return LocationScale(thetas[..., 1, :1], np.sqrt(thetas[..., 0, :1])).cdf(standard[:, None])


def _split(thetas: Floats) -> tuple[Floats, Floats]:
    _, means, covariances = split(thetas.reshape(-1, *thetas.shape[2:]))
    count, d = thetas.shape[:2], thetas.shape[3] - 1
    return means.reshape(*count, d), covariances.reshape(*count, d, d)
