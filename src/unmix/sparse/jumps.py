"""Jumps that Gibbs steps cannot make: remove, add, restart or cut components."""

import numpy as np

from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.kernel import kernel
from unmix.sparse.model import FIRST_WIDTH_SHARES, WILD, Chain, Prior, Rows, response_size

_CANDIDATES = 100  # columns among which pairs are tried
_MOST_ROWS = 2_000
_LEAST_STRAYS = 5


def without(chain: Chain, k: int, heir: int | None = None) -> Chain:
    """Remove component k. Its rows go to the heir, or wait for the next sweep to place them."""
    orphans = chain.labels == k
    labels = np.where(orphans, heir or 0, chain.labels)
    weights = np.delete(chain.weights, k)
    return Chain(
        labels=labels - ((labels >= k) & (labels > 0)),
        widths=np.where(orphans & (heir is None), WILD, chain.widths),
        included=np.delete(chain.included, k, axis=0),
        variances=np.delete(chain.variances, k),
        weights=weights / weights.sum(),
        width_shares=chain.width_shares.copy(),
        slab=chain.slab.copy(),
    )


def twinned(chain: Chain, k: int, rng: np.random.Generator) -> Chain:
    """Add a copy of component k, which takes half of its rows at random."""
    source = np.append(np.arange(len(chain.weights)), k)
    moved = (chain.labels == k) & (rng.random(len(chain.labels)) < 0.5)
    return chain.copy()._replace(
        labels=np.where(moved, len(source) - 1, chain.labels),
        included=chain.included[source],
        variances=chain.variances[source],
        weights=chain.weights[source] / np.where(source == k, 2, 1),
    )


def adopted(rows: Rows, prior: Prior, chain: Chain) -> Chain | None:
    """Add a component for the rows that no other explains, if there are enough of them."""
    strays = (chain.widths >= WILD - 1) & (np.abs(rows.y) < 1e3 * prior.scale)
    if strays.sum() < _LEAST_STRAYS:
        return None
    support = np.arange(rows.x.shape[1]) < prior.n_forced
    variance = float(np.mean(rows.y[strays] ** 2)) + prior.least_variance
    return joined(chain, np.flatnonzero(strays), support, variance)


def joined(chain: Chain, members: Ints, support: Bools, variance: float) -> Chain:
    """Add a component with such a support and noise, and give it the rows ``members``."""
    share = len(members) / (len(chain.labels) + 1)
    wider = chain.copy()._replace(
        included=np.vstack([chain.included, support]),
        variances=np.append(chain.variances, variance),
        weights=np.append(chain.weights * (1 - share), share),
        width_shares=FIRST_WIDTH_SHARES.copy(),
    )
    wider.labels[members], wider.widths[members] = len(chain.weights), 0
    return wider


def relearnt(rows: Rows, prior: Prior, chain: Chain, rng: np.random.Generator) -> Chain:
    """Make two or more components forget their laws, and deal them their rows and the strays.

    Laws that have traded parts of their rows cannot be mended one at a time.
    """
    count = len(chain.weights)
    components = rng.choice(count, rng.integers(2, count + 1), replace=False)
    fresh = chain.copy()._replace(width_shares=FIRST_WIDTH_SHARES.copy())
    loose = np.isin(chain.labels, components) | (chain.widths >= WILD - 1)
    fresh.labels[loose], fresh.widths[loose] = rng.choice(components, loose.sum()), 0
    fresh.included[components, prior.n_forced :] = False
    fresh.variances[components] = max(response_size(rows, prior) ** 2, prior.least_variance)
    fresh.weights[components] = chain.weights[components].mean()
    return fresh


def split(rows: Rows, prior: Prior, chain: Chain, k: int, rng: np.random.Generator) -> Chain:
    """Cut component k in two, along a direction in which its residuals fan out.

    Two laws c + d and c - d leave residuals of size ``|x @ d|`` about their common fit. No column
    is correlated with those, so Gibbs steps see nothing; but their squares reveal d.
    """
    members = np.flatnonzero((chain.labels == k) & (chain.widths != WILD))
    parted = twinned(chain, k, rng)
    support = np.flatnonzero(chain.included[k])
    if len(members) < len(support) + 4:
        return parted
    design = rows.x[np.ix_(members, support)]
    residuals = rows.y[members] - design @ np.linalg.lstsq(design, rows.y[members])[0]
    first, second, sign = _fanning_pair(rows.x, members, residuals, support, rng)
    side = residuals * (rows.x[members, first] + sign * rows.x[members, second]) > 0
    parted.labels[members] = np.where(side, k, len(chain.weights))
    parted.widths[members] = 0
    parted.variances[[k, -1]] = np.maximum(np.mean(residuals**2), prior.least_variance)
    if len(support) + 2 < len(prior.log_support):
        parted.included[np.ix_([k, -1], [first, second])] = True
    return parted


def _fanning_pair(
    x: Floats, members: Ints, residuals: Floats, support: Ints, rng: np.random.Generator
) -> tuple[int, int, float]:
    """Draw two columns (perhaps the same) whose product goes with the size of the residuals."""
    members, residuals = members[:_MOST_ROWS], residuals[:_MOST_ROWS]
    ranks = np.argsort(np.argsort(np.abs(residuals))) / (len(residuals) - 1)
    sizes = ranks**2 - np.mean(ranks**2)  # ranks, so that no few rows decide
    sizes /= sizes.std()
    alone = _fanning(x, members, sizes)
    priority = alone + rng.gumbel(size=len(alone)) / 2
    priority[support] = np.inf
    columns = np.argsort(-priority)[:_CANDIDATES]
    block = x[np.ix_(members, columns)]
    together = (block.T * sizes) @ block / np.sqrt((block**2).T @ block**2 + 1e-300)
    gain = np.maximum(alone[columns], 0) ** 2
    evidence = (gain[:, None] + gain + together**2) / 2 - np.log(x.shape[1])
    np.fill_diagonal(evidence, gain / 2)
    first, second = divmod(int(np.argmax(evidence + rng.gumbel(size=evidence.shape))), len(columns))
    sign = 1.0 if first == second else float(np.sign(together[first, second]))
    return int(columns[first]), int(columns[second]), sign


@kernel
def _fanning(x: Floats, members: Ints, sizes: Floats) -> Floats:
    """Return z-scores for the correlation of each squared column with standardised sizes."""
    n_columns = x.shape[1]
    products, squares, fourths = np.zeros(n_columns), np.zeros(n_columns), np.zeros(n_columns)
    for i in range(len(members)):
        row, size = x[members[i]], sizes[i]
        for j in range(n_columns):
            square = row[j] * row[j]
            products[j] += size * square
            squares[j] += square
            fourths[j] += square * square
    for j in range(n_columns):
        spread = fourths[j] - squares[j] ** 2 / len(members)
        products[j] = products[j] / np.sqrt(spread) if spread > 1e-9 * fourths[j] else 0.0
    return products
