"""The parameters that a fit reports, and the scales on which their errors are nearly normal."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unmix.numerics.arrays import Bools, Floats, Ints

# Kinds of parameter. Their transformed scales are logit, plain, log, artanh, log, plain, and the
# arcsine of the root: a probability, unlike a share, may be 0 or 1. The errors of the second to
# fourth allow for few rows, as a normal mean's, sd's and correlation's do.
SHARE, LOCATION, SPREAD, CORRELATION, POSITIVE, REAL, PROBABILITY = range(7)
NO_COMPONENT = -1  # owns the parameters of the whole mixture
KNOWN_SPREAD = 1e9  # counts as so many rows, which leaves a mean's error normal

_LEAST_FREEDOM = 1.0
_LEAST_OWN_SHARE = 1e-12  # of a variance that is seen with noise


class Quantity(NamedTuple):
    """One parameter of every component."""

    name: str
    kind: int
    estimates: Floats
    listed: Bools | bool = True
    noise: float = 0.0  # an sd that a spread is only ever seen with, and is transformed with


@dataclass(frozen=True)
class Quantities:
    """Flat arrays: each component's parameters in turn, then those of the whole mixture."""

    components: Ints
    names: tuple[str, ...]
    kinds: Ints
    estimates: Floats
    listed: Bools
    counts: Floats  # the rows behind the spread that each one's error depends on
    freedom: Floats  # those, less the means or coefficients fitted to them
    noise: Floats

    @classmethod
    def of(
        cls, own: list[Quantity], shared: list[Quantity], counts: Floats, spent: Floats
    ) -> "Quantities":
        k, every = len(counts), own * len(counts) + shared
        components = np.repeat([*range(k), NO_COMPONENT], [*[len(own)] * k, len(shared)])
        estimates = np.column_stack([each.estimates for each in own])
        listed = np.column_stack([np.broadcast_to(each.listed, k) for each in own])
        freedom = np.maximum(counts - spent, _LEAST_FREEDOM)
        return cls(
            components,
            tuple(each.name for each in every),
            np.array([each.kind for each in every]),
            np.concatenate([estimates, *(each.estimates for each in shared)], axis=None),
            np.append(listed, np.ones(len(shared), bool)),
            np.maximum(counts, freedom)[components],
            freedom[components],
            np.array([each.noise for each in every]),
        )

    @property
    def sizes(self) -> Floats:
        """What rounding errors on the transformed scales are relative to."""
        return np.where(self.kinds == LOCATION, np.abs(self.estimates), 1.0)

    def by_component(self, values: Floats) -> Floats:
        """Return a view of the components' part of (..., q) as (..., k, parameters of one)."""
        size = np.count_nonzero(self.components != NO_COMPONENT)
        return values[..., :size].reshape(*values.shape[:-1], self.components.max() + 1, -1)

    def shifted(self, deviations: Floats) -> Floats:
        """Return the values that lie these transformed distances from the estimates."""
        at, growth = self.estimates, np.exp(np.clip(deviations, -300, 300))
        turn = np.tanh(deviations)
        with np.errstate(all="ignore"):  # each formula is also tried on the kinds it is not for
            share, correlation = at * growth / (1 - at + at * growth), (at + turn) / (1 + at * turn)
            seen, noise = np.hypot(at, self.noise) * growth, self.noise
            spread = seen * np.sqrt(np.maximum(1 - (noise / seen) ** 2, _LEAST_OWN_SHARE))
            by_kind = [
                share,
                at + deviations,
                spread,
                correlation,
                at * growth,
                at + deviations,
                np.sin(np.clip(_angle(at) + deviations, 0, np.pi / 2)) ** 2,
            ]
        return np.where(deviations == 0, at, np.choose(self.kinds, by_kind))

    def plain_errors(self, errors: Floats) -> Floats:
        """Return the standard errors that these transformed ones amount to."""
        at, seen = self.estimates, np.hypot(self.estimates, self.noise)
        slopes: Any = [at * (1 - at), 1.0, at, 1 - at**2, at, 1.0, np.sin(2 * _angle(at))]
        plain = errors * np.choose(self.kinds, slopes)
        # Near zero, a spread is known only to the square root of its variance's error.
        with np.errstate(all="ignore"):
            beside_noise = seen * np.fmin(errors * seen / at, np.sqrt(2 * errors))
        return np.where(self.noise > 0, beside_noise, plain)

    def reach(self, errors: Floats, level: float) -> Floats:
        """Return how far an interval runs either way, transformed: shape (2, q).

        For a component that stands apart these are Student's interval for a mean and the
        chi-squared interval for a spread, which are exact however few its rows.
        """
        from scipy.special import chdtri, ndtri, stdtrit

        tails = np.array([[1 - level], [1 + level]]) / 2
        counts, freedom, normal = self.counts, self.freedom, ndtri(tails)
        student = stdtrit(freedom, tails) * np.sqrt(counts / freedom)
        chi = np.log(counts / chdtri(freedom, tails)) * np.sqrt(counts / 2)
        fisher = normal * np.sqrt(counts / np.maximum(freedom - 2, _LEAST_FREEDOM))
        reach = errors * np.choose(self.kinds, [normal, student, chi, fisher, normal, normal, 0.0])
        return np.where(self.kinds == PROBABILITY, self._probability_reach(errors, normal), reach)

    def _probability_reach(self, errors: Floats, scores: Floats) -> Floats:
        """Return Wilson's interval for a component's own rows, widened for their being unknown.

        So an estimate that is stuck at 0 or 1 has an interval too.
        """
        at, spread = np.clip(self.estimates, 0, 1), 1 / self.counts
        pull = scores**2 * spread
        ends = at + pull / 2 + scores * np.sqrt(spread * (at * (1 - at) + pull / 4))
        wilson = _angle(ends / (1 + pull)) - _angle(at)
        excess = np.maximum(errors**2 - spread / 4, 0)
        return np.copysign(np.sqrt(wilson**2 + scores**2 * excess), scores)


def _angle(probabilities: Floats) -> Floats:
    return np.arcsin(np.sqrt(np.clip(probabilities, 0, 1)))


def logit(shares: Floats) -> Floats:
    """Return log-odds, which are finite even for a lone component's weight of 1."""
    return np.log(np.maximum(shares, 1e-12) / np.maximum(1 - shares, 1e-12))


def fisher_correlations(covariances: Floats) -> Floats:
    """Return the transformed correlations above the diagonals of (k, d, d), row by row."""
    sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    rows, columns = np.triu_indices(sds.shape[1], 1)
    correlations = covariances[:, rows, columns] / (sds[:, rows] * sds[:, columns])
    return np.arctanh(correlations.clip(-1 + 1e-15, 1 - 1e-15))


def transformed(quantity: Quantity) -> Floats:
    """Return a quantity's estimates on its transformed scale."""
    scales = {SHARE: logit, SPREAD: np.log, CORRELATION: np.arctanh, POSITIVE: np.log}
    return scales.get(quantity.kind, np.asarray)(quantity.estimates)  # type: ignore[operator]
