"""Axes, colours and files for every picture."""

import io
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unmix.data.scale import evenly_spaced
from unmix.numerics.arrays import Floats, Ints
from unmix.storage.atomic import write_atomically

SIZE = (5.6, 3.8)  # inches
INK, GREY = "#222222", "#c8c8c8"
# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "os^Dv"
_MOST_IN_LEGEND = 12
_MOST_POINTS, _FEWEST_POINTS = 10_000, 100


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    """A second cue beside colour, for print and for more groups than there are colours."""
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
    count = len(ax.get_legend_handles_labels()[0])
    if 0 < count <= _MOST_IN_LEGEND:
        columns = count if count <= 4 else 3 + (count > 6)
        ax.legend(
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=columns,
            frameon=False,
            fontsize="small",
            columnspacing=1.2,
        )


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
