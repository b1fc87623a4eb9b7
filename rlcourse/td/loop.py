"""Sarsa from end to end, on any environment with Gymnasium's `reset` and `step`."""

from typing import Any

from numpy.random import Generator

from rlcourse.bandits.rules import epsilon_greedy_action
from rlcourse.core.arrays import Table
from rlcourse.td.rules import sarsa_update


def sarsa_loop(
    env: Any, Q: Table, episodes: int, alpha: float, epsilon: float, gamma: float, rng: Generator
) -> None:
    """Run `episodes` episodes of Sarsa in `env`, and update `Q` in place.

    `alpha` is the step size, `epsilon` the exploration rate, `gamma` the discount, and `rng`
    chooses the actions. A truncated episode still bootstraps.
    """
    for _ in range(episodes):
        s, _ = env.reset()
        a = epsilon_greedy_action(Q[s], epsilon, rng)
        while True:
            s_next, r, terminated, truncated, _ = env.step(a)
            a_next = epsilon_greedy_action(Q[s_next], epsilon, rng)
            sarsa_update(Q, s, a, r, s_next, a_next, terminated, alpha, gamma)
            if terminated or truncated:
                break
            s, a = s_next, a_next
