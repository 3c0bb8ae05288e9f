"""What the engine asks of a model: a few members, and seven compiled functions.

Each function is resolved at compile time by the class of the model. `unmix.mixing` has the models.
"""

from typing import Any, NamedTuple, Protocol, Self

from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import dispatched


class Rows(Protocol):
    """A named tuple in which `x` holds all that varies by row, so no part can be left behind."""

    @property
    def x(self) -> Floats: ...  # (packs, columns, LANES)
    def _replace(self, *, x: Floats) -> Self: ...


class Chunk(NamedTuple):
    """Rows with their weights, as (packs, LANES). Padding has a weight of zero."""

    rows: Rows
    weights: Floats


class Model(Protocol):
    """A named tuple: some family's components, and a way to mix them."""

    @property
    def components(self) -> Any: ...
    @property
    def bounded(self) -> bool: ...  # hold components admissible, instead of giving them up
    @property
    def n_components(self) -> int: ...
    @property
    def n_parameters(self) -> int: ...
    @property
    def theta_shape(self) -> tuple[int, int, int]: ...
    @property
    def summary_shape(self) -> tuple[int, int, int]: ...

    def pass_cost(self, n_rows: int) -> float:
        """Return roughly the nanoseconds of one pass. It sizes the search, and reads no clock."""

    def workspace(self) -> Any:
        """Return scratch memory for one thread, so that no pass over the data allocates."""

    def adopt(self, theta: Floats) -> Floats:
        """Return a start from a related model's parameters, which may have fewer components."""

    def _replace(self, *args: Any, **changes: Any) -> Self: ...


@dispatched
def prepare(model: Model, theta: Floats, extrapolated: bool, work: Any) -> bool:
    """Ready the workspace for a pass at theta. Return whether theta is a mixture at all.

    An extrapolated theta is first brought back to the model's constraints, in place.
    """
    raise NotImplementedError


@dispatched
def summarise(
    model: Model, rows: Rows, weights: Floats, theta: Floats, summary: Floats, work: Any
) -> None:
    """The E-step: add the first ``len(weights)`` packs of rows to the summary."""
    raise NotImplementedError


@dispatched
def update(
    model: Model, theta: Floats, summary: Floats, warm_up: int, target: Floats, work: Any
) -> bool:
    """The M-step, into `target`. Return False if a component has collapsed."""
    raise NotImplementedError


@dispatched
def gradient(
    model: Model, theta: Floats, summary: Floats, move: Floats, out: Floats, work: Any
) -> None:
    """Write the gradient of the log-likelihood at the prepared theta, given EM's move from it."""
    raise NotImplementedError


@dispatched
def is_admissible(model: Model, theta: Floats, summary: Floats, work: Any) -> bool:
    """Return whether a maximum counts; see `unmix.families.admissibility`."""
    raise NotImplementedError


@dispatched
def separation(model: Model, one: Floats, other: Floats) -> float:
    """Return the squared distance between two components, in one row's information."""
    raise NotImplementedError


@dispatched
def propose(
    model: Model, x: Floats, weights: Floats, theta: Floats, attempt: int, stream: Stream, work: Any
) -> tuple[int, float]:
    """Turn theta into a start: fill its empty places or, if it has none, move it.

    Returns how to warm the start up, and the share of the rows to do that on.
    """
    raise NotImplementedError
