"""Pictures of a mixture of regressions: its lines, and its coefficients."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from unmix.data.design import Design
from unmix.data.design import labels as column_labels
from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.errors import InputError
from unmix.families.regression.fitted import FittedLaws
from unmix.plots.canvas import (
    GREY,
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


def abscissa(design: Design) -> int | None:
    """Return the predictor against which the laws are curves, as x is in x + I(x**2), if any."""
    variables: tuple[str, ...] = getattr(design.predictors, "variables", ())
    names = column_labels(design.predictors, "x")
    if len(variables) == 1 and variables[0] in names:
        return names.index(variables[0])
    return 0 if len(names) == 1 else None


def plot_laws(laws: FittedLaws, design: Design, rows: Observations | None, ax: Axes | None) -> Axes:
    """Draw the rows in the colours of their laws: with the lines, or else against predictions."""
    rows = None if rows is None else rows.take(~rows.are_missing())
    if rows is None or not len(rows):
        raise InputError("There are no rows to draw. Pass them, with their response, as data=.")
    ax, column, labels = prepare(ax), abscissa(design), laws.labels(rows)
    names = [legend_entry(j, weight) for j, weight in enumerate(laws.weights)]
    if column is None:
        own = np.take_along_axis(laws.predictions(rows.x), labels.clip(0)[:, None], axis=1)[:, 0]
        draw_points(ax, own, rows.y, labels)
        ax.axline((own[0], own[0]), slope=1, color=GREY, linewidth=1, zorder=0)
        for j, name in enumerate(names):
            ax.plot([], marker(j), color=colour(j), ms=5, label=name)
        ax.set_xlabel("predicted by the row's own law")
    else:
        x = rows.x[:, column]
        draw_points(ax, x, rows.y, labels)
        ax.set_ylim(ax.get_ylim())  # a steep law must not squeeze the rows
        along = rows.x[np.argsort(x)[np.r_[0, np.arange(len(x))[evenly_spaced(len(x))], -1]]]
        # A white edge keeps a line visible in a crowd, but would hide a few rows that lie on it.
        halo = [withStroke(linewidth=3, foreground="white")] if len(x) > _CROWD else []
        for j, line in enumerate(laws.predictions(along).T):
            ax.plot(along[:, column], line, color=colour(j), path_effects=halo, label=names[j])
        ax.set_xlabel(literal(column_labels(design.predictors, "x")[column]))
    ax.set_ylabel(literal(design.response_name))
    add_legend(ax)
    return ax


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
