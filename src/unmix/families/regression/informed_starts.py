"""Starts for many predictors, where a random subset of rows hardly ever follows one law.

Each is worked out from a few thousand rows, in standard units.
"""

from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.engine.candidates import Candidate
from unmix.engine.presets import LONG_LOOK
from unmix.engine.problem import Problem
from unmix.engine.runs import run_race
from unmix.families.regression.model import SHARE
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream, new_streams
from unmix.numerics.least_squares import weighted_least_squares
from unmix.numerics.threads import map_in_threads
from unmix.sparse.regression import sample_regression

_LOOK_BUDGET = 1e7  # in the units of `Model.pass_cost`
_FEW_PREDICTORS = 4  # the search's own subsets serve up to here
_MANY_PREDICTORS = 20
_ROWS_PER_COEFFICIENT = 10
_SCARCE_ROWS = 6  # for each coefficient; with fewer, EM is caught by the rows it starts with
_REWEIGHTINGS = 20
_TOLERANCE = 0.5  # Zilber and Nadler's nu
_KEPT_SDS = 3.0
_MEDIAN_TO_SD = 1.4826


def add_to(
    candidates: list[Candidate], data: Observations, units: Any, rng: np.random.Generator
) -> None:
    """Give each candidate starts by peeling, from the spectrum and, with few rows, by sampling."""
    several = [each for each in candidates if each.model.n_components > 1]
    p = data.x.shape[1]
    if p - len(units.request.family.shared) <= _FEW_PREDICTORS or not several:
        return
    most = several[-1].model.n_components
    seen = data.take(evenly_spaced(len(data), max(1000, _ROWS_PER_COEFFICIENT * most * p)))
    x, y = (
        (seen.x - units.centre[:p]) / units.spread[:p],
        (seen.y - units.centre[p]) / units.spread[p],
    )
    design, weights = np.column_stack([x, np.ones(len(x))]), seen.frequencies
    peeled, split = peel(design, y, weights, most), spectral(design, y, weights)
    for candidate in several:
        model: Any = candidate.model
        k = model.n_components
        found = [peeled[:k], split]
        if p > _MANY_PREDICTORS and len(data) < _SCARCE_ROWS * k * p:
            shared = model.components.has_shared_noise
            laws = sample_regression(x, y, weights, k, sparse=False, shared_noise=shared, rng=rng)
            found.append(np.column_stack([laws.coef, laws.intercept, laws.sigma**2, laws.weights]))
        thetas = [model.adopt(model.wrap(_as_theta(lines))) for lines in found]
        candidate.starts = [*candidate.starts, *thetas]


def keep_best_of_short_search(
    problem: Problem, candidates: list[Candidate], rng: np.random.Generator
) -> None:
    """Replace each candidate's starts with the best of a short search.

    A selection's own first look is too brief for laws: a missed one looks like noise, so nothing
    would mark the candidate as worth a second look.
    """

    def run(job: tuple[Candidate, Stream]) -> None:
        candidate, stream = job
        passes = _LOOK_BUDGET / candidate.model.pass_cost(problem.sample.weights.size)
        effort = LONG_LOOK._replace(max_passes=int(min(passes, LONG_LOOK.max_passes)))
        found = run_race(problem.sample, candidate.model, candidate.starts, effort, stream)
        candidate.starts = [each.theta for each in found[:1]]

    several = [each for each in candidates if each.model.n_components > 1]
    map_in_threads(run, zip(several, new_streams(rng, len(several)), strict=True))


def peel(design: Floats, y: Floats, weights: Floats, most: int) -> Floats:
    """Fit one law robustly, then the next to the rows it leaves (Zilber and Nadler, 2023).

    Returns a row for each law found: its coefficients, variance and weight.
    """
    lines: list[list[float]] = []
    total = weights.sum()
    while len(lines) < most and (not lines or len(y) > design.shape[1]):
        robust = weights
        for _ in range(_REWEIGHTINGS):
            coef = weighted_least_squares(design, y, robust)
            errors = np.abs(y - design @ coef)
            scale = np.median(errors) + 1e-12
            robust = weights / (1 + (errors / (_TOLERANCE * scale)) ** 2)
        # The law may hold under half of the rows, so its noise is judged on the closest.
        sd = _MEDIAN_TO_SD * np.quantile(errors, 0.25) + 1e-12
        left = errors > _KEPT_SDS * sd
        lines.append([*coef, sd**2, weights[~left].sum() / total])
        design, y, weights = design[left], y[left], weights[left]
    return np.array(lines)


def spectral(design: Floats, y: Floats, weights: Floats) -> Floats:
    """Return, as `peel` does, two laws that part where the squared residuals grow most."""
    centre, shares = weighted_least_squares(design, y, weights), weights / weights.sum()
    squares = (y - design @ centre) ** 2
    variance = shares @ squares + 1e-24
    # A bounded score of the residual keeps a few large ones from setting the direction.
    excess = squares / (squares + variance)
    excess = shares * (excess - shares @ excess)
    sizes, axes = np.linalg.eigh((design.T * shares) @ design)
    whiten = axes[:, sizes > 1e-10] / np.sqrt(sizes[sizes > 1e-10])
    white = design @ whiten
    tilt = whiten @ np.linalg.eigh((white.T * excess) @ white)[1][:, -1] * np.sqrt(variance / 2)
    return np.array([[*(centre + side * tilt), variance / 2, 0.5] for side in (1, -1)])


def _as_theta(lines: Floats) -> Floats:
    """Return the laws' own theta. Their weights leave room for any background."""
    theta = lines[:, None].copy()
    theta[:, 0, SHARE] *= 0.95 / lines[:, SHARE].sum()
    return theta
