"""One column of a fitted mixture: its components over a histogram."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtr

from unmix.data.bins import Bins
from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.families.measured import MeasuredModel, masses_between
from unmix.numerics.arrays import Floats
from unmix.plots.canvas import INK, colour, legend_entry, marker

_REACH = 8  # in sds: rows further out would squeeze the picture into a corner
_OWN_SHARES = ndtr(np.linspace(-4, 4, 81))[:, None]  # the quantiles that a component is drawn at
_HEADROOM = 2.0  # of the tallest bar, for a density that is infinite at an end
_MOST_MARKED = 60  # counts
_FAINTEST_MARKED = 0.01  # of a component's highest probability
_NO_WIDTH = 5e-4  # of the axis
_FILL = "#dcdcdc"


def draw_density(
    ax: Axes,
    model: MeasuredModel,
    column: int,
    data: Observations | None,
    window: tuple[float, float],
) -> Floats:
    """Draw the histogram, the components and their sum. Return the points they were drawn at."""
    marginal, sds = model.marginal(column), model.sds[:, column]
    means, tallest = model.mixture.means[:, column], np.inf
    low, high = (means - 3.5 * sds).min(), (means + 3.5 * sds).max()
    if data is not None:
        reach = (means - _REACH * sds).min(), (means + _REACH * sds).max()
        if data.bins is None:
            edges, heights = _histogram(data, column, reach, sds, model.is_discrete)
        else:
            edges, heights = _bars(data.bins)
        ax.stairs(heights, edges, fill=True, color=_FILL)
        margin, tallest = 0.05 * (edges[-1] - edges[0]), heights.max()
        low, high = min(edges[0] - margin, means.min()), max(edges[-1] + margin, means.max())
    least, greatest = np.clip(
        [marginal.ppf(0.0).min() + model.is_discrete, marginal.ppf(1.0).max()], *window
    )
    low, high = np.clip([low, high], least, greatest)

    # Each component brings its own points, so that a narrow one keeps its peak.
    own = marginal.ppf(_OWN_SHARES)
    grid = np.union1d(np.linspace(low, high, 600), own[(own > low) & (own < high)])
    grid = np.unique(np.rint(grid)) if model.is_discrete else grid
    recorded = masses_between(marginal, *model.open_below(window)) @ model.weights
    densities = np.exp(model.log_densities_at(marginal, grid[:, None]))
    curves = (model.mixing.shares * densities).T / recorded
    is_marked = model.is_discrete and len(grid) <= _MOST_MARKED
    for j, curve in enumerate(curves):
        label, mark = legend_entry(j, model.weights[j]), marker(j) if is_marked else None
        ax.fill_between(grid, curve, color=colour(j), alpha=0.15, linewidth=0)
        marked = curve > _FAINTEST_MARKED * curve.max() if is_marked else None
        ax.plot(grid, curve, color=colour(j), marker=mark, markevery=marked, ms=3.5, label=label)
    if len(curves) > 1:
        ax.plot(grid, curves.sum(axis=0), color=INK, linewidth=0.9, label="sum")

    is_unbounded = not np.isfinite(curves).all() and np.isfinite(tallest)
    ax.set(xlim=(low, high), ylim=(0, _HEADROOM * tallest if is_unbounded else None))
    is_line = sds < _NO_WIDTH * (high - low)  # a pile-up's, which would flatten all the others
    if is_line.any() and not (is_line.all() or is_unbounded):
        ax.set_ylim(0, _HEADROOM * curves[~is_line].sum(axis=0).max())
    if model.is_discrete:
        ax.set_xlim(low - 0.7, high + 0.7)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return grid


def draw_cutoffs(ax: Axes, model: MeasuredModel, grid: Floats) -> None:
    """Mark where the most probable component changes, between the outermost means."""
    means = model.mixture.means
    between = np.linspace(means.min(), means.max(), 20_000)
    between = np.union1d(between, grid[(grid > between[0]) & (grid < between[-1])])
    values = np.rint(between) if model.is_discrete else between
    labels = model.labels(Observations(values[:, None]))
    changes = (labels[1:] != labels[:-1]) & (np.minimum(labels[1:], labels[:-1]) >= 0)
    for number, place in enumerate(between[1:][changes]):
        label = None if number else "cut-off"
        ax.axvline(place, color=INK, linestyle=(0, (4, 3)), linewidth=0.9, label=label)


def _bars(bins: Bins) -> tuple[Floats, Floats]:
    """Return the edges and heights of a histogram's bins. An open one is as wide as the next."""
    middles = bins.midpoints
    lower = np.where(np.isinf(bins.lower), 2 * middles - bins.upper, bins.lower)
    upper = np.where(np.isinf(bins.upper), 2 * middles - bins.lower, bins.upper)
    heights = bins.counts / bins.counts.sum() / (upper - lower)
    # A bar of no height goes between each two, for bins that do not touch.
    return np.column_stack([lower, upper]).ravel(), np.outer(heights, [1, 0]).ravel()[:-1]


def _histogram(
    data: Observations, column: int, window: tuple[float, float], sds: Floats, is_discrete: bool
) -> tuple[Floats, Floats]:
    values, weights = data.values[:, column], data.frequencies
    total = weights[~np.isnan(values)].sum()
    # A censored value lies somewhere beyond its limit, so it counts but has no bar.
    least, greatest = data.censoring
    placed = (values > least) & (values < greatest)
    values, weights = values[placed], weights[placed]
    low, high = np.clip([values.min(initial=window[1]), values.max(initial=window[0])], *window)
    span = max(high - low, sds.min())
    # Scott's rule, with a component's spread and not that of the whole.
    width = np.clip(3 * np.median(sds) * max(total, 1) ** (-1 / 3), span / 150, span / 12)
    step = np.diff(np.unique(values[evenly_spaced(len(values))])).min(initial=span)
    if is_discrete:
        step, low = 1.0, np.floor(low)
        width = 1.0 if span <= _MOST_MARKED else width
    if step > width / 20:  # rounded values: a whole number of steps to a bar, or bars alternate
        width, low = step * max(round(width / step), 1), low - step / 2
    count = int(span / width + 0.5) + 1
    counts, edges = np.histogram(values, count, (low, low + count * width), weights=weights)
    return edges, counts / (max(total, 1) * width)
