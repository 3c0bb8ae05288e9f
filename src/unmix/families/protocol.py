"""What the engine asks of a family. Each call goes to the family's own function at compile time.

A family is a named tuple for its model, one for each kind of rows it can summarise, and the
functions below. To add one, register them as at the end of this file.
"""

from typing import Any, NamedTuple, Protocol, Self

from unmix.families.gaussian import admissibility, incomplete, intervals, points, starts
from unmix.families.gaussian import update as gaussian
from unmix.families.gaussian.model import Gaussians
from unmix.families.layout import Workspace
from unmix.families.regression import admissibility as law_rule
from unmix.families.regression import rows as responses
from unmix.families.regression import starts as law_starts
from unmix.families.regression import update as laws
from unmix.families.regression.model import Regressions
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import dispatched


class Rows(Protocol):
    @property
    def x(self) -> Floats: ...  # (packs, columns, LANES)


class Model(Protocol):
    @property
    def n_components(self) -> int: ...
    @property
    def bounded(self) -> bool: ...  # hold components admissible, instead of giving them up
    @property
    def theta_shape(self) -> tuple[int, int, int]: ...
    @property
    def summary_shape(self) -> tuple[int, int, int]: ...
    @property
    def n_parameters(self) -> int: ...
    def pass_cost(self, n_rows: int) -> float: ...
    def workspace(self) -> Workspace: ...
    def adopt(self, theta: Floats) -> Floats: ...  # a start from a related model's parameters
    def _replace(self, *, bounded: bool) -> Self: ...


class Chunk(NamedTuple):
    """Rows with their weights, as (packs, LANES). Padding has a weight of zero."""

    rows: Any
    weights: Floats


@dispatched
def prepare(model: Model, theta: Floats, extrapolated: bool, work: Workspace) -> bool:
    """Ready the workspace for a pass at theta. Return whether theta is a mixture at all.

    An extrapolated theta is first brought back to the model's constraints, in place.
    """
    raise NotImplementedError


@dispatched
def summarise(
    rows: Rows, weights: Floats, model: Model, theta: Floats, summary: Floats, work: Workspace
) -> None:
    """The E-step: add the first ``len(weights)`` packs of rows to the summary."""
    raise NotImplementedError


@dispatched
def update(
    model: Model, theta: Floats, summary: Floats, easing: int, target: Floats, work: Workspace
) -> bool:
    """The M-step, into `target`. Return False if a component has collapsed."""
    raise NotImplementedError


@dispatched
def gradient(
    model: Model, theta: Floats, summary: Floats, move: Floats, out: Floats, work: Workspace
) -> None:
    """The gradient of the log-likelihood at the prepared theta, given EM's move from it."""
    raise NotImplementedError


@dispatched
def is_admissible(model: Model, theta: Floats, summary: Floats, work: Workspace) -> bool:
    """Whether a maximum counts; see `unmix.families.rule`."""
    raise NotImplementedError


@dispatched
def separation(model: Model, one: Floats, other: Floats) -> float:
    """The squared distance between two slabs of theta, in one row's information."""
    raise NotImplementedError


@dispatched
def propose(
    model: Model,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: Workspace,
) -> tuple[int, float]:
    """Turn theta into a start: fill its empty places or, if it has none, move it.

    Returns how to ease the start, and the share of the rows to ease it on.
    """
    raise NotImplementedError


summarise.register(points.Exact, points.summarise)
summarise.register(intervals.Intervals, intervals.summarise)
summarise.register(incomplete.Incomplete, incomplete.summarise)
prepare.register(Gaussians, gaussian.prepare)
update.register(Gaussians, gaussian.update)
gradient.register(Gaussians, gaussian.gradient)
is_admissible.register(Gaussians, admissibility.is_admissible)
separation.register(Gaussians, admissibility.separation)
propose.register(Gaussians, starts.propose)

summarise.register(responses.Responses, responses.summarise)
prepare.register(Regressions, laws.prepare)
update.register(Regressions, laws.update)
gradient.register(Regressions, laws.gradient)
is_admissible.register(Regressions, law_rule.is_admissible)
separation.register(Regressions, law_rule.separation)
propose.register(Regressions, law_starts.propose)
