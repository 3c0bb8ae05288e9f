"""Mixtures in many dimensions from one-dimensional fits (Kalai, Moitra and Valiant 2010)."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unmix.advice import spell
from unmix.errors import InputError
from unmix.mixtures.mixture import Mixture
from unmix.moments.clustering import cluster
from unmix.moments.directions import least_gaussian, most_separating
from unmix.moments.estimate import BOUNDARY, FEWER_COMPONENTS, POOR_FIT, Estimate
from unmix.moments.free_variances import match_moments, moments_used
from unmix.moments.lifting import lift_by_nearby_fits, lift_linearly
from unmix.moments.pearson import pearson
from unmix.moments.power_sums import power_sums
from unmix.moments.rows import drawn_rows, mean_and_covariance
from unmix.moments.single import is_single
from unmix.moments.standardised import Components, standardise_sums
from unmix.numerics.arrays import Floats

FORMS = ("linear", "nearby")

_ROWS_TO_CHOOSE_BY = 20_000
_FIRST_DIRECTIONS = 3
_MOST_TURNS = 3
_VISIBLY_WORSE = 0.05  # in log density a row


class Attempt(NamedTuple):
    """An estimate for whitened data from one direction, and its mean log density."""

    score: float
    direction: Floats
    estimate: Estimate


def project(
    points: Floats, weights: Floats | None, k: int, rng: np.random.Generator, form: str = "linear"
) -> Estimate:
    """Fit along a well-chosen direction, and lift that fit to every dimension."""
    mean, covariance = mean_and_covariance(points, weights)
    factor = _factor(covariance)
    whitened = (points - mean) @ np.linalg.inv(factor).T
    counts = np.ones(len(points)) if weights is None else weights
    judges = drawn_rows(whitened, weights, _ROWS_TO_CHOOSE_BY, rng)

    def attempt(direction: Floats, form: str = "linear") -> Attempt:
        estimate = _estimate_along(whitened, counts, direction, k, form, rng)
        return Attempt(float(estimate.mixture.logpdf(judges).mean()), direction, estimate)

    directions = list(least_gaussian(judges, _FIRST_DIRECTIONS, rng))
    # Those may chase stray rows, or hide two components behind each other. Rough clusters tell
    # where all are in view. They are sought unwhitened, since whitening closes the gaps.
    rough = _mapped(cluster(judges @ factor.T, None, k, rng).mixture, np.linalg.inv(factor))
    if k > 1:
        directions.append(most_separating(rough, rng))

    # The likelihood only chooses among directions. It never moves an estimate.
    attempts = _best_first(map(attempt, directions))
    for _ in range(min(k, _MOST_TURNS) if k > 1 else 0):
        turned = attempt(most_separating(attempts[0].estimate.mixture, rng))
        attempts = _best_first([*attempts, turned])
    if form == "nearby":
        attempts = _best_first(attempt(tried.direction, form) for tried in attempts[:3])
    score, _, estimate = attempts[0]
    # Clusters are fitted to these very rows, which flatters them by about one for each parameter.
    flattery = k * (len(mean) + 1) * (len(mean) + 2) / 2 / len(judges)
    if score < rough.logpdf(judges).mean() - flattery - _VISIBLY_WORSE:
        note = (
            "No one direction shows these components clearly: "
            f"{spell(method='clustering')} fits better."
        )
        estimate = estimate.doubting(POOR_FIT, note)
    mixture = _mapped(estimate.mixture, factor).rescale(1.0, mean)
    return replace(estimate, mixture=mixture.sorted(), rivals=())


def _best_first(attempts: Iterable[Attempt]) -> list[Attempt]:
    return sorted(attempts, key=lambda attempt: -attempt.score)


def _standard_normal(copies: int, d: int) -> Mixture:
    return Mixture(np.full(copies, 1 / copies), np.zeros((copies, d)), [np.eye(d)] * copies)


def _mapped(mixture: Mixture, matrix: np.ndarray) -> Mixture:
    """Return the mixture of ``matrix @ x``."""
    covariances = matrix @ mixture.covariances @ matrix.T
    return Mixture(mixture.weights, mixture.means @ matrix.T, (covariances + covariances.mT) / 2)


def _estimate_along(
    points: Floats, counts: Floats, direction: Floats, k: int, form: str, rng: np.random.Generator
) -> Estimate:
    target = standardise_sums(power_sums(points @ direction, counts, moments_used(k)))
    # Even in pure noise, the best of many directions scores well above any one of them.
    if k == 1 or is_single(target, allowance=1 + (len(direction) - 1) / 3):
        return Estimate(_standard_normal(k, len(direction))).showing_only(1)
    along = pearson(target) if form == "nearby" else match_moments(target, k, rng)
    line = Components(*along.mixture.univariate())
    is_nearby = form == "nearby" and along.status != FEWER_COMPONENTS
    lift = lift_by_nearby_fits if is_nearby else lift_linearly
    means, covariances = lift(points, counts / counts.sum(), direction, line)
    covariances, was_mended = _positive_definite(covariances)
    estimate = replace(along, mixture=Mixture(line.weights, means, covariances))
    if was_mended:
        note = "A covariance came out with a negative variance, which was raised. It is unreliable."
        return estimate.doubting(BOUNDARY, note)
    return estimate


def _positive_definite(covariances: Floats) -> tuple[Floats, bool]:
    """Raise small eigenvalues to the size of the noise, which a negative one reveals."""
    values, axes = np.linalg.eigh(covariances)
    floors = np.maximum(-values[:, :1], 1e-12 * np.maximum(values[:, -1:], 1))
    return axes * np.maximum(values, floors)[:, None, :] @ axes.mT, bool((values < floors).any())


def _factor(covariance: Floats) -> np.ndarray:
    try:
        return np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise InputError(
            "Projections need more rows than columns, none of them redundant."
        ) from None
