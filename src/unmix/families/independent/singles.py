"""The kernels of single columns, which rest on those of `unmix.families.distributions`.

A single's sums are one for each of its parameters, and then the rows that have its value.
"""

from typing import NamedTuple

from unmix.engine.layout import COUNT, NO_WARM_UP, WEIGHT
from unmix.families.admissibility import CLEAR
from unmix.families.distributions import compiled
from unmix.families.distributions import update as steps
from unmix.families.distributions.compiled import call
from unmix.families.distributions.model import TYPICAL, Univariate, least_variance
from unmix.families.independent.model import MOVE, OUT, POINT, Singles, TableWorkspace
from unmix.mixing.components import Workspace
from unmix.numerics.arrays import Floats
from unmix.numerics.blocks import block_total
from unmix.numerics.kernel import inner
from unmix.numerics.matrices import copy, fill
from unmix.numerics.packs import if_less, load, store

_VALUES, _TERMS, _SUMS = range(3)  # layers of a workspace's packs
_MEAN, _VARIANCE = range(2)


class _Alone(NamedTuple):
    """One single as its own family knows it, in views of the workspace's room."""

    model: Univariate
    thetas: Floats  # at POINT, MOVE and OUT
    summary: Floats
    work: Workspace


@inner
def _alone(singles: Singles, single: int, work: TableWorkspace) -> _Alone:
    first = singles.starts[single] - singles.starts[0]
    k, size = len(work.cell_scores), singles.starts[single + 1] - singles.starts[single] + 1
    flags, ends, room = singles.flags[single], singles.ends[single], work.room
    model = Univariate(
        address=singles.addresses[single],
        n_components=k,
        least_count=0.0,  # the whole product decides when a component has emptied
        is_tied=False,
        has_spread=flags[0],
        is_discrete=flags[1],
        is_scored=flags[2],
        holds_floor=False,
        cost=1.0,
        ends=(ends[0], ends[1]),
        ranges=singles.ranges[:, first : first + size - 1],
        limits=singles.limits[single],
        edges=work.spare[:0],
        fixed=work.packs[:0],
    )
    thetas = room[0, : 4 * k * size].reshape((4, k, 1, size))
    summary = room[1, : (k + 1) * 2 * size].reshape((k + 1, 2, size))
    factors = room[2, : (k + 1) * size * size].reshape((k + 1, size, size))
    matrices = room[3, : 3 * size].reshape((1, 3, size))
    own_work = Workspace(factors, work.offsets, work.scores, work.block.packs, matrices)
    return _Alone(model, thetas, summary, own_work)


@inner
def _unwrap(singles: Singles, single: int, theta: Floats, own: Floats) -> None:
    for j in range(len(theta)):
        copy(theta[j, 0, singles.starts[single] : singles.starts[single + 1]], own[j, 0, :-1])
        own[j][WEIGHT] = theta[j][WEIGHT]


@inner
def _wrap(singles: Singles, single: int, own: Floats, theta: Floats) -> None:
    for j in range(len(theta)):
        copy(own[j, 0, :-1], theta[j, 0, singles.starts[single] : singles.starts[single + 1]])


@inner
def _unwrap_sums(
    singles: Singles, single: int, summary: Floats, first_sum: int, own: Floats
) -> None:
    start, end = _sums_of(singles, single)
    for j in range(len(summary) - 1):
        copy(summary[j, 1, first_sum + start : first_sum + end + 1], own[j, 1])
        own[j, 1, -1] += 1e-200  # a component may have no row with this value
        own[j][COUNT] = summary[j][COUNT]


@inner
def _moments(singles: Singles, single: int, line: Floats) -> tuple[float, float]:
    address, own = singles.addresses[single], line[singles.starts[single] :]
    mean = call(address, compiled.MEAN, own, own, own, own, 0)
    return mean, call(address, compiled.VARIANCE, own, own, own, own, 0)


@inner
def _set_moments(
    singles: Singles, single: int, line: Floats, mean: float, variance: float, spare: Floats
) -> None:
    own = line[singles.starts[single] :]
    spare[0], spare[1] = mean, variance
    call(singles.addresses[single], compiled.FROM_MOMENTS, own, spare, spare, own, 0)


@inner
def _sums_of(singles: Singles, single: int) -> tuple[int, int]:
    """Return where a single's sums begin among all the singles', and where its count is."""
    shift = single - singles.starts[0]
    return singles.starts[single] + shift, singles.starts[single + 1] + shift


@inner
def _stage_values(singles: Singles, single: int, x: Floats, column: int, values: Floats) -> None:
    """Copy a block's values, with one from the support in place of each gap."""
    for pack in range(len(x)):
        value, is_known = load(x, (pack, column)), load(x, (pack, column + 1))
        store(values, pack, if_less(0.0, is_known, value, singles.limits[single, TYPICAL]))


@inner
def prepare(singles: Singles, theta: Floats, extrapolated: bool, work: TableWorkspace) -> bool:
    for single in range(len(singles.addresses)):
        model, thetas, _, own_work = _alone(singles, single, work)
        _unwrap(singles, single, theta, thetas[POINT])
        if not steps.prepare(model, thetas[POINT], extrapolated, own_work):
            return False
        _wrap(singles, single, thetas[POINT], theta)
    return True


@inner
def add_scores(
    singles: Singles, x: Floats, first: int, theta: Floats, work: TableWorkspace
) -> None:
    values, logs = work.packs[_VALUES], work.packs[_TERMS]
    for single in range(len(singles.addresses)):
        column, address = first + 2 * single, singles.addresses[single]
        _stage_values(singles, single, x, column, values)
        for j in range(len(theta)):
            own = theta[j, 0, singles.starts[single] :]
            call(address, compiled.LOG_DENSITIES, own, values, values, logs, len(x))
            for pack in range(len(x)):
                score = if_less(0.0, load(x, (pack, column + 1)), -2.0 * load(logs, pack), 0.0)
                store(work.scores, (j, pack), load(work.scores, (j, pack)) + score)


@inner
def add_sums(
    singles: Singles,
    x: Floats,
    first: int,
    theta: Floats,
    summary: Floats,
    first_sum: int,
    work: TableWorkspace,
) -> None:
    values, shares, lanes = work.packs[_VALUES], work.packs[_TERMS], work.packs[_SUMS]
    for single in range(len(singles.addresses)):
        column, address = first + 2 * single, singles.addresses[single]
        start, end = _sums_of(singles, single)
        _stage_values(singles, single, x, column, values)
        for j in range(len(theta)):
            own, sums = theta[j, 0, singles.starts[single] :], summary[j, 1, first_sum:]
            for pack in range(len(x)):
                store(shares, pack, load(work.scores, (j, pack)) * load(x, (pack, column + 1)))
            fill(lanes[: end - start], 0.0)
            call(address, compiled.STATISTICS, own, values, shares, lanes, len(x))
            for place in range(start, end):
                sums[place] += block_total(lanes[place - start :], 1)
            sums[end] += block_total(shares, len(x))


@inner
def update(
    singles: Singles,
    theta: Floats,
    summary: Floats,
    first_sum: int,
    is_lenient: bool,
    target: Floats,
    work: TableWorkspace,
) -> bool:
    for single in range(len(singles.addresses)):
        model, thetas, sums, own_work = _alone(singles, single, work)
        _unwrap(singles, single, theta, thetas[POINT])
        _unwrap_sums(singles, single, summary, first_sum, sums)
        if not steps.update(
            model, thetas[POINT], sums, NO_WARM_UP, is_lenient, thetas[OUT], own_work
        ):
            return False
        _wrap(singles, single, thetas[OUT], target)
    return True


@inner
def gradient(
    singles: Singles,
    theta: Floats,
    summary: Floats,
    first_sum: int,
    move: Floats,
    out: Floats,
    work: TableWorkspace,
) -> None:
    for single in range(len(singles.addresses)):
        model, thetas, sums, own_work = _alone(singles, single, work)
        _unwrap(singles, single, theta, thetas[POINT])
        _unwrap(singles, single, move, thetas[MOVE])
        _unwrap_sums(singles, single, summary, first_sum, sums)
        steps.gradient(model, thetas[POINT], sums, thetas[MOVE], thetas[OUT], own_work)
        _wrap(singles, single, thetas[OUT], out)


@inner
def are_wide_enough(singles: Singles, line: Floats, work: TableWorkspace) -> bool:
    for single in range(len(singles.addresses)):
        mean, variance = _moments(singles, single, line)
        if not variance > CLEAR * least_variance(_alone(singles, single, work).model, mean):
            return False
    return True


@inner
def separation(singles: Singles, one: Floats, other: Floats) -> float:
    total = 0.0
    for single in range(len(singles.addresses)):
        mean, variance = _moments(singles, single, one)
        other_mean, other_variance = _moments(singles, single, other)
        total += 2 * (mean - other_mean) ** 2 / (variance + other_variance)
        if singles.flags[single, 0]:
            total += 2 * ((variance - other_variance) / (variance + other_variance)) ** 2
    return total


@inner
def misfit(singles: Singles, line: Floats, values: Floats) -> float:
    """Return a row's squared distance from a component's means, in the data's sds."""
    total = 0.0
    for single in range(len(singles.addresses)):
        gap = values[2 * single] - _moments(singles, single, line)[0]
        total += values[2 * single + 1] * gap**2 / singles.moments[single, _VARIANCE]
    return total


@inner
def lean(singles: Singles, line: Floats, values: Floats, share: float, spare: Floats) -> None:
    """Move a component's means a share of the way to a row's values."""
    for single in range(len(singles.addresses)):
        if values[2 * single + 1]:
            mean, variance = _moments(singles, single, line)
            _set_moments(
                singles, single, line, mean + share * (values[2 * single] - mean), variance, spare
            )


@inner
def soften(singles: Singles, line: Floats, share: float, spare: Floats) -> None:
    """Move a component's moments a share of the way to the data's."""
    for single in range(len(singles.addresses)):
        mean, variance = _moments(singles, single, line)
        mean += share * (singles.moments[single, _MEAN] - mean)
        variance += share * (singles.moments[single, _VARIANCE] - variance)
        _set_moments(singles, single, line, mean, variance, spare)
