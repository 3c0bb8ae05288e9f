"""`unmix.regress`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unmix.advice import spell
from unmix.data.account import Account
from unmix.data.arguments import check_choice, check_component_counts, check_rng
from unmix.data.elsewhere import is_streamed
from unmix.data.measurements import check_recording
from unmix.data.membership import gate_formula, names_columns
from unmix.data.observations import OPEN, Recording
from unmix.data.regression import Layout, read_regression, without_gaps
from unmix.data.specification import Specification
from unmix.errors import InputError
from unmix.families.family import OUTLIER_RULES, Request
from unmix.families.options import listed
from unmix.families.registry import check_criterion
from unmix.families.regression.family import NOISES
from unmix.families.regression.general.responses import RESPONSES
from unmix.families.regression.heaps import Heaps
from unmix.fitting.laws.choice import LawSolver
from unmix.fitting.laws.piles import read_piles, with_heaps
from unmix.fitting.laws.requests import Options, categories_of, make_request
from unmix.fitting.pipeline import fit_rows
from unmix.fitting.solution import Solution
from unmix.numerics.arrays import Floats, Seed
from unmix.progress import Progress, reporting
from unmix.results.regression import RegressionFit
from unmix.streaming.fit import Surveyed, seed_from
from unmix.streaming.regression import gather_regression, open_regression, without_responses


class _Rows(NamedTuple):
    account: Account  # of a stream, its fair sample's
    surveyed: Surveyed | None = None


def regress(
    X: Any,
    y: Any,
    n_components: int | Sequence[int] | None = None,
    *,
    family: str | None = None,
    criterion: str | None = None,
    shared: Any = None,
    random: Any = None,
    subjects: Any = None,
    offset: Any = None,
    trials: Any = None,
    censored: tuple[Any, Any] | None = None,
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
    """Fit a mixture of regressions: each row, or each subject, follows one of a few hidden laws.

    Parameters
    ----------
    X : array-like of shape (n,) or (n, p), data frame, or str
        The predictors, or a formula such as ``"y ~ x + C(site)"``. A formula is run as code.
        With ``"y ~ x | id"``, all the rows that have one id follow one law.
    y : array-like of shape (n,), or data frame
        The response or, after a formula, its data. A row with a NaN anywhere is set aside.
        Paths, `Files`, memory-mapped arrays and Dask's collections are streamed.
    n_components : int, range or None
        Chosen by BIC if left open. None tries 1 to 5, and goes on while the best is among the last.
    family : str, optional
        "gaussian", "t", "skew-normal", "skew-t" or "flat-topped" (identity link); "poisson",
        "negative-binomial" or "gamma" (log link); or "binomial" (logit link). If None, a yes/no
        response is binomial and any other Gaussian, and a further law must beat fewer, better ones.
    criterion : {"bic", "icl", "aic", "adjusted-bic"}, optional
        Choose the number of laws by this alone.
    shared : str, optional
        Terms with one coefficient for all laws, as ``"~ z"``; with arrays, a list of columns.
        Laws also share a category in which they do not differ, unless this is ``"~ 0"``.
    random : str, optional
        Terms that vary by subject within a Gaussian law, as ``"~ 1"`` or ``"~ time"``; with arrays,
        a list of the columns that do so beside the intercept.
    subjects : array-like of shape (n,) or str, optional
        Each row's subject, or their column, in place of ``| id``.
    offset : str or array-like of shape (n,), optional
        Added to each law's linear predictor: a column, code such as ``"np.log(days)"``, or values.
    trials : int, str or array-like of shape (n,), optional
        Of a binomial response, which counts the successes.
    censored : (low, high), optional
        A Gaussian response at a limit may lie beyond it. Each is a number, None or one a row.
    sparse : bool
        Let each law choose its own few predictors, which may then outnumber the rows.
    intercept : bool
        A formula can also remove it, with ``- 1``.
    noise : {"separate", "shared"}
        Whether each law has its own noise level, dispersion or skew.
    sample_weight : array-like of shape (n,) or str, optional
        Frequencies, whose total is the sample size; after a formula, perhaps their column's name.
    rng : int, Generator or None
    gate : array-like of shape (n, g), str or list of str, optional
        Covariates that the weights depend on; the names of their columns; or a formula such as
        ``"~ age + sex"``.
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
    family = _family_of_starts(init) if family is None else family
    if family is not None:
        family = check_choice("family", str(family).lower(), RESPONSES)
    for name, flag in (("sparse", sparse), ("intercept", intercept)):
        if not isinstance(flag, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {flag!r}.")
    counts, generator = check_component_counts(n_components), check_rng(rng)
    criterion = check_criterion(criterion)
    options = Options(counts, family, noise, bool(intercept), bool(sparse), outliers, fixed, init)
    if names_columns(gate):
        gate = gate_formula(gate, getattr(y if isinstance(X, str) else X, "columns", ()))
    caller = sys._getframe(1)  # a formula may name the caller's functions and constants
    has_code = str in (type(X), type(gate), type(offset), type(trials))
    context = {**caller.f_globals, **caller.f_locals} if has_code else {}
    formula = X if isinstance(X, str) else None
    spec = Specification(formula, context, gate, offset, trials, subjects, shared, random)
    recording, limits = check_recording(None, censored, None)
    with reporting(progress, "Fitting") as report:
        if is_streamed(None if formula else X, y, is_supported=not sparse and limits is None):
            rows, layout = _open(X, y, spec, sample_weight, generator, report)
        else:
            account, layout = read_regression(X, y, spec, sample_weight, limits)
            rows = _Rows(account)
        rows = rows._replace(account=_recorded(rows.account, recording))
        account, request = make_request(rows.account, layout, options)
        request = replace(request, criterion=criterion)
        categories = categories_of(account.data, layout, options)
        may_share = shared is None or bool(layout.shared)
        weighs_rivals = family is None and criterion is None
        solver = LawSolver(layout.terms, categories, may_share, weighs_rivals)
        solution, heaps = _fit(rows._replace(account=account), request, solver, generator, report)
    solution.warn_of_status(stacklevel=2)
    assert solution.data is not None
    return RegressionFit(
        **vars(solution), design=layout.design, recording=solution.data.recording, _heaps=heaps
    )


def _family_of_starts(init: Any) -> str | None:
    """Return the family of the first fit among the starts that is not Gaussian."""
    fits = (start for start in listed(init) if isinstance(start, RegressionFit))
    return next((fit.family for fit in fits if fit.family != "gaussian"), None)


def _open(
    X: Any,
    y: Any,
    spec: Specification,
    sample_weight: Any,
    rng: np.random.Generator,
    progress: Progress | None,
) -> tuple[_Rows, Layout]:
    if spec.has_subjects:
        account, layout = gather_regression(X, y, spec, sample_weight)
        return _Rows(account), layout
    stream, layout = open_regression(X, y, spec, sample_weight, seed_from(rng))
    surveyed = Surveyed.of(stream.reporting(progress), rng)
    account = without_gaps(surveyed.account(Recording()), layout.design)
    return _Rows(account, None if surveyed.is_small else surveyed), layout


def _recorded(account: Account, recording: Recording) -> Account:
    data = account.data if recording.is_exact else replace(account.data, recording=recording)
    low, high = data.censoring
    if not (data.is_exact or ((data.y > low) & (data.y < high)).any()):
        raise InputError(f"Every response lies at or past its limits of {spell(censored=...)}.")
    return replace(account, data=data)


def _fit(
    rows: _Rows,
    request: Request,
    solver: LawSolver,
    rng: np.random.Generator,
    progress: Progress | None,
) -> tuple[Solution, Heaps]:
    """Return the laws of the rows that are in no heap, as a solution for all; and the heaps."""
    piles = read_piles(rows.account.data, request, np.random.default_rng(seed_from(rng)))
    rows = rows._replace(account=rows.account.noting(*piles.notes))
    if piles.limits != OPEN:
        rows = rows._replace(account=_recorded(rows.account, Recording(censored=piles.limits)))
        request = replace(request, family=replace(request.family, is_censored=True))  # type: ignore[call-arg]
    if piles.heaps.size:
        rows, counts = _without_heaps(rows, piles.heaps, rng)
    account, surveyed = rows
    request.family.check_values(account.data)
    if surveyed:
        request, notes = solver.settle(account.data, request, surveyed.seed)
        solution = surveyed.fit(account.noting(*notes), request, rng, used=[0])
    else:
        solution = fit_rows(account, request, rng, progress, solver)
    return with_heaps(solution, piles.heaps, counts) if piles.heaps.size else (solution, Heaps())


def _without_heaps(rows: _Rows, values: Floats, rng: np.random.Generator) -> tuple[_Rows, Floats]:
    """Return the other rows, and the total weight in each heap."""
    account, data = rows.account, rows.account.data
    account = account.without(np.flatnonzero(np.isin(data.y, values)), listed=False)
    if rows.surveyed is None:
        return _Rows(account), data.frequencies @ (data.values == values)
    stream, counts = without_responses(rows.surveyed.stream, values)
    surveyed = Surveyed.of(stream, rng)
    return _Rows(account, surveyed), counts * surveyed.survey.weight_scale
