"""Wrong answers as students write them get their own cause, also when they raise."""

import math

import numpy as np
import pytest
from answers.td import build_sarsa_loop
from lesson_files import ROOT

import rlcourse as rl
from rlcourse.checks.probe import run_attempt
from rlcourse.checks.verdict import judge_attempt
from rlcourse.lessons.registry import EXERCISES


def judge_answer(name, answer, seed=0):
    cases = EXERCISES[name].draw_cases(seed)
    return judge_attempt(EXERCISES[name], cases, run_attempt(answer, None, cases))


def choose_with_partial_tie_breaking(q, epsilon, rng):
    return rng.integers(len(q)) if rng.random() < epsilon or np.all(q == q[0]) else np.argmax(q)


def evaluate_after_clearing(P, R, pi, V, gamma, theta):
    while True:
        old = V.copy()
        for s in range(len(V)):
            V[s] = 0
            for a in range(P.shape[1]):
                V[s] += pi[s, a] * P[s, a] @ (R[s, a] + gamma * V)
        if abs(V - old).max() < theta:
            return


def iterate_until_allclose(P, R, legal, gamma, theta):
    V = np.zeros(len(P))
    while True:
        V, old = np.where(legal, rl.dp.q_from_v(P, R, V, gamma), -np.inf).max(axis=1), V
        if np.allclose(old, V, atol=theta):
            return V


def iterate_until_all_agrees(P, R, legal, policy, gamma, evaluate):
    while True:
        policy, old = rl.dp.improve_policy(P, R, legal, policy, evaluate(policy), gamma), policy
        if policy.all() == old.all():
            return policy


def update_with_reversed_index(V, N, states, rewards, gamma):
    G = 0.0
    for index, (s, r) in enumerate(zip(states[::-1], rewards[::-1], strict=True)):
        G = r + gamma * G
        if s not in states[:index]:
            N[s] += 1
            V[s] += (G - V[s]) / N[s]


def bootstrap_past_the_end(rewards, states, V, t, n, gamma):
    G = sum(gamma**k * r for k, r in enumerate(rewards[t : t + n]))
    return G + gamma**n * V[states[t + n]]


def score_with_guarded_division(q, counts, t, c):
    return q + c * np.sqrt(np.log(t + 1) / (counts + 1e-5))


def score_with_python_floats(q, counts, t, c):
    return [x + c * math.sqrt(math.log(t) / n) for x, n in zip(q, counts.tolist(), strict=True)]


def normalize_python_exponentials(q, tau):
    weights = [math.exp(x / tau) for x in q]
    return [weight / sum(weights) for weight in weights]


def play_without_unpacking_reset(env, Q, episodes, alpha, epsilon, gamma, rng):
    env.step(Q[env.reset()].argmax())


def play_with_four_step_values(env, Q, episodes, alpha, epsilon, gamma, rng):
    env.reset()
    _, _, _, _ = env.step(0)


def play_until_terminated(env, Q, episodes, alpha, epsilon, gamma, rng):
    env.reset()
    while not env.step(0)[2]:
        pass


@pytest.mark.parametrize(
    ("name", "answer", "cause"),
    [
        ("ucb_scores", score_with_guarded_division, "adds 1 to t"),
        ("ucb_scores", score_with_python_floats, "divides by zero"),
        ("softmax_probs", normalize_python_exponentials, "overflow"),
        ("epsilon_greedy_action", choose_with_partial_tie_breaking, "only when all"),
        ("sarsa_loop", build_sarsa_loop(choose=choose_with_partial_tie_breaking), "only when all"),
        ("evaluate_in_place", evaluate_after_clearing, "clears V[s]"),
        ("iterate_values", iterate_until_allclose, "np.allclose"),
        ("iterate_policy", iterate_until_all_agrees, "new.all() == old.all()"),
        ("first_visit_update", update_with_reversed_index, "reversed episode"),
        ("n_step_return", bootstrap_past_the_end, "bootstraps past the end"),
        ("sarsa_loop", play_without_unpacking_reset, "old Gym"),
        ("sarsa_loop", play_with_four_step_values, "old Gym"),
        ("sarsa_loop", play_until_terminated, "is truncated"),
        ("sarsa_loop", lambda env, *_: env.step(0), "before it resets"),
        ("sample_average_update", lambda q, r, k: q + (r - q) / (k - 1), "1/(k − 1)"),
        ("epsilon_greedy_action", lambda q, epsilon, rng: rng.randint(len(q)), "np.random"),
        ("discounted_returns", lambda rewards, gamma: rewards[gamma], "not an integer"),
    ],
)
def test_a_mistake_gets_its_cause(name, answer, cause):
    result = judge_answer(name, answer)
    assert cause in result.cause, result.message


def test_an_unfamiliar_error_gets_no_cause():
    result = judge_answer("n_step_return", lambda *_: int("index"))
    assert (result.status, result.cause) == ("failed", "")


@pytest.mark.parametrize(
    "decay",
    [
        lambda epsilon: 0.99 * epsilon,
        lambda epsilon: 0.999 * epsilon,
        lambda epsilon: max(0.01, 0.99 * epsilon),
        lambda epsilon: epsilon / (1 + epsilon),
    ],
)
def test_epsilon_decay_gets_the_same_verdict_on_every_seed(decay):
    def sarsa_loop(env, Q, episodes, alpha, epsilon, gamma, rng):
        for _ in range(episodes):
            build_sarsa_loop()(env, Q, 1, alpha, epsilon, gamma, rng)
            epsilon = decay(epsilon)

    [result] = {judge_answer("sarsa_loop", sarsa_loop, seed) for seed in range(2)}
    assert result.cause == "explores less as the episodes go by"


def test_a_borderline_frequency_gets_the_same_verdict_on_every_seed():
    def choose_action(q, epsilon, rng):
        return rl.bandits.epsilon_greedy_action(q, epsilon**1.35, rng)

    verdicts = {judge_answer("epsilon_greedy_action", choose_action, seed) for seed in range(4)}
    assert len(verdicts) == 1


def test_the_values_before_the_last_sweep_are_those_that_the_task_allows():
    def iterate_values(P, R, legal, gamma, theta):
        V = np.zeros(len(P))
        while True:
            new = np.where(legal, rl.dp.q_from_v(P, R, V, gamma), -np.inf).max(axis=1)
            if abs(new - V).max() < theta:
                return V
            V = new

    example = EXERCISES["iterate_values"].draw_cases(0)[0]
    result = iterate_values(example.P, example.R, example.legal, 0.5, 1.5)
    assert f"`{result.tolist()}`, pass too" in (ROOT / "solutions/03_dp/dp.md").read_text()
    assert judge_answer("iterate_values", iterate_values).status == "passed"
