"""Fitted Gaussians with t tails or log scales, in the user's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unmix.data.arguments import as_finite
from unmix.data.observations import Observations
from unmix.families.family import Request
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.measured import RARE, reported_order
from unmix.families.quantities import POSITIVE, Quantity
from unmix.families.standalone import StandaloneModel
from unmix.mixing.fitted import Mixing
from unmix.mixtures.conditioning import condition, read_given, updated_weights
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.student import LocationScale, OnLogScale

# By whether a column has t tails, and whether it is on a log scale.
NAMES = {
    (False, False): "gaussian",
    (False, True): "lognormal",
    (True, False): "t",
    (True, True): "log-t",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FittedShaped(StandaloneModel):
    """The locations and the scale matrices are of the logarithms, in the columns `logs`.

    Under t tails a logged column has no mean or variance, and is given the lognormal's.
    """

    locations: Floats
    scales: Floats
    logs: tuple[int, ...]

    by_component = ("locations", "scales")

    @cached_property
    def core(self) -> FittedGaussians:
        """The components on their own scale."""
        return FittedGaussians(
            mixing=self.mixing,
            means=self.locations,
            covariances=self.scales,
            degrees_of_freedom=self.degrees_of_freedom,
        )

    @cached_property
    def _is_logged(self) -> Bools:
        return np.isin(np.arange(self.locations.shape[1]), self.logs)

    @cached_property
    def means(self) -> Floats:
        means = self.locations.copy()
        means[:, self.logs] = np.exp((self.locations + self.core.sds**2 / 2)[:, self.logs])
        return means

    @cached_property
    def covariances(self) -> Floats:
        degrees, is_logged = self.degrees_of_freedom, self._is_logged
        inflation = 1 / (1 - 2 / degrees) if degrees > 2 else math.inf
        factors = np.where(is_logged, self.means, math.sqrt(inflation))
        are_both = np.outer(is_logged, is_logged)
        scales = np.where(are_both, np.expm1(self.scales * are_both), self.scales)
        with np.errstate(invalid="ignore"):
            return np.where(scales == 0, 0.0, scales * factors[:, :, None] * factors[:, None, :])

    @property
    def widths(self) -> Floats:
        return self.core.sds * np.where(self._is_logged, self.from_logs(self.locations), 1.0)

    @property
    def coefficients_each(self) -> int:
        return self.core.coefficients_each

    def __repr__(self) -> str:
        name = NAMES[self.degrees_of_freedom < math.inf, bool(self.logs)]
        return f"{name} mixture: weights={self.weights}, means={self.means}"

    def order(self) -> Ints:
        return reported_order(self.means, self.scales)

    def log_densities(self, rows: Observations) -> Floats:
        return self.core.log_densities(self._own(rows)) + log_jacobians(rows, self.logs)[:, None]

    def log_density(self, rows: Observations) -> Floats:
        return self.core.log_density(self._own(rows)) + log_jacobians(rows, self.logs)

    def memberships(self, rows: Observations) -> Floats:
        return self.core.memberships(self._own(rows))

    def labels(self, rows: Observations) -> Ints:
        return self.core.labels(self._own(rows))

    def nearest(self, rows: Observations) -> Floats:
        return self.core.nearest(self._own(rows))

    def are_beyond(self, rows: Observations, sds: float) -> Bools:
        from scipy.special import fdtri

        beyond, d = self.core.are_beyond(self._own(rows), sds), self.locations.shape[1]
        if self.degrees_of_freedom < math.inf and beyond.any():
            reach = d / fdtri(self.degrees_of_freedom, d, RARE)
            beyond[beyond] = self.nearest(rows.take(beyond)) > reach
        return np.asarray(beyond | (rows.values[:, self.logs] <= 0).any(axis=1))

    def positions(self, rows: Observations) -> Floats:
        return self.core.positions(self._own(rows))

    def refitted(self, rows: Observations, responsibilities: Floats, steps: Floats) -> Self:
        own_steps = steps * (self.core.sds / self.widths).min(axis=0)
        core = self.core.refitted(self._own(rows), responsibilities, own_steps)
        return replace(self, locations=core.means, scales=core.covariances)

    def _of_columns(self, columns: list[int]) -> Self:
        return replace(
            self,
            mixing=Mixing(self.weights),
            locations=self.locations[:, columns],
            scales=self.scales[:, columns][:, :, columns],
            logs=tuple(place for place, a in enumerate(columns) if a in self.logs),
            names=self.names and tuple(self.names[a] for a in columns),
        )

    def given(self, values: Any) -> Self:
        """Return the mixture of the other columns, as `Mixture.given` does."""
        d, degrees = self.locations.shape[1], self.degrees_of_freedom
        given, row = read_given(values, self.names, d), np.full((1, d), np.nan)
        known, rest = [*given], [a for a in range(d) if a not in given]
        row[0, known] = as_finite("values", [*given.values()])
        weights = updated_weights(self.weights, self.log_densities(Observations(row))[0])
        seen = logarithms(row, self.logs)[0, known]
        locations, scales = condition(self.locations, self.scales, known, seen)
        if degrees < math.inf:  # a far value shows that the row is one of the widely spread
            gaps = (seen - self.locations[:, known])[..., None]
            distances = gaps.mT @ np.linalg.solve(self.scales[:, known][:, :, known], gaps)
            scales *= (degrees + distances) / (degrees + len(known))
        return replace(
            self._of_columns(rest),
            mixing=Mixing(weights),
            locations=locations,
            scales=scales,
            degrees_of_freedom=degrees + len(known),
        )

    def impute(self, values: Floats) -> Floats:
        """Return the values, with each gap filled by its mean on the column's own scale."""
        filled = self.from_logs(self.core.impute(self._own(Observations(values)).values))
        return np.where(np.isnan(values), filled, values)

    def draw_from(
        self, labels: Ints, rows: Observations | None, rng: np.random.Generator
    ) -> Floats:
        return self.from_logs(self.core.draw_from(labels, rows, rng))

    def rounded(self, values: Floats, steps: Floats | float, origin: Floats | float) -> Floats:
        rounded = super().rounded(values, steps, origin)
        return np.where(self._is_logged & (rounded <= 0), values, rounded)

    def in_column(self, column: int = 0) -> Any:
        own = self.core.in_column(column)
        return OnLogScale(own) if column in self.logs else own

    def of_draws(self, draws: Mapping[str, Floats]) -> Any:
        degrees = draws.get("degrees_of_freedom", math.inf)
        if self.logs:
            return OnLogScale(LocationScale(np.log(draws["median"]), draws["log_scale"], degrees))
        return LocationScale(draws["mean"], draws["scale"], degrees)

    def modes(self) -> Floats:
        """Return the peaks that the density has on the components' own scale."""
        return self.from_logs(self.core.modes())

    def quantities(self, labels: tuple[str, ...], request: Request) -> list[Quantity]:
        own, d = self.core.quantities(labels, request), self.locations.shape[1]
        spread = "sd" if self.degrees_of_freedom == math.inf else "scale"
        for a in range(d):
            suffix, prefix = own[a].name.removeprefix("mean"), "log_" * (a in self.logs)
            own[d + a] = own[d + a]._replace(name=prefix + spread + suffix)
            if a in self.logs:
                own[a] = Quantity("median" + suffix, POSITIVE, np.exp(own[a].estimates))
        return own

    def spread_evidence(self, counts: Floats, request: Any) -> tuple[Floats, Floats]:
        return self.core.spread_evidence(counts, request)

    def other_arrays(self) -> dict[str, Floats]:
        degrees = np.full(self.n_components, self.degrees_of_freedom)
        return {"degrees_of_freedom": degrees} if self.degrees_of_freedom < math.inf else {}

    def from_logs(self, values: Floats) -> Floats:
        """Return values on the components' own scale in the user's units."""
        return np.exp(values, out=values.copy(), where=self._is_logged)

    def _own(self, rows: Observations) -> Observations:
        return replace(rows, values=logarithms(rows.values, self.logs)) if self.logs else rows


def log_jacobians(rows: Observations, logs: tuple[int, ...]) -> Floats:
    """Return what turns each row's log-density of the logarithms into one of the values."""
    values = rows.values[:, logs]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((values <= 0).any(axis=1), -np.inf, -np.nansum(np.log(values), axis=1))


def logarithms(values: Floats, logs: tuple[int, ...]) -> Floats:
    """Return the values with these columns logged. One that has no logarithm is missing."""
    own, logged = values[:, logs], values.copy()
    logged[:, logs] = np.log(np.where(own > 0, own, np.nan))
    return logged
