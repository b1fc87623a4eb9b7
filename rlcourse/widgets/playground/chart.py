"""A curve for each algorithm over its episodes, as SVG."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.ticker import MaxNLocator

from rlcourse.core.arrays import Vector
from rlcourse.plots.style import FOREGROUND_COLOUR, get_colour
from rlcourse.widgets.playground.formatting import format_number

WIDTH, HEIGHT = 410, 150
LEFT, RIGHT, TOP, BOTTOM = 58, 392, 8, 116
TICK_STEPS = (1, 2, 5, 10)
MAX_POINTS = 300  # a longer curve is downsampled
LINE_WIDTHS = (2.6, 1.4)  # distinguishes the curves without colour


def draw_chart(
    curves: Sequence[tuple[Vector, Vector]],
    levels: Sequence[float],
    changes: Sequence[Sequence[int]],
    axis_labels: tuple[str, str],
    label: str,
    y_min: float | None = None,
) -> str:
    """Return an SVG chart of the (x, y) `curves`, with `axis_labels` and the alt text `label`.

    `levels` has each curve's dashed reference line, or NaN for none. `changes` has each curve's x
    values at which a setting changed; its reference line starts at the last. Values below `y_min`
    are clipped; the default, None, shows all.
    """
    y_values = np.concatenate([*(y for _, y in curves), levels])
    y_values = y_values[np.isfinite(y_values)]
    bottom, top = (y_values.min(), y_values.max()) if len(y_values) else (0.0, 1.0)
    bottom = bottom if y_min is None else y_min
    top = max(top, bottom + 0.01 * max(1, abs(bottom)))  # so that the ticks' labels differ
    y_ticks = np.asarray(MaxNLocator(4, steps=TICK_STEPS).tick_values(bottom, top))
    x_max = max(10, *(x.max(initial=0) for x, _ in curves))
    x_ticks = np.asarray(MaxNLocator(6, steps=TICK_STEPS, integer=True).tick_values(0, x_max))

    def scale_x(x: Vector) -> Vector:
        return np.interp(x, x_ticks[[0, -1]], (LEFT, RIGHT)).round(1)

    def scale_y(y: Vector | float) -> Vector:
        return np.asarray(np.interp(y, y_ticks[[0, -1]], (BOTTOM, TOP))).round(1)

    parts = [
        f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#ddd"/>'
        f'<text x="{LEFT - 5}" y="{y + 4}" text-anchor="end">{format_number(value)}</text>'
        for value, y in zip(y_ticks, scale_y(y_ticks), strict=True)
    ]
    parts += [
        f'<text x="{x}" y="{BOTTOM + 14}">{value:,.0f}</text>'
        for value, x in zip(x_ticks, scale_x(x_ticks), strict=True)
    ]
    for i, episodes in enumerate(changes):
        if episodes:
            lines = "".join(f"M{x} {TOP}V{BOTTOM}" for x in scale_x(np.array(episodes, float)))
            parts.append(f'<path d="{lines}" stroke="{get_colour(i)}" stroke-dasharray="1 3"/>')
    for i, level in enumerate(levels):
        if np.isfinite(level):
            left = scale_x(np.array(max(changes[i], default=0), float))
            dashes = f'stroke-dasharray="5 5" stroke-dashoffset="{5 * i}"'
            parts.append(
                f'<path d="M{left} {scale_y(level)}H{RIGHT}" stroke="{get_colour(i)}" {dashes}/>'
            )
    for i, (x, y) in enumerate(curves):
        (indices,) = np.nonzero(np.isfinite(y))
        indices = indices[
            np.linspace(0, len(indices) - 1, min(len(indices), MAX_POINTS)).astype(int)
        ]
        path_commands = []
        for is_visible, group in groupby(indices, (y >= y_ticks[0]).item):
            segment = list(group)
            points = [
                f"{u} {v}" for u, v in zip(scale_x(x[segment]), scale_y(y[segment]), strict=True)
            ]
            path_commands += [f"M{points[0]}L{' '.join(points)}"] * is_visible
        parts.append(
            f'<path d="{"".join(path_commands)}" fill="none" stroke="{get_colour(i)}" '
            f'stroke-width="{LINE_WIDTHS[i]}" stroke-linecap="round" stroke-linejoin="round"/>'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{label}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" style="max-width:100%;display:block" '
        f'font-family="sans-serif" font-size="11" text-anchor="middle" fill="{FOREGROUND_COLOUR}">'
        f'{"".join(parts)}<text x="{(LEFT + RIGHT) / 2}" y="{HEIGHT - 4}">{axis_labels[0]}</text>'
        f'<text transform="translate(11 {(TOP + BOTTOM) / 2}) '
        f'rotate(-90)">{axis_labels[1]}</text></svg>'
    )
