"""Pictures of vectors recovered from queries."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike

from unmix.errors import InputError
from unmix.plots.canvas import GREY, INK, add_legend, colour, legend_entry, marker, prepare

if TYPE_CHECKING:
    from unmix.results.recovery import Recovery


def plot_vectors(found: "Recovery", ax: Axes | None, truth: ArrayLike | None = None) -> Axes:
    """Draw each vector's nonzero entries as stems, and ring the true ones if they are known."""
    ax = prepare(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    for number, vector in enumerate(found.coef):
        features = np.flatnonzero(vector)
        ax.vlines(features, 0, vector[features], color=colour(number), linewidth=1)
        label = legend_entry(number, found.weights[number], "vector")
        ax.plot(features, vector[features], marker(number), color=colour(number), ms=4, label=label)
    n_features = found.coef.shape[1]
    if truth is not None:
        true = np.atleast_2d(np.asarray(truth, dtype=float))
        if true.shape[1:] != (n_features,):
            raise InputError(f"truth must have {n_features} columns; its shape is {true.shape}.")
        ax.plot(np.nonzero(true)[1], true[true != 0], "o", c=INK, mfc="none", ms=9, label="true")
    margin = 0.5 + 0.02 * n_features
    ax.set(xlabel="feature", ylabel="value", xlim=(-margin, n_features - 1 + margin))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_legend(ax)
    return ax


def plot_bound(found: "Recovery", ax: Axes | None) -> Axes:
    """Draw the error bound against the replies spent."""
    ax = prepare(ax)
    drawn = np.isfinite(found.history_bounds) & (found.history_bounds > 0)
    ax.plot(found.history_replies[drawn], found.history_bounds[drawn], "o-", c=colour(0), ms=3)
    ax.set(xlabel="replies", ylabel="95% bound on the error")
    ax.set_xlim(0, 1.03 * max(found.n_queries, 1))
    if drawn.any():
        ax.set_yscale("log")
        if np.ptp(np.log10(found.history_bounds[drawn])) < 3:
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")
    return ax
