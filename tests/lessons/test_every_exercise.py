"""For every exercise, correct answers pass, known mistakes are diagnosed, and mutants fail."""

import os

import pytest
from answers import EQUIVALENT, RIGHT, WRONG
from mutation import generate_mutants

import rlcourse as rl
from rlcourse.checks import probe
from rlcourse.checks.verdict import judge_attempt
from rlcourse.lessons.registry import EXERCISES

# See docs/developing.md.
SEED_COUNT = int(os.environ.get("RLCOURSE_TEST_SEEDS", 3))
each_seed = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, SEED_COUNT))]
)

pytestmark = pytest.mark.parametrize("name", EXERCISES)


def judge_answer(name, answer, seed=0, *, may_call_reference=False):
    exercise = EXERCISES[name]
    cases = exercise.draw_cases(seed)
    reference = None if may_call_reference else exercise.reference
    return judge_attempt(exercise, cases, probe.run_attempt(answer, reference, cases))


@each_seed
def test_right_answers_pass(name, seed):
    assert len(RIGHT[name]) >= 3
    for answer in RIGHT[name]:
        result = judge_answer(name, answer, seed)
        assert result.status == "passed", (answer, result.message)


@each_seed
def test_each_known_mistake_gets_its_own_diagnosis(name, seed):
    exercise = EXERCISES[name]
    wrong_answers = {m.cause: exercise.as_answer(m) for m in exercise.mistakes} | WRONG.get(
        name, {}
    )
    assert len({m.cause for m in exercise.mistakes}) == len(exercise.mistakes) >= 2
    for cause, answer in wrong_answers.items():
        result = judge_answer(name, answer, seed, may_call_reference=True)
        assert (result.status, result.cause) == ("failed", cause), result.message


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_every_mutant_fails_unless_it_is_equivalent(name, monkeypatch):
    monkeypatch.setattr(probe, "TIMEOUT_SECONDS", 0.5)  # some mutants never stop
    generated_mutants = list(generate_mutants(EXERCISES[name].reference))
    survivors = {
        line for line, mutant in generated_mutants if judge_answer(name, mutant).status == "passed"
    }
    assert generated_mutants
    assert survivors == set(EQUIVALENT.get(name, {}))


def test_calling_the_reference_is_rejected(name):
    reference = EXERCISES[name].reference
    for answer in (reference, lambda *arguments: reference(*arguments)):
        assert "library's own" in judge_answer(name, answer).message


def test_doing_nothing_fails(name):
    assert judge_answer(name, lambda *arguments: None).status == "failed"


def test_there_are_three_hints(name):
    assert rl.hint(name)._repr_html_().count("<details><summary>Hint") == 3
