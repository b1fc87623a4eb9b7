"""Sweeps over all states, compiled by Numba.

Each reads V and writes `out`. Pass V as `out` to sweep in place. The indices are unsigned, which
avoids Numba's check for a negative index at every access.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy import uint64
from numpy.typing import NDArray

from rlcourse.core.arrays import Indices, Table, Vector
from rlcourse.core.jit.kernel import compile_kernel
from rlcourse.core.models.mdp import MDP


class Backups(NamedTuple):
    """Row i backs up rewards[i] + Σ_k weights[k] V[states[k]], for k from starts[i] to the next."""

    starts: NDArray[np.uint32]
    states: NDArray[np.uint32]
    weights: Vector
    rewards: Vector

    @classmethod
    def from_matrix(cls, P: scipy.sparse.csr_array, r: Vector | Table, gamma: float) -> Backups:
        """Return the backups r + γ P V, with one row for each row of `P`."""
        return cls(
            P.indptr.astype(np.uint32), P.indices.astype(np.uint32), gamma * P.data, r.ravel()
        )

    @classmethod
    def from_mdp(cls, mdp: MDP) -> Backups:
        """Return the backups of `mdp`, with one row for each state and action."""
        r = np.where(mdp.legal, mdp.expected_reward, -np.inf)
        return cls.from_matrix(mdp.transition_matrix, r, mdp.gamma)


def _compute_backup(backups: Backups, row: np.uint64, V: Vector) -> float:
    total = backups.rewards[row]
    k, end = uint64(backups.starts[row]), uint64(backups.starts[row + uint64(1)])
    while k < end:
        total += backups.weights[k] * V[backups.states[k]]
        k += uint64(1)
    return total


@compile_kernel
def sweep_policy(chain: Backups, V: Vector, out: Vector) -> None:
    """out(s) ← r_π(s) + γ Σ_s′ P_π(s,s′) V(s′)"""
    for s in range(len(V)):
        out[s] = _compute_backup(chain, uint64(s), V)


@compile_kernel
def sweep_bidirectionally(chain: Backups, V: Vector) -> None:
    """Sweep `V` in place twice with the backups of `chain`: forwards, and then backwards.

    A backup often depends on its neighbour's result. Interleaving four blocks of states hides that
    latency, and doubles the speed.
    """
    block_size = (len(V) + 3) // 4
    for i in range(2 * block_size):
        offset = min(i, 2 * block_size - 1 - i)
        for j in range(4):
            s = uint64(min(j * block_size + offset, len(V) - 1))
            V[s] = _compute_backup(chain, s, V)


@compile_kernel
def sweep_optimal_values(actions: Backups, V: Vector, out: Vector, Q: Table | None) -> float:
    """out(s) ← max_a Q(s,a), and fill in Q unless it is None. Return the largest change.

    It stores no policy and has one direction, which makes it 25% faster than `sweep_greedy`.
    """
    A, row, change = len(actions.rewards) // len(V), uint64(0), 0.0
    for s in range(len(V)):
        best = -np.inf
        for a in range(A):
            q = _compute_backup(actions, row, V)
            best, row = q if q > best else best, row + uint64(1)
            if Q is not None:
                Q[s, a] = q
        change = max(change, abs(best - V[s]))
        out[s] = best
    return change


@compile_kernel
def sweep_greedy(
    actions: Backups, V: Vector, out: Vector, policy: Indices, backwards: bool
) -> float:
    """out(s) ← max_a Q(s,a), and policy(s) ← that action. Return the largest change."""
    A, change = len(actions.rewards) // len(V), 0.0
    for i in range(len(V)):
        s = uint64(len(V) - 1 - i if backwards else i)
        best, best_action = -np.inf, 0
        for a in range(A):
            q = _compute_backup(actions, s * uint64(A) + uint64(a), V)
            if q > best:
                best, best_action = q, a
        change = max(change, abs(best - V[s]))
        out[s], policy[s] = best, best_action
    return change


@compile_kernel
def select_first_best(Q: Table, rewards: Table, V: Vector, tie: float, policy: Indices) -> None:
    """policy(s) ← the first action whose Q(s,a) equals V(s), to the relative tolerance `tie`."""
    for s in range(len(V)):
        for a in range(Q.shape[1] - 1, -1, -1):
            if Q[s, a] >= V[s] - tie * (abs(V[s]) + abs(rewards[s, a])):
                policy[s] = a


def allocate_chain(actions: Backups, S: int) -> Backups:
    """Allocate backups that can hold the chain of any deterministic policy over `S` states."""
    size = int(np.diff(actions.starts).reshape(S, -1).max(axis=1).sum())
    return Backups(
        np.zeros(S + 1, np.uint32), np.empty(size, np.uint32), np.empty(size), np.empty(S)
    )


@compile_kernel
def select_chain(actions: Backups, policy: Indices, chain: Backups, solve_loops: bool) -> None:
    """Copy each state's chosen row into `chain`, so that sweeps read contiguous memory.

    With `solve_loops`, V(s) = x + w V(s) is stored as V(s) = x / (1 − w): the same equation,
    which then needs one sweep and not many.
    """
    A, n = len(actions.rewards) // len(policy), 0
    for s in range(len(policy)):
        row = s * A + policy[s]
        first, end, loop_weight = actions.starts[row], actions.starts[row + 1], 0.0
        for k in range(first, end):
            if solve_loops and actions.states[k] == s and actions.weights[k] < 1:
                loop_weight = actions.weights[k]
        scale = 1 / (1 - loop_weight)
        for k in range(first, end):
            if not loop_weight or actions.states[k] != s:
                chain.states[n], chain.weights[n] = actions.states[k], scale * actions.weights[k]
                n += 1
        chain.starts[s + 1], chain.rewards[s] = n, scale * actions.rewards[row]
