"""The one rule for repeated values: they are rounding, a limit of measurement, or a group.

Where every group is far wider than a step, values are taken as exact. Otherwise a value stands for
its cell, so that the likelihood is bounded and a group may be as narrow as the data show.
"""

import functools
import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.account import Account
from unmix.data.observations import OPEN, Observations, Recording, Rounding
from unmix.data.scale import evenly_spaced, in_order, round_to
from unmix.data.ties import Levels
from unmix.engine.criteria import bic_penalty
from unmix.families.family import Family, Request
from unmix.fitting.outliers import solve_without_outliers
from unmix.fitting.search import Search, search
from unmix.numerics.arrays import Bools, Floats

_ROWS_SEEN, _FEW_ROWS = 20_000, 20
_MOST_INTERVALS = 200  # with more levels, a step is so fine that a blur does as well, and faster
_LEVELS_BESIDE_A_LIMIT = 12  # with fewer, an end level is a level like any other
_CELLS_A_SPREAD, _COUNTS_COMPARED = 20, (1, 2, 3, 4)  # to tell a limit from a group
_FINEST_STEP, _MOST_SPREADS = 1e-5, 100  # of the range, which outliers may have stretched
_WHOLLY = 0.99
_SPILL = 0.0027  # of the narrowest component, outside its cell; a group of no width has none
_KNOWN_OF_A_PILE = 2  # parameters: as a group, its place and width are not estimated


def read_ties(
    account: Account, request: Request, rng: np.random.Generator, groups: tuple[float, ...] = ()
) -> Account:
    """Return the account with its rows marked as they seem to have been recorded, and notes.

    `groups` are pile-ups that are known to be no limit.
    """
    data = account.data
    if not request.family.reads_ties or data.limits is not None:
        return account
    seen = data.take(evenly_spaced(len(data), _ROWS_SEEN))
    if data.bins is not None:
        counts = data.bins.counts
        is_coarse = Levels(np.arange(len(counts), dtype=float), counts, 1.0).is_coarse
        return replace(account, data=data.rounded(Rounding(None, is_coarse)))
    may_be_rounded = request.family.rounded_columns(data.values.shape[1])
    if not (tied := np.flatnonzero(_have_ties(seen) & may_be_rounded)).size:
        return account
    columns = {a: _levels(seen, a, data.scale.step[a]) for a in tied.tolist()}
    if data.values.shape[1] > 1:
        return _read_table(account, columns)
    account = _read_column(account, columns[0], request, rng, groups)
    if request.outliers == "background":
        return account
    return replace(account, data=with_end_cells(account.data, request.family))


def limits_that_hide_a_group(model: Any, limits: tuple[float, float]) -> tuple[float, ...]:
    """Return the limits that some component lies wholly beyond. Their pile-ups are groups."""
    if limits == OPEN:
        return ()
    marginal = model.in_column()
    hidden = marginal.cdf(limits[0]).max(), marginal.sf(limits[1]).max()
    return tuple(limit for limit, share in zip(limits, hidden, strict=True) if share > _WHOLLY)


def with_end_cells(data: Observations, family: Family) -> Observations:
    """Return the rows with each repeated extreme standing for its step, if the family has edges.

    A density that rises sharply there could otherwise explain those rows with half their step, or
    not at all: a positive value may have been rounded to zero.
    """
    is_rounded = data.rounding.steps is not None and not data.recording.resolution
    if not (family.has_edges and is_rounded and data.limits is None):
        return data
    cells = set(data.rounding.cells)
    for end, limit in zip(data.extremes[:, 0].tolist(), data.recording.censored, strict=True):
        rows = data.take(data.y == end)
        is_usable_limit = math.isfinite(limit) and not family.are_impossible(rows).any()
        repeats = len(rows) if (counts := _frequencies(rows)) is None else counts.sum()
        if repeats > 1 and not is_usable_limit:
            cells.add(end)
    return data.rounded(replace(data.rounding, cells=tuple(sorted(cells))))


def _have_ties(rows: Observations) -> Bools:
    """Return which columns repeat some value, and have another."""
    ordered = in_order(rows.values[evenly_spaced(len(rows))])
    apart = 1 if len(rows) < _FEW_ROWS else 2  # among more rows, a mere pair means nothing
    repeats = (ordered[:, apart:] == ordered[:, :-apart]).any(axis=1) | (
        _frequencies(rows) is not None
    )
    own = rows.values[:, repeats]
    repeats[repeats] = np.fmax.reduce(own) > np.fmin.reduce(own)
    return np.asarray(repeats)


def _frequencies(rows: Observations) -> Floats | None:
    """Return the weights if they count repeats. A fractional one is no evidence of a tie."""
    weights = rows.weights
    return weights if weights is not None and (weights == np.rint(weights)).all() else None


def _levels(rows: Observations, column: int, least_gap: float) -> Levels:
    is_known, counts = ~np.isnan(rows.values[:, column]), _frequencies(rows)
    counts = None if counts is None else counts[is_known]
    levels = Levels.of(
        rows.values[is_known, column], counts, rows.recording.resolution or least_gap
    )
    return levels if rows.recording.resolution else levels.on_grid()


def _read_table(account: Account, columns: dict[int, Levels]) -> Account:
    data, coarse = account.data, [a for a, levels in columns.items() if levels.is_coarse]
    steps = data.scale.step.copy()
    for a, levels in columns.items():
        steps[a] = levels.step
        if a in coarse:
            steps[a] = levels.pile_width() if levels.is_fine else levels.true_step(may_be_code=True)
    account = replace(
        account, data=data.rounded(Rounding(steps, bool(coarse), coarse=tuple(coarse)))
    )
    if not coarse:
        return account
    return account.noting(
        f"Values repeat heavily in {len(coarse)} of {len(steps)} columns, so each value is fitted "
        "as spread over its rounding step."
    )


def _read_column(
    account: Account,
    levels: Levels,
    request: Request,
    rng: np.random.Generator,
    groups: tuple[float, ...],
) -> Account:
    data, recording = account.data, account.data.recording
    if recording.resolution:
        return replace(account, data=data.rounded(Rounding(None, levels.is_coarse)))
    takes_intervals = request.outliers in ("aside", "keep")
    if takes_intervals and recording.is_exact:
        recording = replace(recording, censored=_find_limits(levels, request, rng, groups))
        account = account.noting(*limit_notes(levels, recording.censored))
    low, high = recording.censored
    inner = levels.take((levels.values > low) & (levels.values < high))
    is_coarse = len(inner) > 1 and inner.is_coarse
    step = levels.step
    if is_coarse:  # the least gap in a sample of exact values is chance, and must not set a width
        span = min(np.ptp(data.extremes), _MOST_SPREADS * data.scale.spread[0])
        step = max(levels.true_step(may_be_code=False), _FINEST_STEP * span)
    piles = inner.take(inner.are_piled)
    if is_coarse and takes_intervals and len(levels) <= _MOST_INTERVALS:
        recording = replace(recording, resolution=step)
    if is_coarse and levels.is_fine:
        shares = piles.counts / levels.counts.sum()
        account = account.noting(*map(_pile_note, piles.values, shares))
    elif is_coarse:
        account = account.noting(f"Values repeat heavily, so are fitted as rounded to {step:g}.")
    piled = tuple(piles.values.tolist())
    cells = piled if takes_intervals and not recording.resolution else ()
    rounding = Rounding(np.array([step]), is_coarse, piled, cells)
    return replace(account, data=replace(data, recording=recording).rounded(rounding))


def _find_limits(
    levels: Levels, request: Request, rng: np.random.Generator, known_groups: tuple[float, ...]
) -> tuple[float, float]:
    """Return the pile-ups at the ends that censoring explains better than groups of zero width do.

    The number of components is left open, so that every model of the same data reads them alike.
    """
    ends = [
        (open_end, float(levels.values[end]))
        if levels.are_piled[end] and levels.values[end] not in known_groups
        else (open_end,)
        for end, open_end in zip((0, -1), OPEN, strict=True)
    ]
    if len(levels) < _LEVELS_BESIDE_A_LIMIT or len(readings := [*itertools.product(*ends)]) == 1:
        return OPEN
    if request.family.are_impossible(Observations(levels.values[:, None])).any():
        return OPEN  # nothing lies past the end of its range
    others = levels.take(~levels.are_piled)
    spread = Observations(others.values[:, None]).scale.spread[0]
    # An odd number of levels a cell, so that none lies on an edge.
    step = levels.step * (int(spread / _CELLS_A_SPREAD / levels.step) | 1)
    snap = functools.partial(round_to, steps=step, origin=levels.values[levels.counts.argmax()])
    cells = Levels.of(snap(levels.values), levels.counts, step)
    piles, seed = snap(levels.values[levels.are_piled]).tolist(), rng.integers(2**63)
    request = Request(request.family.with_any_spread(), _COUNTS_COMPARED)

    def solve(rows: Observations) -> Search:
        return search(rows, request, np.random.default_rng(seed))

    every = Observations(cells.values[:, None], cells.counts, recording=Recording(step))
    if (rest := np.flatnonzero(~np.isin(cells.values, piles))).size > _COUNTS_COMPARED[-1]:
        others_alone = every.take(rest).rounded(Rounding(None, True))
        every = every.without(rest[solve_without_outliers(others_alone, solve)[1]])

    def bic(limits: tuple[float, ...]) -> float:
        low, high = snap(np.array(limits)).tolist()
        groups = tuple(value for value in piles if low < value < high)
        rows = replace(every, recording=Recording(step, (low, high)))
        best = solve(rows.rounded(Rounding(None, True, groups))).best
        spilt = 2 * _SPILL * cells.counts[np.isin(cells.values, groups)].sum()
        return best.bic - spilt - bic_penalty(_KNOWN_OF_A_PILE * len(groups), rows.total_weight)

    low, high = min(readings, key=bic)
    return low, high


def limit_notes(levels: Levels, limits: tuple[float, float]) -> list[str]:
    shares = levels.counts[[0, -1]] / levels.counts.sum()
    return [
        f"A pile-up at {limit:g}, with share {share:.3f} of the rows, is fitted as a limit of "
        f"measurement: those values are known only to lie at or {side} it."
        for limit, share, side in zip(limits, shares, ("below", "above"), strict=True)
        if math.isfinite(limit)
    ]


def _pile_note(value: float, share: float) -> str:
    return (
        f"A pile-up at {value:g}, with share {share:.3f} of the rows, may be a component of its "
        "own, of almost no width."
    )
