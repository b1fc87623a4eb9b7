import numpy as np

import rlcourse as rl
from rlcourse.checks import probe
from rlcourse.checks.verdict import judge_attempt
from rlcourse.lessons.registry import EXERCISES


def check_selection(select):
    def greedy_policy(P, R, legal, V, gamma):
        return select(rl.mdps.q_from_v(P, R, V, gamma), legal)

    exercise = EXERCISES["greedy_policy"]
    cases = exercise.draw_cases(0)
    return judge_attempt(
        exercise, cases, probe.run_attempt(greedy_policy, exercise.reference, cases)
    )


def test_adjacent_action_is_not_diagnosed_as_rounding():
    def clip_to_four_actions(Q, legal):
        return np.where(legal, Q, -np.inf).argmax(axis=1).clip(0, 3)

    result = check_selection(clip_to_four_actions)
    assert (result.status, result.cause) == ("failed", "")


def test_masking_with_the_row_minimum_fails():
    result = check_selection(
        lambda Q, legal: np.where(legal, Q, Q.min(axis=1)[:, None]).argmax(axis=1)
    )
    assert result.status == "failed"
    assert "which is illegal" in result.message
