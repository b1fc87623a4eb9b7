"""Test whether episodes terminate, which γ = 1 requires for values to be defined."""

import numpy as np
import scipy

from rlcourse.core.arrays import Indices, Mask, Table, Vector
from rlcourse.core.models.mdp import MDP, require_mdp
from rlcourse.core.models.policies import uniform
from rlcourse.dp.bellman import build_markov_chain
from rlcourse.dp.sweeps import Backups, sweep_greedy


def find_terminating_states(mdp: MDP, policy: Table | Indices) -> Mask:
    """Return a mask of the states from which `policy` can reach a terminal state."""
    return _find_next_hops(build_markov_chain(mdp, policy)[0], mdp.terminal) >= 0


def require_termination(
    mdp: MDP, pi: Table | Indices, subject: str = "The policy never ends"
) -> None:
    """Raise ValueError, starting with `subject`, if γ = 1 and `pi` does not always terminate."""
    if mdp.gamma == 1 and not (can_terminate := find_terminating_states(mdp, pi)).all():
        raise ValueError(
            f"{subject} from state {mdp.describe_state(can_terminate.argmin())}, so with "
            "gamma = 1 its value is undefined. Use gamma < 1, or let it reach a terminal state."
        )


def require_solvable(mdp: MDP) -> None:
    """Raise unless `mdp` is an MDP in which γ < 1 or every state can reach a terminal state."""
    require_mdp(mdp)
    if mdp.gamma == 1:
        require_termination(mdp, uniform(mdp), "No policy ends the episode")


def require_bounded(mdp: MDP, V: Vector, sweep_count: int) -> None:
    """Raise ValueError if `sweep_count` sweeps from `V` find a policy with unbounded return."""
    actions, policy = Backups.from_mdp(mdp), np.zeros(mdp.n_states, dtype=np.int64)
    V_next, growth = np.empty_like(V), np.zeros_like(V)
    for _ in range(sweep_count):  # half steps damp the oscillation of a periodic reward
        V = V + growth / 2
        sweep_greedy(actions, V, V_next, policy, False)
        growth = V_next - V
    P = build_markov_chain(mdp, policy)[0]
    is_unbounded = _find_next_hops(P, mdp.terminal | (growth <= 1e-9 * abs(V).max())) < 0
    if is_unbounded.any():
        raise build_unbounded_error(mdp, int(is_unbounded.argmax()))


def build_unbounded_error(mdp: MDP, s: int) -> ValueError:
    """Return the error for an infinite optimal value in state `s`."""
    return ValueError(
        f"From state {mdp.describe_state(s)} a policy can collect reward for ever, so with "
        "gamma = 1 the values are infinite. Use gamma < 1."
    )


def find_terminating_policy(mdp: MDP, allowed: Mask) -> Indices:
    """Return each state's `allowed` action on a shortest path to termination, or −1 if none."""
    S, A = allowed.shape
    next_hops = _find_next_hops(build_markov_chain(mdp, allowed.astype(float))[0], mdp.terminal)
    entries = mdp.transition_matrix.tocoo()
    is_next_hop = entries.col == next_hops[entries.row // A]
    hop_probs = np.bincount(entries.row[is_next_hop], entries.data[is_next_hop], S * A).reshape(
        S, A
    )
    return np.where(next_hops >= 0, np.argmax(hop_probs * allowed, axis=1), -1)


def _find_next_hops(P: scipy.sparse.csr_array, goals: Mask) -> Indices:
    """Return each state's successor on a shortest path to `goals`; negative if there is no path."""
    S = len(goals)
    reversed_graph = scipy.sparse.vstack(
        [P.T, scipy.sparse.csr_array(goals[None, :])], format="csr"
    )
    reversed_graph.resize(S + 1, S + 1)  # the extra node leads to every goal
    return scipy.sparse.csgraph.breadth_first_order(reversed_graph, S)[1][:S]
