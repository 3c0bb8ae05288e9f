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
from unmix.numerics.arrays import Floats, Ints


class Column(NamedTuple):
    """A categorical column has levels, a single has a distribution, and a Gaussian has neither."""

    name: str
    levels: tuple[Level, ...] = ()
    distribution: Distribution | None = None

    @property
    def family(self) -> str:
        if self.distribution:
            return self.distribution.name
        return CATEGORICAL if self.levels else GAUSSIAN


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
        return [a for a, column in enumerate(self.columns) if column.distribution]

    @cached_property
    def gaussians(self) -> list[int]:
        return [a for a, column in enumerate(self.columns) if column.family == GAUSSIAN]

    @cached_property
    def numeric(self) -> list[int]:
        return sorted(self.singles + self.gaussians)

    @cached_property
    def sizes(self) -> Ints:
        """Each item's number of levels."""
        return np.array([len(self.columns[a].levels) for a in self.items], dtype=np.int64)

    @cached_property
    def distributions(self) -> list[Distribution]:
        return [column.distribution for column in self.columns if column.distribution]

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
