"""What a search is given: the data, in small form and whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from unmix.engine import protocol
from unmix.engine.criteria import bic_penalty
from unmix.engine.layout import LOGLIK
from unmix.engine.protocol import Chunk, Model
from unmix.engine.race import Sample
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import kernel
from unmix.numerics.threads import map_in_threads

Trial = tuple[Model, Floats]  # a model, and the theta to summarise it at


class Source(Protocol):
    """All the data, wherever they are kept."""

    def summarise(self, trials: Sequence[Trial]) -> list[Floats]:
        """Return each trial's summary, from one pass. Chunks are added in a fixed order."""


@dataclass(frozen=True)
class InMemory:
    chunks: Sequence[Chunk]

    def summarise(self, trials: Sequence[Trial]) -> list[Floats]:
        parts = map_in_threads(lambda chunk: summarise_chunk(chunk, trials), self.chunks)
        return [sum(others, first) for first, *others in zip(*parts, strict=True)]


def summarise_chunk(chunk: Chunk, trials: Sequence[Trial]) -> list[Floats]:
    """Return each trial's summary of these rows."""
    summaries = [np.zeros(model.summary_shape) for model, _ in trials]
    for (model, theta), summary in zip(trials, summaries, strict=True):
        _summarise(chunk, model, theta.copy(), summary, model.workspace())
    return summaries


@kernel
def _summarise(chunk: Chunk, model: Model, theta: Floats, summary: Floats, work: Any) -> None:
    if protocol.prepare(model, theta, False, work):
        protocol.summarise(model, chunk.rows, chunk.weights, theta, summary, work)
    else:
        summary[LOGLIK] = -np.inf


class InformedStart(NamedTuple):
    """A start that a family found in its own way."""

    theta: Floats
    is_clear: bool  # no rival came close, so the race need only make sure


# Its last argument is any start of the same size that was found on other rows.
StartFinder = Callable[
    [Sample, Any, np.random.Generator, InformedStart | None], InformedStart | None
]
StartsFinder = Callable[[Sample, Any, np.random.Generator], list[Floats]]


@dataclass(frozen=True)
class Problem:
    """Data in standard units."""

    sample: Sample
    whole: Source | None  # None if the sample is all there is
    n_rows: int  # that a pass over the whole visits
    total_weight: float
    surcharge: float = 0.0  # added to BIC's price of a parameter, if the whole is itself a sample
    criterion: str | None = None  # that the user named
    seeks_groups: bool = False  # the winner will be judged by whether its components stand apart
    start_finder: StartFinder | None = None
    pilot: InformedStart | None = None  # the rough fit by which the sample was drawn
    late_starts: StartsFinder | None = None  # too costly to find unless a race proves long
    wider: Callable[[], "Problem"] | None = None  # the same data, with a larger sample

    def penalty(self, model: Model) -> float:
        """Return what BIC charges for the model's parameters."""
        charge = bic_penalty(model.n_parameters, self.total_weight)
        return float(charge + model.n_parameters * self.surcharge)

    def informed_start(self, model: Model, rng: np.random.Generator) -> InformedStart | None:
        """Return the family's own start, if it has a way to one."""
        pilot = self.pilot if self.pilot and len(self.pilot.theta) == model.n_components else None
        return self.start_finder(self.sample, model, rng, pilot) if self.start_finder else None


def whole_sample(chunk: Chunk) -> Sample:
    """Return a sample in which every row stands for itself."""
    return Sample(chunk.rows, chunk.weights, chunk.weights, 1.0)
