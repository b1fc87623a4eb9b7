"""The one-step update rules. Each moves an estimate towards a target, in place.

They differ only in the target. When `done`, nothing follows the step, so the target is just r.

Action `a` in state `s` gave reward `r` and led to `s_next`. `alpha` is the step size α, and
`gamma` the discount γ.
"""

import numpy as np

from rlcourse.core.arrays import Table, Vector

# fmt: off


def constant_alpha_mc_update(V: Vector, s: int, G: float, alpha: float) -> None:
    """V(s) ← V(s) + α [G − V(s)], where G is the return that followed s."""
    V[s] += alpha * (G - V[s])


def td0_update(V: Vector, s: int, r: float, s_next: int,
               done: bool, alpha: float, gamma: float) -> None:
    """V(s) ← V(s) + α [r + γ V(s′) − V(s)]"""
    target = r if done else r + gamma * V[s_next]
    V[s] += alpha * (target - V[s])


def sarsa_update(Q: Table, s: int, a: int, r: float, s_next: int, a_next: int,
                 done: bool, alpha: float, gamma: float) -> None:
    """Q(s,a) ← Q(s,a) + α [r + γ Q(s′,a′) − Q(s,a)]"""
    target = r if done else r + gamma * Q[s_next, a_next]
    Q[s, a] += alpha * (target - Q[s, a])


def expected_sarsa_update(Q: Table, s: int, a: int, r: float, s_next: int, probs_next: Vector,
                          done: bool, alpha: float, gamma: float) -> None:
    """Q(s,a) ← Q(s,a) + α [r + γ Σ_a′ π(s′,a′) Q(s′,a′) − Q(s,a)]"""
    target = r if done else r + gamma * np.dot(probs_next, Q[s_next])
    Q[s, a] += alpha * (target - Q[s, a])


def q_learning_update(Q: Table, s: int, a: int, r: float, s_next: int,
                      done: bool, alpha: float, gamma: float) -> None:
    """Q(s,a) ← Q(s,a) + α [r + γ max_a′ Q(s′,a′) − Q(s,a)]"""
    target = r if done else r + gamma * max(Q[s_next])
    Q[s, a] += alpha * (target - Q[s, a])


def double_q_update(Q1: Table, Q2: Table, s: int, a: int, r: float, s_next: int,
                    done: bool, alpha: float, gamma: float) -> None:
    """Q₁(s,a) ← Q₁(s,a) + α [r + γ Q₂(s′, argmax_a′ Q₁(s′,a′)) − Q₁(s,a)]"""
    target = r if done else r + gamma * Q2[s_next, np.argmax(Q1[s_next])]
    Q1[s, a] += alpha * (target - Q1[s, a])
