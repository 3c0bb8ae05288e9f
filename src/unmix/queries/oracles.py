"""What answers queries, and the check of its replies."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from unmix import limits
from unmix.data.arguments import as_finite, check_count, check_positive, check_rng
from unmix.errors import InputError
from unmix.numerics.arrays import Floats, Seed

Oracle = Callable[[Floats], ArrayLike]


class SimulatedOracle:
    """Answer each query from one of several known vectors, picked at random, with normal noise.

    Parameters
    ----------
    coef : array of shape (n_components, n_features)
        The hidden vectors.
    sigma : float
        The standard deviation of the noise; 0 for none.
    weights : array of shape (n_components,), optional
        How often each vector answers, in any units. Equal by default.
    rng : int, Generator or None

    Attributes
    ----------
    n_queries : int
        The number of replies given so far.
    """

    def __init__(
        self, coef: ArrayLike, sigma: float, weights: ArrayLike | None = None, rng: Seed = 0
    ) -> None:
        self.coef = np.atleast_2d(as_finite("coef", coef))
        if self.coef.ndim != 2 or not self.coef.size:
            raise InputError(f"coef must hold one vector a row, not shape {self.coef.shape}.")
        self.sigma = check_positive("sigma", sigma, or_zero=True)
        count = len(self.coef)
        shares = np.ones(count) if weights is None else as_finite("weights", weights)
        if shares.shape != (count,) or shares.min() < 0 or shares.sum() == 0:
            raise InputError(
                f"weights must be {count} numbers, none negative and not all zero, not {weights!r}."
            )
        self.weights = shares / shares.sum()
        self.n_queries = 0
        # Streams of their own keep the replies independent of how the queries are batched, and of
        # a strategy that was given the same seed.
        seeds = check_rng(rng).integers(2**63, size=2)
        self._choices, self._noise = map(np.random.default_rng, seeds)

    def __call__(self, queries: ArrayLike) -> Floats:
        """Return one reply for each row of ``queries``."""
        rows = np.atleast_2d(as_finite("queries", queries))
        if rows.shape[1:] != self.coef.shape[1:]:
            raise InputError(
                f"The oracle's vectors have {self.coef.shape[1]} features, "
                f"but the queries have shape {rows.shape}."
            )
        count = len(rows)
        self.n_queries += count
        sources = self._choices.choice(len(self.coef), size=count, p=self.weights)
        means = np.einsum("qf,cf->qc", rows, self.coef)[np.arange(count), sources]
        return means + self.sigma * self._noise.standard_normal(count)


def plant_vectors(
    n_features: int,
    n_components: int,
    sparsity: int,
    rng: Seed = 0,
    sizes: tuple[float, float] = (0.5, 2.0),
) -> Floats:
    """Draw vectors with nonzeros at random places, of random sign and between two sizes."""
    n_features = check_count("n_features", n_features, most=limits.MAX_FEATURES)
    n_components = check_count("n_components", n_components, most=limits.MAX_HIDDEN_VECTORS)
    sparsity = check_count("sparsity", sparsity, most=n_features)
    generator = check_rng(rng)
    coef = np.zeros((n_components, n_features))
    for vector in coef:
        support = generator.choice(n_features, sparsity, replace=False)
        vector[support] = generator.choice([-1, 1], sparsity) * generator.uniform(*sizes, sparsity)
    return coef


def as_replies(signals: Floats, response: str, low: float = 0.0, high: float = 1.0) -> Floats:
    """Return what an instrument reports of the signals. Ratings and plateaus have these ends."""
    if response == "saturating":
        middle, half = (low + high) / 2, (high - low) / 2
        return middle + half * np.tanh((signals - middle) / half)
    if response == "rating":
        return np.clip(np.rint(signals), low, high)
    return np.heaviside(signals, 0.0) if response == "yes-no" else signals


def check_replies(replies: ArrayLike, count: int, name: str = "replies") -> Floats:
    """Return one finite number for each of ``count`` queries."""
    if replies is None:
        raise InputError(f"Expected {count:,} replies, one for each query, but got None.")
    values = as_finite(name, replies)
    if values.size != count or np.squeeze(values).ndim > 1:
        found = f"{values.size:,}" if values.ndim < 2 else f"an array of shape {values.shape}"
        raise InputError(f"Expected {count:,} replies, one for each query, but got {found}.")
    return values.reshape(count)
