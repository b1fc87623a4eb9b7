"""Lesson 5's widgets."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from rlcourse import plots
from rlcourse.core.arrays import Vector
from rlcourse.core.models.episodes import Episode, rollout
from rlcourse.core.models.policies import epsilon_greedy, greedy
from rlcourse.core.training.results import Control
from rlcourse.envs import random_walk
from rlcourse.widgets.explorer import Explorer

Rule = Callable[..., object]


def walk_steps(mc_update: Rule, td_update: Rule, seed: int = 0) -> Explorer:
    """Return an Explorer of `mc_update` and `td_update` on six random walks, step by step.

    `seed` (default 0) selects the walks, which both rules share.
    """
    walk = random_walk()
    episodes = [rollout(walk, seed=seed * 6 + i) for i in range(6)]
    time_steps = [(i, t) for i, episode in enumerate(episodes) for t in range(len(episode))]

    @functools.cache
    def compute_estimates(alpha: float) -> list[tuple[Vector, Vector]]:
        mc, td = np.where(walk.terminal, 0, 0.5), np.where(walk.terminal, 0, 0.5)
        frames = [(mc.copy(), td.copy())]
        for i, t in time_steps:
            states, rewards = episodes[i].states.tolist(), episodes[i].rewards.tolist()
            done = t == len(rewards) - 1
            for s in reversed(states[:-1]) if done else ():
                mc_update(mc, s, rewards[-1], alpha)  # the last reward is every step's return
            td_update(td, states[t], rewards[t], states[t + 1], done, alpha, 1.0)
            frames.append((mc.copy(), td.copy()))
        return frames

    def draw_figure(figure: Figure, step: int, alpha: float) -> str:
        current, before = compute_estimates(alpha)[step], compute_estimates(alpha)[max(step - 1, 0)]
        names = ("Monte Carlo", "TD(0)")
        series = dict(zip(names, current, strict=True))
        ax = plots.state_values(
            walk, series, np.arange(7) / 6, ylim=(-0.1, 1), ax=figure.subplots()
        )
        ax.lines[1].set(
            marker="s", markersize=10, fillstyle="none"
        )  # visible where the curves overlap
        i, t = time_steps[step - 1] if step else (0, -1)
        s, s_next = episodes[i].states[max(t, 0)], episodes[i].states[t + 1]
        ax.set_xticks(range(7), map(str, walk.states))
        ax.plot([s, s_next], [-0.04] * 2, "k", marker="o", markevery=[1], markersize=9)
        ax.set(xlim=(-0.3, 6.3), xlabel="State (the dot is the walker)")
        ax.legend(loc="upper left", fontsize="small")
        if not step:
            return "The walk starts in C, and every estimate is 0.5. Press Next."
        changed = [
            ", ".join(
                f"{walk.states[x]} to {new[x]:.2f}"
                for x in np.flatnonzero(abs(new - old) > 1e-12).tolist()
            )
            for new, old in zip(current, before, strict=True)
        ]
        sentences = [f"{n} changes {c or 'nothing'}." for n, c in zip(names, changed, strict=True)]
        move = f"{walk.states[s]} → {walk.states[s_next]}, reward {episodes[i].rewards[t]:g}"
        return f"Episode {i + 1}: {move}. {' '.join(sentences)}"

    steps, alphas = range(len(time_steps) + 1), (0.05, 0.1, 0.2, 0.5, 1.0)
    return Explorer(
        draw_figure, start={"alpha": 0.2}, answers=[mc_update, td_update], step=steps, alpha=alphas
    )


def replay(results: Sequence[Control], epsilon: float = 0.1, max_steps: int = 60) -> Explorer:
    """Return an Explorer of episodes played from the first run's Q at checkpoints of training.

    `results` must share one gridworld and have been created with `history=True`. Each episode is
    `epsilon`-greedy (default 0.1), and is truncated at `max_steps` (default 60).
    """
    if any(result.history is None for result in results):
        raise ValueError("A replay needs results that were made with history=True.")
    tables = {r.name: r.history[0] for r in results if r.history is not None}
    mdp, last = results[0].mdp, min(result.episodes for result in results)
    checkpoints = [k for k in (0, 1, 2, 5, 10, 20, 50, 100, 200, 300, 400) if k < last] + [last]
    lowest = min(Q.max(axis=-1).min() for Q in tables.values())
    highest = max(Q.max() for Q in tables.values())

    def draw_figure(figure: Figure, learner: str, trained: int, attempt: int, step: int) -> str:
        Q = tables[learner][trained]
        episode = rollout(mdp, epsilon_greedy(mdp, Q, epsilon), max_steps=max_steps, seed=attempt)
        t = min(step, len(episode))
        arrived = episode.terminated and t == len(episode)
        prefix = Episode(episode.states[: t + 1], episode.actions[:t], episode.rewards[:t], arrived)
        pi = greedy(mdp, Q)
        plots.grid(
            mdp,
            Q.max(axis=1),
            pi,
            routes={"": prefix},
            numbers="",
            limits=(lowest, highest),
            ax=figure.subplots(),
        )
        figure.suptitle(f"{learner} after {trained} episodes: attempt {attempt}, step {t}")
        exploratory_count = int(np.sum(pi[prefix.states[:-1], prefix.actions] == 0))
        return (
            f"{learner} after {trained} episodes, {'at the goal' if arrived else 'on its way'}. "
            f"Steps: {t}. Against the arrows: {exploratory_count}. "
            f"Return so far: {prefix.rewards.sum():g}."
        )

    return Explorer(
        draw_figure,
        size=(9, 3.2),
        start={"trained": last},
        learner=list(tables),
        trained=checkpoints,
        attempt=tuple(range(1, 11)),
        step=range(max_steps + 1),
    )
