"""Pictures of a mixture of regressions: its lines or trajectories, and its coefficients."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from unmix.data.design import Design
from unmix.data.design import labels as column_labels
from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.data.subjects import by_row, for_each_row
from unmix.errors import InputError
from unmix.families.regression.fitted import FittedLaws
from unmix.families.regression.general.fitted import GeneralLaws
from unmix.families.regression.general.response import IDENTITY, LOGIT
from unmix.numerics.arrays import Floats, Ints
from unmix.plots.canvas import (
    GREY,
    INK,
    add_legend,
    colour,
    draw_points,
    legend_entry,
    literal,
    marker,
    prepare,
)

if TYPE_CHECKING:
    import pandas as pd

_MOST_COEFFICIENTS = 24
_CROWD = 1000  # rows
_MOST_TRAJECTORIES, _FEWEST_TRAJECTORIES = 300, 15  # in all, and of a group
_TURNS = 6  # times that a smooth term may cross its own range


def abscissa(design: Design) -> int | None:
    """Return the predictor against which the laws are curves, as x is in x + I(x**2), if any."""
    variables: tuple[str, ...] = getattr(design.predictors, "variables", ())
    names = column_labels(design.predictors, "x")
    if len(variables) == 1 and variables[0] in names:
        return names.index(variables[0])
    return 0 if len(names) == 1 else None


def plot_laws(
    laws: FittedLaws, design: Design, data: Observations, heaps: Iterable[float], ax: Axes | None
) -> Axes:
    """Draw the rows in the colours of their laws: with the lines, or else against predictions."""
    ax, rows = prepare(ax), by_row(data)
    column = abscissa(design) if data.spans is None else _time_column(rows)
    labels = for_each_row(data, laws.labels(data))
    names = [legend_entry(j, weight) for j, weight in enumerate(laws.weights)]
    y, title = rows.y, design.response_name
    if column is None:
        own = laws.means(rows)[np.arange(len(rows)), labels.clip(0)]
        draw_points(ax, own, y, labels)
        ax.axline((own[0], own[0]), slope=1, color=GREY, linewidth=1, zorder=0)
        for j, name in enumerate(names):
            ax.plot([], marker(j), color=colour(j), ms=5, label=name)
        ax.set_xlabel("predicted by the row's own law")
    else:
        x, (y, title) = rows.x[:, column], _at_unit_exposure(laws, rows, title)
        if data.spans is None:
            draw_points(ax, x, y, labels)
        else:
            _draw_trajectories(ax, x, y, rows, labels)
        ax.set_ylim(ax.get_ylim())  # a steep law must not squeeze the rows
        along = _along(rows, column, design)
        # A white edge keeps a line visible in a crowd, but would hide a few rows that lie on it.
        is_crowded = len(x) > _CROWD or data.spans is not None
        halo = [withStroke(linewidth=3.5, foreground="white")] if is_crowded else []
        for j, line in enumerate(laws.means(along).T):
            ax.plot(along.x[:, column], line, color=colour(j), path_effects=halo, label=names[j])
        ax.set_xlabel(literal(column_labels(design.predictors, "x")[column]))
    for value in heaps:
        ax.axhline(value, color=INK, linestyle="--", linewidth=1, label=f"heap at {value:g}")
    ax.set_ylabel(literal(title))
    add_legend(ax)
    return ax


def _time_column(rows: Observations) -> int | None:
    """Return the first predictor that varies within subjects, if any does."""
    assert rows.subjects is not None
    is_same_subject = np.diff(rows.subjects) == 0
    varying = np.flatnonzero(np.diff(rows.x, axis=0)[is_same_subject].any(axis=0))
    return int(varying[0]) if varying.size else None


def _at_unit_exposure(laws: FittedLaws, rows: Observations, title: str) -> tuple[Floats, str]:
    """Return the response and its name, for one trial and no offset, as the laws are drawn."""
    y, link = rows.y, laws.response.link if isinstance(laws, GeneralLaws) else IDENTITY
    if rows.trials is not None:
        return y / rows.trials.clip(1), f"{title} per trial"
    if rows.offsets is None or link == LOGIT:
        return y, title
    if link == IDENTITY:
        return y - rows.offsets, f"{title} less the offset"
    return y / np.exp(rows.offsets), f"{title} per unit of exposure"


def _along(rows: Observations, column: int, design: Design) -> Observations:
    """Return rows in order of one predictor, with those that do not follow it at their means."""
    order = np.argsort(rows.x[:, column])
    x = rows.x[order[np.r_[0, np.arange(len(order))[evenly_spaced(len(order))], -1]]]
    if abscissa(design) is None:
        steps = np.abs(np.diff(x, axis=0))
        # A function of this predictor moves little from each row to the next, as it does itself.
        is_tied = steps[:, column] == 0
        is_apart = steps[is_tied].any(axis=0) | (steps.sum(axis=0) > _TURNS * np.ptp(x, axis=0))
        x[:, is_apart] = rows.x[:, is_apart].mean(axis=0)
    return Observations(np.full((len(x), 1), np.nan), predictors=x)


def _draw_trajectories(ax: Axes, x: Floats, y: Floats, rows: Observations, labels: Ints) -> None:
    """Join each subject's rows, for a fair share of many subjects and some of every group."""
    subjects: Any = rows.subjects
    stride = -(-(subjects.max() + 1) // _MOST_TRAJECTORIES)
    opacity = float(np.interp(subjects.max() / stride, [30, _MOST_TRAJECTORIES], [0.5, 0.2]))
    for label in np.unique(labels):
        members = np.unique(subjects[labels == label])
        count = max(len(members) // stride, _FEWEST_TRAJECTORIES)
        own = np.flatnonzero(np.isin(subjects, members[evenly_spaced(len(members), count)]))
        own = own[np.lexsort((x[own], subjects[own]))]
        breaks = np.flatnonzero(np.diff(subjects[own])) + 1
        path = (np.insert(axis[own], breaks, np.nan) for axis in (x, y))
        ax.plot(*path, ".-", color=colour(label), alpha=opacity, linewidth=0.6, ms=1.5)


def plot_coefficients(intervals: "pd.DataFrame", names: tuple[str, ...], ax: Axes | None) -> Axes:
    """Draw each law's nonzero coefficients with their intervals; of many, the surest."""
    features = {f"coef[{name}]": name for name in names}
    table = intervals[intervals.parameter.isin(features) & (intervals.estimate != 0)]
    if table.empty:
        raise InputError("This fit has no coefficients but its intercepts.")
    strength = (table.estimate / table.se).abs().groupby(table.parameter, sort=False).max()
    shown = strength.index[strength.rank(ascending=False, method="first") <= _MOST_COEFFICIENTS]
    ax, k = prepare(ax), intervals.component.max() + 1
    ax.axvline(0, color=GREY, linewidth=1)
    for j, rows in table[table.parameter.isin(shown)].groupby("component"):
        heights = shown.get_indexer(rows.parameter) + (j - (k - 1) / 2) * 0.5 / k
        ax.hlines(heights, rows.lower, rows.upper, color=colour(j))
        ax.plot(rows.estimate, heights, marker(j), color=colour(j), ms=4, label=f"group {j}")
    ax.set_yticks(range(len(shown)), [literal(features[name], 30) for name in shown], size="small")
    rest = f" ({len(shown)} of {len(strength):,} shown)" if len(shown) < len(strength) else ""
    ax.set(xlabel=f"coefficient{rest}", ylim=(len(shown) - 0.5, -0.5))
    add_legend(ax)
    return ax
