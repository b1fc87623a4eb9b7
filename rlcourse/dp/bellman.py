"""The Bellman equations of an MDP, as operators on a table of values."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from rlcourse.core.arguments import to_finite_array
from rlcourse.core.arrays import Indices, Table, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table


def action_values(mdp: MDP, V: ArrayLike) -> Table:
    """Return Q[s, a] of `mdp` for the state values `V`, with −inf for an illegal action.

    Q(s,a) = Σ_s′ P(s,a,s′) [R(s,a,s′) + γ V(s′)]
    """
    next_values = mdp.transition_matrix @ parse_state_values(mdp, V)
    return np.where(
        mdp.legal, mdp.expected_reward + mdp.gamma * next_values.reshape(mdp.legal.shape), -np.inf
    )


def bellman_operator(mdp: MDP, V: ArrayLike, policy: ArrayLike | None = None) -> Vector:
    """Return one backup of `V` for every state of `mdp`.

    It is Σ_a π(s,a) Q(s,a) for `policy`, or max_a Q(s,a) if that is None (the default).
    """
    Q = action_values(mdp, V)
    if policy is None:
        return Q.max(axis=1)
    return np.sum(as_table(mdp, policy) * np.where(mdp.legal, Q, 0), axis=1)


def bellman_residual(mdp: MDP, V: ArrayLike, policy: ArrayLike | None = None) -> float:
    """Return the largest change that `bellman_operator(mdp, V, policy)` makes to `V`.

    It is 0 for V^π or, if `policy` is None (the default), for V*.
    """
    return float(np.max(abs(bellman_operator(mdp, V, policy) - np.asarray(V))))


def build_markov_chain(mdp: MDP, pi: Table | Indices) -> tuple[scipy.sparse.csr_array, Vector]:
    """Return P_π[s, s′] and r_π[s] of `mdp` under `pi`: a table, or one action per state."""
    if pi.ndim == 1:
        rows = np.arange(mdp.n_states) * mdp.n_actions + pi.astype(np.int64)
        return mdp.transition_matrix[rows], mdp.expected_reward.ravel()[rows]
    rows = np.flatnonzero(pi)
    starts = np.concatenate([[0], np.cumsum(np.count_nonzero(pi, axis=1))])
    weights = scipy.sparse.csr_array((pi.ravel()[rows], rows, starts), (mdp.n_states, pi.size))
    return weights @ mdp.transition_matrix, weights @ mdp.expected_reward.ravel()


def parse_state_values(mdp: MDP, V: ArrayLike, name: str = "V") -> Vector:
    """Return a validated copy of `V`, a vector or a scalar, with 0 in the terminal states.

    Error messages call it `name`.
    """
    values = to_finite_array(name, V, (mdp.n_states,) if np.ndim(V) else ())
    return np.where(mdp.terminal, 0.0, values)
