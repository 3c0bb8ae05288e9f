"""Mixtures of regressions on many predictors, found by sampling."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Bools, Floats
from unmix.numerics.blas import one_blas_thread
from unmix.sparse.model import LEAST_NOISE, Chain, Prior, Rows, Trace, support_prior
from unmix.sparse.posterior import Posterior

_SEARCH_ROWS = 3_000  # more rows than this make the search slower, and seldom surer
_LARGEST_SUPPORT = 300
_SWEEPS, _LEAST_SWEEPS = 200, 30  # many rows leave little doubt to average over
# Prior odds of each size of support to the one below. The search lets weak columns in, as they may
# lead somewhere. The verdict's odds are a power of the number of columns, since the more there
# are, the better some fit by chance.
_SEARCH_ODDS, _VERDICT_POWER = 0.9, -0.4


@dataclass(frozen=True)
class SampledLaws:
    """In the caller's units, for k laws in order of falling weight and p predictors."""

    coef: Floats  # (k, p) exactly zero off the support
    intercept: Floats  # (k,) zeros if none was asked for
    inclusion: Floats  # (k, p) probabilities of not being zero
    weights: Floats  # (k,)
    sigma: Floats  # (k,)
    support_penalty: float  # twice the log of the number of supports of those sizes


@one_blas_thread()
def sample_regression(
    x: Floats,
    y: Floats,
    weight: Floats,
    n_components: int,
    *,
    sparse: bool = True,
    intercept: bool = True,
    shared_noise: bool = False,
    least_sigma: float = 0.0,
    rng: np.random.Generator,
) -> SampledLaws:
    """Return the laws of a mixture of regressions, and with ``sparse`` their supports.

    ``x`` (n, p) has no column for the intercept. It and ``y`` are finite and in any units, and
    ``weight`` holds frequencies of zero or more. Without ``sparse`` every predictor is in every
    law, which makes a good start for a dense fit. A wild response never sways the sampler.

    The support's penalty makes BIC the extended one of Chen and Chen (2008), which stays consistent
    when predictors outnumber rows.
    """
    rows, units = _standardise(x, y, weight, intercept)
    n_forced = int(intercept) if sparse else rows.x.shape[1]
    floor = max(LEAST_NOISE, least_sigma / units.y_scale) ** 2
    supports, trace = _select(rows, n_forced, n_components, shared_noise, floor, rng)

    # The posterior's own means average over supports, so each law is solved on the chosen one.
    shares, coef = trace.membership * rows.weight[:, None] + 1e-300, np.zeros(supports.shape)
    for line, support, root in zip(coef, supports, np.sqrt(shares).T, strict=True):
        line[support] = np.linalg.lstsq(rows.x[:, support] * root[:, None], rows.y * root)[0]
    counts = shares.sum(axis=0)
    variances = (shares * (rows.y[:, None] - rows.x @ coef.T) ** 2).sum(axis=0) / counts

    order = np.argsort(-counts, kind="stable")
    slopes, intercepts = units.restore(coef[order])
    n_free, sizes = rows.x.shape[1] - n_forced, supports.sum(axis=1) - n_forced
    return SampledLaws(
        coef=slopes,
        intercept=intercepts,
        inclusion=units.spread(trace.inclusion[order]),
        weights=np.maximum(counts[order] / counts.sum(), 1e-6),
        sigma=np.sqrt(np.maximum(variances, floor)[order]) * units.y_scale,
        support_penalty=2 * sum(math.log(math.comb(n_free, int(size))) for size in sizes),
    )


class _Units(NamedTuple):
    """How the sampler's columns (the intercept, then those that vary) relate to the caller's."""

    n_leading: int
    used: Bools
    x_centre: Floats
    x_scale: Floats
    y_centre: float
    y_scale: float

    def spread(self, values: Floats) -> Floats:
        """Give each of the caller's predictors its value, and zero to those left out."""
        full = np.zeros((len(values), len(self.used)))
        full[:, self.used] = values[:, self.n_leading :]
        return full

    def restore(self, coef: Floats) -> tuple[Floats, Floats]:
        slopes = self.spread(coef) * (self.y_scale / self.x_scale)
        at_centre = self.y_centre + self.y_scale * coef[:, : self.n_leading].sum(axis=1)
        return slopes, at_centre - slopes @ self.x_centre


def _standardise(x: Floats, y: Floats, weight: Floats, intercept: bool) -> tuple[Rows, _Units]:
    counted, shares = weight > 0, weight / weight.sum()
    used = np.any(x[counted] != (x[counted.argmax()] if intercept else 0.0), axis=0)
    x_centre = shares @ x if intercept else np.zeros(x.shape[1])
    design = np.ones((len(y), int(intercept) + int(used.sum())))
    varying, x_scale = design[:, int(intercept) :], np.ones(x.shape[1])
    np.subtract(x if used.all() else x[:, used], x_centre[used], out=varying)
    x_scale[used] = np.sqrt(np.einsum("i,ij,ij->j", shares, varying, varying))
    varying /= x_scale[used]
    # Quantiles, so that a gross outlier does not set the scale of the prior.
    y_centre = float(np.median(y[counted])) if intercept else 0.0
    sizes = np.abs(y[counted] - y_centre)
    y_scale = float(np.quantile(sizes, 0.9) / 1.645 or sizes.max() or 1.0)
    units = _Units(int(intercept), used, x_centre, x_scale, y_centre, y_scale)
    return Rows(design, (y - y_centre) / y_scale, weight), units


def _select(
    rows: Rows,
    n_forced: int,
    n_components: int,
    shared_noise: bool,
    floor: float,
    rng: np.random.Generator,
) -> tuple[Bools, Trace]:
    """Return the supports, and the trace that they come from."""
    order = rng.permutation(np.flatnonzero(rows.weight > 0))
    # Copies of a row repeat its noise, and are no fresh evidence for a column: scale the weights
    # to Kish's effective sample size.
    weight = rows.weight[order] * (rows.weight.sum() / (rows.weight @ rows.weight))
    shuffled = Rows(rows.x[order], rows.y[order], weight)
    n_columns = rows.x.shape[1]
    largest = min(n_columns - n_forced, len(order) // 2, _LARGEST_SUPPORT)

    def prior(odds: float) -> Prior:
        log_support = support_prior(n_columns, n_forced, np.full(largest, odds))
        return Prior(log_support, n_forced, 1.0, floor, shared_noise, concentration=3.0)

    n_search = max(_SEARCH_ROWS, 4 * n_forced * n_components)
    first = Rows._make(field[:n_search] for field in shuffled)
    posterior = Posterior(first, prior(_SEARCH_ODDS), n_components, rng)
    is_dense = n_forced == n_columns
    _search(posterior, patience=(n_components - 1) * (1 if is_dense else 8))
    posterior.extend(shuffled, prior(max(n_columns, 1) ** _VERDICT_POWER))
    posterior.advance(1 if is_dense else 3)
    n_sweeps = int(np.clip(_SWEEPS * _SEARCH_ROWS / len(order), _LEAST_SWEEPS, _SWEEPS))
    trace = posterior.sample(4 if is_dense else n_sweeps).widened()

    # Of the supports that were drawn, take the most typical. Thresholding the probabilities would
    # drop every one of three interchangeable columns.
    drawn = trace.draws != 0
    typical = np.argmax(np.einsum("skp,kp->sk", drawn, trace.inclusion - 0.5), axis=0)
    membership = np.zeros((len(rows.y), n_components))
    membership[order] = trace.membership
    supports = drawn[typical, np.arange(n_components)]
    return supports, trace._replace(membership=membership)


def _search(posterior: Posterior, patience: int) -> None:
    """Challenge the chain until it stops improving; for longer, while much is unexplained."""
    posterior.advance(4)
    best, idle = posterior.score, 0
    while idle <= patience * (1 if _explains_most(posterior.chain) else 8):
        posterior.advance(3)
        if patience:
            posterior.challenge(posterior.rival(), 3)
        best, idle = (posterior.score, 0) if posterior.score > best + 5 else (best, idle + 1)


def _explains_most(chain: Chain) -> bool:
    """Whether every component is tight, and hardly any row lies far from all of them."""
    return bool(chain.variances.max() < 0.1 and chain.width_shares[0] > 0.96)
