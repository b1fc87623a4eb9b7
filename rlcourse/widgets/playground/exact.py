"""The exact solution that each kind of algorithm approximates, from the library's solvers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra

from rlcourse import dp
from rlcourse.core.arrays import Mask, Table, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import epsilon_greedy, uniform
from rlcourse.dp.bellman import build_markov_chain
from rlcourse.dp.termination import find_terminating_policy
from rlcourse.widgets.playground.settings import MAX_STEPS, Settings

_cache = functools.lru_cache(maxsize=16)


@dataclass(frozen=True, eq=False)
class ExactSolution:
    """Exact values. An undefined value is NaN."""

    title: str
    V: Vector  # for a method that learns Q, this is max_a Q(s,a)
    Q: Table
    expected_return: float  # of an episode, under the policy that the values are of
    unavailable_reason: str = ""


Solver = Callable[[MDP, Settings], ExactSolution]


def solve_prediction(mdp: MDP, settings: Settings) -> ExactSolution:
    """Return V^π on `mdp` for the policy in `settings`."""
    return _evaluate_policy(mdp, settings.policy, settings.epsilon)


def solve_optimal(mdp: MDP, _: Settings) -> ExactSolution:
    """Return Q* of `mdp`, the target of planning and off-policy control."""
    return _solve_control(mdp, 0.0)


def solve_epsilon_greedy(mdp: MDP, settings: Settings) -> ExactSolution:
    """Return the values of the best ε-greedy policy on `mdp`, for `settings.epsilon`.

    This is the target of on-policy control.
    """
    return _solve_control(mdp, settings.epsilon)


@_cache
def get_evaluated_policy(mdp: MDP, policy: str, epsilon: float) -> Table:
    """Return the table of `policy` on `mdp`: "random", or "good" (`epsilon`-greedy on Q*)."""
    if policy == "random":
        return uniform(mdp)
    return epsilon_greedy(mdp, np.nan_to_num(_solve_control(mdp, 0.0).Q), epsilon)


@_cache
def _evaluate_policy(mdp: MDP, policy: str, epsilon: float) -> ExactSolution:
    pi = get_evaluated_policy(mdp, policy, epsilon)
    has_optimal_policy = policy == "good" and not _solve_control(mdp, 0.0).unavailable_reason
    title = f"the good policy, ε = {epsilon:.15g}" if has_optimal_policy else "the random policy"
    return _build_solution(
        title, mdp, lambda: dp.evaluate(build_solvable_mdp(mdp), pi).V, use_max_q=False
    )


@_cache
def _solve_control(mdp: MDP, epsilon: float) -> ExactSolution:
    title = f"the best ε-greedy policy, ε = {epsilon:.15g}" if epsilon else "the optimal policy"
    return _build_solution(
        title, mdp, lambda: dp.policy_iteration(build_solvable_mdp(mdp, epsilon)).V, use_max_q=True
    )


def _build_solution(
    title: str, mdp: MDP, solve: Callable[[], Vector], use_max_q: bool
) -> ExactSolution:
    nan_table = np.full(mdp.legal.shape, np.nan)
    if mdp.gamma == 1 and find_nonterminating_states(mdp)[mdp.start > 0].all():
        reason = "No episode can end, so with γ = 1 there is no exact solution. Lower γ."
        return ExactSolution(title, nan_table[:, 0], nan_table, np.nan, reason)
    try:
        V = solve()
    except ValueError as error:
        return ExactSolution(title, nan_table[:, 0], nan_table, np.nan, str(error))
    Q = dp.action_values(mdp, V)
    if mdp.gamma == 1:
        V, Q = (
            np.where(find_nonterminating_states(mdp), np.nan, V),
            np.where(find_nonterminating_states(mdp)[:, None], np.nan, Q),
        )
    starts = mdp.start > 0
    return ExactSolution(
        title, Q.max(axis=1) if use_max_q else V, Q, float(mdp.start[starts] @ V[starts])
    )


def build_solvable_mdp(mdp: MDP, epsilon: float = 0.0) -> MDP:
    """Return `mdp` with each action replaced by a random one with probability `epsilon` (default
    0).

    With γ = 1, states that cannot terminate have no value. They are made terminal, so that the
    remaining states can be solved.
    """
    terminal = mdp.terminal | (find_nonterminating_states(mdp) & (mdp.gamma == 1))
    (_, s_next, p, r, _), A = mdp.outcomes, mdp.n_actions
    s, taken = np.divmod(mdp.outcomes.rows, A)
    chosen = np.arange(A)[:, None]
    action_probs = epsilon / A + (1 - epsilon) * (chosen == taken)
    entries = s, chosen, s_next, action_probs * p, r
    return MDP.from_outcomes(
        mdp.states, mdp.actions, entries, gamma=mdp.gamma, terminal=terminal, layout=mdp.layout
    )


@_cache
def find_nonterminating_states(mdp: MDP) -> Mask:
    """Return a mask of the states of `mdp` from which no policy terminates."""
    return find_terminating_policy(mdp, mdp.legal) < 0


@_cache
def find_reachable_states(mdp: MDP) -> Mask:
    """Return a mask of the nonterminal states of `mdp` that are reachable from a start."""
    P, starts = build_markov_chain(mdp, uniform(mdp))[0], np.flatnonzero(mdp.start)
    return np.isfinite(dijkstra(P, indices=starts, min_only=True)) & ~mdp.terminal


def list_warnings(mdp: MDP) -> list[str]:
    """Return a warning if `mdp` has a start state from which no episode terminates."""
    if not find_nonterminating_states(mdp)[mdp.start > 0].any():
        return []
    location = (
        "a start" if find_nonterminating_states(mdp)[mdp.start > 0].all() else "some of the starts"
    )
    return [
        f"No goal can be reached from {location}, so episodes there stop at step {MAX_STEPS:,}."
    ]
