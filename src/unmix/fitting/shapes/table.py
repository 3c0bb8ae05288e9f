"""The default choice for several columns: log scales, t tails, and groups that stand apart."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unmix.data.observations import Observations
from unmix.families.gaussian.family import Gaussian
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.shaped import FittedShaped, Shaped, on_logs
from unmix.fitting.shapes.cells import Cells
from unmix.fitting.shapes.contest import SURCHARGE, Contest, Entry
from unmix.fitting.shapes.misfit import CHANCE, chance_of_long_tails
from unmix.fitting.shapes.populations import BLENDED, DOUBT, lead_of_one_population
from unmix.fitting.solution import Solution
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Floats

APART = 3.5  # in sds. The tiles that Gaussians cut a flat density into are no further apart.
_DOUBT = 2 * DOUBT  # the line between two components was itself chosen to part them
_ROWS_SEEN, _ROWS_PROJECTED = 2000, 20_000
_LEADING_STRUCTURES, _MOST_SCALES = 3, 3
_LEAST_GAIN = 2.0  # in BIC, for one column to take a log scale
_MOST_COLUMNS_WITH_TAILS = 40  # in more, tails take long and group the rows by their distance


class _Line(NamedTuple):
    """The direction that best parts two components, and their sds along it."""

    pair: list[int]
    direction: Floats
    sds: Floats
    separation: float


def choose_for_table(contest: Contest) -> Solution:
    """Return the best solution whose components are all groups."""
    request, rows = contest.request, contest.rows
    if (leader := contest.best(contest.entries)) is None:
        return contest.first
    may_join = request.criterion is None and len(request.first_counts) > 1
    tried: set[tuple[int, ...]] = {()}
    for _ in range(_MOST_SCALES):  # each new scale may show the groups more clearly
        is_mending = may_join and not _are_distinct(rows, leader.model)
        choices = [_columns_to_log(rows, leader.model)]
        if is_mending:  # its many components may hide a column's skew
            choices.append(tuple(sorted({*choices[0], *_columns_to_log(rows, None)})))
        if (logs := next((own for own in choices if own not in tried), None)) is None:
            break
        tried.add(logs)
        leader = _challenge(contest, leader, has_tails=False, logs=logs)
    if rows.values.shape[1] <= _MOST_COLUMNS_WITH_TAILS and (
        is_mending or _has_long_tails(rows, leader.model)
    ):
        leader = _challenge(contest, leader, has_tails=True, logs=_logs_of(leader))
    if not may_join:
        return contest.result(leader)
    return _best_groups(contest, leader)


def _best_groups(contest: Contest, leader: Entry) -> Solution:
    """Return the leader's solution if it mends no shape, or else the best whose groups stand apart.

    Where only one group is left by that rule, nearer ones may still be distinct.
    """
    are_distinct = functools.partial(_are_distinct, contest.rows)
    if are_distinct(leader.model):
        return contest.result(leader, are_distinct)
    ranked = contest.ranked()
    for rule in (_stand_apart, are_distinct):
        winner = next((entry for entry in ranked if rule(entry.model)), None)
        if winner and winner.score.n_components > 1:
            return contest.result(winner, rule)
    return contest.result(winner or contest.best_with(contest.request.first_counts[:1]))


def _stand_apart(model: Any) -> bool:
    """Return whether every two components are so far apart, and further if one is much lighter.

    Unequal weights move the border towards the lighter, which may then be the other's tail.
    """
    logs = np.log(model.weights)
    return all(
        line.separation**2 >= APART * line.separation + np.ptp(logs[line.pair])
        for line in _lines(model)
    )


def _are_distinct(rows: Observations, model: Any) -> bool:
    """Return whether no two components are one population, along the line that best parts them."""
    close = []
    for line in _lines(model):
        if line.separation < BLENDED:
            return False
        close += [line] * (line.separation < APART + 0.5)
    if not close:
        return True
    seen, core = _on_own_scale(rows.handful(_ROWS_PROJECTED), model)
    shares = core.memberships(seen) * seen.frequencies[:, None]
    values = core.density.impute(seen.values) if seen.has_gaps else seen.values
    for pair, direction, sds, _ in close:
        along = Observations((values @ direction)[:, None], shares[:, pair].sum(axis=1))
        two = FittedGaussians(
            mixing=Mixing(core.weights[pair] / core.weights[pair].sum()),
            means=(core.means[pair] @ direction)[:, None],
            covariances=np.square(sds)[:, None, None],
            degrees_of_freedom=core.degrees_of_freedom,
        )
        if lead_of_one_population(*Cells.of(along, two).of_components([0, 1]), 5) > _DOUBT:
            return False
    return True


def _lines(model: Any) -> Iterator[_Line]:
    core = model.core if isinstance(model, FittedShaped) else model
    unit = core.sds.mean(axis=0)
    means, covariances = core.means / unit, core.covariances / np.outer(unit, unit)
    is_diagonal = core.coefficients_each == 1
    for pair in map(list, itertools.combinations(range(core.n_components), 2)):
        gap, pooled = means[pair[1]] - means[pair[0]], covariances[pair].mean(axis=0)
        direction = gap / pooled.diagonal() if is_diagonal else np.linalg.solve(pooled, gap)
        sds = np.sqrt(covariances[pair] @ direction @ direction)
        yield _Line(pair, direction / unit, sds, float(gap @ direction / (sds.mean() + 1e-300)))


def _logs_of(entry: Entry) -> tuple[int, ...]:
    return entry.family.logs if isinstance(entry.family, Shaped) else ()


def _challenge(contest: Contest, leader: Entry, has_tails: bool, logs: tuple[int, ...]) -> Entry:
    """Enter these tails and scales with the structures that lead so far. Return who leads then."""
    names = list(dict.fromkeys(own.score.model for own in contest.ranked()))[:_LEADING_STRUCTURES]
    family = Shaped.like(Gaussian(variants=tuple(names)), has_tails, logs)
    most = leader.score.n_components
    counts = [k for k in contest.request.counts or range(1, most + 1) if k <= most]
    # Each count starts from the groups that lead there, as they lie on the new scale.
    leaders = (contest.best_with([k]) for k in counts)
    starts = [_on_scale(contest.rows, own.model, logs) for own in leaders if own]
    entry = contest.enter(family, counts, starts)
    return entry if entry and contest.value(entry) < contest.value(leader) else leader


def _on_scale(rows: Observations, model: Any, logs: tuple[int, ...]) -> FittedGaussians:
    """Return Gaussians of the same groups, with these columns logged."""
    seen = rows.handful(_ROWS_SEEN)
    core = _on_own_scale(seen, model)[1]
    if logs == getattr(model, "logs", ()):
        return core
    own = on_logs(seen, logs)
    shares = model.memberships(seen) * seen.frequencies[:, None] + 1e-12
    centred = replace(core, means=np.tile(own.scale.centre, (model.n_components, 1)))
    return centred.refitted(own, shares, own.scale.step)


def _columns_to_log(rows: Observations, model: FittedGaussians | None) -> tuple[int, ...]:
    """Return the columns that the components would fit better on a log scale, if that gains much.

    Without a model, the rows are one group. Coarse columns stay as they are, since
    their steps would no longer be even.
    """
    is_positive = np.fmin.reduce(rows.values) > 0 if rows.has_gaps else rows.extremes[0] > 0
    is_positive[list(rows.rounding.coarse)] = False
    if not (columns := np.flatnonzero(is_positive)).size:
        return ()
    seen = rows.handful(_ROWS_SEEN)
    shares = (model.memberships(seen) if model else 1.0) * seen.frequencies[:, None]
    is_known = ~np.isnan(seen.values[:, columns])
    values = np.where(is_known, seen.values[:, columns], rows.scale.centre[columns])
    counts = shares.T @ is_known + 1e-9

    def log_variances(own: Floats) -> Floats:
        own = (own - own.mean(axis=0)) * is_known
        variances = shares.T @ own**2 / counts - (shares.T @ own / counts) ** 2
        return np.log(np.maximum(variances, 1e-12 * own.var(axis=0)))

    logs = np.log(values)
    gains = (counts * (log_variances(values) - log_variances(logs))).sum(axis=0)
    gains -= 2 * shares.sum(axis=1) @ (logs * is_known)
    chosen = gains > _LEAST_GAIN
    return (
        tuple(columns[chosen].tolist()) if (gains[chosen] - _LEAST_GAIN).sum() > SURCHARGE else ()
    )


def _has_long_tails(rows: Observations, model: Any) -> bool:
    """Return whether rows' distances from their components vary more than Gaussians' do."""
    seen, core = _on_own_scale(rows.handful(_ROWS_SEEN), model)
    shares = core.memberships(seen) * seen.frequencies[:, None]
    distances = np.column_stack(
        [core.density.alone(j).nearest(seen.values) for j in range(len(core.means))]
    )
    known = (~np.isnan(seen.values)).sum(axis=1, keepdims=True)
    return chance_of_long_tails(distances, shares, known) < CHANCE


def _on_own_scale(rows: Observations, model: Any) -> tuple[Observations, FittedGaussians]:
    if isinstance(model, FittedShaped):
        return on_logs(rows, model.logs), model.core
    return rows, model
