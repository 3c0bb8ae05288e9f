"""What a search is given: the data, in small form and whole, and the family's scout."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unmix.engine.race import Sample
from unmix.engine.summaries import Source
from unmix.families.protocol import Model
from unmix.numerics.arrays import Floats


class Lead(NamedTuple):
    """A start that a family found in its own way."""

    theta: Floats
    is_clear: bool  # no rival came close, so the race need only make sure


def no_scout(sample: Sample, model: Any, rng: np.random.Generator) -> Lead | None:
    return None


@dataclass(frozen=True)
class Problem:
    """Data in standard units."""

    sample: Sample
    whole: Source | None  # None if the sample is all there is
    n_rows: int  # that a pass over the whole visits
    total_weight: float
    flattery: float = 0.0  # added to BIC's price of a parameter, if the whole is itself a sample
    scout: Callable[[Sample, Any, np.random.Generator], Lead | None] = no_scout
    wider: Callable[[], "Problem"] | None = None  # the same data, with a larger sample

    def penalty(self, model: Model) -> float:
        """What BIC charges for the model's parameters."""
        return model.n_parameters * (math.log(self.total_weight) + self.flattery)
