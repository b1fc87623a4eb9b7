"""Targets that look n steps ahead, and their mixture, the λ-return.

`rewards[t]` is r_{t+1}, and `states` has one entry more than `rewards`. `alpha` is the step
size α, `gamma` the discount γ, and `lam` is λ.
"""

import numpy as np

from rlcourse.core.arrays import Indices, Table, Vector

# fmt: off


def n_step_return(rewards: Vector, states: Indices, V: Vector, t: int, n: int,
                  gamma: float) -> float:
    """r_{t+1} + γ r_{t+2} + … + γ^{n−1} r_{t+n} + γ^n V(s_{t+n}), in a whole episode.

    The last state is terminal and worth 0, whatever V holds for it.
    """
    end = min(t + n, len(rewards))
    G = V[states[end]] if end < len(rewards) else 0.0
    for k in range(end - 1, t - 1, -1):
        G = rewards[k] + gamma * G
    return G


def n_step_sarsa_update(Q: Table, states: Indices, actions: Indices, rewards: Vector,
                        done: bool, alpha: float, gamma: float) -> None:
    """Move the first pair of a window of steps towards the window's return, in place.

    `states` and `actions` each have one entry more than `rewards`: the pair to bootstrap from,
    unless `done` says that the window ends the episode.
    """
    G = 0.0 if done else Q[states[-1], actions[-1]]
    for r in rewards[::-1]:
        G = r + gamma * G
    Q[states[0], actions[0]] += alpha * (G - Q[states[0], actions[0]])


def lambda_returns(rewards: Vector, states: Indices, V: Vector, lam: float,
                   gamma: float) -> Vector:
    """R^λ_t = r_{t+1} + γ [(1 − λ) V(s_{t+1}) + λ R^λ_{t+1}], for every t of a whole episode.

    Unrolled, this gives the n-step return the weight (1 − λ) λ^{n−1}, and the rest to R_t.
    """
    returns = np.zeros(len(rewards))
    returns[-1] = rewards[-1]
    for t in range(len(rewards) - 2, -1, -1):
        returns[t] = rewards[t] + gamma * ((1 - lam) * V[states[t + 1]] + lam * returns[t + 1])
    return returns
