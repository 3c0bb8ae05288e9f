"""The second pass: a weighted sample that stands for all the rows, and keeps the unusual ones."""

import functools
import operator

import numpy as np

from unmix.data.observations import Observations
from unmix.families.family import Family
from unmix.families.fitted import FittedModel
from unmix.fitting.sampling import Drawn, Sampler
from unmix.numerics.arrays import Floats
from unmix.streaming.filtering import KEPT, Filter, scaled
from unmix.streaming.numbers import Read, Stream
from unmix.streaming.passes import Block
from unmix.streaming.survey import Survey

_CELLS, _LEAST_ROWS, _MOST_ROWS = 4_000_000, 30_000, 200_000


def sample_size(survey: Survey) -> int:
    return min(max(_CELLS // survey.fair.n_columns, _LEAST_ROWS), _MOST_ROWS)


def draw_sample(
    stream: Stream,
    survey: Survey,
    rule: Filter,
    family: Family,
    rough: FittedModel | None,
    seed: int,
) -> tuple[Observations, float]:
    """Return the sample, and the weight that one of its usual rows stands for."""
    rank = functools.partial(_rank, rule, family, rough)
    fair, scale = survey.fair, survey.weight_scale
    sampler = Sampler.of(sample_size(survey), survey.total_weight / scale, rank(fair), fair.weights)
    drawn = stream.dataset.reduce(
        functools.partial(_draw, stream.read, sampler, rank, seed), Drawn.merge
    )
    assert drawn is not None
    return survey.with_landmarks(scaled(drawn.sample(), scale)), sampler.unit * scale


def collect(stream: Stream) -> Observations:
    """Return all the rows, of data that turn out to be small."""
    blocks = stream.dataset.reduce(functools.partial(_copy, stream.read), operator.add)
    return Observations.joined(blocks or ())


def _rank(rule: Filter, family: Family, rough: FittedModel | None, block: Observations) -> Floats:
    """Return log-densities. A row that is left out anyway is usual; an impossible one is not."""
    rows = rule.as_modelled(block)
    log_densities = np.zeros(len(rows)) if rough is None else rough.log_density(rows)
    log_densities[family.are_impossible(rows)] = -np.inf
    log_densities[rule.reasons(rows) != KEPT] = np.inf
    return log_densities


def _draw(
    read: Read, sampler: Sampler, rank: functools.partial[Floats], seed: int, block: Block
) -> Drawn:
    rows = block.addressed(read(block.raw))
    return sampler.draw(rows, rank(rows), block.keys(seed, len(rows), rows.weights))


def _copy(read: Read, block: Block) -> tuple[Observations, ...]:
    return (read(block.raw),)
