"""A small MDP as a graph: open circles are states, dots are actions, arrows are outcomes."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from numpy.typing import ArrayLike

from rlcourse.core.arguments import to_finite_array
from rlcourse.core.models.mdp import MDP
from rlcourse.plots.labels import LINE_FRACTIONS, Points, position_labels
from rlcourse.plots.style import FOREGROUND_COLOUR, get_colour, get_or_create_axes

MAX_OUTCOMES = 40  # more would be illegible
MAX_SPARSE_OUTCOMES = 8  # above this, the figure grows and labels are rotated
STATE_BOXES = {False: {"boxstyle": "circle", "facecolor": "white"}, True: {"facecolor": "#DDDDDD"}}
CENTRED: dict[str, Any] = {"ha": "center", "va": "center", "parse_math": False}
LABEL_BOX = {"facecolor": "white", "edgecolor": "none", "pad": 1}


def transition_graph(
    mdp: MDP, positions: ArrayLike | None = None, *, title: str = "", ax: Axes | None = None
) -> Axes:
    """Draw `mdp` as a graph with `title` on `ax`, and return the axes.

    Arrows show their reward, and their probability if below 1. `positions` is each state's (x, y);
    the default is a circle.
    """
    outcome_count = int(np.sum(~mdp.terminal[mdp.outcomes.rows // mdp.n_actions]))
    if outcome_count > MAX_OUTCOMES:
        raise ValueError(f"{mdp.name} has over {MAX_OUTCOMES} outcomes, too many for a graph.")
    angles = np.pi - 2 * np.pi * np.arange(mdp.n_states) / mdp.n_states
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    xy = circle if positions is None else to_finite_array("positions", positions, circle.shape)
    centres = np.asarray(xy @ [1, 1j], dtype=complex)
    height = 1.8 * outcome_count**0.5 if outcome_count > MAX_SPARSE_OUTCOMES else 4.4
    ax = get_or_create_axes(ax, max(8, height), height)
    nodes = [
        ax.text(
            z.real, z.imag, str(state), bbox=STATE_BOXES[bool(is_terminal)], zorder=4, **CENTRED
        )
        for z, state, is_terminal in zip(centres, mdp.states, mdp.terminal, strict=True)
    ]
    labels = [
        (node, np.full(len(LINE_FRACTIONS), z)) for node, z in zip(nodes, centres, strict=True)
    ]
    for (s, a), (dot, side) in _compute_action_positions(mdp, centres).items():
        labels += _draw_action(ax, mdp, s, a, nodes, dot, side)
    points = np.concatenate([candidates for _, candidates in labels])
    ax.update_datalim(np.column_stack([points.real, points.imag]))
    ax.margins(0.1)
    ax.set(aspect="equal", title=title)
    ax.set_axis_off()
    position_labels(ax, labels, slanted=outcome_count > MAX_SPARSE_OUTCOMES)
    return ax


def _draw_action(
    ax: Axes, mdp: MDP, s: int, a: int, nodes: list[Text], dot: complex, side: int
) -> list[tuple[Text, Points]]:
    """Draw action `a` of state `s` and its outcomes. Return (label, candidate positions) pairs."""
    offsets, next_states, probs, rewards, _ = mdp.outcomes
    first, last = offsets[s * mdp.n_actions + a :][:2]
    origin, labels = complex(*nodes[s].get_position()), []
    is_chain = mdp.n_actions == 1 and s not in next_states[first:last]
    if is_chain:  # a single action needs no action node
        dot = origin
    else:
        ax.plot(
            [origin.real, dot.real],
            [origin.imag, dot.imag],
            "-o",
            color=get_colour(a),
            markevery=[1],
        )
        candidates = dot + (origin - dot) * 0.75 * LINE_FRACTIONS
        labels.append(_draw_label(ax, candidates, str(mdp.actions[a]), get_colour(a)))
        # An empty label keeps the others off the dot.
        labels.append(
            _draw_label(ax, np.full(len(LINE_FRACTIONS), dot), " ", FOREGROUND_COLOUR, None)
        )
    for k in range(first, last):
        s_next = next_states[k]
        end, repeats = (
            complex(*nodes[s_next].get_position()),
            np.sum(next_states[first:k] == s_next),
        )
        curvature = (
            0.35 + 0.4 * repeats if is_chain else -side * (0.6 * (s_next == s) + 0.4 * repeats)
        )
        arrow = {
            "arrowstyle": "-|>",
            "color": get_colour(a),
            "connectionstyle": f"arc3,rad={-curvature}",
            "patchA": nodes[s].get_bbox_patch() if is_chain else None,
            "patchB": nodes[s_next].get_bbox_patch(),
        }
        ax.annotate("", (end.real, end.imag), (dot.real, dot.imag), arrowprops=arrow, zorder=5)
        candidates = dot + (end - dot) * LINE_FRACTIONS * (
            1 + 2j * curvature * (1 - LINE_FRACTIONS)
        )
        prefix = f"p = {probs[k]:.3g}, " if probs[k] < 1 else ""
        labels.append(
            _draw_label(
                ax, candidates, f"{prefix}r = {rewards[k]:.3g}".replace("-", "−"), FOREGROUND_COLOUR
            )
        )
    return labels


def _compute_action_positions(
    mdp: MDP, centres: Points
) -> dict[tuple[int, int], tuple[complex, int]]:
    """Return each (s, a)'s position, and its side of the edge between states: 1 left, −1 right.

    Actions between the same two states get distinct lateral offsets. A self-loop points away from
    the other states.
    """
    actions_by_edge = defaultdict(list)
    for s, a in np.argwhere(mdp.legal & ~mdp.terminal[:, None]).tolist():
        entries = slice(*mdp.outcomes.offsets[s * mdp.n_actions + a :][:2])
        next_states = mdp.outcomes.next_states[entries]
        s_next = int(next_states[np.argmax(mdp.outcomes.probs[entries] * (next_states != s))])
        actions_by_edge[min(s, s_next), max(s, s_next)].append((s, a, s_next))
    distances = abs(centres[:, None] - centres)
    loop_radius, positions = 0.4 * min(distances[distances > 0], default=1), {}
    for (low, high), actions in actions_by_edge.items():
        actions[1:] = actions[:0:-1]  # so that two states' first actions get the outer lanes
        for (s, a, s_next), rank_offset in zip(
            actions, np.arange(len(actions))[::-1] - (len(actions) - 1) / 2, strict=True
        ):
            if s_next == s:
                angle = np.angle(centres[s] - centres.mean() or 1j)
                positions[s, a] = (
                    centres[s] + loop_radius * np.exp(1j * (angle + 1.3 * rank_offset)),
                    1,
                )
            else:
                shift = (
                    min(0.3, 1.2 / len(actions)) * 1j * rank_offset * (centres[high] - centres[low])
                )
                side = 1 if (rank_offset >= 0) == (s == low) else -1
                positions[s, a] = (0.55 * centres[s] + 0.45 * centres[s_next] + shift, side)
    return positions


def _draw_label(
    ax: Axes, candidates: Points, text: str, color: str, box: dict[str, Any] | None = LABEL_BOX
) -> tuple[Text, Points]:
    x, y = candidates[0].real, candidates[0].imag
    return ax.text(x, y, text, color=color, size=9, bbox=box, zorder=6, **CENTRED), candidates
