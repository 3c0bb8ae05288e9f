"""Responses that many rows have exactly, whatever their predictors. No law accounts for them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from unmix.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class Heaps:
    """A row has one of the values with its share as probability, and otherwise follows the laws."""

    values: Floats = field(default_factory=lambda: np.empty(0))  # rising
    shares: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def rest(self) -> float:
        """The share of the rows that follow the laws."""
        return float(1 - self.shares.sum())

    def hold(self, y: Floats) -> Bools:
        return np.isin(y, self.values)

    def loglik(self, total_weight: float) -> float:
        """Return the log-probability of which of so many rows are in which heap, or in none."""
        shares = np.append(self.shares, self.rest)
        return float(total_weight * shares @ np.log(shares))

    def log_shares(self, y: Floats) -> Floats:
        """Return each row's part of that."""
        logs = np.full(len(y), math.log(self.rest))
        for value, share in zip(self.values, self.shares, strict=True):
            logs[y == value] = math.log(share)
        return logs

    def mean(self, of_laws: Floats) -> Floats:
        return self.rest * of_laws + self.values @ self.shares

    def quantile(self, of_laws: Callable[[float], Floats], probability: float) -> Floats:
        """Return a quantile of each row's response, given the function for those of the laws."""
        passed = np.append(0.0, np.cumsum(self.shares))
        found = []
        for least, share in zip([-np.inf, *self.values], passed, strict=True):
            own = (probability - share) / self.rest
            if own <= 0:
                found.append(0 * of_laws(0.5) + least)
            elif own < 1:
                found.append(np.maximum(of_laws(own), least))
        return np.min(found, axis=0)

    def draw(self, of_laws: Floats, rng: np.random.Generator) -> Floats:
        """Return the laws' responses, with a random share of them moved to the heaps."""
        if not self.values.size:
            return of_laws
        which = rng.choice(len(self.values) + 1, len(of_laws), p=[*self.shares, self.rest])
        return np.where(which < len(self.values), np.append(self.values, 0.0)[which], of_laws)
