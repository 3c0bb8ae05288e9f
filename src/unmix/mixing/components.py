"""What a mixture asks of a family's components, in compiled code. They never set a weight.

A family is a named tuple for its components, one for each kind of rows that it can score, and an
implementation of each function here. The first two are resolved by the class of the rows.
"""

from typing import Any, NamedTuple, Protocol, Self

from unmix.engine.protocol import Rows
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import dispatched, inner
from unmix.numerics.matrices import copy


class Workspace(NamedTuple):
    """Scratch memory for one thread."""

    factors: Floats  # (k, ...): what `prepare` derives from theta
    offsets: Floats  # (2, k + 1): log of weight times normaliser; the same for the current block
    scores: Floats  # (k + 1 or more, BLOCK, LANES): -2 log-densities, then responsibilities
    packs: Floats  # (layers, BLOCK, size, LANES)
    matrices: Floats  # (count, ...)


class Components(Protocol):
    """So many components of one family, under its constraints, in standard units."""

    @property
    def n_components(self) -> int: ...
    @property
    def least_count(self) -> float: ...  # the fewest rows that pin a component down, plus a half
    @property
    def fixed(self) -> Floats: ...  # like theta, with NaN where it is free; or empty
    @property
    def degrees(self) -> float: ...  # of freedom of Student t tails; infinite without
    @property
    def n_parameters(self) -> int: ...  # the weights aside
    @property
    def theta_shape(self) -> tuple[int, int, int]: ...
    @property
    def summary_shape(self) -> tuple[int, int, int]: ...
    def pass_cost(self, n_rows: int) -> float: ...
    def workspace(self) -> Any: ...  # a `Workspace`, or a tuple with its offsets and scores
    def _replace(self, *args: Any, **changes: Any) -> Self: ...

    def convert(self, theta: Floats) -> Floats:
        """Return the components of another variant of the family, as this one stores them."""


@dispatched
def score_block(
    rows: Rows, start: int, stop: int, weights: Floats, model: Any, theta: Floats, work: Workspace
) -> tuple[int, float]:
    """Write -2 times each component's log-density, less its offset, for packs from `start` on.

    Returns where the block ends, at `stop` or before, and the share of its columns that are known.
    """
    raise NotImplementedError


@dispatched
def add_block_sums(
    rows: Rows,
    start: int,
    weights: Floats,
    model: Any,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    """Add the sums of the block just scored, whose scores are now weighted responsibilities."""
    raise NotImplementedError


@dispatched
def prepare(model: Any, theta: Floats, extrapolated: bool, work: Workspace) -> bool:
    """Add each component's log normaliser to its offset. Return whether all are in range."""
    raise NotImplementedError


@dispatched
def update(
    model: Any,
    theta: Floats,
    summary: Floats,
    warm_up: int,
    bounded: bool,
    target: Floats,
    work: Workspace,
) -> bool:
    """The M-step, into `target`. Return False if a component has collapsed.

    In place of each weight it writes the component's count, with any rows lost to truncation.
    """
    raise NotImplementedError


@dispatched
def gradient(
    model: Any, theta: Floats, summary: Floats, move: Floats, out: Floats, work: Workspace
) -> None:
    """Write the gradient, given EM's move, with counts in place of the weights as `update` does."""
    raise NotImplementedError


@dispatched
def is_admissible(model: Any, theta: Floats, summary: Floats, work: Workspace) -> bool:
    """Return whether a maximum counts; see `unmix.families.admissibility`."""
    raise NotImplementedError


@dispatched
def separation(model: Any, one: Floats, other: Floats) -> float:
    """Return the squared distance between two components, in one row's information."""
    raise NotImplementedError


@dispatched
def propose(
    model: Any,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: Workspace,
) -> tuple[int, float]:
    """As the engine's `propose`, but the weights that it leaves need not sum to anything."""
    raise NotImplementedError


@inner
def unwrap_lines(theta: Floats, own: Floats) -> None:
    """Copy the end of each component's line into a matrix of its own."""
    for j in range(len(theta)):
        copy(theta[j, 0, -own[j].size :], own[j])


@inner
def wrap_lines(own: Floats, theta: Floats) -> None:
    for j in range(len(theta)):
        copy(own[j], theta[j, 0, -own[j].size :])
