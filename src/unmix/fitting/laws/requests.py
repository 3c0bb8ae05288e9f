"""Turn the options of `unmix.regress` into a request that suits the rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unmix.advice import spell
from unmix.data.account import Account
from unmix.data.design import labels
from unmix.data.formulas.terms import Term
from unmix.data.observations import Observations
from unmix.data.regression import Layout, unusable_columns, unusable_covariates
from unmix.data.specification import INTERCEPT
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.regression.family import Regression
from unmix.families.regression.general.reading import is_single_trials
from unmix.limits import MAX_COLUMNS, MAX_PREDICTORS, MAX_RANDOM_EFFECTS


class Options(NamedTuple):
    counts: list[int] | None
    family: str | None
    noise: str
    intercept: bool
    sparse: bool
    outliers: str
    fixed: Any
    init: Any


def make_request(account: Account, layout: Layout, options: Options) -> tuple[Account, Request]:
    """Return the request, and the account with notes on what it decides."""
    data = account.data
    family = Regression(
        variants=(options.noise,),
        intercept=options.intercept and layout.has_intercept,
        is_sparse=options.sparse,
        distribution=options.family or _usual_distribution(data, options),
        shared=layout.shared,
        random=layout.random,
        has_subjects=data.subjects is not None,
        has_offsets=data.offsets is not None,
        is_censored=not data.is_exact,
    )
    counts = options.counts and tuple(options.counts)
    if family.distribution == "binomial":
        if options.family is None and data.trials is None:
            account = account.noting(
                "The response is yes or no, so its laws are logistic. "
                f"{spell(family='gaussian')} fits lines."
            )
        if counts is None and is_single_trials(data):
            counts = (1,)
            account = account.noting(
                "Single yes/no rows cannot identify a mixture, so one law is fitted. "
                f"Several need subjects with several rows, or {spell(trials=...)}."
            )
    request = family.request(counts, options.outliers, options.fixed, options.init, data.x.shape[1])
    _check_sizes(data, request)
    _check_agreement(data, family, request)
    return _leave_out_columns(account, layout, request)


def categories_of(rows: Observations, layout: Layout, options: Options) -> tuple[Term, ...]:
    """Return a formula's categories; with the family open, its two-valued columns too."""
    if layout.design.formula is None:
        return ()

    def has_two_values(term: Term) -> bool:
        own = rows.x[:, term.columns[0]]
        is_end = (own == own.min()) | (own == own.max())
        return options.family is None and len(term.columns) == 1 and bool(is_end.all())

    terms = [term for term in layout.terms if term.columns]
    return tuple(term for term in terms if term.is_category or has_two_values(term))


def _usual_distribution(data: Observations, options: Options) -> str:
    if data.trials is not None:
        return "binomial"
    is_linear = options.sparse or options.fixed or options.outliers in ("background", "heavy")
    is_yes_or_no = ((data.y == 0) | (data.y == 1)).all()
    return "binomial" if is_yes_or_no and data.is_exact and not is_linear else "gaussian"


def _check_sizes(data: Observations, request: Request) -> None:
    (n, p), g = data.x.shape, 0 if data.covariates is None else data.covariates.shape[1]
    if not np.ptp(data.y):
        raise InputError(
            f"The response has one distinct value, {data.y[0]:g}, in n={n} rows, so there is "
            "nothing to fit."
        )
    if p > MAX_PREDICTORS or g > MAX_COLUMNS:
        count, most = (p, MAX_PREDICTORS) if p > MAX_PREDICTORS else (g, MAX_COLUMNS)
        raise InputError(f"There are {count:,} columns, above the limit of {most:,}.")
    if not request.family.is_sparse and p > min(MAX_COLUMNS, max(n - 1, 3)):  # type: ignore[attr-defined]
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


def _check_agreement(data: Observations, family: Regression, request: Request) -> None:
    """Refuse options that contradict each other or the data."""
    named, is_gaussian = spell(family=family.distribution), family.distribution == "gaussian"
    if family.is_sparse and (family.shared or not family.is_plain):
        raise InputError(
            f"{spell(sparse=True)} is for Gaussian laws of single rows, without an offset, "
            "censoring or shared terms."
        )
    if request.outliers in ("background", "heavy") and not family.is_plain:
        raise InputError(
            f"{spell(outliers=request.outliers)} is for Gaussian laws of single rows, without an "
            f"offset or censoring. For heavy tails, use {spell(family='t')}."
        )
    if data.trials is not None and family.distribution != "binomial":
        raise InputError(f"{spell(trials=...)} is for a binomial response, not for {named}.")
    for name, is_given in (("censored", family.is_censored), ("random", family.random)):
        if is_given and not is_gaussian:
            raise InputError(f"{spell(**{name: ...})} is for Gaussian laws, not for {named}.")
    if family.random and family.is_censored:
        raise InputError("Random effects cannot be fitted to a censored response.")
    if len(family.random) > MAX_RANDOM_EFFECTS:
        raise InputError(
            f"There are {len(family.random)} random effects, above the limit of "
            f"{MAX_RANDOM_EFFECTS}."
        )
    if family.random and len(np.unique(data.subjects)) == len(data):  # type: ignore[arg-type]
        raise InputError("Every subject has one row, so random effects cannot be told from noise.")
    if request.fixed:
        held = request.fixed["coef"][:, list(family.shared)]
        if not np.array_equal(held, held[:1].repeat(len(held), axis=0), equal_nan=True):
            raise InputError("Fix a shared term at one value for every component, or for none.")


def _leave_out_columns(
    account: Account, layout: Layout, request: Request
) -> tuple[Account, Request]:
    """A sparse fit keeps dependent columns: any of them may be the one that a law uses."""
    family: Any = request.family
    data, design = account.data, layout.design
    unused, notes = unusable_columns(
        data.x, design.predictors.names, family.intercept, dependent=not family.is_sparse
    )
    if lost := [column for column in family.random if column != INTERCEPT and column in unused]:
        name = labels(design.predictors, "x")[lost[0]]
        raise InputError(f"{name} says nothing that the other terms do not, so cannot be random.")
    request = replace(request, family=replace(family, unused=unused))
    if design.gate and data.covariates is not None:
        unused, gate_notes = unusable_covariates(data.covariates, design.gate.names)
        notes += gate_notes
        request = replace(request, unused_covariates=unused)
    return account.noting(*notes), request
