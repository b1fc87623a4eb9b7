"""TD(λ) from end to end, on episodes that were recorded earlier."""

from collections.abc import Iterable

import numpy as np

from rlcourse.core.arrays import Indices, Vector
from rlcourse.traces.rules import td_lambda_update


def td_lambda_loop(
    V: Vector, episodes: Iterable[tuple[Indices, Vector]], alpha: float, gamma: float, lam: float
) -> None:
    """Update V in place at every step, with accumulating traces that start each episode at 0.

    Each episode is a pair (states, rewards), and ends in a terminal state.
    """
    for states, rewards in episodes:
        e = np.zeros(len(V))
        for t, r in enumerate(rewards):
            done = t == len(rewards) - 1
            td_lambda_update(V, e, states[t], r, states[t + 1], done, alpha, gamma, lam)
