"""The profile plot: each group's probabilities and means across the columns, with intervals."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from unmix.errors import InputError
from unmix.families.independent.fitted import FittedIndependent
from unmix.families.measured import MeasuredModel
from unmix.numerics.arrays import Floats
from unmix.plots.canvas import add_legend, colour, literal, marker, percent, prepare

_POINTS_A_STRIP, _MOST_STRIPS = 30, 6
_INCHES_A_POINT, _STRIP_HEIGHT, _LEAST_WIDTH = 0.3, 2.4, 5.6
_CHARACTERS_AN_INCH = 13
_PROBABILITY, _MEAN = "probability", "mean, in sds of all"


class Run(NamedTuple):
    """Points that one line joins: an item's levels, or several columns of one point each."""

    title: str
    ticks: list[str]
    values: Floats  # (3, k, points): the estimates, and their lower and upper ends


def plot_profile(
    model: MeasuredModel,
    names: Sequence[str],
    shown: Sequence[int] | None,
    intervals: Any,
    groups: Sequence[str],
    ax: Axes | None,
) -> Axes:
    """Draw the columns `shown`, or else as many as fit of those that tell the groups apart best.

    Returns the axes. If the points take several strips, these lie within them.
    """
    host, ends = prepare(ax), _ends_by_name(intervals, model.n_components)
    runs = {a: _run(model, a, names[a], ends) for a in shown or range(len(names))}
    kept = sorted(runs, key=lambda a: -np.ptp(runs[a][1].values[0], axis=0).max())
    del kept[2 * _MOST_STRIPS * _POINTS_A_STRIP :]  # each has a point, so no more could fit
    while len(strips := _strips([runs[a] for a in runs if a in kept])) > _MOST_STRIPS:
        kept.pop()
    longest = max(sum(len(run.ticks) + 0.5 for run in own) for _, own in strips)
    if host.figure.axes == [host]:
        size = max(_LEAST_WIDTH, 1 + _INCHES_A_POINT * longest), 1.2 + _STRIP_HEIGHT * len(strips)
        host.figure.figure.set_size_inches(size)
    axes = _stacked(host, len(strips))
    entries = [f"{name} ({percent(w)})" for name, w in zip(groups, model.weights, strict=True)]
    for own, (label, strip) in zip(axes, strips, strict=True):
        _draw_strip(own, strip, entries)
        own.set_ylabel(label)
        if label == _PROBABILITY:
            top = 1.16 if any(run.title for run in strip) else 1.04
            own.set(ylim=(-0.04, top), yticks=np.linspace(0, 1, 5))
    add_legend(axes[0])
    if hidden := len(runs) - len(kept):
        axes[-1].set_xlabel(f"{hidden} columns that differ less are not shown", fontsize="small")
    return host


def _ends_by_name(intervals: Any, k: int) -> Mapping[str, Floats]:
    """Return the lower and upper ends, (2, k), of each parameter that every component has."""
    if intervals is None:
        return {}
    by_name = intervals.groupby("parameter")[["lower", "upper"]]
    return {name: own.to_numpy().T for name, own in by_name if len(own) == k}


def _run(model: MeasuredModel, a: int, name: str, ends: Mapping[str, Floats]) -> tuple[str, Run]:
    """Return one column's points, and what their axis measures."""

    def with_ends(parameter: str, estimates: Floats) -> Floats:
        return np.vstack([estimates, ends.get(parameter, [estimates, estimates])])

    if isinstance(model, FittedIndependent) and (levels := model.schema.columns[a].levels):
        each = zip(levels, model.probabilities(a).T, strict=True)
        values = np.dstack([with_ends(f"probability[{name}={level}]", own) for level, own in each])
        if len(levels) == 2:
            return _PROBABILITY, Run("", [f"{name}={levels[1]}"], values[:, :, 1:])
        return _PROBABILITY, Run(name, [*map(str, levels)], values)
    place = model.schema.numeric.index(a) if isinstance(model, FittedIndependent) else a
    is_logged = a in getattr(model, "logs", ())
    own: Any = model.core if is_logged else model  # type: ignore[attr-defined]
    means, sds = own.means[:, place], own.sds[:, place]
    centre = model.weights @ means
    spread = np.sqrt(model.weights @ (sds**2 + (means - centre) ** 2))
    if is_logged:
        tick, values = f"log {name}", np.log(with_ends(f"median[{name}]", np.exp(means)))
    else:
        parameter = f"mean[{name}]" if f"mean[{name}]" in ends else "mean"
        tick, values = name, with_ends(parameter, means)
    return _MEAN, Run("", [tick], (values[:, :, None] - centre) / spread)


def _strips(runs: Sequence[tuple[str, Run]]) -> list[tuple[str, list[Run]]]:
    """Return rows of runs, each with one kind of axis. Lone points in a row share a line."""
    strips: list[tuple[str, list[Run]]] = []
    for label in (_PROBABILITY, _MEAN):
        own = [run for kind, run in runs if kind == label]
        points = sum(len(run.ticks) for run in own)
        room, used = points / max(np.ceil(points / _POINTS_A_STRIP), 1), np.inf
        for run in own:
            if used >= room:
                strips.append((label, []))
                used = 0
            strip, used = strips[-1][1], used + len(run.ticks)
            if strip and not (run.title or strip[-1].title):
                last = strip.pop()
                run = Run("", last.ticks + run.ticks, np.dstack([last.values, run.values]))
            strip.append(run)
    return strips


def _stacked(host: Axes, count: int) -> list[Axes]:
    """Return so many axes, one above another, in the place of the host."""
    if count == 1:
        return [host]
    if (place := host.get_subplotspec()) is None:
        raise InputError("This profile needs axes from subplots. Or choose fewer columns.")
    host.set_axis_off()
    return [prepare(host.figure.add_subplot(cell)) for cell in place.subgridspec(count, 1)]  # type: ignore[attr-defined]


def _draw_strip(ax: Axes, runs: Sequence[Run], entries: Sequence[str]) -> None:
    k, first, places = len(entries), 0.0, list[float]()
    offsets = (np.arange(k) - (k - 1) / 2) * min(0.08, 0.5 / k)
    inches = 0.85 * ax.figure.figure.get_figwidth() / sum(len(run.ticks) + 0.5 for run in runs)
    for run in runs:
        x, (estimates, lower, upper) = first + np.arange(len(run.ticks)), run.values
        for j in range(k):
            label = entries[j] if run is runs[0] else None
            ax.plot(
                x + offsets[j],
                estimates[j],
                marker=marker(j),
                color=colour(j),
                ms=4,
                lw=1.2,
                label=label,
            )
            ax.vlines(x + offsets[j], lower[j], upper[j], color=colour(j), lw=1.2, alpha=0.6)
        if run.title:
            title = literal(run.title, max(int(_CHARACTERS_AN_INCH * inches * len(x)), 4))
            ax.text(x.mean(), 1.05, title, ha="center", va="bottom", fontsize="small")
        if places:
            ax.axvline(first - 0.75, color="#dddddd", lw=0.8)
        places, first = [*places, *x], x[-1] + 1.5
    ticks = [literal(tick, 24) for run in runs for tick in run.ticks]
    is_crowded = max(map(len, ticks)) > _CHARACTERS_AN_INCH * inches
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(places, ticks, fontsize="small", **slant)
    ax.set_xlim(-0.6, first - 0.9)
