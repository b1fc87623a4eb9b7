"""Lesson 3's diagnoses of student-style answers, each a correct answer with one mutation."""

import re
import time

import numpy as np
import pytest

import rlcourse as rl

EVALUATION = """
def evaluate_in_place(P, R, pi, V, gamma, theta):
    delta = 0
    while True:
        delta = 0  # afresh
        for s in range(len(V)):
            v = V[s]
            V[s] = np.sum(pi[s, :, None] * P[s] * (R[s] + gamma * V))
            delta = max(delta, abs(v - V[s]))
        if delta < theta:
            return V
"""
VALUE_ITERATION = """
def iterate_values(P, R, legal, gamma, theta):
    V, spare, delta = np.zeros(len(P)), np.zeros(len(P)), np.inf
    while delta > theta:
        new, delta = V.copy(), 0
        for s in range(len(V)):
            new[s] = max((P[s] * (R[s] + gamma * V)).sum(axis=1)[legal[s]])
            delta = max(delta, abs(new[s] - V[s]))
        V = new
    return V
"""
POLICY_ITERATION = """
def iterate_policy(P, R, legal, policy, gamma, evaluate):
    policy, rng = policy.copy(), np.random.default_rng(0)
    while True:
        Q = rl.dp.q_from_v(P, R, evaluate(policy), gamma)
        Q[~legal] = -np.inf
        stable = True
        for s, q in enumerate(Q):
            old = policy[s]
            if q.max() > q[old] + 1e-9:
                policy[s] = q.argmax()
            stable = stable and old == policy[s]
        if stable:
            return policy
"""
SWEEP = """
def evaluation_sweep(P, R, pi, V, gamma):
    new = np.zeros(len(V))
    for s in range(len(V)):
        if True:
            new[s] = np.sum(pi[s, :, None] * P[s] * (R[s] + gamma * V))
    return new
"""
IMPROVEMENT = """
def improve_policy(P, R, legal, policy, V, gamma):
    new = policy.copy()
    for s, q in enumerate(np.where(legal, rl.dp.q_from_v(P, R, V, gamma), -np.inf)):
        if q.max() > q[policy[s]] + 1e-9:
            new[s] = q.argmax()
    return new
"""
Q_SWEEP = """
def q_iteration_sweep(P, R, legal, Q, gamma):
    return rl.dp.q_from_v(P, R, np.where(legal, Q, -np.inf).max(axis=1), gamma)
"""
GAIN_CONDITION = "q.max() > q[policy[s]] + 1e-9"
BACKUP = "V[s] = np.sum(pi"
TIE_HANDLING = "if q.max() > q[old] + 1e-9:\n                policy[s] = q.argmax()"
MUTATIONS = [
    (EVALUATION, "delta = 0  # afresh", "pass", "never resets Δ"),
    (EVALUATION, "abs(v - V[s])", "v - V[s]", "overlooks values that rise"),
    (EVALUATION, "abs(v - V[s])", "V[s] - v", "overlooks values that fall"),
    (EVALUATION, "max(delta, abs(v - V[s]))", "abs(v - V[s])", "only the last state's change"),
    (EVALUATION, "delta < theta", "delta > theta", "while Δ is still above theta"),
    (EVALUATION, "delta < theta", "delta < 1e-6", "a tolerance of its own"),
    (EVALUATION, "abs(v - V[s])", "abs(V[s] - V[s])", "finds Δ = 0"),
    (EVALUATION, "while True", "while delta > theta", "never enters its loop"),
    (EVALUATION, "while True", "for _ in range(1000)", "wrong when over a thousand sweeps"),
    (EVALUATION, "    delta = 0\n", "    V = V.copy()\n", "returns a new table"),
    (EVALUATION, "gamma * V", "V", "does not discount"),
    (EVALUATION, "gamma * V", "gamma * v", "value of s in place of the next state's"),
    (VALUE_ITERATION, "new, delta = V.copy(), 0", "new = V.copy()", "never resets Δ"),
    (VALUE_ITERATION, "V.copy(), 0", "V, 0", "finds Δ = 0"),
    (VALUE_ITERATION, "V.copy(), 0", "spare, 0", "one array as both the old and the new"),
    (VALUE_ITERATION, "abs(new[s] - V[s])", "new[s] - V[s]", "overlooks values that fall"),
    (
        VALUE_ITERATION,
        "max(delta, abs(new[s] - V[s]))",
        "abs(new[s] - V[s])",
        "last state's change",
    ),
    (VALUE_ITERATION, "delta > theta", "delta < theta", "leaves every value at 0"),
    (VALUE_ITERATION, "[legal[s]]", "", "lets illegal actions"),
    (VALUE_ITERATION, "        V = new\n", "", "would never have stopped"),
    (VALUE_ITERATION, "np.zeros(len(P)), np.zeros", "np.zeros(len(P), int), np.zeros", "integers"),
    (VALUE_ITERATION, "return V", "return V, delta", r"one array of numbers, of shape \(2,\)"),
    (
        POLICY_ITERATION,
        TIE_HANDLING,
        "policy[s] = rng.choice(np.flatnonzero(q > q.max() - 1e-9))",
        "flips",
    ),
    (POLICY_ITERATION, "stable and old", "old", "only whether the last state's action changed"),
    (POLICY_ITERATION, "old == policy[s]", "policy[s] == policy[s]", "stops after one improvement"),
    (POLICY_ITERATION, "if stable", "if not stable", "is the test the right way round"),
    (POLICY_ITERATION, "Q[~legal] = -np.inf", "pass", "chooses illegal actions"),
    (POLICY_ITERATION, "(P, R, evaluate", "(P, 0 * R, evaluate", "leaves the reward out"),
    (POLICY_ITERATION, "policy.copy()", "policy", "changes its argument policy"),
    (POLICY_ITERATION, "evaluate(policy)", "evaluate(legal / 2)", "evaluate needs an action"),
    (SWEEP, "if True", "if V[s] != 0", "whose value is 0 for a terminal one"),
    (SWEEP, "if True", "if P[s, :, s].min() < 1", r"expected result\[0\] = 5.0, got 0.0"),
    (EVALUATION, "    delta = 0\n", "    V[:] = 0\n", "throws away the V"),
    (EVALUATION, BACKUP, f"V[s] = 0; {BACKUP}", "before the backup has read it"),
    (EVALUATION, "V[s] = np", "V[s] = v and np", "would still move state"),
    (VALUE_ITERATION, "np.zeros(len(P)), np.zeros", "np.ones(len(P)), np.zeros", "must start at 0"),
    (VALUE_ITERATION, "V = new\n", "V, delta = new, abs(sum(new - V))\n", "rises and falls cancel"),
    (VALUE_ITERATION, "[legal[s]]", " * legal[s] - 999 * ~legal[s]", "not low enough"),
    (IMPROVEMENT, "-np.inf", "-9999", "not low enough"),
    (IMPROVEMENT, "1e-9", "1e-8", "small gain for a tie"),
    (IMPROVEMENT, GAIN_CONDITION, "not np.isclose(q.max(), q[policy[s]])", "small gain for a tie"),
    (IMPROVEMENT, "1e-9", "1e-12", "rounding error for an improvement"),
    (IMPROVEMENT, "q.argmax()", "q[legal[s]].argmax()", "place among the legal ones"),
    (IMPROVEMENT, "policy.copy()", "policy + np.zeros(len(V))", "they are floats"),
    (POLICY_ITERATION, "return policy", "return 1.0 * policy", "right, but they are floats"),
    (
        POLICY_ITERATION,
        "policy.copy()",
        "legal.argmax(axis=1)",
        "start from the policy that it is given",
    ),
    (Q_SWEEP, "-np.inf", "-999", "not low enough"),
]


def compile_answer(source):
    namespace = {"np": np, "rl": rl}
    exec(source, namespace)
    return namespace[re.search(r"def (\w+)", source)[1]]


@pytest.mark.parametrize(
    "source",
    [EVALUATION, VALUE_ITERATION, POLICY_ITERATION, SWEEP, IMPROVEMENT, Q_SWEEP],
    ids=["V^π", "V*", "π*", "sweep", "π′", "Q"],
)
def test_unmodified_answer_passes(source):
    rl.check(compile_answer(source))


@pytest.mark.parametrize(
    ("source", "original", "replacement", "expected_message"),
    MUTATIONS,
    ids=[s[-1] for s in MUTATIONS],
)
def test_mutated_answer_is_diagnosed_before_the_timeout(
    source, original, replacement, expected_message
):
    assert source.count(original) == 1
    start_time = time.process_time()
    with pytest.raises(rl.CheckFailed, match=expected_message):
        rl.check(compile_answer(source.replace(original, replacement)))
    assert time.process_time() - start_time < 1.5


def test_comparing_policies_by_their_sums_fails():
    def iterate_policy(P, R, legal, policy, gamma, evaluate):
        while True:
            new = rl.dp.improve_policy(P, R, legal, policy, evaluate(policy), gamma)
            if np.sum(new - policy) == 0:
                return new
            policy = new

    with pytest.raises(rl.CheckFailed, match="wrong when several improvements are needed"):
        rl.check(iterate_policy)


@pytest.mark.parametrize(
    ("choice", "expected_message"),
    [
        ((0.9, 0, 0), "step_reward = 0, the agent crosses the bridge"),
        ((0.2, 0, 0), "the agent leaves by the near exit"),
        ((0.9, 0, 2), "the agent never leaves"),
        ((0, 0, 0), "actions tie, so the agent either"),
        ((1, 0.3, 0), "gamma is 1; it must be from 0 to 0.99"),
        ((0.9, np.nan, 0), "noise is nan"),
        ((0.9, 0.3), "expected three numbers"),
        ("patient", "expected three numbers"),
    ],
)
def test_failed_design_reports_the_actual_route(choice, expected_message):
    others = {"near": (0.2, 0, 0), "bridge": (0.8, 0, 0), "stay": (0.99, 0, 1)}
    with pytest.raises(rl.CheckFailed, match=f'"detour": .*{expected_message}'):
        rl.check(lambda route: others.get(route, choice), "design_route")
