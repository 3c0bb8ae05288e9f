"""The Gaussian family for values with stated errors. Its components are free of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unmix.advice import spell
from unmix.data.observations import OPEN, Observations, Recording
from unmix.data.scale import evenly_spaced
from unmix.engine.protocol import Chunk
from unmix.errors import InputError
from unmix.families.family import Request, pack_columns, pack_weights
from unmix.families.fitted import FittedModel, Sketch, in_pieces
from unmix.families.gaussian import noisy
from unmix.families.gaussian.coordinates import GaussianCoordinates
from unmix.families.gaussian.family import Gaussian
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.model import FLOOR, Gaussians, code_of, column_limits, split
from unmix.families.gaussian.units import GaussianUnits
from unmix.families.quantities import SPREAD, Quantity
from unmix.mixing import components as protocol
from unmix.mixing.fitted import Mixing, log_total
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.student import squared_reach
from unmix.numerics.threads import spans

# Only these keep their form when an error is added to every component.
_STRUCTURES = ("EEI", "diag", "tied", "full")
_NO_SPREAD = 1e-6  # of the least error's variance: what is left to a group of one true value
_UNKNOWN = 1e20  # the variance of a missing value's error, in standard units
_CELLS_AT_A_TIME = 1_000_000
_ERROR_QUANTILES = (np.arange(40) + 0.5) / 40


@dataclass(frozen=True, kw_only=True)
class Deconvolved(Gaussian):
    """Gaussian groups, seen through each value's own error."""

    typical_errors: tuple[float, ...]  # each column's median

    @classmethod
    def of_rows(cls, data: Observations, name: Any, covariance: Any) -> Self:
        """Return the family that ``family=`` and ``covariance=`` ask for, for rows with errors."""
        if name is not None and str(name).lower() != cls.name:
            raise InputError(f"{spell(errors=...)} needs Gaussian groups, not {name!r}.")
        d = data.values.shape[1]
        usual = _STRUCTURES if d > 1 else _STRUCTURES[2:]
        variants = Gaussian.of(usual if covariance is None else covariance, d).variants
        allowed = {code_of(own, d) for own in _STRUCTURES}
        if others := [own for own in variants if code_of(own, d) not in allowed]:
            raise InputError(
                f"With {spell(errors=...)}, covariance must be one of "
                f"{', '.join(map(repr, _STRUCTURES))}, not {others[0]!r}."
            )
        typical = np.nanmedian(_known_errors(data), axis=0)
        return cls(variants=variants, typical_errors=tuple(typical.tolist()))

    @property
    def reads_ties(self) -> bool:
        return False  # the errors bound the likelihood already

    def request(self, counts: Any, outliers: str, fixed: Any, init: Any, d: int) -> Request:
        if outliers not in ("aside", "keep"):
            raise InputError(f"{spell(errors=...)} does not go with {spell(outliers=outliers)}.")
        return super().request(counts, outliers, fixed, init, d)

    def units(self, data: Observations, request: Request) -> "DeconvolvedUnits":
        least = np.nanmin(_known_errors(data), axis=0)
        return DeconvolvedUnits(**vars(GaussianUnits.of(data, request)), least_errors=least)

    def fitted(self, mixing: Mixing, arrays: Mapping[str, Floats]) -> "FittedDeconvolved":
        return FittedDeconvolved(
            mixing=mixing,
            means=arrays["means"],
            covariances=arrays["covariances"],
            typical_errors=np.array(self.typical_errors),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedDeconvolved(FittedGaussians):
    """Rows that come without errors are grouped as if they had the typical ones."""

    typical_errors: Floats

    def with_errors(self, errors: Floats) -> FittedGaussians:
        """Return the mixture of values that all have these errors, one for each column."""
        covariances = self.covariances + np.diag(errors**2)
        return FittedGaussians(mixing=self.mixing, means=self.means, covariances=covariances)

    @property
    def as_measured(self) -> FittedGaussians:
        return self.with_errors(self.typical_errors)

    def log_densities(self, rows: Observations) -> Floats:
        distances, log_volumes = self._distances(rows)
        return -0.5 * (distances + log_volumes)

    def log_density(self, rows: Observations) -> Floats:
        if rows.errors is None:
            return super().log_density(rows)
        return in_pieces(rows, lambda piece: log_total(self._log_joint(piece)))

    def memberships(self, rows: Observations) -> Floats:
        return FittedModel.memberships(self, rows)

    def labels(self, rows: Observations) -> Ints:
        return FittedModel.labels(self, rows)

    def nearest(self, rows: Observations) -> Floats:
        return self._distances(rows)[0].min(axis=1)

    def are_beyond(self, rows: Observations, sds: float) -> Bools:
        return self.nearest(rows) > squared_reach(sds, self.means.shape[1])

    def positions(self, rows: Observations) -> Floats:
        return self.as_measured.positions(rows)

    def _distances(self, rows: Observations) -> tuple[Floats, Floats]:
        """Return squared distances and log det(2 pi covariance) in each row's known columns."""
        (n, d), k = rows.values.shape, self.n_components
        errors = self.typical_errors if rows.errors is None else rows.errors
        unit, is_known = self.as_measured.sds.max(axis=0), ~np.isnan(rows.values)
        variances = np.where(is_known, (errors / unit) ** 2, 1.0)
        covariances = self.covariances / np.outer(unit, unit)
        distances, log_volumes = np.empty((2, n, k))
        for span in spans(n, max(1, _CELLS_AT_A_TIME // (k * d * d))):
            known = is_known[span, None]
            totals = covariances * (known[..., None] & known[..., None, :])
            totals += variances[span, None, :, None] * np.eye(d)
            gaps = np.where(known, (rows.values[span, None] - self.means) / unit, 0.0)
            distances[span] = (gaps * np.linalg.solve(totals, gaps[..., None])[..., 0]).sum(axis=2)
            log_volumes[span] = np.linalg.slogdet(totals)[1]
        return distances, log_volumes + (is_known @ np.log(2 * math.pi * unit**2))[:, None]

    def simulate(
        self,
        n_rows: int,
        rows: Observations | None,
        rng: np.random.Generator,
        window: tuple[float, float] = OPEN,
    ) -> Floats:
        values = super().simulate(n_rows, rows, rng, window)
        if rows is None or rows.errors is None:
            return values
        return values + np.nan_to_num(rows.errors, posinf=0.0) * rng.standard_normal(values.shape)

    def draws_as_measured(self, draws: Mapping[str, Floats]) -> dict[str, Floats]:
        return {**draws, "sd": np.hypot(draws["sd"], self.typical_errors[0])}

    def finest_sd(self, column: int) -> float:
        return self.as_measured.finest_sd(column)

    def quantities(self, labels: tuple[str, ...], request: Request) -> list[Quantity]:
        errors = iter(self.typical_errors.tolist())
        return [
            own._replace(noise=next(errors)) if own.kind == SPREAD else own
            for own in super().quantities(labels, request)
        ]

    def remarks(self, data: Observations) -> list[str]:
        least = np.nanmin(_known_errors(data), axis=0)
        points = np.flatnonzero((self.sds**2 < 4 * _NO_SPREAD * least**2).all(axis=1))
        notes = ["The groups' spreads are free of the stated errors."]
        if points.size:
            named = f"component{'s' * (points.size > 1)} {', '.join(map(str, points))}"
            notes.append(f"The errors alone explain the scatter within {named}.")
        return notes

    def sketch(self, data: Observations) -> Sketch:
        errors = _known_errors(data.take(evenly_spaced(len(data))))
        return super().sketch(data) | {"errors": np.nanquantile(errors, _ERROR_QUANTILES, axis=0)}

    def stand_ins(
        self, sketch: Mapping[str, Floats], n_samples: float, recording: Recording
    ) -> Observations:
        rows, rng = super().stand_ins(sketch, n_samples, recording), np.random.default_rng(1)
        errors = rng.choice(sketch.get("errors", self.typical_errors[None]), len(rows))
        values = rows.values + errors * rng.standard_normal(errors.shape)
        return replace(rows, values=values, errors=np.where(np.isnan(values), np.inf, errors))


@dataclass(frozen=True)
class DeconvolvedUnits(GaussianUnits):
    """Theta's covariances include the least errors; see `unmix.families.gaussian.noisy`."""

    least_errors: Floats

    @cached_property
    def _least_variances(self) -> Floats:
        return (self.least_errors / self.scale.spread) ** 2

    @cached_property
    def _limits(self) -> Floats:
        limits, least = column_limits(self.scale), self._least_variances
        limits[FLOOR] = np.where(least > 0, least * (1 + _NO_SPREAD), limits[FLOOR])
        return limits

    @property
    def _holds_floor(self) -> bool:
        return True

    def pack(self, rows: Observations, covariates: Floats | None) -> Chunk:
        assert rows.errors is not None
        is_missing = np.isnan(rows.values)
        excess = np.maximum((rows.errors / self.scale.spread) ** 2 - self._least_variances, 0.0)
        parts = [
            np.nan_to_num(self.scale.standardise(rows.values)),
            np.where(is_missing, _UNKNOWN, excess),
            -math.log(2 * math.pi * _UNKNOWN) * is_missing.sum(axis=1, keepdims=True),
        ]
        width = 2 * rows.values.shape[1] + 1
        x = pack_columns(parts, np.zeros(width), np.ones(width), covariates)
        return Chunk(noisy.Noisy(x), pack_weights(rows))

    def _join(
        self, components: Gaussians, weights: Any, means: Floats, covariances: Floats
    ) -> Floats:
        covariances = covariances + np.diag(self.least_errors**2)
        return super()._join(components, weights, means, covariances)

    def to_fitted(self, components: Gaussians, theta: Floats, mixing: Mixing) -> FittedGaussians:
        weights, means, covariances = split(theta)
        own = components.join(weights, means, covariances - np.diag(self._least_variances))
        family: Any = self.request.family
        return family.fitted(mixing, super().to_fitted(components, own, mixing).arrays())

    def coordinates(self, components: Gaussians, theta: Floats) -> GaussianCoordinates:
        family: Any = self.request.family
        typical = (np.array(family.typical_errors) / self.scale.spread) ** 2
        return _Coordinates(components, theta, self.scale.spread, self._least_variances, typical)


class _Coordinates(GaussianCoordinates):
    """It reports each sd with the typical error, and each correlation without any."""

    def __init__(
        self, model: Gaussians, theta: Floats, units: Floats, least: Floats, typical: Floats
    ) -> None:
        super().__init__(model, theta, units)
        self.least, self.typical = least, typical

    def reported(self, theta: Floats) -> Floats:
        (weights, means, covariances), d = split(theta), len(self.units)
        variances = np.einsum("jaa->ja", covariances)
        measured = np.maximum(variances - self.least + self.typical, _NO_SPREAD * variances)
        variances[:] = np.maximum(variances - self.least, _NO_SPREAD * self.least)
        reported = super().reported(self.model.join(weights, means, covariances))
        reported[:, d : 2 * d] = 0.5 * np.log(measured)
        return reported


def _known_errors(data: Observations) -> Floats:
    assert data.errors is not None
    return np.where(np.isnan(data.values), np.nan, data.errors)


protocol.score_block.register(noisy.Noisy, noisy.score_block)
protocol.add_block_sums.register(noisy.Noisy, noisy.add_block_sums)
