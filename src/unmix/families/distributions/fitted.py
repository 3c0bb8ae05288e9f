"""A fitted mixture of one distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.arguments import check_count, check_rng
from unmix.data.observations import Observations
from unmix.families.distributions import compiled
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.model import line_slope
from unmix.families.family import Request
from unmix.families.fitted import in_pieces
from unmix.families.measured import MeasuredModel, reported_order, weighted_moments
from unmix.families.quantities import LOCATION, POSITIVE, REAL, SHARE, SPREAD, Quantity
from unmix.limits import MAX_SAMPLE_VALUES
from unmix.mixtures.parameters import as_floats, check_shares
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.storage.plain import unsaved

_HALVINGS = 100
_STEPS_OUT = np.array([0, 0.5, 1, 2, 4, 8])  # in sds
_GRID = np.linspace(0.0005, 0.9995, 2000)  # of each component's quantiles, to look for peaks on


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FittedDistributions(MeasuredModel):
    """It is also what a fit gives as its `mixture`."""

    distribution: Distribution = unsaved()
    parameters: Floats  # (k, q)

    by_component = ("parameters",)
    shown = ("weights", "means", "covariances")
    n_features = 1

    @property
    def mixture(self) -> Self:
        return self

    @cached_property
    def _moments(self) -> Floats:
        return self.distribution.moments_of(self.parameters)

    @property
    def means(self) -> Floats:
        return self._moments[0, :, None]

    @property
    def covariances(self) -> Floats:
        return self._moments[1, :, None, None]

    @property
    def is_discrete(self) -> bool:
        return self.distribution.support.is_discrete

    @property
    def coefficients_each(self) -> int:
        return 1

    def __repr__(self) -> str:
        own = ", ".join(f"{name}={column}" for name, column in self.arrays().items())
        return f"{self.distribution.name} mixture: weights={self.weights}, {own}"

    def logpdf(self, x: ArrayLike) -> Floats:
        """Return the log-density, or for whole numbers the log-probability, at any array."""
        values = as_floats("x", x)
        logs = self.log_density(Observations(values.reshape(-1, 1)))
        return np.where(np.isnan(values), np.nan, logs.reshape(values.shape))[()]

    def pdf(self, x: ArrayLike) -> Floats:
        """Return the density, or for whole numbers the probability, at any array."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        """Return the share of the mixture that lies at or below each value."""
        return np.minimum(self.marginal().cdf(as_floats("x", x)[..., None]) @ self.weights, 1.0)[()]

    def ppf(self, q: ArrayLike) -> Floats:
        """Return the quantiles: the least values at which `cdf` reaches q."""
        shares = check_shares(q)
        own = self.marginal().ppf(shares[..., None])  # the components' bracket the mixture's
        low, high = own.min(axis=-1) - self.is_discrete, own.max(axis=-1)
        for _ in range(_HALVINGS):
            middle = np.ceil((low + high) / 2) if self.is_discrete else (low + high) / 2
            is_reached = self.cdf(middle) >= shares
            low, high = np.where(is_reached, low, middle), np.where(is_reached, middle, high)
        return high[()]

    def sample(self, n_samples: int = 1, rng: Seed = 0, *, return_labels: bool = False) -> Any:
        """Return independent values, and if asked the component that each came from."""
        n_samples = check_count("n_samples", n_samples, least=0, most=MAX_SAMPLE_VALUES)
        values, labels = self.draw(n_samples, None, check_rng(rng))
        return (values[:, 0], labels) if return_labels else values[:, 0]

    def arrays(self) -> dict[str, Floats]:
        return self.distribution.by_name(self.parameters)

    def order(self) -> Ints:
        return reported_order(self.means, self.covariances)

    def log_densities(self, rows: Observations) -> Floats:
        """A missing value has the density 1, and one outside the support 0."""
        logs = scores(self.distribution, self.parameters[None], rows.y[None])[0].T
        return np.where(np.isnan(rows.values), 0.0, logs) if rows.has_gaps else logs

    def labels(self, rows: Observations) -> Ints:
        """A value that no component can give gets -1."""
        is_possible = self.distribution.support.contains(rows.y) | np.isnan(rows.y)
        return np.where(is_possible, super().labels(rows), -1)

    def nearest(self, rows: Observations) -> Floats:
        return in_pieces(rows, lambda piece: self._deviances(piece).min(axis=0))

    def _deviances(self, rows: Observations) -> Floats:
        values = rows.y if rows.is_exact else inner_points(self.distribution, rows.intervals())
        parameters, values = self.parameters[None], values[None]
        logs = scores(self.distribution, parameters, values)
        return np.where(
            np.isnan(values), 0.0, deviances(self.distribution, parameters, values, logs)[0]
        )

    def positions(self, rows: Observations) -> Floats:
        main = self.weights.argmax()
        return (np.sign(rows.y - self.means[main]) * np.sqrt(self._deviances(rows)[main]))[:, None]

    def refitted(self, rows: Observations, responsibilities: Floats, steps: Floats) -> Self:
        means, variances = weighted_moments(rows.values.T[None], responsibilities.T[None])
        widened = variances.ravel() + (steps[0] / 2) ** 2
        return replace(self, parameters=self.distribution.parameters_of(means.ravel(), widened))

    def draw_from(
        self, labels: Ints, rows: Observations | None, rng: np.random.Generator
    ) -> Floats:
        values = np.empty((len(labels), 1))
        for j, own in enumerate(self.parameters):
            members = np.flatnonzero(labels == j)
            values[members, 0] = self.distribution.frozen(own).rvs(len(members), random_state=rng)
        return values

    def rounded(self, values: Floats, steps: Floats | float, origin: Floats | float) -> Floats:
        """Whole numbers stay as they are, as does a value that would round out of the support."""
        if self.is_discrete:
            return values
        rounded = super().rounded(values, steps, origin)
        return np.where(self.distribution.support.contains(rounded), rounded, values)

    def marginal(self, column: int = 0) -> Any:
        return self.distribution.frozen(self.parameters)

    def of_draws(self, draws: Mapping[str, Floats]) -> Any:
        return self.distribution.scipy(*(draws[own.name] for own in self.distribution.parameters))

    def rising_stretch(
        self, lower: Mapping[str, Floats], upper: Mapping[str, Floats]
    ) -> tuple[Floats, Floats]:
        """A light component becomes the likelier only past its own mean, so some sds are tried."""
        below, above = self.of_draws(lower), self.of_draws(upper)
        steps = _STEPS_OUT.reshape(-1, *[1] * lower["mean"].ndim)
        lows = np.maximum(lower["mean"] - steps * below.std(), self._just_inside(lower["mean"]))
        highs = upper["mean"] + steps * above.std()
        with np.errstate(invalid="ignore"):  # outside the support, neither has a density
            at_lows, at_highs = (
                self.log_densities_at(above, x) - self.log_densities_at(below, x)
                for x in (lows, highs)
            )
        low = np.take_along_axis(lows, np.nanargmin(at_lows, axis=0)[None], axis=0)[0]
        return low, np.take_along_axis(highs, np.nanargmax(at_highs, axis=0)[None], axis=0)[0]

    def _just_inside(self, means: Floats) -> Floats:
        """Return a value near the support's lower end, as seen from each mean."""
        low = self.distribution.support.low
        return low + 1e-6 * (means - low) if low > -np.inf else np.full_like(means, low)

    def modes(self) -> Floats:
        grid = np.unique(self.marginal().ppf(_GRID[:, None]))
        heights = np.concatenate([[-np.inf], self.logpdf(grid), [-np.inf]])
        peaks = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
        if not self.is_discrete:  # a density that rises all the way has its peak at the end
            grid[[0, -1]] = np.clip([-np.inf, np.inf], *self.distribution.support[:2])
        return grid[peaks, None]

    def quantities(self, labels: tuple[str, ...], request: Request) -> list[Quantity]:
        return reported(self.distribution, self.parameters)

    def spread_evidence(self, counts: Floats, request: Request) -> tuple[Floats, Floats]:
        k = len(counts)
        if request.family.variants == ("tied",):
            return np.full(k, counts.sum()), np.full(k, float(k))
        return counts, np.ones(k)


def reported(distribution: Distribution, parameters: Floats) -> list[Quantity]:
    """Return each component's mean, its sd if that is free, and its own parameters."""
    means, variances = distribution.moments_of(parameters)
    kind = kind_of_range(*distribution.support[:2])
    found = {"mean": Quantity("mean", LOCATION if kind == REAL else kind, means)}
    if distribution.has_spread:
        found["sd"] = Quantity("sd", SPREAD, np.sqrt(variances))
    for (name, low, high, _), estimates in zip(distribution.parameters, parameters.T, strict=True):
        found.setdefault(name, Quantity(name, kind_of_range(low, high), estimates))
    return list(found.values())


def kind_of_range(low: float, high: float) -> int:
    """Return the kind of quantity whose intervals stay between these ends, if there is one."""
    if low == 0:
        return SHARE if high == 1 else POSITIVE
    return REAL


def scores(distribution: Distribution, parameters: Floats, values: Floats) -> Floats:
    """As `compiled.log_densities`, but minus infinity for a value outside the support."""
    is_inside = distribution.support.contains(values)
    if is_inside.all():
        return compiled.log_densities(distribution, parameters, values)
    typical = typical_values(distribution, parameters)[:, :1]
    logs = compiled.log_densities(distribution, parameters, np.where(is_inside, values, typical))
    return np.where(is_inside[:, None], logs, -np.inf)


def typical_values(distribution: Distribution, parameters: Floats) -> Floats:
    """Return the value in the support that is nearest to each component's mean."""
    means = distribution.moments_of(parameters)[0]
    return np.rint(means) if distribution.support.is_discrete else means


def deviances(
    distribution: Distribution, parameters: Floats, values: Floats, logs: Floats
) -> Floats:
    """Return twice the fall of the log-densities from that at the mean, on the support's line.

    For a normal that is the squared distance in sds, and for any other about as improbable.
    """
    support, typical = distribution.support, typical_values(distribution, parameters)
    flat = parameters.reshape(-1, 1, parameters.shape[-1]), typical.reshape(-1, 1)
    tops = compiled.log_densities(distribution, *flat).reshape(*typical.shape, 1)
    if not support.is_discrete:
        tops = tops + np.log(line_slope(support.outer_ends, typical[..., None]))
        slopes = np.atleast_2d(line_slope(support.outer_ends, values))
        logs = logs + np.log(np.where(slopes > 0, slopes, 1.0))[:, None]
    return np.maximum(2 * (tops - logs), 0.0)


def inner_points(distribution: Distribution, intervals: Floats) -> Floats:
    """Return a point of the support in each interval: its middle, or near its one finite end."""
    low, high = np.clip(intervals, *distribution.support.outer_ends).T
    with np.errstate(invalid="ignore"):
        points = np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2))
    if not distribution.support.is_discrete:
        return np.where(points > distribution.support.low, points, distribution.support.low + 1.0)
    return np.clip(np.ceil(points), *distribution.support[:2])
