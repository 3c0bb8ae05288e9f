"""The BIC of every model that was tried."""

import math
import statistics
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from unmix.errors import InputError
from unmix.fitting.scores import Score
from unmix.plots.canvas import INK, colour, marker, prepare

_REACH = 8  # times as far above the lowest BIC as the median is


def plot_selection(scores: Sequence[Score], chosen: tuple[int, float], ax: Axes | None) -> Axes:
    """Draw a curve for each family, or else each kind of model. Ring the one chosen."""
    scores = [score for score in scores if math.isfinite(score.bic)]
    if not scores:
        raise InputError("This fit compared no models, so it has no BIC curves.")
    ax = prepare(ax)
    has_families = len({score.family for score in scores}) > 1
    curves: dict[str, dict[int, float]] = {}
    for score in sorted(scores, key=lambda own: own.bic):  # a family's curve is of its best
        curve = curves.setdefault(score.family if has_families else score.model, {})
        curve.setdefault(score.n_components, score.bic)
    for index, (model, curve) in enumerate(curves.items()):
        points = sorted(curve.items())
        style = {"color": colour(index), "marker": marker(index), "ms": 4, "lw": 1}
        ax.plot(*zip(*points, strict=True), label=model if len(curves) > 1 else "tried", **style)  # type: ignore[arg-type]
    ax.plot(*chosen, "o", color=INK, mfc="none", ms=12, label="chosen")
    bics = [bic for curve in curves.values() for bic in curve.values()]
    reach = _REACH * (statistics.median(bics) - min(bics))
    if has_families and max(bics) - min(bics) > reach > 0:  # a hopeless one would flatten the rest
        ax.set_ylim(min(bics) - 0.05 * reach, min(bics) + reach)
    ax.set(xlabel="components", ylabel="BIC (lower is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    return ax
