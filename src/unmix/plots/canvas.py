"""Axes, colours and files for every picture."""

import colorsys
import io
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from unmix.data.scale import evenly_spaced
from unmix.numerics.arrays import Floats, Ints
from unmix.storage.atomic import write_atomically

SIZE = (5.6, 3.8)  # inches
INK, GREY = "#222222", "#c8c8c8"
# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness; then
# the darker of Tol's.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"),
    *("#882255", "#999933", "#332288", "#8c510a", "#aa44dd"),
)
_GOLDEN_TURN = 0.381966  # hues this far apart never repeat
_MARKERS = "os^Dv"
_MOST_IN_LEGEND, _MOST_UNNUMBERED = 12, 6
_MOST_POINTS, _FEWEST_POINTS = 10_000, 100


def colour(index: int) -> str:
    """Return a group's colour, which no other has."""
    if index < len(_COLOURS):
        return _COLOURS[index]
    return to_hex(colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, 0.3 + 0.12 * (index % 3), 0.7))


def marker(index: int) -> str:
    """A second cue beside colour, for print."""
    return _MARKERS[index % len(_MARKERS)]


def percent(share: float) -> str:
    """A share, which never rounds to none or to all."""
    return f"{share:.0%}" if 0.1 <= share <= 0.99 else f"{100 * share:.{2 if share < 0.1 else 4}g}%"


def legend_entry(index: int, weight: float, noun: str = "group") -> str:
    return f"{noun} {index} ({percent(weight)})"


def literal(text: object, most: int = 60) -> str:
    """Make a user's text safe to draw: matplotlib would typeset what lies between dollar signs."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(text))
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def prepare(ax: Axes | None) -> Axes:
    """Return the axes to draw on, made through pyplot if need be so that notebooks show them."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def add_legend(ax: Axes) -> None:
    """Put the legend above the axes, where it hides no data."""
    handles = ax.get_legend_handles_labels()[0]
    if len(handles) > _MOST_IN_LEGEND:  # the groups are then numbered where they lie
        handles = [own for own in handles if not str(own.get_label()).startswith("group")]
    if count := len(handles):
        columns = count if count <= 4 else 3 + (count > 6)
        ax.legend(
            handles=handles,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=columns,
            frameon=False,
            fontsize="small",
            columnspacing=1.2,
        )


def number_groups(ax: Axes, x: Floats, y: Floats) -> None:
    """Write each group's number just above a place, if they are too many to tell by colour."""
    for j in range(len(x) if len(x) > _MOST_UNNUMBERED else 0):
        style: dict[str, Any] = {"color": colour(j), "fontsize": "x-small", "ha": "center"}
        ax.annotate(str(j), (x[j], y[j]), (0, 4), textcoords="offset points", **style)


def use_logs(axis: Axis) -> None:
    """Make an axis logarithmic, with plain numbers at its ticks."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter("")


def thin(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each label with the rows to draw: a fair share of many, and all of a rare group."""
    stride = -(-len(labels) // _MOST_POINTS)
    for label in np.flatnonzero(np.bincount(labels + 1)) - 1:
        rows = np.flatnonzero(labels == label)
        yield int(label), rows[evenly_spaced(len(rows), max(len(rows) // stride, _FEWEST_POINTS))]


def draw_points(ax: Axes, x: Floats, y: Floats, labels: Ints, *, scale: float = 1) -> None:
    """Draw rows in their groups' colours, and in grey those that have the label -1."""
    crowd = min(len(labels), _MOST_POINTS)
    size = scale * float(np.interp(np.log10(crowd + 1), [2, 4], [4.5, 1.5]))
    for label, rows in thin(labels):
        style: dict[str, Any] = {"color": colour(label) if label >= 0 else "grey", "alpha": 0.6}
        ax.plot(x[rows], y[rows], marker(label), ms=size, mew=0, rasterized=crowd > 2000, **style)


def render(draw: Callable[..., Any], kind: str, dpi: int) -> bytes:
    """Return a drawing as the bytes of a file, without touching pyplot or a display."""
    figure = Figure(figsize=SIZE, layout="constrained")
    draw(ax=figure.add_subplot())
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(content, format=kind, dpi=dpi)
    return content.getvalue()


def save_picture(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a result's picture at print resolution, in the format that the suffix names."""
    kind = Path(path).suffix[1:].lower()
    write_atomically(path, render(result.plot, kind, dpi=300))
