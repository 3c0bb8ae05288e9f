"""What the pipeline asks of a family, in Python. `unmix.mixing.components` has the compiled part.

A `Family` is what the user asked for. Given data it makes `Units`, which translate to the engine
and back. What comes back is a `FittedModel`, which inference moves about through `Coordinates`.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from unmix.data.observations import Observations
from unmix.engine.candidates import Candidate
from unmix.engine.presets import PILOT
from unmix.engine.problem import InformedStart, Problem, StartFinder, StartsFinder
from unmix.engine.protocol import Chunk
from unmix.engine.race import Sample
from unmix.engine.runs import run_race
from unmix.errors import InputError
from unmix.families.fitted import FittedModel
from unmix.mixing.components import Components
from unmix.mixing.fitted import MixedModel, Mixing
from unmix.numerics.arrays import Bools, Floats
from unmix.numerics.draws import new_streams
from unmix.numerics.packs import LANES, to_packs
from unmix.numerics.student import FIRST_DEGREES

OUTLIER_RULES = ("aside", "keep", "background", "heavy")


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """A kind of component, with the user's options for it."""

    variants: tuple[str, ...]  # to choose among, such as covariance structures

    name: ClassVar[str]
    variant_noun: ClassVar[str] = "covariance"  # the option that names them
    noun: ClassVar[str] = "component"  # what a note calls one
    usual_counts: ClassVar[range] = range(1, 10)  # that an open choice begins with
    leaner: ClassVar[tuple[str, Any] | None] = None  # a setting for a model above the limit

    @property
    def has_variants(self) -> bool:
        """Whether it has any others than those that were asked for."""
        return True

    @property
    def is_continuous(self) -> bool:
        """Whether values repeat only by rounding."""
        return True

    @property
    def has_t_tails(self) -> bool:
        return False

    @property
    def has_edges(self) -> bool:
        """Whether a component's density may end abruptly."""
        return False

    @property
    def reads_ties(self) -> bool:
        """Whether repeated values are read as `unmix.fitting.rounding` describes."""
        return False

    @property
    def has_outliers(self) -> bool:
        """Whether a row can be far from every component."""
        return True

    def rounded_columns(self, n_columns: int) -> Bools:
        """Return the columns whose repeated values are read so."""
        return np.ones(n_columns, dtype=bool)

    @property
    def searches_every_count(self) -> bool:
        """Whether each of several stated numbers of components gets a full search."""
        return False

    def with_any_spread(self) -> Self:
        """Return the family of one column whose components may share their spread, or not."""
        return replace(self, variants=("tied", "full"))

    def are_impossible(self, data: Observations) -> Bools:
        """Return which rows hold a value that no component can give."""
        return np.zeros(len(data), dtype=bool)

    def check_values(self, data: Observations) -> None:  # noqa: B027
        """Raise InputError if there is such a row."""

    def usable_variants(self, data: Observations) -> tuple[str, ...]:
        """Return the variants that these data allow. Raise InputError if they allow none."""
        return self.variants

    def richest_variant(self, data: Observations) -> str:
        """Return the variant that a sample must be large enough for, and that a pilot fits."""
        return self.variants[-1]

    def check_room(self, data: Observations, request: "Request", least: int, enough: int) -> int:
        """Return the most components that the rows could hold, or any number from `enough` up.

        Raises InputError if that is under `least`.
        """
        if (distinct := data.count_distinct(enough)) < least:
            what = "distinct points" if data.bins is None else "occupied bins"
            raise InputError(
                f"There are only {distinct} {what} (n={data.total_weight:g}), too few for "
                f"k={least} components. Ask for fewer."
            )
        return distinct

    @abstractmethod
    def request(
        self, counts: Any, outliers: str, fixed: Any, init: Any, width: int, /
    ) -> "Request":
        """Return the request for this family, from the user's other options.

        `width` is the number of predictors or, where there are none, of columns.
        """

    @abstractmethod
    def fitted(self, mixing: Mixing, arrays: Mapping[str, Floats]) -> FittedModel:
        """Return the model that has these `FittedModel.arrays`."""

    @abstractmethod
    def units(self, data: Observations, request: "Request") -> "Units": ...


@dataclass(frozen=True)
class Request:
    """Everything that the user asked to have fitted."""

    family: Family
    counts: tuple[int, ...] | None  # None: the family's usual ones, and more if the last is best
    outliers: str = "aside"
    fixed: Mapping[str, Floats] = field(default_factory=dict)  # by name; NaN is free
    starts: tuple[FittedModel, ...] = ()
    unused_covariates: tuple[int, ...] = ()  # whose slopes in a gate stay at zero
    owners: tuple[int, ...] = ()  # with known labels, those of the leading components
    first_degrees: float = FIRST_DEGREES
    criterion: str | None = None  # None: BIC, with caution in a small sample
    has_open_family: bool = False  # the family is only the first to be tried
    other_families: tuple[Family, ...] = ()  # that the user listed to choose from

    @property
    def first_counts(self) -> tuple[int, ...]:
        return self.counts or tuple(self.family.usual_counts)

    @property
    def degrees(self) -> float:
        """The degrees of freedom that the components' tails are searched at."""
        return (
            self.first_degrees if self.outliers == "heavy" or self.family.has_t_tails else math.inf
        )

    def narrowed(self, count: int, variant: str) -> Self:
        """Return the request for just one of its models."""
        family = replace(self.family, variants=(variant,))
        closed = replace(self, has_open_family=False, other_families=())
        return replace(closed, family=family, counts=(count,), starts=())


class Signature(NamedTuple):
    """What components are known by, to match those of two fits. Each has a row for every one."""

    locations: Floats  # in typical sds, with whatever else the reported order goes by
    log_spreads: Floats


class Coordinates(Protocol):
    """Free coordinates of the components' parameters, with an estimate at the origin.

    Every point obeys the model's constraints. A step of 1 is about as large as one row's noise.
    """

    @property
    def size(self) -> int: ...

    def place(self, point: Floats) -> Floats:
        """Return the components at a point. Their weights are the estimate's."""

    def slope(self, point: Floats, summary: Floats) -> tuple[Floats, Floats]:
        """Return the log-likelihood's gradient, and the counts as `update` has them."""

    def signature(self, theta: Floats) -> Signature: ...

    def reported(self, theta: Floats) -> Floats:
        """Return each component's reported parameters but its weight, on transformed scales."""

    def least_errors(self, theta: Floats, counts: Floats) -> Floats:
        """Return errors that those must have at least, with so many rows. Zero is always safe."""


class Units(ABC):
    """A family in the standard units of some data. It holds no rows, and may go to a worker."""

    first_value_column: int = 0  # of the packed rows
    packs_values: bool = True  # as columns of their own, which a simulation can overwrite
    expects_ties: bool = False  # so that even a short column is searched as its distinct values
    start_finder: StartFinder | None = None  # a way to a good start, where passes are costly
    late_starts: StartsFinder | None = None  # a way to more, for a race that proves long

    @property
    @abstractmethod
    def value_scale(self) -> tuple[Floats, Floats]:
        """The origin and the unit of each column of values, in the user's units."""

    def value_steps(self, data: Observations) -> Floats:
        """Return the step that each column of values was rounded to."""
        return data.scale.step

    def log_jacobian(self, rows: Observations) -> float:
        """Return what any change of scale, before the standard units, adds to the likelihood."""
        return 0.0

    @abstractmethod
    def pack(self, rows: Observations, covariates: Floats | None) -> Chunk:
        """Return rows laid out for the kernels, with a gate's covariates as their last columns."""

    @abstractmethod
    def components(self, count: int, variant: str) -> Components: ...

    @abstractmethod
    def to_theta(self, components: Any, fitted: Any) -> Floats:
        """Return a fitted model's components in standard units. Their weights are left at zero."""

    @abstractmethod
    def to_fitted(self, components: Any, theta: Floats, mixing: Mixing) -> FittedModel:
        """Return the model in the user's units, with its components in theta's order."""

    @abstractmethod
    def coordinates(self, components: Any, theta: Floats) -> Coordinates: ...

    def rows_needed(self, components: Any) -> int:
        """Return how many rows just pin one component down. A sample has many times more."""
        return components.theta_shape[1]

    def merged(self, data: Observations) -> Observations:
        """Return the rows with equal ones as one, where that saves a search much work."""
        return data

    def is_identified(self, components: Any) -> bool:
        """Return whether enough rows would determine the parameters."""
        return True

    def are_exact(self, components: Any, theta: Floats) -> Bools:
        """Return which components fit their rows without error, so that no likelihood applies."""
        return np.zeros(len(theta), dtype=bool)

    def pilot(
        self, sample: Sample, model: MixedModel, rng: np.random.Generator
    ) -> InformedStart | None:
        """Return a quick, rough fit, which tells usual rows from unusual ones."""
        found = run_race(sample, model._replace(bounded=True), [], PILOT, new_streams(rng, 1)[0])
        return InformedStart(found[0].theta, is_clear=False) if found else None

    def add_starts(  # noqa: B027
        self,
        data: Observations,
        problem: Problem,
        candidates: list[Candidate],
        rng: np.random.Generator,
    ) -> None:
        """Give candidates any starts that the family can work out from the data."""

    def random_start(self, data: Observations, components: Any, rng: np.random.Generator) -> Floats:
        """Return textbook EM's start: distinct rows as means, each with the data's own spread."""
        raise NotImplementedError

    def paths_inwards(self, components: Any, theta: Floats, counts: Floats) -> list[Floats]:
        """Return, for each component at an end of its range, a stack of `fixed` that leads away."""
        return []

    def improve(self, problem: Problem, best: Candidate) -> None:  # noqa: B027
        """Try on a selection's winner, in place, any moves that only this family has."""

    def revised_request(
        self, data: Observations, problem: Problem, best: Candidate, fitted: Any
    ) -> Request | None:
        """Return what to fit instead, if the winner shows that the search began wrongly."""
        return None


def pack_columns(
    parts: Sequence[Floats], origin: Floats, unit: Floats, covariates: Floats | None
) -> Floats:
    """Return tables side by side, packed in standard units, and then any covariates as they are."""
    tables = list(parts) if covariates is None else [*parts, covariates]
    x = to_packs(np.hstack(tables) if len(tables) > 1 else tables[0])
    own = x if covariates is None else x[:, : -covariates.shape[1]]
    own -= origin[:, None]
    own *= 1 / unit[:, None]
    x[-1, :, len(parts[0]) % LANES or LANES :] = 0.0
    return x


def pack_weights(rows: Observations) -> Floats:
    return _packed_ones(len(rows)) if rows.weights is None else to_packs(rows.weights)


@functools.lru_cache(maxsize=4)
def _packed_ones(n_rows: int) -> Floats:
    """Shared by every chunk of one size, so that unweighted rows cost no more memory."""
    return to_packs(np.ones(n_rows))
