"""The steps of every streamed fit: survey the rows, search a sample, and finish on them all."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unmix.data.account import Account, count_rows, gap_notes, missing_note
from unmix.data.observations import Observations, Recording
from unmix.engine.candidates import Candidate
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.fitted import FittedModel
from unmix.fitting import outliers
from unmix.fitting.layout import search_problem
from unmix.fitting.pipeline import fit_rows, with_account
from unmix.fitting.rounding import read_ties
from unmix.fitting.scores import Score
from unmix.fitting.search import Search, search
from unmix.fitting.solution import Solution, solution_of
from unmix.fitting.standard import Standard
from unmix.limits import MAX_LISTED_ROWS
from unmix.streaming.filtering import (
    KEPT,
    MISSING,
    OUTLIER,
    Census,
    Filter,
    OutlierRule,
    take_census,
)
from unmix.streaming.finals import SURCHARGE, Finals, StreamedSource
from unmix.streaming.numbers import Stream
from unmix.streaming.sample import collect, draw_sample, sample_size
from unmix.streaming.survey import Survey, take_survey

SAMPLED = "compared on a sample"


def seed_from(rng: np.random.Generator) -> int:
    """Return a seed, and leave `rng` as it is: small data get the draws they would in memory."""
    return int(copy.deepcopy(rng).integers(2**62))


@dataclass(frozen=True)
class Surveyed:
    """A stream that has been read once, so that a request can be checked against it."""

    stream: Stream
    survey: Survey
    seed: int

    @classmethod
    def of(cls, stream: Stream, rng: np.random.Generator) -> Self:
        seed = seed_from(rng)
        return cls(stream, take_survey(stream, seed), seed)

    @property
    def is_small(self) -> bool:
        """Whether all the rows take little more room than a sample of them would."""
        return self.survey.n_rows <= 2 * sample_size(self.survey)

    def account(self, recording: Recording) -> Account:
        """Return all the rows if they are few, or else a fair sample that spans them."""
        if self.is_small:
            rows = replace(collect(self.stream), recording=recording)
            account = Account.weighted(replace(rows, weights=None), rows.weights)
            return replace(account, notes=(*self.stream.notes, *account.notes))
        rows = self.survey.numbered(self.survey.with_landmarks(self.survey.fair))
        if (missing := rows.are_missing()).all():
            raise InputError("Every row, or nearly every row, has a missing value.")
        kept = replace(rows.take(~missing), recording=recording)
        return Account(kept, (*self.stream.notes, *self.survey.notes))

    def fit(
        self, account: Account, request: Request, rng: np.random.Generator, used: Sequence[int]
    ) -> Solution:
        """Return the solution, given that account once it has only these columns of values."""
        if self.is_small:
            return fit_rows(account, request, rng)
        if request.has_open_family or request.other_families:
            account, request = self._choose_family(account, request)
        stream, survey, family = self.stream, self.survey, request.family
        fair = survey.with_landmarks(survey.fair)
        account = self._read_ties(account, request)
        rule = Filter(
            tuple(used), account.data.recording, account.data.rounding, survey.weight_scale
        )
        rough = self._pilot(rule.keep(fair), request)
        drawn, unit = draw_sample(stream, survey, rule, family, rough, self.seed + 1)
        sample = survey.numbered(rule.keep(drawn))
        family.check_values(sample)
        found, outlier_rule = self._search(sample, request, unit)

        rule = replace(rule, outliers=outlier_rule)
        census = take_census(stream, rule, found.standard)
        total, shift = float(census.weights[KEPT]), census.loglik_shift
        finalists = Finals(StreamedSource(stream, rule, found.standard), found, unit, total).run()
        solution = replace(
            solution_of(replace(found, best=finalists[0]), shift),
            n_samples=total,
            scores=_all_scores(found, finalists, shift),
            data_is_sample=True,
        )
        account = account.noting(*self._notes(census, request, len(drawn)))
        set_aside = survey.row_numbers(census.places)
        return with_account(solution, replace(account, set_aside=set_aside))

    def _choose_family(self, account: Account, request: Request) -> tuple[Account, Request]:
        """Return the request for the family and the count that the fair sample shows, and notes.

        Where that is BIC's own choice of Gaussians, the count stays open for the larger sample.
        """
        sample = Account(_counted_once(account.data))
        chosen = fit_rows(sample, request, np.random.default_rng(self.seed))
        closed = replace(request, has_open_family=False, other_families=())
        family = replace(chosen.request.family, variants=request.family.variants)
        if family == request.family and not any(
            own.bic < chosen.bic - 0.1 for own in chosen.scores
        ):
            return account, closed
        counts = request.counts if request.other_families else chosen.request.counts
        family = family if family.has_variants else chosen.request.family
        note = f"The family and its groups were chosen on a sample of {len(sample.data):,} rows."
        return account.noting(note), replace(
            closed, family=family, counts=counts, starts=(chosen.model,)
        )

    def _read_ties(self, account: Account, request: Request) -> Account:
        """Return the account marked by the ties in its sample."""
        counted = replace(account, data=_counted_once(account.data))
        return read_ties(counted, request, np.random.default_rng(self.seed))

    def _pilot(self, fair: Observations, request: Request) -> FittedModel | None:
        standard, rng = Standard.of(fair, request), np.random.default_rng(self.seed)
        model = standard.model(max(request.first_counts), request.family.richest_variant(fair))
        pilot = standard.units.pilot(search_problem(fair, standard, model, rng).sample, model, rng)
        return pilot and standard.to_fitted(model, pilot.theta)

    def _search(
        self, sample: Observations, request: Request, unit: float
    ) -> tuple[Search, OutlierRule | None]:
        def solve(rows: Observations) -> Search:
            return search(rows, request, np.random.default_rng(self.seed), None, SURCHARGE * unit)

        if not outliers.are_set_aside(sample, request):
            return solve(sample), None
        found, rows = outliers.solve_without_outliers(sample, solve)
        return found, OutlierRule.like(sample, rows, found.model)

    def _notes(self, census: Census, request: Request, n_sampled: int) -> list[str]:
        survey = self.survey

        def noted(reason: int, note: str) -> list[str]:
            count, rows = census.counts[reason], census.places[census.reasons == reason]
            counted = count_rows(survey.row_numbers(rows)) if len(rows) == count else f"{count:,}"
            return [note.format(counted)] if count else []

        notes = noted(MISSING, missing_note(survey.fair)) + gap_notes(census.n_gapped)
        notes += noted(OUTLIER, outliers.note(request.family))
        notes.append(
            f"Streamed {survey.n_rows:,} rows in {len(self.stream.dataset.passes)} passes, "
            f"after a search on a sample of {n_sampled:,}."
        )
        if len(census.places) == MAX_LISTED_ROWS:
            notes.append(f"set_aside lists only {MAX_LISTED_ROWS:,} rows, gross outliers first.")
        return notes


def _counted_once(rows: Observations) -> Observations:
    """Return a sample's rows, weighted so that the usual one counts once."""
    copies = np.rint(rows.frequencies / np.median(rows.frequencies))
    return replace(rows, weights=np.maximum(copies, 1.0))


def _all_scores(found: Search, finalists: list[Candidate], shift: float) -> tuple[Score, ...]:
    """Return every model's score. A sample's do not compare with the finalists', so are blank."""
    final = {
        (each.name, each.model.n_components): Score.of(each, found, shift) for each in finalists
    }
    scores = []
    for candidate in found.candidates:
        score = Score.of(replace(candidate, maxima=[]), found, shift)
        score = replace(score, status=SAMPLED) if candidate.maxima else score
        scores.append(final.get((candidate.name, candidate.model.n_components), score))
    return tuple(scores)
