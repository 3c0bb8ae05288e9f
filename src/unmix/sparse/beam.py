"""The best support for a few rows of known noise, by beam search.

With hardly more rows than it takes to pin a vector down, no part of its support fits them better
than chance does, so Gibbs steps have no slope to climb. Many supports must be grown side by side.
"""

import numpy as np

from unmix.numerics.arrays import Bools
from unmix.sparse.model import Prior, Rows

_WIDEST, _MOST_ENTRIES = 300, 1_000_000  # supports in the beam, and times rows and columns
_DEEPEST = 10


def best_support(rows: Rows, prior: Prior, variance: float, slab: float) -> Bools:
    """Return the most probable support that was met, as a mask of the columns."""
    n_rows, n_columns = rows.x.shape
    width = int(np.clip(_MOST_ENTRIES // (n_rows * n_columns), 1, _WIDEST))
    table = np.column_stack([rows.x * np.sqrt(slab), rows.y])
    # For each support, the table times the inverse of the responses' covariance under it.
    solved = table[None] / variance
    supports, evidence = np.zeros((1, n_columns), np.bool_), np.zeros(1)
    best, best_score = np.arange(n_columns) < prior.n_forced, -np.inf
    deepest = min(prior.n_forced + min(n_rows // 2, _DEEPEST), len(prior.log_support) - 1)
    for size in range(1, deepest + 1):
        precisions = 1 + np.einsum("ij,bij->bj", table, solved)[:, :-1].clip(0)
        pulls = (rows.y @ solved)[:, :-1]
        grown = evidence[:, None] + (pulls**2 / precisions - np.log(precisions)) / 2
        grown[supports] = -np.inf
        order = np.argsort(-grown, axis=None)[: min(2 * width, np.count_nonzero(~supports))]
        parents, columns = np.divmod([size - 1] if size <= prior.n_forced else order, n_columns)
        supports = supports[parents] | (columns[:, None] == np.arange(n_columns))
        # One support is reached in several orders.
        firsts = np.unique(np.packbits(supports, axis=1), axis=0, return_index=True)[1]
        kept = np.sort(firsts)[:width]
        supports, parents, columns = supports[kept], parents[kept], columns[kept]
        evidence, solved = grown[parents, columns], solved[parents]
        gains = solved[np.arange(len(kept)), :, columns] / precisions[parents, columns, None]
        solved -= gains[:, :, None] * (table.T[columns, None] @ solved)
        if size >= prior.n_forced and evidence[0] + prior.log_support[size] > best_score:
            best, best_score = supports[0], evidence[0] + prior.log_support[size]
    return best
