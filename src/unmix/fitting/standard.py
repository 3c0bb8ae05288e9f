"""Translate the user's rows and models to the engine's, by a family's units and a mixing's."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import measure_columns
from unmix.engine.protocol import Chunk
from unmix.families.family import Request, Units
from unmix.families.fitted import FittedModel
from unmix.mixing.fitted import MixedModel, MixingUnits
from unmix.numerics.arrays import Floats


@dataclass(frozen=True)
class Standard:
    """The standard units of some rows. Other rows like them can be packed in it too."""

    units: Units
    mixing: MixingUnits

    @classmethod
    def of(cls, data: Observations, request: Request) -> Self:
        units = request.family.units(data, request)
        unit, background = units.value_scale[1], -math.inf
        if request.outliers == "background":  # uniform over the values' range
            sides = (np.nanmax(data.values, axis=0) - np.nanmin(data.values, axis=0)) / unit
            background = -float(np.log(np.where(sides > 0, sides, 1.0)).sum())
        mixing = MixingUnits(
            log_volume=float(np.log(unit).sum()),
            background=background,
            fixed_weights=request.fixed.get("weights"),
            gate_scale=None if data.covariates is None else measure_columns(data.covariates),
            unused_covariates=request.unused_covariates,
            owners=request.owners,
        )
        return cls(units, mixing)

    def pack(self, rows: Observations) -> Chunk:
        """Return rows laid out for the kernels."""
        return self.units.pack(rows, self.mixing.columns(rows))

    def loglik_shift(self, rows: Observations) -> float:
        """Return what to add to these rows' log-likelihood in standard units to get the user's."""
        return self._shift_of_units(rows) + self.units.log_jacobian(rows)

    def _shift_of_units(self, rows: Observations) -> float:
        if rows.has_gaps:
            per_row = ~np.isnan(rows.values) @ self._log_units
        elif not rows.is_exact:  # only an exact value's density has a unit
            lower, upper = rows.intervals().T
            per_row = (lower == upper) * self.mixing.log_volume
            if rows.rounding.steps is not None and (
                rows.recording.resolution or rows.rounding.cells
            ):
                # The user stated no resolution, so expects a density and not a probability.
                is_cell = np.isfinite(upper - lower) & (lower < upper)
                per_row += is_cell * math.log(rows.rounding.steps[0])
        else:
            return -rows.total_weight * self.mixing.log_volume
        return -float(per_row @ rows.frequencies)

    @cached_property
    def _log_units(self) -> Floats:
        return np.log(self.units.value_scale[1])

    def model(self, count: int, variant: str) -> MixedModel:
        return self.mixing.model(self.units.components(count, variant))

    def model_like(self, fitted: FittedModel, count: int, variant: str) -> MixedModel:
        """Return a model with the tails, the background and the labels that were fitted."""
        background = fitted.mixing.background_log_density + self.mixing.log_volume
        model = replace(self.mixing, background=background, owners=fitted.mixing.owners).model(
            self.units.components(count, variant)
        )
        degrees = float(fitted.degrees_of_freedom)
        return model if degrees == math.inf else model.with_components(degrees=degrees)

    def to_theta(self, model: MixedModel, fitted: FittedModel) -> Floats:
        own = self.units.to_theta(model.components, fitted)
        return self.mixing.to_theta(model, own, fitted.mixing)

    def to_fitted(self, model: MixedModel, theta: Floats) -> FittedModel:
        """Return the model in the user's units, with its components in theta's order."""
        mixing = self.mixing.to_mixing(model, theta)
        return self.units.to_fitted(model.components, model.unwrap(theta), mixing)
