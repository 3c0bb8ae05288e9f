"""The family of a table whose columns have families of their own: latent classes and profiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.advice import spell
from unmix.data.columns import Columns
from unmix.data.kinds import CATEGORICAL, GAUSSIAN
from unmix.data.observations import Observations
from unmix.errors import InputError, RowError
from unmix.families.distributions import binomial
from unmix.families.family import Family, Request
from unmix.families.gaussian.family import Gaussian
from unmix.families.independent.fitted import FittedIndependent
from unmix.families.independent.identification import most_identified
from unmix.families.independent.schema import Column, Schema, columns_of
from unmix.families.independent.units import IndependentUnits
from unmix.families.options import check_start_counts, listed, read_fixed
from unmix.families.registry import DISTRIBUTIONS, distribution_named
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Bools, Floats

# Variances equal or not, with correlations or without: the usual models of latent profiles.
_STRUCTURES = ("EEI", "diag", "tied", "full")
NAMES = ("independent", "log-independent")  # the second has some measurements on a log scale


@dataclass(frozen=True, kw_only=True)
class IndependentColumns(Family):
    """Its variants are the covariance structures of its Gaussian columns."""

    schema: Schema
    trials: int | None = None  # of any binomial columns

    title = "latent class"
    noun = "class"
    leaner = "covariance", "diag"

    @classmethod
    def of(
        cls, columns: Columns, families: Sequence[str], covariance: Any, trials: Any = None
    ) -> Self:
        """Return the family in which the used columns have the families of these names."""
        each = []
        for name, levels, family in zip(columns.labels, columns.used_levels, families, strict=True):
            distribution = distribution_named(family, trials)
            if not (distribution or family == (CATEGORICAL if levels else GAUSSIAN)):
                known = [CATEGORICAL, GAUSSIAN, *DISTRIBUTIONS, binomial.NAME]
                raise InputError(
                    f"The family of column {name!r} must be one of {', '.join(map(repr, known))}, "
                    f"not {family!r}."
                )
            each.append(Column(name, levels, distribution))
        if trials is not None and binomial.NAME not in families:
            raise InputError(f"{spell(trials=...)} is for binomial columns, and there are none.")
        schema = Schema(tuple(each), columns.names is not None)
        if not (d := len(schema.gaussians)):
            return cls(variants=("diag",), schema=schema, trials=trials)
        usual = _STRUCTURES if d > 1 else _STRUCTURES[2:]
        variants = Gaussian.of(usual if covariance is None else covariance, d).variants
        return cls(variants=variants, schema=schema, trials=trials)

    def with_logs(self, logs: Sequence[int]) -> Self:
        """Return the family with just these of its Gaussian columns on a log scale."""
        return replace(self, schema=self.schema.with_logs(logs))

    @property
    def name(self) -> str:  # type: ignore[override]
        return NAMES[bool(self.schema.logs)]

    @property
    def options(self) -> dict[str, Any]:
        """What `of` needs, beside the columns, to make the family again."""
        families = self.names_by_column(len(self.schema.columns))
        return {"families": families, "covariance": self.variants[0], "trials": self.trials}

    def names_by_column(self, n_columns: int) -> list[str]:
        return [column.family for column in self.schema.columns]

    @property
    def has_variants(self) -> bool:
        return bool(self.schema.gaussians)

    @property
    def is_continuous(self) -> bool:
        return False

    @property
    def reads_ties(self) -> bool:
        return bool(self.schema.gaussians)

    @property
    def has_outliers(self) -> bool:
        return bool(self.schema.numeric)

    @property
    def searches_every_count(self) -> bool:
        return True  # the table of them all is what a study of latent classes reports

    def rounded_columns(self, n_columns: int) -> Bools:
        return np.isin(np.arange(n_columns), self.schema.gaussians)

    def are_impossible(self, data: Observations) -> Bools:
        return np.asarray(self._impossible_cells(data).any(axis=1))

    def check_values(self, data: Observations) -> None:
        if not data.is_exact:
            raise InputError("Latent classes take exact values, not bins or intervals.")
        for row, a in np.argwhere(self._impossible_cells(data))[:1].tolist():
            own: Any = self.schema.columns[a].distribution
            raise RowError(
                f"The {own.title or own.name} family takes {own.support.describe()}, but in data, ",
                row if data.numbers is None else int(data.numbers[row]),
                f" of column {self.schema.names[a]!r} is {data.values[row, a]:g}.",
            )

    def _impossible_cells(self, data: Observations) -> Bools:
        cells = np.zeros(data.values.shape, dtype=bool)
        for own, column, values in zip(cells.T, self.schema.columns, data.values.T, strict=True):
            if column.distribution:
                own[:] = ~(column.distribution.support.contains(values) | np.isnan(values))
        return cells

    def usable_variants(self, data: Observations) -> tuple[str, ...]:
        if not self.schema.gaussians:
            return self.variants
        rows = columns_of(data, self.schema.gaussians)
        return Gaussian(variants=self.variants).usable_variants(rows)

    def richest_variant(self, data: Observations) -> str:
        return self.usable_variants(data)[-1]

    def check_room(self, data: Observations, request: Request, least: int, enough: int) -> int:
        """As `Family.check_room`. An open choice keeps to the numbers that are identified."""
        most = data.handful(4 * enough).count_distinct(enough)
        most = most if most >= enough else super().check_room(data, request, least, enough)
        if request.counts or self.schema.numeric or data.have_own_weights:
            return most
        return most_identified(tuple(self.schema.sizes.tolist()), most)

    def request(self, counts: Any, outliers: str, fixed: Any, init: Any, d: int) -> Request:
        if outliers not in ("aside", "keep"):
            raise InputError(f"{spell(outliers=outliers)} is not for latent classes.")
        starts = tuple(getattr(start, "model", start) for start in listed(init))
        if any(getattr(start, "schema", None) != self.schema for start in starts):
            raise InputError("init must be a fit with the same columns, families and levels.")
        check_start_counts(starts, counts)
        return Request(self, counts, outliers, read_fixed(fixed, counts, {}), starts)

    def fitted(self, mixing: Mixing, arrays: Mapping[str, Floats]) -> FittedIndependent:
        k, d = len(mixing.weights), len(self.schema.gaussians)
        shapes = {
            "level_shares": (k, self.schema.sizes.sum()),
            "single_parameters": (k, sum(len(own.parameters) for own in self.schema.distributions)),
            "gaussian_means": (k, d),
            "gaussian_covariances": (k, d, d),
        }
        own: Any = {name: np.reshape(arrays.get(name, ()), shape) for name, shape in shapes.items()}
        model = FittedIndependent(mixing=mixing, schema=self.schema, **own)
        for shares in map(model.probabilities, self.schema.items):
            if not ((shares > 0).all() and np.allclose(shares.sum(axis=1), 1)):
                raise InputError("An item's probabilities are not above 0, or do not sum to 1.")
        return model

    def units(self, data: Observations, request: Request) -> IndependentUnits:
        return IndependentUnits.of(self.schema, data, request)
