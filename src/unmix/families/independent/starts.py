"""Starts for the search. Each new component is an older one, or all the data, leaning to a row."""

import math

from unmix.engine.layout import NO_WARM_UP, WEIGHT
from unmix.families.gaussian.update import POOLED, SHRUNK
from unmix.families.independent import block, items, singles
from unmix.families.independent.kernels import first_columns
from unmix.families.independent.model import Independent, TableWorkspace
from unmix.families.moves import pick_any_row, pick_to_split, vacate
from unmix.numerics import draws
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import inner
from unmix.numerics.matrices import copy, fill

_CONTENDERS = 12  # rows that compete to be leant to
_ANY_HOST = -1


@inner
def propose(
    model: Independent,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: TableWorkspace,
) -> tuple[int, float]:
    if theta[0][WEIGHT] == 0:
        _scatter(model, x, weights, theta, attempt, stream, work)
        return POOLED, 1.0
    if theta[-1][WEIGHT] > 0:
        vacate(model, theta, 2 * draws.uniform(stream) ** 2, 0.6, stream, work)
    # At a maximum, probabilities of zero bar rows from moving.
    softening = 0.3 * draws.uniform(stream) ** 3
    for j in range(len(theta)):
        if theta[j][WEIGHT] > 0:
            items.soften(model.items, theta[j, 0], softening)
            singles.soften(model.singles, theta[j, 0], softening, work.spare)
    for j in range(len(theta)):
        if theta[j][WEIGHT] == 0 and draws.uniform(stream) < 0.5:
            _split(model, x, weights, theta, j, stream, work)
        elif theta[j][WEIGHT] == 0:
            _insert(model, x, weights, theta, j, stream, work)
    has_block = model.block_shape[0] > 1
    return SHRUNK if has_block and draws.uniform(stream) < 0.5 else NO_WARM_UP, 1.0


@inner
def width(model: Independent, component: Floats) -> float:
    """Return how mixed a component's answers are: its chances of two rows differing, summed."""
    total = 0.1 + len(model.items.bundles)
    for place in range(len(model.items.overall)):
        total -= component[0, place] ** 4
    return max(total, 0.1)


@inner
def _scatter(
    model: Independent,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: TableWorkspace,
) -> None:
    """Lean each component to a row: one far from the others', or any."""
    eagerness = 0.0 if attempt % 3 == 1 else 4.0
    shares = 0.1 + 0.5 * draws.uniform(stream), 0.3 + 0.6 * draws.uniform(stream)
    for j in range(len(theta)):
        pack, lane, _ = _pick_row(model, x, weights, theta, _ANY_HOST, eagerness, stream)
        line = theta[j, 0]
        fill(line, 0.0)
        items.soften(model.items, line, 1.0)
        copy(model.singles.overall, line[model.singles.starts[0] : model.singles.starts[-1]])
        block.reset(line[model.singles.starts[-1] :].reshape(model.block_shape), 0.5)
        _lean(model, line, x[pack, :, lane], shares, work)


@inner
def _split(
    model: Independent,
    x: Floats,
    weights: Floats,
    theta: Floats,
    place: int,
    stream: Stream,
    work: TableWorkspace,
) -> None:
    """Divide a component in two, which lean to different rows of its own."""
    host = pick_to_split(model, theta, 1.0, stream)
    first = _pick_row(model, x, weights, theta, host, 0.0, stream)
    second = _pick_row(model, x, weights, theta, host, 0.0, stream)
    theta[host][WEIGHT] *= 0.5
    copy(theta[host], theta[place])
    shares = 0.05 + 0.3 * draws.uniform(stream), 0.2 + 0.4 * draws.uniform(stream)
    _lean(model, theta[host, 0], x[first[0], :, first[1]], shares, work)
    _lean(model, theta[place, 0], x[second[0], :, second[1]], shares, work)


@inner
def _insert(
    model: Independent,
    x: Floats,
    weights: Floats,
    theta: Floats,
    place: int,
    stream: Stream,
    work: TableWorkspace,
) -> None:
    """Put a light copy of the nearest component close to a row: any, or one that fits badly."""
    eagerness = 6.0 if draws.uniform(stream) < 0.5 else 0.0
    pack, lane, host = _pick_row(model, x, weights, theta, _ANY_HOST, eagerness, stream)
    copy(theta[host], theta[place])
    shares = 0.3 + 0.6 * draws.uniform(stream), 0.9
    _lean(model, theta[place, 0], x[pack, :, lane], shares, work)
    theta[place][WEIGHT] *= 0.3 * 0.1 ** draws.uniform(stream)


@inner
def _lean(
    model: Independent, line: Floats, row: Floats, shares: tuple[float, float], work: TableWorkspace
) -> None:
    """Move a component towards a row, by one share in its items and another in its numbers."""
    first_item, first_single = first_columns(model)
    items.lean(model.items, line, row[first_item:], shares[0])
    singles.lean(model.singles, line, row[first_single:], shares[1], work.spare)
    block.lean(line[model.singles.starts[-1] :].reshape(model.block_shape), row, shares[1])


@inner
def _misfit(model: Independent, line: Floats, row: Floats) -> float:
    first_item, first_single = first_columns(model)
    total = 1e-12 + items.misfit(model.items, line, row[first_item:])
    total += singles.misfit(model.singles, line, row[first_single:])
    return total + block.misfit(line[model.singles.starts[-1] :].reshape(model.block_shape), row)


@inner
def _pick_row(
    model: Independent,
    x: Floats,
    weights: Floats,
    theta: Floats,
    host: int,
    eagerness: float,
    stream: Stream,
) -> tuple[int, int, int]:
    """Return the pack, lane and nearest component of a row, at odds of misfit ** eagerness.

    One that is nearest to `host` is preferred.
    """
    trust_in_weights = draws.uniform(stream)  # a sample's light rows are its unusual ones
    chosen, best = (0, 0, 0), -math.inf
    for _ in range(_CONTENDERS if eagerness or host != _ANY_HOST else 3):
        pack, lane = pick_any_row(weights, stream)
        nearest, least = 0, 1e100
        for j in range(len(theta)):
            if theta[j][WEIGHT] > 0:
                misfit = _misfit(model, theta[j, 0], x[pack, :, lane])
                if misfit < least:
                    nearest, least = j, misfit
        score = trust_in_weights * math.log(weights[pack, lane]) + 100.0 * (nearest == host)
        score += draws.gumbel(stream) + eagerness * math.log(max(least, 1e-12))
        if score > best:
            chosen, best = (pack, lane, nearest), score
    return chosen
