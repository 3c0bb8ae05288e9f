"""Tell two one-dimensional mixtures apart."""

from typing import Any

import numpy as np

from unmix.data.arguments import check_positive
from unmix.errors import InputError
from unmix.limits import MAX_COMPARED_COMPONENTS
from unmix.mixtures.crossings import SignedSum, first_nonzero_moment, sign_changes, total_variation
from unmix.mixtures.mixture import as_mixture
from unmix.progress import reporting
from unmix.results.comparison import Comparison


@reporting(None, "Comparing")
def compare(f: Any, g: Any, *, tolerance: float = 1e-6) -> Comparison:
    """Find where two densities cross, how far apart they are, and which moment first differs.

    Parameters
    ----------
    f, g : Mixture, or the result of `fit`
        One-dimensional. With m components between them, they cross at most 2m - 2 times.
    tolerance : float
        Moments that differ by less, in standard units, count as equal.

    Returns
    -------
    Comparison
    """
    tolerance = check_positive("tolerance", tolerance)
    first, second = as_mixture("f", f), as_mixture("g", g)
    weights, means, variances = np.hstack([m.univariate("compare") for m in (first, second)])
    if len(weights) > MAX_COMPARED_COMPONENTS:
        raise InputError(
            f"f and g have {len(weights)} components between them, above the limit of "
            f"{MAX_COMPARED_COMPONENTS}."
        )
    weights[first.n_components :] *= -1
    difference = SignedSum(weights, means, variances)
    crossings, last_sign = sign_changes(difference)
    order = first_nonzero_moment(difference, tolerance)
    notes = []
    if len(crossings) and order is None:
        notes.append(f"The densities differ, but no moment does by more than {tolerance:g}.")
    return Comparison(
        crossings=crossings,
        last_sign=last_sign if len(crossings) else 0.0,
        first_differing_moment=order,
        tolerance=tolerance,
        total_variation=total_variation(first.cdf(crossings) - second.cdf(crossings)),
        status="different" if len(crossings) else "same",
        notes=tuple(notes),
    )
