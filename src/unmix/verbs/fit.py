"""`unmix.fit`."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.arguments import check_choice, check_component_counts, check_rng
from unmix.data.elsewhere import is_streamed
from unmix.data.observations import Observations
from unmix.errors import FitWarning, InputError
from unmix.fitting.gaussian import request as requests
from unmix.fitting.gaussian.request import Request
from unmix.fitting.gaussian.screening import solve_without_strays
from unmix.fitting.gaussian.solve import Solution, solve
from unmix.fitting.gaussian.textbook import solve_by_textbook_em
from unmix.fitting.progress import Progress, reporting
from unmix.fitting.request import OUTLIER_RULES
from unmix.moments.methods import METHODS
from unmix.numerics.arrays import Seed
from unmix.numerics.blas import one_blas_thread
from unmix.results.gaussian import GaussianFit
from unmix.results.selection import WARNINGS
from unmix.verbs.fit_input import Input, check_input, check_recording
from unmix.verbs.fit_report import build_fit
from unmix.verbs.moment_methods import fit_by_moments

Limits = tuple[float | None, float | None]


def fit(
    data: Any,
    n_components: int | Sequence[int] | None = None,
    *,
    covariance: str | Sequence[str] | None = None,
    sample_weight: Any = None,
    method: str = "likelihood",
    rng: Seed = 0,
    resolution: float | None = None,
    truncated: Limits | None = None,
    censored: Limits | None = None,
    fixed: Mapping[str, Any] | None = None,
    init: Any = None,
    outliers: str = "aside",
    variance: float | None = None,
    form: str | None = None,
    progress: bool | Progress = False,
) -> GaussianFit:
    """Fit a Gaussian mixture. Whatever is left open is chosen by BIC.

    Parameters
    ----------
    data : array-like of shape (n,) or (n, d), data frame or Bins
        NaN is a missing value. Paths, `Files`, memory-mapped arrays and Dask's collections are
        streamed; `sample_weight` may then name a column.
    n_components : int, range or None
        None tries 1 to 9, and goes on while the best is among the last.
    covariance : str, list of str or None
        "full", "tied", "diag", "spherical", one of mclust's codes, or "all" for its 14. None tries
        the eight that ignore units. In one dimension, "CV" keeps sd / mean constant.
    sample_weight : array-like of shape (n,), optional
        Frequencies, whose total is the sample size.
    method : str
        "likelihood" searches for the best admissible maximum. "em" is textbook EM from one start.
        "pearson", "moments", "projection", "tails" and "clustering" need no start, and return
        their own estimate, unpolished.
    rng : int, Generator or None
    resolution : float, optional
        The step that one column was rounded to. Each value then stands for its interval.
    truncated : (low, high), optional
        Values outside were never recorded. None is an open end.
    censored : (low, high), optional
        A value at or past a limit is known only to lie beyond it.
    fixed : dict, optional
        "weights", "means", and "sds", "variances" or "covariances" to hold: one entry for each
        component, with None for a free one.
    init : Mixture, fit or list of them, optional
        Starts to add to the search.
    outliers : {"aside", "keep", "background", "heavy"}
        Set gross outliers and pile-ups aside; fit every row; add a uniform component; or fit
        Student t components.
    variance : float, optional
        With ``method="moments"``, the known variance of every component.
    form : str, optional
        "linear" or "nearby" for ``method="projection"``; "spectral" or "random" for "clustering".
    progress : bool or callable
        Show a progress bar, or call ``progress(done, total)``.

    Returns
    -------
    GaussianFit

    Raises
    ------
    InputError
        If the data or an option cannot be used.

    Warns
    -----
    FitWarning
        If the status is neither "converged" nor "estimated".
    """
    check_choice("method", method, ("likelihood", "em", *METHODS))
    check_choice("outliers", outliers, OUTLIER_RULES)
    counts, generator = check_component_counts(n_components), check_rng(rng)
    recording = check_recording(resolution, censored, truncated)
    asked = counts, covariance, fixed, init, outliers
    if is_streamed(data, is_supported=method == "likelihood" and variance is form is None):
        from unmix.verbs.fit_streamed import fit_streamed

        return fit_streamed(data, sample_weight, recording, asked, generator, progress)
    given = check_input(data, sample_weight, recording)
    request = check_request(given, *asked)
    if method in METHODS:
        return fit_by_moments(given, request, method, generator, variance, form)
    if variance is not None or form is not None:
        raise InputError(
            f"method={method!r} takes no variance= or form=. For a known variance, use "
            "fixed={'variances': ...} or method='moments'."
        )
    if method == "em":
        solution, trace = solve_by_textbook_em(given.data, request, generator)
        result = replace(build_fit(given, request, solution), method=method, trace=trace)
    else:
        with reporting(progress, "Fitting") as report:
            result = fit_likelihood(given, request, generator, report)
    if result.status in WARNINGS:
        warnings.warn(WARNINGS[result.status], FitWarning, stacklevel=2)
    return result


@one_blas_thread()
def fit_likelihood(
    given: Input, request: Request, rng: np.random.Generator, progress: Progress | None = None
) -> GaussianFit:
    seed = int(rng.integers(2**63))

    def solve_rows(data: Observations) -> Solution:
        # The same seed each time, so that setting a row aside equals never having had it.
        return solve(data, request, np.random.default_rng(seed), progress)

    if request.outliers != "aside" or given.data.bins is not None:
        return build_fit(given, request, solve_rows(given.data))
    given = given.without_pile_ups()
    solution, strays = solve_without_strays(given.data, solve_rows)
    return build_fit(given.without_strays(strays), request, solution)


def check_request(
    given: Input, counts: list[int] | None, covariance: Any, fixed: Any, init: Any, outliers: str
) -> Request:
    d, starts = len(given.columns.used), requests.check_starts(init, len(given.columns.used))
    sizes = None if counts is None else tuple(counts)
    for start in starts:
        if sizes and start.n_components not in sizes:
            raise InputError(f"init has {start.n_components} components, which was not asked for.")
    held = requests.check_held(fixed, sizes, d)
    if held is not None and not np.isnan(held.covariances).all():
        covariance = "full" if covariance is None else covariance
        if any(
            code not in ("VVV", "VVI", "VII")
            for _, code in requests.check_structures(covariance, d)
        ):
            raise InputError("A fixed spread needs covariance='full', 'diag' or 'spherical'.")
    data = given.data
    if outliers in ("background", "heavy") and not (data.bins is None and data.recording.is_exact):
        raise InputError(f"outliers={outliers!r} needs exact values, not bins or intervals.")
    return Request(sizes, requests.check_structures(covariance, d), held, starts, outliers)
