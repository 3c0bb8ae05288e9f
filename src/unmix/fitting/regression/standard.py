"""Translate between the user's rows and laws, and the engine's standard units."""

import math
from dataclasses import dataclass, replace

import numpy as np

from unmix.data.cases import Cases
from unmix.data.scale import Scale, glimpse
from unmix.families.protocol import Chunk
from unmix.families.regression.laws import Laws
from unmix.families.regression.model import VARIANCE, WEIGHT, Regressions, line_length
from unmix.families.regression.rows import Responses
from unmix.families.rule import FIRST_BACKGROUND
from unmix.fitting.regression.grain import Grain
from unmix.fitting.regression.request import LawRequest
from unmix.fitting.tails import FIRST_TAIL
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.packs import LANES, to_packs

_LEAST_SD = 1e-10  # in standard units; below it, a law counts as exact


@dataclass(frozen=True)
class Standard:
    """The standard units of some rows. Other rows like them can be packed in it too.

    `centre` and `spread` run over the predictors, the response, and the gate's covariates.
    """

    centre: Floats
    spread: Floats
    n_predictors: int
    moments: Floats  # the mean products of (predictors, 1)
    grain: Grain
    background: float  # the log-density of a uniform response

    @classmethod
    def of(cls, cases: Cases, request: LawRequest) -> "Standard":
        p = cases.x.shape[1]
        measures = [measure_columns(part) for part in (cases.x, cases.y[:, None], cases.z)]
        centre, spread = np.hstack(measures)
        if request.pins_intercept:  # moving the origin would tie the intercept to the slopes
            spread[: p + 1], centre[: p + 1] = np.hypot(spread, centre)[: p + 1], 0.0
        seen = cases.take(glimpse(len(cases.y), 2048 + 4 * p))
        design = np.column_stack([(seen.x - centre[:p]) / spread[:p], np.ones(len(seen.y))])
        moments = (design.T * seen.frequencies) @ design / seen.total_weight
        # A column that varies only outside the glimpse still tells laws apart.
        moments += np.eye(p + 1) * (len(seen.y) < len(cases.y)) / len(cases.y)
        background = -math.log(np.ptp(cases.y) / spread[p] or 1.0)
        return cls(centre, spread, p, moments, Grain.of(cases), background)

    @property
    def floor(self) -> float:
        """The least variance: that of half the rounding step, or what float64 can resolve."""
        centre, spread = self.centre[self.n_predictors], self.spread[self.n_predictors]
        return (
            float(max(self.grain.step / 2, 1e-14 * abs(centre), _LEAST_SD * spread) / spread) ** 2
        )

    def pack(self, cases: Cases) -> Chunk:
        """Lay rows out for the kernels."""
        x = to_packs(np.column_stack([cases.x, cases.y, cases.z]))
        x -= self.centre[:, None]
        x *= 1 / self.spread[:, None]
        x[-1, :, len(cases.y) % LANES or LANES :] = 0.0
        return Chunk(Responses(x), to_packs(cases.frequencies))

    def pack_some(self, cases: Cases, rows: Ints | slice, weights: Floats | None) -> Chunk:
        return self.pack(replace(cases.take(rows), weights=weights))

    def design(self, x: Floats) -> Floats:
        """Predictors in standard units, and a last column of ones."""
        p = self.n_predictors
        return np.column_stack([(x - self.centre[:p]) / self.spread[:p], np.ones(len(x))])

    def loglik_shift(self, total_weight: float) -> float:
        """What to add to a log-likelihood in standard units."""
        return -total_weight * math.log(self.spread[self.n_predictors])

    def model(self, k: int, request: LawRequest) -> Regressions:
        p, g = self.n_predictors, len(self.centre) - self.n_predictors - 1
        fixed = np.full((k, 1, line_length(p, g)), np.nan)
        fixed[:, 0, [*request.unused, *(p + 1 + each for each in request.unused_in_gate)]] = 0.0
        if (held := request.held) is not None:
            slopes = held.coef * (self.spread[:p] / self.spread[p])
            fixed[:, 0, :p] = np.where(np.isnan(slopes), fixed[:, 0, :p], slopes)
            fixed[:, 0, p] = held.intercept / self.spread[p]
            fixed[:, 0, VARIANCE] = (held.sigma / self.spread[p]) ** 2
            fixed[:, 0, WEIGHT] = held.weights
        if not request.intercept:
            fixed[:, 0, p] = 0.0
        size = int(np.isnan(fixed[:, 0, : p + 1]).sum(axis=1).min())
        shared = request.noise == "shared"
        tail = FIRST_TAIL if request.outliers == "heavy" else math.inf
        background = self.background if request.outliers == "background" else -math.inf
        limits = size + 1.5, self.grain.few_rows(size), self.floor, self.grain.has_ties
        return Regressions(k, p, g, *limits, shared, self.moments, fixed, tail, background)

    def to_theta(self, model: Regressions, laws: Laws) -> Floats:
        """Laws without a gate suit a model with one. Places past the last law are left empty."""
        p, theta = self.n_predictors, np.zeros(model.theta_shape)
        lines = theta[: len(laws.weights), 0]
        lines[:, :p] = laws.coef * (self.spread[:p] / self.spread[p])
        at_centre = laws.intercept + laws.coef @ self.centre[:p]
        lines[:, p] = (at_centre - self.centre[p]) / self.spread[p]
        if model.n_gates:
            slopes = laws.gate_coef if laws.gate_coef.size else np.zeros((1, model.n_gates))
            lines[:, p + 1 : VARIANCE - 1] = slopes * self.spread[p + 1 :]
            lines[:, VARIANCE - 1] = laws.gate_intercept + slopes @ self.centre[p + 1 :]
        lines[:, VARIANCE] = (laws.sigma / self.spread[p]) ** 2
        background = laws.background_weight or FIRST_BACKGROUND
        lines[:, WEIGHT] = laws.weights * (1 - background * (model.background > -math.inf))
        return theta

    def to_laws(self, model: Regressions, theta: Floats) -> Laws:
        """In the user's units, with the components in theta's order."""
        p, lines, unit = self.n_predictors, theta[:, 0], self.spread[self.n_predictors]
        coef, total = lines[:, :p] * (unit / self.spread[:p]), lines[:, WEIGHT].sum()
        gate = lines[:, p + 1 : p + 1 + model.n_gates] / self.spread[p + 1 :]
        odds = lines[:, VARIANCE - 1] if model.n_gates else np.log(lines[:, WEIGHT])
        return Laws(
            weights=lines[:, WEIGHT] / total,
            coef=coef,
            intercept=self.centre[p] + unit * lines[:, p] - coef @ self.centre[:p],
            sigma=unit * np.sqrt(lines[:, VARIANCE]),
            gate_coef=gate,
            gate_intercept=odds - gate @ self.centre[p + 1 :],
            tail=model.tail,
            background_weight=float(1 - total) if model.background > -math.inf else 0.0,
            background_log_density=model.background - math.log(unit),
        )


def varying_columns(values: Floats) -> Bools:
    varies = (values[:64] != values[0]).any(axis=0)
    varies[~varies] = (values[:, ~varies] != values[0, ~varies]).any(axis=0)
    return varies


def measure_columns(values: Floats) -> Floats:
    """Each column's centre and spread. Setting rows aside may have left a column constant."""
    measures = np.array([values[0], np.ones(values.shape[1])])
    if (varies := varying_columns(values)).any():
        scale = Scale.of(values if varies.all() else values[:, varies])
        measures[:, varies] = scale.centre, scale.spread
    return measures
