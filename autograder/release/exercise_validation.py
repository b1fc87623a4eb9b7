"""Find and validate the private exercises that an assignment uses."""

import io
import pickle
from collections.abc import Iterator, Mapping
from typing import Any

from autograder.config.assignment import Assignment
from autograder.config.private_exercises import MODULE_PREFIX
from rlcourse.checks.exercise import DeclarationError, Exercise
from rlcourse.checks.probe import run_attempt
from rlcourse.checks.verdict import judge_attempt

SEEDS = range(5)


def list_used_exercises(assignment: Assignment, private: Mapping[str, Exercise]) -> list[Exercise]:
    """Return the `private` exercises that the tests of `assignment` check, sorted by name."""
    checked = {check.exercise for q in assignment.questions for check in q.part.checks}
    return [private[name] for name in sorted(checked & private.keys())]


def validate_exercise(exercise: Exercise) -> Iterator[str]:
    """Yield the errors in `exercise`. Each mistake must be caught and diagnosed for all SEEDS."""
    for seed in SEEDS:
        try:
            errors = list(_validate_with_seed(exercise, seed))
        except DeclarationError as error:
            errors = [str(error)]
        except Exception as error:
            errors = [f"its declaration raises {error!r}"]
        if errors:
            yield from (f"{exercise.name}: {message}" for message in errors)
            return


def _validate_with_seed(exercise: Exercise, seed: int) -> Iterator[str]:
    if not (cases := exercise.draw_cases(seed)):
        yield "it has no cases."
        return
    try:
        _DataOnlyPickler(io.BytesIO()).dump(cases)
    except (pickle.PicklingError, AttributeError) as error:
        yield f"its cases must hold only data, such as numbers and arrays ({error})."
        return
    result = judge_attempt(exercise, cases, run_attempt(exercise.reference, None, cases))
    if result.status != "passed":
        yield f"its own reference fails.\n{result.message}"
        return
    if judge_attempt(exercise, cases, run_attempt(lambda *_: None, None, cases)).status == "passed":
        yield "an answer that does nothing passes. Return a value, or set changes."
    for mistake in exercise.mistakes:
        result = judge_attempt(
            exercise, cases, run_attempt(exercise.as_answer(mistake), None, cases)
        )
        if result.status == "passed":
            yield f'no case catches an answer that "{mistake.cause}".'
        elif result.cause != mistake.cause:
            yield f'an answer that "{mistake.cause}" is not told so.\n{result.message}'


class _DataOnlyPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if str(getattr(value, "__module__", "")).startswith(MODULE_PREFIX):
            raise pickle.PicklingError(f"{value!r} is defined in the private file")
        return NotImplemented
