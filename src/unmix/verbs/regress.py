"""`unmix.regress`."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.arguments import check_choice, check_component_counts, check_rng
from unmix.data.cases import Cases
from unmix.data.elsewhere import is_streamed
from unmix.errors import FitWarning, InputError
from unmix.fitting.progress import Progress, reporting
from unmix.fitting.regression import request as requests
from unmix.fitting.regression.request import LawRequest
from unmix.fitting.regression.screening import solve_without_strays
from unmix.fitting.regression.solve import Solution, solve
from unmix.fitting.request import OUTLIER_RULES
from unmix.limits import MAX_COLUMNS, MAX_PREDICTORS
from unmix.numerics.arrays import Seed
from unmix.numerics.blas import one_blas_thread
from unmix.results.regression import RegressionFit
from unmix.verbs.regress_input import Input, check_input, unusable_columns
from unmix.verbs.regress_report import STATUS_WARNINGS, build_fit
from unmix.verbs.regress_sparse import regress_sparsely


def regress(
    X: Any,
    y: Any,
    n_components: int | Sequence[int] | None = None,
    *,
    sparse: bool = False,
    intercept: bool = True,
    noise: str = "separate",
    sample_weight: Any = None,
    rng: Seed = 0,
    gate: Any = None,
    fixed: Mapping[str, Any] | None = None,
    init: Any = None,
    outliers: str = "aside",
    progress: bool | Progress = False,
) -> RegressionFit:
    """Fit a mixture of linear regressions: each row follows one of a few hidden laws.

    Parameters
    ----------
    X : array-like of shape (n,) or (n, p), data frame, or str
        The predictors, or a formula such as ``"y ~ x + C(site)"``. A formula is run as code.
    y : array-like of shape (n,), or data frame
        The response or, after a formula, its data. A row with a NaN anywhere is set aside.
        Paths, `Files`, memory-mapped arrays and Dask's collections are streamed.
    n_components : int, range or None
        Chosen by BIC if left open. None tries 1 to 5, and goes on while the best is among the last.
    sparse : bool
        Let each law choose its own few predictors, which may then outnumber the rows.
    intercept : bool
        A formula can also remove it, with ``- 1``.
    noise : {"separate", "shared"}
        Whether each law has its own noise level.
    sample_weight : array-like of shape (n,) or str, optional
        Frequencies, whose total is the sample size; after a formula, perhaps their column's name.
    rng : int, Generator or None
    gate : str or array-like of shape (n,) or (n, g), optional
        Covariates that the mixing weights depend on, as ``"~ age"`` or as values.
    fixed : dict, optional
        "weights", "coef", "intercept" and "sigma" to hold: one entry for each component, with
        None for a free one.
    init : fit, dict or list of them, optional
        Starts to add to the search. A dict has "coef" and "sigma", and may have "intercept" and
        "weights".
    outliers : {"aside", "keep", "background", "heavy"}
        Set gross outliers aside; fit every row; add a uniform component; or fit Student t noise.
    progress : bool or callable
        Show a progress bar, or call ``progress(done, total)``.

    Returns
    -------
    RegressionFit

    Raises
    ------
    InputError
        If the data or an option cannot be used.

    Warns
    -----
    FitWarning
        If the status is not "converged".
    """
    check_choice("noise", noise, requests.NOISES)
    check_choice("outliers", outliers, OUTLIER_RULES)
    for name, flag in (("sparse", sparse), ("intercept", intercept)):
        if not isinstance(flag, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {flag!r}.")
    counts, generator = check_component_counts(n_components), check_rng(rng)
    caller = sys._getframe(1)  # a formula may name the caller's functions and constants
    context = {**caller.f_globals, **caller.f_locals} if str in (type(X), type(gate)) else {}
    asked = counts, sparse, intercept, noise, fixed, init, outliers
    if is_streamed(None if isinstance(X, str) else X, y, is_supported=not sparse):
        from unmix.verbs.regress_streamed import regress_streamed

        return regress_streamed((X, y, gate, sample_weight), context, asked, generator, progress)
    given, request = check_request(check_input(X, y, gate, sample_weight, context), *asked)
    with reporting(progress, "Fitting") as report:
        result = (regress_sparsely if sparse else regress_densely)(
            given, request, generator, report
        )
    if result.status in STATUS_WARNINGS:
        warnings.warn(STATUS_WARNINGS[result.status], FitWarning, stacklevel=2)
    return result


def check_request(
    given: Input,
    counts: list[int] | None,
    sparse: bool,
    intercept: bool,
    noise: str,
    fixed: Any,
    init: Any,
    outliers: str,
) -> tuple[Input, LawRequest]:
    sizes, p = None if counts is None else tuple(counts), given.cases.x.shape[1]
    held, starts = requests.check_held(fixed, sizes, p), requests.check_starts(init, p)
    request = LawRequest(sizes, noise, bool(intercept and given.intercept), held, starts, outliers)
    _check_agreement(given.cases, request, sparse)
    return _leave_out_columns(given, request, sparse)


@one_blas_thread()
def regress_densely(
    given: Input, request: LawRequest, rng: np.random.Generator, progress: Progress | None = None
) -> RegressionFit:
    seed = int(rng.integers(2**63))

    def solve_rows(cases: Cases) -> Solution:
        # The same seed each time, so that setting a row aside equals never having had it.
        return solve(cases, request, np.random.default_rng(seed), progress)

    if request.outliers != "aside":
        return build_fit(given, request, solve_rows(given.cases))
    solution, strays = solve_without_strays(given.cases, request, solve_rows)
    return build_fit(given.without_strays(strays), request, solution)


def _check_agreement(cases: Cases, request: LawRequest, sparse: bool) -> None:
    """Refuse options that contradict each other or the data."""
    (n, p), g, held = cases.x.shape, cases.z.shape[1], request.held
    if not np.ptp(cases.y):
        raise InputError(
            f"The response has one distinct value, {cases.y[0]:g}, in n={n} rows, so there is "
            "nothing to fit."
        )
    if p > MAX_PREDICTORS or g > MAX_COLUMNS:
        count, most = (p, MAX_PREDICTORS) if p > MAX_PREDICTORS else (g, MAX_COLUMNS)
        raise InputError(f"There are {count:,} columns, above the limit of {most:,}.")
    if not sparse and p > min(MAX_COLUMNS, max(n - 1, 3)):
        limit = f"the limit of {MAX_COLUMNS:,}" if p < n else f"what {n:,} rows can determine"
        raise InputError(f"There are {p:,} predictors, above {limit}. Use sparse=True.")
    if sparse and (held is not None or request.starts):
        raise InputError("sparse=True chooses its own predictors, so takes no fixed= or init=.")
    for start in request.starts:
        if request.counts and len(start.weights) not in request.counts:
            raise InputError(f"init has {len(start.weights)} components, which was not asked for.")
        if start.gate_coef.shape[1] not in (0, g) and g:
            raise InputError(f"init's gate has {start.gate_coef.shape[1]} columns, not {g}.")
    if held is None:
        return
    if not np.isnan(held.weights).all() and (g or request.outliers == "background"):
        raise InputError("Weights cannot be fixed beside a gate or a background.")
    if request.noise == "shared" and len(np.unique(held.sigma)) > 1:
        raise InputError("With noise='shared', fix one sigma for every component, or none.")
    if not request.intercept and np.nan_to_num(held.intercept).any():
        raise InputError("An intercept is fixed, but the model has none.")


def _leave_out_columns(given: Input, request: LawRequest, sparse: bool) -> tuple[Input, LawRequest]:
    """A sparse fit keeps dependent columns: any of them may be the one that a law uses."""
    cases, design = given.cases, given.design
    unused, notes = unusable_columns(
        cases.x, design.predictors.names, request.intercept, dependent=not sparse
    )
    names = design.gate.names if design.gate else None
    unused_in_gate, gate_notes = unusable_columns(cases.z, names, intercept=True)
    notes += [note.replace("Left out", "Left out of the gate") for note in gate_notes]
    return given.noting(*notes), replace(request, unused=unused, unused_in_gate=unused_in_gate)
