"""Optimal values and policies by the lecture's sweeps, for an infinite or a finite horizon."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import require_memory, validate_count
from rlcourse.core.arrays import Floats, Ints, Table, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.dp.bellman import action_values, parse_state_values
from rlcourse.dp.convergence import MAX_ITERATIONS, iterate_until_converged
from rlcourse.dp.results import ROUNDING_TIE, Planner, Solution
from rlcourse.dp.sweeps import (
    Backups,
    allocate_chain,
    select_chain,
    select_first_best,
    sweep_greedy,
    sweep_optimal_values,
    sweep_policy,
)
from rlcourse.dp.termination import require_solvable


@Planner
def value_iteration(
    mdp: MDP,
    tol: float = 1e-8,
    *,
    in_place: bool = False,
    initial: ArrayLike = 0.0,
    max_iterations: int = MAX_ITERATIONS,
) -> Iterator[Solution]:
    """Return the optimal values and a policy of `mdp`, by V(s) ← max_a Σ_s′ P [R + γ V(s′)].

    Where γ < 1, `tol` (default 1e-8) bounds the error in V. A sweep reads the previous sweep's V
    or, if `in_place` (default False), the newest values. V starts at `initial` (default 0), and
    there are at most `max_iterations` sweeps (default 100,000).
    """
    require_solvable(mdp)
    actions = Backups.from_mdp(mdp)

    def sweep(V: Vector) -> tuple[Vector, float, None]:
        V_next = V.copy() if in_place else np.empty_like(V)
        return V_next, sweep_optimal_values(actions, V_next if in_place else V, V_next, None), None

    V = parse_state_values(mdp, initial, "initial")
    return iterate_until_converged(Solution, "Value iteration", mdp, V, sweep, tol, max_iterations)


@Planner
def q_value_iteration(
    mdp: MDP, tol: float = 1e-8, *, initial: ArrayLike = 0.0, max_iterations: int = MAX_ITERATIONS
) -> Iterator[Solution]:
    """Solve `mdp` in two steps per sweep: Q_{k+1} from V_k, then V_{k+1}(s) = max_a Q_{k+1}(s,a).

    `tol`, `initial`, `max_iterations` and the result are as in `value_iteration`.
    """
    require_solvable(mdp)
    actions = Backups.from_mdp(mdp)

    def sweep(V: Vector) -> tuple[Vector, float, Table]:
        Q, V_next = np.empty(mdp.legal.shape), np.empty_like(V)
        return V_next, sweep_optimal_values(actions, V, V_next, Q), Q

    V = parse_state_values(mdp, initial, "initial")
    return iterate_until_converged(
        Solution, "Q-value iteration", mdp, V, sweep, tol, max_iterations
    )


@Planner
def modified_policy_iteration(
    mdp: MDP,
    tol: float = 1e-8,
    *,
    sweeps: int = 20,
    initial: ArrayLike = 0.0,
    max_iterations: int = MAX_ITERATIONS,
) -> Iterator[Solution]:
    """Solve `mdp` by policy iteration with only `sweeps` (default 20) sweeps per evaluation.

    With 1 it is value iteration. `tol`, `initial`, `max_iterations` and the result are as in
    `value_iteration`.
    """
    require_solvable(mdp)
    evaluation_sweep_count = validate_count("sweeps", sweeps) - 1
    actions, policy = Backups.from_mdp(mdp), np.full(mdp.n_states, -1)
    chain = allocate_chain(actions, mdp.n_states)

    def sweep(V: Vector) -> tuple[Vector, float, None]:
        V, V_next = V.copy(), np.empty_like(V)
        if policy[0] >= 0:  # finish evaluating the last greedy policy
            select_chain(actions, policy, chain, False)
            for _ in range(evaluation_sweep_count):
                sweep_policy(chain, V, V_next)
                V, V_next = V_next, V
        return V_next, sweep_greedy(actions, V, V_next, policy, False), None

    V = parse_state_values(mdp, initial, "initial")
    name = "Modified policy iteration"
    return iterate_until_converged(Solution, name, mdp, V, sweep, tol, max_iterations)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """With a finite horizon H, the best action depends on the time."""

    mdp: MDP
    V: Floats  # [t, s] for t = 0 … H: the value with H − t steps left
    policy: Ints  # [t, s] for t = 0 … H − 1

    def action_values(self, t: int) -> Table:
        """Return Q[s, a] at time `t`."""
        return action_values(self.mdp, self.V[t + 1])

    def __repr__(self) -> str:
        value = self.mdp.start @ self.V[0]
        return f"A plan of {len(self.policy):,} steps for {self.mdp.name}, worth {value:.6g}."


def backward_induction(mdp: MDP, horizon: int, final: ArrayLike = 0.0) -> Plan:
    """Return the optimal values and policy of `mdp` at each of `horizon` time steps.

    `final` (default 0) is the value of each state after the last step.
    """
    H, S = validate_count("horizon", horizon), mdp.n_states
    require_memory(16 * H * S, f"A plan for horizon={H:,}")
    V, policy = np.empty((H + 1, S)), np.zeros((H, S), dtype=np.int64)
    V[H] = parse_state_values(mdp, final, "final")
    actions, Q = Backups.from_mdp(mdp), np.empty(mdp.legal.shape)
    for t in reversed(range(H)):
        sweep_optimal_values(actions, V[t + 1], V[t], Q)
        select_first_best(Q, mdp.expected_reward, V[t], ROUNDING_TIE, policy[t])
    return Plan(mdp, V, policy)
