"""`unmix.test_components`."""

# ruff: noqa: PT028  (the function is no pytest test)

from typing import Any

from unmix.data.arguments import check_count, check_rng
from unmix.errors import InputError
from unmix.fitting.gaussian import request as gaussian
from unmix.fitting.gaussian.solve import check_distinct
from unmix.fitting.progress import Progress, reporting
from unmix.fitting.regression import request as regression
from unmix.inference.gaussian.hypotheses import gaussian_hypotheses
from unmix.inference.likelihood_ratio import Hypotheses, default_starts, run_test
from unmix.inference.regression.simulate import regression_hypotheses
from unmix.limits import MAX_COMPONENTS, MAX_REPLICATES, MAX_STARTS
from unmix.numerics.arrays import Seed
from unmix.results.component_test import ComponentTest
from unmix.results.gaussian import GaussianFit
from unmix.results.regression import RegressionFit
from unmix.verbs.fit import fit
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
    progress: bool | Progress = False,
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
    progress : bool or callable
        Show a progress bar, or call ``progress(done, total)``.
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
    if isinstance(data, GaussianFit | RegressionFit):
        notes = [*data.notes] if data.set_aside.size else []
        data, y, own_options = _unpack(data)
        options = own_options | options
    if options.get("method", "likelihood") != "likelihood" or options.get("sparse"):
        raise InputError(
            "The test compares maxima of the likelihood, so takes no method= or sparse=."
        )
    prepare = _gaussian if y is None else _regression
    fitted, hypotheses, model = prepare(data, y, null, alternative, options | {"rng": generator})
    n_starts = n_starts or default_starts(hypotheses.alternative)
    with reporting(progress, "Bootstrap") as report:
        verdict = run_test(hypotheses, count, n_starts, generator, report)
    notes = [*dict.fromkeys([*notes, *fitted.notes])]
    if verdict.n_as_large and verdict.statistic > verdict.compared + _NOTICEABLE:
        notes.append(
            f"Each replicate gets {n_starts} starts, which on the data reach only "
            f"{verdict.compared:.2f}. The p-value is that statistic's, so that like is compared "
            "with like. Raise n_starts for a longer search."
        )
    scores = verdict.statistic, count, verdict.n_as_large
    return ComponentTest(null, alternative, *scores, model, fitted.status, tuple(notes))


test_components.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it


def _gaussian(
    data: Any, _: None, null: int, alternative: int, options: dict[str, Any]
) -> tuple[GaussianFit, Hypotheses, str]:
    covariance = options.get("covariance") or "full"
    if not isinstance(covariance, str) or covariance.lower() == "all":
        raise InputError(f"The test needs one covariance structure, not {covariance!r}.")
    options = options | {"covariance": covariance}
    fitted = fit(data, null, **options)
    _check_has_rows(fitted)
    assert fitted.data is not None
    check_distinct(fitted.data, alternative, alternative)
    held = gaussian.check_held(options.get("fixed"), (alternative,), fitted.mixture.n_features)
    hypotheses = gaussian_hypotheses(fitted, alternative, held)
    _check_room(hypotheses, fitted.n_samples)
    return fitted, hypotheses, f"covariance {fitted.covariance}"


def _regression(
    X: Any, y: Any, null: int, alternative: int, options: dict[str, Any]
) -> tuple[RegressionFit, Hypotheses, str]:
    fitted = regress(X, y, null, **options)
    _check_has_rows(fitted)
    held = regression.check_held(options.get("fixed"), (alternative,), fitted.coef.shape[1])
    hypotheses = regression_hypotheses(fitted, alternative, held)
    _check_room(hypotheses, fitted.n_samples)
    return fitted, hypotheses, f"linear laws with {fitted.noise} noise"


def _check_has_rows(fitted: GaussianFit | RegressionFit) -> None:
    if fitted.data is None:
        raise InputError("This fit no longer has its data. Pass the data themselves.")
    if fitted.data_is_sample:
        raise InputError(
            "The test needs its rows in memory. Load them, or a random sample of them."
        )


def _check_room(hypotheses: Hypotheses, n_samples: float) -> None:
    k, least = hypotheses.alternative.n_components, max(hypotheses.alternative.least_count, 2)
    if k * least > n_samples:
        raise InputError(
            f"There are only n={n_samples:g} rows, too few for an alternative of k={k} components "
            f"with at least {least:g} rows each."
        )


def _unpack(fitted: GaussianFit | RegressionFit) -> tuple[Any, Any, dict[str, Any]]:
    """The data, response and options that would fit the same rows with the same kind of model."""
    _check_has_rows(fitted)
    assert fitted.data is not None
    source = fitted if isinstance(fitted, GaussianFit) else fitted.request
    if source.held is not None:
        raise InputError(
            "Fixed values belong to one number of components. Pass the data, with fixed=."
        )
    outliers = "keep" if source.outliers == "aside" else source.outliers
    options: dict[str, Any] = {"outliers": outliers, "sample_weight": fitted.data.weights}
    if isinstance(fitted, RegressionFit):
        cases, is_sparse = fitted.data, fitted.inclusion is not None
        options |= {
            "noise": fitted.noise,
            "intercept": fitted.request.intercept,
            "sparse": is_sparse,
        }
        return cases.x, cases.y, options | {"gate": cases.z if cases.z.size else None}
    options |= vars(fitted.recording) | {"covariance": fitted.covariance}
    options["resolution"] = options["resolution"] or None
    if fitted.data.bins is not None:
        return fitted.data.bins, None, options | {"sample_weight": None}
    return fitted.data.points, None, options
