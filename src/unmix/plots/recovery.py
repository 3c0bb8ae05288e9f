"""Pictures of vectors recovered from queries."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.plots.canvas import GREY, INK, add_legend, colour, legend_entry, literal, marker, prepare

_MOST_NAMED = 30  # features; more are drawn at their numbers
_SURE = 0.95  # inclusion probability


class Vectors(NamedTuple):
    """What is drawn of k vectors of p features. But for the first two, shapes are (k, p)."""

    names: Sequence[str]
    weights: Floats
    coef: Floats
    lower: Floats
    upper: Floats
    inclusion: Floats
    notable: Bools


def plot_vectors(found: Vectors, ax: Axes | None, truth: Floats | None = None) -> Axes:
    """Draw the coefficients that may not be zero, with 95% intervals, and ring the true ones.

    A marker is hollow, and gives its inclusion probability, if the coefficient is in doubt.
    """
    ax = prepare(ax)
    is_shown = np.zeros(len(found.names), np.bool_)
    entries = found.notable if truth is None else np.vstack([found.notable, truth])
    is_shown[np.nonzero(entries)[1]] = True
    features = np.flatnonzero(is_shown)
    is_named = len(features) <= _MOST_NAMED
    places = np.cumsum(is_shown) - 1 if is_named else np.arange(len(is_shown))
    ax.axhline(0, color=GREY, linewidth=0.8)
    for k, vector in enumerate(found.coef):
        own = np.flatnonzero(found.notable[k])
        x = places[own] + is_named * 0.3 * (k - (len(found.coef) - 1) / 2) / len(found.coef)
        ax.vlines(x, 0, vector[own], color=colour(k), linewidth=0.6, alpha=0.4)
        ax.vlines(x, found.lower[k, own], found.upper[k, own], color=colour(k), linewidth=2)
        label = legend_entry(k, found.weights[k], "vector")
        ax.plot(x, vector[own], marker(k), color=colour(k), ms=4, label=label)
        doubtful = found.inclusion[k, own] < _SURE
        ax.plot(x[doubtful], vector[own][doubtful], marker(k), color="white", ms=2)
        for place, j in zip(x[doubtful & is_named], own[doubtful & is_named], strict=True):
            text = f" {found.inclusion[k, j]:.0%}"
            ax.annotate(text, (place, vector[j]), color=colour(k), fontsize="x-small", va="bottom")
    if truth is not None:
        x = places[np.nonzero(truth)[1]]
        ax.plot(x, truth[truth != 0], "o", c=INK, mfc="none", ms=9, label="true")
    if is_named:
        labels = [literal(found.names[j], most=24) for j in features.tolist()]
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len("".join(labels)) > 45 else {}
        ax.set_xticks(places[features], labels, fontsize="small", rotation_mode="anchor", **slant)
        ax.set_xlim(-0.6, len(features) - 0.4 + (not len(features)))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="feature", ylabel="value, with 95% interval")
    add_legend(ax)
    return ax


def plot_bound(replies: Ints, bounds: Floats, ax: Axes | None) -> Axes:
    """Draw the error bound against the replies spent."""
    ax = prepare(ax)
    drawn = np.isfinite(bounds) & (bounds > 0)
    ax.plot(replies[drawn], bounds[drawn], "o-", c=colour(0), ms=3)
    ax.set(xlabel="replies", ylabel="95% bound on the error")
    ax.set_xlim(0, 1.03 * replies.max(initial=1))
    if drawn.any():
        ax.set_yscale("log")
        if np.ptp(np.log10(bounds[drawn])) < 3:
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")
    return ax
