import numpy as np
import pytest
from answers import RIGHT

import rlcourse as rl
from rlcourse.course.checking import is_update_rule
from rlcourse.lessons.registry import EXERCISES
from rlcourse.widgets.stepping import comparison

RULES = [name for name, exercise in EXERCISES.items() if is_update_rule(exercise)]


def bootstrap_from_terminal(Q, s, a, r, s_next, done, alpha, gamma):
    Q[s, a] += alpha * (r + gamma * Q[s_next].max() - Q[s, a])


def test_a_terminal_mistake_differs_at_the_last_step_by_the_terminal_value():
    widget = rl.step_through(bootstrap_from_terminal, "q_learning_update")
    assert widget.first_difference_step == len(widget.steps) > 3
    actual, expected = (tables["Q"] for tables in widget.steps[-1].after)
    assert np.argwhere(actual != expected).tolist() == [[3, 1]]
    assert actual[3, 1] - expected[3, 1] == pytest.approx(0.5 * 0.9 * expected[4].max())
    assert "The episode ends" in widget._repr_mimebundle_()["text/html"]
    assert repr(widget).splitlines()[-1].startswith("  ✗ expected Q[3, 1]")


@pytest.mark.parametrize("name", RULES)
def test_right_answers_never_differ_and_most_mistakes_do(name, monkeypatch):
    exercise = EXERCISES[name]
    monkeypatch.setattr(comparison, "MAX_EPISODES", 6)
    for answer in RIGHT[name]:
        widget = rl.step_through(answer, name)
        assert widget.first_difference_step is None
        assert "agree" in widget.html(len(widget.steps))
    mistakes = list(map(exercise.as_answer, exercise.mistakes))
    differences = [
        comparison.compare_with_reference(exercise, wrong)[-1].difference for wrong in mistakes
    ]
    assert sum(map(bool, differences)) >= 0.7 * len(mistakes)


def test_an_error_is_a_difference_and_stays_text():
    def raise_error(V, s, r, s_next, done, alpha, gamma):
        raise ValueError("<b>")

    widget = rl.step_through(raise_error, "td0_update")
    assert (widget.first_difference_step, len(widget.steps)) == (1, 1)
    assert "&lt;b&gt;" in widget.html(1)


def test_what_cannot_be_stepped_through_is_explained():
    def td0_update(V, s, r, s_next, done, alpha, gamma):
        raise NotImplementedError

    with pytest.raises(rl.CheckFailed, match="not written yet"):
        rl.step_through(td0_update)
    with pytest.raises(rl.CheckFailed, match="not an update rule"):
        rl.step_through(td0_update, "q_from_v")
