"""Gaussians with Student t tails, with some columns on a log scale, or with both.

The engine sees ordinary Gaussians of the logarithms. This translates rows and results.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.observations import Observations
from unmix.engine.protocol import Chunk
from unmix.errors import InputError, RowError
from unmix.families.family import Request
from unmix.families.gaussian.family import Gaussian
from unmix.families.gaussian.fitted_shaped import NAMES, FittedShaped, log_jacobians, logarithms
from unmix.families.gaussian.model import Gaussians
from unmix.families.gaussian.units import GaussianUnits
from unmix.families.options import listed
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Bools, Floats

_TITLES = {"lognormal": "lognormal", "t": "Student t", "log-t": "log-t"}


@dataclass(frozen=True, kw_only=True)
class Shaped(Gaussian):
    """See `Gaussian`, whose covariance structures these have on their own scale."""

    has_tails: bool = False
    logs: tuple[int, ...] = ()  # the columns on a log scale

    @classmethod
    def like(cls, gaussian: Gaussian, has_tails: bool, logs: Any) -> Gaussian:
        """Return the family with the same structures, and these tails and scales."""
        if not (has_tails or len(logs)):
            return Gaussian(variants=gaussian.variants)
        return cls(variants=gaussian.variants, has_tails=has_tails, logs=tuple(map(int, logs)))

    @classmethod
    def by_column(cls, names: Sequence[str], covariance: Any) -> Gaussian | None:
        """Return the family that has these `names_by_column`, if there is one."""
        for has_tails in (False, True):
            if {*names} <= {NAMES[has_tails, False], NAMES[has_tails, True]}:
                logs = [a for a, name in enumerate(names) if name == NAMES[has_tails, True]]
                return cls.like(Gaussian.of(covariance, len(names)), has_tails, logs)
        return None

    @property
    def name(self) -> str:  # type: ignore[override]
        return NAMES[self.has_tails, bool(self.logs)]

    @property
    def has_t_tails(self) -> bool:
        return self.has_tails

    @property
    def title(self) -> str:  # type: ignore[override]
        return _TITLES[self.name]

    @property
    def options(self) -> dict[str, Any]:
        return super().options | {"logs": self.logs}

    @property
    def can_be_stacked(self) -> bool:
        return False

    def names_by_column(self, n_columns: int) -> list[str]:
        return [NAMES[self.has_tails, a in self.logs] for a in range(n_columns)]

    def are_impossible(self, data: Observations) -> Bools:
        return np.asarray((data.values[:, self.logs] <= 0).any(axis=1))

    def check_values(self, data: Observations) -> None:
        super().check_values(data)
        if self.logs and not data.is_exact:
            raise InputError(f"{spell(family=self.name)} needs exact values.")
        if (impossible := self.are_impossible(data)).any():
            row = int(impossible.argmax())
            least = np.nanmin(data.values[row, self.logs])
            number = row if data.numbers is None else int(data.numbers[row])
            raise RowError(
                "A log scale takes values above 0, but in data, ", number, f" has {least:g}."
            )

    def request(self, counts: Any, outliers: str, fixed: Any, init: Any, d: int) -> Request:
        if self.logs and (fixed or outliers == "background"):
            option = spell(fixed=...) if fixed else spell(outliers=outliers)
            raise InputError(f"{option} is not for columns on a log scale. Fit their logarithms.")
        starts = [getattr(start, "mixture", start) for start in listed(init)]
        if any(getattr(start, "logs", ()) != self.logs for start in starts):
            raise InputError("init must be a fit with the same columns on a log scale.")
        plain = [own.core.mixture if isinstance(own, FittedShaped) else own for own in starts]
        return super().request(counts, outliers, fixed, plain, d)

    def units(self, data: Observations, request: Request) -> "ShapedUnits":
        return ShapedUnits(**vars(GaussianUnits.of(on_logs(data, self.logs), request)))

    def fitted(self, mixing: Mixing, arrays: Mapping[str, Floats]) -> "FittedShaped":  # type: ignore[override]
        own = {name: arrays[name] for name in FittedShaped.by_component}
        return FittedShaped(mixing=mixing, logs=self.logs, **own)  # type: ignore[arg-type]


@dataclass(frozen=True)
class ShapedUnits(GaussianUnits):
    @property
    def logs(self) -> tuple[int, ...]:
        return self.request.family.logs  # type: ignore[attr-defined]

    def pack(self, rows: Observations, covariates: Floats | None) -> Chunk:
        own = replace(rows, values=logarithms(rows.values, self.logs)) if self.logs else rows
        return super().pack(own, covariates)

    def log_jacobian(self, rows: Observations) -> float:
        return float(log_jacobians(rows, self.logs) @ rows.frequencies)

    def to_theta(self, components: Gaussians, fitted: Any) -> Floats:
        return super().to_theta(components, getattr(fitted, "core", fitted))

    def to_fitted(self, components: Gaussians, theta: Floats, mixing: Mixing) -> FittedShaped:  # type: ignore[override]
        core = super().to_fitted(components, theta, mixing)
        return FittedShaped(
            mixing=mixing,
            locations=core.means,
            scales=core.covariances,
            logs=self.logs,
            degrees_of_freedom=components.degrees,
        )

    def random_start(
        self, data: Observations, components: Gaussians, rng: np.random.Generator
    ) -> Floats:
        return super().random_start(on_logs(data, self.logs), components, rng)


def on_logs(data: Observations, logs: tuple[int, ...]) -> Observations:
    """Return the rows with these columns logged, and each one's step as at its commonest value."""
    if not logs:
        return data
    rounding = data.rounding
    if rounding.steps is not None:
        steps, seen = rounding.steps.copy(), data.handful(2048).values
        for a in logs:
            levels, counts = np.unique(seen[seen[:, a] > 0, a], return_counts=True)
            steps[a] /= levels[counts.argmax()]
        rounding = replace(rounding, steps=steps, piles=())
    return replace(data, values=logarithms(data.values, logs), rounding=rounding)
