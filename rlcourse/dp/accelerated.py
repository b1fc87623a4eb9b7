"""Modified policy iteration, in place and in both directions, with extrapolation."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from rlcourse.core.arrays import Table, Vector
from rlcourse.dp.bellman import parse_state_values
from rlcourse.dp.bounds import ResidualBounds, compute_max_norm
from rlcourse.dp.linear import RESIDUAL_TOLERANCE, ChainSolver
from rlcourse.dp.results import Solution
from rlcourse.dp.sweeps import (
    Backups,
    allocate_chain,
    select_chain,
    sweep_bidirectionally,
    sweep_greedy,
)
from rlcourse.dp.termination import find_terminating_policy, find_terminating_states

MAX_ROUNDS = 200  # the iteration stops after this many
# Bidirectional evaluation sweeps in a round: first unrecorded, then recorded for extrapolation.
WARMUP_SWEEPS, RECORDED_SWEEPS = 8, 4
STALL_ROUNDS = 20  # rounds in which Δ must fall tenfold, or else evaluation becomes exact
IMPROVEMENT_SWEEPS = 32  # optimal sweeps after an exact evaluation, at about the same cost


def iterate_accelerated(bounds: ResidualBounds) -> Iterator[Solution]:
    """Yield each round's values for `bounds.mdp` until they stall. The caller tests convergence.

    An in-place optimal sweep is a γ-contraction too, so its Δ bounds the error for any V. Starting
    from a lower bound lets one sweep propagate a distant reward across the model.
    """
    mdp = bounds.mdp
    actions, policy = Backups.from_mdp(mdp), np.zeros(mdp.n_states, dtype=np.int64)
    chain, is_discounted = allocate_chain(actions, mdp.n_states), mdp.gamma < 1
    horizon = 1 / (1 - mdp.gamma) if is_discounted else 10.0 * mdp.n_states
    V = parse_state_values(mdp, min(0.0, mdp.expected_reward.min()) * horizon)
    increments, changes, use_exact_evaluation = (
        np.empty((RECORDED_SWEEPS, mdp.n_states)),
        [np.inf] * STALL_ROUNDS,
        False,
    )
    for k in range(1, MAX_ROUNDS + 1):
        for i in range(IMPROVEMENT_SWEEPS if use_exact_evaluation else 1):
            change = sweep_greedy(actions, V, V, policy, (k + i) % 2 == 0)
        values, max_value = V.copy(), compute_max_norm(V)
        compute_bound = functools.partial(bounds.compute_sweep_error_bound, values, change)
        yield Solution("Accelerated policy iteration", mdp, values, compute_bound, k, change, False)
        if change <= (
            RESIDUAL_TOLERANCE * max_value if use_exact_evaluation else 2 * math.ulp(max_value)
        ):
            return
        if not use_exact_evaluation and change > changes[-STALL_ROUNDS] / 10:
            use_exact_evaluation = True
            if not is_discounted:  # the sweeps' policy may have extremely long episodes
                policy = find_terminating_policy(mdp, mdp.legal)
        changes.append(change)
        if use_exact_evaluation:
            if not (is_discounted or find_terminating_states(mdp, policy).all()):
                return
            solver = ChainSolver(mdp, policy)
            V = solver.solve(solver.rewards, V)
        else:
            select_chain(actions, policy, chain, True)
            _evaluate_approximately(chain, V, increments)
            if is_discounted:  # without discounting, an overshoot decays too slowly
                V += _extrapolate_correction(increments)


def _evaluate_approximately(chain: Backups, V: Vector, increments: Table) -> None:
    """Sweep `V` in place, and store its last changes in `increments`."""
    for _ in range(WARMUP_SWEEPS):
        sweep_bidirectionally(chain, V)
    for increment in increments:
        increment[:] = V
        sweep_bidirectionally(chain, V)
        np.subtract(V, increment, out=increment)


def _extrapolate_correction(increments: Table) -> Vector | float:
    """Return the estimated limit of a sequence minus its last term, from its last `increments`.

    This is reduced rank extrapolation: weight the iterates to minimise the combined increment.
    """
    gram = np.einsum(
        "is,js", increments, increments
    )  # not @, whose threads stall on a busy machine
    if not 0 < gram[-1, -1] < gram[0, 0] < np.inf:
        return 0.0
    weights = np.linalg.solve(gram / gram[0, 0] + 1e-13 * np.eye(len(gram)), np.ones(len(gram)))
    weights /= weights.sum()
    return np.einsum("i,is", weights - np.cumsum(weights), increments)
