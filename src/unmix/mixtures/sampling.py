"""Draw independent rows from a Gaussian mixture."""

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.kernel import kernel
from unmix.numerics.threads import map_in_threads, spans
from unmix.numerics.ziggurat import fill_with_normals

_CHUNK_VALUES = 1 << 16
_GUIDES = 1024
_MOST_LOOPED_COLUMNS = 20  # beyond this, BLAS beats the loop


def draw(
    weights: Floats,
    means: Floats,
    factors: Floats,
    n_rows: int,
    rng: np.random.Generator,
    labels: Ints | None,
) -> Floats:
    """Return rows, given each covariance's lower Cholesky factor, and fill in any ``labels``."""
    n_columns = means.shape[1]
    rows = np.empty((n_rows, n_columns))
    edges = np.r_[np.cumsum(weights)[:-1], np.inf]
    guide = np.searchsorted(edges, np.arange(_GUIDES) / _GUIDES, side="right")
    # Each chunk has a stream of its own, so that the threads' order cannot matter.
    entropy = rng.integers(1 << 63, size=2).tolist()

    def fill(span: slice) -> None:
        stream = np.random.Generator(np.random.SFC64([*entropy, span.start]))
        block = rows[span]
        chosen = np.empty(len(block), dtype=np.int64) if labels is None else labels[span]
        fill_with_normals(block.reshape(-1), stream)
        _choose(stream.random(len(block)), edges, guide, chosen)
        if n_columns == 1:
            block[:, 0] *= factors.take(chosen)
            block[:, 0] += means.take(chosen)
        elif n_columns <= _MOST_LOOPED_COLUMNS:
            _colour(block, chosen, means, factors)
        else:
            for component in np.unique(chosen):
                members = np.flatnonzero(chosen == component)
                block[members] = block[members] @ factors[component].T + means[component]

    map_in_threads(fill, spans(n_rows, max(_CHUNK_VALUES // n_columns, 4096)))
    return rows


@kernel
def _choose(uniforms: Floats, edges: Floats, guide: Ints, labels: Ints) -> None:
    """Find the edge above each draw, starting from a table that is nearly always right."""
    for row in range(len(labels)):
        label = guide[int(uniforms[row] * _GUIDES)]
        while uniforms[row] >= edges[label]:
            label += 1
        labels[row] = label


@kernel
def _colour(block: Floats, labels: Ints, means: Floats, factors: Floats) -> None:
    """Turn standard normal rows into their components' rows, in place and so last column first."""
    for row in range(len(labels)):
        component = np.uint64(labels[row])  # an unsigned index needs no check for wrapping
        for column in range(block.shape[1] - 1, -1, -1):
            value = 0.0
            for earlier in range(column + 1):
                value += factors[component, column, earlier] * block[row, earlier]
            block[row, column] = means[component, column] + value
