"""Fitted components whose columns are independent, but for one block of Gaussians."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.errors import InputError
from unmix.families.distributions.fitted import FittedDistributions
from unmix.families.family import Request
from unmix.families.fitted import Sketch
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.fitted_shaped import FittedShaped
from unmix.families.independent.identification import most_identified
from unmix.families.independent.mixture import TableMixture
from unmix.families.independent.schema import Schema, columns_of
from unmix.families.measured import MeasuredModel, reported_order
from unmix.families.quantities import PROBABILITY, Quantity
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.storage.plain import unsaved


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedIndependent(MeasuredModel):
    """A row's values are numbers, with each category as the place of its level."""

    schema: Schema = unsaved()
    level_shares: Floats  # (k, levels): each item's probabilities in turn
    single_parameters: Floats  # (k, parameters): each single's in turn
    gaussian_means: Floats  # of the logarithms, in the columns `logs`
    gaussian_covariances: Floats

    by_component = ("level_shares", "single_parameters", "gaussian_means", "gaussian_covariances")
    shown = ("weights", "means", "covariances", "level_shares")

    @property
    def logs(self) -> tuple[int, ...]:
        return self.schema.logs

    @property
    def core(self) -> Self:
        """The components on their own scale."""
        return replace(self, schema=self.schema.with_logs(()))

    @property
    def block(self) -> FittedGaussians:
        """The Gaussian block alone, on its own scale."""
        means, covariances = self.gaussian_means, self.gaussian_covariances
        return FittedGaussians(mixing=Mixing(self.weights), means=means, covariances=covariances)

    @cached_property
    def parts(self) -> list[tuple[list[int], Any]]:
        """The numeric columns in their independent sets, each with its own family's model."""
        schema, mixing = self.schema, Mixing(self.weights)
        parts: list[tuple[list[int], Any]] = []
        if logs := schema.block_logs:
            means, covariances = self.gaussian_means, self.gaussian_covariances
            block = FittedShaped(mixing=mixing, locations=means, scales=covariances, logs=logs)
            parts.append((schema.gaussians, block))
        elif schema.gaussians:
            parts.append((schema.gaussians, self.block))
        for a, distribution in zip(schema.singles, schema.distributions, strict=True):
            own = self.single_parameters[:, schema.places[a]]
            single = FittedDistributions(mixing=mixing, distribution=distribution, parameters=own)
            parts.append(([a], single))
        return parts

    def with_parts(self, models: Sequence[Any]) -> Self:
        """Return the model with these in place of the models of its `parts`."""
        singles = [own.parameters for own in models if isinstance(own, FittedDistributions)]
        model = replace(
            self, single_parameters=np.hstack([self.single_parameters[:, :0], *singles])
        )
        return model.with_block(models[0]) if self.schema.gaussians else model

    def with_block(self, block: FittedGaussians | FittedShaped) -> Self:
        """Return the model with these Gaussians, which are on its own scales."""
        core = block.core if isinstance(block, FittedShaped) else block
        return replace(self, gaussian_means=core.means, gaussian_covariances=core.covariances)

    def probabilities(self, column: int) -> Floats:
        """Return the probability of each level of one item in each component, as (k, levels)."""
        return self.level_shares[:, self.schema.places[column]]

    def of_columns(self, columns: Sequence[int]) -> Self:
        """Return the model of some columns alone, in this order."""
        schema, kept = self.schema, self.schema.take(columns)
        block = [schema.gaussians.index(columns[a]) for a in kept.gaussians]

        def gathered(array: Floats, own: list[int]) -> Floats:
            return np.hstack([array[:, :0], *(array[:, schema.places[columns[a]]] for a in own)])

        return replace(
            self,
            schema=kept,
            level_shares=gathered(self.level_shares, kept.items),
            single_parameters=gathered(self.single_parameters, kept.singles),
            gaussian_means=self.gaussian_means[:, block],
            gaussian_covariances=self.gaussian_covariances[:, block][:, :, block],
        )

    @property
    def mixture(self) -> TableMixture:
        return TableMixture(self)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        k, numeric = self.n_components, self.schema.numeric
        means, covariances = np.zeros((k, len(numeric))), np.zeros((k, len(numeric), len(numeric)))
        for columns, part in self.parts:
            places = np.searchsorted(numeric, columns)
            means[:, places], covariances[:, places[:, None], places] = part.means, part.covariances
        return means, covariances

    @property
    def means(self) -> Floats:
        """Those of the numeric columns."""
        return self._moments[0]

    @property
    def covariances(self) -> Floats:
        return self._moments[1]

    @property
    def coefficients_each(self) -> int:
        return max((part.coefficients_each for _, part in self.parts), default=1)

    def order(self) -> Ints:
        """Return the order by the numeric columns' means or, without any, the largest first."""
        if self.parts:
            return reported_order(self.means, self.covariances)
        return np.argsort(-self.weights, kind="stable")

    def log_densities(self, rows: Observations) -> Floats:
        total = np.zeros((len(rows), self.n_components))
        for columns, part in self.parts:
            total += part.log_densities(columns_of(rows, columns))
        for a in self.schema.items:
            logs = np.pad(np.log(self.probabilities(a).T), ((0, 1), (0, 0)))
            total += logs.take(np.fmin(rows.values[:, a], len(logs) - 1).astype(np.int64), axis=0)
        return total

    def labels(self, rows: Observations) -> Ints:
        """Return each row's most probable component, or -1 if none can give its values."""
        joint = self._log_joint(rows)
        return np.where(joint.max(axis=1) > -np.inf, joint.argmax(axis=1), -1)

    # No answer is an outlier, so distances are those of the numeric columns.

    def nearest(self, rows: Observations) -> Floats:
        each = [part.nearest(columns_of(rows, columns)) for columns, part in self.parts]
        return np.nansum([np.zeros(len(rows)), *each], axis=0)

    def are_beyond(self, rows: Observations, sds: float) -> Bools:
        each = [part.are_beyond(columns_of(rows, columns), sds) for columns, part in self.parts]
        return np.any([np.zeros(len(rows), dtype=bool), *each], axis=0)

    def positions(self, rows: Observations) -> Floats:
        each = [part.positions(columns_of(rows, columns)) for columns, part in self.parts]
        return np.nan_to_num(np.hstack([np.zeros((len(rows), 1)), *each]))

    def refitted(self, rows: Observations, responsibilities: Floats, steps: Floats) -> Self:
        """Return the model with its numeric columns refitted."""
        models = []
        for columns, part in self.parts:
            own = columns_of(rows, columns)
            is_known = ~own.are_missing()
            shares = responsibilities[is_known]
            can_refit = shares.sum(axis=0).min() > 0
            refit = can_refit and part.refitted(own.take(is_known), shares, steps[columns])
            models.append(refit or part)
        return self.with_parts(models)

    def draw_from(
        self, labels: Ints, rows: Observations | None, rng: np.random.Generator
    ) -> Floats:
        values = np.empty((len(labels), len(self.schema.columns)), order="F")
        for columns, part in self.parts:
            values[:, columns] = part.draw_from(labels, None, rng)
        for a in self.schema.items:
            draws, bounds = rng.random(len(labels)), self.probabilities(a).cumsum(axis=1)
            values[:, a] = sum(draws > bound[labels] for bound in bounds.T[:-1])
        return values

    def rounded(self, values: Floats, steps: Floats | float, origin: Floats | float) -> Floats:
        values, d = values.copy(order="K"), values.shape[1]
        steps, origin = np.broadcast_to(steps, d), np.broadcast_to(origin, d)
        for own, part in self.parts:
            values[:, own] = part.rounded(values[:, own], steps[own], origin[own])
        return values

    def impute(self, values: Floats) -> Floats:
        raise InputError(
            "impute is for tables of measurements. Of latent classes, mixture.given(row) has the "
            "distribution of a row's missing cells."
        )

    def in_column(self, column: int = 0) -> Any:
        """As `MeasuredModel.in_column`, by the column's place among the numeric ones."""
        ((_, part),) = self.of_columns([self.schema.numeric[column]]).parts
        return part.in_column()

    def of_draws(self, draws: Mapping[str, Floats]) -> Any:
        raise InputError("Cut-offs are for one column of numbers.")

    def modes(self) -> Floats:
        raise InputError("Modes are for measurements alone. Fit those without the other columns.")

    def quantities(self, labels: tuple[str, ...], request: Request) -> list[Quantity]:
        found = []
        for columns, part in self.parts:
            names = tuple(labels[a] for a in columns)
            suffix = f"[{names[0]}]" if len(names) == 1 else ""
            found += [
                own._replace(name=own.name + suffix) for own in part.quantities(names, request)
            ]
        for a in self.schema.items:
            shares = zip(self.schema.columns[a].levels, self.probabilities(a).T, strict=True)
            found += [
                Quantity(f"probability[{labels[a]}={level}]", PROBABILITY, own)
                for level, own in shares
            ]
        return found

    def spread_evidence(self, counts: Floats, request: Any) -> tuple[Floats, Floats]:
        return counts, np.ones(len(counts))

    def remarks(self, data: Observations) -> list[str]:
        sizes, k = tuple(self.schema.sizes.tolist()), self.n_components
        if self.parts or data.have_own_weights or most_identified(sizes, k + 1) != k:
            return []
        return [f"These items identify no more than {k} class{'es' * (k > 1)}. There may be more."]

    def arrays(self) -> dict[str, Floats]:
        return {name: array for name, array in super().arrays().items() if array.size}

    def sketch(self, data: Observations) -> Sketch:
        return {"missing": np.isnan(data.values[evenly_spaced(len(data))]).mean(axis=0)}

    @property
    def n_columns(self) -> int:
        return len(self.schema.columns)

    @property
    def is_one_column(self) -> bool:
        return False
