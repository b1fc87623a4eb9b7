"""Asking for a problem, showing it, and checking an answer."""

import html
import re
import types

import numpy as np
import pytest

from rlcourse.course.catalog import list_graded_lessons
from rlcourse.course.practice import LESSONS, Problem, practice

LAST_NUMBER = int(list_graded_lessons()[-1].name[:2])


def build_problem(answer, **slips):
    asked = ["x", "y"] if isinstance(answer, list) else ["x"]
    question = ["Is 1 < 2?", [["<b>"], ["V^π"]]]
    return Problem(
        title="a test", question=question, asked=asked, answer=answer, steps=["Think."], slips=slips
    )


def test_each_lesson_has_problems_under_each_of_its_names():
    assert list(LESSONS) == [lesson.name for lesson in list_graded_lessons()]
    assert len({str(practice(name, seed=1)) for name in (5, "5", "05", "05_td", "td", "TD")}) == 1
    assert str(practice("monte_carlo", seed=1)) == str(practice(4, seed=1))


@pytest.mark.parametrize("topic", LESSONS)
def test_a_problem_is_new_each_time_and_says_how_to_get_it_again(topic):
    problems = [practice(topic) for _ in range(4)]
    assert len(set(map(str, problems))) > 1
    for problem in problems:
        call = str(problem).split("This problem again: p = ")[1].splitlines()[0]
        assert str(eval(call, {"rl": types.SimpleNamespace(practice=practice)})) == str(problem)


def test_the_default_kind_covers_all_kinds():
    assert len({practice(5, seed=seed).title for seed in range(20)}) == len(LESSONS["05_td"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lesson": 7}, f"lesson 7. Give a number from 1 to {LAST_NUMBER}, or one of '01_bandits'"),
        ({"lesson": "00_welcome"}, "no practice for lesson '00_welcome'"),
        ({"lesson": True}, "no practice for lesson True"),
        ({"lesson": 5, "kind": "td"}, "it has 'td0', 'sarsa', 'expected_sarsa', 'q_learning'"),
        ({"lesson": 5, "kind": ["sarsa"]}, "Lesson 5 has no problem of kind"),
        ({"lesson": 5, "seed": -1}, "seed is -1; it must be a whole number"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(arguments, message):
    with pytest.raises(ValueError, match=message):
        practice(**arguments)


def test_the_working_is_folded_in_a_notebook_and_absent_from_plain_text():
    problem = build_problem(37.5)
    shown, folded = problem._repr_html_().split("<details>")
    for solution_text in ("Think.", "37.5"):
        assert solution_text in folded
        assert solution_text in str(problem.solution)
        assert solution_text not in shown + str(problem)
    for escaped in ("1 &lt; 2", "<th>&lt;b&gt;</th>", "V<sup>π</sup>"):
        assert escaped in shown


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        (5.4375, [5.4, 5.44, 5.438, 5.437, "5.44"], [5, 5.5, 5.43, 5.46, -5.4]),
        (-12.25, [-12, -12.2, -12.3], [-10, -12.4, -13]),
        (0.025, [0.025, 0.03, 0.02], [0, 0.026, 0.25]),
        (0.0, [0, -0.0, 1e-12], [0.01, 1e300]),
    ],
)
def test_rounding_is_allowed_and_a_near_miss_is_not(answer, right, wrong, capsys):
    for value in right + wrong:
        build_problem(answer).check(value)
        assert capsys.readouterr().out[0] == ("✓" if value in right else "✗"), value


def test_a_wrong_answer_gets_its_causes_and_wrong_entries_but_not_the_answer(capsys):
    build_problem([1.0, 37.5], slipped=[1, 3], tripped=[1, 3], fell=[2, 3]).check([1, 3])
    assert capsys.readouterr().out.splitlines() == [
        "✗ That is not right.",
        "  Likely cause: you slipped",
        "  Or: you tripped",
        "  Look again at y; the rest is right.",
    ]


@pytest.mark.parametrize("value", [None, 1, "left", [1, 2, 3], [1, [2]], [..., ...], [1, 1e999]])
def test_what_is_not_an_answer_is_refused(value):
    with pytest.raises(ValueError, match=r"check needs a list of 2 numbers, \[x, y\]; it got"):
        build_problem([1.0, 2.0]).check(value)


def test_a_problem_is_unfair_if_a_slip_looks_like_rounding_or_the_answer_is_long():
    assert build_problem(12.25, slipped=14.0, harmless=12.25).is_fair()
    assert not build_problem(12.25, slipped=12.0).is_fair()
    assert not build_problem(1 / 3).is_fair()


@pytest.mark.parametrize("topic", LESSONS)
def test_each_printed_command_works_by_itself(topic, capsys):
    problem = practice(topic, seed=1)
    names = {"rl": types.SimpleNamespace(practice=practice)}
    check, solution = (line.partition(": ")[2] for line in str(problem).splitlines()[-2:])
    assert html.escape(check) in problem._repr_html_()
    numbers = iter(np.ravel(problem.answer).tolist())
    eval(re.sub(r"\.\.\.", lambda _: str(next(numbers)), check), names)
    assert capsys.readouterr().out.startswith("✓ Right.")
    assert str(eval(solution, names)) == str(problem.solution)
