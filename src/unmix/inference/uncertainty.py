"""Choose between the observed information and the bootstrap, and turn either into intervals."""

import math
from dataclasses import dataclass, replace

import numpy as np

from unmix.advice import spell_interval_method
from unmix.errors import InputError
from unmix.families.quantities import Quantities
from unmix.inference.estimator import Estimator
from unmix.inference.information import Curvature
from unmix.limits import MAX_REPLICATE_VALUES
from unmix.numerics.arrays import Floats
from unmix.progress import Progress

AUTO, INFORMATION, BOOTSTRAP = METHODS = ("auto", "information", "bootstrap")
REPLICATES = 400
LEAST_REPLICATES = 20

_MOST_DISTORTION = 1.75
_SCORES = np.linspace(-2.5, 2.5, 21)  # the normal scores at which replicates' quantiles are kept
_MOST_WIDENING = 2.0  # of the bootstrap's errors, towards the information's
_NORMAL_DRAWS, _MOST_STRETCH = 4000, 10.0


@dataclass(frozen=True)
class Uncertainty:
    """How far the estimates may be off, on their transformed scales. It holds for every level."""

    method: str
    notes: tuple[str, ...]
    se: Floats  # on the plain scales
    errors: Floats
    quantiles: Floats | None = None  # of the replicates
    joint: Floats | None = None  # the replicates, or else a root of the covariance
    rivals: tuple[tuple[float, Floats], ...] = ()  # as `Estimator.rivals` gives them

    def draws(self, quantities: Quantities, level: float) -> Floats:
        """Return joint draws of the parameters, through which errors pass to anything derived.

        Each side is stretched as the intervals are, to allow for small components.
        """
        assert self.joint is not None
        deviations = self.joint
        if self.method == INFORMATION:
            normals = np.random.default_rng(0).standard_normal((_NORMAL_DRAWS, self.joint.shape[1]))
            deviations = np.vstack([normals, -normals]) @ self.joint.T
        ends = np.quantile(deviations, [(1 - level) / 2, (1 + level) / 2], axis=0)
        reach = quantities.reach(self.errors, level)
        down, up = np.divide(reach, ends, out=np.ones_like(ends), where=ends != 0).clip(
            1, _MOST_STRETCH
        )
        return quantities.shifted(deviations * np.where(deviations < 0, down, up))


def assess(
    estimator: Estimator,
    method: str,
    n_replicates: int,
    rng: np.random.Generator,
    progress: Progress | None = None,
    budget: float = math.inf,
) -> Uncertainty | None:
    """Return how far the estimates may be off, or None if that would cost more than the budget."""
    if method == INFORMATION and estimator.obstacle:
        raise InputError(f"There is no observed information, since {estimator.obstacle}.")
    curvature = None
    if method != BOOTSTRAP and not estimator.obstacle:
        if estimator.information_cost > budget:
            return None
        curvature = estimator.curvature()
    doubt = "" if method == BOOTSTRAP else _doubt(estimator, curvature)
    if method == INFORMATION or (method == AUTO and not doubt):
        return _from_information(estimator.quantities, curvature, doubt)
    if n_replicates * estimator.replicate_cost > budget:
        return None
    uncertainty = _from_bootstrap(estimator, curvature, n_replicates, rng, progress)
    reason = (f"The intervals come from the bootstrap, since {doubt}.",) if doubt else ()
    return replace(uncertainty, notes=reason + uncertainty.notes)


def _doubt(estimator: Estimator, curvature: Curvature | None) -> str:
    if estimator.obstacle or estimator.doubt:
        return estimator.obstacle or estimator.doubt
    if curvature is None:
        return "the likelihood is flat in some direction"
    if curvature.distortion > _MOST_DISTORTION:
        return "the likelihood is far from a parabola"
    return ""


def _from_information(
    quantities: Quantities, curvature: Curvature | None, doubt: str
) -> Uncertainty:
    if curvature is None:
        raise InputError(
            "The likelihood does not curve down in every direction, so the observed information "
            f"gives no intervals. Use {spell_interval_method('bootstrap')} instead."
        )
    errors = np.linalg.norm(curvature.root, axis=1)
    notes = (f"These intervals may be too narrow, since {doubt}.",) if doubt else ()
    return Uncertainty(
        INFORMATION, notes, quantities.plain_errors(errors), errors, None, curvature.root
    )


def _from_bootstrap(
    estimator: Estimator,
    curvature: Curvature | None,
    count: int,
    rng: np.random.Generator,
    progress: Progress | None,
) -> Uncertainty:
    from scipy.special import ndtr

    quantities = estimator.quantities
    replicates = _collect(estimator, count, rng, progress)
    quantiles = np.quantile(replicates, ndtr(_SCORES), axis=0, method="weibull")
    se = np.where(replicates.any(axis=0), quantities.shifted(replicates).std(axis=0, ddof=1), 0.0)
    # From the shorter side, since the longer may reach over to another maximum.
    errors = np.diff(quantiles[np.isin(_SCORES, (-1, 0, 1))], axis=0).min(axis=0)
    if curvature is not None:
        informed = np.linalg.norm(curvature.root, axis=1)
        errors = np.minimum(informed, _MOST_WIDENING * errors)
        se = quantities.plain_errors(informed) if estimator.is_regular else se
    if not estimator.is_regular:
        least = estimator.least_errors
        errors, se = np.maximum(errors, least), np.maximum(se, quantities.plain_errors(least))
    lost = count - len(replicates)
    notes = (f"{lost} of {count} replicates could not be fitted.",) if lost else ()
    return Uncertainty(
        BOOTSTRAP, notes, se, errors, quantiles, replicates, tuple(estimator.rivals())
    )


def _collect(
    estimator: Estimator, count: int, rng: np.random.Generator, progress: Progress | None
) -> Floats:
    size = len(estimator.quantities.kinds)
    if count * size > MAX_REPLICATE_VALUES:
        raise InputError(
            f"{count:,} replicates of {size:,} parameters are above the limit of "
            f"{MAX_REPLICATE_VALUES:,} values. Lower n_replicates."
        )
    blocks, done = [], 0
    for tried, block in estimator.replicates(count, rng):
        blocks.append(block)
        done += tried
        if progress:
            progress(done, count)
    replicates = np.concatenate(blocks)
    if len(replicates) < count / 2:
        raise InputError(
            f"Only {len(replicates)} of {count} bootstrap replicates could be fitted, too few for "
            "intervals. The data cannot support this many components."
        )
    return _without_rounding(estimator.quantities, replicates)


def _without_rounding(quantities: Quantities, deviations: Floats) -> Floats:
    """Return deviations, (m, q), with zeros for held parameters: theirs are only rounding."""
    return deviations * (np.abs(deviations).max(axis=0) > 1e-14 * quantities.sizes)


def bounds(quantities: Quantities, uncertainty: Uncertainty, level: float) -> Floats:
    """Return the intervals' ends, of shape (2, q).

    Bootstrap percentiles are too narrow for a small component, so they are widened to the
    interval that its standard error gives. Any rival that a likelihood-ratio test at this level
    would not reject is taken in too.
    """
    from scipy.special import ndtri

    score = ndtri((1 + level) / 2)
    ends = [*quantities.reach(uncertainty.errors, level), np.zeros(len(uncertainty.errors))]
    if uncertainty.quantiles is not None:
        kept = min(score, _SCORES[-1])
        shares = [np.interp([-kept, kept], _SCORES, unit) for unit in np.eye(len(_SCORES))]
        ends += [*(np.transpose(shares) @ uncertainty.quantiles * (score / kept))]
        if plausible := [rival for gap, rival in uncertainty.rivals if 2 * gap < score**2]:
            ends += [*_without_rounding(quantities, np.array(plausible))]
    return quantities.shifted(np.array([np.min(ends, axis=0), np.max(ends, axis=0)]))
