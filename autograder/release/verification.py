"""`rlgrade verify`: check that an assignment is ready for release."""

from collections.abc import Iterator

from autograder.config import private_exercises
from autograder.config.assignment import Assignment
from autograder.jobs.batch import require_exercises
from autograder.jobs.pool import Pool
from autograder.release.exercise_validation import list_used_exercises, validate_exercise
from autograder.release.leaks import find_leaks


def verify_assignment(assignment: Assignment, pool: Pool) -> Iterator[str]:
    """Yield each error in `assignment`. `pool` grades its solution and a blank."""
    require_exercises(assignment)
    private = private_exercises.load_exercises(assignment.private_sources)
    yield from find_leaks(assignment, private)
    for exercise in list_used_exercises(assignment, private):
        yield from validate_exercise(exercise)
    yield from _verify_scores(assignment, pool)


def _verify_scores(assignment: Assignment, pool: Pool) -> Iterator[str]:
    outcomes = pool.grade(assignment, ["solution", "blank"])
    results = {edition: job_result.result for edition, job_result in outcomes}
    if problem := results["solution"].problem or results["blank"].problem:
        yield f"It could not be graded: {problem}"
        return
    tests = [question for question in assignment.questions if question.part.cell.role == "test"]
    for question in tests:
        solution, blank = (
            results[edition].scores[question.key] for edition in ("solution", "blank")
        )
        if solution.points != question.points or solution.status != "passed":
            yield f"The solution does not get full marks for {question.title}.\n{solution.evidence}"
        if blank.points:
            yield f"A blank notebook gets {blank.points:g} for {question.title}."
