"""One column of a fitted mixture: its components over a histogram."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator
from scipy.special import ndtr

from unmix.data.observations import Observations, Recording
from unmix.families.gaussian.deconvolved import FittedDeconvolved
from unmix.families.measured import MeasuredModel, masses_between
from unmix.numerics.arrays import Bools, Floats
from unmix.plots.canvas import (
    INK,
    colour,
    legend_entry,
    marker,
    number_groups,
    percent,
    use_logs,
)
from unmix.plots.histogram import MOST_MARKED, bars_of_bins, bars_of_values
from unmix.plots.scales import Ruler

_REACH, _TAIL = 8, 3e-4  # in widths, and as a share: rows past both would squeeze the picture
_OWN_SHARES = ndtr(np.linspace(-4, 4, 81))[:, None]  # the quantiles that a component is drawn at
_ERROR_SHARES = (np.arange(20) + 0.5) / 20
_HEADROOM = 2.0  # of the tallest bar, for a density that is infinite at an end
_FAINTEST_MARKED = 0.01  # of a component's highest probability
_SPIKE = 15  # a component that would tower so far over a wide one is drawn as a line
_NO_WIDTH = 3e-3  # of the axis
_LEAST_ON_LOGS = 1e-2  # of a component's upper values
_MOST_LIMITS = 3  # on one side
_FILL = "#dcdcdc"


class Panel(NamedTuple):
    """One column to draw."""

    model: MeasuredModel
    column: int
    data: Observations | None
    recording: Recording
    ruler: Ruler
    cutoffs: Floats = np.empty(0)


class _Extent(NamedTuple):
    """Where the components lie along the ruler."""

    centres: Floats
    widths: Floats  # a Gaussian's are its sds
    tails: Floats  # (2, k)

    @classmethod
    def of(cls, panel: Panel) -> "_Extent":
        shares = np.array([_TAIL, ndtr(-1), 0.5, ndtr(1), 1 - _TAIL])[:, None]
        ends = panel.model.as_measured.in_column(panel.column).ppf(shares)
        if panel.ruler.is_log:  # a Gaussian may reach below zero, though its rows do not
            ends = np.maximum(ends, np.abs(ends[3]) * _LEAST_ON_LOGS * (ends <= 0))
        ends = panel.ruler.to(ends)
        widths = np.maximum(np.fmin(ends[3] - ends[2], (ends[3] - ends[1]) / 2), 0.0)
        widths = np.maximum(widths, 0.5 * panel.model.is_discrete)
        return cls(ends[2], widths, ends[[0, -1]])

    def around(self, widths: float) -> tuple[float, float]:
        reach = widths * self.widths
        return (self.centres - reach).min(), (self.centres + reach).max()

    def are_lines(self, weights: Floats) -> Bools:
        """Return which components have no width to speak of, beside others that have."""
        is_thin = self.widths < _NO_WIDTH * np.ptp(self.around(3))
        if is_thin.all():
            return ~is_thin
        tallest = (weights[~is_thin] / self.widths[~is_thin]).max()
        return is_thin & (weights > _SPIKE * tallest * self.widths)


def draw_density(ax: Axes, panel: Panel) -> None:
    """Draw the histogram, the components and their sum, and any limits and cut-offs."""
    model, ruler, extent = panel.model, panel.ruler, _Extent.of(panel)
    are_lines = extent.are_lines(model.weights)
    if ruler.is_log:
        use_logs(ax.xaxis)
    (low, high), tallest = _draw_data(ax, panel, extent, are_lines)
    low, high = _within_support(panel, low, high)

    # Each component brings its own points, so that a narrow one keeps its peak.
    own = model.as_measured.in_column(panel.column).ppf(_OWN_SHARES)
    ends = ruler.back(np.array([low, high]))
    grid = ruler.back(np.linspace(low, high, 600))
    grid = np.union1d(grid, own[(own > ends[0]) & (own < ends[1])])
    grid = np.unique(np.rint(grid)) if model.is_discrete else grid
    curves = np.where(are_lines[:, None], 0.0, _curves(panel, grid))
    _draw_curves(ax, panel, grid, curves, np.where(are_lines, ruler.back(extent.centres), np.nan))

    # A density may rise without bound towards an end of its range.
    is_at_an_end = curves.sum(axis=0).argmax() in (0, 1, len(grid) - 2, len(grid) - 1)
    is_unbounded = is_at_an_end and curves.max() > _HEADROOM * tallest
    ax.set(xlim=ends, ylim=(0, _HEADROOM * tallest if is_unbounded else None))
    number_groups(ax, grid[curves.argmax(axis=1)], curves.max(axis=1))
    if model.is_discrete:
        ax.set_xlim(low - 0.7, high + 0.7)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif ruler.is_log and high - low < 3:  # too few powers of ten to read the axis by
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    _draw_limits(ax, panel)
    for number, place in enumerate(panel.cutoffs):
        label = None if number else "cut-off"
        ax.axvline(place, color=INK, linestyle=(0, (4, 3)), linewidth=0.9, label=label)


def _draw_data(
    ax: Axes, panel: Panel, extent: _Extent, are_lines: Bools
) -> tuple[tuple[float, float], float]:
    """Draw the histogram. Return the stretch of the ruler to show, and the tallest bar."""
    data, ruler, (low, high) = panel.data, panel.ruler, extent.around(_REACH)
    if data is None:
        ends, tallest = np.clip([extent.tails.min(), extent.tails.max()], low, high), np.inf
    else:
        if data.bins is None:
            skewed = np.clip(extent.tails, *extent.around(2 * _REACH))
            reach = min(low, skewed.min()), max(high, skewed.max())
            is_piled = np.zeros(len(data), dtype=bool)
            if are_lines.any() and panel.model.is_one_column:  # their rows are the lines
                is_piled = np.append(are_lines, False)[panel.model.labels(data)]
            values = np.where(is_piled, np.inf, ruler.to(data.values[:, panel.column]))
            widths = extent.widths[~are_lines]
            edges, heights = bars_of_values(data, values, reach, widths, panel.model.is_discrete)
        else:
            edges, heights = bars_of_bins(data.bins, ruler)
        ax.stairs(heights, ruler.back(edges), fill=True, color=_FILL)
        ends, tallest = edges[[0, -1]], heights.max()
        for side, limits in enumerate(_limits(panel)):  # show some of what lies past them
            if limits:
                ends[side] = (min, max)[side](ends[side], extent.around(2)[side])
    shown = np.concatenate([ends, extent.centres, ruler.to(panel.cutoffs)])
    shown = shown[np.isfinite(shown)]
    margin = 0.05 * np.ptp(shown)
    return (shown.min() - margin, shown.max() + margin), tallest


def _within_support(panel: Panel, low: float, high: float) -> Floats:
    marginal, window = panel.model.in_column(panel.column), panel.recording.truncated
    support = marginal.ppf(0.0).min() + panel.model.is_discrete, marginal.ppf(1.0).max()
    return np.clip([low, high], *panel.ruler.to(np.clip(support, *window)))


def _curves(panel: Panel, grid: Floats) -> Floats:
    """Return each component's share of the density along the ruler, (k, points)."""
    model, column, data = panel.model, panel.column, panel.data
    as_seen = [model.as_measured]
    if isinstance(model, FittedDeconvolved) and data is not None and data.errors is not None:
        errors = data.errors[np.isfinite(data.errors[:, column]), column]
        as_seen = [
            model.with_errors(np.full(data.values.shape[1], error))
            for error in np.quantile(errors, _ERROR_SHARES, method="nearest")
        ]
    logs = [model.log_densities_at(own.in_column(column), grid[:, None]) for own in as_seen]
    window = model.open_below(panel.recording.truncated)
    recorded = masses_between(model.in_column(column), *window) @ model.weights
    densities = np.exp(logs).mean(axis=0) * model.mixing.shares / recorded
    return densities.T * panel.ruler.stretch(grid)


def _draw_curves(ax: Axes, panel: Panel, grid: Floats, curves: Floats, lines: Floats) -> None:
    """`lines` has the place of each component of no width, and NaN for the others."""
    is_marked = panel.model.is_discrete and len(grid) <= MOST_MARKED
    for j, curve in enumerate(curves):
        style: dict[str, Any] = {"color": colour(j)}
        style["label"] = legend_entry(j, panel.model.weights[j])
        if not np.isnan(lines[j]):
            ax.axvline(lines[j], ymax=0.96, linewidth=2.5, marker="^", markevery=[1], **style)
            continue
        if is_marked:
            marked = curve > _FAINTEST_MARKED * curve.max()
            style |= {"marker": marker(j), "markevery": marked, "ms": 3.5}
        ax.fill_between(grid, curve, color=colour(j), alpha=0.15, linewidth=0)
        ax.plot(grid, curve, **style)
    if np.isnan(lines).sum() > 1:
        ax.plot(grid, curves.sum(axis=0), color=INK, linewidth=0.9, label="sum")


def _limits(panel: Panel) -> list[list[float]]:
    """Return the lower and the upper limits of censoring, unless they are too many to draw."""
    ends = panel.recording.censored if panel.data is None else panel.data.censoring
    distinct = [np.unique(np.extract(np.isfinite(own), own)).tolist() for own in ends]
    return [own if len(own) <= _MOST_LIMITS else [] for own in distinct]


def _draw_limits(ax: Axes, panel: Panel) -> None:
    """Mark the limits of measurement, and how many values are known only to lie past them."""
    data, ends = panel.data, ax.get_xlim()
    style: dict[str, Any] = {"color": "grey", "linestyle": ":", "linewidth": 1.4}
    for side, limits in enumerate(_limits(panel)):
        label = "limit"
        if limits and data is not None:
            is_past = data.y >= data.censoring[1] if side else data.y <= data.censoring[0]
            share = np.average(is_past, weights=data.weights)
            label += f" ({percent(share)} {'above' if side else 'below'})"
        for number, limit in enumerate(limits):
            ax.axvline(limit, label=None if number else label, **style)
    for number, limit in enumerate(filter(np.isfinite, panel.recording.truncated)):
        ax.axvline(limit, label=None if number else "truncated", clip_on=False, **style)
    ax.set_xlim(ends)
