"""What the families of `unmix.fit` share: their components depend on no predictors."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from unmix.advice import spell
from unmix.data.bins import Bins
from unmix.data.observations import OPEN, Observations, Recording
from unmix.data.scale import Scale, evenly_spaced
from unmix.engine.batch import Batch
from unmix.errors import InputError
from unmix.families.family import Family
from unmix.families.fitted import FittedModel, Sketch, stand_in_count
from unmix.mixing.components import Components
from unmix.numerics.arrays import Floats, Ints

RARE = 1e-9  # under long tails, a row that is likelier than this is no outlier
_NO_WIDTH = 1e-4  # of the widest sd: a pile-up's
_SURPLUS = 51  # draws for each stand-in


@dataclass(frozen=True, kw_only=True, eq=False)
class MeasuredModel(FittedModel):
    """A subclass has `means`, (k, d), and `covariances`, (k, d, d), as fields or properties."""

    @property
    @abstractmethod
    def mixture(self) -> Any:
        """The components as a distribution, for users."""

    @property
    def sds(self) -> Floats:
        covariances: Floats = self.covariances  # type: ignore[attr-defined]
        return np.sqrt(covariances.diagonal(axis1=1, axis2=2))

    @property
    def widths(self) -> Floats:
        """The sds or, where tails may make those infinite, something like them."""
        return self.sds

    @property
    def n_columns(self) -> int:
        return self.sds.shape[1]

    @property
    def is_discrete(self) -> bool:
        """Whether the components give only whole numbers."""
        return False

    @property
    def is_one_column(self) -> bool:
        """Whether it is one column of numbers, which has cut-offs, quantiles and peaks."""
        return self.sds.shape[1] == 1

    @property
    def as_measured(self) -> "MeasuredModel":
        """The components as the values show them: with the typical error, if any were stated."""
        return self

    @abstractmethod
    def in_column(self, column: int = 0) -> Any:
        """Return the components in one column, as a frozen SciPy distribution of shape (k,)."""

    @abstractmethod
    def of_draws(self, draws: Mapping[str, Floats]) -> Any:
        """As `in_column` for one column, from arrays of the reported parameters by name."""

    @abstractmethod
    def modes(self) -> Floats:
        """Return the density's peaks, of shape (m, d), in order of the first column."""

    def impute(self, values: Floats) -> Floats:
        """Return the values with each gap filled. In one column, that is with the mean."""
        return np.where(np.isnan(values), self.weights @ self.means, values)  # type: ignore[attr-defined]

    def log_densities_at(self, marginal: Any, values: Floats) -> Floats:
        """Return a marginal's log-density or the nearest whole number's log-probability."""
        with np.errstate(over="ignore"):  # far from a flat top, it is minus infinity
            return marginal.logpmf(np.rint(values)) if self.is_discrete else marginal.logpdf(values)

    def draws_as_measured(self, draws: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """As `as_measured`, for the reported parameters by name."""
        return draws

    def rising_stretch(
        self, lower: Mapping[str, Floats], upper: Mapping[str, Floats]
    ) -> tuple[Floats, Floats]:
        """Return ends between which the odds of the upper of two components, as drawn, rise."""
        return lower["mean"], upper["mean"]

    def masses_beyond(self, rows: Observations, sides: Ints) -> Floats:
        """Return each component's weighted mass, (n, k), below (-1) or above (1) each value."""
        marginal, limits = self.in_column(), rows.values
        # Of whole numbers, the limit itself counts on either side.
        above = marginal.sf(limits - 0.5 * self.is_discrete)
        tails = np.where(sides[:, None] < 0, marginal.cdf(limits), above)
        log_weights = self.mixing.log_weights(rows.covariates, len(rows))
        return tails * np.exp(log_weights[:, : self.n_components])

    def memberships_beyond(self, rows: Observations, sides: Ints) -> Floats:
        """Return those masses as probabilities, or zeros where no component reaches so far."""
        joint = self.masses_beyond(rows, sides)
        return joint / np.maximum(joint.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    def cell_shares(self, edges: Floats) -> Floats:
        """Return the share of the values between the outer edges that falls in each cell."""
        masses = masses_between(self.in_column(), edges[:-1, None], edges[1:, None]) @ self.weights
        return masses / masses.sum()

    def simulate(
        self,
        n_rows: int,
        rows: Observations | None,
        rng: np.random.Generator,
        window: tuple[float, float] = OPEN,
    ) -> Floats:
        if window == OPEN:
            return super().simulate(n_rows, rows, rng)
        marginal, (low, high) = self.in_column(), self.open_below(window)
        masses = masses_between(marginal, low, high)
        labels = rng.choice(len(masses), n_rows, p=masses * self.weights / (masses @ self.weights))
        # From the tail that keeps its digits.
        own, shares = self.take(labels).in_column(), rng.random(n_rows) * masses[labels]
        from_above = own.isf(own.sf(high) + shares)
        values = np.where(own.cdf(low) > 0.5, from_above, own.ppf(own.cdf(low) + shares))
        return np.clip(values, *window)[:, None]

    def open_below(self, window: tuple[float, float]) -> tuple[float, float]:
        """Return ends (low, high] that hold the same values as the closed window."""
        return (np.ceil(window[0]) - 0.5, window[1]) if self.is_discrete else window

    def cell_edges(self, edges: Floats, window: tuple[float, float]) -> Floats:
        """Return edges that divide all that could have been recorded."""
        return np.unique(np.clip([-np.inf, *edges, np.inf], *self.open_below(window)))

    def other_arrays(self) -> dict[str, Floats]:
        """Return the parameters that say more than the means and covariances do, by name."""
        shown = ("means", "covariances", "mean", "sd")
        return {name: array for name, array in self.arrays().items() if name not in shown}

    def finest_sd(self, column: int) -> float:
        """Return the least sd that a reader needs digits for."""
        sds = self.widths[:, column]
        finest = sds[sds > _NO_WIDTH * sds.max()].min()
        return max(float(finest), 1.0 if self.is_discrete else 0.0)

    def sketch(self, data: Observations) -> Sketch:
        if data.bins is not None:
            return {"edges": data.bins.edges}
        seen = data.values[evenly_spaced(len(data))]
        return {"missing": np.isnan(seen).mean(axis=0), "step": Scale.of(data.values).step}

    def stand_ins(
        self, sketch: Mapping[str, Floats], n_samples: float, recording: Recording
    ) -> Observations:
        if self.mixing.gate is not None or self.mixing.owners:
            raise InputError(
                "These intervals need the fit's own covariates or labels, which a saved fit lacks. "
                "Fit the data again."
            )
        rng, d, window = np.random.default_rng(0), self.n_columns, recording.truncated
        if "edges" in sketch:
            edges = self.cell_edges(sketch["edges"], window)
            bins = Bins.from_edges(edges, n_samples * self.cell_shares(edges), n_samples)
            return Observations.of_bins(bins, recording)
        n = stand_in_count(n_samples, d)
        if d > 1:
            values = self.simulate(n, None, rng)
        else:  # one column's noise can be all but removed, by taking quantiles of a larger draw
            values = np.sort(self.simulate(_SURPLUS * n, None, rng, window), axis=0)
            values = values[_SURPLUS // 2 :: _SURPLUS]
        values = self.rounded(values, sketch.get("step", np.zeros(d)), values[0])
        gaps = rng.random((n, d)) < sketch.get("missing", 0.0)
        values[gaps & ~gaps.all(axis=1, keepdims=True)] = np.nan
        return Observations(
            np.clip(values, *window), np.full(n, n_samples / n), recording=recording
        )


class StackedUnits(Protocol):
    """A family on many series side by side, each in its own standard units.

    Values have shape (series, columns, rows), and thetas (series, k, ...). A component of weight
    zero is an unused place.
    """

    @property
    def standard(self) -> Floats:
        """The series' own values, standardised."""

    @property
    def log_volumes(self) -> Floats:
        """For each series, the logarithm of one standard unit of its values, in the user's."""

    def standardise(self, values: Floats) -> Floats:
        """Return values like the series' own in standard units, with any usual value for NaN."""

    def batch(self, series: Ints) -> Batch: ...

    def components(self, count: int, variant: str) -> Components:
        """Return the first series' components. A batch carries what differs for the others."""

    def parameters(self, thetas: Floats) -> dict[str, Floats]:
        """Return means, covariances and whatever else `Family.fitted` takes."""

    def score(self, standard: Floats, thetas: Floats) -> tuple[Floats, Floats]:
        """Return squared distances in sds, and log-densities less a constant: (series, k, rows)."""

    def estimate(self, standard: Floats, responsibilities: Floats) -> Floats:
        """Return thetas fitted to values weighted as in (series, k, rows), but for the weights."""

    def variances(self, series: Ints, thetas: Floats) -> Floats:
        """Return those of the components of some series of one column, in the user's units."""

    def cdf(self, series: Ints, values: Floats, thetas: Floats) -> Floats:
        """Return shares, (series, k, m), at values (series, m) in the user's units."""


@dataclass(frozen=True, kw_only=True)
class MeasuredFamily(Family):
    """A family for `unmix.fit` and `unmix.fit_many`."""

    title: ClassVar[str]  # its name in a sentence

    @property
    def reads_ties(self) -> bool:
        return self.is_continuous

    @property
    def options(self) -> dict[str, Any]:
        """What a saved fit needs beside the name, as keywords of `registry.family_named`."""
        return {"covariance": self.variants[0]}

    @property
    def can_be_stacked(self) -> bool:
        """Whether short series can be fitted side by side."""
        return True

    def names_by_column(self, n_columns: int) -> list[str]:
        """Return the name that ``family=`` has for each column."""
        return [self.name] * n_columns

    @abstractmethod
    def stacked(self, values: Floats, weights: Floats, scale: Scale) -> StackedUnits: ...

    @abstractmethod
    def are_plain(self, values: Floats) -> Any:
        """Return which series of (series, columns, rows) hold only possible values, or NaN."""

    def check_values(self, data: Observations) -> None:
        if data.bounds is not None:
            low, high = data.recording.truncated
            is_below = data.bounds[:, 1] <= low if self.is_continuous else data.bounds[:, 1] < low
            if (outside := is_below | (data.bounds[:, 0] >= high)).any():
                place = data.y[outside.argmax()]
                raise InputError(
                    f"The bin around {place:g} has counts, but lies outside "
                    f"{spell(truncated=(low, high))}."
                )


def reported_order(means: Floats, covariances: Floats) -> Ints:
    """Return the order by first mean, then later means, then first variance, of any stack too."""
    return np.lexsort([covariances[..., 0, 0], *np.moveaxis(means, -1, 0)[::-1]])


def weighted_moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return means and covariances, from values (series, d, n) and weights (series, k, n)."""
    counts = np.maximum(weights.sum(axis=2), 1e-300)[..., None]
    means = weights @ values.mT / counts
    centred = values[:, None] - means[..., None]
    return means, (centred * weights[:, :, None]) @ centred.mT / counts[..., None]


def masses_between(marginal: Any, low: Any, high: Any) -> Floats:
    """Return the probability of (low, high], from the tail that keeps its digits."""
    below = marginal.cdf(low)
    return np.where(below > 0.5, marginal.sf(low) - marginal.sf(high), marginal.cdf(high) - below)
