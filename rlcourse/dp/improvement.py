"""Policy iteration, and `solve`, which combines it with accelerated sweeps."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import validate_count, validate_positive
from rlcourse.core.arrays import Indices, Mask, Table, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table, best_actions
from rlcourse.dp.accelerated import iterate_accelerated
from rlcourse.dp.bellman import action_values
from rlcourse.dp.bounds import DEFAULT_TOL, EPSILON, ResidualBounds, compute_max_norm
from rlcourse.dp.linear import MAX_DIRECT_STATES, ChainSolver
from rlcourse.dp.refinement import average_actions, compute_certified_bound, refine_values
from rlcourse.dp.results import Planner, Solution, find_tied_actions, select_policy
from rlcourse.dp.termination import (
    build_unbounded_error,
    find_terminating_policy,
    find_terminating_states,
    require_solvable,
    require_termination,
)

MAX_COLD_START_STATES = 10_000  # above this many states, sweeps choose the first policy
MAX_ITERATIONS = 10_000


@Planner
def solve(mdp: MDP, tol: float = DEFAULT_TOL) -> Iterator[Solution]:
    """Return the optimal values and a policy of `mdp`, by the fastest method for its size.

    Where γ < 1, `tol` (default 1e-8) bounds the error in V. If rounding makes `tol` unattainable,
    it warns, and `converged` is False.
    """
    require_solvable(mdp)
    bounds, policy = ResidualBounds(mdp), None
    target = bounds.scale_tolerance(validate_positive("tol", tol))
    if mdp.n_states > MAX_DIRECT_STATES:
        for iterate in iterate_accelerated(bounds):
            if iterate.change <= target or mdp.gamma < 0.5:
                if bounds.is_accurate(iterate.V, iterate.error_bound, target):
                    yield dataclasses.replace(iterate, converged=True)
                    return
                if mdp.gamma == 1 and not bounds.step_cost_and_offset[0]:
                    yield iterate
                    break  # Δ bounds nothing, so only an exact evaluation can confirm V
            yield iterate
        policy = _select_warm_start_policy(iterate)
    for iterate in iterate_policies(bounds, policy, target):
        if iterate.converged and mdp.gamma < 1 and iterate.error_bound > tol:
            bound = min(
                iterate.error_bound,
                compute_certified_bound(mdp, iterate.V, iterate.policy, optimal=True),
            )
            yield dataclasses.replace(
                iterate,
                converged=bound <= tol,
                stalled=bound > tol,
                compute_bound=functools.partial(float, bound),
            )
        else:
            yield iterate


@Planner
def policy_iteration(
    mdp: MDP, policy: ArrayLike | None = None, *, max_iterations: int = MAX_ITERATIONS
) -> Iterator[Solution]:
    """Return the optimal values and a policy of `mdp`, by exact evaluation and greedy improvement.

    It stops when the policy is stable, or after `max_iterations` evaluations (default 10,000). An
    iterate is one evaluation.

    `policy` is the initial policy. If it is stochastic, the first iterate's `policy` is its most
    probable action. Above 10,000 states the default is found by sweeps, and is nearly optimal
    already.
    """
    require_solvable(mdp)
    bounds, limit = ResidualBounds(mdp), validate_count("max_iterations", max_iterations)
    target = bounds.scale_tolerance(DEFAULT_TOL)
    return iterate_policies(bounds, policy, target, limit, keep_ties=policy is not None)


def iterate_policies(
    bounds: ResidualBounds,
    policy: ArrayLike | None,
    target: float,
    limit: int = MAX_ITERATIONS,
    keep_ties: bool = False,
) -> Iterator[Solution]:
    """Yield up to `limit` iterates of policy iteration on `bounds.mdp`, from `policy`.

    If the policy is stable while the error bound misses `target`, it goes on with refined values.
    Unless `keep_ties`, the last iterate breaks ties as the other planners do.
    """
    mdp = bounds.mdp
    pi = as_table(mdp, _select_initial_policy(bounds) if policy is None else policy)
    require_termination(mdp, pi)
    is_stochastic, current = (
        bool(pi.max(axis=1)[~mdp.terminal].min(initial=1) < 1),
        pi.argmax(axis=1),
    )
    V, previous_total = np.zeros(mdp.n_states), -np.inf
    refining, solved, refined_policies = False, True, set[int]()
    for k in range(1, limit + 1):
        solver = ChainSolver(mdp, pi if is_stochastic else current)
        if not refining:
            V = solver.solve(solver.rewards, V)
            Q = action_values(mdp, V)
            improved = _improve_policy(Q, current, _estimate_noise(V))
            change = compute_max_norm(Q.max(axis=1) - V)
            bound = bounds.compute_error_bound(V, change + bounds.compute_rounding_bound(V, change))
            stable = not is_stochastic and np.array_equal(improved, current)
            stable |= k > 2 and bool(V.sum() <= previous_total)  # only rounding is left to gain
            refining, previous_total = stable and not bounds.is_accurate(V, bound, target), V.sum()
        if refining:
            V, (advantages, errors), solved = refine_values(solver, V)
            Q = V[:, None] + advantages
            residuals = abs(average_actions(advantages, current)) + average_actions(errors, current)
            change = float(max(residuals.max(), (advantages + errors).max()))
            bound = bounds.compute_error_bound(V, change) + EPSILON * compute_max_norm(V)
            # With γ = 1, a gain that is only rounding could lead into a cycle.
            noise = 4 * residuals.max() if mdp.gamma < 1 else _estimate_noise(V)
            improved = _improve_policy(advantages, current, noise)
            refined_policies.add(hash(current.tobytes()))
            stable = bound <= target or not solved or hash(improved.tobytes()) in refined_policies
        result = Solution(
            "Policy iteration",
            mdp,
            V,
            functools.partial(float, bound),
            k,
            change,
            converged=stable and solved,
            stalled=not solved,
            kept_Q=Q,
            kept_policy=current,
        )
        if stable:
            yield _finish_solution(result, keep_ties, certify=refining and mdp.gamma == 1)
            return
        yield result
        current, is_stochastic = improved, False
        if k < limit and mdp.gamma == 1 and not find_terminating_states(mdp, current).all():
            tied_actions = find_tied_actions(mdp, Q, 1e-12 * compute_max_norm(V))
            current = _make_policy_terminate(mdp, current, tied_actions)


def _estimate_noise(V: Vector) -> Vector:
    """Return, for each state, a gain in Q that rounding errors in `V` could explain."""
    return 2e-14 * np.maximum(abs(V), np.median(abs(V)))


def _improve_policy(Q: Table, policy: Indices, noise: Vector | float) -> Indices:
    """Return the greedy policy, but keep an action that is within `noise` of the best.

    Otherwise two equally good policies could alternate for ever.
    """
    best = Q.max(axis=1)
    greedy = ((best - noise / 2)[:, None] <= Q).argmax(axis=1)
    return np.where(best > average_actions(Q, policy) + noise, greedy, policy)


def _finish_solution(result: Solution, keep_ties: bool, certify: bool) -> Solution:
    """Return the last iterate with its ties broken and, if `certify`, with a certified bound."""
    mdp, policy = result.mdp, result.policy
    if not keep_ties:
        error = result.estimate_error()
        result = dataclasses.replace(
            result, kept_policy=select_policy(mdp, result.Q, error, policy)
        )
    if certify:
        compute_bound = functools.partial(
            compute_certified_bound, mdp, result.V, policy, optimal=True
        )
        result = dataclasses.replace(result, compute_bound=compute_bound)
    return result


def _select_warm_start_policy(iterate: Solution) -> Indices:
    """Return the policy of `iterate`, or a terminating one if γ = 1 and it does not terminate."""
    mdp = iterate.mdp
    if mdp.gamma < 1 or find_terminating_states(mdp, iterate.policy).all():
        return iterate.policy
    return find_terminating_policy(mdp, mdp.legal)


def _select_initial_policy(bounds: ResidualBounds) -> Indices:
    """Return the policy that is greedy for the next reward or, with γ = 1, a terminating one.

    A reward propagates about one step per iteration. So above MAX_DIRECT_STATES, ties are broken
    towards a terminal state, and above MAX_COLD_START_STATES, cheaper sweeps propagate it first.
    """
    mdp = bounds.mdp
    if mdp.n_states > MAX_COLD_START_STATES:
        for iterate in iterate_accelerated(bounds):
            if iterate.change <= 1e-12 * bounds.max_reward:
                break
        return _select_warm_start_policy(iterate)
    if mdp.gamma == 1:
        return find_terminating_policy(mdp, mdp.legal)
    Q = action_values(mdp, 0)
    if mdp.n_states <= MAX_DIRECT_STATES or not mdp.terminal.any():
        return Q.argmax(axis=1)
    terminating_policy = find_terminating_policy(mdp, best_actions(mdp, Q))
    return np.where(terminating_policy >= 0, terminating_policy, Q.argmax(axis=1))


def _make_policy_terminate(mdp: MDP, policy: Indices, tied_actions: Mask) -> Indices:
    """Return `policy`, with one of `tied_actions` in each state from which it never terminates.

    If none terminates, a cycle has positive reward, and ValueError is raised.
    """
    policy = np.where(
        find_terminating_states(mdp, policy), policy, find_terminating_policy(mdp, tied_actions)
    )
    if policy.min() < 0:
        raise build_unbounded_error(mdp, int(policy.argmin()))
    return policy
