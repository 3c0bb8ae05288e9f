"""Gaussians by the methods that need no starting point."""

from functools import partial
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.account import Account
from unmix.data.observations import OPEN, Observations
from unmix.data.scale import evenly_spaced
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.gaussian.family import Gaussian
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.model import code_of
from unmix.families.measured import masses_between
from unmix.fitting import outliers
from unmix.fitting.pipeline import fit_rows
from unmix.fitting.solution import Solution, alternatives_to
from unmix.moments.methods import Method, check_method
from unmix.progress import Progress

# Above this, a sort or a pass of the likelihood would cost several times the estimate itself.
_MANY_ROWS = 100_000
_ROWS_SEEN = 20_000


def fit_by_moments(
    account: Account,
    request: Request,
    name: str,
    rng: np.random.Generator,
    variance: Any,
    form: Any,
) -> Solution:
    """Return a method's own estimate, on the rows that the default method would keep."""
    solver = partial(_estimate, _check_method(account.data, request, name, variance, form))
    data = account.data
    if data.values.shape[1] > 1 and data.has_gaps:
        note = "Set aside for a missing value, which only the default method can work around: {}."
        account = account.without_missing()
        account = account.setting_aside(
            np.flatnonzero(np.isnan(account.data.values).any(axis=1)), note
        )
    is_clean = _is_plainly_clean(account.data, request, solver)
    return fit_rows(account, request, rng, None, solver, is_known_clean=is_clean)


def _check_method(
    data: Observations, request: Request, name: str, variance: Any, form: Any
) -> Method:
    family = request.family
    unusable = {
        spell(family=family.name): not isinstance(family, Gaussian),
        spell(truncated=...): data.recording.truncated != OPEN,
        spell(censored=...): data.recording.censored != OPEN or data.limits is not None,
        spell(fixed=...): bool(request.fixed),
        spell(init=...): bool(request.starts),
        spell(outliers=request.outliers): request.outliers not in ("aside", "keep"),
        "range of components": len(request.counts or ()) > 1,
    }
    for option, is_given in unusable.items():
        if is_given:
            raise InputError(f"{spell(method=name)} takes no {option}. The default method does.")
    d = data.values.shape[1]
    codes = [code_of(variant, d) for variant in family.variants]
    if d == 1 and codes == ["EII"]:
        variance = "shared" if variance is None else variance
    elif ("VII" if d == 1 else "VVV") not in codes:
        raise InputError(
            f"{spell(method=name)} does not fit {spell(covariance=family.variants[0])}."
        )
    return check_method(name, request.counts and request.counts[0], d, variance, form)


def _estimate(
    method: Method,
    data: Observations,
    request: Request,
    rng: np.random.Generator,
    progress: Progress | None,
) -> Solution:
    (n, d), k = data.values.shape, method.n_components
    if n <= d:
        raise InputError(f"This method needs more complete rows than columns, not {n} and {d}.")
    request.family.check_room(data, request, k, k)
    estimate = method.checked(data, rng)
    is_large = n > _MANY_ROWS
    data = data.borrow() if is_large else data

    def loglik(model: FittedGaussians) -> Any:
        return partial(_loglik, data, model) if is_large else _loglik(data, model)

    model, *rivals = map(FittedGaussians.of, (estimate.mixture, *estimate.rivals))
    return Solution(
        request=request.narrowed(k, "full" if method.variance is None else "tied"),
        model=model,
        loglik=loglik(model),
        n_samples=data.total_weight,
        n_parameters=method.n_parameters(d),
        status=estimate.status,
        notes=estimate.notes,
        alternatives=alternatives_to(model, [(rival, loglik(rival)) for rival in rivals], data),
        method=method.name,
        estimator=method,
        data=data,
    )


def _is_plainly_clean(data: Observations, request: Request, solver: Any) -> bool:
    """Return whether some of many rows, and their extremes, show that none need be set aside."""
    if len(data) <= _MANY_ROWS or data.has_gaps or request.outliers != "aside":
        return False
    seen, ends = data.take(evenly_spaced(len(data), _ROWS_SEEN)), data.extremes
    if np.abs(data.scale.standardise(ends)).max() < outliers.SUSPECT_SDS:
        return True
    if ends.shape[1] > 1 or len(np.unique(seen.values)) < _ROWS_SEEN / 100:
        return False
    # The extremes may belong to a rare or wide component, which a fit to those rows will have.
    solution = fit_rows(Account(seen), request, np.random.default_rng(0), None, solver)
    is_far = solution.model.are_beyond(Observations(ends), outliers.SUSPECT_SDS)
    return not (solution.set_aside.size or is_far.any())


def _loglik(data: Observations, model: FittedGaussians) -> float:
    """Return the likelihood that the default method maximises, so that the two compare."""
    data.check_unchanged()
    if data.is_exact:
        logs = model.log_density(data)
    else:
        low, high = np.hsplit(data.intervals(), 2)
        masses = masses_between(model.in_column(), low, high) @ model.weights
        logs = np.log(np.maximum(masses, np.finfo(np.float64).tiny))
    return float(logs.sum() if data.weights is None else logs @ data.weights)
