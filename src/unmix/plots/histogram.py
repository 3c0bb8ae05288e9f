"""The bars under a fitted density, as edges along a ruler and heights."""

import numpy as np

from unmix.data.bins import Bins
from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.numerics.arrays import Floats
from unmix.plots.scales import Ruler

MOST_MARKED = 60  # counts that each get a bar and a marker


def bars_of_bins(bins: Bins, ruler: Ruler) -> tuple[Floats, Floats]:
    """Return a histogram's own bars. An open one is as wide as the next."""
    lower, middles, upper = (ruler.to(own) for own in (bins.lower, bins.midpoints, bins.upper))
    lower = np.where(np.isinf(lower), 2 * middles - upper, lower)
    upper = np.where(np.isinf(upper), 2 * middles - lower, upper)
    is_shown = np.isfinite(middles)
    lower, upper = lower[is_shown], upper[is_shown]
    heights = bins.counts[is_shown] / bins.counts.sum() / (upper - lower)
    # A bar of no height goes between each two, for bins that do not touch.
    return np.column_stack([lower, upper]).ravel(), np.outer(heights, [1, 0]).ravel()[:-1]


def bars_of_values(
    data: Observations,
    values: Floats,
    window: tuple[float, float],
    widths: Floats,
    is_discrete: bool,
) -> tuple[Floats, Floats]:
    """Return bars for a column's values along the ruler. An infinite one counts, but has no bar."""
    weights = data.frequencies
    total = weights[~np.isnan(values)].sum()
    least, greatest = data.censoring  # a censored value lies somewhere beyond its limit
    placed = np.isfinite(values) & ~((data.y <= least) | (data.y >= greatest))
    values, weights = values[placed], weights[placed]
    low, high = np.clip([values.min(initial=window[1]), values.max(initial=window[0])], *window)
    span = max(high - low, widths.min())
    # Scott's rule, with a component's spread and not that of the whole.
    width = np.clip(3 * np.median(widths) * max(total, 1) ** (-1 / 3), span / 150, span / 12)
    step = np.diff(np.unique(values[evenly_spaced(len(values))])).min(initial=span)
    if is_discrete:
        step, low = 1.0, np.floor(low)
        width = 1.0 if span <= MOST_MARKED else width
    if step > width / 20:  # rounded values: a whole number of steps to a bar, or bars alternate
        width, low = step * max(round(width / step), 1), low - step / 2
    count = int(span / width + 0.5) + 1
    counts, edges = np.histogram(values, count, (low, low + count * width), weights=weights)
    return edges, counts / (max(total, 1) * width)
