"""Fit many series: most in stacks, and any that needs more care alone, as `fit` would."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.data.account import Account
from unmix.data.columns import Columns
from unmix.data.measurements import check_measurements, check_recording, keep_usable_columns
from unmix.data.observations import Recording
from unmix.data.scale import Scale
from unmix.data.series import Series
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.registry import FamilyOptions
from unmix.fitting.many import screening, shapes
from unmix.fitting.many.choice import choose
from unmix.fitting.many.solutions import Part, Remarks, Solutions, join
from unmix.fitting.many.stack import Stack
from unmix.fitting.pipeline import fit_rows, without_empty_rows
from unmix.fitting.rounding import read_ties
from unmix.numerics.arrays import Ints
from unmix.numerics.draws import new_streams
from unmix.numerics.threads import map_in_threads
from unmix.progress import Progress

_LONGEST = 2048  # past it, a single fit's own shortcuts pay, and its overhead no longer counts
_BLOCK_CELLS = 100_000


@dataclass(frozen=True)
class Job:
    """What is asked of every series. It holds none of them, and may go to a worker."""

    options: FamilyOptions
    counts: tuple[int, ...] | None
    outliers: str
    recording: Recording
    seed: int

    @property
    def fewest(self) -> int:
        return min(self.counts or [1])

    def run(self, series: Series, progress: Progress | None = None) -> Solutions:
        """Return every series' solution, which depends on none of the others."""
        count, finished = len(series.values), []
        request = self._request(series.n_columns)

        def fit_block(places: list[int]) -> list[Part]:
            parts = self._fit_block(series, request, places)
            finished.append(len(places))
            if progress:
                progress(sum(finished), count)
            return parts

        blocks = map_in_threads(fit_block, _blocks(series))
        return join([part for block in blocks for part in block], count, self.fewest)

    def _request(self, n_columns: int) -> Any:
        return self.options.request(n_columns, self.counts, self.outliers)

    def _fit_block(self, series: Series, request: Any, places: list[int]) -> list[Part]:
        values: list[Any] = series.values
        short = [
            p for p in places if isinstance(values[p], np.ndarray) and len(values[p]) <= _LONGEST
        ]
        short = [p for p in short if self.recording.is_exact and not series.is_censored(p)]
        short = short if _can_be_stacked(request) else []
        simple = np.array([p for p in short if series.weights[p] is None], dtype=np.int64)
        parts: list[Part] = []
        if simple.size:
            stack = Stack.of(request.family, [values[place] for place in simple])
            plain = screening.are_plain(stack, self.fewest)
            if (simple := simple[plain]).size:
                parts += self._fit_stack(series, request, simple, stack.take(plain), {})

        others = sorted({*short} - {*simple.tolist()})
        cleaned = {p: own for p in others if (own := self._clean(series, request, p))}
        if cleaned:
            rows = [account.data for account in cleaned.values()]
            stack = Stack.of(
                request.family, [own.values for own in rows], [own.weights for own in rows]
            )
            remarks = {
                place: Remarks(account.notes, account.set_aside)
                for place, account in enumerate(cleaned.values())
                if account.notes
            }
            parts += self._fit_stack(series, request, np.array(list(cleaned)), stack, remarks)
        alone = {*places} - {*simple.tolist(), *cleaned}
        return parts + [self._fit_alone(series, place) for place in alone]

    def _fit_stack(
        self,
        series: Series,
        request: Request,
        places: Ints,
        stack: Stack,
        remarks: dict[int, Remarks],
    ) -> list[Part]:
        stream = new_streams(np.random.default_rng(self.seed), 1)[0]
        choice, evidence = choose(stack, request, stream)
        again = ~np.isfinite(choice.bic)
        if self.outliers == "aside":
            again |= screening.may_have_outliers(stack, choice, request, stream)
        parts = [(places, Solutions.of_choice(stack, choice, evidence, remarks))]
        if request.has_open_family:
            settled, doubtful = shapes.review(stack, choice, request, stream)
            again |= doubtful
            for own, rival, found, own_evidence in settled:
                noted = {i: remarks[p] for i, p in enumerate(own.tolist()) if p in remarks}
                parts.append((places[own], Solutions.of_choice(rival, found, own_evidence, noted)))
        return parts + [self._fit_alone(series, place) for place in places[again].tolist()]

    def _check(self, series: Series, place: int) -> tuple[Account, Columns, Any]:
        if isinstance(values := series.values[place], InputError):
            raise values
        recording, limits = self.recording, None
        if series.censored:
            own, limits = check_recording(None, series.censored[place], None)
            recording = replace(recording, censored=own.censored)
        account = check_measurements(values, series.weights[place], recording, limits)
        account, columns = keep_usable_columns(account, self._request(series.n_columns).family.name)
        request = self.options.request(len(columns.used), self.counts, self.outliers, account.data)
        return account, columns, request

    def _clean(self, series: Series, request: Any, place: int) -> Account | None:
        """Return a series less its empty rows, if it can then be stacked."""
        try:
            account = without_empty_rows(self._check(series, place)[0])
            marked = read_ties(account, request, np.random.default_rng(self.seed))
            has_grid = (marked.data.scale.step != account.data.scale.step).any()
            if has_grid or marked.data.rounding.is_coarse or not marked.data.is_exact:
                return None
            request.family.check_values(account.data)
            request.family.check_room(account.data, request, self.fewest, self.fewest)
            request.family.usable_variants(account.data)
            Scale.of(account.data.values)
        except InputError:
            return None
        n, d = account.data.values.shape
        return None if account.data.has_gaps or d < series.n_columns or n <= d + 1 else account

    def _fit_alone(self, series: Series, place: int) -> Part:
        try:
            account, columns, request = self._check(series, place)
            solution = fit_rows(account, request, np.random.default_rng(self.seed))
        except InputError as error:
            return np.array([place]), Solutions.of_failure(str(error), series.n_columns)
        return np.array([place]), Solutions.of_one(solution, columns)


def _can_be_stacked(request: Any) -> bool:
    return request.family.can_be_stacked and not (request.criterion or request.other_families)


def _blocks(series: Series) -> list[list[int]]:
    """Return the series' places in blocks of like length, so that there is little padding."""
    lengths = [0 if isinstance(own, InputError) else len(own) for own in series.values]
    blocks: list[list[int]] = [[]]
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        cells = (len(blocks[-1]) + 1) * lengths[place] * series.n_columns
        if blocks[-1] and (cells > _BLOCK_CELLS or lengths[place] > _LONGEST):
            blocks.append([])
        blocks[-1].append(place)
    return blocks
