"""A Gaussian fit as a subject of inference."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from unmix.data.observations import Observations
from unmix.distributions.mixture import Mixture
from unmix.engine.problem import Problem
from unmix.families.gaussian.model import IDENTITY, VARYING, WITH_MEAN, Gaussians, Structure, split
from unmix.fitting.gaussian.problem import gaussian_problem
from unmix.fitting.gaussian.request import check_structures
from unmix.fitting.gaussian.standard import Standard
from unmix.fitting.problems import build_problem
from unmix.inference.gaussian.chart import GaussianChart
from unmix.inference.gaussian.estimated import Estimated
from unmix.inference.labels import Marks
from unmix.inference.maximum import (
    SAMPLE_ROWS,
    SAMPLE_ROWS_PER_PARAMETER,
    AtMaximum,
    shared_quantities,
)
from unmix.inference.quantities import (
    CORRELATION,
    KNOWN_SPREAD,
    LOCATION,
    SHARE,
    SPREAD,
    Quantities,
    Quantity,
    fisher_correlations,
)
from unmix.inference.subject import Subject
from unmix.numerics.arrays import Floats

if TYPE_CHECKING:
    from unmix.results.gaussian import GaussianFit

_MOST_GROUPS = 3000  # that the values of one column are merged into


def gaussian_subject(fit: "GaussianFit", data: Observations) -> Subject:
    """`data` are the fit's own, or stand in for them."""
    quantities, is_stand_in = gaussian_quantities(fit), data is not fit.data or fit.data_is_sample
    if fit.estimator is not None:
        return Estimated(quantities, fit.estimator, fit.mixture, data, is_stand_in)
    standard = Standard.of(data)
    model = model_of(fit, standard)
    typical = fit.weights @ fit.mixture.sds / standard.scale.spread
    others = [
        (fit.loglik - rival.loglik, theta_of(fit, rival.mixture, standard, model))
        for rival in (fit.alternatives if fit.held is None else ())
    ]
    return AtMaximum(
        quantities,
        model,
        theta_of(fit, fit.mixture, standard, model),
        others,
        fit.status,
        len(data.points),
        min(len(data.points), _MOST_GROUPS if model.n_columns == 1 else 3 * SAMPLE_ROWS),
        fit.n_samples,
        is_stand_in,
        _Reader(model, standard.scale.spread, typical),
        lambda: _lay_out(fit, standard),
    )


@dataclass(frozen=True)
class _Reader:
    model: Gaussians
    units: Floats  # the standard units, in the user's
    typical: Floats  # sds, in standard units

    def chart(self, theta: Floats) -> GaussianChart:
        return GaussianChart(self.model, theta)

    def marks(self, theta: Floats) -> Marks:
        return Marks(theta[:, -1, -1], theta[:, -1, :-1] / self.typical, np.log(_sds(theta)))

    def transform(self, theta: Floats) -> Floats:
        parts = [theta[:, -1, :-1] * self.units, np.log(_sds(theta))]
        is_diagonal = self.model.structure.orientation == IDENTITY
        return np.hstack(parts if is_diagonal else [*parts, fisher_correlations(split(theta)[2])])

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        d, fixed = len(self.units), self.model.fixed
        errors = np.zeros_like(self.transform(theta))
        roots = np.sqrt(np.maximum(counts, 1))[:, None]
        is_free = np.isnan(fixed) if len(fixed) else np.ones(theta.shape, bool)
        if self.model.structure.volume != WITH_MEAN:
            errors[:, :d] = is_free[:, -1, :-1] * _sds(theta) * self.units / roots
        volume, shape, _ = self.model.structure
        sharers = counts.sum() if volume != VARYING else roots**2
        sharers = sharers * (1 if volume == shape == VARYING else d)
        errors[:, d : 2 * d] = is_free[:, 0, :1] / np.sqrt(2 * sharers)
        return errors


def _sds(theta: Floats) -> Floats:
    stored = theta[:, :-1, :-1]
    return np.sqrt(stored[:, 0] if theta.shape[1] == 2 else stored.diagonal(axis1=1, axis2=2))


def model_of(fit: "GaussianFit", standard: Standard) -> Gaussians:
    """The model that was fitted, in these standard units."""
    model = standard.model(fit.n_components, _code(fit), fit.held)
    background = fit.background_log_density + float(np.log(standard.scale.spread).sum())
    return model._replace(tail=float(fit.degrees_of_freedom), background=background)


def theta_of(fit: "GaussianFit", mixture: Mixture, standard: Standard, model: Gaussians) -> Floats:
    theta = standard.to_theta(model, mixture)
    if model.background > -math.inf:
        theta[:, -1, -1] *= 1 - max(fit.background_weight, 1e-12)
    return theta


def _code(fit: "GaussianFit") -> str:
    return check_structures(fit.covariance, fit.mixture.n_features)[0][1]


def _lay_out(fit: "GaussianFit", standard: Standard) -> Problem:
    data = standard.observations
    rng, shape = np.random.default_rng(0), data.points.shape
    if shape[1] == 1:
        return gaussian_problem(standard, fit.n_components, _code(fit), rng)
    size = max(SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER * fit.n_parameters)
    return build_problem(
        standard.pack_own,
        lambda _: fit.density.log_density(data.points),
        data.weights,
        shape,
        size,
        rng,
    )


def gaussian_quantities(fit: "GaussianFit") -> Quantities:
    labels, sds, (k, d) = fit.columns.labels, fit.mixture.sds, fit.means.shape
    structure = Structure.from_code(_code(fit))
    suffixes = [f"[{label}]" for label in labels] if d > 1 else [""]
    own = [Quantity("weight", SHARE, fit.weights)]
    own += [Quantity("mean" + s, LOCATION, fit.means[:, a]) for a, s in enumerate(suffixes)]
    own += [Quantity("sd" + s, SPREAD, sds[:, a]) for a, s in enumerate(suffixes)]
    if structure.orientation != IDENTITY:
        correlations = fit.covariances / sds[:, :, None] / sds[:, None, :]
        own += [
            Quantity(f"correlation[{labels[a]}, {labels[b]}]", CORRELATION, correlations[:, a, b])
            for a, b in zip(*np.triu_indices(d, 1), strict=True)
        ]
    has_background = fit.background_log_density > -math.inf
    shared = shared_quantities(
        fit.background_weight if has_background else None, fit.degrees_of_freedom
    )
    counts, spent = fit.n_samples * fit.density.weights, np.ones(k)
    if VARYING not in structure:
        counts, spent = np.full(k, counts.sum()), k * spent
    if fit.held is not None:
        counts = np.where(np.isnan(fit.held.covariances[:, 0, 0]), counts, KNOWN_SPREAD)
    return Quantities.of(own, shared, counts, spent)
