"""The Gibbs sampler: supports, then labels, then coefficients, noise and weights."""

import math

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner, kernel
from unmix.sparse.labels import update_labels
from unmix.sparse.model import TRUST, WILD, Chain, Laws, Prior, Rows, Trace
from unmix.sparse.supports import update_support
from unmix.sparse.tableau import Tableau

_NOISE_KINSHIP = 2.0  # rows' worth of belief that the components' noise levels are alike
_WIDE_ROWS = 0.2  # rows' worth of belief in each of the wider noises


def run_sweeps(
    rows: Rows, prior: Prior, chain: Chain, n_sweeps: int, rng: np.random.Generator
) -> Trace:
    """Advance a chain in place, and return what it saw on the way."""
    laws, tableau, trace = work_space(rows, prior, len(chain.weights), n_sweeps)
    _sweep(rows, prior, chain, laws, tableau, trace, rng)
    for total in trace[2:]:
        total /= n_sweeps
    trace.inclusion[:, : prior.n_forced] = 1.0
    return trace


def work_space(rows: Rows, prior: Prior, k: int, n_sweeps: int) -> tuple[Laws, Tableau, Trace]:
    """Allocate what a run needs, for k components."""
    n_rows, n_columns = rows.x.shape
    slots = min(len(prior.log_support) - 1, n_columns)
    laws = Laws(
        sizes=np.zeros(k, dtype=np.int64),
        columns=np.empty((k, slots), dtype=np.int64),
        means=np.empty((k, slots)),
        covariances=np.empty((k, slots, slots)),
    )
    precision, pull, floor = np.empty((3, n_columns))
    members, loadings = np.empty(n_rows, dtype=np.int64), np.empty((slots, n_columns))
    tableau = Tableau(np.empty(n_rows), members, loadings, precision, pull, floor)
    trace = Trace(
        scores=np.zeros(n_sweeps),
        draws=np.zeros((n_sweeps, k, n_columns)),
        coef=np.zeros((k, n_columns)),
        inclusion=np.zeros((k, n_columns)),
        promise=np.zeros(n_columns),
        pull=np.zeros((k, n_columns)),
        squared_pull=np.zeros((k, n_columns)),
        precision=np.zeros((k, n_columns)),
        membership=np.zeros((n_rows, k)),
        variances=np.zeros(k),
    )
    return laws, tableau, trace


@kernel
def _sweep(
    rows: Rows,
    prior: Prior,
    chain: Chain,
    laws: Laws,
    tableau: Tableau,
    trace: Trace,
    rng: np.random.Generator,
) -> None:
    n_components = len(chain.weights)
    counts, squares = np.empty(n_components), np.empty(n_components)
    odds = np.empty(rows.x.shape[1])
    for sweep in range(len(trace.scores)):
        for k in range(n_components):
            update_support(rows, prior, chain, laws, k, tableau, odds, trace, rng)
        score = update_labels(rows, prior, chain, laws, trace, rng)
        coef = trace.draws[sweep]
        for k in range(n_components):
            score += _draw_coefficients(laws, k, chain.slab[0], coef[k], odds, rng)
            score += prior.log_support[laws.sizes[k]]
            # Rows cannot have paid for more coefficients than they number.
            score -= max(laws.sizes[k] - chain.weights[k] * len(rows.y), 0.0)
            score += (prior.concentration - 1) * math.log(n_components * chain.weights[k])
            for slot in range(laws.sizes[k]):
                trace.coef[k, laws.columns[k, slot]] += laws.means[k, slot]
        trace.scores[sweep] = score
        _tally(rows, chain, laws, coef, counts, squares)
        _draw_variances(prior, chain, counts, squares, rng)
        _draw_shares(prior, chain, counts, rng)
        _draw_slab(prior, chain, laws, coef, rng)
        for k in range(n_components):
            trace.variances[k] += chain.variances[k]


@inner
def _draw_coefficients(
    laws: Laws, k: int, slab: float, coef: Floats, normals: Floats, rng: np.random.Generator
) -> float:
    """Draw from component k's law, whose covariance is overwritten by its Cholesky factor.

    Return the log of the Occam factor, less the unit for each coefficient that a leave-one-out
    likelihood has already paid.
    """
    factor, occam = laws.covariances[k], 0.0
    for slot in range(laws.sizes[k]):
        normals[slot] = rng.standard_normal()
        value, least = laws.means[k, slot], 1e-14 * abs(factor[slot, slot]) + 1e-40 * slab
        for other in range(slot + 1):
            total = factor[slot, other]
            for earlier in range(other):
                total -= factor[slot, earlier] * factor[other, earlier]
            if other == slot:
                factor[slot, slot] = math.sqrt(min(max(total, least), slab))
            else:  # no variance exceeds the prior's, whatever rounding has done
                reach = math.sqrt(slab)
                factor[slot, other] = min(max(total / factor[other, other], -reach), reach)
            value += factor[slot, other] * normals[other]
        coef[laws.columns[k, slot]] = value
        occam += (
            1 + (math.log(factor[slot, slot] ** 2 / slab) - laws.means[k, slot] ** 2 / slab) / 2
        )
    return occam


@inner
def _tally(
    rows: Rows, chain: Chain, laws: Laws, coef: Floats, counts: Floats, squares: Floats
) -> None:
    """Count each component's rows and squared residuals, and put widths' counts in their shares."""
    for k in range(len(counts)):
        counts[k] = squares[k] = 0.0
    for width in range(len(TRUST)):
        chain.width_shares[width] = 0.0
    for i in range(len(rows.y)):
        k, width, residual = chain.labels[i], chain.widths[i], rows.y[i]
        chain.width_shares[width] += rows.weight[i]
        if width != WILD:
            for slot in range(laws.sizes[k]):
                residual -= rows.x[i, laws.columns[k, slot]] * coef[k, laws.columns[k, slot]]
            counts[k] += rows.weight[i]
            squares[k] += rows.weight[i] * TRUST[width] * residual * residual


@inner
def _draw_variances(
    prior: Prior, chain: Chain, counts: Floats, squares: Floats, rng: np.random.Generator
) -> None:
    """Separate levels are drawn about a common one, so that none collapses on a few rows."""
    count = square = precision = 0.0
    for k in range(len(counts)):
        count += counts[k]
        square += squares[k]
        precision += 1 / chain.variances[k]
    if prior.shared_noise:
        common = square / _chi_square(count + 1, rng)
    else:
        common = _chi_square(_NOISE_KINSHIP * len(counts), rng) / (_NOISE_KINSHIP * precision)
    for k in range(len(counts)):
        variance = common
        if not prior.shared_noise:
            variance = squares[k] + _NOISE_KINSHIP * common
            variance /= _chi_square(counts[k] + _NOISE_KINSHIP, rng)
        chain.variances[k] = min(max(variance, prior.least_variance), prior.most_variance)


@inner
def _draw_shares(prior: Prior, chain: Chain, counts: Floats, rng: np.random.Generator) -> None:
    for k in range(len(counts)):
        chain.weights[k] = counts[k] + prior.concentration
    _dirichlet(chain.weights, rng)
    # The narrowest noise is favoured in proportion to the data. Otherwise the wider ones could
    # swallow a whole component that has not been learnt yet.
    total = 0.0
    for width in range(len(TRUST)):
        total += chain.width_shares[width]
        chain.width_shares[width] += _WIDE_ROWS
    chain.width_shares[0] += 10 + total / 2
    _dirichlet(chain.width_shares, rng)


@inner
def _draw_slab(
    prior: Prior, chain: Chain, laws: Laws, coef: Floats, rng: np.random.Generator
) -> None:
    count, square = 2.0, prior.scale**2 / 2
    for k in range(len(laws.sizes)):
        count += laws.sizes[k]
        for slot in range(laws.sizes[k]):
            square += coef[k, laws.columns[k, slot]] ** 2
    chain.slab[0] = square / _chi_square(count, rng)


@inner
def _dirichlet(counts: Floats, rng: np.random.Generator) -> None:
    """Replace counts by shares drawn from their Dirichlet distribution."""
    total = 0.0
    for k in range(len(counts)):
        counts[k] = _chi_square(2 * counts[k], rng) + 1e-4
        total += counts[k]
    for k in range(len(counts)):
        counts[k] /= total


@inner
def _chi_square(freedom: float, rng: np.random.Generator) -> float:
    return 2 * rng.standard_gamma(freedom / 2)
