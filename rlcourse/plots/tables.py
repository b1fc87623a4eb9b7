"""Heat maps of values that form a table: blackjack's, a car rental's, traces over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike

from rlcourse.core.arguments import to_float_array
from rlcourse.plots.style import HEAT_COLORMAP, IMSHOW_OPTIONS, get_or_create_axes

DEALER_LABELS = ("A", *range(2, 11))


def heat_map(
    table: ArrayLike,
    xlabel: str,
    ylabel: str,
    scale: str = "Value (reward)",
    *,
    columns: Sequence[Any] | None = None,
    rows: Sequence[Any] | None = None,
    limits: tuple[float, float] | None = None,
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw `table[row, column]` on `ax`, with row 0 at the bottom, and return the axes.

    `xlabel`, `ylabel` and `title` label the plot. `scale` labels the colour bar, and "" omits it.
    `columns` and `rows` are tick labels (default: indices). `limits` is the colour range (default:
    that of `table`).
    """
    values = to_float_array("table", table)
    if values.ndim != 2:
        raise ValueError(f"table has shape {values.shape}; it must have rows and columns.")
    ax = get_or_create_axes(ax, 5, 4)
    image = ax.imshow(
        values, HEAT_COLORMAP, clim=limits, origin="lower", aspect="auto", **IMSHOW_OPTIONS
    )
    if scale:
        ax.figure.colorbar(image, ax=ax, label=scale, pad=0.02)
    ax.set(xlabel=xlabel, ylabel=ylabel, title=title)
    for axis, labels in ((ax.xaxis, columns), (ax.yaxis, rows)):
        if labels is not None:
            tick_indices = range(0, len(labels), 1 + len(labels) // 26)
            axis.set_ticks(tick_indices, [str(labels[i]) for i in tick_indices])
        else:
            axis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return ax


def blackjack_values(
    V: ArrayLike,
    usable_ace: bool = False,
    *,
    limits: tuple[float, float] = (-1, 1),
    scale: str = "Value (reward)",
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw `V`, one value per state of `rl.envs.blackjack()`, and return the axes.

    `usable_ace` (default False) selects the hands. `limits` (default −1 to 1), `scale`, `title` and
    `ax` are as in `heat_map`.
    """
    values = to_float_array("V", V)
    if values.shape not in ((200,), (211,)):
        raise ValueError(f"The table has shape {values.shape}; blackjack has 211 states.")
    return heat_map(
        values[:200].reshape(2, 10, 10)[int(usable_ace)],
        *("Dealer shows", "Player's sum", scale),
        columns=DEALER_LABELS,
        rows=range(12, 22),
        limits=limits,
        title=title or ("Usable ace" if usable_ace else "No usable ace"),
        ax=ax,
    )


def blackjack_policy(
    policy: ArrayLike,
    usable_ace: bool = False,
    *,
    exact: ArrayLike | None = None,
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw `policy` with S for stick and H for hit, and return the axes.

    A cross marks each hand where it differs from `exact`, if that is given. `usable_ace`, `title`
    and `ax` are as in `blackjack_values`.
    """
    ax = blackjack_values(policy, usable_ace, limits=(0, 1), scale="", title=title, ax=ax)
    image = ax.images[-1]
    image.set_cmap(ListedColormap(["#F0E442", "#56B4E9"]))
    table = np.asarray(image.get_array())
    for row, col in np.ndindex(table.shape):
        ax.text(
            col, row, "SH"[int(table[row, col])], ha="center", va="center", size=8, in_layout=False
        )
    if exact is not None:
        rows, cols = np.nonzero(
            table != np.asarray(exact)[:200].reshape(2, 10, 10)[int(usable_ace)]
        )
        ax.scatter(cols, rows, s=170, marker="x", color="black", linewidths=1)
    return ax


def traces(
    e: ArrayLike, states: Sequence[Any] | None = None, *, title: str = "", ax: Axes | None = None
) -> Axes:
    """Draw the eligibility traces `e[t, s]` with `title` on `ax`, and return the axes.

    `states` labels the rows (default: indices).
    """
    history = to_float_array("e", e).T
    limits = 0, max(1.0, history.max())
    return heat_map(
        history,
        "Time (steps)",
        "State",
        "Trace",
        rows=states,
        limits=limits,
        title=title,
        ax=get_or_create_axes(ax),
    )
