"""`unmix.fit` for files, memory-mapped arrays and Dask's collections."""

import functools
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.data.columns import usable_columns
from unmix.data.elsewhere import is_files
from unmix.data.observations import Observations, Recording
from unmix.data.points import Points
from unmix.errors import FitWarning, InputError
from unmix.fitting.gaussian.request import Request
from unmix.fitting.gaussian.screening import (
    are_far,
    describe_pile_up,
    find_pile_ups,
    solve_without_strays,
)
from unmix.fitting.gaussian.solve import Solution, solve
from unmix.fitting.progress import Progress, reporting
from unmix.limits import MAX_COLUMNS
from unmix.results.columns import Columns
from unmix.results.gaussian import GaussianFit
from unmix.results.selection import WARNINGS
from unmix.streaming import gaussian
from unmix.streaming.digest import collect, draw_digest
from unmix.streaming.finals import FLATTERY, Finals
from unmix.streaming.numbers import Stream, open_rows
from unmix.streaming.passes import Rows
from unmix.streaming.sieve import KEPT, MISSING, PILED, Census, Sieve, Strays, take_census
from unmix.streaming.survey import Survey, take_survey
from unmix.verbs import streamed
from unmix.verbs.fit import check_request, fit_likelihood
from unmix.verbs.fit_input import Input, check_input, check_recorded
from unmix.verbs.fit_report import build_fit


def fit_streamed(
    data: Any,
    sample_weight: Any,
    recording: Recording,
    asked: tuple[Any, ...],
    rng: np.random.Generator,
    progress: bool | Progress,
) -> GaussianFit:
    """`asked` are the arguments of `check_request`."""
    with reporting(progress, "Fitting") as report:
        result = _fit(_open(data, sample_weight).reporting(report), recording, asked, rng)
    if result.status in WARNINGS:
        warnings.warn(WARNINGS[result.status], FitWarning, stacklevel=3)
    return result


def _open(data: Any, sample_weight: Any) -> Stream:
    if not is_files(data):
        return open_rows(data, sample_weight)
    from unmix.streaming.tables import open_files  # only files need pandas

    return open_files(data, sample_weight)


def _fit(
    stream: Stream, recording: Recording, asked: tuple[Any, ...], rng: np.random.Generator
) -> GaussianFit:
    """Survey the rows, search on a sample of them, and finish on them all."""
    seed = streamed.seed_from(rng)
    survey = take_survey(stream, seed)
    if streamed.is_small(survey):
        given = check_input(*collect(stream), recording)
        given = replace(given, notes=(*stream.notes, *given.notes))
        return fit_likelihood(given, check_request(given, *asked), rng)

    columns, notes = _check_columns(survey)
    job = _Job(stream, survey, recording, columns, seed)
    sieve = Sieve(columns.used, survey.weight_scale)
    fair = job.given(sieve, survey.with_landmarks(survey.fair))
    if not recording.is_exact:
        check_recorded(fair)
    request = check_request(fair, *asked)
    if request.outliers == "aside":
        piled = fair.data.points[find_pile_ups(fair.data)[0], 0]
        sieve = replace(sieve, pile_ups=tuple(np.unique(piled).tolist()))
    result = job.run(request, sieve)
    return replace(result, notes=(*stream.notes, *survey.notes, *notes, *result.notes))


def _check_columns(survey: Survey) -> tuple[Columns, list[str]]:
    values = survey.with_landmarks(survey.fair).values
    if (d := values.shape[1]) > MAX_COLUMNS:
        raise InputError(f"data has {d:,} columns, above the limit of {MAX_COLUMNS:,}.")
    used, notes = usable_columns(Points(values, survey.names))
    return Columns(d, survey.names, tuple(used)), notes


@dataclass(frozen=True)
class _Job:
    stream: Stream
    survey: Survey
    recording: Recording
    columns: Columns
    seed: int

    def given(self, sieve: Sieve, sample: Rows) -> Input:
        """Those rows of a sample that pass the sieve."""
        values = sieve.columns(sample.values)
        kept = sieve.reasons(values, None) == KEPT
        data = Observations(values[kept], sample.weights[kept], self.recording)
        return Input(data, self.columns, numbers=self.survey.numbered(sample.places[kept]))

    def run(self, request: Request, sieve: Sieve) -> GaussianFit:
        fair = self.given(sieve, self.survey.with_landmarks(self.survey.fair)).data
        rough = gaussian.rough_density(fair, request, sieve, np.random.default_rng(self.seed))
        digest, unit = draw_digest(self.stream, self.survey, rough, self.seed + 1)
        solution, sieve = self._search(self.given(sieve, digest).data, request, sieve, unit)

        sample = solution.standard.observations
        packer = gaussian.GaussianPacker(solution.standard.scale, self.recording)
        census = take_census(self.stream, sieve, packer)
        total, shift = float(census.weights[KEPT]), float(census.totals[0])
        finals = Finals(self.stream, sieve, packer, sample.points, sample.weights, unit, total)
        finalists = finals.run(solution.candidates, solution.best)

        notes = self._notes(census, sieve) + streamed.closing_notes(
            self.stream, self.survey, census, len(digest.places)
        )
        given = Input(
            sample, self.columns, notes=tuple(notes), set_aside=self.survey.numbered(census.places)
        )
        result = build_fit(given, request, replace(solution, best=finalists[0]))
        excess = shift - solution.standard.loglik_shift  # that was the sample's
        rivals = tuple(replace(own, loglik=own.loglik + excess) for own in result.alternatives)
        scores = streamed.all_scores(solution.candidates, finalists, shift)
        return replace(
            result,
            loglik=result.loglik + excess,
            n_samples=total,
            alternatives=rivals,
            scores=scores,
            pile_ups=sieve.pile_ups,
            data_is_sample=True,
        )

    def _search(
        self, sample: Observations, request: Request, sieve: Sieve, unit: float
    ) -> tuple[Solution, Sieve]:
        def solve_rows(rows: Observations) -> Solution:
            return solve(rows, request, np.random.default_rng(self.seed), None, FLATTERY * unit)

        if request.outliers != "aside":
            return solve_rows(sample), sieve
        solution, strays = solve_without_strays(sample, solve_rows)
        is_far = functools.partial(are_far, solution.density)
        rule = Strays.like(sample.points, strays, is_far, solution.standard.scale.spread)
        return solution, replace(sieve, strays=rule)

    def _notes(self, census: Census, sieve: Sieve) -> list[str]:
        notes = []
        if census.counts[MISSING]:
            counted = streamed.count_aside(census, self.survey, MISSING)
            notes.append(f"Set aside for having no values: {counted}.")
        if partial := int(census.totals[1]):
            notes.append(f"Rows with some values missing, fitted on the rest: {partial:,}.")
        shares = census.weights[PILED:] / (census.weights.sum() - census.weights[MISSING])
        ends = sieve.columns(self.survey.landmarks.values)
        for value, share in zip(sieve.pile_ups, shares, strict=True):
            notes.append(describe_pile_up(value, share, np.nanmin(ends), np.nanmax(ends)))
        return notes + streamed.stray_notes(census, self.survey, "component")
