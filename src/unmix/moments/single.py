"""Notice when the moments are those of a single Gaussian, which any method will happily split."""

import numpy as np

from unmix.moments.estimate import FEWER_COMPONENTS, Estimate
from unmix.moments.standardised import STANDARD_NORMAL, Standardised

ORDER = 6

_CHANCE = 13.3  # chi-squared on four degrees of freedom passes this once in a hundred
_TWO_HUMPS = 0.15  # about the distance of equal halves that are three sds apart


def cumulants(target: Standardised) -> tuple[float, float, float, float]:
    """Return the third to sixth cumulants, taking the sixth as 0 when only five are known."""
    k3, k4, k5, *sixth = target.hermite(ORDER)[3:]
    return k3, k4, k5, sixth[0] - 10 * k3**2 if sixth else 0.0


def is_single(target: Standardised, allowance: float = 1.0) -> bool:
    """Say whether the cumulants are both small and within sampling error of zero."""
    return _distance(target) < min(allowance * _CHANCE / target.count, _TWO_HUMPS)


def unless_single(estimate: Estimate, target: Standardised) -> Estimate:
    """Put one Gaussian, repeated, ahead of an estimate that has only noise to go on."""
    k = estimate.mixture.n_components
    if k == 1 or target.order < ORDER or _distance(target) * target.count >= _CHANCE:
        return estimate
    if is_single(target):
        single = target.mixture(STANDARD_NORMAL.padded(k))
        rivals = (estimate.mixture, *estimate.rivals) if target.is_sample else ()
        return Estimate(single, rivals).showing_only(1)
    note = "So few values could have these moments by chance, from a single Gaussian."
    return estimate.doubting(FEWER_COMPONENTS, note)


def _distance(target: Standardised) -> float:
    """Return the cumulants' size. Times the count, a Gaussian's is about chi-squared on four."""
    k3, k4, k5, k6 = cumulants(target)
    # Two tight clusters take 2 + k4 - k3**2 from 2 to nearly 0. On a log scale, which agrees
    # with k4 near a Gaussian, even a small sample shows that.
    flatness = -2 * np.log(max(1 + (k4 - k3**2) / 2, 1e-300))
    return float(k3**2 / 6 + max(k4, flatness) ** 2 / 24 + k5**2 / 120 + k6**2 / 720)
