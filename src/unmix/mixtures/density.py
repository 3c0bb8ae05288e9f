"""Score rows under a fitted mixture, in the user's own units and layout."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unmix.mixing.expectation import relative_densities
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.blocks import BLOCK, squared_distances
from unmix.numerics.elementary import log
from unmix.numerics.interrupts import checkpoint
from unmix.numerics.kernel import kernel
from unmix.numerics.packs import LANES, add_lanes, aligned_zeros, broadcast, if_less, load, store
from unmix.numerics.student import apply_tails, log_normaliser
from unmix.numerics.threads import map_in_threads, spans

_LOG_DENSITY, _NEAREST, _LABEL, _MEMBERSHIPS = range(4)
_WORTH_THREADS, _WORK_FOR_TWO_TASKS = 2e5, 4e6  # in rough nanoseconds
_FARTHEST = 1e300  # an overflowing distance would turn every membership into NaN


@dataclass(frozen=True)
class Density:
    """Gaussian or Student t components, and perhaps a uniform background.

    Every method takes rows of shape (n, d), in which NaN is a missing value.
    """

    weights: Floats  # with a background, they sum to less than 1
    means: Floats
    covariances: Floats
    degrees: float = math.inf
    background: float = -math.inf  # its log-density

    def log_density(self, x: Floats) -> Floats:
        return self._evaluate(x, _LOG_DENSITY)[:, 0]

    def nearest(self, x: Floats) -> Floats:
        """Return the least squared Mahalanobis distance to any component."""
        return self._evaluate(x, _NEAREST)[:, 0]

    def labels(self, x: Floats) -> Ints:
        """Return the most probable component, or -1 for the background."""
        return self._evaluate(x, _LABEL)[:, 0].astype(np.int64)

    def memberships(self, x: Floats) -> Floats:
        """Return each component's probability, (n, k). The background has what is left."""
        return self._evaluate(x, _MEMBERSHIPS)

    def impute(self, x: Floats) -> Floats:
        """Return a copy with each missing value replaced by its mean, given the rest of the row."""
        filled = x.copy()
        for seen, rows in group_by_pattern(x):
            known = x[rows][:, seen]
            shares = self._marginal(seen).memberships(known) + 1e-300
            shares /= shares.sum(axis=1, keepdims=True)
            guess = shares @ self.means[:, ~seen]
            for share, mean, covariance in zip(shares.T, self.means, self.covariances, strict=True):
                slopes = np.linalg.solve(covariance[seen][:, seen], covariance[seen][:, ~seen])
                guess += share[:, None] * ((known - mean[seen]) @ slopes)
            filled[np.ix_(rows, ~seen)] = guess
        return filled

    def alone(self, j: int, degrees: float = math.inf) -> "Density":
        """Return one component by itself, by default as a Gaussian."""
        return Density(np.ones(1), self.means[j, None], self.covariances[j, None], degrees)

    def _marginal(self, seen: Bools) -> "Density":
        background = self.background * seen.mean() if self.background > -math.inf else -math.inf
        covariances = self.covariances[:, seen][:, :, seen]
        return Density(self.weights, self.means[:, seen], covariances, self.degrees, background)

    def _evaluate(self, x: Floats, wanted: int) -> Floats:
        k, d = self.means.shape
        out, factorised = np.empty((len(x), k if wanted == _MEMBERSHIPS else 1)), self._factorised

        def run(span: slice) -> bool:
            rows = np.ascontiguousarray(x[span], np.float64).view()
            rows.flags.writeable = False  # one compiled version serves every input
            room = aligned_zeros(d + k + 2, BLOCK, LANES)
            block = room[:d].reshape(BLOCK, d, LANES)
            return _score(
                rows, *factorised, float(self.degrees), wanted, block, room[d:], out[span]
            )

        work = len(x) * (d + k * (1 + 0.03 * factorised[1][0].size))
        n_tasks = 2 * math.ceil(work / _WORK_FOR_TWO_TASKS) if work > _WORTH_THREADS else 1
        if any(map_in_threads(run, spans(len(x), -(-len(x) // n_tasks) or 1))):
            for seen, rows in group_by_pattern(x):
                out[rows] = self._marginal(seen)._evaluate(x[rows][:, seen], wanted)
        return out

    @cached_property
    def _factorised(self) -> tuple[Floats, Floats, Floats]:
        """An origin, and about it the factors and offsets that `prepare` makes for a pass."""
        (k, d), origin = self.means.shape, self.weights @ self.means
        sds = np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))
        if d and np.count_nonzero(self.covariances) == k * d:
            factors = np.empty((k, 2, d))
            factors[:, 0], factors[:, 1] = 1 / sds, (origin - self.means) / sds
        else:
            roots = np.linalg.cholesky(self.covariances / sds[:, :, None] / sds[:, None, :])
            factors = np.empty((k, d + 1, d))
            factors[:, :d] = np.linalg.inv(roots) * (np.tri(d) / sds[:, None, :])
            factors[:, d:] = (origin - self.means)[:, None, :] @ factors[:, :d].mT
            sds = sds * roots.diagonal(axis1=1, axis2=2)
        offsets = np.full(k + 1, self.background + math.log(max(1 - self.weights.sum(), 1e-300)))
        offsets[:k] = np.log(np.maximum(self.weights, 1e-300)) - np.log(sds).sum(axis=1)
        offsets[:k] += log_normaliser(d, self.degrees)
        padded = np.zeros((k, factors.shape[1], d + 1))
        padded[:, :, :d] = factors
        return origin, padded, offsets


def group_by_pattern(x: Floats) -> list[tuple[Bools, Ints]]:
    """Return each pattern of missing values, as the columns that it has, and its rows."""
    missing = np.isnan(x)
    rows = np.flatnonzero(missing.any(axis=1))
    if not rows.size:
        return []
    codes = np.packbits(missing[rows], axis=1)
    order = np.lexsort(codes.T)
    changes = np.flatnonzero((np.diff(codes[order], axis=0) != 0).any(axis=1)) + 1
    return [(~missing[group[0]], group) for group in np.split(rows[order], changes)]


@kernel
def _score(
    x: Floats,
    origin: Floats,
    factors: Floats,
    offsets: Floats,
    degrees: float,
    wanted: int,
    block: Floats,
    shares: Floats,
    out: Floats,
) -> bool:
    """Write what is wanted for each row. Return whether any value may be NaN."""
    k, d = len(factors), x.shape[1]
    has_gaps = False
    for start in range(0, len(x), BLOCK * LANES):
        checkpoint()
        size = min(BLOCK * LANES, len(x) - start)
        rows, answers, n_packs = x[start:], out[start:], -(-size // LANES)
        for p in range(n_packs):
            pack = block[p]
            for lane in range(LANES):
                row = rows[min(p * LANES + lane, size - 1)]
                for a in range(d):
                    pack[a, lane] = row[a]
            for a in range(d):
                store(pack, a, load(pack, a) - origin[a])
        for j in range(k):
            squared_distances(block[:n_packs], factors[j], shares[j])
        for p in range(n_packs):
            has_gaps |= math.isnan(add_lanes(load(shares, (0, p))))
            answer = broadcast(_FARTHEST)
            for j in range(k):
                distance = load(shares, (j, p))
                store(shares, (j, p), if_less(distance, _FARTHEST, distance, _FARTHEST))
                answer = if_less(distance, answer, distance, answer)
            if wanted != _NEAREST:
                for j in range(k if degrees < math.inf else 0):
                    apply_tails(shares[j, p:], shares[k], 1, d, degrees)
                top, total = relative_densities(shares, p, offsets)
                if wanted == _LOG_DENSITY:
                    answer = if_less(top, -0.4 * _FARTHEST, -math.inf, top + log(total))
                elif wanted == _MEMBERSHIPS:
                    answer = 1.0 / total
                else:
                    answer = broadcast(-1.0)
                    for j in range(k - 1, -1, -1):
                        answer = if_less(load(shares, (j, p)), 1.0, answer, j)
            store(shares, (k + 1, p), answer)
        last = shares[k + 1].flat
        for j in range(out.shape[1]):
            own = shares[j].flat
            for i in range(size):
                answers[i, j] = last[i] * own[i] if wanted == _MEMBERSHIPS else last[i]
    return has_gaps
