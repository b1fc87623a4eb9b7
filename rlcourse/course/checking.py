"""The functions that students call on their answers."""

import difflib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlcourse.checks.exercise import Exercise
from rlcourse.checks.hints import Hints
from rlcourse.checks.recorded import RecordedExercise, deserialize_exercise
from rlcourse.checks.verdict import CheckFailed, Status, Verdict, judge_answer
from rlcourse.core.messages import get_function_name, print_flushed
from rlcourse.course import solutions
from rlcourse.course.catalog import list_lessons
from rlcourse.course.notebook.cells import Role, as_cell
from rlcourse.course.workspace import handout, progress
from rlcourse.lessons.registry import EXERCISES


class UnknownExerciseError(CheckFailed, LookupError):
    """Neither the library nor a handout in the working directory has an exercise of that name."""


def check(answer: Callable[..., Any], name: str | None = None, *, seed: int = 0) -> None:
    """Print a tick if `answer` is correct, and otherwise raise CheckFailed with a diagnosis.

    `name` is the exercise's (default: the function's name). `seed` (default 0) selects the cases.
    """
    exercise, result = _judge_named_answer(answer, name, seed)
    if result.status != Status.UNWRITTEN:
        progress.record_progress(Path(), {exercise.name: result.status == Status.PASSED})
    if result.status != Status.PASSED:
        error = CheckFailed(result.message)
        if result.has_mismatch and is_update_rule(exercise):
            error.add_note(
                f"  To watch it go wrong, step by step: rl.step_through({exercise.name})"
            )
        raise error
    print_flushed(result.message)


def raise_unless_passed(*answers: Callable[..., Any]) -> None:
    """Raise CheckFailed for the first of `answers` that fails its check. Record no progress."""
    references = [exercise.reference for exercise in EXERCISES.values()]  # of omitted exercises
    for answer in answers:
        if (
            answer not in references
            and (result := _judge_named_answer(answer, None, 0)[1]).status != Status.PASSED
        ):
            raise CheckFailed(result.message)


def find_check_result(answer: Callable[..., Any]) -> bool | None:
    """Return whether `answer` passes its check, or None if no lesson's exercise has its name."""
    if get_function_name(answer) not in EXERCISES:
        return None
    try:
        raise_unless_passed(answer)
    except CheckFailed:
        return False
    return True


def is_update_rule(exercise: Exercise) -> bool:
    """Return whether `exercise` is a lesson's update rule, which `rl.step_through` can show."""
    return exercise.is_update_rule and exercise.name in EXERCISES


def _judge_named_answer(
    answer: Callable[..., Any], name: str | None, seed: int
) -> tuple[Exercise, Verdict]:
    if not callable(answer):
        raise CheckFailed(
            f"✗ rl.check needs the function itself, with no quotes or call; it got {answer!r:.80}."
        )
    exercise = find_exercise(name or get_function_name(answer))
    if not (cases := exercise.draw_cases(seed)):
        raise CheckFailed(f"○ {exercise.name} is checked only when it is graded.")
    is_private = isinstance(exercise, RecordedExercise)  # its reference is only a signature
    return exercise, judge_answer(exercise, answer, cases, allow_reference=is_private)


def hint(exercise: Callable[..., Any] | str) -> Hints:
    """Return the hints for `exercise`, which is a function or its name."""
    declaration = find_exercise(solutions.resolve_exercise_name(exercise, "hint"))
    return Hints(
        declaration.name,
        declaration.hints,
        declaration.name in EXERCISES and solutions.can_show_solutions(),
    )


def find_exercise(name: str) -> Exercise:
    """Return the exercise `name` from the lessons or the handout, or raise CheckFailed."""
    if name not in EXERCISES:
        if (local_handout := handout.read_handout(Path.cwd())) and name in local_handout.exercises:
            return deserialize_exercise(name, local_handout.exercises[name])
        if name in _list_written_questions(local_handout):
            solution_hint = f' For its model answer, run rl.solution("{name}").'
            has_solution = solutions.can_show_solutions() and name in _list_written_questions(None)
            raise CheckFailed(
                f"{name} is a written question, so it has no hints and no check."
                + solution_hint * has_solution
            )
        similar_names = difflib.get_close_matches(name, EXERCISES, n=1)
        suggestion = (
            f"Did you mean {similar_names[0]}?"
            if similar_names
            else "Keep the name that the lesson gives."
        )
        suggestion += f" An instructor's own exercise needs {handout.FILENAME} beside the notebook."
        raise UnknownExerciseError(f"✗ No exercise is called {name}. {suggestion}")
    return EXERCISES[name]


def _list_written_questions(local_handout: handout.Handout | None) -> set[str]:
    """Return the grade ids of the written questions in the lessons and `local_handout`."""
    cells = [cell for lesson in list_lessons() for cell in lesson.cells]
    for notebook in local_handout.notebooks.values() if local_handout else ():
        cells += map(as_cell, notebook["cells"])
    return {cell.grade_id for cell in cells if cell.role == Role.MANUAL_ANSWER}
