"""The moments of single Gaussians."""

import numpy as np
from numpy.typing import ArrayLike

from unmix.numerics.arrays import Floats


def gaussian_moments(means: ArrayLike, variances: ArrayLike, order: int) -> Floats:
    """Return the raw moments 0 to ``order`` of each N(mean, variance), along a new first axis.

    The recurrence holds for a negative variance too, which undoes a convolution.
    """
    means, variances = np.broadcast_arrays(means, variances)
    moments = np.ones((order + 1, *means.shape))
    moments[1:2] = means
    for r in range(2, order + 1):
        moments[r] = means * moments[r - 1] + (r - 1) * variances * moments[r - 2]
    return moments
