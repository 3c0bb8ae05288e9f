"""Tell a vector that answers from one that only coincides with some of the replies.

Where features have few settings, two are equal in about half of the queries. A wrong vector then
fits half of a true one's replies exactly, and the sampler may stay there, sure of itself. But a
true vector answers whatever the query, and a wrong one only where those features agree.
"""

import numpy as np

from unmix.numerics.arrays import Bools, Floats

# From one source: fewer could not show a dependence on the query, and more need not be read.
_LEAST_ANSWERS, _AMPLE_ANSWERS = 30, 250
_FALSE_ALARM = 0.01
_LEAST_TILT = 0.25  # of a source's replies; a wrong law of noise alone causes less
_MOST_PAIRED = 32  # features


def may_coincide(queries: Floats, membership: Floats, found: Bools) -> bool:
    """Whether some vector could owe its replies to coincidence.

    ``membership`` (n, k) says which vector gave each reply, and ``found`` (p,) marks the features
    that any of them has.
    """
    wild = 1 - membership.sum(axis=1)
    fewest = membership.sum(axis=0).min()
    # A wrong vector leaves about as many replies unexplained as it explains.
    if fewest < _LEAST_ANSWERS or fewest / 4 < wild.sum() < 2 * _LEAST_ANSWERS:
        return True
    return depends_on_query(queries, membership, found)


def depends_on_query(queries: Floats, membership: Floats, found: Bools) -> bool:
    """Whether the share of the replies that a vector gives, or that none does, varies with it."""
    wild = 1 - membership.sum(axis=1)
    fewest = max(membership.sum(axis=0).min(), 1.0)
    latest = slice(-int(len(queries) * _AMPLE_ANSWERS / fewest), None)
    signs = np.sign(queries[latest] - queries[latest].mean(axis=0))
    partners = np.column_stack([np.ones(len(signs)), signs[:, found][:, :_MOST_PAIRED]])
    return any(_is_tilted(shares[latest], partners, signs) for shares in (*membership.T, wild))


def _is_tilted(shares: Floats, partners: Floats, signs: Floats) -> bool:
    """Whether a source's share of the replies goes with the product of a partner and a feature."""
    excess = shares - shares.mean()
    tilts = np.abs((partners.T * excess) @ signs)
    by_chance = np.linalg.norm(excess) * np.sqrt(2 * np.log(tilts.size / _FALSE_ALARM))
    return bool(tilts.max() > max(by_chance, _LEAST_TILT * shares.sum(), 1.0))
