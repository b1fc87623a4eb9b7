import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from models import build_random_mdp, seeds
from quantecon.markov import DiscreteDP, backward_induction

import rlcourse as rl

SWEEP_PLANNERS = [
    rl.dp.value_iteration,
    rl.dp.q_value_iteration,
    rl.dp.modified_policy_iteration,
    lambda mdp, **options: rl.dp.value_iteration(mdp, in_place=True, **options),
]
PLANNERS = [*SWEEP_PLANNERS, rl.dp.policy_iteration, rl.dp.solve]
gammas = st.sampled_from([0.0, 0.5, 0.9, 0.99])


def as_quantecon(mdp):
    return DiscreteDP(np.where(mdp.legal, mdp.expected_reward, -np.inf), mdp.P.copy(), mdp.gamma)


@given(seeds, gammas, st.booleans())
def test_every_planner_agrees_with_quantecon(seed, gamma, episodic):
    mdp = build_random_mdp(seed, gamma=gamma, episodic=episodic)
    expected = as_quantecon(mdp).solve("policy_iteration")
    for planner in PLANNERS:
        actual = planner(mdp)
        assert actual.converged
        np.testing.assert_allclose(actual.V, expected.v, atol=1e-8, rtol=0)
        np.testing.assert_array_equal(actual.policy, expected.sigma)


@given(seeds)
def test_backward_induction_agrees_with_quantecon(seed):
    mdp = build_random_mdp(seed)
    V, policy = backward_induction(as_quantecon(mdp), 7)
    plan = rl.dp.backward_induction(mdp, 7)
    np.testing.assert_allclose(plan.V, V, atol=1e-12)
    np.testing.assert_array_equal(plan.policy, policy)


@given(seeds, gammas, st.sampled_from([1.0, 1e-2, 1e-5]))
def test_tol_bounds_the_error(seed, gamma, tol):
    mdp = build_random_mdp(seed, gamma=gamma, episodic=False)
    exact = rl.dp.policy_iteration(mdp).V
    for planner in SWEEP_PLANNERS:
        result = planner(mdp, tol=tol)
        assert abs(result.V - exact).max() <= result.error_bound + 1e-11 <= tol + 1e-11


@given(seeds, st.sampled_from([0.9, 1.0]))
def test_every_evaluation_method_satisfies_the_bellman_equation(seed, gamma):
    mdp = build_random_mdp(seed, gamma=gamma)
    pi = rl.policies.epsilon_greedy(mdp, mdp.expected_reward, 0.3)
    exact = rl.dp.evaluate(mdp, pi)
    assert rl.dp.bellman_residual(mdp, exact.V, pi) < 1e-12
    np.testing.assert_allclose(
        rl.dp.evaluation_sweep(mdp.P, mdp.R, pi, exact.V, gamma), exact.V, atol=1e-12
    )
    np.testing.assert_allclose(
        rl.dp.q_from_v(mdp.P, mdp.R, exact.V, gamma)[mdp.legal], exact.Q[mdp.legal], atol=1e-12
    )
    for in_place in (False, True):
        np.testing.assert_allclose(
            rl.dp.policy_evaluation(mdp, pi, in_place=in_place).V, exact.V, atol=1e-6
        )


@given(seeds, st.sampled_from([0.9, 1.0]))
def test_policy_iteration_improves_monotonically(seed, gamma):
    mdp = build_random_mdp(seed, gamma=gamma)
    values = [step.V for step in rl.dp.policy_iteration.iterates(mdp, rl.policies.uniform(mdp))]
    assert np.all(np.diff(values, axis=0) > -1e-12)
    assert rl.dp.bellman_residual(mdp, values[-1]) < 1e-10


@given(seeds)
def test_one_sweep_of_evaluation_is_value_iteration(seed):
    mdp = build_random_mdp(seed)
    forms = (
        rl.dp.modified_policy_iteration.iterates(mdp, sweeps=1),
        rl.dp.q_value_iteration.iterates(mdp),
    )
    for expected, *others in zip(rl.dp.value_iteration.iterates(mdp), *forms, strict=True):
        np.testing.assert_allclose([other.V for other in others], [expected.V] * 2, atol=1e-12)


def generate_large_mdps():
    rng = np.random.default_rng(0)
    drawing = ["G" + "." * 49] + ["." * 50] * 49
    for gamma in (0, 0.9, 0.999):
        yield rl.envs.gridworld(
            ["." * 50] * 50, step_reward=rng.normal(size=(50, 50)), slip=0.2, gamma=gamma
        )
    yield rl.envs.gridworld(drawing, slip=0.3)
    yield rl.envs.gridworld(drawing, step_reward=0, rewards={"G": 1}, slip=0.3, gamma=0.99)
    yield rl.envs.random_walk(601)
    entries = (
        rng.dirichlet(np.ones(3), 9000).ravel(),
        rng.integers(3000, size=27_000),
        np.arange(0, 27_001, 3),
    )
    yield rl.MDP.from_arrays(
        scipy.sparse.csr_array(entries, (9000, 3000)), rng.random((3000, 3)), 0.99
    )


@pytest.mark.parametrize("mdp", list(generate_large_mdps()), ids=repr)
def test_solve_matches_policy_iteration_on_large_mdps(mdp):
    solution, exact = rl.dp.solve(mdp, tol=1e-7), rl.dp.policy_iteration(mdp)
    assert solution.converged
    np.testing.assert_allclose(solution.V, exact.V, atol=1e-7 if mdp.gamma < 1 else 1e-5, rtol=0)
    np.testing.assert_allclose(rl.dp.evaluate(mdp, solution.policy).V, exact.V, atol=1e-4)


@pytest.mark.parametrize("planner", PLANNERS)
def test_ties_are_broken_so_that_episodes_end(planner):
    maze = rl.envs.gridworld("S..\n...\n..G", step_reward=0, rewards={"G": 1})
    assert rl.rollout(maze, planner(maze).policy).terminated


@pytest.mark.parametrize("planner", PLANNERS)
@pytest.mark.parametrize("size", [3, 30])
def test_an_unbounded_return_is_rejected(planner, size):
    grid = rl.envs.gridworld(
        ["G" + "." * (size - 2) + "$"] + ["." * size] * size, rewards={"$": 5}, bump_reward=-1
    )
    with pytest.raises(ValueError, match=r"From state .* collect reward for ever"):
        planner(grid)


@pytest.mark.parametrize("planner", PLANNERS)
def test_an_unreachable_terminal_state_is_rejected(planner):
    with pytest.raises(ValueError, match=r"No policy ends the episode from state 0 \(0, 0\)"):
        planner(rl.envs.gridworld("S#G"))


@pytest.mark.parametrize(
    "evaluator", [rl.dp.evaluate, rl.dp.policy_evaluation, rl.dp.policy_iteration]
)
def test_a_nonterminating_policy_is_rejected(evaluator):
    with pytest.raises(ValueError, match="The policy never ends from state 1 "):
        evaluator(rl.envs.gridworld_4x4(), np.zeros(16, dtype=int))


def test_nonconvergence_is_reported():
    with pytest.warns(RuntimeWarning, match="did not converge in 5 iterations"):
        result = rl.dp.value_iteration(rl.envs.gridworld_5x5(), max_iterations=5)
    assert not result.converged
    assert "has not converged" in repr(result)


@pytest.mark.parametrize("planner", SWEEP_PLANNERS)
def test_convergence_to_a_nonterminating_policy_is_rejected(planner):
    mdp = rl.envs.gridworld("S..G", rewards={"G": -1}, step_reward=0)
    assert rl.dp.solve(mdp).V[0] == -1
    with pytest.raises(ValueError, match="never ends from state 0"):
        planner(mdp)


def test_policy_iteration_detects_small_gains_beside_large_values():
    mdp = rl.MDP.from_arrays(
        np.eye(3)[:, None].repeat(2, 1), [[1, 1.0008], [1, 0], [-1e10] * 2], 0.5
    )
    assert rl.dp.policy_iteration(mdp, [0, 0, 0]).policy[0] == 1


@given(seeds, gammas)
def test_policy_iteration_bounds_its_error_at_every_step(seed, gamma):
    mdp = build_random_mdp(seed, gamma=gamma)
    steps = list(rl.dp.policy_iteration.iterates(mdp, rl.policies.uniform(mdp)))
    for step in steps:
        assert abs(step.V - steps[-1].V).max() <= step.error_bound + 1e-12


def test_the_initial_policy_leads_to_a_distant_goal():
    corridor = rl.envs.gridworld("S" + "." * 599 + "G", gamma=0.999)
    result = rl.dp.policy_iteration(corridor)
    assert result.iterations == 1
    np.testing.assert_allclose(result.V, -(1 - 0.999 ** np.arange(600, -1, -1)) / 0.001)


@pytest.mark.parametrize("bandwidth", [3, 800])
@pytest.mark.parametrize("gamma", [0.5, 0.9999])
def test_evaluation_is_exact_for_any_bandwidth(bandwidth, gamma):
    rng, s = np.random.default_rng(0), np.arange(800)[:, None]
    entries = (
        s,
        0,
        (s + rng.integers(bandwidth, size=(800, 2))) % 800,
        0.5,
        rng.normal(size=(800, 1)),
    )
    mdp = rl.MDP.from_outcomes(800, 1, entries, gamma=gamma)
    exact = np.linalg.solve(np.eye(800) - gamma * mdp.P[:, 0], mdp.expected_reward[:, 0])
    np.testing.assert_allclose(rl.dp.evaluate(mdp).V, exact, atol=1e-9 * abs(exact).max(), rtol=0)


@pytest.mark.parametrize(("gamma", "slip"), [(0.9, 0.2), (0.9999, 0.2), (1.0, 0.6)])
def test_planners_satisfy_the_bellman_equation_above_10_000_states(gamma, slip):
    rewards = np.random.default_rng(0).random((101, 101)) - (gamma == 1)
    drawing = ["G" + "." * 100] + ["." * 101] * 100
    mdp = rl.envs.gridworld(drawing, step_reward=rewards, slip=slip, gamma=gamma)
    exact = rl.dp.policy_iteration(mdp)
    rounding = 1e-12 * abs(exact.V).max()
    assert rl.dp.bellman_residual(mdp, exact.V) < rounding
    assert rl.dp.bellman_residual(mdp, exact.V, exact.policy) < rounding
    np.testing.assert_allclose(rl.dp.solve(mdp, 1e-6).V, exact.V, atol=1e-5, rtol=0)
    assert rl.dp.bellman_residual(mdp, rl.dp.evaluate(mdp).V, rl.policies.uniform(mdp)) < 1e-8


def test_solve_is_exact_on_a_walk_too_long_for_sweeps():
    V = rl.dp.solve(rl.envs.random_walk(1999)).V
    np.testing.assert_allclose(V[:-1], np.arange(2000) / 2000, atol=1e-9)


def test_evaluation_is_exact_on_a_permuted_walk():
    permutation, s = np.random.default_rng(0).permutation(2001), np.arange(1, 2000)[:, None]
    s_next = s + np.array([-1, 1])
    entries = permutation[s], 0, permutation[s_next], 0.5, s_next == 2000
    walk = rl.MDP.from_outcomes(2001, 1, entries, gamma=1, terminal=permutation[[0, -1]])
    np.testing.assert_allclose(rl.dp.evaluate(walk).V[permutation[s]], s / 2000, atol=1e-9)
