"""Pictures of what a regression's laws leave unexplained. Each would show one kind of fault."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from unmix.data.design import Design, labels
from unmix.data.observations import Observations
from unmix.data.subjects import by_row, for_each_row, visit_counts
from unmix.errors import InputError
from unmix.families.regression.fitted import FittedLaws
from unmix.numerics.arrays import Floats, Ints
from unmix.plots.canvas import GREY, INK, draw_points, literal, prepare

_ROWS_SEEN, _MOST_PREDICTORS = 4000, 30
_MOST_BINS, _ROWS_A_BIN = 12, 20
_MEAN_SIZE = (2 / np.pi) ** 0.5  # of a standard normal


class _Points(NamedTuple):
    residuals: Floats
    laws: Ints
    means: Floats
    x: Floats
    names: list[str]


def plot_residuals(
    kind: str, laws: FittedLaws, design: Design, data: Observations, ax: Axes | None
) -> Axes:
    """Draw the residuals against whichever predictor they depend on most, or as quantiles."""
    points = _points(laws, design, data)
    residuals, x, names = points.residuals, points.x, points.names
    if kind == "interaction":
        if len(names) < 2:
            raise InputError("An interaction needs two predictors that the laws use.")
        left, right = np.triu_indices(len(names), 1)
        centred = x - x.mean(axis=0)
        x = centred[:, left] * centred[:, right]
        names = [
            f"{names[a]} times {names[b]}, both centred" for a, b in zip(left, right, strict=True)
        ]
    elif len(names) != 1:
        x, names = np.column_stack([points.means, x]), ["predicted by the row's own law", *names]
    ax = prepare(ax)
    if kind == "quantiles":
        scores = ndtri((residuals.argsort().argsort() + 0.5) / len(residuals))
        draw_points(ax, scores, residuals, points.laws)
        ax.axline((0, 0), slope=1, color=INK, linewidth=1)
        ax.set(xlabel="expected of normal noise", ylabel="residual")
        return ax
    heights, level = (np.abs(residuals), _MEAN_SIZE) if kind == "spread" else (residuals, 0.0)
    trends = [_trend(column, heights) for column in x.T]
    column = int(np.argmax([trend[2] for trend in trends]))
    draw_points(ax, x[:, column], heights, points.laws, scale=0.7)
    ax.axhline(level, color=GREY, linewidth=1)
    ax.plot(*trends[column][:2], "o-", color=INK, ms=3, linewidth=1.5)
    ax.set(xlabel=literal(names[column]), ylabel="size of residual" if level else "residual")
    return ax


def _points(laws: FittedLaws, design: Design, data: Observations) -> _Points:
    """Return each row's residual from a law that is drawn by its probability.

    The most probable law would cut the tails off wherever laws overlap.
    """
    rng = np.random.default_rng(0)
    seen = data.handful(_ROWS_SEEN // int(visit_counts(data).mean()) + 1)
    rows, shares = by_row(seen), np.nan_to_num(laws.memberships(seen)).cumsum(axis=1)
    drawn = for_each_row(seen, (shares < rng.random((len(seen), 1))).sum(axis=1))
    has_law = drawn < laws.n_components  # and is not from a background
    kept, drawn = rows.take(has_law), drawn[has_law]
    at = np.arange(len(kept)), drawn
    sizes = np.abs(laws.coef).max(axis=0, initial=0.0) * kept.x.std(axis=0)
    columns = np.sort(np.argsort(-sizes)[: min(np.count_nonzero(sizes), _MOST_PREDICTORS)])
    names = [labels(design.predictors, "x")[column] for column in columns]
    residuals = laws.normal_residuals(kept, rng)[at]
    return _Points(residuals, drawn, laws.means(kept)[at], kept.x[:, columns], names)


def _trend(x: Floats, heights: Floats) -> tuple[Floats, Floats, float]:
    """Return the mean point in each of some even bins, and how far they stray beyond chance."""
    count = min(max(len(x) // _ROWS_A_BIN, 2), _MOST_BINS)
    ordered = np.sort(x)
    # Equal values share a rank, and so stay together.
    ranks = (ordered.searchsorted(x) + ordered.searchsorted(x, "right")) / 2
    _, bins, sizes = np.unique(ranks * count // len(x), return_inverse=True, return_counts=True)
    centres, means = (np.bincount(bins, own) / sizes for own in (x, heights))
    excess = sizes @ (means - heights.mean()) ** 2 - len(sizes) * heights.var()
    return centres, means, float(excess)
