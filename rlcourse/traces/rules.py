"""Updates with eligibility traces. The table and its traces e, of one shape, change in place.

Each step's TD error δ goes to every entry, in proportion to its trace. The loop, not the rule,
clears the traces between episodes. `lam` is λ, and the other parameters are as in `rl.td`'s rules.
"""

from rlcourse.core.arrays import Table, Vector

# fmt: off


def td_lambda_update(V: Vector, e: Vector, s: int, r: float, s_next: int,
                     done: bool, alpha: float, gamma: float, lam: float) -> None:
    """e ← γλ e, then e(s) ← e(s) + 1, then V ← V + α δ e."""
    delta = (r if done else r + gamma * V[s_next]) - V[s]
    e *= gamma * lam
    e[s] += 1
    V += alpha * delta * e


def replacing_td_lambda_update(V: Vector, e: Vector, s: int, r: float, s_next: int,
                               done: bool, alpha: float, gamma: float, lam: float) -> None:
    """e ← γλ e, then e(s) ← 1, then V ← V + α δ e."""
    delta = (r if done else r + gamma * V[s_next]) - V[s]
    e *= gamma * lam
    e[s] = 1
    V += alpha * delta * e


def true_online_td_update(V: Vector, e: Vector, s: int, r: float, s_next: int, v_old: float,
                          done: bool, alpha: float, gamma: float, lam: float) -> None:
    """The dutch trace, e(s) ← (1 − α) e(s) + 1, and a correction for how far V(s) has just moved.

    `v_old` is V(s) as it was before the previous step's update.
    """
    delta = (r if done else r + gamma * V[s_next]) - V[s]
    moved = V[s] - v_old
    e *= gamma * lam
    e[s] = (1 - alpha) * e[s] + 1
    V += alpha * (delta + moved) * e
    V[s] -= alpha * moved


def sarsa_lambda_update(Q: Table, e: Table, s: int, a: int, r: float, s_next: int, a_next: int,
                        done: bool, alpha: float, gamma: float, lam: float) -> None:
    """e ← γλ e, then e(s,a) ← e(s,a) + 1, then Q ← Q + α δ e."""
    delta = (r if done else r + gamma * Q[s_next, a_next]) - Q[s, a]
    e *= gamma * lam
    e[s, a] += 1
    Q += alpha * delta * e


def replacing_sarsa_lambda_update(Q: Table, e: Table, s: int, a: int, r: float, s_next: int,
                                  a_next: int, done: bool, alpha: float, gamma: float,
                                  lam: float) -> None:
    """e ← γλ e, then e(s,a) ← 1, then Q ← Q + α δ e."""
    delta = (r if done else r + gamma * Q[s_next, a_next]) - Q[s, a]
    e *= gamma * lam
    e[s, a] = 1
    Q += alpha * delta * e


def watkins_q_update(Q: Table, e: Table, s: int, a: int, r: float, s_next: int, a_next: int,
                     done: bool, alpha: float, gamma: float, lam: float) -> None:
    """Sarsa(λ) with the greedy target. Afterwards e ← 0 if a′ was not greedy before the update."""
    best = max(Q[s_next])
    exploring = not done and Q[s_next, a_next] < best
    delta = (r if done else r + gamma * best) - Q[s, a]
    e *= gamma * lam
    e[s, a] += 1
    Q += alpha * delta * e
    if exploring:
        e[:] = 0
