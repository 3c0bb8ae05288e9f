"""Pictures of a fitted mixture: one column, two with ellipses, or a view of every pair."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from unmix.data.columns import Columns
from unmix.data.observations import Observations, Recording
from unmix.errors import InputError
from unmix.families.measured import MeasuredModel
from unmix.numerics.arrays import Floats, Ints
from unmix.plots.canvas import (
    add_legend,
    colour,
    draw_points,
    legend_entry,
    literal,
    number_groups,
    prepare,
    thin,
    use_logs,
)
from unmix.plots.density import Panel, draw_density
from unmix.plots.scales import Ruler

PAIRS_SHOWN = 4
_MOST_PAIRS = 12
_OUTSIDE = 0.05  # the share of a component that lies outside its ellipse


class Scene(NamedTuple):
    """What there is to draw."""

    model: MeasuredModel
    columns: Columns
    recording: Recording
    rows: Observations | None
    cutoffs: Floats
    log: bool | None  # whether the axes are logarithmic; None leaves it to the data

    def panel(self, column: int) -> Panel:
        ruler = Ruler.of(self.model, column, self.rows, self.log)
        return Panel(self.model, column, self.rows, self.recording, ruler, self.cutoffs)


def plot_mixture(scene: Scene, ax: Axes | None, columns: Sequence[str | int] | str | None) -> Any:
    """Draw the chosen columns, or else those that separate the components best."""
    shown = _most_telling(scene) if columns is None else _positions(scene, columns)
    ax, model, rows = prepare(ax), scene.model, scene.rows
    if len(shown) == 1:
        draw_density(ax, panel := scene.panel(shown[0]))
        density = "density per factor of ten" if panel.ruler.is_log else "density"
        ax.set(
            xlabel=_name(scene, shown[0]), ylabel="probability" if model.is_discrete else density
        )
    else:
        labels = np.empty(0, np.int64) if rows is None else model.labels(rows)
        if len(shown) > 2:
            return _draw_pairs(ax, scene, shown, rows, labels)
        _draw_ellipses(ax, scene, shown, rows, labels)
        ax.set(xlabel=_name(scene, shown[0]), ylabel=_name(scene, shown[1]))
    add_legend(ax)
    return ax


def _name(scene: Scene, column: int, most: int = 60) -> str:
    if scene.columns.names:
        return literal(scene.columns.labels[column], most)
    return "value" if scene.columns.count == 1 else f"column {scene.columns.used[column]}"


def _most_telling(scene: Scene) -> list[int]:
    if scene.model.is_one_column:
        return [0]
    model: Any = getattr(scene.model, "core", scene.model)  # on its own scale
    between = model.weights @ (model.means - model.weights @ model.means) ** 2
    within = 1 / (1 + between / (model.weights @ model.sds**2))
    return sorted(np.argsort(within, kind="stable")[:PAIRS_SHOWN].tolist())


def _positions(scene: Scene, columns: Any) -> list[int]:
    positions: dict[Any, int] = {
        key: position
        for keys in (scene.columns.used, scene.columns.labels)
        for position, key in enumerate(keys)
    }
    chosen = [columns] if np.isscalar(columns) else list(columns)
    if not (0 < len(chosen) <= _MOST_PAIRS and all(column in positions for column in chosen)):
        raise InputError(f"columns must be 1 to {_MOST_PAIRS} of the fit's own, not {columns!r}.")
    return list(dict.fromkeys(positions[column] for column in chosen))


def _draw_ellipses(
    ax: Axes,
    scene: Scene,
    pair: list[int],
    rows: Observations | None,
    labels: Ints,
    scale: float = 1,
) -> None:
    if rows is not None:
        draw_points(ax, rows.values[:, pair[0]], rows.values[:, pair[1]], labels, scale=scale)
    degrees, angles = scene.model.degrees_of_freedom, np.linspace(0, 2 * np.pi, 120)
    squared = (
        -2 * np.log(_OUTSIDE) if np.isinf(degrees) else degrees * (_OUTSIDE ** (-2 / degrees) - 1)
    )
    circle = np.sqrt(squared) * np.array([np.cos(angles), np.sin(angles)])
    core: Any = getattr(scene.model, "core", scene.model)
    marginal = core.mixture.marginal(pair)
    are_logs = np.isin(pair, getattr(scene.model, "logs", ()))
    for axis, column in zip((ax.xaxis, ax.yaxis), pair, strict=True):
        if scene.panel(column).ruler.is_log:
            use_logs(axis)
    centres = marginal.means.copy()
    centres[:, are_logs] = np.exp(centres[:, are_logs])
    for j, (mean, covariance) in enumerate(zip(marginal.means, marginal.covariances, strict=True)):
        outline = mean[:, None] + np.linalg.cholesky(covariance) @ circle
        outline[are_logs] = np.exp(outline[are_logs])
        ax.plot(
            *outline, color=colour(j), lw=1.5 * scale, label=legend_entry(j, marginal.weights[j])
        )
        ax.plot(*centres[j], "P", color=colour(j), mec="white", ms=9 * scale, zorder=3)
    if scale == 1:
        number_groups(ax, *centres.T)


def _thin_ticks(axis: Axis, count: int) -> None:
    if axis.get_scale() == "log":
        axis.set_major_locator(LogLocator(numticks=count + 1))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(count))


def _draw_pairs(
    host: Axes, scene: Scene, shown: list[int], rows: Observations | None, labels: Ints
) -> Any:
    """Fill the place of the given axes with a triangle of smaller ones, and return those."""
    figure, size, place = host.figure, len(shown), host.get_subplotspec()
    if place is None:
        raise InputError("A view of pairs needs axes from subplots. Or choose two columns.")
    if figure.axes == [host]:
        figure.figure.set_figheight(0.95 * figure.figure.get_figwidth())
    host.set_axis_off()
    drawn = rows
    if rows is not None:
        kept = np.concatenate([chosen for _, chosen in thin(labels)])
        drawn, labels = rows.take(kept), labels[kept]
    cells, axes = place.subgridspec(size, size), np.full((size, size), None)
    for row, column in np.transpose(np.tril_indices(size)).tolist():
        above = axes[column, column]
        ax = axes[row, column] = prepare(figure.add_subplot(cells[row, column], sharex=above))
        if row == column:
            draw_density(ax, scene.panel(shown[row]))
            ax.set_yticks([])
            ax.spines["left"].set_visible(False)
        else:
            _draw_ellipses(ax, scene, [shown[column], shown[row]], drawn, labels, scale=0.6)
            _thin_ticks(ax.yaxis, 4)
        _thin_ticks(ax.xaxis, 3)
        ax.tick_params(labelsize="x-small", labelbottom=row == size - 1, labelleft=column == 0)
    for index, column in enumerate(shown):
        axes[-1, index].set_xlabel(_name(scene, column, 18), fontsize="small")
        if index:
            axes[index, 0].set_ylabel(_name(scene, column, 18), fontsize="small")
            for ax in axes[index, 1:index]:
                ax.set_ylim(axes[index, 0].get_ylim())
    handles = axes[1, 0].get_legend_handles_labels()[0][:_MOST_PAIRS]
    host.legend(handles=handles, loc="upper right", frameon=False, fontsize="small")
    return axes
