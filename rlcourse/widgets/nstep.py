"""Lesson 6's widgets."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from rlcourse import plots
from rlcourse.core.arrays import Vector
from rlcourse.core.models.episodes import Episode
from rlcourse.core.models.mdp import MDP
from rlcourse.plots.style import FOREGROUND_COLOUR, get_colour, label_axes
from rlcourse.widgets.explorer import Explorer

Rule = Callable[..., Any]

LAMBDAS = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 1)

# The unified view's problem: STEPS steps, each with BRANCHES equally likely outcomes that pay
# 0, 1, 2. A state's value is its remaining step count; the table holds ESTIMATE_FRACTION of it.
STEPS, BRANCHES, ESTIMATE_FRACTION = 4, 3, 0.5
METHOD_NAMES = {
    (1, 1): "TD(0)",
    (STEPS, 1): "Monte Carlo",
    (1, BRANCHES): "Dynamic programming",
    (STEPS, BRANCHES): "Exhaustive search",
}


def return_weights(lambda_returns: Rule) -> Explorer:
    """Return an Explorer of each n-step return's weight, measured from `lambda_returns`."""

    def draw_figure(figure: Figure, lam: float, steps_left: int) -> str:
        # With γ = 1, a lone 1 in V at s_n is seen by the n-step return only, and a lone 1 as the
        # last reward by the complete return only.
        T, states, ones = steps_left, np.arange(steps_left + 1), np.eye(steps_left + 1)
        weights = [lambda_returns(np.zeros(T), states, ones[n], lam, 1.0)[0] for n in range(1, T)]
        last = lambda_returns(ones[T, 1:], states, np.zeros(T + 1), lam, 1.0)[0]
        ax = figure.subplots()
        ax.bar(range(1, T), weights, color=get_colour(0), label="returns that bootstrap")
        ax.bar([T], [last], color=get_colour(1), hatch="//", label="the complete return")
        label_axes(ax, "n (steps)", "Weight of the n-step return")
        top = 0.42 if max(*weights, last) < 0.41 else 1.05  # two scales, so bars seldom jump
        ax.set(xlim=(0.3, 20.7), xticks=range(1, 21), ylim=(0, top))
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        return (
            f"With λ = {lam} and {T} steps left, the one-step return weighs {weights[0]:.2f} and "
            f"the complete return {last:.2f}. The weights sum to {sum(weights) + last:.2f}."
        )

    start = {"lam": 0.8, "steps_left": 10}
    return Explorer(
        draw_figure,
        start=start,
        answers=[lambda_returns],
        lam=LAMBDAS,
        steps_left=(2, 3, 5, 10, 15, 20),
    )


def fading_traces(update: Rule, mdp: MDP, route: Episode, alpha: float = 0.5) -> Explorer:
    """Return an Explorer of V and the traces along `route`, an episode of the gridworld `mdp`.

    `update` has the signature of `td_lambda_update`. V starts at 0, and `alpha` defaults to 0.5.
    """
    if mdp.layout is None:
        raise ValueError(f"{mdp.name} is not a gridworld; try rl.plots.traces.")
    cells, states, rewards = mdp.layout.cells, route.states.tolist(), route.rewards.tolist()

    def draw_figure(figure: Figure, step: int, lam: float) -> str:
        V, e = np.zeros(mdp.n_states), np.zeros(mdp.n_states)
        for s, r, s_next in zip(states, rewards[:step], states[1:], strict=False):
            update(V, e, s, r, s_next, bool(mdp.terminal[s_next]), alpha, mdp.gamma, lam)
        left, right = figure.subplots(1, 2)
        for ax, values, top, title in [(left, e, 1.0, "Traces e"), (right, V, alpha, "Values V")]:
            visible = np.where(values != 0, values, np.nan)
            plots.grid(mdp, visible, numbers=".2f", limits=(0, top), scale="", title=title, ax=ax)
            ax.plot(*cells[states[step], ::-1], "o", ms=24, mew=2, mfc="none", color=get_colour(1))
        return (
            f"Step {step} of {len(route)}; the ring is the agent. Largest trace: {e.max():.2f}. "
            f"States with a trace: {np.count_nonzero(e)}. With a value: {np.count_nonzero(V)}."
        )

    start = {"step": min(3, len(route)), "lam": 0.8}
    return Explorer(
        draw_figure,
        size=(10, 3.5),
        start=start,
        answers=[update],
        step=range(len(route) + 1),
        lam=LAMBDAS,
    )


def unified_view() -> Explorer:
    """Return an Explorer of backups by depth and width, with their targets' distribution."""

    def draw_figure(figure: Figure, depth: int, width: int) -> str:
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        name = METHOD_NAMES.get((depth, width), f"{depth}-step TD" if width == 1 else "A mixture")
        cost = _draw_tree(left, depth, width)
        left.set_title(name)
        targets, probs = _compute_target_distribution(depth, width)
        mean = targets @ probs
        noise = np.sqrt((targets - mean) ** 2 @ probs)
        right.vlines(targets, 0, probs, get_colour(0), linewidth=min(5, 150 / len(targets)))
        right.axvline(
            STEPS, linestyle="--", color=FOREGROUND_COLOUR, linewidth=1, label="true value"
        )
        right.plot(mean, 0, "^", color=get_colour(1), ms=10, clip_on=False, label="mean target")
        label_axes(right, "Target (reward)", "Probability")
        right.set(xlim=(-0.5, 2 * STEPS + 0.5), ylim=(0, None))
        right.legend(loc="upper right", fontsize="small")
        return (
            f"{name}: depth {depth}, width {width}. Bias: {mean - STEPS:z.2f}. "
            f"Noise (standard deviation): {noise:.2f}. Outcomes looked at: {cost}."
        )

    depths, widths = tuple(range(1, STEPS + 1)), tuple(range(1, BRANCHES + 1))
    return Explorer(draw_figure, size=(10, 3.6), depth=depths, width=widths)


def _draw_tree(ax: Axes, depth: int, width: int) -> int:
    """Draw the full tree with one backup highlighted, and return the backup's outcome count."""
    rng = np.random.default_rng(0)  # the same draws every time, so that the backup only grows
    xs, used, outcome_count = np.zeros(1), np.ones(1, dtype=bool), 0
    ax.plot(0, 0, "o", ms=11, mfc="white", mec=get_colour(0), mew=2, zorder=3)
    for level in range(1, STEPS + 1):
        parents = np.repeat(xs, BRANCHES)
        ranks = rng.random((len(xs), BRANCHES)).argsort(axis=1).ravel()
        xs = (np.arange(len(parents)) + 0.5) / len(parents) - 0.5
        used = np.repeat(used, BRANCHES) & (ranks < width) & (level <= depth)
        outcome_count += int(used.sum())
        edges = [[(x, level - 1), (x_next, level)] for x, x_next in zip(parents, xs, strict=True)]
        edge_colours = [get_colour(0) if is_used else "#DDDDDD" for is_used in used]
        ax.add_collection(LineCollection(edges, colors=edge_colours, linewidths=0.7 + 0.8 * used))
        marker, size = ("s", 3) if level == STEPS else ("o", 11 - 2 * level)
        for visible, marker_colour in [(~used, "#CCCCCC"), (used, get_colour(0))]:
            ax.plot(
                xs[visible],
                np.full(visible.sum(), level),
                marker,
                ms=size,
                mfc="white",
                mec=marker_colour,
            )
    ax.set(xlim=(-0.52, 0.52), ylim=(STEPS + 0.2, -0.3), xticks=[], yticks=range(STEPS + 1))
    ax.set(xlabel="Possible futures", ylabel="Depth (steps)")
    ax.spines[:].set_visible(False)
    return outcome_count


def _compute_target_distribution(depth: int, width: int) -> tuple[Vector, Vector]:
    """Return the target's possible values and their exact probabilities.

    The backup has `depth` levels, and averages over `width` distinct outcomes of each state.
    """
    choices = list(itertools.combinations(range(BRANCHES), width))
    probs = np.ones(1)  # of the rewards summed over every path, which is a whole number
    for level in range(depth):
        level_probs = np.bincount([width**level * sum(choice) for choice in choices]) / len(choices)
        probs = functools.reduce(np.convolve, [probs] * width, level_probs)
    totals = np.flatnonzero(probs)
    return totals / width**depth + ESTIMATE_FRACTION * (STEPS - depth), probs[totals]
