"""Pictures of a mixture of regressions: its lines, and its coefficients."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from unmix.data.cases import Cases
from unmix.data.scale import glimpse
from unmix.errors import InputError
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

    from unmix.results.regression import RegressionFit

_MOST_COEFFICIENTS = 24
_CROWD = 1000  # rows


def abscissa(fit: "RegressionFit") -> int | None:
    """The predictor against which the laws are curves, as x is in x + I(x**2), if there is one."""
    variables: tuple[str, ...] = getattr(fit.design.predictors, "variables", ())
    if len(variables) == 1 and variables[0] in fit.feature_names:
        return fit.feature_names.index(variables[0])
    return 0 if len(fit.feature_names) == 1 else None


def plot_laws(fit: "RegressionFit", cases: Cases | None, ax: Axes | None) -> Axes:
    """Draw the rows in the colours of their laws: with the lines, or else against predictions."""
    if cases is not None:
        cases = cases.take(~np.isnan(cases.y + cases.x.sum(axis=1) + cases.z.sum(axis=1)))
    if cases is None or not len(cases.y):
        raise InputError("There are no rows to draw. Pass them, with their response, as data=.")
    ax, column, labels = prepare(ax), abscissa(fit), fit.laws.labels(cases)
    names = [legend_entry(j, weight) for j, weight in enumerate(fit.weights)]
    if column is None:
        own = np.take_along_axis(fit.laws.means(cases.x), labels.clip(0)[:, None], axis=1)[:, 0]
        draw_points(ax, own, cases.y, labels)
        ax.axline((own[0], own[0]), slope=1, color=GREY, linewidth=1, zorder=0)
        for j, name in enumerate(names):
            ax.plot([], marker(j), color=colour(j), ms=5, label=name)
        ax.set_xlabel("predicted by the row's own law")
    else:
        x = cases.x[:, column]
        draw_points(ax, x, cases.y, labels)
        ax.set_ylim(ax.get_ylim())  # a steep law must not squeeze the rows
        along = cases.x[np.argsort(x)[np.r_[0, np.arange(len(x))[glimpse(len(x))], -1]]]
        # A white edge keeps a line visible in a crowd, but would hide a few rows that lie on it.
        halo = [withStroke(linewidth=3, foreground="white")] if len(x) > _CROWD else []
        for j, line in enumerate(fit.laws.means(along).T):
            ax.plot(along[:, column], line, color=colour(j), path_effects=halo, label=names[j])
        ax.set_xlabel(literal(fit.feature_names[column]))
    ax.set_ylabel(literal(fit.response_name))
    add_legend(ax)
    return ax


def plot_coefficients(fit: "RegressionFit", intervals: "pd.DataFrame", ax: Axes | None) -> Axes:
    """Draw each law's nonzero coefficients with their intervals; of many, the surest."""
    features = {f"coef[{name}]": name for name in fit.feature_names}
    table = intervals[intervals.parameter.isin(features) & (intervals.estimate != 0)]
    if table.empty:
        raise InputError("This fit has no coefficients but its intercepts.")
    strength = (table.estimate / table.se).abs().groupby(table.parameter, sort=False).max()
    shown = strength.index[strength.rank(ascending=False, method="first") <= _MOST_COEFFICIENTS]
    ax, k = prepare(ax), fit.n_components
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
