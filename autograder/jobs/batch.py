"""Grade the changed submissions in submitted/, and record each result on arrival."""

import dataclasses
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from autograder.config import private_exercises, source
from autograder.config.assignment import Assignment
from autograder.config.course import Course
from autograder.errors import CourseError
from autograder.gradebook.database import Gradebook
from autograder.gradebook.result import Basis, Result, Score
from autograder.jobs.job import JobResult
from autograder.jobs.pool import Pool
from autograder.jobs.worker import JobInput
from autograder.submissions.submission import EXCHANGE_FILENAMES, Submission
from rlcourse.core.storage import write_atomically
from rlcourse.lessons.registry import EXERCISES

BASIS_FILENAME = ".rlgrade-basis"  # in autograded/: fingerprints of the inputs


def grade_submissions(
    course: Course, assignment: Assignment, pool: Pool, force: bool = False
) -> int:
    """Grade the changed submissions for `assignment` of `course` in `pool`; return their count.

    With `force` (default False), grade the unchanged ones too.
    """
    require_exercises(assignment)
    fingerprints = source.compute_fingerprint(assignment), assignment.code_fingerprint

    def read_submission(student: str) -> Submission:
        return Submission.load(student, course.get_path("submitted", assignment.name, student))

    def is_current(submission: Submission, recorded: Basis) -> bool:
        basis = Basis(submission.fingerprint, *fingerprints)
        directory = course.get_path("autograded", assignment.name, submission.student)
        return recorded == basis and _is_output_current(directory, assignment, basis)

    with Gradebook(course) as gradebook:
        gradebook.declare(assignment)
        recorded, pending_students = {} if force else gradebook.read_bases(), []
        for student in course.list_students("submitted", assignment.name):
            if student in recorded and is_current(
                submission := read_submission(student), recorded[student]
            ):
                gradebook.update_details(submission)
            else:
                pending_students.append(student)
        if not pending_students:
            return 0
        outcomes = _grade_with_solution(assignment, pool, map(read_submission, pending_students))
        for submission, job_result in tqdm(
            outcomes, "Grading", len(pending_students), unit="", leave=False, mininterval=0.2
        ):
            basis = Basis(submission.fingerprint, *fingerprints)
            exchange_files = {
                name: data for name, data in submission.files.items() if name in EXCHANGE_FILENAMES
            }
            _write_output(
                course.get_path("autograded", assignment.name, submission.student),
                job_result.files | exchange_files,
                basis,
            )
            recorded_basis = (
                basis._replace(checks="") if job_result.result.is_grader_error else basis
            )
            gradebook.record(submission, job_result.result, recorded_basis)
    return len(pending_students)


def require_exercises(assignment: Assignment) -> None:
    """Raise CourseError if a test in `assignment` checks an unknown exercise."""
    known = EXERCISES | private_exercises.load_exercises(assignment.private_sources)
    for question in assignment.questions:
        for check in question.part.checks:
            if check.exercise not in known:
                raise CourseError(
                    f"The test {question.key} checks {check.exercise}: no such exercise."
                )


def _grade_with_solution(
    assignment: Assignment, pool: Pool, submissions: Iterator[Submission]
) -> Iterator[tuple[Submission, JobResult]]:
    """Grade the model answers first, and withhold failing scores on any test that they fail."""
    first_jobs: list[JobInput] = ["solution", *itertools.islice(submissions, pool.jobs - 1)]
    first_outcomes = list(pool.grade(assignment, first_jobs))
    (solution_failures,) = (
        _find_solution_failures(job_result.result)
        for job_input, job_result in first_outcomes
        if job_input == "solution"
    )
    for job_input, job_result in itertools.chain(
        first_outcomes, pool.grade(assignment, submissions)
    ):
        if isinstance(job_input, Submission):
            _withhold_scores(job_result.result, solution_failures)
            yield job_input, job_result


def _find_solution_failures(solution_result: Result) -> dict[str, Score]:
    if solution_result.problem:
        raise CourseError(f"Nothing was graded. On the model answers, {solution_result.problem}")
    solution_failures = {
        k: s for k, s in solution_result.scores.items() if s.status in ("failed", "undecided")
    }
    for name, score in solution_failures.items():
        tqdm.write(
            f"The model answer fails {name}, so whoever fails it gets no score there, and not 0.\n"
            f"{score.evidence}"
        )
    return solution_failures


def _withhold_scores(result: Result, solution_failures: dict[str, Score]) -> None:
    for name, score in result.scores.items():
        if name in solution_failures and score.status in ("failed", "unwritten", "partly"):
            message = "The model answer fails this test too, so it is left to the instructor."
            result.scores[name] = dataclasses.replace(
                score, points=None, status="undecided", message=message, cause=""
            )
            result.is_grader_error = True


def _is_output_current(directory: Path, assignment: Assignment, basis: Basis) -> bool:
    paths = [
        directory / BASIS_FILENAME,
        *(directory / f"{n.name}.ipynb" for n in assignment.notebooks),
    ]
    return all(map(Path.is_file, paths)) and paths[0].read_text() == " ".join(basis)


def _write_output(directory: Path, files: dict[str, bytes], basis: Basis) -> None:
    (directory / BASIS_FILENAME).unlink(missing_ok=True)
    shutil.rmtree(directory, ignore_errors=True)
    for name, content in (files | {BASIS_FILENAME: " ".join(basis).encode()}).items():
        write_atomically(directory / name, content)
