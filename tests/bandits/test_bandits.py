import functools
import statistics

import numpy as np
import pytest
from hypothesis import given
from models import assert_mean_agrees, seeds

import rlcourse as rl

# With its standard error: the reward and the % of best pulls over the last 100 steps, the reward
# over all 1,000, and the % of best pulls at step 11.
# fmt: off
PUBLISHED = [
    (rl.bandits.greedy, {},
     [(1.036, 0.0043), (36.0666, 0.3395), (1.0273, 0.0043), (29.6, 0.3228)]),
    (rl.bandits.epsilon_greedy, {"epsilon": 0.1},
     [(1.3683, 0.004), (79.593, 0.2094), (1.3046, 0.0039), (29.275, 0.3218)]),
    (rl.bandits.greedy, {"alpha": 0.1, "initial": 5},
     [(1.5051, 0.0044), (85.8863, 0.2264), (1.2991, 0.0042), (42.86, 0.3499)]),
    (rl.bandits.epsilon_greedy, {"alpha": 0.1},
     [(1.3474, 0.004), (75.7882, 0.2206), (1.2463, 0.0035), (28.42, 0.3189)]),
    (rl.bandits.ucb, {"c": 2},
     [(1.4855, 0.0044), (84.9899, 0.1597), (1.3886, 0.0043), (43.025, 0.3501)]),
    (rl.bandits.softmax, {"tau": 0.01},
     [(1.0449, 0.0043), (36.1778, 0.3398), (1.0336, 0.0042), (28.94, 0.3207)]),
    (rl.bandits.softmax, {"tau": 0.1},
     [(1.3004, 0.004), (56.4397, 0.345), (1.253, 0.0038), (32.55, 0.3313)]),
    (rl.bandits.softmax, {"tau": 0.2},
     [(1.4414, 0.0042), (73.8498, 0.2411), (1.3875, 0.004), (34.485, 0.3361)]),
    (rl.bandits.softmax, {"tau": 0.5},
     [(1.2328, 0.0045), (54.046, 0.1411), (1.2129, 0.0044), (31.795, 0.3293)]),
    (rl.bandits.softmax, {"tau": 1},
     [(0.8107, 0.0037), (32.1994, 0.0846), (0.803, 0.0036), (22.695, 0.2962)]),
    (rl.bandits.gradient, {"alpha": 0.1, "baseline": True},
     [(5.5091, 0.0043), (84.9883, 0.2357), (5.3634, 0.0042), (11.59, 0.2264)]),
    (rl.bandits.gradient, {"alpha": 0.1, "baseline": False},
     [(5.2122, 0.005), (49.3421, 0.3487), (5.088, 0.0047), (12.565, 0.2344)]),
    (rl.bandits.gradient, {"alpha": 0.4, "baseline": True},
     [(5.4289, 0.0044), (71.1141, 0.3181), (5.3711, 0.0043), (19.8, 0.2818)]),
    (rl.bandits.gradient, {"alpha": 0.4, "baseline": False},
     [(4.7971, 0.0057), (28.0688, 0.3168), (4.7439, 0.0055), (17.855, 0.2708)]),
]
# fmt: on


@pytest.mark.parametrize(("learner", "parameters", "published"), PUBLISHED)
def test_the_testbed(learner, parameters, published):
    testbed = rl.envs.testbed(mean=4 if learner is rl.bandits.gradient else 0)
    result = learner(testbed, steps=1000, runs=4000, **parameters)
    rewards, best = result.rewards, 100 * result.optimal
    measured = rewards[:, -100:], best[:, -100:], rewards, best[:, 10:11]
    for samples, (value, se) in zip(measured, published, strict=True):
        assert_mean_agrees(samples.mean(axis=1), value, se)
    assert result.mean_reward.shape == (1000,)


def test_random_choice_has_the_expected_maximum_as_regret_per_step():
    result = rl.bandits.epsilon_greedy(rl.envs.testbed(), epsilon=1, steps=50, runs=20_000)
    assert_mean_agrees(result.means.max(axis=1), 1.53875273084, 0)
    assert_mean_agrees(result.regret[:, -1] / 50, 1.53875273084, 0)


@given(seeds)
def test_estimates_are_the_means_of_the_rewards(seed):
    result = rl.bandits.softmax(rl.envs.five_arms(), tau=2, steps=100, seed=seed)
    totals = np.bincount(result.actions[0], result.rewards[0], 5)
    np.testing.assert_allclose(result.Q[0] * result.counts[0], totals, atol=1e-9)


def test_a_constant_step_follows_drift_and_an_average_does_not():
    common = {"bandit": rl.envs.drifting_testbed(), "steps": 10_000, "runs": 200}
    average, constant = (rl.bandits.epsilon_greedy(alpha=a, **common) for a in (None, 0.1))
    assert average.means.std() == pytest.approx(1, abs=0.05)  # 0.01 √10,000
    assert constant.optimal[:, -1000:].mean() > average.optimal[:, -1000:].mean() + 0.2


@pytest.mark.parametrize(("use_context", "greedy"), [(True, 0.30), (False, 0.18)])
def test_context_increases_the_reward(use_context, greedy):
    result = rl.bandits.contextual(
        rl.envs.ad_placement(), steps=20_000, runs=50, use_context=use_context
    )
    assert result.rewards[:, -5000:].mean() == pytest.approx(0.9 * greedy + 0.1 * 0.15, abs=0.004)


def test_a_students_probabilities_drive_the_choice():
    def choose_last_arm(q, epsilon):
        return [float(a == len(q) - 1) for a in range(len(q))]

    result = rl.bandits.epsilon_greedy(rl.envs.five_arms(), probs=choose_last_arm, steps=20)
    assert (result.note, result.counts.tolist()) == ("", [[0, 0, 0, 0, 20]])
    with pytest.raises(ValueError, match="must sum to 1"):
        rl.bandits.epsilon_greedy(rl.envs.five_arms(), probs=lambda q, epsilon: q)


def build_negative_probs(deficit, compiles):
    """Probabilities that sum to 1, with arm 0's below zero."""

    def compute_compiled(q, exploration):
        return np.array([-deficit, 0.0, 1 + deficit, 0.0, 0.0])

    def compute_interpreted(q, exploration):
        return [-deficit, 0.0, statistics.fmean([1 + deficit]), 0.0, 0.0]

    return compute_compiled if compiles else compute_interpreted


@pytest.mark.parametrize("compiles", [True, False])
@pytest.mark.parametrize("learner", [rl.bandits.epsilon_greedy, rl.bandits.softmax])
def test_negative_probabilities_are_refused_but_rounding_is_not(learner, compiles):
    with pytest.raises(ValueError, match="negative probability"):
        learner(rl.envs.five_arms(), probs=build_negative_probs(1e-5, compiles), steps=20)
    result = learner(rl.envs.five_arms(), probs=build_negative_probs(2e-16, compiles), steps=20)
    assert (not result.note, result.counts.tolist()) == (compiles, [[0, 0, 20, 0, 0]])


def test_machine_code_refuses_a_negative_probability():
    def compute_late_negative(q, epsilon):  # valid for the first 100 steps
        return np.array([0.0, 1.5, -0.5, 0.0, 0.0]) if epsilon else np.full(5, 0.2)

    epsilon = np.repeat([0.0, 0.1], 100)
    with pytest.raises(ValueError, match="negative probability") as raised:
        rl.bandits.epsilon_greedy(
            rl.envs.five_arms(), probs=compute_late_negative, epsilon=epsilon, steps=200
        )
    assert str(raised.value).startswith("✗ compute_late_negative returned an invalid result")


def test_the_built_in_softmax_pulls_the_arms_that_its_rule_would():
    run_softmax = functools.partial(rl.bandits.softmax, rl.envs.testbed(), initial=1e4, steps=200)
    by_rule = run_softmax(probs=functools.partial(rl.bandits.softmax_probs))
    np.testing.assert_array_equal(run_softmax().actions, by_rule.actions)


def test_softmax_does_not_overflow():
    assert rl.bandits.softmax_probs(np.array([1e4, 1e4, 0]), 0.01).tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (lambda: rl.bandits.softmax(rl.envs.testbed(), tau=0), "tau is 0"),
        (lambda: rl.bandits.ucb(rl.envs.testbed(), c=-1), "c is -1"),
        (lambda: rl.bandits.greedy(rl.envs.testbed(), initial=[1, 2]), "initial has shape"),
        (lambda: rl.bandits.greedy(rl.envs.testbed(), episodes=5), "no option 'episodes'"),
        (lambda: rl.bandits.greedy(rl.envs.cliff_walking()), "bandit must be"),
        (lambda: rl.bandits.greedy(rl.envs.testbed(), steps=10**7, runs=10**6), "GB is free"),
        (lambda: rl.envs.testbed(arms=0), "arms is 0"),
        (lambda: rl.envs.bandit([1, np.nan]), r"means\[1\] is nan"),
        (lambda: rl.envs.bandit([0.5, 2], clicks=True), "from 0 to 1"),
        (lambda: rl.envs.five_arms().pull(5, np.random.default_rng()), "arm is 5"),
    ],
)
def test_bad_input_is_named(call, pattern):
    with pytest.raises((ValueError, TypeError, MemoryError), match=pattern):
        call()
