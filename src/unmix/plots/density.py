"""One column of a Gaussian fit: its components over a histogram."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from unmix.data.observations import OPEN, Observations
from unmix.data.scale import glimpse
from unmix.families.gaussian.density import Density
from unmix.numerics.arrays import Floats
from unmix.plots.canvas import INK, colour, legend_entry

if TYPE_CHECKING:
    from unmix.results.gaussian import GaussianFit

_REACH = 8  # in sds: rows further out would squeeze the picture into a corner
_FILL = "#dcdcdc"


def draw_density(ax: Axes, fit: "GaussianFit", column: int, data: Observations | None) -> Floats:
    """Draw the histogram, the components and their sum. Return the points they were drawn at."""
    means, sds = fit.means[:, column], fit.mixture.sds[:, column]
    low, high = (means - 3.5 * sds).min(), (means + 3.5 * sds).max()
    if data is not None:
        window = (means - _REACH * sds).min(), (means + _REACH * sds).max()
        edges, heights = _bars(data) if data.bins else _histogram(data, column, window, sds)
        ax.stairs(heights, edges, fill=True, color=_FILL)
        margin = 0.05 * (edges[-1] - edges[0])
        low, high = min(edges[0] - margin, means.min()), max(edges[-1] + margin, means.max())
    low, high = np.clip([low, high], *fit.recording.truncated)
    # Each component brings its own points, so that a narrow one keeps its peak.
    own = means[:, None] + sds[:, None] * np.linspace(-4, 4, 81)
    grid = np.union1d(np.linspace(low, high, 600), own[(own > low) & (own < high)])
    curves = _curves(fit, column, grid)
    for j, curve in enumerate(curves):
        ax.fill_between(grid, curve, color=colour(j), alpha=0.15, linewidth=0)
        ax.plot(grid, curve, color=colour(j), label=legend_entry(j, fit.weights[j]))
    if len(curves) > 1:
        ax.plot(grid, curves.sum(axis=0), color=INK, linewidth=0.9, label="sum")
    ax.set(xlim=(low, high), ylim=(0, None))
    return grid


def draw_cutoffs(ax: Axes, fit: "GaussianFit", grid: Floats) -> None:
    """Mark where the most probable component changes, between the outermost means."""
    between = np.linspace(fit.means.min(), fit.means.max(), 20_000)
    between = np.union1d(between, grid[(grid > between[0]) & (grid < between[-1])])
    labels = fit.density.labels(between[:, None])
    changes = (labels[1:] != labels[:-1]) & (np.minimum(labels[1:], labels[:-1]) >= 0)
    for number, place in enumerate(between[1:][changes]):
        label = None if number else "cut-off"
        ax.axvline(place, color=INK, linestyle=(0, (4, 3)), linewidth=0.9, label=label)


def _curves(fit: "GaussianFit", column: int, grid: Floats) -> Floats:
    """Each component's part of the density of what could be recorded, of shape (k, points)."""
    marginal, whole = fit.mixture.marginal(column), fit.density
    parts = [
        Density(np.ones(1), mean[None], variance[None], whole.tail).log_density(grid[:, None])
        for mean, variance in zip(marginal.means, marginal.covariances, strict=True)
    ]
    recorded = 1.0
    if fit.recording.truncated != OPEN:
        recorded = float(np.ptp(marginal.cdf(fit.recording.truncated)))
    return whole.weights[:, None] * np.exp(parts) / recorded


def _bars(data: Observations) -> tuple[Floats, Floats]:
    """A histogram's own bins. An open one is drawn as wide as its neighbour."""
    bins = data.bins
    assert bins is not None
    middles = bins.midpoints
    lower = np.where(np.isinf(bins.lower), 2 * middles - bins.upper, bins.lower)
    upper = np.where(np.isinf(bins.upper), 2 * middles - bins.lower, bins.upper)
    heights = bins.counts / bins.counts.sum() / (upper - lower)
    # A bar of no height goes between each two, for bins that do not touch.
    return np.column_stack([lower, upper]).ravel(), np.outer(heights, [1, 0]).ravel()[:-1]


def _histogram(
    data: Observations, column: int, window: tuple[float, float], sds: Floats
) -> tuple[Floats, Floats]:
    values = data.points[:, column]
    weights = np.ones(len(values)) if data.weights is None else data.weights
    total = weights[~np.isnan(values)].sum()
    # A censored value lies somewhere beyond its limit, so it counts but has no bar.
    placed = (values > data.recording.censored[0]) & (values < data.recording.censored[1])
    values, weights = values[placed], weights[placed]
    low, high = np.clip([values.min(initial=window[1]), values.max(initial=window[0])], *window)
    span = max(high - low, sds.min())
    # Scott's rule, with a component's spread and not that of the whole.
    width = np.clip(3 * np.median(sds) * max(total, 1) ** (-1 / 3), span / 150, span / 12)
    step = np.diff(np.unique(values[glimpse(len(values))])).min(initial=span)
    if step > width / 20:  # rounded values: a whole number of steps to a bar, or bars alternate
        width, low = step * max(round(width / step), 1), low - step / 2
    count = int(span / width + 0.5) + 1
    counts, edges = np.histogram(values, count, (low, low + count * width), weights=weights)
    return edges, counts / (max(total, 1) * width)
