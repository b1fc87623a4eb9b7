"""Random rules give the same numbers, or the same exception, in the engine and in a plain loop.

RLCOURSE_TEST_RULES=500 runs that many of each kind.
"""

import os

import numpy as np
import pytest
from rule_grammar import (
    ALPHA,
    EPISODE_COUNT,
    LAMBDA,
    RARE_REWARDS,
    build_chain,
    capture_outcome,
    draw_td_arguments,
    generate_td_rule,
    generate_trace_rule,
    load_rule,
    run_plain_loop,
)

import rlcourse as rl
from rlcourse.core.jit.rules import NotCompilable, Rule
from rlcourse.core.jit.translation.runtime import run_clock

RULE_COUNT = int(os.environ.get("RLCOURSE_TEST_RULES", "5"))

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_engine_matches_loop(rule, order, rewards, learner, **options):
    def run_engine():
        mdp = build_chain(order, rewards)
        return learner(mdp, update=rule, alpha=ALPHA, episodes=EPISODE_COUNT, **options).V[0]

    expected = capture_outcome(run_plain_loop, rule, order, rewards, "lam" in options)
    np.testing.assert_equal(capture_outcome(run_engine), expected)


@pytest.mark.parametrize("seed", range(RULE_COUNT))
def test_td_rule(seed, tmp_path, record_property):
    rule = load_rule(tmp_path / "rule.py", generate_td_rule(seed))
    rng = np.random.default_rng(seed)
    rewards = [1.0] * 50 + rng.choice(RARE_REWARDS, 9).tolist()
    assert_engine_matches_loop(rule, list(range(60)), rewards, rl.td.td0)

    # One failed guard sends a whole run to Python, so also compare single calls.
    try:
        machine_code = Rule(rl.td.td0_update, rule).compile().dispatcher
    except NotCompilable as error:
        record_property("outcome", str(error))
        return

    finished_count = 0
    for _ in range(300):
        V, *others = draw_td_arguments(rng)
        actual, expected = V.copy(), V.copy()
        with run_clock(10):
            failure = capture_outcome(machine_code, actual, *others)
        if failure is None:
            finished_count += 1
            assert capture_outcome(rule, expected, *others) is None, others
            np.testing.assert_array_equal(actual, expected, str(others))
    record_property("outcome", f"compiled; {finished_count} calls finished")


@pytest.mark.parametrize("seed", range(RULE_COUNT))
def test_trace_rule(seed, tmp_path):
    rng = np.random.default_rng(seed)
    state_count = int(rng.choice([100, 101, 400, 400]))
    rule = load_rule(tmp_path / "rule.py", generate_trace_rule(seed, state_count))
    rewards = rng.normal(size=state_count - 1) * (rng.random(state_count - 1) < rng.random() ** 3)
    rewards[-1] = 1
    order = rng.permutation(state_count).tolist()
    assert_engine_matches_loop(rule, order, rewards.tolist(), rl.traces.td_lambda, lam=LAMBDA)
