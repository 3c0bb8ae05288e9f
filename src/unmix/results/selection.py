"""What a fit by likelihood reports about its status, and the models that it passed over."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from unmix.fitting.candidates import BOUNDARY, NOT_CONVERGED, Candidate

if TYPE_CHECKING:
    import pandas as pd

WARNINGS = {
    BOUNDARY: (
        "No admissible maximum was found with this many components, or none nearly as likely: one "
        "would hold too few rows, duplicate another or be narrower than the data's rounding. This "
        "is the best fit on that boundary; fewer components may describe the data."
    ),
    NOT_CONVERGED: (
        "The likelihood was still rising when the search stopped. It is nearly flat here, so the "
        "data may not determine this many components."
    ),
}


@dataclass(frozen=True)
class Score:
    """One row of a selection. Lower BIC and ICL are better."""

    n_components: int
    model: str
    n_parameters: int
    loglik: float
    bic: float
    icl: float
    status: str

    @classmethod
    def of(cls, candidate: Candidate, loglik_shift: float) -> "Score":
        loglik = bic = icl = math.nan
        if candidate.maxima:
            loglik = candidate.maxima[0].loglik + loglik_shift
            bic = candidate.bic - 2 * loglik_shift
            icl = bic + 2 * candidate.maxima[0].ambiguity
        k, size = candidate.model.n_components, int(candidate.model.n_parameters)
        return cls(k, candidate.name, size, loglik, bic, icl, candidate.status)


def selection_table(scores: Sequence[Score], model_column: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(map(asdict, scores)).rename(columns={"model": model_column})
