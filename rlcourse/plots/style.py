"""The colours and axis styles that all figures share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import LogLocator, NullFormatter

# Okabe and Ito's palette, which stays distinct under each common colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
LINE_STYLES = ("-", "--", "-.", ":")
FOREGROUND_COLOUR = "#333333"
# From blue to pale yellow, and always lighter than a wall.
HEAT_COLORMAP = ListedColormap(colormaps["YlGnBu_r"](np.linspace(0.22, 0.97, 256)))
# For `imshow`: resample before colour mapping, which is faster for a large table.
IMSHOW_OPTIONS: dict[str, Any] = {"interpolation": "nearest", "interpolation_stage": "data"}


def get_colour(i: int) -> str:
    """Return colour `i` of the palette, which repeats."""
    return COLOURS[i % len(COLOURS)]


def get_or_create_axes(ax: Axes | None, width: float = 7.5, height: float = 3.8) -> Axes:
    """Return `ax` or, if it is None, the axes of a new figure of `width` × `height` inches."""
    return ax or plt.subplots(figsize=(width, height), layout="constrained")[1]


def panels(columns: int = 2, rows: int = 1, width: float = 10, height: float = 3.6) -> list[Axes]:
    """Create a figure with `columns` × `rows` axes (default 2 × 1), and return them row by row.

    `width` and `height` are in inches (default 10 and 3.6).
    """
    figure = plt.figure(figsize=(width, height), layout="constrained")
    return list(figure.subplots(rows, columns, squeeze=False).flat)


def label_axes(ax: Axes, xlabel: str, ylabel: str, title: str = "") -> None:
    """Set the labels and `title` of `ax`, hide its top and right spines, and add a grid."""
    ax.set(xlabel=xlabel, ylabel=ylabel, title=title)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.2)


def set_log_scale(ax: Axes, axis: str) -> None:
    """Make `axis` ("x" or "y") of `ax` logarithmic, with tick labels in decimal notation."""
    ax.set(**{f"{axis}scale": "log"})
    ticks = ax.xaxis if axis == "x" else ax.yaxis
    low, high = sorted(ticks.get_view_interval())
    ticks.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ticks.set_major_formatter(lambda value, _: f"{value:,.10g}")
    ticks.set_minor_formatter(NullFormatter())
