"""Known labels, as a mask on the weights: a labelled row belongs to a component of its label.

A packed row holds its label's number plus one, and zero if it has none, so padding has none.
"""

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.kernel import inner
from unmix.numerics.packs import if_less, load, store

NO_OWNERS = np.empty(0, np.int64)
_BARRED = 1e100  # a score that leaves no responsibility, and is still finite


@inner
def bar_other_components(
    owners: Ints, n_components: int, x: Floats, column: int, scores: Floats
) -> None:
    """Raise a block's scores where the label in that column does not own the component."""
    for j in range(n_components if len(owners) else 0):
        own = owners[j] + 1.0 if j < len(owners) else 0.0
        for pack in range(len(x)):
            label, score = load(x, (pack, column)), load(scores, (j, pack))
            mismatch = label * (label - own) * (label - own)
            store(scores, (j, pack), if_less(0.0, mismatch, _BARRED, score))


def log_mask(owners: tuple[int, ...], labels: Ints) -> Floats:
    """Return 0 where a row may belong to a component, and minus infinity elsewhere: (n, k)."""
    return np.where((labels[:, None] < 0) | (labels[:, None] == owners), 0.0, -np.inf)
