"""A pile-up in a response is a limit of measurement, or else a heap. It is no law."""

import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unmix.data.observations import OPEN, Observations, Recording
from unmix.data.subjects import by_row, by_subject
from unmix.data.ties import Levels
from unmix.engine.criteria import bic_penalty
from unmix.families.family import Request
from unmix.families.regression.heaps import Heaps
from unmix.fitting.rounding import limit_notes
from unmix.fitting.scores import Score
from unmix.fitting.search import search
from unmix.fitting.solution import Solution
from unmix.numerics.arrays import Floats

_ROWS_SEEN = 2048
_MOST_PILES = 3  # more come from rounding, or from exact laws on a coarse design
_COUNTS_COMPARED = (1, 2, 3)
_FLAT_LAW = 0.25  # of the rows: so large a pile-up is one of the laws, if their number is stated


class Piles(NamedTuple):
    limits: tuple[float, float] = OPEN
    heaps: Floats = np.empty(0)
    notes: tuple[str, ...] = ()


def read_piles(rows: Observations, request: Request, rng: np.random.Generator) -> Piles:
    """Return the pile-ups at the ends that censoring explains best, and the others as heaps."""
    family: Any = request.family
    seen = rows.handful(_ROWS_SEEN)
    if family.response.support.is_discrete or not _has_ties(seen):
        return Piles()
    is_counted = seen.weights is not None and (seen.weights == np.rint(seen.weights)).all()
    levels = Levels.of(seen.y, seen.weights if is_counted else None, seen.scale.step[0]).on_grid()
    low, high = seen.censoring
    exact = seen.take((seen.y > low) & (seen.y < high))
    piles = [value for value in levels.values[levels.are_piled] if _is_widespread(exact, value)]
    if not (levels.is_fine and 0 < len(piles) <= _MOST_PILES):
        return Piles()

    limits = _best_limits(seen, request, piles, rng) if _may_censor(seen, request) else OPEN
    is_stated = len(request.first_counts) == 1 and request.first_counts[0] > 1
    most = _FLAT_LAW if is_stated and family.is_plain and limits == OPEN else 1.0
    shares = dict(zip(levels.values, levels.counts / levels.counts.sum(), strict=True))
    heaps = [value for value in piles if value not in limits and shares[value] < most]
    return Piles(limits, np.array(heaps), tuple(limit_notes(levels, limits)))


def with_heaps(solution: Solution, values: Floats, counts: Floats) -> tuple[Solution, Heaps]:
    """Return the solution for all the rows, from that for those outside the heaps; and the heaps.

    `counts` are the heaps' total weights.
    """
    data: Any = solution.data
    n_samples = n_rows = solution.n_samples + counts.sum()
    if data.spans is not None:
        n_samples, n_rows = solution.n_samples, by_row(data).total_weight + counts.sum()
    heaps = Heaps(values, counts / n_rows)
    gain = heaps.loglik(n_rows)

    def widened(score: Score) -> Score:
        size = score.n_parameters + len(values)
        before = bic_penalty(score.n_parameters, solution.n_samples)
        change = bic_penalty(size, n_samples) - before - 2 * gain
        scores = {"loglik": score.loglik + gain, "bic": score.bic + change}
        return replace(score, n_parameters=size, icl=score.icl + change, **scores)  # type: ignore[arg-type]

    notes = [
        f"A pile-up at {value:g}, with share {share:.3f} of the rows, is fitted as a heap and not "
        "as a law. The laws' weights divide the other rows."
        for value, share in zip(values, heaps.shares, strict=True)
    ]
    whole = replace(
        solution,
        loglik=solution.loglik + gain,
        n_samples=n_samples,
        n_parameters=solution.n_parameters + len(values),
        scores=tuple(map(widened, solution.scores)),
        alternatives=tuple(replace(own, loglik=own.loglik + gain) for own in solution.alternatives),
        notes=(*solution.notes, *notes),
    )
    return whole, heaps


def _has_ties(rows: Observations) -> bool:
    return 1 < len(np.unique(rows.y)) < len(rows) - 2 * (rows.weights is None)


def _is_widespread(rows: Observations, value: float) -> bool:
    """Return whether rows that differ have this response. Copies of one row are no pile-up."""
    own = rows.x[rows.y == value]
    return len(own) > 1 and (not own.size or bool((own != own[0]).any()))


def _may_censor(rows: Observations, request: Request) -> bool:
    family: Any = request.family
    is_gaussian = family.distribution == "gaussian" and request.outliers in ("aside", "keep")
    return is_gaussian and rows.is_exact and not (family.is_sparse or family.random)


def _best_limits(
    rows: Observations, request: Request, piles: list[float], rng: np.random.Generator
) -> tuple[float, float]:
    """Return the limits with the lowest BIC, whatever the number of laws that was asked for."""
    ends = [
        (open_end, float(end)) if end in piles else (open_end,)
        for end, open_end in zip((rows.y.min(), rows.y.max()), OPEN, strict=True)
    ]
    seed = rng.integers(2**63)

    def bic(limits: Any) -> float:
        values = np.array([value for value in piles if value not in limits])
        heaps = Heaps(values, rows.frequencies @ (rows.values == values) / rows.total_weight)
        rest = replace(rows.take(~heaps.hold(rows.y)), recording=Recording(censored=limits))
        if len(rest) <= rest.x.shape[1] + 2:
            return math.inf
        family = replace(request.family, is_censored=limits != OPEN)  # type: ignore[call-arg]
        own = Request(family, _COUNTS_COMPARED, "keep", unused_covariates=request.unused_covariates)
        found = search(by_subject(rest), own, np.random.default_rng(seed))
        best = Score.of(found.best, found, found.standard.loglik_shift(found.data))
        loglik = best.loglik + heaps.loglik(rows.total_weight)
        return bic_penalty(best.n_parameters + len(values), rows.total_weight) - 2 * loglik

    readings: Any = list(itertools.product(*ends))
    return min(readings, key=bic) if len(readings) > 1 else OPEN
