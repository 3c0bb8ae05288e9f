"""Predict from, and score rows under, a mixture of regressions in the user's own units."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unmix.data.cases import Cases
from unmix.families.shares import log_normaliser
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.quantiles import mixture_quantiles
from unmix.numerics.threads import spans

_PIECE = 16_384  # rows


@dataclass(frozen=True)
class Laws:
    """k linear laws in p predictors. A row with a NaN gives NaN."""

    weights: Floats  # (k,) summing to 1; with a gate, their average over the fitted rows
    coef: Floats  # (k, p)
    intercept: Floats  # (k,)
    sigma: Floats  # (k,)
    gate_coef: Floats  # (k, g) of the log-odds; g is 0 without a gate
    gate_intercept: Floats  # (k,)
    tail: float = math.inf  # degrees of freedom of the noise
    background_weight: float = 0.0  # of a uniform response; `weights` divide the rest
    background_log_density: float = -math.inf

    @classmethod
    def plain(cls, weights: Floats, coef: Floats, intercept: Floats, sigma: Floats) -> "Laws":
        """With Gaussian noise and no gate."""
        return cls(weights, coef, intercept, sigma, np.empty((len(weights), 0)), np.log(weights))

    def order(self) -> Ints:
        """By falling weight."""
        return np.argsort(-self.weights, kind="stable")

    def take(self, components: Ints) -> "Laws":
        """Those components, with log-odds taken against the first of them."""
        own = {
            name: value[components]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray)
        }
        for name in ("gate_coef", "gate_intercept"):
            own[name] = own[name] - own[name][0]
        return replace(self, **own)  # type: ignore[arg-type]

    def means(self, x: Floats) -> Floats:
        """Each law's prediction, (n, k)."""
        return (self.coef @ x.T + self.intercept[:, None]).T

    def log_priors(self, z: Floats) -> Floats:
        """The logarithm of each law's weight before the response is known, (n, k)."""
        if not self.gate_coef.size:
            return np.broadcast_to(np.log(self.weights), (len(z), len(self.weights)))
        odds = (self.gate_coef @ z.T + self.gate_intercept[:, None]).T
        return odds - _log_total(odds)[:, None]

    def distances(self, cases: Cases) -> Floats:
        """Squared residuals in units of each law's noise, (n, k)."""
        scaled = (cases.y[:, None] - self.means(cases.x)) / self.sigma
        return np.square(np.clip(scaled, -1e150, 1e150))

    def log_density(self, cases: Cases) -> Floats:
        """Of each response, given its predictors."""
        return _in_pieces(cases, lambda piece: _log_total(self._log_joint(piece)))

    def nearest(self, cases: Cases) -> Floats:
        """The least of each row's `distances`."""
        return _in_pieces(cases, lambda piece: self.distances(piece).min(axis=1))

    def memberships(self, cases: Cases) -> Floats:
        """Each law's probability once the response is known. The background has what is left."""
        joint = self._log_joint(cases)
        shares = np.exp(joint - joint.max(axis=1, keepdims=True))
        return (shares / shares.sum(axis=1, keepdims=True))[:, : len(self.weights)]

    def labels(self, cases: Cases) -> Ints:
        """The most probable law, or -1 for the background."""
        labels = self._log_joint(cases).argmax(axis=1)
        return np.where(labels < len(self.weights), labels, -1)

    def quantile(self, x: Floats, z: Floats, probability: float) -> Floats:
        """Of each row's response, among the laws."""
        shares, priors = np.full(len(x), probability), np.exp(self.log_priors(z))
        return mixture_quantiles(shares, priors, self.means(x), self.sigma, self.tail)

    def sample(self, x: Floats, z: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """A response for each row, and the law that gave it."""
        n, k = len(x), len(self.weights)
        labels = (self.log_priors(z) + rng.gumbel(size=(n, k))).argmax(axis=1)
        noise = rng.standard_normal(n) if self.tail == math.inf else rng.standard_t(self.tail, n)
        return self.means(x)[np.arange(n), labels] + self.sigma[labels] * noise, labels

    def _log_joint(self, cases: Cases) -> Floats:
        costs = self.distances(cases)
        if self.tail < math.inf:
            costs = (self.tail + 1) * np.log1p(costs / self.tail)
        heights = log_normaliser(1, self.tail) + math.log1p(-self.background_weight)
        joint = heights - np.log(self.sigma) - 0.5 * costs
        joint += self.log_priors(cases.z)
        if not self.background_weight:
            return joint
        uniform = math.log(self.background_weight) + self.background_log_density
        return np.column_stack([joint, np.full(len(joint), uniform)])


def _in_pieces(cases: Cases, score: Callable[[Cases], Floats]) -> Floats:
    """One number a row, without holding one for every row and law."""
    return np.concatenate([score(cases.take(span)) for span in spans(len(cases.y), _PIECE)])


def _log_total(logs: Floats) -> Floats:
    top = logs.max(axis=1)
    return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
