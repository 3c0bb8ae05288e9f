"""`unmix.fit`."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.account import Account
from unmix.data.arguments import check_choice, check_rng
from unmix.data.elsewhere import is_streamed, mapping_of
from unmix.data.measurements import (
    check_recording,
)
from unmix.data.membership import Membership
from unmix.data.observations import OPEN, Observations
from unmix.data.regression import unusable_covariates
from unmix.errors import FitWarning, InputError
from unmix.families.family import OUTLIER_RULES, Family, Request
from unmix.families.gaussian.deconvolved import Deconvolved
from unmix.families.gaussian.family import Gaussian
from unmix.families.gaussian.shaped import Shaped
from unmix.families.independent.family import IndependentColumns
from unmix.families.registry import FamilyOptions, check_criterion, is_for_one_column
from unmix.fitting.moment_methods import fit_by_moments
from unmix.fitting.pipeline import fit_rows, with_account, without_empty_rows
from unmix.fitting.search import textbook_em
from unmix.fitting.solution import Solution, solution_of
from unmix.moments.estimate import ESTIMATED
from unmix.moments.methods import METHODS
from unmix.numerics.arrays import Seed
from unmix.progress import Progress, reporting
from unmix.results.classes import LatentClassFit
from unmix.results.mixture import MixtureFit
from unmix.verbs.fit_input import (
    Input,
    Reader,
    family_of_starts,
    implies_gaussian,
    needs_measurements,
)

Limits = tuple[float | None, float | None]


def fit(
    data: Any,
    n_components: int | Sequence[int] | Mapping[Any, int] | None = None,
    *,
    family: str | Sequence[str] | Mapping[Any, str] | None = None,
    covariance: str | Sequence[str] | None = None,
    criterion: str | None = None,
    sample_weight: Any = None,
    gate: Any = None,
    labels: Any = None,
    errors: Any = None,
    trials: int | None = None,
    method: str = "likelihood",
    rng: Seed = 0,
    resolution: float | None = None,
    truncated: Limits | None = None,
    censored: tuple[Any, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    init: Any = None,
    outliers: str = "aside",
    variance: float | None = None,
    form: str | None = None,
    progress: bool | Progress | None = None,
) -> MixtureFit:
    """Return the mixture that fits best. Whatever is left open is chosen from the data.

    Parameters
    ----------
    data : array-like of shape (n,) or (n, d), data frame or Bins
        NaN is a missing value, and in one column a cell such as "<0.5" is censored.
        Paths, `Files`, memory-mapped arrays and Dask's collections are
        streamed; `sample_weight` may then name a column.
    n_components : int, range or None
        None tries 1 to 9, and goes on while the best is among the last. With `labels` it is
        one for each label; a larger number adds unlabelled groups, and a dict gives each label's.
    family : str, list of str or dict, optional
        "gaussian", "t" or "lognormal"; for one column also "skew-normal", "skew-t", "flat-topped",
        "gamma", "weibull", "beta", "poisson", "negative-binomial", "binomial", or a `Distribution`
        that you have registered. A list is chosen from, and a dict names some columns'. None
        chooses from the data, unless `covariance`, `method`, `fixed`, `errors`, or `labels` without
        a range of counts is given, which mean Gaussian, or `init`, which brings its own.
        Text, Booleans, categories and questionnaire items are "categorical", and make the fit one
        of latent classes; identifiers and free text are left out.
    covariance : str, list of str or None
        "full", "tied", "diag", "spherical", one of mclust's codes, or "all" for its 14. None tries
        the eight that ignore units. In one dimension, "CV" keeps sd / mean constant. Families of
        one column take "full" or "tied".
    criterion : {"bic", "icl", "aic", "adjusted-bic"}, optional
        Choose by this alone. By default it is BIC, among the models whose components are groups.
    sample_weight : array-like of shape (n,) or str, optional
        Frequencies, whose total is the sample size; or the name of their column.
    gate : array-like of shape (n, g), str or list of str, optional
        Covariates that the weights depend on; the names of their columns; or a formula such as
        "~ age + sex". See `odds_ratios`.
    labels : array-like of shape (n,) or str, optional
        The known group of each row, with None or NaN where it is unknown; or their column's name.
    errors : array-like, str or list of str, optional
        Each value's own standard error, or each row's or each column's; or the names of the data's
        columns that hold them. The groups are then Gaussian, and their spreads free of the errors.
    trials : int, optional
        For the binomial family: how many trials each value counts the successes of.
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
        A value at or past a limit is known only to lie beyond it. Either limit may be an array,
        with one for each row and NaN for none.
    fixed : dict, optional
        "weights", "means", and "sds", "variances" or "covariances" to hold, or another family's
        own parameters: one entry for each component, with None for a free one.
    init : Mixture, fit or list of them, optional
        Starts to add to the search.
    outliers : {"aside", "keep", "background", "heavy"}
        Set gross outliers aside; fit every row; add a uniform component; or fit
        Student t components.
    variance : float, optional
        With ``method="moments"``, the known variance of every component.
    form : str, optional
        "linear" or "nearby" for ``method="projection"``; "spectral" or "random" for "clustering".
    progress : bool, callable or None
        By default, a call that lasts shows a progress bar in a terminal or a notebook. True shows
        it at once and False never. A function is called instead, as ``progress(done, total)``.

    Returns
    -------
    MixtureFit
        For the Gaussian family, a `GaussianFit`.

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
    generator = check_rng(rng)
    recording, limits = check_recording(resolution, censored, truncated)
    if method not in METHODS and (variance is not None or form is not None):
        raise InputError(
            f"{spell(method=method)} takes no {spell(variance=...)} or {spell(form=...)}. For a "
            f"known variance, use {spell(method='moments')} or hold it with {spell(fixed=...)}."
        )
    if method in METHODS and errors is not None:
        raise InputError(f"{spell(method=method)} takes no {spell(errors=...)}.")
    family = family_of_starts(init) if family is None else family
    caller = sys._getframe(1)  # a formula may name the caller's functions and constants
    context = {**caller.f_globals, **caller.f_locals} if isinstance(gate, str) else {}
    options = {
        "method": method,
        "outliers": outliers,
        "errors": errors,
        "resolution": resolution,
        "censored": censored,
        "truncated": truncated,
        "covariance": covariance,
        "fixed": fixed,
        "init": init,
    }
    reader = Reader(
        *(family, sample_weight, gate, labels, errors, recording, limits, context),
        *(needs_measurements(options), implies_gaussian(options)),
    )
    with reporting(progress, "Fitting") as report:
        can_stream = method == "likelihood" and limits is None and errors is None
        # A mapped array has no named columns for a gate or labels, so is read like any other.
        can_stream &= mapping_of(data) is None or (gate is None and labels is None)
        if is_streamed(data, is_supported=can_stream):
            given = reader.streamed(data, generator, report)
        else:
            given = reader.in_memory(data)
        counts, owners = given.membership.counts_and_owners(n_components)
        request = _check_request(
            given, covariance, trials, criterion, counts, outliers, fixed, init
        )
        if (
            given.surveyed or method != "likelihood"
        ):  # the pipeline checks them once it has read ties
            request.family.check_values(given.account.data)
        # Where labels settle the count, no component could be added to mend a shape.
        if method != "likelihood" or (labels is not None and len(request.first_counts) == 1):
            request = replace(request, has_open_family=False)
        _check_mixing(given.account.data, request, method)
        account, request = _with_mixing(given.account, request, given.membership, owners)
        if given.surveyed:
            solution = given.surveyed.fit(account, request, generator, given.streamed_columns)
        elif method == "likelihood":
            solution = fit_rows(account, request, generator, report)
        elif method == "em":
            solution = _by_textbook_em(account, request, generator)
        else:
            solution = fit_by_moments(account, request, method, generator, variance, form)
    if method in METHODS and solution.status != ESTIMATED:
        warnings.warn(" ".join(solution.notes), FitWarning, stacklevel=2)
    solution.warn_of_status(stacklevel=2)
    assert solution.data is not None
    kind = LatentClassFit if isinstance(request.family, IndependentColumns) else MixtureFit
    return kind.of(
        **vars(solution),
        columns=given.columns,
        recording=solution.data.recording,
        membership=given.membership,
    )


def _check_request(
    given: Input,
    covariance: Any,
    trials: Any,
    criterion: Any,
    counts: Any,
    outliers: str,
    fixed: Any,
    init: Any,
) -> Request:
    data, name = given.account.data, given.family
    if outliers == "background" and not data.is_exact:
        raise InputError(f"{spell(outliers=outliers)} needs exact values, not bins or intervals.")
    if covariance is None and Gaussian.fixes_spread(fixed):
        covariance = "full"
    d = data.values.shape[1]
    families = (name.lower(),) * d if d > 1 and is_for_one_column(name) else given.families
    counts, criterion = counts and tuple(counts), check_criterion(criterion)
    family: Family | None
    if data.errors is not None:
        family = Deconvolved.of_rows(data, name or families or None, covariance)
    elif not families:
        options = FamilyOptions.of(name, covariance, trials, criterion)
        return options.request(d, counts, outliers, data, fixed, init)
    elif (family := Shaped.by_column(families, covariance)) is None:
        family = IndependentColumns.of(given.columns, families, covariance, trials)
    request = replace(family.request(counts, outliers, fixed, init, d), criterion=criterion)
    is_open = given.has_open_scales and covariance is None and not fixed and init is None
    return replace(request, has_open_family=is_open)


def _check_mixing(data: Observations, request: Request, method: str) -> None:
    """Refuse the options that a gate or labels cannot go with."""
    if not data.have_own_weights:
        return
    has_gate, has_labels = data.covariates is not None, data.labels is not None
    fixes_weights = request.fixed and not np.isnan(request.fixed["weights"]).all()
    clashes = {
        spell(method=method): method != "likelihood",
        spell(outliers="background"): has_labels and request.outliers == "background",
        spell(truncated=...): has_gate and data.recording.truncated != OPEN,
        "fixed weights": has_gate and fixes_weights,
    }
    for option, is_clash in clashes.items():
        if is_clash:
            raise InputError(f"A fit with {'a gate' if has_gate else 'labels'} takes no {option}.")


def _with_mixing(
    account: Account, request: Request, membership: Membership, owners: tuple[int, ...]
) -> tuple[Account, Request]:
    """Return the request with its labels' components, and the covariates that a gate leaves out."""
    if (covariates := account.data.covariates) is None:
        return account, replace(request, owners=owners)
    unused, notes = unusable_covariates(covariates, membership.gate_names)
    return account.noting(*notes), replace(request, owners=owners, unused_covariates=unused)


def _by_textbook_em(account: Account, request: Request, rng: np.random.Generator) -> Solution:
    account = without_empty_rows(account)
    solution = solution_of(textbook_em(account.data, request, rng))
    return with_account(replace(solution, method="em"), account)
