"""Lesson 2's widgets."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from rlcourse import dp, plots
from rlcourse.core.arrays import Table
from rlcourse.core.models.episodes import rollout
from rlcourse.envs import gridworld_5x5, sensor_maze
from rlcourse.mdps import arrival_chances, wall_readings
from rlcourse.plots.style import FOREGROUND_COLOUR, get_colour, label_axes
from rlcourse.widgets.explorer import Explorer

GRID_SIZE = 5  # of the 5×5 gridworld
A, B = 1, 3  # its two special states
MAX_STEPS = 12  # steps


def blind_robot() -> Explorer:
    """Return an Explorer of the arrival probabilities of a policy that observes only walls."""
    maze = sensor_maze()
    readings = wall_readings(maze)

    def draw_figure(figure: Figure, east: float, north: float) -> str:
        probs_by_reading = {  # probabilities of N, E, S and W
            "NS": (0, east, 0, 1 - east),
            "EW": (north, 0, 1 - north, 0),
            "NW": (0, 1, 0, 0),
            "NE": (0, 0, 0, 1),
            "N": (0, 0, 1, 0),
            "ESW": (1, 0, 0, 0),
            "goal": (1, 0, 0, 0),
        }
        pi = np.array([probs_by_reading[reading] for reading in readings], dtype=float)
        probs = arrival_chances(maze, pi, MAX_STEPS)
        scale = f"Chance of G within {MAX_STEPS} steps"
        plots.grid(maze, probs, pi > 0, limits=(0, 1), scale=scale, ax=figure.subplots())
        starts = probs[~maze.terminal]
        return (
            f"On reading NS it goes east with probability {east:g}, and on EW north with "
            f"probability {north:g}. It can arrive from {np.sum(starts > 0)} of the {len(starts)} "
            f"cells. From a random one it arrives within {MAX_STEPS} steps {starts.mean():.0%} of "
            "the time."
        )

    probs = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
    return Explorer(draw_figure, size=(7, 3.4), east=probs, north=probs)


def look_ahead(q_from_v: Callable[..., Table]) -> Explorer:
    """Return an Explorer of the random policy's Bellman equation on the 5×5 gridworld.

    `q_from_v` computes the action values.
    """
    grid = gridworld_5x5()
    V = dp.evaluate(grid).V

    def draw_figure(figure: Figure, row: int, column: int) -> str:
        s = row * GRID_SIZE + column
        q = np.asarray(q_from_v(grid.P, grid.R, V, grid.gamma))[s]
        left, right = figure.subplots(1, 2)
        plots.grid(grid, V, scale="", title="V of the random policy", ax=left)
        left.add_patch(
            Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, ec=get_colour(1), lw=3)
        )
        moves = [str(move) for move in grid.actions]
        ticks = [f"{move}: {x:.2f}".replace("-", "−") for move, x in zip(moves, q, strict=True)]
        right.bar(ticks, q, color=get_colour(0))
        right.axhline(V[s], color=FOREGROUND_COLOUR, linestyle="--", label="V of the marked cell")
        right.set_ylim(-4, 12)
        right.legend(loc="upper right", fontsize="small")
        label_axes(right, "Action, and its value", "Q (reward)")
        terms = [
            f"{move}: {reward:g} + {grid.gamma:g} × {value:.2f}"
            for move, reward, value in zip(
                moves, grid.expected_reward[s], grid.P[s] @ V, strict=True
            )
        ]
        calculation = (
            f"{'; '.join(terms)}. The mean of the bars is {q.mean():.2f}, and V is {V[s]:.2f}."
        )
        return f"Row {row}, column {column}. {calculation.replace('-', '−')}"

    indices = tuple(range(GRID_SIZE))
    return Explorer(
        draw_figure, start={"row": 2, "column": 2}, answers=[q_from_v], row=indices, column=indices
    )


def discount() -> Explorer:
    """Return an Explorer of V* and the optimal actions in the 5×5 gridworld, by γ."""
    grid = gridworld_5x5()

    def draw_figure(figure: Figure, gamma: float) -> str:
        best = dp.policy_iteration(grid.with_gamma(gamma))
        plots.grid(grid, best.V, best.best_actions, ax=figure.subplots())
        if gamma == 0:
            return "With γ = 0 only the next reward counts: any move that avoids the edge is best."
        after_B = rollout(grid.with_start(B), best.policy, max_steps=2 * GRID_SIZE).states[1:]
        plan = "walks on to A" if A in after_B else "goes back to B"
        return (
            f"With γ = {gamma:g}, A is worth {best.V[A]:.1f} and B {best.V[B]:.1f}. "
            f"After the jump from B, the agent {plan}."
        )

    gammas = (0, 0.3, 0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)
    return Explorer(draw_figure, size=(5.6, 4.4), start={"gamma": 0.9}, gamma=gammas)
