"""Fitted linear laws, in the user's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from unmix.data.observations import Observations, Recording
from unmix.data.scale import evenly_spaced, measure_columns
from unmix.data.ties import Levels
from unmix.errors import InputError
from unmix.families.fitted import FittedModel, Sketch, in_pieces, stand_in_count
from unmix.families.quantities import KNOWN_SPREAD, LOCATION, SPREAD, Quantity
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.least_squares import weighted_least_squares
from unmix.numerics.quantiles import mixture_quantiles
from unmix.numerics.student import LocationScale, log_normaliser

MOST_SKETCHED = 200  # columns, whose covariances a fit keeps
_HANDFUL = 5  # distinct responses
_IN_LINE_SDS = 4.0
_PREDICTOR_SDS = 50.0  # what a predictor's spread counts for, so that only a tight blob is a group


class Leverage(NamedTuple):
    """How far out among the fitted rows' predictors a row lies, where any law is less certain."""

    columns: Ints  # the predictors that count
    centre: Floats
    whitener: Floats  # of (those less the centre, 1), over the root of n; or its diagonal alone

    def of(self, x: Floats) -> Floats:
        """Return the variance of one law's fit to all the rows, at these, in its noise's."""
        design = np.column_stack([x[:, self.columns] - self.centre, np.ones(len(x))])
        white = design * self.whitener if self.whitener.ndim == 1 else design @ self.whitener.T
        return np.einsum("na,na->n", white, white)


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedLaws(FittedModel):
    coef: Floats  # (k, p)
    intercept: Floats  # (k,)
    sigma: Floats  # (k,); with Student t noise, its scale
    leverage: Leverage | None = None

    by_component: ClassVar[tuple[str, ...]] = ("coef", "intercept", "sigma")
    shown = ("weights", "coef", "intercept", "sigma")

    @property
    def noise_parameters(self) -> dict[str, Floats]:
        return {"sigma": self.sigma}

    def order(self) -> Ints:
        """Return the order of falling weight."""
        return np.argsort(-self.weights, kind="stable")

    def on_predictors(self, columns: Ints) -> Self:
        """Return the same laws, for rows that have only these predictors."""
        return replace(self, coef=self.coef[:, columns], leverage=None)

    def among_predictors(self, columns: Ints, count: int) -> Self:
        """Undo `on_predictors`, for rows that have `count` predictors in all."""
        coef, leverage = np.zeros((self.n_components, count)), self.leverage
        coef[:, columns] = self.coef
        if leverage is not None:
            leverage = leverage._replace(columns=columns[leverage.columns])
        return replace(self, coef=coef, leverage=leverage)

    def predictions(self, x: Floats) -> Floats:
        """Return each law's linear predictor, of shape (n, k)."""
        return (self.coef @ x.T + self.intercept[:, None]).T

    def priors(self, rows: Observations) -> Floats:
        """Return each law's probability before the response is known, of shape (n, k)."""
        return np.exp(self.mixing.log_weights(rows.covariates, len(rows)))

    def shares(self, rows: Observations) -> Floats:
        """Return each law's probability in a forecast of each row's response, of shape (n, k)."""
        return self.priors(rows)

    def means(self, rows: Observations) -> Floats:
        """Return each law's mean in that forecast, of shape (n, k)."""
        return self.predictions(rows.x)

    def quantile(self, rows: Observations, probability: float) -> Floats:
        """Return that quantile of each row's response, among the laws."""
        shares, means = np.full(len(rows), probability), self.predictions(rows.x)
        return mixture_quantiles(
            shares, self.priors(rows), means, self.sigma, self.degrees_of_freedom
        )

    def normal_residuals(self, rows: Observations, rng: np.random.Generator) -> Floats:
        """Return each row's residual from each law, (n, k): standard normal under that law."""
        from scipy.special import ndtri

        noise = LocationScale(self.predictions(rows.x), self.sigma, self.degrees_of_freedom)
        below, above = noise.cdf(rows.values), noise.sf(rows.values)
        return np.where(below < above, 1, -1) * ndtri(np.minimum(below, above).clip(1e-300))

    def _distances(self, rows: Observations) -> Floats:
        scaled = self.predictions(rows.x)
        scaled -= rows.values
        scaled *= 1 / self.sigma
        return np.square(scaled.clip(-1e150, 1e150, out=scaled), out=scaled)

    def log_densities(self, rows: Observations) -> Floats:
        scores, degrees = self._distances(rows), self.degrees_of_freedom
        if degrees < math.inf:
            scores = (degrees + 1) * np.log1p(scores / degrees)
        scores *= -0.5
        scores += log_normaliser(1, degrees) - np.log(self.sigma)
        return scores

    def nearest(self, rows: Observations) -> Floats:
        return in_pieces(rows, lambda piece: self._distances(piece).min(axis=1))

    def are_beyond(self, rows: Observations, sds: float) -> Bools:
        """Far out among the predictors a law is itself uncertain, and that is allowed for."""
        beyond = self.nearest(rows) > sds**2
        if self.leverage is not None and beyond.any():
            far = rows.take(beyond)
            widening = 1 + self.leverage.of(far.x)[:, None] / self.weights
            beyond[beyond] = (self._distances(far) / widening).min(axis=1) > sds**2
        return beyond

    def positions(self, rows: Observations) -> Floats:
        """Return predictors and residual. Rows that follow a law of their own share a position."""
        main = self.weights.argmax()
        residuals = (rows.y - self.predictions(rows.x)[:, main]) / self.sigma[main]
        design, kept = self._design(rows), np.arange(len(rows))
        for share in (0.9, 0.75, 0.6, 0.6):
            errors = np.abs(residuals - design @ np.linalg.lstsq(design[kept], residuals[kept])[0])
            kept = np.flatnonzero(errors <= np.quantile(errors, share))
        positions = np.column_stack([_PREDICTOR_SDS * design[:, :-1], residuals])
        in_line = errors < _IN_LINE_SDS
        if in_line.sum() >= max(design.shape[1] + 2, 0.6 * len(rows)):
            positions[in_line] = positions[in_line.argmax()]
        return positions

    def _design(self, rows: Observations) -> Floats:
        """Return the predictors that count, in the fitted rows' sds, and a last column of ones."""
        assert self.leverage is not None
        columns, centre, whitener = self.leverage
        is_diagonal = whitener.ndim == 1
        sds = 1 / whitener if is_diagonal else np.linalg.norm(np.linalg.inv(whitener), axis=1)
        return np.column_stack(
            [(rows.x[:, columns] - centre) * sds[-1] / sds[:-1], np.ones(len(rows))]
        )

    def refitted(self, rows: Observations, responsibilities: Floats, steps: Floats) -> Self:
        used = np.flatnonzero(self.coef.any(axis=0))
        centre, spread = measure_columns(rows.x[:, used])
        design = np.column_stack([(rows.x[:, used] - centre) / spread, np.ones(len(rows))])
        residuals, size = rows.values - self.predictions(rows.x), len(used) + 1
        coef, intercept, sigma = self.coef.copy(), self.intercept.copy(), self.sigma.copy()
        for j in np.flatnonzero(responsibilities.sum(axis=0) > 2 * size):
            weights = responsibilities[:, j]
            step = weighted_least_squares(design, residuals[:, j], weights)
            squares = weights @ (residuals[:, j] - design @ step) ** 2
            sigma[j] = max(math.sqrt(squares / (weights.sum() - size)), min(sigma[j], steps[0] / 2))
            coef[j, used] += step[:-1] / spread
            intercept[j] += step[-1] - step[:-1] / spread @ centre
        return replace(self, coef=coef, intercept=intercept, sigma=sigma)

    @property
    def coefficients_each(self) -> int:
        return int(np.count_nonzero(self.coef, axis=1).max()) + 1

    def draw_from(
        self, labels: Ints, rows: Observations | None, rng: np.random.Generator
    ) -> Floats:
        assert rows is not None
        n, degrees = len(labels), self.degrees_of_freedom
        noise = rng.standard_normal(n) if degrees == math.inf else rng.standard_t(degrees, n)
        means = self.predictions(rows.x)[np.arange(n), labels]
        return (means + self.sigma[labels] * noise)[:, None]

    def quantities(self, labels: tuple[str, ...], request: Any) -> list[Quantity]:
        is_used = self._are_estimated(request)
        return [
            Quantity("intercept", LOCATION, self.intercept, request.family.intercept),
            *(
                Quantity(f"coef[{label}]", LOCATION, self.coef[:, a], is_used[:, a])
                for a, label in enumerate(labels)
            ),
            Quantity("sigma", SPREAD, self.sigma),
        ]

    def spread_evidence(self, counts: Floats, request: Any) -> tuple[Floats, Floats]:
        k = len(counts)
        spent = self._are_estimated(request).sum(axis=1) + float(request.family.intercept)
        if request.family.variants == ("shared",):
            counts, spent = np.full(k, counts.sum()), np.full(k, spent.sum())
        if request.fixed:
            counts = np.where(np.isnan(request.fixed["sigma"]), counts, KNOWN_SPREAD)
        return counts, spent

    def _are_estimated(self, request: Any) -> Bools:
        return (self.coef != 0) | (not request.family.is_sparse)

    def sketch(self, data: Observations) -> Sketch:
        seen = data.take(evenly_spaced(len(data), 20_000))
        columns = seen.x if seen.covariates is None else np.hstack([seen.x, seen.covariates])
        if columns.shape[1] > MOST_SKETCHED:
            return {}
        shares = seen.frequencies / seen.total_weight
        mean = shares @ columns
        root = np.linalg.qr((columns - mean) * np.sqrt(shares)[:, None], mode="r")
        return {"mean": mean, "root": np.asarray(root)}

    def stand_ins(
        self, sketch: Mapping[str, Floats], n_samples: float, recording: Recording
    ) -> Observations:
        if not sketch:
            raise InputError(
                "This fit was saved without its data, and has too many predictors to simulate "
                "them. Call intervals() before saving, and the file keeps them."
            )
        rng, root = np.random.default_rng(0), sketch["root"]
        n = stand_in_count(n_samples, len(root) + 1)
        columns = sketch["mean"] + rng.standard_normal((n, len(root))) @ root
        x, z = np.split(columns, [self.coef.shape[1]], axis=1)
        rows = Observations(np.zeros((n, 1)), np.full(n, n_samples / n), x, z if z.size else None)
        return replace(rows, values=self.simulate(n, rows, rng))

    def remarks(self, data: Observations) -> list[str]:
        seen = data.take(evenly_spaced(len(data)))
        remarks = []
        if len(Levels.of(seen.y, None, seen.scale.step[0])) <= _HANDFUL < len(seen) / 4:
            remarks.append(
                "The response takes a handful of values, and is unsuited to a linear law."
            )
        return remarks + self.background_remarks()

    def background_remarks(self) -> list[str]:
        share = f"A uniform background holds {self.mixing.background_weight:.2%} of the rows."
        return [share] if self.mixing.has_background else []
