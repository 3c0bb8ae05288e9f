"""A fitted mixture of one distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.families.distributions.distribution import Distribution
from unmix.families.distributions.scoring import deviances, log_densities, representative_values
from unmix.families.family import Request
from unmix.families.fitted import in_pieces
from unmix.families.measured import RARE, masses_between, reported_order, weighted_moments
from unmix.families.quantities import LOCATION, POSITIVE, REAL, SHARE, SPREAD, Quantity
from unmix.families.standalone import StandaloneModel
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.storage.plain import unsaved

END_STEP = "end_step"
_STEPS_OUT = np.array([0, 0.5, 1, 2, 4, 8])  # in sds
_GRID_SCORES = np.linspace(-5, 5, 201)  # peaks are sought at each component's quantiles there
_ZOOMS, _ZOOM_POINTS = 8, 21


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FittedDistributions(StandaloneModel):
    """Components of one distribution."""

    distribution: Distribution = unsaved()
    parameters: Floats  # (k, q)
    end_step: float = 0.0  # a value at an end of the support was rounded to this, if it is not zero

    by_component = ("parameters",)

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

    def arrays(self) -> dict[str, Floats]:
        own = self.distribution.by_name(self.parameters)
        return own | (
            {END_STEP: np.full(self.n_components, self.end_step)} if self.end_step else {}
        )

    def other_arrays(self) -> dict[str, Floats]:
        return {name: own for name, own in super().other_arrays().items() if name != END_STEP}

    def _are_at_ends(self, values: Floats) -> Bools:
        return np.isin(values, self.distribution.support.outer_ends if self.end_step else ())

    def order(self) -> Ints:
        return reported_order(self.means, self.covariances)

    def log_densities(self, rows: Observations) -> Floats:
        """Return log-densities, (n, k): 0 for a missing value, and -inf outside the support."""
        logs = log_densities(self.distribution, self.parameters[None], rows.y[None])[0].T
        if (are_at_ends := self._are_at_ends(rows.y)).any():
            ends, half = rows.values[are_at_ends], self.end_step / 2
            masses = masses_between(self.in_column(), ends - half, ends + half)
            logs[are_at_ends] = np.log(masses / self.end_step + 1e-300)
        return np.where(np.isnan(rows.values), 0.0, logs) if rows.has_gaps else logs

    def labels(self, rows: Observations) -> Ints:
        """Return each row's most probable component, or -1 if none can give its value."""
        is_possible = self.distribution.support.contains(rows.y) | np.isnan(rows.y)
        is_possible |= self._are_at_ends(rows.y)
        return np.where(is_possible, super().labels(rows), -1)

    def nearest(self, rows: Observations) -> Floats:
        return in_pieces(rows, lambda piece: self._deviances(piece).min(axis=0))

    def are_beyond(self, rows: Observations, sds: float) -> Bools:
        """Return which rows are so far out. On an unbounded support, tails may have any weight."""
        if np.isfinite(self.distribution.support.outer_ends).any():
            return super().are_beyond(rows, sds)
        values = representative_values(self.distribution, rows)[:, None]
        beyond: Any = (np.abs(values - self.means.T) > sds * self.sds.T).all(axis=1)
        if beyond.any():
            marginal = self.in_column()
            tails = np.minimum(marginal.cdf(values[beyond]), marginal.sf(values[beyond]))
            beyond[beyond] = tails.max(axis=1) < RARE
        return np.asarray(beyond)

    def _deviances(self, rows: Observations) -> Floats:
        """Return each row's deviance from each component, (k, n), or 0 if it is missing."""
        parameters = self.parameters[None]
        values = representative_values(self.distribution, rows)[None]
        if self.end_step:
            low, high = self.distribution.support.outer_ends
            inside = values.clip(low + self.end_step / 6, high - self.end_step / 6)
            values = np.where(self._are_at_ends(values), inside, values)
        logs = log_densities(self.distribution, parameters, values)
        found = deviances(self.distribution, parameters, values, logs)[0]
        return np.where(np.isnan(values), 0.0, found)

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
        """Return rounded values, but for whole numbers and any that would leave the support."""
        if self.is_discrete:
            return values
        rounded = super().rounded(values, steps, origin)
        return np.where(self.distribution.support.contains(rounded), rounded, values)

    def in_column(self, column: int = 0) -> Any:
        return self.distribution.frozen(self.parameters)

    def of_draws(self, draws: Mapping[str, Floats]) -> Any:
        return self.distribution.scipy(*(draws[own.name] for own in self.distribution.parameters))

    def rising_stretch(
        self, lower: Mapping[str, Floats], upper: Mapping[str, Floats]
    ) -> tuple[Floats, Floats]:
        """Return ends some sds outside the means: a light component leads only past its own."""
        below, above = self.of_draws(lower), self.of_draws(upper)
        lows = lower["mean"] - np.multiply.outer(_STEPS_OUT, below.std())
        lows = np.maximum(lows, self._just_inside(lower["mean"]))
        highs = upper["mean"] + np.multiply.outer(_STEPS_OUT, above.std())
        with np.errstate(invalid="ignore"):  # outside the support, neither has a density
            at_lows = self.log_densities_at(above, lows) - self.log_densities_at(below, lows)
            at_highs = self.log_densities_at(above, highs) - self.log_densities_at(below, highs)
        low = np.take_along_axis(lows, np.nanargmin(at_lows, axis=0)[None], axis=0)[0]
        return low, np.take_along_axis(highs, np.nanargmax(at_highs, axis=0)[None], axis=0)[0]

    def _just_inside(self, means: Floats) -> Floats:
        """Return a value near the support's lower end, as seen from each mean."""
        low = self.distribution.support.low
        return low + 1e-6 * (means - low) if low > -np.inf else np.full_like(means, low)

    def modes(self) -> Floats:
        from scipy.special import ndtr

        grid = np.unique(self.in_column().ppf(ndtr(_GRID_SCORES)[:, None]))
        grid = grid[self.distribution.support.contains(grid)]
        heights = np.pad(self.logpdf(grid), 1, constant_values=-np.inf)
        peaks = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
        return np.reshape([self._peak_near(grid, place) for place in peaks.tolist()], (-1, 1))

    def _peak_near(self, grid: Floats, place: int) -> float:
        """Return the density's highest point between the neighbours of a place on the grid."""
        if not self.is_discrete and place in (0, len(grid) - 1):  # it rises all the way to an end
            return self.distribution.support.outer_ends[1 if place else 0]
        for _ in range(_ZOOMS):
            nearby = grid[max(place - 1, 0) : place + 2]
            grid = np.linspace(nearby[0], nearby[-1], _ZOOM_POINTS)
            grid = np.unique(np.rint(grid)) if self.is_discrete else grid
            place = int(self.logpdf(grid).argmax())
        return float(grid[place])

    def remarks(self, data: Observations) -> list[str]:
        if not self.is_discrete or data.bins is None:
            return []
        edges = data.bins.edges
        if not (on_edges := edges[self.distribution.support.contains(edges)]).size:
            return []
        return [
            f"Bins are (lower, upper], so a value of {on_edges[0]:g} counts in the bin that ends "
            "there. NumPy's histogram puts it in the next. Edges halfway between whole numbers "
            "leave no doubt."
        ]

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
    for own, estimates in zip(distribution.parameters, parameters.T, strict=True):
        found.setdefault(own.name, Quantity(own.name, kind_of_range(own.low, own.high), estimates))
    return list(found.values())


def kind_of_range(low: float, high: float) -> int:
    """Return the kind of quantity whose intervals stay between these ends, if there is one."""
    if low == 0:
        return SHARE if high == 1 else POSITIVE
    return REAL
