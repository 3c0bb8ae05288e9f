"""Components mixed in the same proportions for every row, perhaps with a uniform background.

Theta and the summary are the components' own. The background has the weight that they leave.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from unmix.engine import protocol
from unmix.engine.layout import BACKGROUND_COUNT, TOTAL_WEIGHT, WEIGHT, total_weight
from unmix.engine.protocol import Rows
from unmix.mixing import components as family
from unmix.mixing import expectation
from unmix.mixing.components import Components, Workspace
from unmix.mixing.labels import NO_OWNERS, bar_other_components
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import inner

FIRST_BACKGROUND = 0.05  # the share of the rows that a background starts with
LEAST_BACKGROUND = 1e-12  # it is what the weights leave, so must not round to zero
ALL_FREE = np.empty(0)


class ConstantWeights(NamedTuple):
    components: Components
    fixed_weights: Floats = ALL_FREE  # (k,) with NaN where free, or empty
    background: float = -math.inf  # its log-density, if there is one
    bounded: bool = False
    owners: Ints = NO_OWNERS  # the labels of the leading components; a row's is its last column

    @property
    def n_components(self) -> int:
        return self.components.n_components

    @property
    def theta_shape(self) -> tuple[int, int, int]:
        return self.components.theta_shape

    @property
    def summary_shape(self) -> tuple[int, int, int]:
        return self.components.summary_shape

    @property
    def n_parameters(self) -> int:
        shares = self.n_components + (self.background > -math.inf)
        if len(self.fixed_weights):
            shares -= int(np.isfinite(self.fixed_weights).sum())
        return self.components.n_parameters + max(shares - 1, 0)

    def pass_cost(self, n_rows: int) -> float:
        return self.components.pass_cost(n_rows)

    def workspace(self) -> Workspace:
        return self.components.workspace()

    def adopt(self, theta: Floats) -> Floats:
        start = np.zeros(self.theta_shape)
        start[: len(theta)] = self.components.convert(theta)
        return start

    def wrap(self, own: Floats) -> Floats:
        """Return the theta that has these parameters of the components."""
        return own

    def unwrap(self, theta: Floats) -> Floats:
        """Return the components' own part of theta."""
        return theta

    def with_components(self, **changes: Any) -> Self:
        return self._replace(components=self.components._replace(**changes))


@inner
def set_log_weights(theta: Floats, background: float, offsets: Floats) -> bool:
    """Start the offsets from theta's weights. Return False if any, or the background's, is zero."""
    for j in range(len(theta)):
        if not theta[j][WEIGHT] > 0:
            return False
    total, has_background = total_weight(theta), background > -math.inf
    if has_background and total >= 1:
        return False
    for j in range(len(theta)):
        if not has_background:
            theta[j][WEIGHT] /= total
        offsets[j] = math.log(theta[j][WEIGHT])
    offsets[-1] = background + math.log(1 - total) if has_background else background
    return True


@inner
def counts_to_weights(theta: Floats, summary: Floats, fixed: Floats, least_count: float) -> None:
    """Replace counts by the most likely weights, keeping the fixed, none under `least_count`."""
    k = len(theta)
    least = min(least_count / summary[TOTAL_WEIGHT], 1 / k)
    per_row, background = 1.0, summary[BACKGROUND_COUNT]
    if background > 0:
        background = max(background, LEAST_BACKGROUND * summary[TOTAL_WEIGHT])
    # Raising one weight to the least lowers the others, which may then need raising too.
    for _ in range(k + 1):
        room, free_count = 1.0, background
        for j in range(k):
            if len(fixed) and fixed[j] >= 0:
                room -= fixed[j]
            elif theta[j][WEIGHT] * per_row < least:
                room -= least
            else:
                free_count += theta[j][WEIGHT]
        per_row, before = (room / free_count if free_count > 0 else 0.0), per_row
        if per_row == before:
            break
    for j in range(k):
        is_fixed = len(fixed) > 0 and fixed[j] >= 0
        theta[j][WEIGHT] = fixed[j] if is_fixed else max(theta[j][WEIGHT] * per_row, least)


@inner
def set_first_weights(theta: Floats, background: float) -> None:
    """Scale a start's weights to sum to 1, less the share of any background."""
    share = 1 - FIRST_BACKGROUND if background > -math.inf else 1.0
    total = total_weight(theta)
    for j in range(len(theta)):
        theta[j][WEIGHT] *= share / total


@inner
def background_growth(theta: Floats, move: Floats, background: float) -> float:
    """Return the relative change in the background's weight under EM's move."""
    return -total_weight(move) / (1 - total_weight(theta)) if background > -math.inf else 0.0


def _prepare(model: ConstantWeights, theta: Floats, extrapolated: bool, work: Workspace) -> bool:
    if not set_log_weights(theta, model.background, work.offsets[0]):
        return False
    return family.prepare(model.components, theta, extrapolated, work)


def _summarise(
    model: ConstantWeights,
    rows: Rows,
    weights: Floats,
    theta: Floats,
    summary: Floats,
    work: Workspace,
) -> None:
    expectation.expect(model, rows, weights, theta, summary, work, None)


def _add_log_weights(model: ConstantWeights, x: Floats, scores: Floats, scratch: None) -> None:
    bar_other_components(model.owners, model.components.n_components, x, x.shape[1] - 1, scores)


def _nothing_by_row(model: ConstantWeights, x: Floats, scores: Floats, scratch: None) -> None:
    pass


def _update(
    model: ConstantWeights,
    theta: Floats,
    summary: Floats,
    warm_up: int,
    target: Floats,
    work: Workspace,
) -> bool:
    if not family.update(model.components, theta, summary, warm_up, model.bounded, target, work):
        return False
    least_count = model.components.least_count if model.bounded else 0.0
    counts_to_weights(target, summary, model.fixed_weights, least_count)
    return True


def _gradient(
    model: ConstantWeights,
    theta: Floats,
    summary: Floats,
    move: Floats,
    out: Floats,
    work: Workspace,
) -> None:
    """The weights' part is taken from EM's move, so that it vanishes where they are held."""
    family.gradient(model.components, theta, summary, move, out, work)
    n_rows = total_weight(out) + summary[BACKGROUND_COUNT]
    background = background_growth(theta, move, model.background)
    for j in range(len(theta)):
        out[j][WEIGHT] = n_rows * (move[j][WEIGHT] / theta[j][WEIGHT] - background)


def _is_admissible(model: ConstantWeights, theta: Floats, summary: Floats, work: Workspace) -> bool:
    return family.is_admissible(model.components, theta, summary, work)


def _separation(model: ConstantWeights, one: Floats, other: Floats) -> float:
    return family.separation(model.components, one, other)


def _propose(
    model: ConstantWeights,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: Workspace,
) -> tuple[int, float]:
    warm_up = family.propose(model.components, x, weights, theta, attempt, stream, work)
    set_first_weights(theta, model.background)
    return warm_up


protocol.prepare.register(ConstantWeights, _prepare)
protocol.summarise.register(ConstantWeights, _summarise)
protocol.update.register(ConstantWeights, _update)
protocol.gradient.register(ConstantWeights, _gradient)
protocol.is_admissible.register(ConstantWeights, _is_admissible)
protocol.separation.register(ConstantWeights, _separation)
protocol.propose.register(ConstantWeights, _propose)
expectation.add_log_weights.register(ConstantWeights, _add_log_weights)
expectation.add_mixing_sums.register(ConstantWeights, _nothing_by_row)
