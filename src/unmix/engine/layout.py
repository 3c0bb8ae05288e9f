"""The arrays that the engine exchanges with a model.

Parameters, `theta`, have shape (k, rows, columns): one matrix for each component. Its last entry
is the component's weight, and the rest is the model's affair. A weight of zero marks an empty
place, which a start has yet to fill.

A summary holds the sums of one pass: a matrix for each component, and a last one of totals.
Summaries add over chunks.
"""

from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner

WEIGHT = (-1, -1)  # in a component's parameters
COUNT = (0, -1)  # in a component's sums: its expected number of rows

# Places in a summary.
LOGLIK = (-1, 0, 0)
TOTAL_WEIGHT = (-1, 0, -1)
AMBIGUITY = (-1, -1, 0)  # minus the log-probability of the most likely labels
BACKGROUND_COUNT = (-1, -1, -1)

# A start may be warmed up: its first few updates are regularised, in a way that the family names.
NO_WARM_UP = 0


def weights_of(theta: Floats) -> Floats:
    """Return a view of the components' weights, for one theta or a stack of them."""
    return theta[..., -1, -1]


@inner
def total_weight(theta: Floats) -> float:
    """Return the sum of the components' weights."""
    total = 0.0
    for j in range(len(theta)):
        total += theta[j][WEIGHT]
    return total
