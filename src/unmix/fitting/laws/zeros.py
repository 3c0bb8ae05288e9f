"""Excess zeros among counts: one component that is held at a mean of zero."""

from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.data.subjects import by_row
from unmix.engine.candidates import BOUNDARY
from unmix.engine.criteria import BIC
from unmix.families.family import Request
from unmix.families.regression.general.remarks import ZEROS_INTERCEPT
from unmix.families.regression.general.response import LOG
from unmix.fitting.search import search
from unmix.fitting.solution import Solution, solution_of

_ROWS_SEEN = 20_000
_MOSTLY_ZEROS = 0.5  # of a law's rows


def may_have_excess_zeros(rows: Observations, request: Request) -> bool:
    response = request.family.response  # type: ignore[attr-defined]
    is_counts = response.support.is_discrete and response.link == LOG
    return is_counts and not request.fixed and request.first_counts[-1] > 1 and not rows.y.all()


def with_excess_zeros(
    best: Solution, data: Observations, request: Request, rng: np.random.Generator
) -> Solution:
    """Return the solution, or a better one in which excess zeros replace a law or join them."""
    if not (may_have_excess_zeros(by_row(data), request) and _suggests_zeros(best.model, data)):
        return best
    k, family, scores = best.model.n_components, best.request.family, list(best.scores)
    for count in (k, k + 1):
        is_wanted = count > 1 and count in (request.counts or [count])
        if is_wanted and len(data) > count * (data.x.shape[1] + 2):
            fixed = _holding_zeros(count, data.x.shape[1])
            own = replace(request, family=family, counts=(count,), fixed=fixed, starts=())
            found = solution_of(search(data, own, rng))
            scores += [replace(score, model="excess zeros") for score in found.scores]
            best = min(best, found, key=_rank)
    return replace(best, scores=tuple(scores))


def _rank(solution: Solution) -> tuple[bool, float]:
    criterion = solution.request.criterion or BIC
    values = [score.by(criterion, solution.n_samples) for score in solution.scores]
    own = [score.n_components == solution.model.n_components for score in solution.scores]
    return solution.status == BOUNDARY, np.nanmin(values, where=own, initial=np.inf)


def _holding_zeros(count: int, p: int) -> dict[str, Any]:
    fixed = {name: np.full(count, np.nan) for name in ("weights", "intercept", "sigma")}
    fixed["coef"] = np.full((count, p), np.nan)
    fixed["coef"][0], fixed["intercept"][0] = 0.0, ZEROS_INTERCEPT
    return fixed


def _suggests_zeros(laws: Any, data: Observations) -> bool:
    """Return whether a law holds mostly zeros, or a share of excess zeros would fit better."""
    seen = data.handful(_ROWS_SEEN)
    rows = by_row(seen)
    totals = rows.y if rows.subjects is None else np.bincount(rows.subjects, rows.y)
    is_zero, weights = totals == 0, seen.frequencies
    shares = laws.memberships(seen) * weights[:, None]
    if (shares[is_zero].sum(axis=0) > _MOSTLY_ZEROS * shares.sum(axis=0)).any():
        return True
    # Each row's slope in that share, at zero. One row that no law expects is enough for a try.
    slopes = np.exp(-laws.log_density(seen).clip(-30.0)) * is_zero - 1
    return bool(weights @ slopes > 0.9 * np.sqrt(weights @ slopes**2))
