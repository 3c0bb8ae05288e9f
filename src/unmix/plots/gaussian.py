"""Pictures of a Gaussian fit: one column, two with ellipses, or a view of every pair."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.numerics.arrays import Ints
from unmix.plots.canvas import add_legend, colour, draw_points, legend_entry, literal, prepare, thin
from unmix.plots.density import draw_cutoffs, draw_density

if TYPE_CHECKING:
    from unmix.results.gaussian import GaussianFit

PAIRS_SHOWN = 4
_MOST_PAIRS = 12
_OUTSIDE = 0.05  # the share of a component that lies outside its ellipse


def plot_gaussian(
    fit: "GaussianFit", ax: Axes | None, columns: Sequence[str | int] | str | None, data: Any
) -> Any:
    """Draw the chosen columns, or else those that separate the components best."""
    shown = _most_telling(fit) if columns is None else _positions(fit, columns)
    rows = fit.data if data is None else Observations(fit.columns.select(data))
    ax = prepare(ax)
    if len(shown) == 1:
        grid = draw_density(ax, fit, shown[0], rows)
        if fit.means.shape[1] == 1:
            draw_cutoffs(ax, fit, grid)
        ax.set(xlabel=_name(fit, shown[0]), ylabel="density")
    else:
        labels = np.empty(0, np.int64) if rows is None else fit.density.labels(rows.points)
        if len(shown) > 2:
            return _draw_pairs(ax, fit, shown, rows, labels)
        _draw_ellipses(ax, fit, shown, rows, labels)
        ax.set(xlabel=_name(fit, shown[0]), ylabel=_name(fit, shown[1]))
    add_legend(ax)
    return ax


def _name(fit: "GaussianFit", column: int, most: int = 60) -> str:
    if fit.columns.names:
        return literal(fit.columns.labels[column], most)
    return "value" if fit.columns.count == 1 else f"column {fit.columns.used[column]}"


def _most_telling(fit: "GaussianFit") -> list[int]:
    within = fit.weights @ fit.mixture.sds**2 / fit.mixture.covariance.diagonal()
    return sorted(np.argsort(within, kind="stable")[:PAIRS_SHOWN].tolist())


def _positions(fit: "GaussianFit", columns: Sequence[str | int] | str) -> list[int]:
    positions: dict[Any, int] = {
        key: position
        for keys in (fit.columns.used, fit.columns.labels)
        for position, key in enumerate(keys)
    }
    chosen = [columns] if isinstance(columns, str | int) else list(columns)
    if not (0 < len(chosen) <= _MOST_PAIRS and all(column in positions for column in chosen)):
        raise InputError(f"columns must be 1 to {_MOST_PAIRS} of the fit's own, not {columns!r}.")
    return list(dict.fromkeys(positions[column] for column in chosen))


def _draw_ellipses(
    ax: Axes,
    fit: "GaussianFit",
    pair: list[int],
    rows: Observations | None,
    labels: Ints,
    scale: float = 1,
) -> None:
    if rows is not None:
        draw_points(ax, rows.points[:, pair[0]], rows.points[:, pair[1]], labels, scale=scale)
    tail, angles = fit.degrees_of_freedom, np.linspace(0, 2 * np.pi, 120)
    squared = -2 * np.log(_OUTSIDE) if np.isinf(tail) else tail * (_OUTSIDE ** (-2 / tail) - 1)
    circle = np.sqrt(squared) * np.array([np.cos(angles), np.sin(angles)])
    marginal = fit.mixture.marginal(pair)
    for j, (mean, covariance) in enumerate(zip(marginal.means, marginal.covariances, strict=True)):
        outline = mean[:, None] + np.linalg.cholesky(covariance) @ circle
        ax.plot(*outline, color=colour(j), lw=1.5 * scale, label=legend_entry(j, fit.weights[j]))
        ax.plot(*mean, "P", color=colour(j), mec="white", ms=9 * scale, zorder=3)


def _draw_pairs(
    host: Axes, fit: "GaussianFit", shown: list[int], rows: Observations | None, labels: Ints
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
            draw_density(ax, fit, shown[row], rows)
            ax.set_yticks([])
            ax.spines["left"].set_visible(False)
        else:
            _draw_ellipses(ax, fit, [shown[column], shown[row]], drawn, labels, scale=0.6)
            ax.yaxis.set_major_locator(MaxNLocator(4))
        ax.xaxis.set_major_locator(MaxNLocator(3))
        ax.tick_params(labelsize="x-small", labelbottom=row == size - 1, labelleft=column == 0)
    for index, column in enumerate(shown):
        axes[-1, index].set_xlabel(_name(fit, column, 18), fontsize="small")
        if index:
            axes[index, 0].set_ylabel(_name(fit, column, 18), fontsize="small")
            for ax in axes[index, 1:index]:
                ax.set_ylim(axes[index, 0].get_ylim())
    handles = axes[1, 0].get_legend_handles_labels()[0][:_MOST_PAIRS]
    host.legend(handles=handles, loc="upper right", frameon=False, fontsize="small")
    return axes
