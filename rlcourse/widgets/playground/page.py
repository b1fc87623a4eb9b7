"""The playground's display below its controls, as HTML and as plain text."""

import base64
import re
from collections.abc import Sequence
from html import escape

import numpy as np

from rlcourse.core.arrays import Vector
from rlcourse.core.models.policies import best_actions
from rlcourse.plots.style import FOREGROUND_COLOUR, get_colour
from rlcourse.widgets.playground import exact
from rlcourse.widgets.playground.chart import LINE_WIDTHS, draw_chart
from rlcourse.widgets.playground.formatting import format_number
from rlcourse.widgets.playground.grid import AGENT_COLOUR, SHADES, TRACE_COLOUR, Scene, draw_grid
from rlcourse.widgets.playground.run import Run

AVERAGE_WINDOW = 20  # returns are averaged over this many episodes
# Two columns, or one on a narrow screen. A panel has a title above a grid.
COLUMNS_TAG = (
    '<div style="display:grid;grid-template-columns:repeat(auto-fit,minmax(min(100%,300px),1fr));'
    'gap:0 12px;max-width:980px">'
)
PANEL_TAG = '<div style="display:grid;grid-row:span 2;grid-template-rows:subgrid">'
HOVER_HINT = "Hover over a cell for its numbers."


def render_page(runs: Sequence[Run], view: str) -> str:
    """Return the HTML for `runs`, in the `view` "states" or "actions"."""
    limits = _compute_colour_limits(runs)
    parts = [_render_panels(i, run, view, limits) for i, run in enumerate(runs)]
    parts += [
        _render_lines(_list_warnings(runs), "font-weight:bold"),
        _render_charts(runs),
        _render_legend(runs, view, limits),
    ]
    style = f"background:#fff;color:{FOREGROUND_COLOUR};font:13px/1.4 sans-serif;padding:4px 6px"
    return f'<div style="{style}">{"".join(parts)}</div>'


def convert_svg_to_images(html: str) -> str:
    """Return `html` with each SVG as an <img>, since notebook viewers strip inline SVG."""

    def encode_image(svg: re.Match[str]) -> str:
        data = base64.b64encode(svg[0].encode()).decode()
        return f'<img alt="{svg[1]}" style="max-width:100%" src="data:image/svg+xml;base64,{data}">'

    html = html.replace(HOVER_HINT, "")
    return re.sub(r'<svg [^>]*?aria-label="([^"]*)".*?</svg>', encode_image, html, flags=re.S)


def format_caption(runs: Sequence[Run]) -> str:
    """Return the board and the state of `runs` as plain text."""
    lines = [
        line
        for run in runs
        for line in (_summarize_run(run), _summarize_solution(run), *_describe_run(run))
    ]
    return "\n".join([runs[0].board.format_text(), *lines, *_list_warnings(runs)])


def _render_panels(i: int, run: Run, view: str, limits: tuple[float, float]) -> str:
    board, solution = run.board, run.exact
    estimated_scene = Scene(run.V, run.Q, run.arrows, run.path, run.traces)
    exact_scene = Scene(solution.V, solution.Q, best_actions(board.mdp, np.nan_to_num(solution.Q)))
    estimated_svg = draw_grid(board, estimated_scene, view, limits, escape(_summarize_run(run)))
    exact_svg = draw_grid(board, exact_scene, view, limits, escape(_summarize_solution(run)))
    line = (
        f"display:inline-block;width:18px;border-top:{LINE_WIDTHS[i] + 0.5}px solid {get_colour(i)}"
    )
    return (
        f'{COLUMNS_TAG}{PANEL_TAG}<div><span style="{line};vertical-align:middle"></span> '
        f"<b>{escape(run.algorithm.name)}</b>: {_format_progress(run)}</div>"
        f"<div>{estimated_svg}</div></div>"
        f"{PANEL_TAG}<div><b>Exact</b>: {solution.title}</div>"
        f"<div>{exact_svg}</div>"
        "</div></div>"
        + _render_lines(
            _describe_run(run),
            "min-height:4.2em;margin:4px 0" + ";color:#a03000" * bool(run.failure),
        )
    )


def _render_lines(lines: Sequence[str], style: str) -> str:
    return f'<div style="{style}">{"<br>".join(map(escape, lines))}</div>'


def _format_progress(run: Run) -> str:
    episode_text = f"{run.episodes:,} {run.unit}{'s' * (run.episodes != 1)}"
    status = ", converged" * run.converged + ", stuck short of the exact solution" * run.is_stuck
    return f"{episode_text}, {run.steps:,} step{'s' * (run.steps != 1)}{status}"


def _describe_run(run: Run) -> list[str]:
    if run.failure:
        return [run.failure]
    if run.is_update_stale:
        return ["The grid or a setting has changed. The next step goes on from these values."]
    lines = run.describe_last_update() or ["Paint on the grid, or take a step."]
    return [*lines, f"Your rule printed: {run.printed}"] if run.printed else lines


def _describe_start_value(run: Run, V: Vector) -> str:
    start = run.board.mdp.start
    subject = "The start's value" if np.count_nonzero(start) == 1 else "The starts' mean value"
    return f"{subject} is {format_number(start[start > 0] @ V[start > 0])}."


def _summarize_run(run: Run) -> str:
    text = f"{run.algorithm.name}: {_format_progress(run)}. {_describe_start_value(run, run.V)}"
    if np.isfinite(run.error):
        text += f" The RMS error is {format_number(run.error)}."
    if run.current_returns:
        text += (
            f" Recent returns average "
            f"{format_number(np.mean(run.current_returns[-AVERAGE_WINDOW:]))}."
        )
    return text


def _summarize_solution(run: Run) -> str:
    return f"Exact: {run.exact.title}. {_describe_start_value(run, run.exact.V)}"


def _list_warnings(runs: Sequence[Run]) -> list[str]:
    board, reasons = runs[0].board, dict.fromkeys(run.exact.unavailable_reason for run in runs)
    return [*board.warnings, *exact.list_warnings(board.mdp), *filter(None, reasons)]


def _compute_colour_limits(runs: Sequence[Run]) -> tuple[float, float]:
    """Return the colour range for all grids, from the exact values if they exist."""
    is_reachable = exact.find_reachable_states(runs[0].board.mdp)
    values = np.concatenate(
        [(run.V if run.exact.unavailable_reason else run.exact.V)[is_reachable] for run in runs]
    )
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return (low, high) if high - low > 1e-6 * max(1, abs(low)) else (low - 1, high + 1)


def _render_charts(runs: Sequence[Run]) -> str:
    units = " or ".join(dict.fromkeys(f"{run.unit}s" for run in runs)).capitalize()
    errors = [(np.arange(len(run.errors), dtype=float), np.array(run.errors)) for run in runs]
    label = "The error over time: " + ", ".join(f"now {format_number(run.error)}" for run in runs)
    changes = [run.change_episodes for run in runs]
    charts = [draw_chart(errors, [], changes, (units, "RMS error (reward)"), label, y_min=0)]
    if not all(run.algorithm.is_planner for run in runs):
        returns = [_smooth_returns(run.returns, run.change_episodes) for run in runs]
        levels = [np.nan if run.algorithm.is_planner else run.exact.expected_return for run in runs]
        changes = [[] if run.algorithm.is_planner else run.change_episodes for run in runs]
        # Clip outliers among the first returns, which would compress the rest of the curve.
        minima = [max(y.min(), -3 * abs(y[len(y) // 2 :]).max()) for _, y in returns if len(y)]
        y_min = min([*minima, *filter(np.isfinite, levels)], default=None)
        label = "The return over time: " + ", ".join(
            f"now {format_number(np.mean(run.current_returns[-AVERAGE_WINDOW:]))}"
            for run in runs
            if run.current_returns
        )
        axes = "Episodes (dashed: exact)", f"Return, mean of {AVERAGE_WINDOW}"
        charts.append(draw_chart(returns, levels, changes, axes, label, y_min))
    return COLUMNS_TAG + "".join(f"<div>{chart}</div>" for chart in charts) + "</div>"


def _smooth_returns(
    returns: Sequence[float], change_episodes: Sequence[int]
) -> tuple[Vector, Vector]:
    """Return moving averages, whose window restarts at each change of the conditions."""
    totals, ends = np.cumsum([0.0, *returns]), np.arange(1, len(returns) + 1)
    starts = np.maximum(ends - AVERAGE_WINDOW, 0)
    for episode in change_episodes:
        starts[episode:] = np.maximum(starts[episode:], episode)
    return ends.astype(float), (totals[ends] - totals[starts]) / (ends - starts)


def _render_legend(runs: Sequence[Run], view: str, limits: tuple[float, float]) -> str:
    shades = f"background:linear-gradient(to right,{','.join(SHADES[::9])})"
    bar = f'<span style="display:inline-block;width:80px;height:10px;{shades}"></span>'
    has_policy = any("policy" in run.algorithm.parameters for run in runs)
    arrow = "best action, or policy iteration's current one" if has_policy else "best action"
    items = [
        f"Value {format_number(limits[0])} {bar} {format_number(limits[1])}",
        f"▲ {arrow}" if view == "states" else f"<b><u>{arrow}</u></b>",
        f'<b style="color:{AGENT_COLOUR}">◯</b> current state',
    ]
    if any(run.traces is not None for run in runs):
        items.append(f'<span style="color:{TRACE_COLOUR}">⬤</span> trace')
    if any(run.change_episodes for run in runs):
        items.append("┊ change of grid or setting")
    return f"<div>{' &emsp; '.join(items)} &emsp; {HOVER_HINT}</div>"
