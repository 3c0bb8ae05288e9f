"""`unmix.fit_many`."""

import functools
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.data.arguments import check_choice, check_component_counts, check_rng
from unmix.data.elsewhere import is_dask
from unmix.data.observations import Recording
from unmix.data.partitions import aligned_partitions
from unmix.data.scale import Scale
from unmix.errors import FitWarning, InputError
from unmix.fitting.candidates import CONVERGED
from unmix.fitting.gaussian.request import Request, check_structures
from unmix.fitting.gaussian.solve import check_distinct
from unmix.fitting.many.choice import choose
from unmix.fitting.many.screening import are_plain, may_have_strays
from unmix.fitting.many.stack import Stack
from unmix.fitting.progress import Progress, reporting
from unmix.limits import MAX_COLUMNS, MAX_STACKED_ENTRIES
from unmix.numerics.arrays import Seed
from unmix.numerics.draws import new_streams
from unmix.numerics.threads import map_in_threads
from unmix.results.many import ManyFits, Remarks
from unmix.verbs import many_parts as parts
from unmix.verbs.fit import fit_likelihood
from unmix.verbs.fit_input import Input, check_input
from unmix.verbs.many_input import Series, check_series
from unmix.verbs.many_parts import Part

_LONGEST = 2048  # past it, a single fit's own shortcuts pay, and its overhead no longer counts
_BLOCK_CELLS = 100_000


def fit_many(
    series: Any,
    n_components: int | Sequence[int] | None = None,
    *,
    covariance: str | Sequence[str] | None = None,
    sample_weight: Any = None,
    outliers: str = "aside",
    rng: Seed = 0,
    progress: bool | Progress = False,
) -> ManyFits:
    """Fit a Gaussian mixture to each of many series, by the rules of `fit` with fewer starts.

    Parameters
    ----------
    series : array of shape (m, n) or (m, n, d), list or dict of arrays, or pandas GroupBy
        An array or data frame, also one of Dask's, holds one series a row. Series may differ in
        length, and NaN is a missing value.
    n_components : int, range or None
        None adds components to each series until three more in a row do not lower its BIC.
    covariance : str, list of str or None
        As for `fit`, and chosen for each series.
    sample_weight : array or list, optional
        Frequencies for each series, in the order of `series`.
    outliers : {"aside", "keep"}
    rng : int, Generator or None
    progress : bool or callable

    Returns
    -------
    ManyFits
        A series that cannot be fitted has the status "failed", and a note that says why.

    Raises
    ------
    InputError
        If an option, or the series as a whole, cannot be used.

    Warns
    -----
    FitWarning
        Once, if any status is not "converged".
    """
    check_choice("outliers", outliers, ("aside", "keep"))
    counts = check_component_counts(n_components)
    options = counts and tuple(counts), covariance, outliers, int(check_rng(rng).integers(2**63))
    with reporting(progress, "Fitting") as report:
        if is_dask(series):
            fits = _fit_partitions(series, sample_weight, options)
        else:
            fits = _fit_series(series, sample_weight, *options, report)
    tally = Counter(fits.status[fits.status != CONVERGED])
    if tally:
        listed = ", ".join(
            f"{count:,} with the status {status!r}" for status, count in tally.items()
        )
        message = f"Of {len(fits):,} series: {listed}. Each has a note that says why."
        warnings.warn(message, FitWarning, stacklevel=2)
    return fits


def _fit_partitions(series: Any, sample_weight: Any, options: tuple[Any, ...]) -> ManyFits:
    import dask

    given = {"series": series} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    task = dask.delayed(functools.partial(_fit_partition, options))
    found = [fits for fits in dask.compute(*map(task, aligned_partitions(given))) if fits]
    if not found:
        raise InputError("series is empty: there is nothing to fit.")
    ends = np.cumsum([0, *map(len, found)])
    fits = parts.join([*zip(map(np.arange, ends, ends[1:]), found, strict=True)], ends[-1], 1)
    is_frame = hasattr(series, "columns")
    names = (name for own in found for name in own.names) if is_frame else range(ends[-1])
    return replace(fits, names=tuple(names))


def _fit_partition(options: tuple[Any, ...], part: list[Any]) -> ManyFits | None:
    series, weights = part[0], part[1] if part[1:] else None
    return _fit_series(series, weights, *options) if len(series) else None


def _fit_series(
    series: Any,
    sample_weight: Any,
    counts: Any,
    covariance: Any,
    outliers: str,
    seed: int,
    report: Progress | None = None,
) -> ManyFits:
    given = check_series(series, sample_weight)
    count, d = len(given.values), given.n_columns
    if d > MAX_COLUMNS or count * max(counts or [1]) * d * d > MAX_STACKED_ENTRIES:
        raise InputError(
            f"{count:,} series of {d:,} columns are above the limits of {MAX_COLUMNS:,} columns "
            f"and {MAX_STACKED_ENTRIES:,} stacked covariance entries. Fit them in parts."
        )
    request = Request(counts, check_structures(covariance, d), outliers=outliers)
    job, finished = _Job(given, request, covariance, seed), []

    def run(places: list[int]) -> list[Part]:
        found = job.fit_block(places)
        finished.append(len(places))
        if report:
            report(sum(finished), count)
        return found

    found = [part for block in map_in_threads(run, _blocks(given)) for part in block]
    fits = parts.join(found, count, job.fewest)
    return replace(fits, names=given.names, column_names=given.column_names)


def _blocks(given: Series) -> list[list[int]]:
    """Series of like length go together, so that there is little padding."""
    lengths = [0 if isinstance(own, InputError) else len(own) for own in given.values]
    blocks: list[list[int]] = [[]]
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        cells = (len(blocks[-1]) + 1) * lengths[place] * given.n_columns
        if blocks[-1] and (cells > _BLOCK_CELLS or lengths[place] > _LONGEST):
            blocks.append([])
        blocks[-1].append(place)
    return blocks


@dataclass(frozen=True)
class _Job:
    """Most series are fitted in stacks. One that needs more care is fitted alone, as by `fit`."""

    series: Series
    request: Request
    covariance: Any
    seed: int

    @property
    def fewest(self) -> int:
        return min(self.request.counts or [1])

    def fit_block(self, places: list[int]) -> list[Part]:
        values: list[Any] = self.series.values
        short = [
            p for p in places if isinstance(values[p], np.ndarray) and len(values[p]) <= _LONGEST
        ]
        simple = np.array([p for p in short if self.series.weights[p] is None], dtype=np.int64)
        found: list[Part] = []
        if simple.size:
            stack = Stack.of([values[place] for place in simple])
            plain = are_plain(stack, self.fewest)
            if (simple := simple[plain]).size:
                found += self._fit_stack(simple, stack.take(plain), {})

        cleaned = {p: own for p in sorted({*short} - {*simple.tolist()}) if (own := self._clean(p))}
        if cleaned:
            data, remarks = zip(
                *((own.data, remarks) for own, remarks in cleaned.values()), strict=True
            )
            stack = Stack.of([own.points for own in data], [own.weights for own in data])
            noted = {place: own for place, own in enumerate(remarks) if own.notes}
            found += self._fit_stack(np.array(list(cleaned)), stack, noted)
        return found + [self._fit_alone(p) for p in {*places} - {*simple.tolist(), *cleaned}]

    def _fit_stack(self, places: Any, stack: Stack, remarks: dict[int, Remarks]) -> list[Part]:
        stream = new_streams(np.random.default_rng(self.seed), 1)[0]
        choice = choose(stack, self.request, stream)
        again = ~np.isfinite(choice.bic)
        if self.request.outliers == "aside":
            again |= may_have_strays(stack, choice, self.request, stream)
        if any(code == "CV" for _, code in self.request.structures):
            again |= stack.ordered[:, 0, 0] <= 0
        fits = parts.of_choice(stack, choice, self.request, remarks)
        return [(places, fits), *map(self._fit_alone, places[again].tolist())]

    def _check(self, place: int) -> Input:
        if isinstance(values := self.series.values[place], InputError):
            raise values
        return check_input(values, self.series.weights[place], Recording())

    def _clean(self, place: int) -> tuple[Input, Remarks] | None:
        """A series without its empty rows and pile-ups, if that leaves one that can be stacked."""
        try:
            given = self._check(place)
            given = given.without_pile_ups() if self.request.outliers == "aside" else given
            check_distinct(given.data, self.fewest, self.fewest)
            Scale.of(given.data.points)
        except InputError:
            return None
        n, d = given.data.points.shape
        if given.data.has_gaps or d < self.series.n_columns or n <= d + 1:
            return None
        return given, Remarks(given.notes, given.set_aside, given.pile_ups)

    def _fit_alone(self, place: int) -> Part:
        try:
            given = self._check(place)
            structures = check_structures(self.covariance, len(given.columns.used))
            request = replace(self.request, structures=structures)
            fits = parts.of_fit(fit_likelihood(given, request, np.random.default_rng(self.seed)))
        except InputError as error:
            fits = parts.of_failure(str(error), self.series.n_columns)
        return np.array([place]), fits
