"""Plots of gridworlds: values, policies and routes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.textpath import TextPath
from numpy.typing import ArrayLike

from rlcourse.core.arguments import to_float_array
from rlcourse.core.arrays import Floats, Mask
from rlcourse.core.models.episodes import Episode
from rlcourse.core.models.layout import Cell, Layout
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table
from rlcourse.plots.style import (
    FOREGROUND_COLOUR,
    HEAT_COLORMAP,
    IMSHOW_OPTIONS,
    get_colour,
    get_or_create_axes,
)

MAX_NUMBERED_CELLS, MAX_ARROW_CELLS = 150, 2500  # cells; more would be illegible
OUTLINE = [withStroke(linewidth=2, foreground="white")]
MARK: dict[str, Any] = {
    "ha": "center",
    "va": "center",
    "weight": "bold",
    "color": FOREGROUND_COLOUR,
    "zorder": 5,
}
MARK |= {"path_effects": OUTLINE, "parse_math": False}
ARROW: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "xy"}
ARROW |= {"width": 0.05, "headwidth": 3.6, "headlength": 3, "headaxislength": 2.8, "minlength": 2}
ARROW |= {"color": "white", "edgecolor": "black", "linewidth": 0.6}


def grid(
    mdp: MDP,
    V: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    *,
    routes: Mapping[str, Episode] | None = None,
    numbers: str | None = None,
    limits: tuple[float, float] | None = None,
    scale: str = "Value (reward)",
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw the gridworld `mdp` with `title` on `ax`, and return the axes.

    Optional layers are a heat map of `V`, arrows for `policy`, and `routes`, a dict of named
    episodes. `policy` is an action per state, or a table [s, a] of probabilities or of booleans
    such as `best_actions`; each most probable action gets an arrow.

    `numbers` is the format of the values, such as ".2f", or "" for none. `limits` fixes the colour
    range. By default both depend on `V`. `scale` labels the colour bar, and "" omits it.
    """
    if mdp.layout is None:
        raise ValueError(f"{mdp.name} is not a gridworld; try rl.plots.state_values.")
    if not isinstance(routes, Mapping | None):
        raise TypeError("routes must name its episodes, as in routes={'greedy': episode}.")
    layout, (height, width) = mdp.layout, mdp.layout.index.shape
    cell_size = min(0.75, 7.5 / width, 5.5 / height)
    ax = get_or_create_axes(
        ax, width * cell_size + (1.7 if V is not None else 0.8), height * cell_size + 1.2
    )
    blocked = layout.index < 0
    for cell in layout.hazards:
        blocked[cell] = True
    if V is not None:
        values = to_float_array("V", V)
        if values.shape != (mdp.n_states,):
            raise ValueError(f"V has shape {values.shape}; it must have shape {(mdp.n_states,)}.")
        table = np.where(blocked, np.nan, layout.to_grid(values))
        _draw_values(ax, table, limits, scale, numbers, has_arrows=policy is not None)
    _draw_layout(ax, layout, blocked, small_marks=V is not None or policy is not None)
    if policy is not None and layout.index.size <= MAX_ARROW_CELLS:
        has_numbers = V is not None and numbers != "" and layout.index.size <= MAX_NUMBERED_CELLS
        _draw_policy(ax, mdp, layout, policy, blocked, has_numbers=has_numbers)
    for i, (name, episode) in enumerate((routes or {}).items()):
        _draw_route(
            ax,
            layout,
            name,
            episode,
            i + (V is not None),
            shift=0.14 * (i - (len(routes or {}) - 1) / 2),
        )
    if any(routes or {}):
        ax.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small"
        )
    ax.set_title(title, pad=24 if any(routes or {}) else 6)
    return ax


def _draw_values(
    ax: Axes,
    table: Floats,
    limits: tuple[float, float] | None,
    scale: str,
    numbers: str | None,
    has_arrows: bool,
) -> None:
    image = ax.imshow(table, cmap=HEAT_COLORMAP, clim=limits, **IMSHOW_OPTIONS)
    if scale:
        ax.figure.colorbar(image, ax=ax, label=scale, shrink=0.85, pad=0.02)
    if numbers == "" or table.size > MAX_NUMBERED_CELLS:
        return
    largest = abs(table[np.isfinite(table)]).max(initial=0)
    number_format = numbers or (
        ".2g" if 0 < largest < 0.1 else ".2f" if largest < 2 else ".1f" if largest < 100 else ".0f"
    )
    for row, col in np.argwhere(np.isfinite(table)):
        value = table[row, col]
        text_color = "black" if np.asarray(image.norm(value)) > 0.25 else "white"
        text = format(value, f"z{number_format}").replace("-", "−")
        ax.text(
            col,
            row + 0.3 * has_arrows,
            text,
            ha="center",
            va="center",
            color=text_color,
            size=8,
            in_layout=False,
        )


def _draw_layout(ax: Axes, layout: Layout, blocked: Mask, small_marks: bool) -> None:
    height, width = blocked.shape
    shades = np.where(blocked, layout.index < 0, np.nan)
    ax.imshow(shades, cmap=ListedColormap(["#BBBBBB", "#111111"]), clim=(0, 1), **IMSHOW_OPTIONS)
    ax.set(xlabel="Column", ylabel="Row", xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    if max(height, width) <= 30:
        ax.set(xticks=range(width), yticks=range(height))
        ax.tick_params(length=0, labelsize=8)
        ax.hlines(np.arange(height) + 0.5, -0.5, width - 0.5, "#999999", linewidth=0.5)
        ax.vlines(np.arange(width) + 0.5, -0.5, height - 0.5, "#999999", linewidth=0.5)
        if layout.wind:
            ax.set_xticks(range(width), [f"{strength}" for strength in layout.wind])
            ax.set_xlabel("Wind in each column (cells upward per step)")
    if blocked.size > MAX_ARROW_CELLS:
        return
    if layout.hazards:
        rows, cols = np.transpose(layout.hazards)
        ax.scatter(cols, rows, marker="x", color="#666666", linewidths=1)
    offset, size = (-0.3, 9) if small_marks else (0, 14)
    if len(layout.marks) > MAX_NUMBERED_CELLS:
        _draw_marks(ax, layout.marks, offset, size)
        return
    for (row, col), mark in layout.marks.items():
        ax.text(col + offset, row + offset, mark, size=size, **MARK)


def _draw_marks(ax: Axes, marks: Mapping[Cell, str], offset: float, size: float) -> None:
    """Draw `marks` as scatter markers, so that each distinct character is laid out only once."""
    for mark in dict.fromkeys(marks.values()):
        rows, cols = np.transpose([cell for cell in marks if marks[cell] == mark]) + offset
        glyph = TextPath((0, 0), mark, size=1, prop=FontProperties(weight="bold"))
        shape = Path(glyph.vertices - glyph.get_extents().get_points().mean(axis=0), glyph.codes)
        width = 2 * size * abs(np.asarray(shape.vertices)).max()
        ax.scatter(
            cols,
            rows,
            width**2,
            FOREGROUND_COLOUR,
            marker=shape,
            lw=0,
            zorder=5,
            path_effects=OUTLINE,
        )


def _draw_policy(
    ax: Axes, mdp: MDP, layout: Layout, policy: ArrayLike, blocked: Mask, has_numbers: bool
) -> None:
    policy_array = np.asarray(policy)
    if policy_array.dtype == bool and policy_array.shape == mdp.legal.shape:
        policy_array = policy_array / np.maximum(policy_array.sum(axis=1, keepdims=True), 1)
    pi = as_table(mdp, policy_array)
    is_most_probable = pi >= pi.max(axis=1, keepdims=True) - 1e-9
    s, a = np.nonzero(is_most_probable & (~mdp.terminal & ~blocked[layout.index >= 0])[:, None])
    rows, cols = layout.cells[s].T
    down, right = np.array(layout.moves, dtype=float)[a].T
    length = (0.27 if has_numbers else 0.4) / np.maximum(np.hypot(down, right), 1)
    ax.quiver(cols, rows - 0.14 * has_numbers, right * length, down * length, **ARROW)


def _draw_route(
    ax: Axes, layout: Layout, name: str, episode: Episode, i: int, shift: float
) -> None:
    rows, cols = layout.cells[episode.states].T + shift
    outline = [withStroke(linewidth=4, foreground="white")]
    length = f"{len(episode)} steps" if episode.terminated else "does not arrive"
    ax.plot(
        cols, rows, color=get_colour(i), lw=2.5, path_effects=outline, label=f"{name}: {length}"
    )
    ax.plot(cols[-1], rows[-1], "o", color=get_colour(i), markersize=9, markeredgecolor="white")
