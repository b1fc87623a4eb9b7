import functools

import numpy as np
import pytest
from models import assert_mean_agrees, build_random_mdp

import rlcourse as rl

BLACKJACK, STICK_ON_20 = rl.envs.blackjack(), rl.envs.blackjack_policy(20)
LOOP, ALWAYS_LEFT = rl.envs.infinite_variance(), [0, 0]


def test_the_rules_on_an_episode_worked_by_hand():
    states, rewards = np.array([0, 1, 0]), np.array([1.0, 2.0, 4.0])
    assert rl.mc.discounted_returns(rewards, 0.5).tolist() == [3, 4, 4]
    for rule, expected in (
        (rl.mc.first_visit_update, [3, 4]),
        (rl.mc.every_visit_update, [3.5, 4]),
    ):
        V = np.full(2, 9.0)
        rule(V, np.zeros(2), states, rewards, 0.5)
        assert V.tolist() == expected
    target, behaviour = np.array([[1, 0], [0.5, 0.5]]), np.array([[0.5, 0.5], [0.75, 0.25]])
    assert rl.mc.importance_ratio(states, [0, 1, 0], target, behaviour) == 8
    assert rl.mc.ordinary_estimate(rewards, np.array([3.0, 0, 3])) == 5
    assert rl.mc.weighted_estimate(rewards, np.array([3.0, 0, 3])) == 2.5
    assert rl.mc.weighted_estimate(rewards, np.zeros(3)) == 0


def test_every_visit_is_biased_but_consistent():
    loop = rl.MDP.from_arrays([[[0.5, 0.5]], [[0, 1]]], [[1], [0]], gamma=1)  # V = 2
    assert_mean_agrees(rl.mc.first_visit(loop, episodes=1, runs=20_000).V[:, 0], 2, 0)
    assert_mean_agrees(rl.mc.every_visit(loop, episodes=1, runs=20_000).V[:, 0], 1.5, 0)
    assert rl.mc.every_visit(loop, episodes=100_000).V[0, 0] == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize(
    ("alpha", "error", "se"),
    [(0.01, 0.12866, 8e-5), (0.02, 0.07838, 17e-5), (0.03, 0.06048, 24e-5), (0.04, 0.05932, 29e-5)],
)
def test_a_students_constant_step_first_visit_rule_on_the_walk(alpha, error, se):
    def update_constant_step(V, N, states, rewards, gamma):
        for s in np.unique(states):
            V[s] += alpha * (rewards[-1] - V[s])

    walking = {"initial": 0.5, "episodes": 100, "runs": 3000, "truth": np.arange(7) / 6}
    result = rl.mc.first_visit(rl.envs.random_walk(), update=update_constant_step, **walking)
    assert_mean_agrees(result.errors[:, 100], error, se)


def test_first_visit_errors_on_the_walk():
    walking = {"initial": 0.5, "episodes": 100, "runs": 4000, "truth": np.arange(7) / 6}
    errors = rl.mc.first_visit(rl.envs.random_walk(), **walking).errors
    for k, error, se in [
        (10, 0.14972, 72e-5),
        (25, 0.09265, 45e-5),
        (50, 0.06558, 32e-5),
        (100, 0.04607, 22e-5),
    ]:
        assert_mean_agrees(errors[:, k], error, se)


@pytest.mark.parametrize("every_visit", [False, True])
def test_q_prediction_needs_exploring_starts_for_a_deterministic_policy(every_visit):
    mdp = build_random_mdp(2, masked=False)
    policy = np.zeros(6, dtype=int)
    common = {"episodes": 300_000, "every_visit": every_visit}
    explored = rl.mc.q_prediction(mdp, policy, exploring_starts=True, **common)
    np.testing.assert_allclose(explored.Q[0], rl.dp.evaluate(mdp, policy).Q, atol=0.05)
    assert not rl.mc.q_prediction(mdp, policy, **common).Q[0, :, 1:].any()


@pytest.mark.parametrize(
    "learner", [rl.mc.exploring_starts, rl.mc.epsilon_soft, rl.mc.off_policy_control]
)
def test_control_comes_close_to_perfect_blackjack(learner):
    result = learner(BLACKJACK, episodes=2_000_000)
    assert BLACKJACK.start @ rl.dp.evaluate(BLACKJACK, result.policy[0]).V > -0.0431131 - 0.002


def test_off_policy_control_finds_optimal_values_among_legal_actions():
    mdp = build_random_mdp(1)
    result = rl.mc.off_policy_control(mdp, episodes=3_000_000, truth=rl.dp.solve(mdp).Q)
    assert result.errors[0, -1] < 0.05


def test_sample_returns_finishes_every_run_of_an_uncompiled_ratio_if_asked(monkeypatch):
    monkeypatch.setattr("rlcourse.core.training.experiment.PYTHON_STEP_LIMIT", 1)
    options = {"ratio": functools.partial(rl.mc.importance_ratio), "episodes": 5, "runs": 3}
    for all_runs, runs in ((False, 1), (True, 3)):
        samples = rl.mc.sample_returns(BLACKJACK, STICK_ON_20, all_runs=all_runs, **options)
        assert samples.ratios.shape == (runs, 5)


def test_importance_sampling_corrects_for_the_behaviour():
    hand = BLACKJACK.with_start(s := BLACKJACK.states.index((13, True, 2)))
    returns, ratios = rl.mc.sample_returns(hand, STICK_ON_20, episodes=10_000, runs=200)
    assert_mean_agrees(returns.mean(axis=1), -0.252830192899, 0)
    assert_mean_agrees((ratios * returns).mean(axis=1), -0.277204191825, 0)
    for weighted, estimate in ((True, rl.mc.weighted_estimate), (False, rl.mc.ordinary_estimate)):
        result = rl.mc.importance_sampling(
            hand, STICK_ON_20, weighted=weighted, episodes=10_000, runs=200
        )
        np.testing.assert_allclose(
            result.V[:, s], list(map(estimate, returns, ratios, strict=False))
        )


def test_infinite_variance():
    common = {"episodes": 1000, "runs": 4000, "history": True}
    weighted = rl.mc.importance_sampling(LOOP, ALWAYS_LEFT, **common).history[:, :, 0]
    assert_mean_agrees(weighted[:, 1] == 1, 0.0909090909091, 0)
    assert_mean_agrees(weighted[:, 10] == 1, 0.61445671057, 0)
    ordinary = rl.mc.importance_sampling(LOOP, ALWAYS_LEFT, weighted=False, **common).history[
        :, :, 0
    ]
    assert np.median(ordinary[:, [10, 100, 1000]], axis=0) == pytest.approx(
        [0.2, 0.42, 0.576], abs=0.021
    )


def test_the_ordinary_estimate_is_still_far_off_after_10_000_episodes():
    returns, ratios = rl.mc.sample_returns(LOOP, ALWAYS_LEFT, episodes=10_000, runs=1000)
    estimates = (returns * ratios).mean(axis=1)
    for quantile, share in ((0.528, 0.05), (0.688, 0.5), (1.449, 0.95)):
        assert_mean_agrees(estimates <= quantile, share, 0.0035)


def test_a_behaviour_without_coverage_is_refused():
    with pytest.raises(
        ValueError, match=r"behaviour\[0, 0\] is 0: it never takes action 0 in state 0"
    ):
        rl.mc.importance_sampling(LOOP, ALWAYS_LEFT, behaviour=[1, 1])
    with pytest.raises(ValueError, match="coverage"):
        rl.mc.off_policy_control(LOOP, behaviour=[1, 1])


def test_a_policy_that_never_ends_does_not_hang():
    result = rl.mc.first_visit(rl.envs.cliff_walking(), np.zeros(48, dtype=int), episodes=3)
    assert result.truncated.all()


def test_the_eight_episodes():
    episodes = [[("A", 0), ("B", 0)], [("B", 0)], *[[("B", 1)]] * 6]
    assert rl.td.fit_mc(episodes) == {"A": 0, "B": 0.75}
    assert rl.td.fit_td(episodes) == pytest.approx({"A": 0.75, "B": 0.75})
