from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from models import assert_mean_agrees, build_random_mdp, seeds

import rlcourse as rl

CLIFF, WALK = rl.envs.cliff_walking(), rl.envs.random_walk()
WALKING = {"initial": 0.5, "episodes": 100, "runs": 4000, "truth": np.arange(7) / 6}
CONTROL = [rl.td.sarsa, rl.td.expected_sarsa, rl.td.q_learning, rl.td.double_q]


def test_the_rules_on_steps_worked_by_hand():
    def apply_rule(rule, *middle, done=False):
        Q = np.array([[2.0, 0.0], [4.0, 8.0]])
        rule(Q, 0, 0, 1.0, 1, *middle, done, 0.5, 0.5)
        return Q[0, 0]

    assert apply_rule(rl.td.sarsa_update, 0) == 2.5
    assert apply_rule(rl.td.expected_sarsa_update, np.array([0.25, 0.75])) == 3.25
    assert apply_rule(rl.td.q_learning_update) == 3.5
    assert apply_rule(rl.td.q_learning_update, done=True) == 1.5
    Q2 = np.array([[0.0, 0.0], [0.0, 6.0]])
    assert apply_rule(lambda Q, *rest: rl.td.double_q_update(Q, Q2, *rest)) == 3.0


@pytest.mark.parametrize(
    ("learner", "alpha", "error", "se"),
    [
        (rl.td.td0, 0.05, 0.03536, 0.00016),
        (rl.td.td0, 0.1, 0.05548, 0.00023),
        (rl.td.td0, 0.15, 0.0703, 0.00028),
        (rl.td.constant_alpha_mc, 0.01, 0.09703, 0.00023),
        (rl.td.constant_alpha_mc, 0.02, 0.08139, 0.0004),
        (rl.td.constant_alpha_mc, 0.03, 0.09279, 0.00048),
        (rl.td.constant_alpha_mc, 0.04, 0.10598, 0.00054),
    ],
)
def test_random_walk_errors(learner, alpha, error, se):
    assert_mean_agrees(learner(WALK, alpha=alpha, **WALKING).errors[:, 100], error, se)


@pytest.mark.parametrize(
    ("learner", "errors", "ses"),
    [
        (rl.td.batch_td, [0.12202, 0.07495, 0.05312, 0.03722], [76e-5, 45e-5, 32e-5, 22e-5]),
        (rl.td.batch_mc, [0.17623, 0.11189, 0.07974, 0.05643], [85e-5, 56e-5, 41e-5, 29e-5]),
    ],
)
def test_batch_errors(learner, errors, ses):
    result = learner(WALK, **WALKING)
    for k, error, se in zip((10, 25, 50, 100), errors, ses, strict=True):
        assert_mean_agrees(result.errors[:, k], error, se)


def measure_greedy_lengths(result):
    routes = [rl.rollout(result.mdp, policy, max_steps=70) for policy in result.policy]
    return np.array([len(route) if route.terminated else 0 for route in routes])


def test_sarsa_on_the_cliff():
    result = rl.td.sarsa(CLIFF, alpha=0.5, epsilon=0.1, episodes=500, runs=2000)
    assert_mean_agrees(result.returns[:, -100:].mean(axis=1), -26.905, 0.144)
    assert_mean_agrees(result.returns.mean(axis=1), -36.454, 0.072)
    lengths = measure_greedy_lengths(result)
    assert_mean_agrees(lengths == 17, 0.774, 0.0094)
    assert_mean_agrees(lengths == 0, 0.1675, 0.0084)


def test_q_learning_on_the_cliff():
    result = rl.td.q_learning(CLIFF, alpha=0.5, epsilon=0.1, episodes=500, runs=2000)
    assert result.returns.shape == result.lengths.shape == (2000, 500)
    assert_mean_agrees(result.returns[:, -100:].mean(axis=1), -50.155, 0.159)
    assert_mean_agrees(result.returns.mean(axis=1), -55.969, 0.071)
    assert Counter(measure_greedy_lengths(result)) == {13: 2000}


def test_expected_sarsa_finds_the_best_soft_policy():
    Q = rl.td.expected_sarsa(CLIFF, alpha=1, episodes=100_000).Q[0]
    pi = rl.policies.epsilon_greedy(CLIFF, Q, 0.1)
    assert rl.dp.evaluate(CLIFF, pi).V[36] == pytest.approx(-20.7076773987, abs=1e-8)
    assert (
        "".join(CLIFF.actions[a] for a in rl.rollout(CLIFF, Q.argmax(1)).actions)
        == "NNEEEEEEEEEEESS"
    )


def test_sarsa_in_the_wind():
    result = rl.td.sarsa(rl.envs.windy_gridworld(), episodes=220, runs=2000)
    assert_mean_agrees((result.lengths.cumsum(axis=1) <= 8000).sum(axis=1), 159.6215, 0.223)


def test_greedy_routes_in_the_wind_after_8000_steps():
    windy, lengths = rl.envs.windy_gridworld(), []
    for seed in range(4):
        result = rl.td.sarsa(windy, episodes=220, runs=250, seed=seed, history=True)
        nearest = 1 + abs(result.lengths.cumsum(axis=1) - 8000).argmin(axis=1)  # episode's end
        for Q in result.history[range(250), nearest]:
            route = rl.rollout(windy, Q.argmax(axis=1), max_steps=70)
            lengths.append(len(route) * route.terminated)
    for length, share in {0: 0.516, 15: 0.175, 16: 0.1195, 17: 0.073, 18: 0.0575}.items():
        assert_mean_agrees(np.equal(lengths, length), share, 0.011)


@pytest.mark.parametrize(
    ("learner", "n", "left"),
    [
        (rl.td.q_learning, 10, {1: (50, 0), 21: (93.931, 0.076), 300: (11.975, 0.103)}),
        (rl.td.double_q, 10, {2: (50.267, 0.158), 300: (6.777, 0.079)}),
        (rl.td.q_learning, 100, {300: (95.09, 0.216)}),
        (rl.td.double_q, 100, {300: (7.2, 0.258)}),
    ],
)
def test_maximization_bias(learner, n, left):
    result = learner(rl.envs.maximization_bias(n), alpha=0.1, episodes=300, runs=10_000)
    for episode, (percent, se) in left.items():
        assert_mean_agrees(100 * (result.first_actions[:, episode - 1] == 0), percent, se)


@given(seeds)
def test_greedy_expected_sarsa_is_q_learning(seed):
    common = {"epsilon": 0, "episodes": 30, "seed": seed, "initial": 1.0}
    one, other = (
        f(build_random_mdp(seed), **common) for f in (rl.td.expected_sarsa, rl.td.q_learning)
    )
    np.testing.assert_allclose(one.Q, other.Q, atol=1e-12)


@pytest.mark.parametrize("learner", CONTROL)
def test_control_converges_and_respects_legal_actions(learner):
    mdp = build_random_mdp(1)
    off_policy = learner in (rl.td.q_learning, rl.td.double_q)
    exact = rl.dp.solve(mdp).Q if off_policy else rl.dp.evaluate(mdp).Q
    result = learner(mdp, epsilon=1, alpha=lambda k: 20 / (40 + k), episodes=60_000, truth=exact)
    assert result.errors[0, -1] < 0.04
    np.testing.assert_array_equal(np.isneginf(result.Q[0]), ~mdp.legal)


@pytest.mark.parametrize("learner", [rl.td.td0, rl.td.constant_alpha_mc])
def test_the_step_cap_is_reported_and_is_not_termination(learner):
    forever = rl.MDP.from_arrays([[[1.0]]], [[1.0]], gamma=0.5)
    result = learner(forever, alpha=0.5, episodes=100, max_steps=2)
    assert result.V[0, 0] == pytest.approx(2)
    assert result.truncated.all()
    assert "cut 100 episodes short" in repr(result)


def test_batch_td_settles_fully_on_a_long_walk():
    result = rl.td.batch_td(rl.envs.random_walk(101), episodes=1, max_steps=10**6, initial=0.5)
    assert result.V[0, 51] == pytest.approx(result.returns[0, 0], abs=1e-6)


def test_batch_td_finds_the_exact_values_once_it_has_seen_every_certain_step():
    P = np.eye(4)[[2, 0, 3, 1]][:, None]  # a ring: 0 → 2 → 3 → 1 → 0
    ring = rl.MDP.from_arrays(P, np.array([[15.0], [0], [0], [0]]), gamma=0.5)
    result = rl.td.batch_td(ring, episodes=2, max_steps=6, initial=3)
    assert result.V[0] == pytest.approx([16, 8, 2, 4])


def test_the_error_leaves_out_the_cells_of_the_cliff():
    exact = rl.dp.solve(CLIFF).Q
    result = rl.td.q_learning(CLIFF, truth=exact, epsilon=1, alpha=1, episodes=300)
    assert result.errors[0, -1] == pytest.approx(0)
