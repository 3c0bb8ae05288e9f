"""The functions of `unmix.mixing.components`, each made of its three parts' own."""

from unmix.engine.layout import COUNT, NO_WARM_UP, WEIGHT
from unmix.families.admissibility import are_populated_and_distinct, has_emptied
from unmix.families.independent import block, items, singles
from unmix.families.independent.model import Independent, Table, TableWorkspace
from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner

_WARM_UP_ROWS = 1.0  # that answer as all the data do, and keep a start's probabilities off zero


@inner
def first_columns(model: Independent) -> tuple[int, int]:
    """Return where a packed row's items begin, and where its singles do."""
    first = block.n_packed_columns(model.gaussians)
    return first, first + len(model.items.cell_starts) - 1


@inner
def prepare(model: Independent, theta: Floats, extrapolated: bool, work: TableWorkspace) -> bool:
    if not singles.prepare(model.singles, theta, extrapolated, work):
        return False
    for j in range(len(theta)):
        items.prepare(model.items, theta[j, 0], work.cell_scores[j])
    return block.prepare(model.gaussians, theta, extrapolated, work)


@inner
def score_block(
    rows: Table,
    start: int,
    stop: int,
    weights: Floats,
    model: Independent,
    theta: Floats,
    work: TableWorkspace,
) -> tuple[int, float]:
    end = block.write_scores(model.gaussians, rows, start, stop, weights, work)
    first_item, first_single = first_columns(model)
    items.add_scores(rows.x[start:end], first_item, work)
    singles.add_scores(model.singles, rows.x[start:end], first_single, theta, work)
    return end, 1.0


@inner
def add_block_sums(
    rows: Table,
    start: int,
    weights: Floats,
    model: Independent,
    theta: Floats,
    summary: Floats,
    work: TableWorkspace,
) -> None:
    x, first_sum = rows.x[start : start + len(weights)], model.items.cell_starts[-1]
    items.add_sums(len(weights), summary, work)
    singles.add_sums(model.singles, x, first_columns(model)[1], theta, summary, first_sum, work)
    block.add_sums(model.gaussians, rows, start, weights, summary, work)


@inner
def update(
    model: Independent,
    theta: Floats,
    summary: Floats,
    warm_up: int,
    bounded: bool,
    target: Floats,
    work: TableWorkspace,
) -> bool:
    is_warming_up, first_sum = warm_up != NO_WARM_UP, model.items.cell_starts[-1]
    is_lenient = bounded or is_warming_up
    for j in range(len(theta)):
        if has_emptied(model, summary[j][COUNT], is_lenient):
            return False
        line, sums = theta[j, 0], summary[j, 1]
        items.update(model.items, line, sums, _WARM_UP_ROWS * is_warming_up, target[j, 0])
        target[j][WEIGHT] = summary[j][COUNT]
    if not singles.update(model.singles, theta, summary, first_sum, is_lenient, target, work):
        return False
    return block.update(model.gaussians, theta, summary, warm_up, bounded, target, work)


@inner
def gradient(
    model: Independent,
    theta: Floats,
    summary: Floats,
    move: Floats,
    out: Floats,
    work: TableWorkspace,
) -> None:
    first_sum = model.items.cell_starts[-1]
    for j in range(len(theta)):
        items.gradient(model.items, theta[j, 0], summary[j, 1], out[j, 0])
        out[j][WEIGHT] = summary[j][COUNT]
    singles.gradient(model.singles, theta, summary, first_sum, move, out, work)
    block.gradient(model.gaussians, theta, summary, move, out, work)


@inner
def is_admissible(model: Independent, theta: Floats, summary: Floats, work: TableWorkspace) -> bool:
    for j in range(len(theta)):
        if not singles.are_wide_enough(model.singles, theta[j, 0], work):
            return False
    if not are_populated_and_distinct(model, theta, summary):
        return False
    return block.are_wide_enough(model.gaussians, theta, summary, work)


@inner
def separation(model: Independent, one: Floats, other: Floats) -> float:
    first, shape = model.singles.starts[-1], model.block_shape
    blocks = one[0, first:].reshape(shape), other[0, first:].reshape(shape)
    total = items.separation(model.items, one[0], other[0])
    total += singles.separation(model.singles, one[0], other[0])
    return total + block.separation(model.gaussians, blocks[0], blocks[1])
