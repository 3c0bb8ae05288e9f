"""`unmix.fit_many`."""

import functools
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.arguments import check_choice, check_component_counts, check_rng
from unmix.data.elsewhere import is_dask
from unmix.data.measurements import check_recording
from unmix.data.partitions import aligned_partitions
from unmix.data.series import Series, check_series, columns_of, is_listed
from unmix.engine.candidates import CONVERGED
from unmix.errors import FitWarning, InputError
from unmix.families.registry import FamilyOptions
from unmix.fitting.many.job import Job
from unmix.fitting.many.solutions import join
from unmix.limits import MAX_COLUMNS, MAX_STACKED_ENTRIES
from unmix.numerics.arrays import Seed
from unmix.progress import Progress, reporting
from unmix.results.many import ManyFits
from unmix.verbs.fit import Limits


def fit_many(
    series: Any,
    n_components: int | Sequence[int] | None = None,
    *,
    each_column: bool = False,
    family: str | Sequence[str] | None = None,
    covariance: str | Sequence[str] | None = None,
    criterion: str | None = None,
    sample_weight: Any = None,
    trials: int | None = None,
    resolution: float | None = None,
    truncated: Limits | None = None,
    censored: Limits | None = None,
    outliers: str = "aside",
    rng: Seed = 0,
    progress: bool | Progress | None = None,
) -> ManyFits:
    """Return a mixture for each of many series, by the rules of `fit` with fewer starts.

    Parameters
    ----------
    series : array of shape (m, n) or (m, n, d), list or dict of arrays, or pandas GroupBy
        An array or data frame, also one of Dask's, holds one series a row. Series may differ in
        length, and NaN is a missing value.
    n_components : int, range or None
        None adds components to each series until three more in a row do not lower its BIC.
    each_column : bool
        Take the columns of an array or a data frame as the series. `sample_weight` may then be one
        column, for all of them.
    family, covariance, criterion : optional
        As for `fit`, and chosen for each series.
    sample_weight : array or list, optional
        Frequencies for each series, in the order of `series`.
    trials, resolution, truncated, censored : optional
        As for `fit`, and the same for every series. A limit of `censored` may instead be a list
        with an entry for each series: a number, None, or an array with a limit for each row.
    outliers : {"aside", "keep"}
    rng : int, Generator or None
    progress : bool, callable or None
        As in `fit`.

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
    if each_column:
        series, sample_weight = _by_column(series, sample_weight)
    is_by_series = (
        isinstance(censored, tuple | list) and len(censored) == 2 and any(map(is_listed, censored))
    )
    recording, _ = check_recording(resolution, None if is_by_series else censored, truncated)
    if is_by_series and is_dask(series):
        raise InputError(
            "With Dask's series, censored=(low, high) takes one number for each limit."
        )
    seed = int(check_rng(rng).integers(2**63))
    job = Job(
        FamilyOptions.of(family, covariance, trials, criterion),
        (counts and tuple(counts)) or None,
        outliers,
        recording,
        seed,
    )
    with reporting(progress, "Fitting") as report:
        if is_dask(series):
            fits = _fit_partitions(job, series, sample_weight)
        else:
            given = check_series(series, sample_weight)
            fits = _fit_series(job, given.with_limits(censored) if is_by_series else given, report)
    tally = Counter(fits.status[fits.status != CONVERGED])
    if tally:
        listed = ", ".join(
            f"{count:,} with the status {status!r}" for status, count in tally.items()
        )
        message = f"Of {len(fits):,} series: {listed}. Each has a note that says why."
        warnings.warn(message, FitWarning, stacklevel=2)
    return fits


def _by_column(table: Any, weights: Any) -> tuple[Any, Any]:
    if is_dask(table):
        raise InputError("With Dask, each row is a series. Transpose the array, or load the frame.")
    series = columns_of(table)
    if weights is None:
        return series, None
    return series, [weights] * len(series) if np.ndim(weights) == 1 else columns_of(weights)


def _fit_partitions(job: Job, series: Any, sample_weight: Any) -> ManyFits:
    import dask

    given = {"series": series} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    task = dask.delayed(functools.partial(_fit_partition, job))
    found = [fits for fits in dask.compute(*map(task, aligned_partitions(given))) if fits]
    if not found:
        raise InputError("series is empty: there is nothing to fit.")
    ends = np.cumsum([0, *map(len, found)])
    joined = join([*zip(map(np.arange, ends, ends[1:]), found, strict=True)], ends[-1], 1)
    is_frame = hasattr(series, "columns")
    names = (name for own in found for name in own.names) if is_frame else range(ends[-1])
    return replace(found[0], **vars(joined), names=tuple(names))


def _fit_partition(job: Job, part: list[Any]) -> ManyFits | None:
    series, weights = part[0], part[1] if part[1:] else None
    return _fit_series(job, check_series(series, weights)) if len(series) else None


def _fit_series(job: Job, given: Series, report: Progress | None = None) -> ManyFits:
    count, d = len(given.values), given.n_columns
    if d > MAX_COLUMNS or count * max(job.counts or [1]) * d * d > MAX_STACKED_ENTRIES:
        raise InputError(
            f"{count:,} series of {d:,} columns are above the limits of {MAX_COLUMNS:,} columns "
            f"and {MAX_STACKED_ENTRIES:,} stacked covariance entries. Fit them in parts."
        )
    return ManyFits(
        **vars(job.run(given, report)),
        names=given.names,
        column_names=given.column_names,
        recording=job.recording,
    )
