"""The Monte Carlo rules. Each learns from one whole episode.

In `states[t]` the agent took `actions[t]` and received `rewards[t]`, which is r_{t+1}. The
updates work in place, and keep each estimate the mean of its returns, with their count in N.
`gamma` is the discount γ.
"""

import numpy as np

from rlcourse.core.arrays import Indices, Table, Vector

# fmt: off


def discounted_returns(rewards: Vector, gamma: float) -> Vector:
    """R_t = r_{t+1} + γ R_{t+1}, for every t."""
    returns, G = np.zeros(len(rewards)), 0.0
    for t in range(len(rewards) - 1, -1, -1):
        G = rewards[t] + gamma * G
        returns[t] = G
    return returns


def every_visit_update(V: Vector, N: Vector, states: Indices, rewards: Vector,
                       gamma: float) -> None:
    """Average in the return that follows each visit to a state."""
    returns = discounted_returns(rewards, gamma)
    for t, s in enumerate(states):
        N[s] += 1
        V[s] += (returns[t] - V[s]) / N[s]


def first_visit_update(V: Vector, N: Vector, states: Indices, rewards: Vector,
                       gamma: float) -> None:
    """Average in the return that follows the first visit to each state."""
    returns, seen = discounted_returns(rewards, gamma), set()
    for t, s in enumerate(states):
        if s not in seen:
            seen.add(s)
            N[s] += 1
            V[s] += (returns[t] - V[s]) / N[s]


def every_visit_q_update(Q: Table, N: Table, states: Indices, actions: Indices,
                         rewards: Vector, gamma: float) -> None:
    """Average in the return that follows each visit to a state–action pair."""
    returns = discounted_returns(rewards, gamma)
    for t in range(len(states)):
        s, a = states[t], actions[t]
        N[s, a] += 1
        Q[s, a] += (returns[t] - Q[s, a]) / N[s, a]


def first_visit_q_update(Q: Table, N: Table, states: Indices, actions: Indices,
                         rewards: Vector, gamma: float) -> None:
    """Average in the return that follows the first visit to each state–action pair."""
    returns, seen = discounted_returns(rewards, gamma), set()
    for t in range(len(states)):
        s, a = states[t], actions[t]
        if (s, a) not in seen:
            seen.add((s, a))
            N[s, a] += 1
            Q[s, a] += (returns[t] - Q[s, a]) / N[s, a]


def importance_ratio(states: Indices, actions: Indices, target: Table, behaviour: Table) -> float:
    """ρ = Π_t π(s_t, a_t) / b(s_t, a_t), for target policy π and behaviour policy b."""
    ratio = 1.0
    for t in range(len(actions)):
        ratio *= target[states[t], actions[t]] / behaviour[states[t], actions[t]]
    return ratio


def ordinary_estimate(returns: Vector, ratios: Vector) -> float:
    """Σ ρ_i R_i / n: unbiased, but its variance may be huge."""
    return float(np.dot(ratios, returns) / len(returns))


def weighted_estimate(returns: Vector, ratios: Vector) -> float:
    """Σ ρ_i R_i / Σ ρ_i, or 0 while all ratios are 0: biased at first, but steady."""
    total = np.sum(ratios)
    return float(np.dot(ratios, returns) / total) if total > 0 else 0.0


def ordinary_sampling_update(V: Vector, N: Vector, states: Indices, returns: Vector,
                             ratios: Vector) -> None:
    """Keep V the ordinary estimate, given the return and ratio from each state's first visit."""
    for i, s in enumerate(states):
        N[s] += 1
        V[s] += (ratios[i] * returns[i] - V[s]) / N[s]


def weighted_sampling_update(V: Vector, C: Vector, states: Indices, returns: Vector,
                             ratios: Vector) -> None:
    """Keep V the weighted estimate, with the sum of each state's ratios in C."""
    for i, s in enumerate(states):
        if ratios[i] > 0:
            C[s] += ratios[i]
            V[s] += ratios[i] / C[s] * (returns[i] - V[s])


def off_policy_control_update(Q: Table, C: Table, states: Indices, actions: Indices,
                              rewards: Vector, behaviour: Table, gamma: float) -> None:
    """Weighted importance sampling for the greedy policy, from the end of the episode backwards.

    The weight W for Q(s_t, a_t) covers the actions after a_t. It is 0, and learning stops, once
    one of them is not the greedy action (the first, if several tie).
    """
    G, W = 0.0, 1.0
    for t in range(len(states) - 1, -1, -1):
        s, a = states[t], actions[t]
        G = rewards[t] + gamma * G
        C[s, a] += W
        Q[s, a] += W / C[s, a] * (G - Q[s, a])
        if a != np.argmax(Q[s]):
            break
        W /= behaviour[s, a]
