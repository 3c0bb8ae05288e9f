"""Translate between a table's rows and models and the engine's. Only Gaussians are rescaled."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.engine.protocol import Chunk
from unmix.families import moves
from unmix.families.distributions.family import DistributionFamily
from unmix.families.family import Request, Units, pack_weights
from unmix.families.gaussian.fitted_shaped import log_jacobians, logarithms
from unmix.families.gaussian.shaped import on_logs
from unmix.families.gaussian.units import GaussianUnits
from unmix.families.independent import kernels, starts
from unmix.families.independent.coordinates import IndependentCoordinates, part_thetas
from unmix.families.independent.fitted import FittedIndependent
from unmix.families.independent.identification import is_identified
from unmix.families.independent.model import Independent, Items, Singles, Table
from unmix.families.independent.schema import Schema, columns_of
from unmix.mixing import components as protocol
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Floats
from unmix.numerics.packs import to_packs

_ROWS_MEASURED = 2048
_MOST_CELLS, _ROWS_A_CELL = 256, 16  # of a bundle, which each pass fills and empties
_FEW_PATTERNS = 0.8  # of the rows
_NO_GAPS = np.empty((0, 0), np.int64)


@dataclass(frozen=True)
class IndependentUnits(Units):
    """See `unmix.families.family.Units`."""

    schema: Schema
    items: Items
    singles: Singles
    block: GaussianUnits | None
    single_units: tuple[Units, ...]

    packs_values = False

    @classmethod
    def of(cls, schema: Schema, data: Observations, request: Request) -> Self:
        request, block = replace(request, fixed={}), None
        if schema.gaussians:  # always packed as if with gaps, so that one kernel serves all tables
            block = GaussianUnits.of(_block_rows(schema, data), request)
            block = replace(block, has_gaps=True)
        items = Items.of(
            schema.sizes, _overall_shares(schema, data), min(_MOST_CELLS, len(data) // _ROWS_A_CELL)
        )
        moments, overall, single_units = np.empty((len(schema.singles), 2)), [np.empty(0)], []
        for own, a, distribution in zip(moments, schema.singles, schema.distributions, strict=True):
            column = _known_values(data, a)
            own[:] = column.y.mean(), column.y.var()
            skew = own[0] - np.median(column.y)
            overall.append(distribution.parameters_of(own[:1], own[1:], skew)[0])
            family = DistributionFamily.of(distribution, "full", 1)
            single_units.append(family.units(column, Request(family, request.counts)))
        models = [units.components(1, "full") for units in single_units]
        singles = Singles.of(models, len(items.overall), moments, np.concatenate(overall))
        return cls(schema, items, singles, block, tuple(single_units))

    @property
    def value_scale(self) -> tuple[Floats, Floats]:
        origin, unit = np.zeros(len(self.schema.columns)), np.ones(len(self.schema.columns))
        if self.block:
            origin[self.schema.gaussians], unit[self.schema.gaussians] = self.block.value_scale
        return origin, unit

    def log_jacobian(self, rows: Observations) -> float:
        return float(log_jacobians(rows, self.schema.logs) @ rows.frequencies)

    def pack(self, rows: Observations, covariates: Floats | None) -> Chunk:
        schema = self.schema
        parts = [self.items.codes(rows.values[:, schema.items] if schema.numeric else rows.values)]
        for values in rows.values.T[schema.singles]:
            parts += [np.nan_to_num(values), ~np.isnan(values)]
        others = np.column_stack(parts if covariates is None else [*parts, covariates])
        if not self.block:
            return Chunk(Table(to_packs(others), _NO_GAPS), pack_weights(rows))
        values = logarithms(rows.values[:, schema.gaussians], schema.block_logs)
        packed: Any = self.block.pack(Observations(values, rows.weights), others)
        return Chunk(Table(*packed.rows), packed.weights)

    def merged(self, data: Observations) -> Observations:
        """Return each pattern of answers once, with its frequency, if many are repeated."""
        digits = (self.schema.sizes + 1).tolist()
        if self.schema.numeric or data.have_own_weights or math.prod(digits) > 2**53:
            return data
        places = np.cumprod([1.0, *digits[:-1]])

        def patterns(rows: Observations) -> Floats:
            return np.fmin(rows.values, self.schema.sizes) @ places

        seen = data.handful(_ROWS_MEASURED)
        if len(np.unique(patterns(seen))) > _FEW_PATTERNS * len(seen):
            return data
        _, firsts, which = np.unique(patterns(data), return_index=True, return_inverse=True)
        return Observations(data.values[firsts], np.bincount(which, data.weights).astype(float))

    def components(self, count: int, variant: str) -> Independent:
        has_floor = any(not own.support.is_discrete for own in self.schema.distributions)
        least_count = 2.5 if has_floor else 0.5
        if not self.block:
            return Independent(count, least_count, self.items, self.singles, None, (1, 1))
        block = self.block.components(count, variant)
        least_count = max(least_count, block.least_count)
        return Independent(
            count, least_count, self.items, self.singles, block, block.theta_shape[1:]
        )

    def rows_needed(self, components: Independent) -> int:
        return components.block_shape[0]

    def is_identified(self, components: Independent) -> bool:
        sizes = tuple(self.schema.sizes.tolist())
        return bool(self.schema.numeric) or is_identified(sizes, components.n_components)

    def to_theta(self, components: Independent, fitted: FittedIndependent) -> Floats:
        block = np.zeros((fitted.n_components, 1))
        if self.block and components.block:
            block = self.block.to_theta(components.block, fitted.block)
        return components.join(np.sqrt(fitted.level_shares), fitted.single_parameters, block)

    def to_fitted(
        self, components: Independent, theta: Floats, mixing: Mixing
    ) -> FittedIndependent:
        (roots, parameters, block), k = components.split(theta), len(theta)
        means, covariances = np.empty((k, 0)), np.empty((k, 0, 0))
        if self.block and components.block:
            gaussians = self.block.to_fitted(components.block, block, mixing)
            means, covariances = gaussians.means, gaussians.covariances
        return FittedIndependent(
            mixing=mixing,
            schema=self.schema,
            level_shares=roots**2 / self.items.totals(roots**2),
            single_parameters=parameters.copy(),
            gaussian_means=means,
            gaussian_covariances=covariances,
        )

    def coordinates(self, components: Independent, theta: Floats) -> IndependentCoordinates:
        models = [(own, own.components(len(theta), "full")) for own in self.single_units]
        if self.block and components.block:
            models.insert(0, (self.block, components.block))
        each = zip(models, part_thetas(components, theta), strict=True)
        parts = [units.coordinates(model, own) for (units, model), own in each]
        return IndependentCoordinates(components, theta, parts)

    def random_start(
        self, data: Observations, components: Independent, rng: np.random.Generator
    ) -> Floats:
        """Return uniformly random probabilities, and each numeric part's own start."""
        k = components.n_components
        shares, block = rng.exponential(size=(k, len(self.items.overall))), np.zeros((k, 1))
        if self.block and components.block:
            rows = _block_rows(self.schema, data)
            block = self.block.random_start(rows, components.block, rng)
        parameters = [np.empty((k, 0))]
        for a, units in zip(self.schema.singles, self.single_units, strict=True):
            known = _known_values(data, a)
            parameters.append(
                units.random_start(known, units.components(k, "full"), rng)[:, 0, :-1]
            )
        roots = np.sqrt(shares / self.items.totals(shares))
        return components.join(roots, np.hstack(parameters), block)


def _block_rows(schema: Schema, data: Observations) -> Observations:
    return on_logs(columns_of(data, schema.gaussians), schema.block_logs)


def _known_values(data: Observations, column: int) -> Observations:
    own = columns_of(data, [column])
    return own.take(~own.are_missing())


def _overall_shares(schema: Schema, data: Observations) -> Floats:
    """Return about the share of each level among its item's answers. None is zero."""
    seen, shares = data.handful(_ROWS_MEASURED), [np.empty(0)]
    weights = seen.frequencies * (len(seen) / seen.total_weight)
    for a, size in zip(schema.items, schema.sizes.tolist(), strict=True):
        digits = np.fmin(seen.values[:, a], size).astype(np.int64)
        counts = np.bincount(digits, weights, size)[:size] + 0.5
        shares.append(counts / counts.sum())
    return np.concatenate(shares)


protocol.score_block.register(Table, kernels.score_block)
protocol.add_block_sums.register(Table, kernels.add_block_sums)
protocol.prepare.register(Independent, kernels.prepare)
protocol.update.register(Independent, kernels.update)
protocol.gradient.register(Independent, kernels.gradient)
protocol.is_admissible.register(Independent, kernels.is_admissible)
protocol.separation.register(Independent, kernels.separation)
protocol.propose.register(Independent, starts.propose)
moves.width.register(Independent, starts.width)
moves.absorb.register(Independent, moves.average)
