"""The BIC of every model that was tried."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from unmix.errors import InputError
from unmix.fitting.scores import Score
from unmix.plots.canvas import INK, colour, marker, prepare


def plot_selection(scores: Sequence[Score], chosen: tuple[int, float], ax: Axes | None) -> Axes:
    """Draw one curve for each kind of model, and ring the chosen number and BIC."""
    scores = [score for score in scores if math.isfinite(score.bic)]
    if not scores:
        raise InputError("This fit compared no models, so it has no BIC curves.")
    ax = prepare(ax)
    for index, model in enumerate(dict.fromkeys(score.model for score in scores)):
        points = sorted((s.n_components, s.bic) for s in scores if s.model == model)
        style = {"color": colour(index), "marker": marker(index), "ms": 4, "lw": 1}
        ax.plot(*zip(*points, strict=True), label=model, **style)  # type: ignore[arg-type]
    ax.plot(*chosen, "o", color=INK, mfc="none", ms=12, label="chosen")
    ax.set(xlabel="components", ylabel="BIC (lower is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    return ax
