"""`unmix.regress` with ``sparse=True``."""

import math
from dataclasses import replace

import numpy as np

from unmix.data.cases import Cases
from unmix.errors import InputError
from unmix.families.regression.laws import Laws
from unmix.fitting.candidates import BOUNDARY, CONVERGED, NOT_CONVERGED
from unmix.fitting.progress import Progress
from unmix.fitting.regression.grain import Grain
from unmix.fitting.regression.request import HeldLaws, LawRequest
from unmix.fitting.regression.screening import wild_rows
from unmix.fitting.regression.solve import solve
from unmix.limits import MAX_SPARSE_COMPONENTS
from unmix.numerics.arrays import Ints
from unmix.results.regression import RegressionFit, RivalLaws
from unmix.results.selection import Score
from unmix.sparse.regression import SampledFit, sample_regression
from unmix.verbs.regress_input import Input
from unmix.verbs.regress_report import build_fit, judge

_LEAST_ROWS = 4  # for each component
_FEW_LEVELS = 5
_PATIENCE = 2  # numbers of components tried past the best, when the choice is left open


def regress_sparsely(
    given: Input, request: LawRequest, rng: np.random.Generator, progress: Progress | None = None
) -> RegressionFit:
    fits = _sample_each(given, request, rng, progress)
    scores = tuple(_score(each, given, request) for each in fits)
    best = min(range(len(fits)), key=lambda place: _rank(scores[place]))
    fit, kept = fits[best], given.without_strays(fits[best].set_aside)
    status, notes = judge(scores[best].status, fit.exact)
    n_samples = kept.cases.total_weight
    result = RegressionFit(
        laws=Laws.plain(fit.weights, fit.coef, fit.intercept, fit.sigma),
        design=given.design,
        request=request,
        loglik=float(fit.loglik),
        n_samples=n_samples,
        n_parameters=fit.n_parameters,
        status=status,
        notes=(*kept.notes, *notes),
        set_aside=kept.set_aside,
        scores=scores,
        inclusion=fit.inclusion,
        support_penalty=fit.criterion + 2 * fit.loglik - fit.n_parameters * math.log(n_samples),
        data=kept.cases.copy(),
    )
    is_plain = request.outliers in ("aside", "keep") and not kept.cases.z.size
    return result if is_plain else _refit_on_supports(result, kept, rng)


def _sample_each(
    given: Input, request: LawRequest, rng: np.random.Generator, progress: Progress | None
) -> list[SampledFit]:
    """Fit each number of components, to the same rows."""
    (cases, places), seed = _merge_copies(given.cases), int(rng.integers(2**63))
    counts = request.counts or tuple(range(1, MAX_SPARSE_COMPONENTS + 1))
    if counts[-1] > MAX_SPARSE_COMPONENTS:
        raise InputError(f"With sparse=True, the limit is {MAX_SPARSE_COMPONENTS} components.")
    if len(cases.y) < _LEAST_ROWS * counts[0]:
        rows = "usable rows" if len(cases.y) == len(places) else "distinct rows"
        raise InputError(
            f"There are only n={len(cases.y)} {rows}, too few for k={counts[0]} components."
        )

    suspects = wild_rows(cases) if request.outliers == "aside" else None
    least_sigma = _least_sigma(cases)

    def sample(k: int, weights: np.ndarray, screening: bool) -> SampledFit:
        fit = sample_regression(
            *(cases.x, cases.y, weights, k),
            intercept=request.intercept,
            shared_noise=request.noise == "shared",
            set_strays_aside=screening,
            suspects=suspects,
            least_sigma=least_sigma,
            rng=np.random.default_rng([seed, k]),
        )
        strays = np.flatnonzero(np.isin(places, fit.set_aside))
        return replace(fit, membership=fit.membership[places], set_aside=strays)

    fits: list[SampledFit] = []
    for k in (k for k in counts if _LEAST_ROWS * k <= len(cases.y)):
        fits.append(sample(k, cases.frequencies, request.outliers == "aside"))
        best = min(fits, key=lambda each: _rank(_score(each, given, request)))
        if progress:
            progress(len(fits), len(counts) if request.counts else None)
        if not request.counts and k >= len(best.weights) + _PATIENCE:
            break
    weights = cases.frequencies.copy()
    weights[places[best.set_aside]] = 0.0
    return [
        each
        if np.array_equal(each.set_aside, best.set_aside)
        else replace(sample(len(each.weights), weights, False), set_aside=best.set_aside)
        for each in fits
    ]


def _least_sigma(cases: Cases) -> float:
    """Rounded responses lie on exact laws by accident. A handful of levels is not rounding."""
    grain = Grain.of(cases)
    return grain.step / 2 if grain.has_ties and len(np.unique(cases.y)) > _FEW_LEVELS else 0.0


def _merge_copies(cases: Cases) -> tuple[Cases, Ints]:
    """Turn copies of a row into its weight, lest they pass for evidence. Say where each row went.

    Where responses tie and most predictors recur with other responses, rows are equal by chance.
    """
    places = np.arange(len(cases.y))
    if len(np.unique(cases.y)) == len(places):
        return cases, places
    _, designs = np.unique(cases.x, axis=0, return_inverse=True)
    _, firsts, same = np.unique(
        np.column_stack([designs, cases.y]), axis=0, return_index=True, return_inverse=True
    )
    if len(firsts) >= 2 * (designs.max() + 1) and Grain.of(cases).has_ties:
        return cases, places
    kept, places = np.unique(firsts[same.ravel()], return_inverse=True)
    weights = np.bincount(places, cases.frequencies).astype(np.float64)
    return replace(cases.take(kept), weights=weights), places


def _score(fit: SampledFit, given: Input, request: LawRequest) -> Score:
    weights, likeliest = given.cases.frequencies, fit.membership.max(axis=1)
    ambiguity = -float(weights @ np.log(np.where(likeliest > 0, likeliest, 1.0)))
    sizes = np.count_nonzero(fit.coef, axis=1) + request.intercept
    status = CONVERGED if fit.converged else NOT_CONVERGED
    if (weights @ fit.membership < sizes + 1.5).any():
        status = BOUNDARY
    k, icl = len(fit.weights), fit.criterion + 2 * ambiguity
    return Score(k, request.noise, fit.n_parameters, fit.loglik, fit.criterion, icl, status)


def _rank(score: Score) -> tuple[bool, float]:
    return score.status == BOUNDARY, score.bic


def _refit_on_supports(fit: RegressionFit, given: Input, rng: np.random.Generator) -> RegressionFit:
    """The sampler knows no gate or tails. The engine adds them, holding the zeros."""
    assert fit.inclusion is not None
    used, k = np.flatnonzero(fit.coef.any(axis=0)), fit.n_components
    start, free = replace(fit.laws, coef=fit.coef[:, used]), np.full(k, np.nan)
    held = HeldLaws(free, np.where(start.coef, np.nan, 0.0), free, free)
    request = replace(fit.request, counts=(k,), held=held, starts=(start,), unused=())
    solution = solve(replace(given.cases, x=given.cases.x[:, used]), request, rng)
    narrow = build_fit(given, request, solution)
    score, penalty = narrow.scores[0], fit.support_penalty
    score = replace(score, bic=score.bic + penalty, icl=score.icl + penalty)

    def widen(laws: Laws) -> Laws:
        coef = np.zeros_like(fit.coef)
        coef[:, used] = laws.coef
        return replace(laws, coef=coef)

    return replace(
        narrow,
        laws=widen(narrow.laws),
        request=fit.request,
        scores=tuple(score if each.n_components == k else each for each in fit.scores),
        alternatives=tuple(
            RivalLaws(widen(each.laws), each.loglik, each.agreement) for each in narrow.alternatives
        ),
        inclusion=fit.inclusion[solution.laws.order()],
        support_penalty=fit.support_penalty,
    )
