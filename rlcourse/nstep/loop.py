"""n-step TD from end to end, on episodes that were recorded earlier."""

from collections.abc import Iterable

from rlcourse.core.arrays import Indices, Vector
from rlcourse.nstep.rules import n_step_return


def n_step_td_loop(
    V: Vector, episodes: Iterable[tuple[Indices, Vector]], n: int, alpha: float, gamma: float
) -> None:
    """Move each visited state towards its n-step return, in order of time and in place.

    Each episode is a pair (states, rewards), and ends in a terminal state.
    """
    for states, rewards in episodes:
        for t in range(len(rewards)):
            target = n_step_return(rewards, states, V, t, n, gamma)
            V[states[t]] += alpha * (target - V[states[t]])
