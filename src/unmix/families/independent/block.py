"""The block of Gaussian columns: copy it out of each line, and call the Gaussian family's kernels.

Every function takes the Gaussians first. Where they are None, the rest of it is never compiled.
"""

from typing import Any

from unmix.engine.layout import COUNT, WEIGHT
from unmix.families.gaussian import admissibility, covariances, incomplete
from unmix.families.gaussian import update as steps
from unmix.families.gaussian.incomplete import Incomplete
from unmix.families.independent.model import MOVE, OUT, POINT, PREPARED, Table, TableWorkspace
from unmix.mixing.components import unwrap_lines, wrap_lines
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner
from unmix.numerics.matrices import add_multiple, copy, fill


@inner
def n_packed_columns(gaussians: Any) -> int:
    """Return how many columns of a packed row are the block's."""
    if gaussians is None:
        return 0
    return gaussians.limits.shape[1] + 1


@inner
def _unwrap_sums(summary: Floats, sums: Floats) -> None:
    for j in range(len(sums) - 1):
        copy(summary[j, 0, : sums[j].size], sums[j])
        sums[j][COUNT] = summary[j][COUNT]


@inner
def prepare(gaussians: Any, theta: Floats, extrapolated: bool, work: TableWorkspace) -> bool:
    if gaussians is None:
        return True
    own = work.thetas[PREPARED]
    unwrap_lines(theta, own)
    is_mixture = steps.prepare(gaussians, own, extrapolated, work.block)
    wrap_lines(own, theta)
    return is_mixture


@inner
def write_scores(
    gaussians: Any, rows: Table, start: int, stop: int, weights: Floats, work: TableWorkspace
) -> int:
    """Write the block's scores, or zeros. Return where the rows with one pattern of gaps end."""
    if gaussians is None:
        fill(work.scores[:-1], 0.0)
        return stop
    own, theta = Incomplete(rows.x, rows.gaps), work.thetas[PREPARED]
    return incomplete.score_block(own, start, stop, weights, gaussians, theta, work.block)[0]


@inner
def add_sums(
    gaussians: Any, rows: Table, start: int, weights: Floats, summary: Floats, work: TableWorkspace
) -> None:
    if gaussians is None:
        return
    own, theta = Incomplete(rows.x, rows.gaps), work.thetas[PREPARED]
    fill(work.sums, 0.0)
    incomplete.add_block_sums(own, start, weights, gaussians, theta, work.sums, work.block)
    for j in range(len(theta)):
        add_multiple(summary[j, 0, : theta[j].size], 1.0, work.sums[j].reshape(-1))


@inner
def update(
    gaussians: Any,
    theta: Floats,
    summary: Floats,
    warm_up: int,
    bounded: bool,
    target: Floats,
    work: TableWorkspace,
) -> bool:
    if gaussians is None:
        return True
    own, updated = work.thetas[POINT], work.thetas[OUT]
    unwrap_lines(theta, own)
    _unwrap_sums(summary, work.sums)
    is_sound = steps.update(gaussians, own, work.sums, warm_up, bounded, updated, work.block)
    wrap_lines(updated, target)
    return is_sound


@inner
def gradient(
    gaussians: Any, theta: Floats, summary: Floats, move: Floats, out: Floats, work: TableWorkspace
) -> None:
    if gaussians is None:
        return
    own, own_move, own_out = work.thetas[POINT], work.thetas[MOVE], work.thetas[OUT]
    unwrap_lines(theta, own)
    unwrap_lines(move, own_move)
    _unwrap_sums(summary, work.sums)
    steps.gradient(gaussians, own, work.sums, own_move, own_out, work.block)
    wrap_lines(own_out, out)


@inner
def are_wide_enough(gaussians: Any, theta: Floats, summary: Floats, work: TableWorkspace) -> bool:
    if gaussians is None:
        return True
    unwrap_lines(theta, work.thetas[POINT])
    _unwrap_sums(summary, work.sums)
    return admissibility.are_wide_enough(gaussians, work.thetas[POINT], work.sums, work.block)


@inner
def separation(gaussians: Any, one: Floats, other: Floats) -> float:
    """This and those below take one component's block, in its own shape."""
    if gaussians is None:
        return 0.0
    return admissibility.separation(gaussians, one, other)


@inner
def misfit(block: Floats, values: Floats) -> float:
    """Return a row's squared distance from a component's means, in its sds."""
    total = 0.0
    for a in range(block.shape[1] - 1):
        total += (values[a] - block[-1, a]) ** 2 / covariances.variance(block, a)
    return total


@inner
def lean(block: Floats, values: Floats, share: float) -> None:
    """Move a component's means a share of the way to a row's values."""
    for a in range(block.shape[1] - 1):
        block[-1, a] += share * (values[a] - block[-1, a])


@inner
def reset(block: Floats, variance: float) -> None:
    """Centre a component on the data, with a weight of 1."""
    fill(block, 0.0)
    covariances.set_spherical(block, variance)
    block[WEIGHT] = 1.0
