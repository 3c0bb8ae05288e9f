"""What the data leave undetermined in fitted laws."""

from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.observations import Observations
from unmix.data.subjects import by_row, for_each_row
from unmix.families.regression.general.random_effects import effect_terms
from unmix.families.regression.general.reading import is_single_trials
from unmix.families.regression.general.response import LOGIT

ZEROS_INTERCEPT = -100.0  # at which a law of excess zeros is held
SEPARATION = "Separation"  # begins the note on it

_ROWS_SEEN = 20_000
_LEAST_INFORMATION = 1e-4  # in some direction of a law's coefficients, for predictors of size 1
_SINGULAR = 1e-4  # the least variance of a random effect, beside the noise's


def remarks_on(laws: Any, data: Observations) -> list[str]:
    remarks, seen = [], data.handful(_ROWS_SEEN)
    are_zeros = laws.intercept == ZEROS_INTERCEPT
    for j in np.flatnonzero(are_zeros & laws.response.support.is_discrete):
        remarks.append(
            f"Component {j} is excess zeros: its rows are 0 whatever their predictors, and its "
            f"intercept is held at {ZEROS_INTERCEPT:g}."
        )
    if laws.response.link == LOGIT and laws.n_components > 1 and is_single_trials(data):
        remarks.append(
            "Single yes/no rows cannot identify a mixture: very different laws give nearly the "
            f"same probabilities. Add subjects with several rows, or {spell(trials=...)}."
        )
    if laws.response.support.is_discrete and (separated := _separated(laws, seen, ~are_zeros)):
        remarks.append(
            f"{SEPARATION} in component {', '.join(map(str, separated))}: its predictors tell "
            "without error where its response is at an end of its range. Some of its coefficients "
            "have no finite maximum, so their size is arbitrary."
        )
    if laws.random and _is_singular(laws, by_row(seen)):
        remarks.append(
            "The random effects have a singular covariance: some term does not vary by subject, "
            f"or follows from the others. Fewer terms in {spell(random=...)} fit as well."
        )
    return remarks


def _separated(laws: Any, data: Observations, are_free: Any) -> list[int]:
    """Return the laws with a direction that moves only rows of which they are already certain."""
    rows = by_row(data)
    shares = for_each_row(data, laws.memberships(data)) * rows.frequencies[:, None]
    centres = laws.response.centres(laws.linear_predictors(rows))
    doubts = centres * (1 - centres) if laws.response.link == LOGIT else centres.clip(max=1.0)
    suspects = np.flatnonzero(are_free & (doubts.min(axis=0) < _LEAST_INFORMATION))
    if not suspects.size:
        return []
    design = np.column_stack([rows.x[:, laws.coef.any(axis=0)], np.ones(len(rows))])
    basis = np.linalg.qr(design)[0]

    def least_share(j: int) -> float:
        from scipy.linalg import eigvalsh

        held, unsure = ((basis.T * own) @ basis for own in (shares[:, j], (shares * doubts)[:, j]))
        ridge = 1e-9 * np.eye(len(held))
        return float(eigvalsh(unsure + ridge, held + ridge)[0])

    return [j for j in suspects.tolist() if least_share(j) < _LEAST_INFORMATION]


def _is_singular(laws: Any, rows: Observations) -> bool:
    root = np.linalg.qr(effect_terms(rows.x, laws.random), mode="r") / np.sqrt(len(rows))
    least = np.linalg.eigvalsh(root @ laws.random_covariance @ root.T)[0]
    return bool(least < _SINGULAR * laws.sigma.min() ** 2)
