"""`converged` and `error_bound` hold against a solution of higher precision.

RLCOURSE_PLANNER_CASES=1000 adds that many random cases to the quick ones.
"""

import functools
import itertools
import os
import warnings

import numpy as np
import pytest
from exact_planning import REWARD_KINDS, STRUCTURES, build_mdp, compute_error, compute_exact_values

import rlcourse as rl
from rlcourse.dp.improvement import MAX_COLD_START_STATES
from rlcourse.dp.linear import MAX_DIRECT_GRID_STATES, MAX_DIRECT_STATES

GAMMAS = (0.0, 0.5, 0.9, 0.99, 0.9999, 1 - 1e-6, 1 - 1e-9, 1 - 1e-12, 1.0, 1.0)
STATE_COUNTS = (
    5,
    40,
    MAX_DIRECT_STATES,
    MAX_DIRECT_STATES + 1,
    MAX_DIRECT_GRID_STATES,
    MAX_DIRECT_GRID_STATES + 1,
    MAX_COLD_START_STATES,
    MAX_COLD_START_STATES + 1,
)
SWEEP_PLANNERS = (
    rl.dp.value_iteration,
    functools.partial(rl.dp.value_iteration, in_place=True),
    rl.dp.q_value_iteration,
    functools.partial(rl.dp.modified_policy_iteration, sweeps=3),
)
PLANNERS = (*SWEEP_PLANNERS, rl.dp.policy_iteration, rl.dp.solve)


def generate_cases():
    """Yield the arguments of `build_mdp`."""
    large_cases = zip(STATE_COUNTS[4:], (1.0, 1 - 1e-9, 0.99, 0.9), strict=True)
    quick_cases = [*itertools.product(STATE_COUNTS[:4], GAMMAS), *large_cases]
    for seed in range(len(quick_cases) + int(os.environ.get("RLCOURSE_PLANNER_CASES", 0))):
        rng = np.random.default_rng(seed)
        if seed < len(quick_cases):
            state_count, gamma = quick_cases[seed]
        else:
            state_count = int(rng.choice(STATE_COUNTS, p=[0.22] * 4 + [0.03] * 4))
            gamma = float(rng.choice(GAMMAS))
        is_costly = state_count > MAX_DIRECT_GRID_STATES + 1 or (
            state_count >= MAX_DIRECT_GRID_STATES and seed < len(quick_cases)
        )
        structure = str(rng.choice(STRUCTURES[:2] if is_costly else STRUCTURES))
        reward_unit = float(rng.choice([1e-12, 1e-6, 1, 1e6, 1e12]))
        yield seed, state_count, structure, str(rng.choice(REWARD_KINDS)), gamma, reward_unit


def run_planner(planner, *args, **kwargs):
    """Return the result, after asserting that it warned if and only if it did not converge."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = planner(*args, **kwargs)
    assert len(caught) == (not result.converged), [str(warning.message) for warning in caught]
    return result


def assert_bound_holds(result, exact_values, tol=None):
    assert compute_error(result.V, exact_values) <= result.error_bound, result.name
    if tol is not None and result.converged and result.mdp.gamma < 1:
        assert result.error_bound <= tol, result.name


@pytest.mark.parametrize("case", list(generate_cases()), ids=str)
def test_error_bounds_hold(case):
    seed, state_count, _, reward_kind, gamma, reward_unit = case
    mdp, rng = build_mdp(*case), np.random.default_rng(seed)
    tol = float(rng.choice([1e-8, 1e-8 * reward_unit, 1e-3 * reward_unit]))
    sweep_options = {
        "tol": tol,
        "max_iterations": 400 if state_count <= MAX_DIRECT_STATES + 1 else 40,
    }

    solution = run_planner(rl.dp.solve, mdp, tol)
    optimal_values = compute_exact_values(mdp, np.eye(3)[solution.policy], optimal=True)
    assert_bound_holds(solution, optimal_values, tol)
    exact_solution = run_planner(rl.dp.policy_iteration, mdp)
    assert_bound_holds(exact_solution, optimal_values)
    # An infinite bound would hold too, so the bounds must also be useful.
    scale = float(abs(optimal_values).max()) + reward_unit
    assert exact_solution.converged
    assert exact_solution.error_bound <= (1e-8 if gamma <= 1 - 1e-6 else 1e-2) * scale
    assert compute_error(exact_solution.V, optimal_values) <= 1e-7 * scale
    assert solution.converged or tol < 1e-14 * scale or gamma > 0.9999

    for planner in SWEEP_PLANNERS:
        try:
            result = run_planner(planner, mdp, **sweep_options)
        except ValueError as error:  # sweeps from 0 prefer to wait for ever
            assert (gamma, reward_kind, "never ends" in str(error)) == (1, "idle", True)  # noqa: PT017
        else:
            assert_bound_holds(result, optimal_values, tol)

    pi = rng.dirichlet(np.ones(3), state_count)
    policy_values = compute_exact_values(mdp, pi, optimal=False)
    evaluation = run_planner(rl.dp.evaluate, mdp, pi)
    assert_bound_holds(evaluation, policy_values)
    assert compute_error(evaluation.V, policy_values) <= 1e-9 * float(abs(policy_values).max())
    in_place = bool(seed % 2)
    result = run_planner(rl.dp.policy_evaluation, mdp, pi, in_place=in_place, **sweep_options)
    assert_bound_holds(result, policy_values, tol)
    for iterate in itertools.islice(rl.dp.policy_iteration.iterates(mdp, pi), 2):
        assert_bound_holds(iterate, optimal_values)


@pytest.mark.parametrize("state_count", [MAX_DIRECT_STATES, MAX_DIRECT_STATES + 1])
@pytest.mark.parametrize("end_probability", [1e-4, 1e-9])
def test_solve_prefers_a_costly_end_to_waiting_for_ever(state_count, end_probability):
    s = np.arange(state_count)[:, None]
    s_next = np.hstack([s, s, np.full_like(s, state_count - 1)])
    entries = s, [0, 1, 1], s_next, [1, 1 - end_probability, end_probability], [0, -1, -1]
    mdp = rl.MDP.from_outcomes(state_count, 2, entries, gamma=1, terminal=[state_count - 1])
    solution = rl.dp.solve(mdp)
    assert solution.converged
    assert (solution.policy[:-1] == 1).all()
    assert abs(solution.V[:-1] + 1 / end_probability).max() <= solution.error_bound
    assert solution.error_bound < 1e-4 / end_probability


@pytest.mark.parametrize("planner", [rl.dp.solve, rl.dp.value_iteration])
def test_a_tolerance_below_the_rounding_error_is_reported(planner):
    mdp = build_mdp(0, 600, "random", "mixed", 0.9, 1e12)
    with pytest.warns(RuntimeWarning, match="rounding leaves an error of up to .* Raise tol"):
        result = planner(mdp)
    assert not result.converged
    assert result.iterations < 1000


@pytest.mark.filterwarnings("ignore:.*rounding leaves an error")
@pytest.mark.parametrize("gamma", [0.9, 1.0])
@pytest.mark.parametrize("side", [6, 23])
def test_the_policy_depends_on_neither_the_planner_nor_the_reward_unit(side, gamma):
    drawing = ["." * side] * (side - 1) + ["." * (side - 1) + "G"]  # the diagonal's actions tie

    def build_grid(unit):
        return rl.envs.gridworld(drawing, step_reward=-unit, slip=0.3, gamma=gamma)

    expected = rl.dp.policy_iteration(build_grid(1))
    gaps = np.diff(np.sort(expected.Q)[:, -2:])[:, 0]
    is_decided = (gaps < 1e-12) | (gaps > 1e-7)  # an exact tie, or a gap that tol resolves
    assert is_decided.mean() > 0.9
    assert np.count_nonzero(gaps < 1e-12) >= side
    expected_plan = rl.dp.backward_induction(build_grid(1), 20)
    for unit in (1e-12, 0.3, 1e12):
        for planner in PLANNERS:
            policy = planner(build_grid(unit)).policy
            np.testing.assert_array_equal(policy[is_decided], expected.policy[is_decided])
        plan = rl.dp.backward_induction(build_grid(unit), 20)
        np.testing.assert_array_equal(plan.policy, expected_plan.policy)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_greedy_policies_do_not_depend_on_the_reward_unit(unit):
    mdp = rl.MDP.from_arrays(np.ones((1, 3, 1)), [[1, 1, 1]], 0.5)
    Q = np.array([[0.1 + 0.2, 0.3, 0.29]]) * unit
    assert rl.policies.greedy(mdp, Q).tolist() == [[0.5, 0.5, 0]]


def test_a_singular_equation_is_refused():
    entries = 0, 0, [0, 1], [1, 1e-20], -1
    with pytest.raises(ValueError, match="singular in float64"):
        rl.dp.evaluate(rl.MDP.from_outcomes(2, 1, entries, gamma=1, terminal=[1]))
