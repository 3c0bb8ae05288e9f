"""Choose queries: spend their energy where it is worth most, and keep the replies apart."""

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.queries.adaptive.belief import Belief

_EVEN = 0.03  # share of the energy on all features alike, in case the posterior overlooks one
_LIKELY = 0.6
_CANDIDATES = 4
_CLEAR_GAP = 3.5  # noise deviations between two predictions, beyond which more is of no use
# Shares of box queries whose entries are of any size, before and after the vectors are confirmed.
_GRADED_FIRST, _GRADED_LATER = 0.6, 0.06


def blind_queries(
    count: int, energies: Floats, limit: str, rng: np.random.Generator, is_confirmed: bool = False
) -> Floats:
    """Draw random queries within a limit. Under "norm", ``energies`` are their mean squares."""
    shape = count, len(energies)
    if limit == "binary":
        return rng.integers(2, size=shape).astype(np.float64)
    if limit == "box":
        # Entries of 1 or -1 teach most, but let one feature pass for another in half the replies.
        is_graded = rng.random((count, 1)) < (_GRADED_LATER if is_confirmed else _GRADED_FIRST)
        entries = rng.uniform(-1, 1, shape)
        return np.where(is_graded, entries, np.copysign(1.0, entries))
    return rng.standard_normal(shape) * np.sqrt(energies)


def aimed_queries(
    count: int, belief: Belief, spent: Floats, pending: Floats, limit: str, rng: np.random.Generator
) -> Floats:
    """Draw queries for a belief.

    ``spent`` is each feature's sum of squares over the queries behind the belief, and ``pending``
    over those asked since.
    """
    # While in doubt, plan further ahead, and favour the likely nonzeros: they set the vectors'
    # replies apart, without which little else can be learnt.
    horizon = max(count, (0.25 + 0.75 * belief.doubt) * belief.n_replies) * len(spent)
    aimed = _water_fill(belief.worth, spent + 1.0, pending, horizon)
    likely, favour = belief.inclusion.sum(axis=0) + 1e-12, _LIKELY * belief.doubt
    energies = _EVEN + favour * likely / likely.mean() + (1 - _EVEN - favour) * aimed / aimed.mean()
    queries = blind_queries(count, energies, limit, rng, belief.is_confirmed)

    # A reply near two predictions teaches little of either. Redraw the entries that set the gaps.
    known = np.flatnonzero(belief.coef.any(axis=0))
    if len(known) and len(belief.coef) > 1:
        options = blind_queries(
            _CANDIDATES * count, energies[known], limit, rng, belief.is_confirmed
        )
        confusion = _confusion(options @ belief.coef[:, known].T, belief).reshape(-1, count)
        queries[:, known] = options[confusion.argmin(axis=0) * count + np.arange(count)]
    return queries


def to_full_length(queries: Floats) -> Floats:
    """Stretch queries to the "norm" limit, less a margin for the rounding of whoever checks it."""
    lengths = np.sqrt(np.einsum("ij,ij->i", queries, queries) / queries.shape[1])
    return queries * ((1 - 1e-12) / lengths[:, None])


def _water_fill(worth: Floats, spent: Floats, pending: Floats, total: float) -> Floats:
    """Share out energy so that a last unit is worth the same on every feature that gets any.

    A variance falls as one over the energy spent, so its slope, the worth, falls as the square.
    """
    appetite, filled = np.sqrt(worth / worth.max() + 1e-30) * spent, spent + pending
    order = np.argsort(filled / appetite)
    level = np.min((total + np.cumsum(filled[order])) / np.cumsum(appetite[order]))
    return np.maximum(level * appetite - filled, 0.0)


def _confusion(predictions: Floats, belief: Belief) -> Floats:
    """How much the components' replies to each query overlap."""
    first, second = np.triu_indices(len(belief.coef), 1)
    noise = np.hypot(belief.noise[first], belief.noise[second]) / np.sqrt(2)
    gaps = np.abs(predictions[:, first] - predictions[:, second]) / noise
    return np.exp(-(np.minimum(gaps, _CLEAR_GAP) ** 2) / 8).sum(axis=1)
