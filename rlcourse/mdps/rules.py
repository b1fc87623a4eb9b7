"""Solve and test the Bellman equations, on dense arrays.

P[s, a, s′], R[s, a, s′] and legal[s, a] are `mdp.P`, `mdp.R` and `mdp.legal`.
"""

import numpy as np

from rlcourse.core.arrays import Floats, Indices, Mask, Table, Vector
from rlcourse.dp.rules import q_from_v


def solve_bellman(P: Floats, R: Floats, pi: Table, gamma: float) -> Vector:
    """V^π, from the linear system (I − γ P_π) V = r_π. It needs γ < 1."""
    P_pi = np.sum(pi[:, :, None] * P, axis=1)
    r_pi = np.sum(pi * np.sum(P * R, axis=2), axis=1)
    return np.linalg.solve(np.eye(len(P)) - gamma * P_pi, r_pi)


def q_backup(P: Floats, R: Floats, pi: Table, Q: Table, gamma: float) -> Table:
    """Σ_s′ P(s,a,s′) [R(s,a,s′) + γ Σ_a′ π(s′,a′) Q(s′,a′)], which is Q again only for Q^π."""
    return q_from_v(P, R, np.sum(pi * Q, axis=1), gamma)


def optimality_residual(P: Floats, R: Floats, legal: Mask, V: Vector, gamma: float) -> Vector:
    """max_{a ∈ A(s)} Σ_s′ P(s,a,s′) [R(s,a,s′) + γ V(s′)] − V(s), which is 0 for V*."""
    Q = np.where(legal, q_from_v(P, R, V, gamma), -np.inf)
    return np.max(Q, axis=1) - V


def greedy_policy(P: Floats, R: Floats, legal: Mask, V: Vector, gamma: float) -> Indices:
    """argmax_{a ∈ A(s)} Σ_s′ P(s,a,s′) [R(s,a,s′) + γ V(s′)], and the first if several tie."""
    Q = np.where(legal, q_from_v(P, R, V, gamma), -np.inf)
    return np.argmax(Q, axis=1)
