"""Algorithms that are equivalent in theory give equal values on the same episodes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import build_random_mdp, seeds

import rlcourse as rl

lambdas = st.sampled_from([0.0, 0.3, 0.9, 1.0])


def assert_same_values(seed, *learners, **common):
    mdp = build_random_mdp(seed, gamma=common.pop("gamma", 0.9))
    common = {"episodes": 12, "seed": seed, "initial": 0.5, "max_steps": 6} | common
    first, *others = (learner(mdp, **common, **options).values for learner, options in learners)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-10)


def record_episodes(seed, gamma=0.9):
    """A problem, and the episodes that a prediction learner meets in it with this seed."""
    mdp, steps = build_random_mdp(seed, gamma=gamma), []
    rl.td.td0(
        mdp,
        update=lambda V, s, r, n, done, *_: steps.append((s, r, n, done)),
        episodes=5,
        seed=seed,
    )
    ends = np.flatnonzero([done for *_, done in steps]) + 1
    split = [steps[i:j] for i, j in zip([0, *ends], ends, strict=False)]
    return mdp, [([s for s, *_ in e] + [e[-1][2]], [r for _, r, *_ in e]) for e in split]


def compute_lambda_return(rewards, states, V, t, lam, gamma, horizon):
    """The λ-return up to `horizon`, as a weighted sum of n-step returns."""

    def compute_n_step_return(n):
        return sum(gamma**k * rewards[t + k] for k in range(n)) + gamma**n * V[states[t + n]]

    last = horizon - t
    return sum(
        (1 - lam) * lam ** (n - 1) * compute_n_step_return(n) for n in range(1, last)
    ) + lam ** (last - 1) * compute_n_step_return(last)


@given(seeds)
def test_one_step_and_lambda_zero_are_td0(seed):
    assert_same_values(
        seed,
        (rl.td.td0, {}),
        (rl.nstep.td, {"n": 1}),
        (rl.traces.td_lambda, {"lam": 0}),
        (rl.traces.td_lambda, {"lam": 0, "replacing": True}),
        (rl.traces.true_online_td, {"lam": 0}),
        (rl.nstep.offline_lambda_return, {"lam": 0, "mode": "live"}),
        alpha=0.3,
    )


@given(seeds)
def test_one_step_and_lambda_zero_are_sarsa(seed):
    assert_same_values(
        seed,
        (rl.td.sarsa, {}),
        (rl.nstep.sarsa, {"n": 1}),
        (rl.traces.sarsa_lambda, {"lam": 0}),
        (rl.traces.sarsa_lambda, {"lam": 0, "replacing": True}),
        alpha=0.3,
    )


@given(seeds)
def test_dyna_without_planning_is_q_learning(seed):
    assert_same_values(
        seed, (rl.td.q_learning, {}), (rl.td.dyna_q, {"planning_steps": 0}), alpha=0.3
    )


@given(seeds)
def test_greedy_watkins_is_sarsa_lambda(seed):
    assert_same_values(seed, (rl.traces.watkins_q, {}), (rl.traces.sarsa_lambda, {}), epsilon=0)


@given(seeds)
def test_unbounded_n_is_lambda_one(seed):
    learners = (rl.nstep.td, {"n": 10**30}), (rl.nstep.offline_lambda_return, {"lam": 1})
    assert_same_values(seed, *learners, max_steps=1000)


@given(seeds)
def test_batch_mc_is_every_visit_mc(seed):
    assert_same_values(seed, (rl.td.batch_mc, {}), (rl.mc.every_visit, {}))


@given(seeds)
def test_on_policy_importance_sampling_is_first_visit_mc(seed):
    sampling = [(rl.mc.importance_sampling, {"target": None, "weighted": w}) for w in (True, False)]
    assert_same_values(seed, (rl.mc.first_visit, {}), *sampling)


@given(seeds, lambdas)
def test_the_summed_lambda_return_is_offline_td_lambda(seed, lam):
    mdp, episodes = record_episodes(seed)
    V = np.zeros(6)
    for states, rewards in episodes:
        e, total = np.zeros(6), np.zeros(6)
        for s, r, s_next in zip(states, rewards, states[1:], strict=False):
            updated = V.copy()
            rl.traces.td_lambda_update(updated, e, s, r, s_next, s_next == 5, 0.1, 0.9, lam)
            total += updated - V
        V += total
    result = rl.nstep.offline_lambda_return(mdp, lam=lam, mode="summed", episodes=5, seed=seed)
    np.testing.assert_allclose(result.V[0], V, atol=1e-10)


@given(seeds, lambdas)
def test_true_online_td_is_the_online_lambda_return(seed, lam):
    mdp, episodes = record_episodes(seed)
    V = np.zeros(6)
    for states, rewards in episodes:
        # A return that ends in s_k bootstraps from V as it was when the agent arrived there.
        first, arrival = V, np.zeros(len(states))
        for horizon in range(1, len(states)):
            arrival[horizon], V = V[states[horizon]], first.copy()
            for t in range(horizon):
                target = compute_lambda_return(
                    rewards, range(len(states)), arrival, t, lam, 0.9, horizon
                )
                V[states[t]] += 0.3 * (target - V[states[t]])
    result = rl.traces.true_online_td(mdp, lam=lam, alpha=0.3, episodes=5, seed=seed)
    np.testing.assert_allclose(result.V[0], V, atol=1e-10)


@given(seeds)
def test_offline_replacing_td1_is_first_visit_mc(seed):
    _, ((states, rewards), *_) = record_episodes(seed, gamma=1)
    V, e, total = np.append(np.arange(5.0), 0), np.zeros(6), np.zeros(6)
    for s, r, s_next in zip(states, rewards, states[1:], strict=False):
        updated = V.copy()
        rl.traces.replacing_td_lambda_update(updated, e, s, r, s_next, s_next == 5, 1, 1, 1)
        total += updated - V
    expected = V.copy()
    rl.mc.first_visit_update(expected, np.zeros(6), states[:-1], rewards, 1)
    np.testing.assert_allclose(V + total, expected, atol=1e-10)


@pytest.mark.parametrize("learner", [rl.nstep.sarsa, rl.traces.sarsa_lambda, rl.traces.watkins_q])
def test_multi_step_control_finds_the_right_values(learner):
    mdp = build_random_mdp(1)
    exact = (rl.dp.solve if learner is rl.traces.watkins_q else rl.dp.evaluate)(mdp).Q
    result = learner(mdp, epsilon=1, alpha=lambda k: 5 / (50 + k), episodes=60_000, truth=exact)
    assert result.errors[0, -1] < 0.05


def test_planning_solves_the_maze_in_a_few_episodes():
    maze = rl.envs.dyna_maze()
    none, many = (rl.td.dyna_q(maze, planning_steps=n, episodes=6, runs=50) for n in (0, 50))
    assert many.lengths[:, -1].mean() < 20 < 100 < none.lengths[:, -1].mean()


def test_accumulating_traces_diverge_with_a_large_step_and_say_so():
    with pytest.warns(RuntimeWarning, match="diverged"):
        rl.traces.td_lambda(rl.envs.random_walk(19, -1), lam=1, alpha=1, episodes=20, runs=5)


@pytest.mark.parametrize(
    "learner",
    [rl.traces.td_lambda, rl.traces.true_online_td, rl.traces.sarsa_lambda, rl.traces.watkins_q],
)
def test_the_window_of_traces_changes_no_result(learner):
    """Unreachable cells make the problem large, and leave its episodes as they were."""
    rewards = np.random.default_rng(0).normal(size=(30, 10))
    small_grid = ["S" + "." * 9, *["." * 10] * 8, "." * 9 + "G"]
    whole, windowed = (
        learner(
            rl.envs.gridworld(drawing, step_reward=rewards[: len(drawing)], gamma=0.9),
            lam=0.5,
            episodes=8,
            max_steps=400,
            initial=1.0,
        )
        for drawing in (small_grid, [*small_grid, "#" * 10, *["." * 10] * 19])
    )
    assert np.array_equal(whole.lengths, windowed.lengths)
    assert np.array_equal(whole.V, windowed.V[:, :100])


def test_a_local_trace_rule_is_given_few_of_many_states(monkeypatch):
    sizes = []

    def record_table_size(V, e, s, r, s_next, done, alpha, gamma, lam):
        sizes.append(len(V))
        rl.traces.td_lambda_update(V, e, s, r, s_next, done, alpha, gamma, lam)

    # The append makes the rule unprovable, though it is local.
    monkeypatch.setattr("rlcourse.traces.learners.is_local", lambda rule: True)
    grid = rl.envs.gridworld(["." * 100] * 100, gamma=0.9)
    rl.traces.td_lambda(grid, update=record_table_size, episodes=1, max_steps=3000)
    assert len(sizes) == 3000
    assert max(sizes) < 150
