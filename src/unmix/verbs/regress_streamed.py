"""`unmix.regress` for files, memory-mapped arrays and Dask's collections."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.data.cases import Cases
from unmix.data.elsewhere import is_files
from unmix.data.points import column_names
from unmix.data.renumbering import renumbering
from unmix.errors import FitWarning, InputError
from unmix.fitting.progress import Progress, reporting
from unmix.fitting.regression.request import LawRequest
from unmix.fitting.regression.screening import solve_without_strays
from unmix.fitting.regression.solve import Solution, solve
from unmix.results.columns import Columns
from unmix.results.regression import RegressionFit
from unmix.results.regression_design import Design, labels
from unmix.streaming import regression
from unmix.streaming.digest import collect, draw_digest
from unmix.streaming.finals import FLATTERY, Finals
from unmix.streaming.numbers import Stream, open_arrays
from unmix.streaming.passes import Rows
from unmix.streaming.sieve import KEPT, MISSING, Sieve, Strays, take_census
from unmix.streaming.survey import Survey, take_survey
from unmix.verbs import streamed
from unmix.verbs.regress import check_request, regress_densely
from unmix.verbs.regress_input import Input, check_input, formula_sides
from unmix.verbs.regress_report import STATUS_WARNINGS, build_fit


def regress_streamed(
    sources: tuple[Any, Any, Any, Any],
    context: Mapping[str, Any],
    asked: tuple[Any, ...],
    rng: np.random.Generator,
    progress: bool | Progress,
) -> RegressionFit:
    """`sources` are X, y, gate and sample_weight; `asked`, the arguments of `check_request`."""
    seed = streamed.seed_from(rng)
    with reporting(progress, "Fitting") as report:
        is_formula = isinstance(sources[0], str)
        stream, layout = _open_formula(*sources, context, seed) if is_formula else _open(*sources)
        stream = stream.reporting(report)
        survey = take_survey(stream, seed + 2)
        if streamed.is_small(survey):
            table, weights = collect(stream)
            given = layout.check(table.values, weights)
            given = replace(given, notes=(*stream.notes, *given.notes))
            result = regress_densely(*check_request(given, *asked), rng)
        else:
            result = _Job(stream, survey, layout, seed).run(asked)
    if result.status in STATUS_WARNINGS:
        warnings.warn(STATUS_WARNINGS[result.status], FitWarning, stacklevel=3)
    return result


@dataclass(frozen=True)
class _Layout:
    """What the columns of a stream are."""

    design: Design
    intercept: bool = True

    @property
    def n_predictors(self) -> int:
        return len(labels(self.design.predictors, "x"))

    def check(self, values: Any, weights: Any) -> Input:
        cases = regression.as_cases(values, weights, self.n_predictors)
        x = cases.x if self.n_predictors else np.zeros((len(values), 1))  # an array needs a column
        given = check_input(x, cases.y, cases.z if self.design.gate else None, weights, {})
        kept = replace(given.cases, x=given.cases.x[:, : self.n_predictors])
        return replace(given, cases=kept, design=self.design, intercept=self.intercept)


def _open(X: Any, y: Any, gate: Any, sample_weight: Any) -> tuple[Stream, _Layout]:
    if isinstance(gate, str) or any(map(is_files, (X, y, gate, sample_weight))):
        raise InputError(
            "To name columns of files or of Dask's frames, give a formula first: "
            "regress('y ~ x', data, gate='~ z', sample_weight='w')."
        )
    given = {"X": X, "y": y} | ({} if gate is None else {"gate": gate})
    widths = [int(np.prod(np.shape(own)[1:])) for own in given.values()]
    if widths[1] != 1:
        raise InputError(f"The response must be one column of numbers, not {widths[1]}.")
    names = [None if hasattr(own, "chunks") else column_names(own) for own in given.values()]
    parts: list[Any] = [*map(Columns, widths, names, map(tuple, map(range, widths)))]
    return open_arrays(given, sample_weight), _Layout(Design(*parts))


def _open_formula(
    formula: str, data: Any, gate: Any, sample_weight: Any, context: Mapping[str, Any], seed: int
) -> tuple[Stream, _Layout]:
    from unmix.streaming.formulas import open_frames

    if not isinstance(gate, str | None):
        raise InputError("With a formula on streamed data, the gate must be a formula too.")

    def variables_in(frame: Any) -> list[str]:
        sides = formula_sides(formula, gate, frame, context).values()
        return list(dict.fromkeys(name for side in sides for name in side.variables))

    frames = open_frames(data, f"{formula} {gate or ''}", sample_weight, variables_in)
    rows, numbers = frames.represent(seed + 3)
    with renumbering(numbers.item):
        given = check_input(formula, rows, gate, None, context)
    stream = replace(frames.through(given.design), notes=(*frames.notes, *given.notes))
    return stream, _Layout(given.design, given.intercept)


@dataclass(frozen=True)
class _Job:
    stream: Stream
    survey: Survey
    layout: _Layout
    seed: int

    def run(self, asked: tuple[Any, ...]) -> RegressionFit:
        stream, survey = self.stream, self.survey
        fair = self._complete(survey.with_landmarks(survey.fair))
        given, request = check_request(self.layout.check(fair.values, fair.weights), *asked)
        rough = regression.rough_density(given.cases, request, np.random.default_rng(self.seed))
        digest, unit = draw_digest(stream, survey, rough, self.seed + 1)
        solution, strays = self._search(self._complete(digest), request, unit)

        every_column = tuple(range(digest.values.shape[1]))
        sieve = Sieve(every_column, survey.weight_scale, needs_every_value=True, strays=strays)
        packer, sample = regression.RegressionPacker(solution.standard), solution.cases
        census = take_census(stream, sieve, packer)
        total = float(census.weights[KEPT])
        finals = Finals(
            stream, sieve, packer, regression.as_rows(sample), sample.weights, unit, total
        )
        finalists = finals.run(solution.candidates, solution.best)

        notes = [*stream.notes, *survey.notes, *given.notes]
        if census.counts[MISSING]:
            counted = streamed.count_aside(census, survey, MISSING)
            notes.append(f"Set aside for a missing value: {counted}.")
        notes += streamed.stray_notes(census, survey, "law")
        notes += streamed.closing_notes(stream, survey, census, len(digest.places))
        aside = survey.numbered(census.places)
        given = replace(given, cases=sample, notes=tuple(notes), set_aside=aside)
        problem = replace(solution.problem, total_weight=total)
        result = build_fit(given, request, replace(solution, problem=problem, best=finalists[0]))
        return replace(
            result,
            scores=streamed.all_scores(solution.candidates, finalists, float(census.totals[0])),
            data_is_sample=True,
        )

    def _complete(self, sample: Rows) -> Rows:
        is_complete = ~np.isnan(sample.values).any(axis=1)
        if not is_complete.any():
            raise InputError("Every row, or nearly every row, has a missing value.")
        return sample.take(is_complete)

    def _search(
        self, sample: Rows, request: LawRequest, unit: float
    ) -> tuple[Solution, Strays | None]:
        def solve_rows(rows: Cases) -> Solution:
            return solve(rows, request, np.random.default_rng(self.seed), None, FLATTERY * unit)

        cases = regression.as_cases(sample.values, sample.weights, self.layout.n_predictors)
        if request.outliers != "aside":
            return solve_rows(cases), None
        solution, strays = solve_without_strays(cases, request, solve_rows)
        fitted = solution.laws, solution.standard, solution.problem.total_weight
        are_far = functools.partial(regression.are_far, *fitted)
        return solution, Strays.like(sample.values, strays, are_far, solution.standard.spread)
