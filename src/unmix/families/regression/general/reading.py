"""What a response makes of the rows."""

import numpy as np

from unmix.data.observations import Observations
from unmix.families.regression.general.response import LOGIT, Response
from unmix.numerics.arrays import Bools, Floats


def trials_of(rows: Observations) -> Floats:
    return np.ones(len(rows)) if rows.trials is None else rows.trials


def response_columns(response: Response, rows: Observations) -> tuple[Floats, Floats]:
    """Return the response within any limits, and its trials or the side of a limit that it met."""
    if rows.is_exact:
        return rows.y, trials_of(rows) if response.link == LOGIT else np.zeros(len(rows))
    low, high = rows.censoring
    return np.clip(rows.y, low, high), 1.0 * (rows.y >= high) - (rows.y <= low)


def linearised(response: Response, rows: Observations) -> Observations:
    """Return rows whose values are the response on the link's scale, less the offset."""
    values = response.linked(*response_columns(response, rows))
    values = values if rows.offsets is None else values - rows.offsets
    return Observations(values[:, None], rows.weights, rows.predictors)


def are_impossible(response: Response, rows: Observations) -> Bools:
    """Return which rows have a response that the family cannot give."""
    is_possible = response.support.contains(rows.y)
    if response.link == LOGIT:
        trials = trials_of(rows)
        is_possible &= (rows.y <= trials) & (trials == np.rint(trials))
    return ~(is_possible | np.isnan(rows.y))


def is_single_trials(data: Observations) -> bool:
    """Return whether each row is one trial, and no subject ties it to others."""
    return bool((trials_of(data) <= 1).all()) and data.spans is None and data.subjects is None
