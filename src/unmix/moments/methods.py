"""The methods by name, with the options that each takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.advice import spell
from unmix.data.arguments import check_choice, check_count
from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.limits import MAX_MOMENT_COMPONENTS, MAX_NEARBY_COLUMNS
from unmix.moments import clustering, misfit, pearson, projection, single
from unmix.moments.binned import midpoints
from unmix.moments.estimate import Estimate
from unmix.moments.power_sums import power_sums
from unmix.moments.standardised import standardise_sums
from unmix.moments.tails import peel_tails
from unmix.moments.univariate import Variance, check_variance, orders, solve_moments
from unmix.numerics.arrays import Floats
from unmix.numerics.blas import one_blas_thread

METHODS = ("pearson", "moments", "projection", "tails", "clustering")

_FORMS = {"projection": projection.FORMS, "clustering": clustering.FORMS}


@dataclass(frozen=True)
class Method:
    """A method with its options settled, which can be run again on resampled data."""

    name: str
    n_components: int
    variance: Variance = None
    form: str = ""

    @one_blas_thread()
    def estimate(self, data: Observations, rng: np.random.Generator) -> Estimate:
        """Estimate from complete rows, or from bins."""
        if data.bins is None or data.weights is None:
            return self._from_points(data.values, data.weights, data.recording.resolution, rng)
        ends = data.intervals()
        values, counts, width, notes = midpoints(ends[:, 0], ends[:, 1], data.weights)
        return self._from_points(values[:, None], counts, width, rng).noting(*notes)

    def checked(self, data: Observations, rng: np.random.Generator) -> Estimate:
        """Estimate, and say so if the result plainly does not describe the data."""
        return misfit.check_fit(self.estimate(data, rng), data, rng)

    def n_parameters(self, n_columns: int) -> int:
        k, d = self.n_components, n_columns
        spreads = k * d * (d + 1) // 2 if self.variance is None else int(self.variance == "shared")
        return k - 1 + k * d + spreads

    def _from_points(
        self, points: Floats, weights: Floats | None, step: float, rng: np.random.Generator
    ) -> Estimate:
        k, values = self.n_components, points[:, 0]
        if self.name == "projection" and points.shape[1] == 1:  # the column is its only projection
            along = Method("pearson" if self.form == "nearby" else "moments", k)
            return along._from_points(points, weights, step, rng)
        if self.name == "projection":
            return projection.project(points, weights, k, rng, self.form)
        if self.name == "clustering":
            return clustering.cluster(points, weights, k, rng, self.form)
        order = orders(k, self.variance)[1] if self.name == "moments" else single.ORDER
        target = standardise_sums(power_sums(values, weights, order), step)
        if self.name == "tails":
            return single.unless_single(peel_tails(values, weights, k), target)
        if self.name == "pearson":
            estimate = pearson.pearson(target)
        else:
            estimate = solve_moments(target, k, self.variance, rng)
        note = f"The moments have Sheppard's correction for steps of {step:g}."
        return estimate.noting(note) if step else estimate


def check_method(
    name: str, n_components: Any, n_columns: int, variance: Any = None, form: Any = None
) -> Method:
    """Return a method, if it can fit that many components and columns with those options."""
    check_choice("method", name, METHODS)
    if n_components is None and name != "pearson":
        raise InputError(
            f"{spell(method=name)} does not choose the number of components. Give one."
        )
    most = None if name == "clustering" else MAX_MOMENT_COMPONENTS
    k = check_count("n_components", 2 if n_components is None else n_components, most=most)
    if name == "pearson" and k != 2:
        raise InputError(
            f"Pearson's method fits 2 components, not {k}. Use {spell(method='moments')} instead."
        )
    if n_columns > 1 and name not in _FORMS:
        raise InputError(
            f"{spell(method=name)} fits one column, not {n_columns}. Choose one, or use "
            f"{spell(method='projection')} instead."
        )
    if variance is not None and name != "moments":
        raise InputError(
            f"A shared or known variance needs {spell(method='moments')} and not {name!r}."
        )
    if name not in _FORMS:
        if form is not None:
            raise InputError(f"{spell(method=name)} has only one form.")
        return Method(name, k, check_variance(variance))
    form = check_choice("form", _FORMS[name][0] if form is None else form, _FORMS[name])
    if form == "nearby" and (k != 2 or n_columns > MAX_NEARBY_COLUMNS):
        raise InputError(
            f"{spell(form='nearby')} fits 2 components in at most {MAX_NEARBY_COLUMNS} columns."
        )
    return Method(name, k, form=form)
