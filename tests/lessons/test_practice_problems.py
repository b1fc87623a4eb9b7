"""Check the printed text of every kind of practice problem, over many seeds."""

import functools
import math
import re

import numpy as np
import pytest

from rlcourse.checks.practice.display import render_text
from rlcourse.course.practice import LESSONS, practice

KINDS = [(lesson, kind) for lesson, kinds in LESSONS.items() for kind in kinds]
every_kind = pytest.mark.parametrize(("topic", "kind"), KINDS)
KINDS_WITH_COUNTS = {"first_visit", "every_visit", "sample_average"}
EVAL_GLOBALS = {"exp": math.exp, "inf": math.inf, "argmax": lambda *q: q.index(max(q))}


@functools.cache
def draw_problems(topic, kind):
    return [practice(topic, kind, seed=seed) for seed in range(100)]


def evaluate(arithmetic):
    for written, code in {"−": "-", "×": "*", "∞": "inf"}.items():
        arithmetic = arithmetic.replace(written, code)
    return eval(arithmetic, dict(EVAL_GLOBALS))


def parse_equations(problem):
    """Each printed line of working, as its name and its other sides."""
    lines = str(problem.solution).splitlines()[:-1]
    return [re.split(" [=≈] ", line) for line in lines if not line.endswith(".")]


def parse_numbers(text):
    return {float(x) for x in re.findall(r"[0-9]+(?:\.[0-9]+)?", text)}


@every_kind
def test_the_printed_arithmetic_gives_the_answer(topic, kind):
    for problem in draw_problems(topic, kind):
        tolerance, results = 1e-9 if problem.exact else 2e-3, {}
        for name, *sides in parse_equations(problem):
            results[name] = evaluate(sides[0])
            assert results[name] == pytest.approx(evaluate(sides[-1]), abs=tolerance), problem.call
        stated = re.findall(r"[=≈] ([−\d.]+)", str(problem.solution).splitlines()[-1])
        for found in ([results[name] for name in problem.asked], list(map(evaluate, stated))):
            assert found == pytest.approx(np.ravel(problem.answer), abs=tolerance), problem.call


@every_kind
def test_the_working_uses_only_the_question_and_earlier_results(topic, kind):
    for problem in draw_problems(topic, kind):
        known = parse_numbers(render_text(problem.question))
        known |= {round(derived, 6) for x in known if x < 1 for derived in (1 - x, x**2, x**3)}
        known |= set(range(8 if kind in KINDS_WITH_COUNTS else 2))  # counts
        known |= {2, 4, 5} if kind in ("epsilon_greedy", "expected_sarsa") else set()
        for _, *sides in parse_equations(problem):
            assert len(sides) == 1 or parse_numbers(sides[0]) <= known, problem.call
            known |= parse_numbers(sides[-1])


@every_kind
def test_the_answer_passes_when_rounded_and_each_slip_is_named(topic, kind, capsys):
    for problem in draw_problems(topic, kind)[:12]:
        for style in (".2g", ".3g", ".2f", ".17g"):
            problem.check([float(format(x, style)) for x in np.ravel(problem.answer)])
            assert capsys.readouterr().out.startswith("✓"), problem.call
        for cause, slip in problem.slips.items():
            problem.check(slip)
            output = capsys.readouterr().out
            harmless = np.allclose(slip, problem.answer)
            assert output.startswith("✓") if harmless else cause in output, problem.call


@every_kind
def test_problems_vary_and_every_slip_matters_in_some(topic, kind):
    problems = draw_problems(topic, kind)
    assert len({render_text(problem.question) for problem in problems}) >= 90
    outcomes = [(c, np.allclose(x, p.answer)) for p in problems for c, x in p.slips.items()]
    ineffective_causes = {cause for cause, _ in outcomes} - {
        cause for cause, harmless in outcomes if not harmless
    }
    # Some kinds have no illegal actions, and no reward comes before time 0.
    assert [cause for cause in ineffective_causes if not re.search("illegal|r₁", cause)] == []


@pytest.mark.parametrize(
    ("topic", "kind", "cause_text"),
    [
        ("01_bandits", "epsilon_greedy", "only one of the tied"),
        ("02_mdps", "backup", "reaching the end"),
        ("02_mdps", "residual", "illegal"),
        ("03_dp", "in_place", "old V(A)"),
        ("03_dp", "improvement", "on a tie"),
        ("03_dp", "value_iteration", "illegal"),
        ("04_monte_carlo", "first_visit", "repeated"),
        ("04_monte_carlo", "every_visit", "repeated"),
        *(("05_td", kind, "terminal") for kind in LESSONS["05_td"]),
        *(("06_nstep_lambda", kind, "terminal") for kind in LESSONS["06_nstep_lambda"]),
        ("06_nstep_lambda", "replacing_trace", "other kind"),
    ],
)
def test_key_mistakes_change_the_answer_in_many_problems(topic, kind, cause_text):
    def has_mistake(p):
        return any(cause_text in c and not np.allclose(x, p.answer) for c, x in p.slips.items())

    assert np.mean([has_mistake(problem) for problem in draw_problems(topic, kind)]) >= 0.15


def test_an_improvement_keeps_the_current_action_on_a_tie():
    for problem in draw_problems("03_dp", "improvement"):
        Q = [
            evaluate(sides[0]) for name, *sides in parse_equations(problem) if name.startswith("Q")
        ]
        current = re.search(r"goes (\w+) in A and (\w+) in B", str(problem)).groups()
        for left, right, old, new in zip(Q[::2], Q[1::2], current, problem.answer, strict=True):
            assert new == (
                old == "right" if math.isclose(left, right, abs_tol=1e-9) else right > left
            )
