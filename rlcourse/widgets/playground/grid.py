"""A board with its values, as SVG."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.colors import to_hex

from rlcourse.core.arrays import Floats, Mask, Table, Vector
from rlcourse.plots.style import COLOURS, FOREGROUND_COLOUR, HEAT_COLORMAP
from rlcourse.widgets.playground.board import BONUS, CLIFF, GOAL, MUD, PIT, Board
from rlcourse.widgets.playground.formatting import format_action_values, format_number

CELL_SIZE = 40  # in SVG user units
WIDTH, HEIGHT, MAX_CELL_PIXELS = 480, 300, 64  # maximum sizes in pixels
MAX_PATH_LENGTH = 60  # in steps
AGENT_COLOUR, TRACE_COLOUR, BLANK_COLOUR = COLOURS[1], COLOURS[4], "#eeeeee"
SHADES = [to_hex(HEAT_COLORMAP(x)) for x in np.linspace(0.3, 1, 64)]  # light enough for black text
FILLS = {
    "#": (FOREGROUND_COLOUR, ""),
    GOAL: ("#ffffff", "goal"),
    PIT: ("#bbb", "pit"),
    CLIFF: ("#bbb", "cliff"),
}
# Indexed by action, relative to the centre of a cell.
ARROWS = (
    "m0 -19l4.5 7h-9z",
    "m19.5 0l-5.5 4.5v-9z",
    "m0 19l4.5 -7h-9z",
    "m-19.5 0l5.5 4.5v-9z",
)
WEDGES = ("l-20 -20h40z", "l20 -20v40z", "l-20 20h40z", "l-20 -20v40z")
ACTION_OFFSETS = ((0, -13), (10.5, 0), (0, 13), (-10.5, 0))


@dataclass(frozen=True)
class Scene:
    """The values, greedy actions, path and traces to draw on one board."""

    V: Vector
    Q: Table
    arrows: Mask
    path: Sequence[int] = ()
    traces: Floats | None = None


def draw_grid(
    board: Board, scene: Scene, view: str, limits: tuple[float, float], label: str
) -> str:
    """Return `scene` on `board` as SVG, in the `view` "states" or "actions".

    `limits` is the range of the colour scale. `label` is the alt text, already HTML-escaped.
    """
    rows, columns = board.shape
    pixels = min(WIDTH / columns, HEIGHT / rows, MAX_CELL_PIXELS)
    centres = (CELL_SIZE * board.layout.cells[:, ::-1] + CELL_SIZE // 2).tolist()
    fills, marks = [], []
    for (row, column), s in np.ndenumerate(board.layout.index):
        char, x, y = (
            board.rows[row][column],
            CELL_SIZE * column + CELL_SIZE // 2,
            CELL_SIZE * row + CELL_SIZE // 2,
        )
        tooltip = f"({row}, {column})"
        if char in FILLS:
            colour, kind = FILLS[char]
            fill = _draw_square(x, y, colour)
            if kind:
                marks += [
                    _draw_text(x, y - 6, kind, 11),
                    _draw_text(x, y + 8, _format_compact(board.rewards[kind])),
                ]
        elif np.isnan(scene.V[s]):
            fill = _draw_square(x, y, BLANK_COLOUR)
        else:
            tooltip += f": value {format_number(scene.V[s])}; {format_action_values(scene.Q[s])}"
            if view == "states":
                fill = _draw_square(x, y, _get_shade(scene.V[s], limits))
                marks += _draw_state(x, y, scene.V[s], scene.arrows[s])
            else:
                fill = "".join(
                    f'<path d="M{x} {y}{wedge}" fill="{_get_shade(q, limits)}" stroke="#fff"/>'
                    for wedge, q in zip(WEDGES, scene.Q[s], strict=True)
                )
                marks.append(
                    _draw_square(x, y, "none", f' stroke="{FOREGROUND_COLOUR}" stroke-width="0.8"')
                )
                marks += _draw_actions(x, y, scene.Q[s], scene.arrows[s])
        fills.append(f"<g><title>{tooltip}</title>{fill}</g>")
        marks += _draw_badge(x, y, char)
    overlays = [*_draw_traces(scene.traces, centres), *_draw_path(scene.path, centres), *marks]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{label}" '
        f'data-rows="{rows}" data-columns="{columns}" width="{pixels * columns:.0f}" '
        f'viewBox="0 0 {CELL_SIZE * columns} {CELL_SIZE * rows}" font-family="sans-serif" '
        'text-anchor="middle" style="max-width:100%;display:block;outline:1px solid #999">'
        f'<g stroke="#999" stroke-width="0.5">{"".join(fills)}</g><g pointer-events="none">'
        f"{''.join(overlays)}"
        "</g></svg>"
    )


def _get_shade(value: float, limits: tuple[float, float]) -> str:
    low, high = limits
    return SHADES[int(min(max((value - low) / (high - low), 0), 1) * (len(SHADES) - 1))]


def _format_compact(x: float, digits: int = 3) -> str:
    """Format `x` with about `digits` digits, so that it fits in a cell."""
    size = abs(x)
    if size >= 999.5:
        text = f"{float(f'{x / 1000:.2g}'):g}k" if size < 99_500 else f"{x:.0e}".replace("e+0", "e")
    else:
        decimals = min(2, max(0, digits - len(str(int(size))) + (size < 1)))
        text = f"{round(x, decimals) + 0.0:g}"
        text = text.replace("0.", ".") if digits < 3 and size < 1 else text
    return text.replace("-", "−")


def _draw_square(x: int, y: int, colour: str, attributes: str = "") -> str:
    return f'<path d="M{x - 20} {y - 20}h40v40h-40z" fill="{colour}"{attributes}/>'


def _draw_text(x: float, y: float, text: str, size: float = 11, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y + 0.35 * size:.1f}" font-size="{size}"{attributes}>{text}</text>'


def _draw_state(x: int, y: int, value: float, arrows: Mask) -> Iterator[str]:
    yield _draw_text(x, y, _format_compact(value, 2 if -10 < value <= -1 else 3), 10.5)
    if not arrows.all():  # omit the arrows if all actions tie
        shapes = (
            f"M{x} {y}{shape}"
            for shape, is_selected in zip(ARROWS, arrows, strict=True)
            if is_selected
        )
        yield f'<path d="{"".join(shapes)}"/>'


def _draw_actions(x: int, y: int, q: Vector, arrows: Mask) -> Iterator[str]:
    for (dx, dy), value, is_best in zip(
        ACTION_OFFSETS, q.tolist(), arrows & ~arrows.all(), strict=True
    ):
        style = ' font-weight="bold" text-decoration="underline"' if is_best else ""
        yield _draw_text(x + dx, y + dy, _format_compact(value, 2), 7.5, style)


def _draw_badge(x: int, y: int, char: str) -> Iterator[str]:
    if char in ("S", BONUS, MUD):
        yield f'<path d="M{x - 20} {y - 20}h12v12h-12z" fill="{FOREGROUND_COLOUR}"/>'
        yield _draw_text(
            x - 14, y - 14, char.replace("-", "−"), 11, ' fill="#fff" font-weight="bold"'
        )


def _draw_traces(traces: Floats | None, centres: list[list[int]]) -> Iterator[str]:
    """Yield a circle for each trace, with area proportional to min(trace, 1)."""
    if traces is None:
        return
    for index in np.argwhere(traces > 0.01):
        (x, y), size = centres[index[0]], min(traces[tuple(index)], 1) ** 0.5
        (dx, dy), radius = (ACTION_OFFSETS[index[1]], 7.5) if len(index) == 2 else ((0, 0), 14)
        yield (
            f'<circle class="trace" cx="{x + dx}" cy="{y + dy}" r="{radius * size:.1f}" '
            f'fill="{TRACE_COLOUR}" stroke="{FOREGROUND_COLOUR}" stroke-width="0.5"/>'
        )


def _draw_path(path: Sequence[int], centres: list[list[int]]) -> Iterator[str]:
    points = [centres[s] for s in path[-MAX_PATH_LENGTH:]]
    if not points:
        return
    moves = "".join(
        f"M{x} {y}L{u} {v}"
        for (x, y), (u, v) in pairwise(points)
        if abs(x - u) + abs(y - v) == CELL_SIZE  # omit a jump from a cliff to the start
    )
    style = f'fill="none" stroke="{AGENT_COLOUR}" stroke-linecap="round"'
    yield f'<path d="{moves}" {style} stroke-width="4" opacity="0.45"/>'
    x, y = points[-1]
    yield f'<circle class="agent" cx="{x}" cy="{y}" r="17" {style} stroke-width="3.5"/>'
