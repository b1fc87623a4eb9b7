"""Backup diagrams: the estimate that an update changes, above the terms of its target."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from rlcourse.plots.style import FOREGROUND_COLOUR, get_or_create_axes

# Levels from the top: s a state, a an action, t a terminal state, . further steps. A capital
# branches over every possibility, and M over every action, to take the maximum.
DIAGRAMS = {
    "V^π": "sAS",
    "Q^π": "aSA",
    "V*": "sMS",
    "Q*": "aSM",
    "Monte Carlo": "sasasa.t",
    "TD(0)": "sas",
    "2-step TD": "sasas",
    "3-step TD": "sasasas",
    "Sarsa": "asa",
    "Expected Sarsa": "asA",
    "Q-learning": "asM",
}
NODE_STYLES = {
    "s": ("o", 13, "white"),
    "a": ("o", 7, FOREGROUND_COLOUR),
    "t": ("s", 11, "#BBBBBB"),
    ".": ("$⋮$", 12, FOREGROUND_COLOUR),
}


def backup_diagrams(
    *names: str, titles: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the diagrams in `names` (default: all) side by side on `ax`, and return the axes.

    `titles` defaults to `names`. Open circles are states, and dots are actions.
    """
    if unknown := set(names) - set(DIAGRAMS):
        raise ValueError(f"There is no diagram {min(unknown)!r}; there are {', '.join(DIAGRAMS)}.")
    names = names or tuple(DIAGRAMS)
    depth = max(len(DIAGRAMS[name]) for name in names)
    ax = get_or_create_axes(ax, 1.9 * len(names), 0.5 * depth + 0.6)
    for i, (name, title) in enumerate(zip(names, titles or names, strict=True)):
        ax.text(i, -0.6, title.replace("^π", "$^π$"), ha="center")
        _draw_subtree(ax, DIAGRAMS[name], i, 0, 0.27)
    ax.set(xlim=(-0.5, len(names) - 0.5), ylim=(depth - 0.5, -1))
    ax.set_axis_off()
    return ax


def _draw_subtree(ax: Axes, levels: str, x: float, y: int, half_width: float) -> None:
    marker, size, face = NODE_STYLES[levels[0].lower().replace("m", "a")]
    edge = "none" if levels[0] == "." else FOREGROUND_COLOUR
    ax.plot(x, y, marker=marker, markersize=size, mfc=face, mec=edge, zorder=3)
    if len(levels) == 1:
        return
    branches = levels[1].isupper()
    offsets = (
        (np.array([-1, 0, 1] if half_width > 0.1 else [-1, 1]) * half_width) if branches else [0]
    )
    for offset in offsets:
        top, bottom = y + 0.4 * (levels[0] == "."), y + 1 - 0.4 * (levels[1] == ".")
        ax.plot([x, x + offset], [top, bottom], color=FOREGROUND_COLOUR, linewidth=1)
        _draw_subtree(ax, levels[1:], x + offset, y + 1, half_width / 4 if branches else half_width)
    if levels[1] == "M":
        arc = np.linspace(-1, 1, 15)
        ax.plot(
            x + 0.5 * half_width * arc,
            y + 0.62 - 0.12 * arc**2,
            color=FOREGROUND_COLOUR,
            linewidth=1,
        )
        if half_width > 0.1:
            ax.text(x + 0.6 * half_width, y + 0.4, "max", size=8)
