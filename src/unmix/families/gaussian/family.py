"""The Gaussian family's options: covariance structures, fixed values and starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unmix.advice import spell
from unmix.data.observations import Observations
from unmix.data.scale import Scale
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.model import ALIASES, ALL, IDENTITY, UNIT_FREE, Structure, code_of
from unmix.families.gaussian.stacked import StackedGaussians
from unmix.families.gaussian.units import GaussianUnits
from unmix.families.measured import MeasuredFamily, StackedUnits
from unmix.families.options import check_start_counts, listed, read_fixed
from unmix.mixing.fitted import Mixing
from unmix.mixtures.mixture import Mixture
from unmix.numerics.arrays import Floats

_ONE_COLUMN_CODES = ("E", "V", "CV")
_SPREADS = ("sds", "variances", "covariances")


@dataclass(frozen=True, kw_only=True)
class Gaussian(MeasuredFamily):
    """Its variants are covariance structures, under the names that the user gave them."""

    name = "gaussian"
    title = "Gaussian"
    leaner = "covariance", "diag"

    @classmethod
    def of(cls, covariance: Any, n_columns: int) -> Self:
        """Return the family with each distinct structure that `covariance` names."""
        if covariance is None or (isinstance(covariance, str) and covariance.lower() == "all"):
            friendly = {code: name for name, code in ALIASES.items()}
            codes = UNIT_FREE if covariance is None else ALL
            covariance = ["tied", "full"] if n_columns == 1 else [friendly.get(c, c) for c in codes]
        names = list(covariance) if isinstance(covariance, list | tuple) else [covariance]
        if not names:
            raise InputError("covariance is an empty list. Name a structure, or leave it out.")
        by_code: dict[str, str] = {}
        for name in names:
            _check_structure(name, n_columns)
            by_code.setdefault(code_of(name, n_columns), name)
        return cls(variants=tuple(by_code.values()))

    def usable_variants(self, data: Observations) -> tuple[str, ...]:
        n, d = data.values.shape
        codes = {name: code_of(name, d) for name in self.variants}
        if "CV" in codes.values() and data.values.min() <= 0:
            raise InputError(
                f"{spell(covariance='CV')} needs values above zero, not {data.values.min():g}."
            )
        if n > d:
            return self.variants
        diagonal = [n for n, c in codes.items() if Structure.from_code(c).orientation == IDENTITY]
        if not diagonal:
            raise InputError(
                f"{spell(covariance=self.variants[0])} needs more rows than columns, but there are "
                f"{n} rows and {d} columns. Use 'diag' or 'spherical', or leave covariance out."
            )
        return tuple(diagonal)

    def richest_variant(self, data: Observations) -> str:
        d = data.values.shape[1]
        structures = [Structure.from_code(code_of(name, d)) for name in self.usable_variants(data)]
        return "diag" if all(each.orientation == IDENTITY for each in structures) else "full"

    def units(self, data: Observations, request: Request) -> GaussianUnits:
        return GaussianUnits.of(data, request)

    def stacked(self, values: Floats, weights: Floats, scale: Scale) -> StackedUnits:
        return StackedGaussians(values, weights, scale)

    def fitted(self, mixing: Mixing, arrays: Mapping[str, Floats]) -> FittedGaussians:
        return FittedGaussians(
            mixing=mixing, means=arrays["means"], covariances=arrays["covariances"]
        )

    def are_plain(self, values: Floats) -> Any:
        if any(name.upper() == "CV" for name in self.variants):
            return ~(values <= 0).any(axis=(1, 2))
        return np.ones(len(values), dtype=bool)

    def request(self, counts: Any, outliers: str, fixed: Any, init: Any, d: int) -> Request:
        starts, arrays = _read_starts(init, d), _read_fixed(fixed, counts, d)
        check_start_counts(starts, counts)
        has_fixed_spread = arrays and not np.isnan(arrays["covariances"]).all()
        codes = {code_of(name, d) for name in self.variants}
        if has_fixed_spread and not codes <= {"VVV", "VVI", "VII"}:
            raise InputError(
                f"A fixed spread needs {spell(covariance='full')} or else diag or spherical."
            )
        return Request(self, counts, outliers, arrays, starts)

    @staticmethod
    def fixes_spread(fixed: Any) -> bool:
        """Return whether `fixed` holds some spread, so that each component must have its own."""
        if not isinstance(fixed, Mapping):
            return False
        given = [fixed[key] for key in _SPREADS if key in fixed]
        entries = [own.values() if isinstance(own, Mapping) else listed(own) for own in given]
        return any(entry is not None for own in entries for entry in own)


def _check_structure(name: Any, n_columns: int) -> None:
    code = ALIASES.get(name.lower(), name.upper()) if isinstance(name, str) else ""
    if code in _ONE_COLUMN_CODES and n_columns > 1:
        raise InputError(f"{spell(covariance=name)} is for one column, but there are {n_columns}.")
    if code not in (*ALL, *_ONE_COLUMN_CODES):
        raise InputError(
            f"covariance must be {', '.join(map(repr, ALIASES))}, 'all', 'CV' or one of mclust's "
            f"codes ({', '.join(ALL)}), not {name!r}."
        )


def _read_fixed(fixed: Any, counts: Any, d: int) -> dict[str, Floats]:
    """Return the fixed weights, means and covariances, however the spreads were given."""
    shapes = {"means": (d,), "sds": (d,), "variances": (d,), "covariances": (d, d)}
    if not (arrays := read_fixed(fixed, counts, shapes)):
        return {}
    if len(set(fixed) & set(_SPREADS)) > 1:
        raise InputError("In fixed, give only one of sds, variances and covariances.")
    for key, power in (("sds", 2), ("variances", 1)):
        diagonals = arrays.pop(key)
        if key in fixed:
            arrays["covariances"] = diagonals[:, :, None] ** power * np.eye(d)
    for j, covariance in enumerate(arrays["covariances"]):
        if not np.isnan(covariance).all():
            try:
                Mixture([1.0], np.zeros((1, d)), covariance[None])
            except InputError:
                raise InputError(
                    f"The fixed spread of component {j} must be complete and positive."
                ) from None
    return arrays


def _read_starts(init: Any, d: int) -> tuple[FittedGaussians, ...]:
    """Return starts from a Mixture, a fit, a dict of Mixture's arguments, or a list of those."""
    starts = []
    for start in listed(init):
        if isinstance(start, Mapping) and set(start) == {"weights", "means", "covariances"}:
            start = Mixture(**start)
        start = getattr(start, "mixture", start)
        if not isinstance(start, Mixture):
            raise InputError("init must be a Mixture, a Gaussian fit, or a list of them.")
        if start.n_features != d:
            raise InputError(f"init has {start.n_features} columns, but the fit has {d}.")
        starts.append(FittedGaussians.of(start))
    return tuple(starts)
