"""The family of any one distribution: its options, and the values that it allows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.advice import spell
from unmix.data.observations import Observations
from unmix.data.scale import Scale
from unmix.errors import InputError, RowError
from unmix.families.distributions import binomial
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.fitted import END_STEP, FittedDistributions
from unmix.families.distributions.scoring import half_open_intervals, representative_values
from unmix.families.distributions.units import (
    DistributionUnits,
    StackedDistributions,
    measure_limits,
)
from unmix.families.family import Request
from unmix.families.measured import MeasuredFamily
from unmix.families.options import check_start_counts, listed, read_fixed
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Bools, Floats

_VARIANTS = {"tied": "tied", "e": "tied", "full": "full", "v": "full", "diag": "full"}
_ROWS_MEASURED = 2048


@dataclass(frozen=True, kw_only=True)
class DistributionFamily(MeasuredFamily):
    """One distribution, with a spread for each component ("full") or one for all ("tied")."""

    distribution: Distribution

    @classmethod
    def of(cls, distribution: Distribution, covariance: Any, n_columns: int) -> Self:
        if n_columns > 1:
            raise InputError(
                f"{spell(family=distribution.name)} fits one column, not {n_columns}. Choose one."
            )
        names = ["tied", "full"] if covariance in (None, "all") else listed(covariance)
        variants = [_VARIANTS.get(str(name).lower()) for name in names]
        if not variants or None in variants:
            raise InputError(
                f"With {spell(family=distribution.name)} the covariance must be 'full' or 'tied', "
                f"not {covariance!r}."
            )
        distinct: Any = dict.fromkeys(variants if distribution.has_spread else ["full"])
        return cls(variants=tuple(distinct), distribution=distribution)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.distribution.name

    @property
    def title(self) -> str:  # type: ignore[override]
        return self.distribution.title or self.name

    @property
    def options(self) -> dict[str, Any]:
        is_binomial = self.name == binomial.NAME
        return super().options | ({"trials": self.distribution.support.high} if is_binomial else {})

    @property
    def has_variants(self) -> bool:
        return self.distribution.has_spread

    @property
    def is_continuous(self) -> bool:
        return not self.distribution.support.is_discrete

    @property
    def has_edges(self) -> bool:
        return self.is_continuous

    def are_impossible(self, data: Observations) -> Bools:
        support = self.distribution.support
        possible = support.contains(data.y)
        if not data.is_exact:
            intervals = half_open_intervals(self.distribution, data)[0]
            low, high = intervals.T
            first, last = np.clip(intervals, *support.outer_ends).T
            overlaps = np.floor(first) < np.floor(last) if support.is_discrete else first < last
            possible = np.where(low < high, overlaps, possible)
        return ~possible & ~np.isnan(data.y)

    def check_values(self, data: Observations) -> None:
        super().check_values(data)
        if not (impossible := self.are_impossible(data)).any():
            return
        support, row = self.distribution.support, int(impossible.argmax())
        takes = f"The {self.title} family takes {support.describe()}, but in data, "
        if data.bounds is not None:
            low, high = data.bounds[row]
            raise InputError(f"{takes}the bin from {low:g} to {high:g} has counts.")
        advice = (
            " If it is a rounded value, or one below a limit, give "
            f"{spell(resolution=...)} or {spell(censored=...)} too."
        ) * bool(data.y[row] == support.low)
        number = row if data.numbers is None else int(data.numbers[row])
        raise RowError(takes, number, f" is {data.y[row]:g}.{advice}")

    def are_plain(self, values: Floats) -> Any:
        return (self.distribution.support.contains(values) | np.isnan(values)).all(axis=(1, 2))

    def units(self, data: Observations, request: Request) -> DistributionUnits:
        seen, own = data.handful(_ROWS_MEASURED), self.distribution
        values = representative_values(own, seen)
        step = data.recording.resolution or data.scale.step[0]
        edges = np.empty(0) if data.bins is None else data.bins.edges
        limits = measure_limits(own, values[None], np.array([step]))[0]
        is_at_end = data.bins is None and np.isin(own.support.outer_ends, data.extremes).any()
        holds_floor = bool(is_at_end or (data.rounding.is_coarse and not data.is_exact))
        units = DistributionUnits(
            own, limits, edges, holds_floor=holds_floor, end_step=step * is_at_end
        )
        if not request.fixed:
            return units
        names = [*(parameter.name for parameter in own.parameters), "weights"]
        fixed = np.column_stack([request.fixed[name] for name in names])[:, None]
        return replace(units, fixed=fixed)

    def stacked(self, values: Floats, weights: Floats, scale: Scale) -> StackedDistributions:
        return StackedDistributions(self.distribution, values, weights, scale.step[:, 0])

    def fitted(self, mixing: Mixing, arrays: Mapping[str, Floats]) -> FittedDistributions:
        for name, low, high, *_ in self.distribution.parameters:
            if not ((arrays[name] > low) & (arrays[name] < high)).all():
                raise InputError(f"A {name} is not between {low:g} and {high:g}.")
        own = np.column_stack([arrays[each.name] for each in self.distribution.parameters])
        end_step = float(np.nan_to_num(arrays.get(END_STEP, [0.0])[0]))
        return FittedDistributions(
            mixing=mixing, distribution=self.distribution, parameters=own, end_step=end_step
        )

    def request(self, counts: Any, outliers: str, fixed: Any, init: Any, d: int) -> Request:
        if outliers == "heavy" or (outliers == "background" and not self.is_continuous):
            raise InputError(f"{spell(outliers=outliers)} is not for {spell(family=self.name)}.")
        starts = tuple(getattr(start, "mixture", start) for start in listed(init))
        if any(getattr(start, "distribution", None) != self.distribution for start in starts):
            raise InputError(f"init must be a fit of the {self.name} family, or a list of them.")
        check_start_counts(starts, counts)
        parameters = self.distribution.parameters
        arrays = read_fixed(fixed, counts, {parameter.name: () for parameter in parameters})
        variants = self.variants
        for name, low, high, is_spread, *_ in parameters if arrays else ():
            if ((arrays[name] <= low) | (arrays[name] >= high)).any():
                raise InputError(f"fixed[{name!r}] must lie between {low:g} and {high:g}.")
            if is_spread and not np.isnan(arrays[name]).all():
                variants = tuple(variant for variant in variants if variant != "tied")
        if not variants:
            raise InputError(f"A fixed spread needs {spell(covariance='full')}.")
        return Request(replace(self, variants=variants), counts, outliers, arrays, starts)
