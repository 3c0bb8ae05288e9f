"""Fitted Gaussian or Student t components, in the user's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.families.family import Request
from unmix.families.gaussian.model import IDENTITY, VARYING, Structure, code_of
from unmix.families.gaussian.modes import find_modes
from unmix.families.measured import MeasuredModel, reported_order
from unmix.families.quantities import CORRELATION, KNOWN_SPREAD, LOCATION, SPREAD, Quantity
from unmix.mixing.fitted import Mixing
from unmix.mixtures.density import Density
from unmix.mixtures.mixture import Mixture
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.student import LocationScale, squared_reach

_REACH = 8.0  # in sds past the means, beyond which a crossing is of no use


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedGaussians(MeasuredModel):
    means: Floats
    covariances: Floats  # with Student t tails, the scale matrices

    by_component = ("means", "covariances")
    shown = ("weights", "means", "covariances", "mixture")

    @classmethod
    def of(cls, mixture: Mixture) -> Self:
        model = cls(
            mixing=Mixing(mixture.weights), means=mixture.means, covariances=mixture.covariances
        )
        vars(model)["mixture"] = mixture
        return model

    @cached_property
    def mixture(self) -> Mixture:
        return Mixture(self.weights, self.means, self.covariances)

    @cached_property
    def density(self) -> Density:
        """The compiled scorer, which takes the weights as constant."""
        mixing, degrees = self.mixing, self.degrees_of_freedom
        background = mixing.background_log_density
        return Density(mixing.shares, self.means, self.covariances, degrees, background)

    def order(self) -> Ints:
        return reported_order(self.means, self.covariances)

    def log_densities(self, rows: Observations) -> Floats:
        alone = (self.density.alone(j, self.degrees_of_freedom) for j in range(self.n_components))
        return np.column_stack([own.log_density(rows.values) for own in alone])

    def log_density(self, rows: Observations) -> Floats:
        return (
            super().log_density(rows)
            if rows.have_own_weights
            else self.density.log_density(rows.values)
        )

    def memberships(self, rows: Observations) -> Floats:
        return (
            super().memberships(rows)
            if rows.have_own_weights
            else self.density.memberships(rows.values)
        )

    def labels(self, rows: Observations) -> Ints:
        return super().labels(rows) if rows.have_own_weights else self.density.labels(rows.values)

    def nearest(self, rows: Observations) -> Floats:
        return self.density.nearest(rows.values)

    def are_beyond(self, rows: Observations, sds: float) -> Bools:
        beyond, d = np.zeros(len(rows), dtype=bool), self.means.shape[1]
        doubtful = self._uncleared(rows, sds**2 if rows.has_gaps else squared_reach(sds, d))
        if doubtful.size:
            values = rows.values[doubtful]
            counts, kinds = np.unique((~np.isnan(values)).sum(axis=1), return_inverse=True)
            reaches = np.array([squared_reach(sds, max(count, 1)) for count in counts.tolist()])
            beyond[doubtful] = self.density.nearest(values) > reaches[kinds]
        return beyond

    def _uncleared(self, rows: Observations, reach: float) -> Ints:
        """Return the rows that no quick test shows to be within reach of a component."""
        values, density = rows.values, self.density
        if values.shape[1] == 1 and rows.is_ranked:
            means, radii = self.means[:, 0], math.sqrt(reach) * self.sds[:, 0]
            if rows.ranked.lie_within(means - radii, means + radii):
                return np.empty(0, np.int64)
        if not rows.has_gaps:
            # The reach is long, so one component often clears nearly every row, for less work.
            main = density.alone(int(self.weights.argmax()))
            clears_most = np.mean(main.nearest(rows.handful(200).values) > reach) <= 0.1
            return np.flatnonzero((main if clears_most else density).nearest(values) > reach)
        # However its gaps are filled, a row is no nearer than before, so most are cleared in bulk.
        left = np.arange(len(values))
        for mean in self.means:
            own = values[left]
            left = left[density.nearest(np.where(np.isnan(own), mean, own)) > reach]
        return left

    def positions(self, rows: Observations) -> Floats:
        main = self.weights.argmax()
        return np.nan_to_num((rows.values - self.means[main]) / self.sds[main])

    def refitted(self, rows: Observations, responsibilities: Floats, steps: Floats) -> Self:
        k, d = self.means.shape
        is_diagonal = np.count_nonzero(self.covariances) == k * d
        means, covariances = np.empty((k, d)), np.empty((k, d, d))
        for j, own in enumerate(responsibilities.T):
            members = own > 1e-6 * own.max()
            values, shares = rows.values[members], own[members] / own.sum()
            if rows.has_gaps:
                values = np.where(np.isnan(values), self.means[j], values)
            means[j] = shares @ values / shares.sum()
            centred = values - means[j]
            variances = np.diag(shares @ centred**2)
            scatter = variances if is_diagonal else (centred.T * shares) @ centred
            # Few rows give a singular scatter, from which every other row would seem far.
            caution = min(1.0, (d / own.sum()) ** 2 + 1e-9)
            covariances[j] = (1 - caution) * scatter + caution * variances
        return replace(self, means=means, covariances=covariances + np.diag((steps / 2) ** 2))

    @property
    def coefficients_each(self) -> int:
        k, d = self.means.shape
        return 1 if np.count_nonzero(self.covariances) == k * d else d

    def draw(
        self, n_rows: int, rows: Observations | None, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        if self.mixing.gate is not None:
            return super().draw(n_rows, rows, rng)
        values, labels = self.mixture.sample(n_rows, rng, return_labels=True)
        return self._with_tails(values.reshape(n_rows, self.means.shape[1]), labels, rng), labels

    def draw_from(
        self, labels: Ints, rows: Observations | None, rng: np.random.Generator
    ) -> Floats:
        noise = rng.standard_normal((len(labels), self.means.shape[1], 1))
        values = self.means[labels] + (np.linalg.cholesky(self.covariances)[labels] @ noise)[..., 0]
        return self._with_tails(values, labels, rng)

    def _with_tails(self, normal: Floats, labels: Ints, rng: np.random.Generator) -> Floats:
        if (degrees := self.degrees_of_freedom) == math.inf:
            return normal
        shrinkage = np.sqrt(rng.chisquare(degrees, len(labels)) / degrees)
        return self.means[labels] + (normal - self.means[labels]) / shrinkage[:, None]

    def impute(self, values: Floats) -> Floats:
        return self.density.impute(values)

    def in_column(self, column: int = 0) -> LocationScale:
        return LocationScale(self.means[:, column], self.sds[:, column], self.degrees_of_freedom)

    def of_draws(self, draws: Mapping[str, Floats]) -> LocationScale:
        return LocationScale(draws["mean"], draws["sd"], draws.get("degrees_of_freedom", math.inf))

    def rising_stretch(
        self, lower: Mapping[str, Floats], upper: Mapping[str, Floats]
    ) -> tuple[Floats, Floats]:
        if self.degrees_of_freedom < math.inf:
            return super().rising_stretch(lower, upper)
        low, high = lower["mean"] - _REACH * lower["sd"], upper["mean"] + _REACH * upper["sd"]
        bend = lower["sd"] ** -2.0 - upper["sd"] ** -2.0
        with np.errstate(divide="ignore", invalid="ignore"):
            turn = lower["mean"] - (upper["mean"] - lower["mean"]) / upper["sd"] ** 2 / bend
        low = np.where(bend > 0, np.fmax(low, turn), low)
        return low, np.where(bend < 0, np.fmin(high, turn), high)

    def modes(self) -> Floats:
        return find_modes(self.density)

    def quantities(self, labels: tuple[str, ...], request: Request) -> list[Quantity]:
        sds, d = self.sds, self.means.shape[1]
        suffixes = [f"[{label}]" for label in labels] if d > 1 else [""]
        own = [Quantity("mean" + s, LOCATION, self.means[:, a]) for a, s in enumerate(suffixes)]
        own += [Quantity("sd" + s, SPREAD, sds[:, a]) for a, s in enumerate(suffixes)]
        if self._structure(request).orientation != IDENTITY:
            correlations = self.covariances / sds[:, :, None] / sds[:, None, :]
            own += [
                Quantity(
                    f"correlation[{labels[a]}, {labels[b]}]", CORRELATION, correlations[:, a, b]
                )
                for a, b in zip(*np.triu_indices(d, 1), strict=True)
            ]
        return own

    def spread_evidence(self, counts: Floats, request: Any) -> tuple[Floats, Floats]:
        k, spent = len(counts), np.ones(len(counts))
        if VARYING not in self._structure(request):
            counts, spent = np.full(k, counts.sum()), k * spent
        if request.fixed:
            counts = np.where(np.isnan(request.fixed["covariances"][:, 0, 0]), counts, KNOWN_SPREAD)
        return counts, spent

    def _structure(self, request: Request) -> Structure:
        return Structure.from_code(code_of(request.family.variants[0], self.means.shape[1]))
