"""Which family each column of a table has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from unmix.data.columns import Columns
from unmix.data.kinds import CATEGORICAL, GAUSSIAN
from unmix.data.levels import Level
from unmix.data.observations import Observations
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.lognormal import LOGNORMAL
from unmix.numerics.arrays import Floats, Ints


class Column(NamedTuple):
    """An item has levels, and a single has a distribution. The others are the Gaussian block.

    A lognormal column is in that block too, by its logarithm, and so keeps its correlations.
    """

    name: str
    levels: tuple[Level, ...] = ()
    distribution: Distribution | None = None

    @property
    def family(self) -> str:
        if self.distribution:
            return self.distribution.name
        return CATEGORICAL if self.levels else GAUSSIAN

    @property
    def is_in_block(self) -> bool:
        return self.family in (GAUSSIAN, LOGNORMAL.name)


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    has_names: bool  # or else its columns are called by their numbers in the user's array

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def items(self) -> list[int]:
        return [a for a, column in enumerate(self.columns) if column.levels]

    @cached_property
    def singles(self) -> list[int]:
        return [
            a for a, column in enumerate(self.columns) if not (column.levels or column.is_in_block)
        ]

    @cached_property
    def gaussians(self) -> list[int]:
        return [a for a, column in enumerate(self.columns) if column.is_in_block]

    @cached_property
    def logs(self) -> tuple[int, ...]:
        """Those of the Gaussians that are on a log scale."""
        return tuple(a for a in self.gaussians if self.columns[a].distribution)

    @cached_property
    def block_logs(self) -> tuple[int, ...]:
        """The same, by their places in the block."""
        return tuple(map(self.gaussians.index, self.logs))

    @cached_property
    def numeric(self) -> list[int]:
        return sorted(self.singles + self.gaussians)

    @cached_property
    def sizes(self) -> Ints:
        """Each item's number of levels."""
        return np.array([len(self.columns[a].levels) for a in self.items], dtype=np.int64)

    @cached_property
    def distributions(self) -> list[Distribution]:
        """Those of the singles."""
        return [own.distribution for own in self.take(self.singles).columns if own.distribution]

    @cached_property
    def places(self) -> dict[int, slice]:
        """Where each item's levels lie among all levels, and each single's parameters likewise."""
        widths = self.sizes.tolist(), [len(own.parameters) for own in self.distributions]
        return {
            column: slice(end - width, end)
            for columns, own in zip((self.items, self.singles), widths, strict=True)
            for column, width, end in zip(columns, own, np.cumsum(own).tolist(), strict=True)
        }

    def take(self, columns: Sequence[int]) -> Self:
        return replace(self, columns=tuple(self.columns[a] for a in columns))

    def with_logs(self, logs: Sequence[int]) -> Self:
        """Return the schema with just these of its Gaussians on a log scale."""
        columns = list(self.columns)
        for a in self.gaussians:
            columns[a] = columns[a]._replace(distribution=LOGNORMAL if a in logs else None)
        return replace(self, columns=tuple(columns))

    def encode(self, x: Any) -> Floats:
        """Return new rows that have just these columns, or more under their names, as numbers."""
        d, levels = len(self.columns), tuple(column.levels for column in self.columns)
        names = self.names if self.has_names else None
        return Columns(d, names, tuple(range(d)), levels=levels).select(x)

    def decode(self, values: Floats) -> Any:
        """Return rows that have no gaps as a data frame, with each category by its name."""
        import pandas as pd

        def cells(column: Column, own: Floats) -> Any:
            return pd.Index(column.levels)[own.astype(np.int64)] if column.levels else own

        names = self.names if self.has_names else map(int, self.names)
        return pd.DataFrame(dict(zip(names, map(cells, self.columns, values.T), strict=True)))


def columns_of(rows: Observations, columns: Sequence[int]) -> Observations:
    """Return some columns of the rows' values, with their weights and their rounding."""
    steps = rows.rounding.steps
    rounding = rows.rounding if steps is None else replace(rows.rounding, steps=steps[columns])
    return Observations(rows.values[:, columns], rows.weights, rounding=rounding)
