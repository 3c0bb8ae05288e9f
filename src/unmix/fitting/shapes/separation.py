"""Whether the components of a mixture of several columns are groups, judged pair by pair."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from unmix.data.observations import Observations
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.fitted_shaped import FittedShaped
from unmix.families.independent.fitted import FittedIndependent
from unmix.fitting.shapes.cells import Cells
from unmix.fitting.shapes.classes import difference_test
from unmix.fitting.shapes.populations import (
    BLENDED,
    DOUBT,
    FEW_ROWS,
    LONE_ROW,
    lead_of_one_population,
)
from unmix.fitting.shapes.scales import on_own_scale
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Floats

APART = 3.5  # in sds. The tiles that Gaussians cut a flat density into are about so far apart.
BEYOND_DOUBT = 4.0  # no one shape explains groups that are further apart
_DOUBT = 2 * DOUBT  # the line between two components was itself chosen to part them
_ROWS_PROJECTED = 20_000


class _Line(NamedTuple):
    """The direction that best parts two components, and their sds along it."""

    pair: list[int]
    direction: Floats
    sds: Floats
    separation: float


def has_lone_row(rows: Observations, model: Any) -> bool:
    return bool(model.weights.min() * rows.total_weight < LONE_ROW)


def stand_apart(rows: Observations, model: Any) -> bool:
    """Return whether every two components are so far apart, and further if one is much lighter."""
    return all(_is_wider(line, APART, model.weights) for line in _lines(rows, model))


def are_distinct(rows: Observations, model: Any, doubt: float = _DOUBT) -> bool:
    """Return whether no two components are one population, along the line that best parts them.

    One population must lead by more than `doubt`, in AIC.
    """
    if has_lone_row(rows, model):
        return False
    close = []
    for line in _lines(rows, model):
        if line.separation < BLENDED:
            return False
        if line.separation < BEYOND_DOUBT or _may_be_a_tail(rows, model, line):
            close.append(line)
    if not close:
        return True
    seen = rows.handful(_ROWS_PROJECTED)
    shares = model.memberships(seen) * seen.frequencies[:, None]
    seen, core = on_own_scale(seen, model)
    values = core.density.impute(seen.values) if seen.has_gaps else seen.values
    for pair, direction, sds, _ in close:
        along = Observations((values @ direction)[:, None], shares[:, pair].sum(axis=1))
        two = FittedGaussians(
            mixing=Mixing(core.weights[pair] / core.weights[pair].sum()),
            means=(core.means[pair] @ direction)[:, None],
            covariances=np.square(sds)[:, None, None],
            degrees_of_freedom=core.degrees_of_freedom,
        )
        if lead_of_one_population(*Cells.of(along, two).of_components([0, 1]), 5) > doubt:
            return False
    return True


def _is_wider(line: _Line, sds: float, weights: Floats) -> bool:
    """Return whether a pair is so many sds apart, with more for unequal weights.

    Those move the border towards the lighter, which may then be the other's tail.
    """
    return bool(line.separation * (line.separation - sds) >= np.ptp(np.log(weights[line.pair])))


def _may_be_a_tail(rows: Observations, model: Any, line: _Line) -> bool:
    """Return whether a far latent class is still in doubt, since no t tails have competed."""
    if not isinstance(model, FittedIndependent):
        return False
    is_small = model.weights[line.pair].min() * rows.total_weight < FEW_ROWS
    return is_small or not _is_wider(line, BEYOND_DOUBT, model.weights)


def _lines(rows: Observations, model: Any) -> Iterator[_Line]:
    """Yield a line for each pair of components that nothing but their measurements tells apart."""
    core = model.core if isinstance(model, FittedShaped) else model
    pairs: Iterator[list[int]] = map(list, itertools.combinations(range(core.n_components), 2))
    if owners := model.mixing.owners:  # components that labels own are groups, however they lie
        pairs = (pair for pair in pairs if min(owners[j] for j in pair) < 0)
    if isinstance(model, FittedIndependent):
        core, pairs = model.block, itertools.filterfalse(difference_test(rows, model), pairs)
    unit = core.sds.mean(axis=0)
    means, covariances = core.means / unit, core.covariances / np.outer(unit, unit)
    is_diagonal = core.coefficients_each == 1
    for pair in pairs:
        gap, pooled = means[pair[1]] - means[pair[0]], covariances[pair].mean(axis=0)
        direction = gap / pooled.diagonal() if is_diagonal else np.linalg.solve(pooled, gap)
        sds = np.sqrt(covariances[pair] @ direction @ direction)
        yield _Line(pair, direction / unit, sds, float(gap @ direction / (sds.mean() + 1e-300)))
