"""`unmix.regress`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.account import Account
from unmix.data.arguments import check_choice, check_component_counts, check_rng
from unmix.data.design import Design
from unmix.data.elsewhere import is_streamed
from unmix.data.observations import Observations, Recording
from unmix.data.regression import (
    read_regression,
    unusable_columns,
    unusable_covariates,
    without_gaps,
)
from unmix.errors import InputError
from unmix.families.family import OUTLIER_RULES, Request
from unmix.families.regression.family import NOISES, Regression
from unmix.fitting.pipeline import by_likelihood, fit_rows
from unmix.fitting.sparse import by_sampling
from unmix.limits import MAX_COLUMNS, MAX_PREDICTORS
from unmix.numerics.arrays import Seed
from unmix.progress import Progress, reporting
from unmix.results.regression import RegressionFit
from unmix.streaming.fit import Surveyed, seed_from
from unmix.streaming.regression import open_regression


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
    progress: bool | Progress | None = None,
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
    progress : bool, callable or None
        As in `fit`.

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
    check_choice("noise", noise, NOISES)
    check_choice("outliers", outliers, OUTLIER_RULES)
    for name, flag in (("sparse", sparse), ("intercept", intercept)):
        if not isinstance(flag, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {flag!r}.")
    counts, generator = check_component_counts(n_components), check_rng(rng)
    caller = sys._getframe(1)  # a formula may name the caller's functions and constants
    context = {**caller.f_globals, **caller.f_locals} if str in (type(X), type(gate)) else {}
    with reporting(progress, "Fitting") as report:
        surveyed = None
        if is_streamed(None if isinstance(X, str) else X, y, is_supported=not sparse):
            opened = open_regression(X, y, gate, sample_weight, context, seed_from(generator))
            stream, design, has_intercept = opened
            surveyed = Surveyed.of(stream.reporting(report), generator)
            account = without_gaps(surveyed.account(Recording()), design)
        else:
            account, design, has_intercept = read_regression(X, y, gate, sample_weight, context)
        family = Regression(
            variants=(noise,), intercept=bool(intercept and has_intercept), is_sparse=bool(sparse)
        )
        p = account.data.x.shape[1]
        request = family.request(counts and tuple(counts), outliers, fixed, init, p)
        _check_agreement(account.data, request, sparse)
        account, request = _leave_out_columns(account, design, family, request)
        if surveyed:
            solution = surveyed.fit(account, request, generator, used=[0])
        else:
            solver = by_sampling if sparse else by_likelihood
            solution = fit_rows(account, request, generator, report, solver)
    solution.warn_of_status(stacklevel=2)
    return RegressionFit(**vars(solution), design=design)


def _check_agreement(data: Observations, request: Request, sparse: bool) -> None:
    """Refuse options that contradict each other or the data."""
    (n, p), g = data.x.shape, 0 if data.covariates is None else data.covariates.shape[1]
    if not np.ptp(data.y):
        raise InputError(
            f"The response has one distinct value, {data.y[0]:g}, in n={n} rows, so there is "
            "nothing to fit."
        )
    if p > MAX_PREDICTORS or g > MAX_COLUMNS:
        count, most = (p, MAX_PREDICTORS) if p > MAX_PREDICTORS else (g, MAX_COLUMNS)
        raise InputError(f"There are {count:,} columns, above the limit of {most:,}.")
    if not sparse and p > min(MAX_COLUMNS, max(n - 1, 3)):
        limit = f"the limit of {MAX_COLUMNS:,}" if p < n else f"what {n:,} rows can determine"
        raise InputError(
            f"There are {p:,} predictors, above {limit}. Use {spell(sparse=True)} instead."
        )
    for gate in (start.mixing.gate for start in request.starts):
        if g and gate is not None and gate.shape[1] - 1 != g:
            raise InputError(f"init's gate has {gate.shape[1] - 1} columns, not {g}.")
    fixes_weights = request.fixed and not np.isnan(request.fixed["weights"]).all()
    if fixes_weights and (g or request.outliers == "background"):
        raise InputError("Weights cannot be fixed beside a gate or a background.")


def _leave_out_columns(
    account: Account, design: Design, family: Regression, request: Request
) -> tuple[Account, Request]:
    """A sparse fit keeps dependent columns: any of them may be the one that a law uses."""
    data, names = account.data, design.predictors.names
    unused, notes = unusable_columns(
        data.x, names, family.intercept, dependent=not family.is_sparse
    )
    request = replace(request, family=replace(family, unused=unused))
    if design.gate and data.covariates is not None:
        unused, gate_notes = unusable_covariates(data.covariates, design.gate.names)
        notes += gate_notes
        request = replace(request, unused_covariates=unused)
    return account.noting(*notes), request
