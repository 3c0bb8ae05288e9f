"""`unmix.fit` by the methods that need no starting point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from unmix.data.observations import OPEN, Observations
from unmix.data.scale import glimpse
from unmix.distributions.mixture import Mixture
from unmix.errors import InputError
from unmix.families.gaussian.density import Density
from unmix.fitting.gaussian.request import Request
from unmix.fitting.gaussian.screening import find_pile_ups, solve_without_strays
from unmix.fitting.gaussian.solve import check_distinct
from unmix.fitting.gaussian.standard import Standard
from unmix.fitting.strays import SUSPECT_SDS
from unmix.moments.estimate import Estimate
from unmix.moments.methods import Method, check_method
from unmix.numerics.matching import adjusted_rand_index
from unmix.results.gaussian import Alternative, GaussianFit
from unmix.verbs.fit_input import Input

# Above this, a sort or a pass of the likelihood would cost several times the estimate itself.
_MANY_ROWS = 100_000
_GLIMPSED = 20_000


@dataclass(frozen=True)
class _Solution:
    """An estimate, in the form by which gross outliers are judged."""

    estimate: Estimate
    standard: Standard

    @property
    def density(self) -> Density:
        return _density(self.estimate.mixture)


def fit_by_moments(
    given: Input, request: Request, name: str, rng: np.random.Generator, variance: Any, form: Any
) -> GaussianFit:
    method = _check_method(given, request, name, variance, form)
    given, seed = _complete_rows(given), int(rng.integers(2**63))

    def solve(data: Observations) -> _Solution:
        _check_rows(data, method.n_components)
        return _Solution(method.checked(data, np.random.default_rng(seed)), Standard.of(data))

    keeps_all = request.outliers == "keep" or given.data.bins is not None
    if keeps_all or _is_plainly_clean(given.data, solve):
        solution = solve(given.data)
    else:
        given = given.without_pile_ups()
        solution, strays = solve_without_strays(given.data, solve)
        given = given.without_strays(strays)
    solution.estimate.warn_of_doubts(stacklevel=3)
    return _build_fit(given, method, solution.estimate, request.outliers)


def _check_method(given: Input, request: Request, name: str, variance: Any, form: Any) -> Method:
    recording = given.data.recording
    unusable = {
        "truncated=": recording.truncated != OPEN,
        "censored=": recording.censored != OPEN,
        "fixed=": request.held is not None,
        "init=": bool(request.starts),
        f"outliers={request.outliers!r}": request.outliers not in ("aside", "keep"),
        "range of n_components": len(request.counts or ()) > 1,
    }
    for option, is_given in unusable.items():
        if is_given:
            raise InputError(f"method={name!r} takes no {option}. The default method does.")
    d, codes = len(given.columns.used), [code for _, code in request.structures]
    if d == 1 and codes == ["EII"]:
        variance = "shared" if variance is None else variance
    elif ("VII" if d == 1 else "VVV") not in codes:
        raise InputError(f"method={name!r} does not fit covariance={request.structures[0][0]!r}.")
    return check_method(name, request.counts and request.counts[0], d, variance, form)


def _complete_rows(given: Input) -> Input:
    if len(given.columns.used) == 1 or not given.data.has_gaps:
        return given
    rows = np.flatnonzero(np.isnan(given.data.points).any(axis=1))
    notes = [note for note in given.notes if not note.startswith("Rows with some values missing")]
    reason = "for a missing value, which only the default method can work around"
    return replace(given, notes=tuple(notes)).setting_aside(rows, reason)


def _check_rows(data: Observations, k: int) -> None:
    n, d = data.points.shape
    if n <= d:
        raise InputError(f"This method needs more complete rows than columns, not {n} and {d}.")
    check_distinct(data, k, k)


def _is_plainly_clean(data: Observations, solve: Callable[[Observations], _Solution]) -> bool:
    """Say whether a glimpse and the extremes show that many rows need no screening."""
    if len(data.points) <= _MANY_ROWS:
        return False
    seen = data.take(glimpse(len(data.points), _GLIMPSED))
    if find_pile_ups(seen)[1]:
        return False
    ends = data.extremes
    if np.abs(data.scale.standardise(ends)).max() < SUSPECT_SDS:
        return True
    if ends.shape[1] > 1 or len(np.unique(seen.points)) < _GLIMPSED / 100:
        return False
    # The extremes may belong to a rare or wide component, which a fit to the glimpse will have.
    solution, strays = solve_without_strays(seen, solve)
    return not strays.size and solution.density.nearest(ends).max() < SUSPECT_SDS**2


def _build_fit(given: Input, method: Method, estimate: Estimate, outliers: str) -> GaussianFit:
    is_large, mixture = given.n_rows > _MANY_ROWS, estimate.mixture
    data = given.data.borrow() if is_large else given.data.copy()

    def figure(function: Callable[..., float], *mixtures: Mixture) -> Any:
        pending = partial(function, data, *mixtures)
        return pending if is_large else pending()

    return GaussianFit(
        mixture=mixture,
        covariance="full" if method.variance is None else "tied",
        loglik=figure(_loglik, mixture),
        n_samples=data.total_weight,
        n_parameters=method.n_parameters(mixture.n_features),
        status=estimate.status,
        columns=given.columns,
        method=method.name,
        estimator=method,
        notes=given.notes + estimate.notes,
        set_aside=given.set_aside,
        pile_ups=given.pile_ups,
        alternatives=tuple(
            Alternative(rival, figure(_loglik, rival), _agreement(data, mixture, rival))
            for rival in estimate.rivals
        ),
        recording=data.recording,
        outliers=outliers,
        data=data,
    )


def _density(mixture: Mixture) -> Density:
    return Density(mixture.weights, mixture.means, mixture.covariances)


def _loglik(data: Observations, mixture: Mixture) -> float:
    """Return the likelihood that the default method maximises, so that the two compare."""
    data.check_unchanged()
    if data.bins is None and data.recording.is_exact:
        logs = _density(mixture).log_density(data.points)
    else:
        ends = data.ends()
        # Each interval is measured from the nearer tail, where small areas keep their digits.
        below, above = mixture.cdf(ends), mixture.rescale(-1.0).cdf(-ends)
        areas = np.where(below[:, 0] < 0.5, below[:, 1] - below[:, 0], above[:, 0] - above[:, 1])
        logs = np.log(np.maximum(areas, np.finfo(np.float64).tiny))
    return float(logs.sum() if data.weights is None else logs @ data.weights)


def _agreement(data: Observations, one: Mixture, other: Mixture) -> float:
    seen = data.take(glimpse(len(data.points)))
    labels = _density(one).labels(seen.points), _density(other).labels(seen.points)
    return adjusted_rand_index(*labels, seen.weights)
