"""Fitted laws of any response, in the user's units.

A table of subjects is scored subject by subject. In any other table each row stands alone, except
that a forecast draws on the known responses of its subject's other rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations, Recording
from unmix.data.specification import INTERCEPT, renumbered
from unmix.data.subjects import by_row, totals_by, visit_counts
from unmix.errors import InputError
from unmix.families.fitted import Sketch
from unmix.families.quantities import (
    CORRELATION,
    KNOWN_SPREAD,
    POSITIVE,
    REAL,
    SPREAD,
    Quantity,
)
from unmix.families.regression.fitted import FittedLaws
from unmix.families.regression.general import compiled
from unmix.families.regression.general.random_effects import Posterior, condition, effect_terms
from unmix.families.regression.general.reading import (
    are_impossible,
    linearised,
    response_columns,
    trials_of,
)
from unmix.families.regression.general.remarks import remarks_on
from unmix.families.regression.general.response import IDENTITY, LOGIT, Response
from unmix.families.regression.general.responses import RESPONSES
from unmix.mixing.fitted import Mixing, log_total
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.quantiles import quantiles_among
from unmix.numerics.special import LOG_ROOT_TWO_PI


@dataclass(frozen=True, kw_only=True, eq=False)
class GeneralLaws(FittedLaws):
    """`sigma` is the scale of the noise under the identity link, and otherwise NaN."""

    family: str
    shapes: Floats  # (k, s)
    random: tuple[int, ...] = ()  # the columns that have random effects
    random_covariance: Floats  # (q, q)

    by_component = (*FittedLaws.by_component, "shapes")

    @classmethod
    def of(cls, family: str, shapes: Floats, **fields: Any) -> Self:
        is_linear = RESPONSES[family].link == IDENTITY
        sigma = shapes[:, 0] if is_linear else np.full(len(shapes), np.nan)
        return cls(family=family, shapes=shapes, sigma=sigma, **fields)

    @classmethod
    def from_arrays(
        cls, family: str, random: tuple[int, ...], mixing: Mixing, arrays: Mapping[str, Floats]
    ) -> Self:
        """Undo `arrays`."""
        shapes = [arrays[f"noise_{own.name}"] for own in RESPONSES[family].shapes]
        covariance = arrays["random_covariance"][0] if random else np.empty(0)
        return cls.of(
            family,
            np.reshape(shapes, (-1, len(mixing.weights))).T,
            mixing=mixing,
            coef=arrays["coef"],
            intercept=arrays["intercept"],
            random=random,
            random_covariance=covariance.reshape(len(random), len(random)),
        )

    def arrays(self) -> dict[str, Floats]:
        arrays = {"coef": self.coef, "intercept": self.intercept}
        arrays |= {f"noise_{name}": own for name, own in self.noise_parameters.items()}
        if self.random:
            arrays["random_covariance"] = np.array([self.random_covariance] * self.n_components)
        return arrays

    @property
    def response(self) -> Response:
        return RESPONSES[self.family]

    @property
    def noise_parameters(self) -> dict[str, Floats]:
        names = [own.name for own in self.response.shapes]
        return dict(zip(names, self.shapes.T, strict=True))

    def on_predictors(self, columns: Ints) -> Self:
        random = renumbered(self.random, columns)
        return replace(super().on_predictors(columns), random=random)

    def linear_predictors(self, rows: Observations) -> Floats:
        eta = self.predictions(rows.x)
        return eta if rows.offsets is None else eta + rows.offsets[:, None]

    def log_densities(self, rows: Observations) -> Floats:
        visits = by_row(rows)
        owners: Any = np.arange(len(rows)) if rows.spans is None else visits.subjects
        if self.random:
            return self._condition(visits, owners, len(rows)).log_densities
        scores = self._row_scores(visits, self.linear_predictors(visits))
        return scores if rows.spans is None else totals_by(owners, len(rows), scores)

    def _row_scores(self, rows: Observations, eta: Floats) -> Floats:
        y, extra = response_columns(self.response, rows)
        scores = compiled.log_densities(self.response, y, eta, extra, self.shapes)
        if self.response.link != IDENTITY:
            scores[are_impossible(self.response, rows)] = -np.inf
        scores[np.isnan(y + eta[:, 0] + extra)] = np.nan
        return scores

    def _condition(self, rows: Observations, owners: Ints, count: int) -> Posterior:
        residuals = rows.values - self.linear_predictors(rows)
        terms = effect_terms(rows.x, self.random)
        return condition(residuals, terms, owners, count, self.sigma, self.random_covariance)

    def by_subject(self, rows: Observations) -> tuple[Floats, Posterior | None]:
        """Return each subject's log-densities, (m, k), from those of its rows that are complete."""
        assert rows.subjects is not None
        known, count = rows.take(~rows.are_missing()), rows.subjects.max(initial=-1) + 1
        owners: Any = known.subjects
        if self.random:
            posterior = self._condition(known, owners, count)
            return posterior.log_densities, posterior
        scores = self._row_scores(known, self.linear_predictors(known))
        return totals_by(owners, count, scores), None

    def shares(self, rows: Observations) -> Floats:
        if rows.subjects is None:
            return self.priors(rows)
        joint = self.mixing.log_weights(rows.covariates, len(rows))
        joint = joint + self.by_subject(rows)[0][rows.subjects]
        with np.errstate(invalid="ignore"):
            return np.exp(joint - log_total(joint)[:, None])

    def forecast(self, rows: Observations) -> Any:
        """Return SciPy's distribution of each row's response under each law, of shape (n, k)."""
        eta, shapes = self.linear_predictors(rows), list(self.shapes.T)
        if self.random:
            if rows.subjects is None:
                unknown = self._effect_variances(rows)
            else:
                terms = effect_terms(rows.x, self.random)
                posterior: Any = self.by_subject(rows)[1]
                eta = eta + np.einsum("nka,na->nk", posterior.means[rows.subjects], terms)
                covariances = posterior.covariances[rows.subjects]
                unknown = np.einsum("nkab,na,nb->nk", covariances, terms, terms)
            shapes = [np.sqrt(self.sigma**2 + unknown)]
        return self.response.scipy(self.response.centres(eta), trials_of(rows)[:, None], *shapes)

    def _effect_variances(self, rows: Observations) -> Floats:
        """Return the variance that a new subject's random effects add to each row, (n, 1)."""
        terms = effect_terms(rows.x, self.random)
        return ((terms @ self.random_covariance) * terms).sum(axis=1, keepdims=True)

    def means(self, rows: Observations) -> Floats:
        if self.random and rows.subjects is not None:
            return self.forecast(rows).mean()
        centres = self.response.centres(self.linear_predictors(rows))
        if self.response.link == LOGIT:
            return centres * trials_of(rows)[:, None]
        if not rows.is_exact:
            low, high = (np.reshape(limit, (-1, 1)) for limit in rows.censoring)
            return (
                centres + _beyond(low - centres, self.sigma) - _beyond(centres - high, self.sigma)
            )
        return centres + [self.response.shift(*shapes) for shapes in self.shapes]

    def quantile(self, rows: Observations, probability: float) -> Floats:
        is_discrete = self.response.support.is_discrete
        return quantiles_among(self.forecast(rows), self.shares(rows), probability, is_discrete)

    def normal_residuals(self, rows: Observations, rng: np.random.Generator) -> Floats:
        """A count or a censored value is put at random within its range (Dunn and Smyth, 1996)."""
        from scipy.special import ndtri

        own, ends = self.forecast(replace(rows, subjects=None)), rows.intervals()
        low, high = own.cdf(ends[:, :1] - self.response.support.is_discrete), own.cdf(ends[:, 1:])
        return ndtri((low + rng.random((len(rows), 1)) * (high - low)).clip(1e-15, 1 - 1e-15))

    def _distances(self, rows: Observations) -> Floats:
        """Return each row's deviances, which for Gaussian noise are its squared distances."""
        eta = self.linear_predictors(rows)
        if self.random:
            return (rows.values - eta) ** 2 / (self.sigma**2 + self._effect_variances(rows))
        with np.errstate(invalid="ignore", divide="ignore"):
            best = self.response.linked(*response_columns(self.response, rows), padding=1e-3)
            tops = self._row_scores(rows, np.broadcast_to(np.nan_to_num(best)[:, None], eta.shape))
            scores = self._row_scores(rows, eta)
            return np.where(scores == -np.inf, np.inf, 2 * (tops - scores).clip(0))

    def positions(self, rows: Observations) -> Floats:
        return FittedLaws.positions(self._roughly_linear, linearised(self.response, rows))

    def refitted(self, rows: Observations, responsibilities: Floats, steps: Floats) -> Self:
        is_linear = self.response.link == IDENTITY
        rough = self._roughly_linear.refitted(
            linearised(self.response, rows), responsibilities, steps * is_linear
        )
        shapes, power = self.shapes.copy(), self.response.spread_power
        if power:
            shapes[:, 0] = rough.sigma ** (2 / power)
        return replace(
            self,
            coef=rough.coef,
            intercept=rough.intercept,
            sigma=rough.sigma if is_linear else self.sigma,
            shapes=shapes,
            random_covariance=0 * self.random_covariance,
        )

    @property
    def _roughly_linear(self) -> FittedLaws:
        """Gaussian laws for the response on the link's scale."""
        power = self.response.spread_power
        sigma = self.shapes[:, 0] ** (power / 2) if power else np.ones(self.n_components)
        own = {name: getattr(self, name) for name in ("mixing", "coef", "intercept", "leverage")}
        return FittedLaws(sigma=sigma, **own)

    def draw_from(
        self, labels: Ints, rows: Observations | None, rng: np.random.Generator
    ) -> Floats:
        assert rows is not None
        visits, sizes, q = by_row(rows), visit_counts(rows), len(self.random)
        laws = np.repeat(labels, sizes)
        eta = self.linear_predictors(visits)[np.arange(len(visits)), laws]
        if q:
            effects = rng.multivariate_normal(np.zeros(q), self.random_covariance, len(rows))
            eta += (np.repeat(effects, sizes, axis=0) * effect_terms(visits.x, self.random)).sum(1)
        values, known = np.full(len(eta), np.nan), ~np.isnan(eta + trials_of(visits))
        trials = trials_of(visits)[known].astype(np.int64)
        own = self.response.scipy(
            self.response.centres(eta[known]), trials, *self.shapes[laws[known]].T
        )
        values[known] = own.rvs(known.sum(), random_state=rng)
        return values[:, None]

    def rounded(self, values: Floats, steps: Floats | float, origin: Floats | float) -> Floats:
        return values

    def quantities(self, labels: tuple[str, ...], request: Any) -> list[Quantity]:
        return super().quantities(labels, request)[:-1] + self.noise_quantities(labels)

    def noise_quantities(self, labels: tuple[str, ...]) -> list[Quantity]:
        quantities = []
        for place, shape in enumerate(self.response.shapes):
            kind = POSITIVE if shape.low == 0 else REAL
            kind = SPREAD if self.response.link == IDENTITY and not place else kind
            quantities.append(Quantity(shape.name, kind, self.shapes[:, place]))
        names = ["intercept" if column == INTERCEPT else labels[column] for column in self.random]
        sds, every = np.sqrt(self.random_covariance.diagonal() + 1e-300), np.ones(self.n_components)
        quantities += [
            Quantity(f"random_sd[{name}]", SPREAD, sd * every)
            for name, sd in zip(names, sds, strict=True)
        ]
        correlations = (self.random_covariance / np.outer(sds, sds)).clip(-1 + 1e-12, 1 - 1e-12)
        for a, b in zip(*np.triu_indices(len(names), 1), strict=True):
            name = f"random_correlation[{names[a]}, {names[b]}]"
            quantities.append(Quantity(name, CORRELATION, correlations[a, b] * every))
        return quantities

    def spread_evidence(self, counts: Floats, request: Any) -> tuple[Floats, Floats]:
        if request.family.has_subjects:  # a law is known about as well as the mean of its subjects
            return counts, np.ones(len(counts))
        if self.response.spread_power:
            return super().spread_evidence(counts, request)
        return np.full(len(counts), KNOWN_SPREAD), np.zeros(len(counts))

    def sketch(self, data: Observations) -> Sketch:
        return {}

    def stand_ins(
        self, sketch: Mapping[str, Floats], n_samples: float, recording: Recording
    ) -> Observations:
        raise InputError(
            "This fit was saved without its data. Call intervals() before saving, and the file "
            "keeps them."
        )

    def remarks(self, data: Observations) -> list[str]:
        return remarks_on(self, data) + self.background_remarks()


def _beyond(means: Floats, sds: Floats) -> Floats:
    """Return the means of normal values whose negative part is made zero."""
    from scipy.special import ndtr

    scores = (means / sds).clip(-40.0)
    return sds * (scores * ndtr(scores) + np.exp(-0.5 * scores**2 - LOG_ROOT_TWO_PI))
