"""The stopping criterion of the iterative planners."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from rlcourse.core.arguments import validate_count, validate_positive
from rlcourse.core.arrays import Table, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.dp.bounds import ResidualBounds
from rlcourse.dp.refinement import compute_certified_bound
from rlcourse.dp.results import Solution, Values
from rlcourse.dp.termination import require_bounded, require_termination

MAX_ITERATIONS = 100_000
STALL_CHECK_INTERVAL = 16  # sweeps


def iterate_until_converged[Result: Values](
    result_type: type[Result],
    name: str,
    mdp: MDP,
    V: Vector,
    sweep: Callable[[Vector], tuple[Vector, float, Table | None]],
    tol: float,
    max_iterations: int,
    pi: Table | None = None,
) -> Iterator[Result]:
    """Yield V_0 = `V`, V_1, … as `result_type`, until `tol` is met or `max_iterations` is reached.

    `sweep` returns the next V, its Δ, and Q or None. `pi` is the policy that it evaluates, or None
    if it maximises. `name` is the algorithm's display name.
    """
    bounds, limit = ResidualBounds(mdp, pi), validate_count("max_iterations", max_iterations)
    target, stall_iteration = bounds.scale_tolerance(validate_positive("tol", tol)), math.inf
    yield result_type(name, mdp, V, functools.partial(float, "inf"), 0, math.inf, converged=False)
    for k in range(1, limit + 1):
        V, change, Q = sweep(V)
        if not np.isfinite(change):
            raise OverflowError(f"{name} diverged: the values overflowed in iteration {k:,}.")
        compute_bound = functools.partial(bounds.compute_sweep_error_bound, V, change)
        if mdp.gamma == 1:
            converged = change <= target
        else:  # the first test is cheaper, and follows from the second
            converged = mdp.gamma * change <= target * (1 - mdp.gamma) and compute_bound() <= target
        if k % STALL_CHECK_INTERVAL == 0 and change <= bounds.compute_rounding_bound(V):
            stall_iteration = min(stall_iteration, k + k // 2)  # rounding may prevent a fixed point
        result = result_type(name, mdp, V, compute_bound, k, change, bool(converged), kept_Q=Q)
        if converged and mdp.gamma == 1:
            result = dataclasses.replace(
                result, compute_bound=functools.partial(_compute_tight_bound, result, pi)
            )
        elif not converged and (change == 0 or k >= stall_iteration):
            bound = _compute_tight_bound(result, pi)
            converged = (change if mdp.gamma == 1 else bound) <= tol
            result = dataclasses.replace(
                result,
                compute_bound=functools.partial(float, bound),
                converged=bool(converged),
                stalled=not converged,
            )
        if result.converged and mdp.gamma == 1 and isinstance(result, Solution):
            subject = "The best policy, unlike the one that rl.dp.solve finds, never ends"
            require_termination(mdp, result.policy, subject)
        yield result
        if result.converged or result.stalled:
            return
        if k >= 256 and k.bit_count() == 1 and mdp.gamma == 1 and result_type is Solution:
            require_bounded(mdp, V, k // 8)


def _compute_tight_bound(result: Values, pi: Table | None) -> float:
    policy = result.policy if isinstance(result, Solution) else pi
    assert policy is not None
    return min(
        result.error_bound,
        compute_certified_bound(result.mdp, result.V, policy, optimal=pi is None),
    )
