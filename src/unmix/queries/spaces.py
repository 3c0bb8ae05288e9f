"""Random queries within a limit, with their energy on the features that are asked for."""

from abc import ABC, abstractmethod

import numpy as np

from unmix.numerics.arrays import Bools, Floats
from unmix.queries.limits import NAMED, Limit, QueryLimits

_DECIMALS = 2  # of the entries of a full-sized query under "norm"
_BLEND = 6  # features that share a total, at most, if so few can hold it
_CHOOSINESS = 4  # a listed query's chance goes as this power of its use


class Space(ABC):
    """The queries that may be asked.

    ``rest`` (p,) is each feature's setting nearest to zero, and ``spread`` (p,) its unit: half of
    its range. Estimates and designs are made in these units, so that the user's never matter.
    ``reach`` (p,) is how far from rest it can go.
    """

    rest: Floats
    spread: Floats
    reach: Floats
    is_discrete = True  # two features are often equal

    @abstractmethod
    def draw(self, energies: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        """Return a query for each of ``sizes``, as near to the wishes as the limit allows.

        ``energies`` (p,) are the mean squares wished for, of mean 1. A size of 1 asks for extreme
        settings, which teach most; a smaller one for any settings, up to that share of the range.
        """


def space_of(limit: Limit, n_features: int) -> Space:
    """Return the space of a limit that has been checked."""
    if isinstance(limit, tuple):
        return Catalogue(np.array(limit))
    stated = NAMED[limit] if isinstance(limit, str) else limit
    return Ball(n_features) if stated is None else Lattice(stated, n_features)


class Ball(Space):
    """Queries whose squared length is at most the number of features."""

    is_discrete = False

    def __init__(self, n_features: int) -> None:
        self.rest, self.spread = np.zeros(n_features), np.ones(n_features)
        self.reach = self.spread

    def draw(self, energies: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        queries = rng.standard_normal((len(sizes), len(energies)))
        queries *= np.sqrt(energies)
        lengths = np.sqrt(np.einsum("ij,ij->i", queries, queries) / len(energies))
        steps = 10.0 ** np.rint(_DECIMALS - np.log10(sizes))  # in a unit
        # The margin is for the rounding of whoever checks the length.
        queries *= (sizes * steps * (1 - 1e-12) / lengths)[:, None]
        return np.trunc(queries) / steps[:, None] + 0.0


class Lattice(Space):
    """Queries that keep to `QueryLimits`."""

    def __init__(self, limits: QueryLimits, n_features: int) -> None:
        self._limits, self._dials = limits, limits.dials(n_features)
        self._most_active = min(limits.max_active or n_features, n_features)
        self.rest, self.spread = self._dials.rest, (self._dials.high - self._dials.low) / 2
        self.reach = np.maximum(self._dials.high - self.rest, self.rest - self._dials.low)

    def draw(self, energies: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        shape = len(sizes), len(energies)
        if self._limits.total is not None:
            return self._blends(self._limits.total, _priorities(energies, shape, rng), rng)
        low, high = self._dials.low, self._dials.high
        shares = rng.random(shape)
        queries = np.where(shares < 0.5, low, high)
        graded = sizes < 1
        within = low + shares[graded] * (high - low) - self.rest
        queries[graded] = self._dials.nearest(self.rest + sizes[graded, None] * within)
        if self._most_active < len(energies):
            priorities = np.where(queries == self.rest, -np.inf, _priorities(energies, shape, rng))
            queries = np.where(_highest(priorities, self._most_active), queries, self.rest)
        return queries

    def _blends(self, total: float, priorities: Floats, rng: np.random.Generator) -> Floats:
        """Deal the total out in whole steps, at random, among the features of highest priority.

        One feature alone would teach most of itself, but not which vector its replies came from.
        """
        low, high, step, _ = self._dials
        room = np.floor((high - low) / step + 1e-6).astype(np.int64)
        n_steps = round((total - low.sum()) / step[0])
        steps = np.zeros(priorities.shape, dtype=np.int64)
        for row, priority in zip(steps, priorities, strict=True):
            order = np.argsort(-priority)
            if room[order[: self._most_active]].sum() < n_steps:
                order = np.argsort(-room * rng.uniform(1, 1 + 1e-9, len(room)))
            needed = int(np.searchsorted(np.cumsum(room[order]), n_steps)) + 1
            chosen = order[: min(needed + rng.integers(1, _BLEND), self._most_active)]
            while left := n_steps - row.sum():
                unfilled = chosen[row[chosen] < room[chosen]]
                dealt = rng.multinomial(left, rng.dirichlet(np.ones(len(unfilled))))
                row[unfilled] = np.minimum(row[unfilled] + dealt, room[unfilled])
        return self._dials.nearest(low + steps * step)


class Catalogue(Space):
    """Queries from a list. Each may be asked many times."""

    def __init__(self, allowed: Floats) -> None:
        low, high = allowed.min(axis=0), allowed.max(axis=0)
        self.rest, self.spread = np.clip(0.0, low, high), (high - low) / 2
        self.reach, self._allowed = np.maximum(high - self.rest, self.rest - low), allowed
        self._squares = ((allowed - allowed.mean(axis=0)) / self.spread) ** 2

    def draw(self, energies: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        use = self._squares @ energies
        odds = (use / use.max()) ** _CHOOSINESS
        # Half are drawn evenly, since a few favourites could not tell the features apart.
        chances = (odds / odds.sum() + 1 / len(odds)) / 2
        return self._allowed[rng.choice(len(chances), len(sizes), p=chances)]


def _priorities(energies: Floats, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Return keys whose highest are a sample of the features, in proportion to their energies."""
    return np.log(energies) + rng.gumbel(size=shape)


def _highest(priorities: Floats, count: int) -> Bools:
    return priorities > np.partition(priorities, -count - 1, axis=1)[:, [-count - 1]]
