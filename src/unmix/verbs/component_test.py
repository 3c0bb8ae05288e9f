"""`unmix.test_components`."""

# ruff: noqa: PT028  (the function is no pytest test)

from collections.abc import Mapping
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.arguments import check_count, check_rng
from unmix.data.observations import Observations
from unmix.data.specification import INTERCEPT
from unmix.data.subjects import by_row
from unmix.errors import InputError
from unmix.families.regression.general.remarks import ZEROS_INTERCEPT
from unmix.inference.hypotheses import Hypotheses, hypotheses_of
from unmix.inference.likelihood_ratio import default_starts, run_test
from unmix.limits import MAX_COMPONENTS, MAX_REPLICATES, MAX_STARTS
from unmix.numerics.arrays import Floats, Seed
from unmix.progress import Progress, reporting
from unmix.results.classes import LatentClassFit
from unmix.results.component_test import ComponentTest
from unmix.results.fit import Fit
from unmix.results.mixture import MixtureFit
from unmix.results.regression import RegressionFit
from unmix.verbs.fit import fit
from unmix.verbs.fit_input import implies_gaussian, needs_measurements
from unmix.verbs.regress import regress

_NOTICEABLE = 0.1


def test_components(
    data: Any,
    null: int = 1,
    alternative: int | None = None,
    *,
    y: Any = None,
    n_replicates: int = 999,
    n_starts: int | None = None,
    rng: Seed = 0,
    progress: bool | Progress | None = None,
    **options: Any,
) -> ComponentTest:
    """Test one number of components against a larger one, by parametric bootstrap.

    Parameters
    ----------
    data : array-like, data frame, Bins, or a fit
        As for `fit`; or with `y`, as for `regress`. A fit of either kind, with any number of
        components, brings its own rows and options.
    null : int
    alternative : int, optional
        One more than `null`, unless given.
    y : array-like of shape (n,), optional
        The response, for a test between numbers of linear laws.
    n_replicates : int
        The least p-value is 1 / (n_replicates + 1).
    n_starts : int, optional
        For the alternative, on the data and on every replicate: 5 to 40, by the size of the model.
    rng : int, Generator or None
    progress : bool, callable or None
        As in `fit`.
    **options
        Those of `fit` or `regress`. `covariance` is one structure, "full" unless given. `fixed`
        must suit both numbers of components: give one value for all, or a dict by component.

    Returns
    -------
    ComponentTest

    Raises
    ------
    InputError
        If the data or an option cannot be used.
    """
    null = check_count("null", null, most=MAX_COMPONENTS)
    alternative = null + 1 if alternative is None else alternative
    alternative = check_count("alternative", alternative, least=null + 1, most=MAX_COMPONENTS)
    count = check_count("n_replicates", n_replicates, most=MAX_REPLICATES)
    if n_starts is not None:
        check_count("n_starts", n_starts, most=MAX_STARTS)
    generator, notes = check_rng(rng), []
    if isinstance(data, MixtureFit | RegressionFit):
        notes = [*data.notes] if data.set_aside.size else []
        data, y, own_options = _unpack(data)
        options = own_options | options
    if options.get("labels") is not None:
        raise InputError("The test is for groups that are all unknown, so takes no labels.")
    if options.get("method", "likelihood") != "likelihood" or options.get("sparse"):
        raise InputError(
            "The test compares maxima of the likelihood, so takes no "
            f"{spell(method=...)} or {spell(sparse=...)}."
        )
    with reporting(progress, "Testing") as report:
        fitted, model = _fit_null(data, y, null, options | {"rng": generator})
        hypotheses = _hypotheses(fitted, alternative, options.get("fixed"))
        n_starts = n_starts or default_starts(hypotheses.alternative)
        test = run_test(hypotheses, count, n_starts, generator, report)
    notes = [*dict.fromkeys([*notes, *fitted.notes])]
    if test.n_as_large and test.statistic > test.compared + _NOTICEABLE:
        notes.append(
            f"Each replicate gets {n_starts} starts, which on the data reach only "
            f"{test.compared:.2f}. The p-value is that statistic's, so that like is compared "
            "with like. Raise n_starts for a longer search."
        )
    scores = test.statistic, count, test.n_as_large
    return ComponentTest(null, alternative, *scores, model, fitted.status, tuple(notes))


test_components.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it


def _fit_null(data: Any, y: Any, null: int, options: dict[str, Any]) -> tuple[Fit, str]:
    """Return the null's fit, and what to call its kind of model."""
    if y is not None:
        laws = regress(data, y, null, **options)
        response = laws._family.response
        return laws, f"{response.title} laws" + f" with {laws.noise} noise" * bool(response.shapes)
    covariance = options.get("covariance") or "full"
    if not isinstance(covariance, str) or covariance.lower() == "all":
        raise InputError(f"The test needs one covariance structure, not {covariance!r}.")
    is_open = options.get("family") is None and not implies_gaussian(options)
    if is_open and not needs_measurements(options):
        options = options | {"family": {}}  # or the covariance below would make items Gaussian
    options = options | {"covariance": covariance}
    fitted = fit(data, null, **options)
    name = fitted.request.family.name
    words = [] if name == "gaussian" else [f"family {name}"]
    words = ["latent classes"] if isinstance(fitted, LatentClassFit) else words
    words += [f"covariance {fitted.covariance}"] if fitted.request.family.has_variants else []
    return fitted, ", ".join(words)


def _hypotheses(fitted: Fit, alternative: int, fixed: Any) -> Hypotheses:
    data, family = _rows_of(fitted), fitted.request.family
    width = (data.values if data.predictors is None else data.predictors).shape[1]
    larger = family.request((alternative,), fitted.outliers, fixed, None, width)
    if data.predictors is None:
        family.check_room(data, larger, alternative, alternative)
    held = larger.fixed or _with_free_components(fitted.request.fixed, alternative)
    hypotheses = hypotheses_of(fitted.request, fitted.model, data, alternative, held)
    least = max(hypotheses.alternative.components.least_count, 2)
    if alternative * least > fitted.n_samples:
        raise InputError(
            f"There are only n={fitted.n_samples:g} rows, too few for an alternative of "
            f"k={alternative} components with at least {least:g} rows each."
        )
    return hypotheses


def _with_free_components(fixed: Mapping[str, Floats], count: int) -> dict[str, Floats]:
    """Return what the null itself chose to hold, such as excess zeros, for more components."""
    return {
        name: np.concatenate([own, np.full((count - len(own), *own.shape[1:]), np.nan)])
        for name, own in fixed.items()
    }


def _rows_of(fitted: Fit) -> Observations:
    if fitted.data is None:
        raise InputError("This fit no longer has its data. Pass the data themselves.")
    if fitted.data_is_sample:
        raise InputError(
            "The test needs its rows in memory. Load them, or a random sample of them."
        )
    return fitted.data


def _unpack(fitted: MixtureFit | RegressionFit) -> tuple[Any, Any, dict[str, Any]]:
    """Return the data, response and options that fit the same rows with the same kind of model."""
    data = _rows_of(fitted)
    has_zeros = ZEROS_INTERCEPT in fitted.request.fixed.get("intercept", ())
    if fitted.request.fixed and fitted.inclusion is None and not has_zeros:
        raise InputError(
            "Fixed values belong to one number of components. Pass the data, with fixed=."
        )
    outliers = "keep" if fitted.outliers == "aside" else fitted.outliers
    options: dict[str, Any] = {"outliers": outliers, "sample_weight": data.weights}
    if isinstance(fitted, RegressionFit):
        rows = by_row(data)
        return rows.x, rows.y, options | _regression_options(fitted, rows)
    options |= vars(fitted.recording) | {"family": fitted.family, "covariance": fitted.covariance}
    options["trials"] = fitted.request.family.options.get("trials")  # type: ignore[attr-defined]
    options |= {"gate": data.covariates, "labels": data.labels}
    if isinstance(fitted, LatentClassFit) or isinstance(fitted.family, dict):
        names = fitted.request.family.names_by_column(data.values.shape[1])  # type: ignore[attr-defined]
        options["family"] = dict(enumerate(names))
    options["resolution"] = options["resolution"] or None
    if data.errors is not None:
        options["errors"] = np.nan_to_num(data.errors, posinf=0.0)
    if data.limits is not None:
        options["censored"] = data.censoring
    if data.bins is not None:
        return data.bins, None, options | {"sample_weight": None}
    return data.values, None, options


def _regression_options(fitted: RegressionFit, rows: Observations) -> dict[str, Any]:
    family = fitted._family
    random: list[Any] = [column for column in family.random if column != INTERCEPT]
    random += [] if INTERCEPT in family.random else ["0"]
    return {
        "family": fitted.family,
        "noise": fitted.noise,
        "intercept": fitted.has_intercept,
        "sparse": family.is_sparse,
        "shared": list(family.shared),
        "random": random if family.random else None,
        "sample_weight": rows.weights,
        "gate": rows.covariates,
        "subjects": rows.subjects,
        "offset": rows.offsets,
        "trials": rows.trials,
        "censored": None if rows.is_exact else rows.censoring,
    }
