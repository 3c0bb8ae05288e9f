"""What the streamed forms of `fit` and `regress` share: their sizes, and their notes."""

import copy
from dataclasses import replace

import numpy as np

from unmix.fitting.candidates import Candidate
from unmix.limits import MAX_LISTED_ROWS
from unmix.results.selection import Score
from unmix.results.text import count_rows
from unmix.streaming.digest import digest_size
from unmix.streaming.numbers import Stream
from unmix.streaming.sieve import STRAY, Census
from unmix.streaming.survey import Survey
from unmix.verbs.account import stray_note

SAMPLED = "compared on a sample"


def seed_from(rng: np.random.Generator) -> int:
    """Data that turn out to be small are fitted in memory, and get the draws they would there."""
    return int(copy.deepcopy(rng).integers(2**62))


def is_small(survey: Survey) -> bool:
    """Whether all the rows take little more room than a sample of them would."""
    return survey.n_rows <= 2 * digest_size(survey.fair.values.shape[1])


def count_aside(census: Census, survey: Survey, reason: int) -> str:
    """How many rows went for a reason, and the first of them."""
    rows = survey.numbered(census.places[census.reasons == reason])
    return count_rows(rows) if len(rows) == census.counts[reason] else f"{census.counts[reason]:,}"


def closing_notes(stream: Stream, survey: Survey, census: Census, sampled: int) -> list[str]:
    notes = [
        f"Streamed {survey.n_rows:,} rows in {len(stream.dataset.passes)} passes, "
        f"after a search on a sample of {sampled:,}."
    ]
    if len(census.places) == MAX_LISTED_ROWS:
        notes.append(f"set_aside lists only {MAX_LISTED_ROWS:,} rows, gross outliers first.")
    return notes


def all_scores(
    candidates: list[Candidate], finalists: list[Candidate], shift: float
) -> tuple[Score, ...]:
    """A sample's log-likelihoods do not compare with the finalists', so are not shown."""
    final = {(each.name, each.model.n_components): Score.of(each, shift) for each in finalists}
    scores = []
    for candidate in candidates:
        score = Score.of(replace(candidate, maxima=[]), shift)
        score = replace(score, status=SAMPLED) if candidate.maxima else score
        scores.append(final.get((candidate.name, candidate.model.n_components), score))
    return tuple(scores)


def stray_notes(census: Census, survey: Survey, what: str) -> list[str]:
    return [stray_note(count_aside(census, survey, STRAY), what)] if census.counts[STRAY] else []
