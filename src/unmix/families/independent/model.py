"""What is fitted: components that are products of three parts, any of which may be absent.

The parts are categorical items, single columns of some distribution, and one block of Gaussians.
A component's theta is one line: the square root of each level's probability, the singles'
parameters, and the Gaussian block, flat, whose last entry is the weight. Its summary has the
block's sums in one line, and those of the items and the singles in a second.

A packed row has the block's columns, a code for each bundle of items, and then each single's value
with a flag that it is known.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from unmix.families.distributions.compiled import address_of, distribution_at
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.model import IS_SHARED, Univariate
from unmix.families.gaussian.model import Gaussians
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.blocks import BLOCK
from unmix.numerics.packs import LANES, aligned_zeros

PREPARED, POINT, MOVE, OUT = range(4)  # a workspace's copies of the Gaussian block


class Items(NamedTuple):
    """Categorical columns, in bundles: one look-up then scores a row on several of them.

    A bundle has a cell for every combination of answers. An item's last digit means no answer.
    """

    starts: Ints  # (items + 1,): of each item's levels, in a line
    bundles: Ints  # (items,)
    strides: Ints  # (items,): from one digit to the next, among its bundle's cells
    cell_starts: Ints  # (bundles + 1,)
    overall: Floats  # each level's share of its item's answers

    @classmethod
    def of(cls, sizes: Ints, overall: Floats, most_cells: int) -> Self:
        """Return items with so many levels, in bundles of at most so many cells if they can be."""
        cells: list[int] = []
        bundles, strides = [], []
        for digits in (sizes + 1).tolist():
            if not cells or cells[-1] * digits > most_cells:
                cells.append(1)
            bundles.append(len(cells) - 1)
            strides.append(cells[-1])
            cells[-1] *= digits
        starts, cell_starts = np.cumsum([0, *sizes]), np.cumsum([0, *cells])
        return cls(starts, np.array(bundles, int), np.array(strides, int), cell_starts, overall)

    def codes(self, answers: Floats) -> Floats:
        """Return each row's cell in each bundle, from the numbers of its levels or NaN."""
        codes = np.tile(self.cell_starts[:-1, None].astype(float), len(answers))
        for item, size in enumerate(np.diff(self.starts).tolist()):
            codes[self.bundles[item]] += self.strides[item] * np.fmin(answers[:, item], size)
        return codes.T

    def totals(self, values: Floats) -> Floats:
        """Return, in each level's place along the last axis, the sum over its item's levels."""
        if not values.shape[-1]:
            return values
        sums = np.add.reduceat(values, self.starts[:-1], axis=-1)
        return np.repeat(sums, np.diff(self.starts), axis=-1)


class Singles(NamedTuple):
    """Columns that each have a distribution of their own: the fields of `Univariate`s, stacked.

    A tuple of those would have to be compiled again for every number of columns.
    """

    addresses: Ints  # (singles,): of their compiled functions
    starts: Ints  # (singles + 1,): of their parameters, in a line
    flags: Bools  # (singles, 3): has_spread, is_discrete and is_scored
    ends: Floats  # (singles, 2)
    ranges: Floats  # (8, parameters)
    limits: Floats  # (singles, 3)
    moments: Floats  # (singles, 2): the data's mean and variance
    overall: Floats  # (parameters,): which have those moments
    cost: float

    @classmethod
    def of(cls, models: Sequence[Univariate], first: int, moments: Floats, overall: Floats) -> Self:
        """Return singles whose parameters begin at `first` in a line."""
        flags = [(own.has_spread, own.is_discrete, own.is_scored) for own in models]
        return cls(
            addresses=np.array([own.address for own in models], dtype=np.int64),
            starts=np.cumsum([first, *(own.ranges.shape[1] for own in models)]),
            flags=np.array(flags, dtype=bool).reshape(-1, 3),
            ends=np.reshape([own.ends for own in models], (-1, 2)),
            ranges=np.hstack([np.empty((IS_SHARED + 1, 0)), *(own.ranges for own in models)]),
            limits=np.reshape([own.limits for own in models], (-1, 3)),
            moments=moments,
            overall=overall,
            cost=float(sum(own.cost for own in models)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has its own addresses."""
        return _rebuild, ([*map(distribution_at, self.addresses.tolist())], *self[1:])


def _rebuild(distributions: list[Distribution], *fields: Any) -> Singles:
    return Singles(np.array([*map(address_of, distributions)], dtype=np.int64), *fields)


class Table(NamedTuple):
    """Packed rows. They are grouped by the gaps in their Gaussian block, as `Incomplete` are."""

    x: Floats
    gaps: Ints


class TableWorkspace(NamedTuple):
    offsets: Floats  # these two are shared with the block's own workspace
    scores: Floats
    block: Workspace
    thetas: Floats  # (4, k, *the block's shape)
    sums: Floats  # the block's summary
    cell_scores: Floats  # (k, cells)
    codes: Any  # (bundles, BLOCK * LANES): of the rows being scored
    packs: Floats  # (3, BLOCK or more, LANES), for a single
    spare: Floats  # (its parameters or more,)
    room: Floats  # (4, ...): flat, for its thetas, its summary and its own workspace


class Independent(NamedTuple):
    n_components: int
    least_count: float
    items: Items
    singles: Singles
    gaussians: Gaussians | None  # for any number of components
    block_shape: tuple[int, int]  # of one component's Gaussian parameters; (1, 1) without any
    fixed: Floats = np.empty((0, 0, 0))

    @property
    def degrees(self) -> float:
        return math.inf

    @property
    def block(self) -> Gaussians | None:
        return self.gaussians and self.gaussians._replace(n_components=self.n_components)

    @property
    def theta_shape(self) -> tuple[int, int, int]:
        return self.n_components, 1, int(self.singles.starts[-1]) + math.prod(self.block_shape)

    @property
    def summary_shape(self) -> tuple[int, int, int]:
        sums = self.items.cell_starts[-1] + len(self.singles.overall) + len(self.singles.addresses)
        return self.n_components + 1, 2, max(int(sums), math.prod(self.block_shape) + 1)

    @property
    def n_parameters(self) -> int:
        each = len(self.items.overall) - len(self.items.bundles) + len(self.singles.overall)
        repeated = (self.n_components - 1) * int(self.singles.ranges[IS_SHARED].sum())
        return self.n_components * each - repeated + (self.block.n_parameters if self.block else 0)

    def pass_cost(self, n_rows: int) -> float:
        cells = self.items.cell_starts
        per_row = 1.5 + 0.8 * (len(cells) - 1) + 2.5 * self.singles.cost
        own = n_rows * per_row + 3 * int(cells[-1]) + 25 * self.theta_shape[2] + 100
        return self.n_components * own + (self.block.pass_cost(n_rows) if self.block else 0.0)

    def workspace(self) -> TableWorkspace:
        k, cells, size = (
            self.n_components,
            self.items.cell_starts,
            2 + int(np.diff(self.singles.starts).max(initial=0)),
        )
        if self.block:
            block = self.block.workspace()
        else:
            unused, scores = np.empty((0, 0, 0)), aligned_zeros(k + 1, BLOCK, LANES)
            block = Workspace(unused, np.zeros((2, k + 1)), scores, unused[None], unused)
        return TableWorkspace(
            offsets=block.offsets,
            scores=block.scores,
            block=block,
            thetas=np.zeros((4, k, *self.block_shape)),
            sums=np.zeros((k + 1, *self.block_shape)),
            cell_scores=np.zeros((k, cells[-1])),
            codes=np.zeros((len(cells) - 1, BLOCK * LANES), np.uint32),
            packs=aligned_zeros(3, max(BLOCK, size), LANES),
            spare=np.zeros(size),
            room=np.zeros((4, 2 * (k + 1) * size**2)),
        )

    def split(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the roots, the singles' parameters and the Gaussian block, of any variant."""
        roots, parameters, block = np.split(theta[:, 0], self.singles.starts[[0, -1]], axis=1)
        return roots, parameters, block.reshape(len(theta), -1, self.block_shape[1])

    def join(self, roots: Floats, parameters: Floats, block: Floats) -> Floats:
        """Return the theta that `split` divides so."""
        return np.hstack([roots, parameters, block.reshape(len(block), -1)])[:, None]

    def convert(self, theta: Floats) -> Floats:
        roots, parameters, block = self.split(theta)
        return self.join(roots, parameters, self.block.convert(block) if self.block else block)
