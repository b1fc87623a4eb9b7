"""What every learner promises: a student's rule, legal actions only, and one result per seed."""

import functools

import numpy as np
import pytest
from models import build_random_mdp

import rlcourse as rl
from rlcourse import bandits, mc, nstep, td, traces
from rlcourse.core.jit.translation.program import get_annotations

LEARNERS = [
    (td.constant_alpha_mc, td.constant_alpha_mc_update),
    (td.td0, td.td0_update),
    (td.sarsa, td.sarsa_update),
    (td.expected_sarsa, td.expected_sarsa_update),
    (td.q_learning, td.q_learning_update),
    (td.double_q, td.double_q_update),
    (td.dyna_q, td.q_learning_update),
    (td.batch_mc, td.constant_alpha_mc_update),
    (td.batch_td, td.td0_update),
    (mc.first_visit, mc.first_visit_update),
    (mc.every_visit, mc.every_visit_update),
    (mc.q_prediction, mc.first_visit_q_update),
    (mc.exploring_starts, mc.first_visit_q_update),
    (mc.epsilon_soft, mc.first_visit_q_update),
    (functools.partial(mc.importance_sampling, target=None), mc.weighted_sampling_update),
    (mc.off_policy_control, mc.off_policy_control_update),
    (nstep.td, nstep.n_step_return),
    (nstep.sarsa, nstep.n_step_sarsa_update),
    (nstep.offline_lambda_return, nstep.lambda_returns),
    (traces.td_lambda, traces.td_lambda_update),
    (traces.true_online_td, traces.true_online_td_update),
    (traces.sarsa_lambda, traces.sarsa_lambda_update),
    (traces.watkins_q, traces.watkins_q_update),
]


def assert_annotated_classes(rule, arguments):
    """The translator assumes that a loop passes Python's scalars, and not NumPy's."""
    for argument, annotation in zip(arguments, get_annotations(rule), strict=False):
        assert type(argument) is (annotation if annotation in (bool, int, float) else np.ndarray)


@pytest.mark.parametrize(("learner", "rule"), LEARNERS)
def test_python_on_one_thread_equals_machine_code_on_three(learner, rule):
    mdp, calls = build_random_mdp(4), []

    def call_reference(*arguments):
        assert_annotated_classes(rule, arguments)
        calls.append(arguments)
        return rule(*arguments)

    common = {"episodes": 6, "runs": 5, "max_steps": 8, "initial": -1.0}
    compiled, python = (
        learner(mdp, threads=3, **common),
        learner(mdp, update=call_reference, **common),
    )
    assert calls
    np.testing.assert_array_equal(python.values, compiled.values)
    np.testing.assert_array_equal(python.lengths, compiled.lengths)


@pytest.mark.parametrize("learner", [learner for learner, _ in LEARNERS])
def test_an_illegal_action_is_never_taken(learner):
    # Only action 1 is legal in state 0, and only action 2 in state 1; each costs 1.
    P = np.tile([0.4, 0.4, 0.2], (3, 3, 1))
    legal = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
    mdp = rl.MDP.from_arrays(P, -np.ones((3, 3)), gamma=1, terminal=[2], legal=legal)
    result = learner(mdp, episodes=200)
    assert set(result.first_actions.ravel()) == {1, 2}
    np.testing.assert_array_equal(result.returns, -result.lengths)


@pytest.mark.parametrize(
    ("learner", "keyword", "rule"),
    [
        (bandits.greedy, "update", bandits.sample_average_update),
        (bandits.contextual, "update", bandits.contextual_update),
        (bandits.softmax, "probs", bandits.softmax_probs),
        (bandits.ucb, "scores", bandits.ucb_scores),
        (bandits.gradient, "update", bandits.gradient_update),
    ],
)
def test_bandits_in_python_equal_machine_code(learner, keyword, rule):
    def call_reference(*arguments):
        assert_annotated_classes(rule, arguments)
        return rule(*arguments)

    common = {"bandit": rl.envs.testbed(), "steps": 40, "runs": 5}
    python = learner(**common, **{keyword: functools.partial(call_reference)})
    assert "plain Python" in python.note
    np.testing.assert_allclose(python.rewards, learner(**common, threads=3).rewards)
