"""Call a learner's rule and the reference with the same inputs, each on its own tables."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.comparison import describe_mismatch, to_float_array
from rlcourse.checks.exercise import Exercise
from rlcourse.checks.probe import Outcome, probe_case, run_attempt
from rlcourse.checks.verdict import CheckFailed, judge_attempt
from rlcourse.core.arrays import Floats
from rlcourse.widgets.stepping import corridor

MAX_EPISODES = 60  # episodes in which to look for a difference

Tables = dict[str, Floats]


class TablePair(NamedTuple):
    actual: Tables
    expected: Tables  # the reference's


class Step(NamedTuple):
    description: str
    arguments: str
    s: int | None
    before: TablePair
    after: TablePair
    difference: str  # between the tables in `after`, or ""
    is_pull: bool  # a bandit step, which has no corridor states


def compare_with_reference(exercise: Exercise, rule: Callable[..., Any]) -> list[Step]:
    """Return the steps of the first episode in which `rule` differs from `exercise.reference`.

    If there is no difference in MAX_EPISODES episodes, return the steps of the last.
    """
    for seed in range(MAX_EPISODES):
        steps = list(_iterate_steps(exercise, rule, np.random.default_rng(seed)))
        if any(step.difference for step in steps):
            break
    return steps


def _iterate_steps(
    exercise: Exercise, rule: Callable[..., Any], rng: np.random.Generator
) -> Iterator[Step]:
    names = corridor.get_parameter_names(exercise)
    actual = expected = previous = corridor.create_initial_tables(names, rng)
    for call in corridor.generate_calls(names, rng):
        arguments = corridor.SETTINGS | call.arguments
        if "v_old" in names:
            arguments["v_old"] = float(previous["V"][call.s])
        inputs = {name: arguments[name] for name in names if name not in expected}
        case, reference_case = (_build_case(names, inputs, tables) for tables in (actual, expected))
        attempt_result = run_attempt(rule, None, [case])
        if "obstacle" in attempt_result:
            raise CheckFailed(judge_attempt(exercise, [case], attempt_result).message)
        before, previous = TablePair(actual, expected), expected
        expected, _ = _extract_tables(probe_case(exercise.reference, reference_case), expected)
        actual, error = _extract_tables(attempt_result["outcomes"][0], actual)
        differences = (
            describe_mismatch(name, expected[name].tolist(), actual[name].tolist())
            for name in actual
        )
        difference = error or next(filter(None, differences), "")
        after, call_text = TablePair(actual, expected), str(Case(**inputs))
        yield Step(call.description, call_text, call.s, before, after, difference, call.is_pull)
        if error:
            return


def _build_case(names: list[str], inputs: dict[str, Any], tables: Tables) -> Case:
    values = inputs | {
        name: table if table.ndim else float(table) for name, table in tables.items()
    }
    return Case(**{name: values[name] for name in names})


def _extract_tables(outcome: Outcome, before: Tables) -> tuple[Tables, str]:
    """Return the tables after a call, and an error message or ""."""
    if outcome["error"]:
        return before, f"it raises {outcome['error']}"
    after = {}
    for name, old in before.items():
        value = outcome["after"].get(name, outcome["result"])  # a single estimate is returned
        if value is None and not old.ndim:
            return before, f"it returns nothing; end it by returning the new {name}"
        if (table := to_float_array(value)) is None or table.shape != old.shape:
            requirement = f"keep its shape, {old.shape}" if old.ndim else "be a single number"
            return before, f"expected {name} to {requirement}, got {value!r:.80}"
        after[name] = table
    return after, ""
