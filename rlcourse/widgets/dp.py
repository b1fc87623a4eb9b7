"""Lesson 3's widgets."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from rlcourse import dp, plots
from rlcourse.core.arrays import Indices, Table, Vector
from rlcourse.core.models.episodes import rollout
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import uniform
from rlcourse.dp.design import describe_routes, solve_dense_mdp
from rlcourse.envs import gridworld_4x4, two_step_tree
from rlcourse.plots.style import FOREGROUND_COLOUR, get_colour
from rlcourse.widgets.explorer import Explorer

Rule = Callable[..., Any]

TREE = {"start": (0, 2), "after L": (-2, 1), "after R": (2, 1)}


def sweeps(evaluation_sweep: Rule, last: int = 60) -> Explorer:
    """Return an Explorer of `evaluation_sweep` for the random policy on the 4×4 grid.

    It shows one state's backup in any sweep from 1 to `last` (default 60).
    """
    mdp = gridworld_4x4()

    @functools.cache
    def compute_tables() -> list[Vector]:
        tables = [np.zeros(mdp.n_states)]
        for _ in range(last):
            new = evaluation_sweep(mdp.P, mdp.R, uniform(mdp), tables[-1].copy(), mdp.gamma)
            tables.append(np.array(new, dtype=float))
        return tables

    def draw_figure(figure: Figure, sweep: int, state: int) -> str:
        old, new = compute_tables()[sweep - 1 : sweep + 1]
        next_states = mdp.P[state].argmax(axis=1)
        titles = f"Read from $V_{{{sweep - 1}}}$", f"Write into $V_{{{sweep}}}$"
        for ax, V, title, highlighted_states in zip(
            figure.subplots(1, 2), (old, new), titles, (next_states, [state]), strict=True
        ):
            plots.grid(mdp, V, numbers=".2f", limits=(-22, 0), scale="", title=title, ax=ax)
            for s in highlighted_states:
                corner = s % 4 - 0.46, s // 4 - 0.46
                ax.add_patch(Rectangle(corner, 0.92, 0.92, fill=False, color=get_colour(1), lw=2.5))
        terms = ", ".join(f"{old[s]:z.2f}" for s in next_states)
        return (
            f"Sweep {sweep}, state {state}. North, east, south and west lead to values of {terms}. "
            f"The reward of −1 plus their mean is {old[next_states].mean() - 1:.2f}, "
            "and your function "
            f"gives {new[state]:.2f}. The sweep's largest change is {abs(new - old).max():.2f}."
        ).replace("-", "−")

    return Explorer(
        draw_figure, answers=[evaluation_sweep], sweep=range(1, last + 1), state=tuple(range(1, 15))
    )


def counterexample(improve_policy: Rule) -> Explorer:
    """Return an Explorer of policy iteration with `improve_policy` on the two-step tree."""
    tree = two_step_tree()

    @functools.cache
    def compute_frames(first: str) -> list[tuple[Indices, Indices]]:
        """Return each step's current policy and most recently evaluated policy."""
        policies = [np.array([*map("LR".index, first), 0])]
        for _ in range(3):
            V = dp.evaluate(tree, policies[-1]).V
            new = improve_policy(tree.P, tree.R, tree.legal, policies[-1].copy(), V, tree.gamma)
            policies.append(np.array(new, dtype=int))
        return [(policies[(step + 1) // 2], policies[step // 2]) for step in range(6)]

    def draw_figure(figure: Figure, step: int, first_policy: str) -> str:
        policy, evaluated = compute_frames(first_policy)[step]
        values, k = dp.evaluate(tree, evaluated), step // 2
        changed = np.flatnonzero((policy != evaluated) & ~tree.terminal).tolist()
        ax = figure.subplots()
        _draw_tree(ax, tree, policy, values.V, values.Q, changed)
        ax.set_title(f"Improve π{'₀₁₂'[k]}" if step % 2 else f"Evaluate π{'₀₁₂'[k]}")
        if step % 2 == 0:
            route = "LR"[policy[0]] + "LR"[policy[1 + policy[0]]]
            return f"Evaluation: from the start this policy plays {route}, worth {values.V[0]:g}."
        switches = [
            f"“{tree.states[s]}” switches to {'LR'[policy[s]]}, which is worth "
            f"{values.Q[s, policy[s]]:g} against {values.V[s]:g}"
            for s in changed
        ]
        summary = "; ".join(switches) or "no action changes, so the policy is stable"
        return f"Improvement: {summary}."

    return Explorer(
        draw_figure, answers=[improve_policy], step=range(6), first_policy=["LLL", "RLL", "LRL"]
    )


def _draw_tree(
    ax: Axes, tree: MDP, policy: Indices, V: Vector, Q: Table, changed: list[int]
) -> None:
    """Draw `tree` with thick edges for `policy`, highlighted in the `changed` states."""
    centred: dict[str, Any] = {"ha": "center", "va": "center"}
    for s, (name, (x, y)) in enumerate(TREE.items()):
        for a, side in enumerate((-y, y)):
            chosen = policy[s] == a
            shade = get_colour(s in changed) if chosen else "#999999"
            ax.plot([x, x + side], [y, y - 1], color=shade, linewidth=5 if chosen else 1)
            action_label = f"{tree.actions[a]}: Q = {Q[s, a]:g}"
            ax.text(
                x + 0.6 * side,
                y - 0.45,
                action_label,
                ha="left" if a else "right",
                color=FOREGROUND_COLOUR,
            )
            if s:
                reward_label = f"reward {tree.expected_reward[s, a]:g}"
                ax.text(x + side, 0, reward_label, bbox={"facecolor": "#DDDDDD"}, **centred)
        box = {"boxstyle": "round", "facecolor": "white"}
        ax.text(x, y, f"{name}\nV = {V[s]:g}", bbox=box, **centred)
    ax.set(xlim=(-3.8, 3.8), ylim=(-0.1, 2.3))
    ax.set_axis_off()


def playground() -> Explorer:
    """Return an Explorer of the crossroads' optimal policy, by γ, noise and step reward."""
    noiseless_mdp = dp.crossroads()

    def draw_figure(figure: Figure, gamma: float, noise: float, step_reward: float) -> str:
        mdp = dp.crossroads(gamma, noise, step_reward)
        (V, best), routes = solve_dense_mdp(mdp), dp.optimal_routes(gamma, noise, step_reward)
        noiseless_episode = rollout(
            noiseless_mdp, best.argmax(axis=1), max_steps=noiseless_mdp.n_states
        )
        drawn_routes = {"": noiseless_episode} if len(routes) == 1 else {}
        figure.subplots_adjust(top=0.97, bottom=0.1)
        for line in plots.grid(mdp, V, best, routes=drawn_routes, ax=figure.subplots()).lines:
            line.set(linewidth=16, alpha=0.45, path_effects=[], zorder=0.5)  # under the numbers
        return (
            f"With γ = {gamma:g}, noise {noise:g} and step reward {step_reward:g}, "
            f"{describe_routes(routes)}. The start is worth {mdp.start @ V:z.2f}."
        )

    return Explorer(
        draw_figure,
        size=(6.2, 4.8),
        start={"gamma": 0.9, "noise": 0, "step_reward": 0},
        gamma=(0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
        noise=(0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5),
        step_reward=(-2, -1, -0.5, -0.1, 0, 0.1, 0.5, 1, 2),
    )
