"""The spike-and-slab mixture of regressions: its data, its prior and one state of its sampler.

Row i follows component k with probability ``weights[k]``, and then ``y[i]`` is ``x[i] @ coef[k]``
plus noise. A coefficient is exactly zero or drawn from a centred Gaussian, the slab. The noise is
a mixture of Gaussians of several widths, whose shares are learnt, so that heavy tails cost little
when they are absent. A *wild* row owes nothing to any component.
"""

from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Bools, Floats, Ints

# The precision of each width of noise, relative to the narrowest. The last entry is for wild rows.
TRUST = np.array([1.0, 1 / 6, 1 / 100, 0.0])
WILD = len(TRUST) - 1
FIRST_WIDTH_SHARES = np.array([0.97, 0.01, 0.01, 0.01])
# Noise below this share of the responses' size is lost in the rounding of the normal equations.
LEAST_NOISE = 1e-9


class Rows(NamedTuple):
    """Predictors (n, p), responses (n,) and how much each row counts (n,).

    ``bounds`` (n, 2), if given, holds the interval in which each response is known to lie. Where
    its ends differ, the row's weight must be 1, and the sampler redraws the response in place.
    """

    x: Floats
    y: Floats
    weight: Floats
    bounds: Floats = np.empty((0, 2))


class Prior(NamedTuple):
    """What is believed before any row is seen."""

    log_support: Floats  # of any one support of each size, up to the largest allowed
    n_forced: int  # this many leading columns are in every support
    scale: float  # the typical size of a response, when predictors are of size one
    least_variance: float
    shared_noise: bool
    concentration: float  # of the Dirichlet prior on the weights
    most_variance: float = np.inf


class Chain(NamedTuple):
    """One state of the sampler, changed in place. The coefficients are integrated out."""

    labels: Ints  # (n,) each row's component
    widths: Ints  # (n,) each row's place in TRUST; a row not yet placed is WILD
    included: Bools  # (k, p)
    variances: Floats  # (k,) of the narrowest noise
    weights: Floats  # (k,)
    width_shares: Floats  # (len(TRUST),)
    slab: Floats  # (1,) the slab's variance

    def copy(self) -> "Chain":
        return Chain._make(field.copy() for field in self)


class Laws(NamedTuple):
    """Each component's Gaussian posterior, given its rows and its support. Slots hold columns."""

    sizes: Ints  # (k,) slots in use
    columns: Ints  # (k, slots)
    means: Floats  # (k, slots)
    covariances: Floats  # (k, slots, slots)


class Trace(NamedTuple):
    """What a run of sweeps saw. Arrays without an axis for sweeps hold averages."""

    scores: Floats  # (sweeps,) roughly the log posterior of the supports, labels summed out
    draws: Floats  # (sweeps, k, p) coefficients
    coef: Floats  # (k, p) posterior means
    inclusion: Floats  # (k, p) probabilities of not being zero
    promise: Floats  # (p,) a column's chance to enter a support, or to replace a member of one
    pull: Floats  # (k, p) a coefficient's estimate, were it included, times its precision
    squared_pull: Floats  # (k, p)
    precision: Floats  # (k, p) were the labels known
    membership: Floats  # (n, k) probabilities; what a row lacks of 1 is its chance of being wild
    variances: Floats  # (k,)


def support_prior(n_columns: int, n_forced: int, odds: Floats) -> Floats:
    """Return ``Prior.log_support``, given the odds of each number of free members to one fewer."""
    sizes = np.arange(1, len(odds) + 1)
    steps = np.log(odds * sizes / (n_columns - n_forced - sizes + 1))
    return np.concatenate([np.zeros(n_forced + 1), np.cumsum(steps)])


def response_size(rows: Rows, prior: Prior) -> float:
    """Return the noise of a component that knows nothing. Aimed queries raise it above the scale.

    Given less, its first sweep would let hundreds of columns in, each at the cost of a pass.
    """
    return max(prior.scale, float(np.quantile(np.abs(rows.y), 0.75, method="lower")) / 1.15)


def blank_chain(rows: Rows, prior: Prior, n_components: int, rng: np.random.Generator) -> Chain:
    """Return a state that knows nothing: random labels, no free column, noise that explains all."""
    included = np.zeros((n_components, rows.x.shape[1]), dtype=np.bool_)
    included[:, : prior.n_forced] = True
    size = response_size(rows, prior)
    return Chain(
        labels=rng.integers(n_components, size=len(rows.y)),
        widths=np.where(np.abs(rows.y) > 10 * size, WILD, 0),
        included=included,
        variances=np.full(n_components, max(size**2, prior.least_variance)),
        weights=np.full(n_components, 1 / n_components),
        width_shares=FIRST_WIDTH_SHARES.copy(),
        slab=np.array([prior.scale**2 / 4]),
    )
