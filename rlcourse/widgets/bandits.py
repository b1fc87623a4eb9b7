"""Lesson 1's widgets."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rlcourse.core.arguments import validate_count
from rlcourse.core.arrays import Vector
from rlcourse.envs import five_arms
from rlcourse.plots.style import FOREGROUND_COLOUR, get_colour, label_axes
from rlcourse.widgets.explorer import Explorer
from rlcourse.widgets.pulls import Pull, PullArms, draw_pulls

__all__ = ["PullArms", "forgetting", "two_policies", "watch"]

Rule = Callable[..., Any]


def watch(choose: Rule, update: Rule, steps: int = 150) -> Explorer:
    """Return an Explorer that follows an ε-greedy agent on five arms for `steps` pulls (default
    150).

    `choose` has the signature of `epsilon_greedy_action`, and `update` that of
    `sample_average_update`.
    """
    arms, steps = five_arms(), validate_count("steps", steps)
    means = arms.means[0]

    @functools.cache
    def simulate_run(epsilon: float, run: int) -> tuple[list[Pull], list[Vector]]:
        # Each arm has a stream of its own, so that it pays the same rewards at every ε.
        rng, *streams = np.random.default_rng(run).spawn(1 + len(means))
        q, counts = np.zeros(len(means)), [0] * len(means)
        pulls, tables = [], [q.copy()]
        for _ in range(steps):
            a = int(choose(q, epsilon, rng))
            r = arms.pull(a, streams[a])
            counts[a] += 1
            q[a] = update(q[a], r, counts[a])
            pulls.append((a, r))
            tables.append(q.copy())
        return pulls, tables

    def draw_figure(figure: Figure, epsilon: float, run: int, step: int) -> str:
        pulls, tables = simulate_run(epsilon, run)
        draw_pulls(figure, pulls[:step], steps, tables[step], means)
        figure.axes[1].set_title(f"Run {run}, with ε = {epsilon:g}")
        if not step:
            return "Every estimate is 0, so all five arms tie. Press Next."
        (a, r), before = pulls[step - 1], tables[step - 1]
        kind = "a greedy choice" if before[a] == before.max() else "an exploratory choice"
        best_count = sum(arm == means.argmax() for arm, _ in pulls[:step])
        return (
            f"Pull {step}: arm {a}, {kind}, paid {r:.2f}. Its estimate went from {before[a]:.2f} "
            f"to {tables[step][a]:.2f}. Pulls of the best arm so far: {best_count}."
        )

    epsilons, runs = (0, 0.01, 0.1, 0.3, 1), tuple(range(1, 11))
    return Explorer(
        draw_figure,
        start={"step": 1},
        answers=[choose, update],
        epsilon=epsilons,
        run=runs,
        step=range(steps + 1),
    )


def forgetting(update: Rule, weights: Rule, seed: int = 0) -> Explorer:
    """Return an Explorer that tracks a nonstationary arm and plots each reward's weight.

    `update` has the signature of `constant_step_update`, and `weights` that of
    `exponential_weights`. `seed` (default 0) seeds the rewards.
    """
    means = np.repeat([1.0, 4.0], 50)
    rewards = np.random.default_rng(seed).normal(means)
    times = np.arange(1, len(means) + 1)

    def draw_figure(figure: Figure, alpha: float, pulls: int) -> str:
        estimates = [0.0]
        for r in rewards[:pulls].tolist():
            estimates.append(update(estimates[-1], r, alpha))
        reward_weights, past_times = np.asarray(weights(pulls, alpha)), times[:pulls]
        left, right = figure.subplots(1, 2)
        left.plot(past_times, rewards[:pulls], ".", color="#999999", markersize=4)
        left.plot(times, means, "--", color=FOREGROUND_COLOUR, linewidth=1, label="true mean")
        left.plot(estimates, color=get_colour(0), label="constant step")
        left.plot(
            past_times,
            rewards[:pulls].cumsum() / past_times,
            color=get_colour(1),
            label="sample average",
        )
        left.set_ylim(-2, 7)
        label_axes(left, "Pull", "Reward", "The estimates")
        right.stairs(reward_weights[1:], np.arange(pulls + 1) + 0.5, fill=True, color=get_colour(0))
        right.plot(0, reward_weights[0], "D", color=get_colour(0), label="initial estimate")
        right.plot([0.5, pulls + 0.5], [1 / pulls] * 2, color=get_colour(1), label="sample average")
        right.set(xlim=left.get_xlim(), ylim=(0, 1.35 * max(reward_weights.max(), 1 / pulls)))
        label_axes(right, "Pull that paid the reward", "Weight", f"The weights after pull {pulls}")
        for ax in (left, right):
            ax.legend(loc="upper left", fontsize="small")
        return (
            f"The updates give {estimates[-1]:.3f}, and the weighted sum gives "
            f"{reward_weights[1:] @ rewards[:pulls]:.3f}. The last 10 rewards hold "
            f"{reward_weights[1:][-10:].sum():.0%} of the weight, "
            f"and the initial 0 holds {reward_weights[0]:.0%}."
        )

    return Explorer(
        draw_figure,
        size=(9, 3.6),
        start={"alpha": 0.1, "pulls": 70},
        answers=[update, weights],
        alpha=(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0),
        pulls=range(1, len(means) + 1),
    )


def two_policies(epsilon_greedy_probs: Rule, softmax_probs: Rule) -> Explorer:
    """Return an Explorer of `epsilon_greedy_probs` and `softmax_probs` on five estimates."""

    def draw_figure(figure: Figure, estimate: float, epsilon: float, tau: float) -> str:
        q = np.array([1.0, 0.8, 0.0, -2.0, estimate])
        policies = {
            f"ε-greedy, ε = {epsilon:g}": epsilon_greedy_probs(q.copy(), epsilon),
            f"Softmax, τ = {tau:g}": softmax_probs(q.copy(), tau),
        }
        for i, (title, probs) in enumerate(policies.items()):
            ax = figure.add_subplot(1, 2, i + 1)
            ax.bar_label(ax.bar(range(len(q)), probs, color=get_colour(i)), fmt="%.2f")
            ax.set_xticks(range(len(q)), [f"{value:g}" for value in q])
            ax.set_ylim(0, 1.1)
            label_axes(ax, "Each arm's estimate (reward)", "Probability", title)
        sentences = (
            f"{t}: {', '.join(f'{p:.2f}' for p in probs)}." for t, probs in policies.items()
        )
        return " ".join(sentences)

    return Explorer(
        draw_figure,
        start={"estimate": 0.5, "epsilon": 0.2, "tau": 0.5},
        answers=[epsilon_greedy_probs, softmax_probs],
        estimate=(-2.0, -1.0, 0.0, 0.5, 0.9, 0.99, 1.0, 1.01, 1.1, 1.5, 2.0, 3.0),
        epsilon=(0.0, 0.05, 0.1, 0.2, 0.5, 1.0),
        tau=(0.001, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 10.0, 100.0),
    )
