"""A fitted model in the user's units: some family's components, and their mixing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from unmix.data.observations import OPEN, Observations, Recording
from unmix.data.scale import round_to
from unmix.families.quantities import Quantity
from unmix.mixing.fitted import Mixing, log_total
from unmix.mixing.labels import log_mask
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.threads import spans

# What must be known of the data, beside the model, to simulate their like. It holds no row.
Sketch = dict[str, Floats]

_PIECE = 16_384  # rows that are scored at a time
_LEAST_STAND_INS, _MOST_STAND_INS, _MOST_STAND_IN_CELLS = 2000, 20_000, 5_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedModel(ABC):
    """A row that lacks what the model needs scores NaN."""

    mixing: Mixing
    degrees_of_freedom: float = math.inf  # of Student t tails

    by_component: ClassVar[tuple[str, ...]]  # the fields that have an entry for each component
    shown: ClassVar[tuple[str, ...]]  # the attributes that describe it to another program

    @property
    def weights(self) -> Floats:
        return self.mixing.weights

    @property
    def n_components(self) -> int:
        return len(self.weights)

    @property
    @abstractmethod
    def coefficients_each(self) -> int:
        """About how many rows a component could pass through exactly."""

    @abstractmethod
    def order(self) -> Ints:
        """Return the order in which the components are reported."""

    @abstractmethod
    def log_densities(self, rows: Observations) -> Floats:
        """Return each row's log-density under each component, of shape (n, k)."""

    @abstractmethod
    def nearest(self, rows: Observations) -> Floats:
        """Return each row's squared distance, in sds, from the component that it is nearest to."""

    @abstractmethod
    def positions(self, rows: Observations) -> Floats:
        """Return where rows lie, (n, dimensions), in sds from the heaviest component."""

    @abstractmethod
    def refitted(self, rows: Observations, responsibilities: Floats, steps: Floats) -> Self:
        """Return the model with each component fitted to the rows, weighted as in (n, k).

        None need be narrower than half the `steps` that the values were rounded to.
        """

    @abstractmethod
    def draw_from(
        self, labels: Ints, rows: Observations | None, rng: np.random.Generator
    ) -> Floats:
        """Return new values, (n, d), from these components. `rows` give any predictors."""

    @abstractmethod
    def quantities(self, labels: tuple[str, ...], request: Any) -> list[Quantity]:
        """Return what is reported of each component but its weight. `labels` name the columns."""

    @abstractmethod
    def spread_evidence(self, counts: Floats, request: Any) -> tuple[Floats, Floats]:
        """Return the rows behind each component's spread, and the coefficients fitted to them."""

    @abstractmethod
    def sketch(self, data: Observations) -> Sketch: ...

    @abstractmethod
    def stand_ins(
        self, sketch: Mapping[str, Floats], n_samples: float, recording: Recording
    ) -> Observations:
        """Return simulated rows like those that the sketch describes, of this total weight."""

    def rounded(self, values: Floats, steps: Floats | float, origin: Floats | float) -> Floats:
        """Return simulated values, rounded as the data were."""
        return round_to(values, steps, origin)

    def remarks(self, data: Observations) -> list[str]:
        """Return notes on where the data do not suit the family."""
        return []

    def arrays(self) -> dict[str, Floats]:
        """Return the components' parameters, under the names that they are saved by."""
        return {name: getattr(self, name) for name in self.by_component}

    def reported_order(self) -> Ints:
        """Return the components' `order`, after any that have labels."""
        return self.mixing.labelled_first(self.order())

    def take(self, components: Ints) -> Self:
        """Return the model of these components, in this order."""
        own = {name: getattr(self, name)[components] for name in self.by_component}
        return replace(self, mixing=self.mixing.take(components), **own)

    def log_density(self, rows: Observations) -> Floats:
        """Return each row's log-density under the whole mixture."""
        return in_pieces(rows, lambda piece: log_total(self._log_joint(piece)))

    def memberships(self, rows: Observations) -> Floats:
        """Return each component's probability, (n, k). The background has what is left."""
        joint = self._log_joint(rows)
        with np.errstate(invalid="ignore"):  # a row that no component can give
            joint -= joint.max(axis=1, keepdims=True)
        shares = np.exp(joint, out=joint)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares[:, : self.n_components]

    def labels(self, rows: Observations) -> Ints:
        """Return each row's most probable component, or -1 for the background."""
        labels = self._log_joint(rows).argmax(axis=1)
        return np.where(labels < self.n_components, labels, -1)

    def are_beyond(self, rows: Observations, sds: float) -> Bools:
        """Return which rows are, from every component, as improbable as a normal is at `sds`."""
        return self.nearest(rows) > sds**2

    def draw(
        self, n_rows: int, rows: Observations | None, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """Return new values from the components, and their labels. `rows` give what they need."""
        log_weights = self.mixing.log_weights(None if rows is None else rows.covariates, n_rows)
        labels = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=1)
        return self.draw_from(labels, rows, rng), labels

    def simulate(
        self,
        n_rows: int,
        rows: Observations | None,
        rng: np.random.Generator,
        window: tuple[float, float] = OPEN,
    ) -> Floats:
        """Return values from the whole model, of those within the window that could be recorded."""
        values = self.draw(n_rows, rows, rng)[0]
        if self.mixing.background_weight:
            # Only the volume of the background's box is known. It is put around the components.
            sides = values.std(axis=0)
            log_volume = -self.mixing.background_log_density
            sides *= math.exp((log_volume - np.log(sides).sum()) / len(sides))
            clutter = rng.random(n_rows) < self.mixing.background_weight
            uniform = rng.uniform(-0.5, 0.5, values[clutter].shape)
            values[clutter] = values.mean(axis=0) + sides * uniform
        return values

    def _log_joint(self, rows: Observations) -> Floats:
        mixing = self.mixing
        joint = self.log_densities(rows)
        joint += mixing.log_weights(rows.covariates, len(rows))
        if rows.labels is not None:
            joint += log_mask(mixing.owners, rows.labels)
        if not mixing.background_weight:
            return joint
        uniform = math.log(mixing.background_weight) + mixing.background_log_density
        joint += math.log1p(-mixing.background_weight)
        return np.column_stack([joint, np.full(len(joint), uniform)])


def in_pieces(rows: Observations, score: Callable[[Observations], Floats]) -> Floats:
    """Return one number a row, without holding one for every row and component."""
    if len(rows) <= _PIECE:
        return score(rows)
    return np.concatenate([score(rows.take(span)) for span in spans(len(rows), _PIECE)])


def stand_in_count(n_samples: float, n_columns: int) -> int:
    """Return how many simulated rows share the weight of those that a loaded fit has lost."""
    wanted = max(_LEAST_STAND_INS, round(10 * n_samples))
    return min(wanted, _MOST_STAND_INS, _MOST_STAND_IN_CELLS // n_columns)
