"""Choose queries: spend their energy where it is worth most, and keep the replies apart."""

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.queries.adaptive.belief import Belief
from unmix.queries.spaces import Space

_EVEN = 0.01  # share of the energy on all features alike, in case the posterior overlooks one
_EVEN_IF_LIMITED = 0.25  # where the caps, more than the energy, limit what a reply can say
_LIKELY = 0.8
_LIKELY_IN_FOLLOW_UP = 0.3
_CANDIDATES, _MORE_CANDIDATES = 8, 24
_MOST_ENTRIES = 8_000  # in the candidates for one query, if there are more than two
_CLEAR_GAP = 5.0  # noise deviations between two predictions, beyond which more is of no use
# Shares of queries whose entries are of any size, before and after the vectors are confirmed.
_GRADED_FIRST, _GRADED_LATER = 0.6, 0.06
_GRADED = 1 - 1e-9  # the size that asks for such entries
_SMALLEST = 0.02  # size of a query
_PROBES = 0.05  # share of yes-or-no queries that are small, in case they are ratings


def blind_queries(count: int, space: Space, rng: np.random.Generator) -> Floats:
    """Draw queries that treat all features alike."""
    return space.draw(np.ones(len(space.rest)), _sizes(count, _GRADED_FIRST, rng), rng)


def aimed_queries(
    count: int,
    belief: Belief,
    space: Space,
    origin: Floats,
    energies: Floats,
    follow_up: bool,
    rng: np.random.Generator,
) -> Floats:
    """Draw queries with such energies. Each is the one of several whose reply would say most."""
    known = np.flatnonzero(belief.coef.any(axis=0))
    coef = belief.coef[:, known]

    def worth_of(queries: Floats) -> Floats:
        x = (queries[:, known] - origin[known]) / space.spread[known]
        signals = belief.baselines + x @ coef.T
        if follow_up:
            return _visibility(signals, belief)
        worth = _usefulness(signals, belief)
        if space.is_discrete and not belief.is_searching:  # where energies can do little
            for k, gain in enumerate(belief.gains):
                falls = np.square(gain[0] + x[:, coef[k] != 0] @ gain[1:]).sum(axis=1)
                worth[:, k] *= belief.weights[k] * falls
        return worth.sum(axis=1)

    sizes = _sizes(count, _GRADED_LATER if belief.is_confirmed else _GRADED_FIRST, rng)
    response = belief.response
    if response.is_limited and not response.is_directional and len(known):
        deviation = np.sqrt(np.max(belief.coef**2 @ energies))
        sizes = np.minimum(sizes, max(np.ptp(response.window) / deviation, _SMALLEST))
    if response.step and (response.is_directional or not belief.is_confirmed):
        share = _PROBES if response.is_directional else _GRADED_FIRST
        sizes = np.where(rng.random(count) < share, _SMALLEST ** rng.random(count), sizes)
    queries = space.draw(energies, sizes, rng)
    if not len(known):
        return queries
    n_candidates = _MORE_CANDIDATES if response.is_limited or follow_up else _CANDIDATES
    best = worth_of(queries)
    for _ in range(np.clip(_MOST_ENTRIES // len(energies), 2, n_candidates) - 1):
        rivals = space.draw(energies, sizes, rng)
        worth = worth_of(rivals)
        better = worth > best
        queries[better], best[better] = rivals[better], worth[better]
    return queries


def share_energy(
    count: int, belief: Belief, spent: Floats, pending: Floats, follow_up: bool
) -> Floats:
    """Return the mean square that each feature should have in the next ``count`` queries.

    ``spent`` is each feature's sum of squares over the queries behind the belief, and ``pending``
    over those asked since.
    """
    # While in doubt, plan further ahead, and favour the likely nonzeros: they set the vectors'
    # replies apart, without which little else can be learnt.
    horizon = max(count / belief.n_replies, 0.25 + 0.75 * belief.doubt) * (spent.sum() + 1)
    aimed = _water_fill(belief.worth, spent + 1.0, pending, horizon)
    likely, favour = belief.marginals.inclusion.sum(axis=0) + 1e-12, _LIKELY * belief.doubt
    if follow_up:
        favour = _LIKELY_IN_FOLLOW_UP
        if not belief.is_searching:  # of the vector sought, nothing is known yet
            aimed = np.ones(len(aimed))
    even = _EVEN_IF_LIMITED if belief.response.is_limited else _EVEN
    focus = favour * likely / likely.mean() + (1 - favour) * aimed / aimed.mean()
    return even + (1 - even) * focus


def _sizes(count: int, graded_share: float, rng: np.random.Generator) -> Floats:
    """Extreme entries teach most, but let one feature pass for another in half the replies."""
    return np.where(rng.random(count) < graded_share, _GRADED, 1.0)


def _water_fill(worth: Floats, spent: Floats, pending: Floats, total: float) -> Floats:
    """Share out energy so that a last unit is worth the same on every feature that gets any.

    A variance falls as one over the energy spent, so its slope, the worth, falls as the square.
    """
    appetite, filled = np.sqrt(worth / worth.max() + 1e-30) * spent, spent + pending
    order = np.argsort(filled / appetite)
    level = np.min((total + np.cumsum(filled[order])) / np.cumsum(appetite[order]))
    return np.maximum(level * appetite - filled, 0.0)


def _usefulness(signals: Floats, belief: Belief) -> Floats:
    """Return the share of each query's information on each vector that its reply would carry.

    A reply is lost if it is cut off, and teaches little if it lies near two vectors' signals.
    """
    noise = np.hypot(belief.noise[:, None], belief.noise) / np.sqrt(2)
    gaps = np.minimum(np.abs(signals[:, :, None] - signals[:, None]) / noise, _CLEAR_GAP)
    overlaps = np.exp(-(gaps**2) / 7)
    clarity = 1 / overlaps.sum(axis=2)
    if not belief.response.is_limited:
        return clarity
    blur = np.hypot(belief.noise, belief.bound / 2)
    return clarity * belief.response.uncut(signals, belief.noise, blur)


def _visibility(signals: Floats, belief: Belief) -> Floats:
    """Return a score that is high if the known vectors' signals lie far from an unknown one's."""
    offsets = (signals - belief.weights @ belief.baselines) / belief.longest
    return -(np.exp(-(offsets**2) / 2) @ (belief.weights * ~belief.are_rare))
