"""What each criterion adds to -2 times the log-likelihood. The lowest total wins."""

import math
from typing import Any

import numpy as np

AIC, BIC, ADJUSTED_BIC, ICL = CRITERIA = ("aic", "bic", "adjusted-bic", "icl")
CLEAR_LEAD = 6.0  # in BIC: what Kass and Raftery (1995) call strong evidence

# BIC rests on large samples. Plain, it splits one Gaussian's 8 values in half of all trials.
_SMALL_SAMPLE, _CAUTION = 60, 6.5
_BLURRED = 0.38  # ambiguity for each row. Too few components for a grid of groups have less.


def bic_penalty(n_parameters: Any, n_samples: Any) -> Any:
    """Return BIC plus twice the log-likelihood, for numbers or for arrays of them."""
    return n_parameters * (np.log if isinstance(n_samples, np.ndarray) else math.log)(n_samples)


def penalty(criterion: str, n_parameters: int, n_samples: float) -> float:
    """Return a criterion's charge for the parameters. ICL also charges for ambiguous labels."""
    if criterion == AIC:
        return 2.0 * n_parameters
    is_adjusted = criterion == ADJUSTED_BIC  # Sclove's (1987)
    return float(bic_penalty(n_parameters, (n_samples + 2) / 24 if is_adjusted else n_samples))


def caution(n_components: int, n_samples: Any) -> Any:
    """Return the lead in BIC that further components need in a small sample, or in each."""
    return _CAUTION * np.maximum(1 - n_samples / _SMALL_SAMPLE, 0.0) * (n_components - 1)


def is_blurred(ambiguity: float, n_samples: float) -> bool:
    """Return whether components overlap so that a typical label is wrong one time in three."""
    return ambiguity > _BLURRED * n_samples


def chance_gain(n_parameters: int, n_components: int) -> float:
    """Return about the most log-likelihood that a spare component gains by chance."""
    return 5 + n_parameters / n_components


def beyond_bic(
    criterion: str | None, n_components: int, n_parameters: int, n_samples: float
) -> float:
    """Return what a choice charges on top of BIC's penalty. A named criterion is taken as it is."""
    if criterion is None:
        return float(caution(n_components, n_samples))
    return penalty(criterion, n_parameters, n_samples) - penalty(BIC, n_parameters, n_samples)
