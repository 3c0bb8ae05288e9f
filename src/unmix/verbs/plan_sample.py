"""Work out how much data a mixture needs, before collecting it."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from unmix.data.arguments import check_choice, check_positive, check_probability
from unmix.errors import InputError
from unmix.limits import MAX_PLANNED_PARAMETERS
from unmix.mixtures.information import unit_errors
from unmix.mixtures.mixture import Mixture, as_mixture
from unmix.moments.regimes import name_regime
from unmix.numerics.arrays import Floats
from unmix.numerics.blas import one_blas_thread
from unmix.progress import reporting
from unmix.results.sample_plan import SamplePlan

_PARAMETERS = ("weight", "mean", "sd")
_ABSURD = 1e50


@reporting(None, "Planning")
@one_blas_thread()
def plan_sample(
    mixture: Any, precision: float | Mapping[str, float], *, level: float = 0.95
) -> SamplePlan:
    """Find how many observations it takes to estimate a mixture to a wanted precision.

    Parameters
    ----------
    mixture : Mixture, or the result of `fit`
        What the truth is expected to be. The plan takes all its parameters as unknown.
    precision : float or dict
        The margin wanted (half the interval's width): for weights as a share, and for means and
        sds in the data's units. One number applies to all three. A dict with any of the keys
        "weight", "mean" and "sd" applies to those alone.
    level : float
        The confidence level of each margin.

    Returns
    -------
    SamplePlan
        From the Fisher information, whose bound the default fit reaches in large samples.
    """
    mixture, wanted = _check_mixture(mixture), _check_precision(precision)
    level = check_probability("level", level)
    quantile = NormalDist().inv_cdf((1 + level) / 2)
    unit_margins = {name: quantile * errors for name, errors in unit_errors(mixture).items()}
    if not np.isfinite(unit_margins["mean"]).all():
        raise InputError(
            "Some components are so alike that no sample could tell them apart. Merge them."
        )
    needs = {
        f"the {name} of component {component}": min(np.max(margin) / wanted[name], 1e100) ** 2
        for name in wanted
        for component, margin in enumerate(unit_margins[name])
    }
    # Below a few points a column, a component cannot be fitted at all.
    needs["the smallest component"] = 5 * (mixture.n_features + 1) / mixture.weights.min()
    limiting = max(needs, key=needs.__getitem__)
    if needs[limiting] > _ABSURD:
        raise InputError(f"That precision for {limiting} needs over {_ABSURD:g} observations.")
    n_samples = math.ceil(needs[limiting])
    margins = {name: margin / math.sqrt(n_samples) for name, margin in unit_margins.items()}
    regime, cost = name_regime(mixture)
    doubts = _doubts(mixture, margins["weight"], n_samples)
    status = "approximate" if doubts else "planned"
    return SamplePlan(n_samples, level, margins, limiting, regime, status, (cost, *doubts))


def _doubts(mixture: Mixture, weight_margins: Floats, n_samples: int) -> list[str]:
    """Return a note if the sample is too small for the bound, which needs weights clear of 0."""
    shortfall = np.max(2 * weight_margins / mixture.weights) ** 2
    if shortfall <= 1:
        return []
    return [
        "At this size a weight is uncertain by more than half of itself, so real errors may be "
        f"larger. The bound becomes dependable near {math.ceil(n_samples * shortfall):,}."
    ]


def _check_mixture(value: Any) -> Mixture:
    mixture = as_mixture("mixture", value)
    k, d = mixture.means.shape
    if (count := k * (d + 1) * (d + 2) // 2) > MAX_PLANNED_PARAMETERS:
        raise InputError(
            f"The mixture has {count:,} parameters, above the limit of {MAX_PLANNED_PARAMETERS:,}. "
            "Plan for some of its columns, with .marginal(columns): that errs on the safe side."
        )
    if not mixture.weights.all():
        raise InputError(f"Component {mixture.weights.argmin()} has no weight, so is never seen.")
    return mixture


def _check_precision(precision: float | Mapping[str, float]) -> dict[str, float]:
    if not isinstance(precision, Mapping):
        return dict.fromkeys(_PARAMETERS, check_positive("precision", precision))
    if not precision:
        raise InputError("precision must name at least one of 'weight', 'mean' and 'sd'.")
    return {
        check_choice("A key of precision", name, _PARAMETERS): check_positive(
            f"precision[{name!r}]", margin
        )
        for name, margin in precision.items()
    }
