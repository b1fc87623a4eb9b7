"""The Bellman equations on dense arrays, as the lecture writes them.

P[s, a, s′] and R[s, a, s′] are `mdp.P` and `mdp.R`. The planners do the same on sparse tables.
`legal[s, a]` says whether a is in A(s). A terminal state absorbs, so it needs no special care.
"""

from collections.abc import Callable

import numpy as np

from rlcourse.core.arrays import Floats, Indices, Mask, Table, Vector
from rlcourse.core.models.policies import TIE


def q_from_v(P: Floats, R: Floats, V: Vector, gamma: float) -> Table:
    """Q(s,a) = Σ_s′ P(s,a,s′) [R(s,a,s′) + γ V(s′)]"""
    return np.sum(P * (R + gamma * np.asarray(V)), axis=2)


def evaluation_sweep(P: Floats, R: Floats, pi: Table, V: Vector, gamma: float) -> Vector:
    """V_{k+1}(s) = Σ_a π(s,a) Σ_s′ P(s,a,s′) [R(s,a,s′) + γ V_k(s′)]"""
    return np.sum(pi * q_from_v(P, R, V, gamma), axis=1)


def evaluate_in_place(
    P: Floats, R: Floats, pi: Table, V: Vector, gamma: float, theta: float
) -> None:
    """Sweep V itself, state by state, until a sweep's largest change Δ is below θ."""
    while True:
        delta = 0.0
        for s in range(len(V)):
            old = V[s]
            V[s] = pi[s] @ np.sum(P[s] * (R[s] + gamma * V), axis=1)
            delta = max(delta, abs(V[s] - old))
        if delta < theta:
            break


def improve_policy(
    P: Floats, R: Floats, legal: Mask, policy: Indices, V: Vector, gamma: float
) -> Indices:
    """π′(s) = argmax over A(s) of Q(s,a). The current action stays if it ties for best."""
    Q = np.where(legal, q_from_v(P, R, V, gamma), -np.inf)
    gain = Q.max(axis=1) - Q[np.arange(len(V)), policy]
    return np.where(gain > TIE, Q.argmax(axis=1), policy)


def iterate_policy(
    P: Floats,
    R: Floats,
    legal: Mask,
    policy: Indices,
    gamma: float,
    evaluate: Callable[[Indices], Vector],
) -> Indices:
    """Evaluate and improve until the policy is stable. `evaluate(policy)` gives V^π."""
    while True:
        improved = improve_policy(P, R, legal, policy, evaluate(policy), gamma)
        if np.array_equal(improved, policy):
            return improved
        policy = improved


def iterate_values(P: Floats, R: Floats, legal: Mask, gamma: float, theta: float) -> Vector:
    """V_{k+1}(s) = max over A(s) of Σ_s′ P [R + γ V_k(s′)], from V_0 = 0 until Δ is below θ."""
    V = np.zeros(len(P))
    while True:
        new = np.where(legal, q_from_v(P, R, V, gamma), -np.inf).max(axis=1)
        if abs(new - V).max() < theta:
            return new
        V = new


def q_iteration_sweep(P: Floats, R: Floats, legal: Mask, Q: Table, gamma: float) -> Table:
    """Q_{k+1}(s,a) = Σ_s′ P(s,a,s′) [R(s,a,s′) + γ max over A(s′) of Q_k(s′,a′)]"""
    V = np.where(legal, Q, -np.inf).max(axis=1)
    return q_from_v(P, R, V, gamma)


def solve_policy(P: Floats, R: Floats, policy: Indices, gamma: float) -> Vector:
    """V^π for one action per state, from (I − γ P_π) V = r_π. It needs γ < 1."""
    chosen = np.arange(len(P)), policy
    rewards = np.sum(P[chosen] * R[chosen], axis=1)
    return np.linalg.solve(np.eye(len(P)) - gamma * P[chosen], rewards).astype(float)
