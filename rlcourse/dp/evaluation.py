"""The values of a given policy: by solving the Bellman equation, or by sweeping."""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arrays import Indices, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table
from rlcourse.dp.bellman import build_markov_chain, parse_state_values
from rlcourse.dp.bounds import RELATIVE_ACCURACY, ResidualBounds, compute_max_norm
from rlcourse.dp.convergence import MAX_ITERATIONS, iterate_until_converged
from rlcourse.dp.linear import ChainSolver
from rlcourse.dp.refinement import compute_certified_bound, refine_values
from rlcourse.dp.results import Planner, Values, warn_if_unconverged
from rlcourse.dp.sweeps import Backups, sweep_policy
from rlcourse.dp.termination import require_termination


def evaluate(mdp: MDP, policy: ArrayLike | None = None) -> Values:
    """Return the exact V^π and Q^π of `policy` on `mdp`, from (I − γ P_π) V = r_π.

    The default policy is uniformly random.
    """
    pi = as_table(mdp, policy)
    require_termination(mdp, pi)
    solver, bounds = ChainSolver(mdp, pi), ResidualBounds(mdp, pi)
    V, converged = solver.solve(solver.rewards), True
    residual = compute_max_norm(solver.rewards + solver.P @ V - V)
    bound = bounds.compute_error_bound(V, residual + bounds.compute_rounding_bound(V, residual))
    compute_bound = functools.partial(float, bound)
    if bound > RELATIVE_ACCURACY * compute_max_norm(V):
        V, _, converged = refine_values(solver, V)
        compute_bound = functools.partial(compute_certified_bound, mdp, V, pi, optimal=False)
    result = Values(
        "Policy evaluation", mdp, V, compute_bound, 0, residual, converged, stalled=not converged
    )
    warn_if_unconverged(result)
    return result


@Planner
def policy_evaluation(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    tol: float = 1e-8,
    in_place: bool = False,
    initial: ArrayLike = 0.0,
    max_iterations: int = MAX_ITERATIONS,
) -> Iterator[Values]:
    """Return the values of `policy` (default: uniformly random) on `mdp`, by sweeps.

    V(s) ← Σ_a π(s,a) Σ_s′ P [R + γ V(s′)]

    A sweep reads the previous sweep's V or, if `in_place` (default False), the newest values. V
    starts at `initial` (default 0). Iteration stops at the tolerance `tol` (default 1e-8), or after
    `max_iterations` (default 100,000).
    """
    pi = as_table(mdp, policy)
    require_termination(mdp, pi)
    chain = Backups.from_matrix(*build_markov_chain(mdp, pi), mdp.gamma)

    def sweep(V: Vector) -> tuple[Vector, float, None]:
        V_next = V.copy()
        sweep_policy(chain, V_next if in_place else V, V_next)
        return V_next, abs(V_next - V).max(), None

    V = parse_state_values(mdp, initial, "initial")
    return iterate_until_converged(
        Values, "Iterative evaluation", mdp, V, sweep, tol, max_iterations, pi
    )


class Recorder:
    """An `evaluate` for `iterate_policy` on `mdp`, which records `policies` and their `values`."""

    MOST_CALLS = 1000

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self._call_count = mdp, 0
        self.policies: list[Indices] = []
        self.values: list[Vector] = []

    def __call__(self, policy: ArrayLike) -> Vector:
        self._call_count += 1
        if self._call_count > self.MOST_CALLS:
            raise RuntimeError(
                f"Policy iteration has not stopped after {self.MOST_CALLS:,} evaluations. Keep the "
                "current action unless another is better by more than a rounding error."
            )
        if not self.policies or not np.array_equal(policy, self.policies[-1]):
            self.values.append(evaluate(self.mdp, policy).V)
            self.policies.append(np.array(policy))
        return self.values[-1].copy()
