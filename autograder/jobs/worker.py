"""The code of each grading process, which reuses its launcher and judge across jobs."""

import pickle
import threading
import traceback
from typing import Literal

from autograder.config import private_exercises
from autograder.config.assignment import Assignment
from autograder.gradebook.result import Result
from autograder.jobs import job
from autograder.jobs.job import JobResult
from autograder.sandbox.availability import get_unavailable_reason
from autograder.sandbox.launcher import Launcher, UnconfinedLauncher
from autograder.submissions.submission import Submission
from autograder.version import compute_code_fingerprint
from rlcourse.course.execution.session import InfrastructureError
from rlcourse.course.grading.judge import Judge
from rlcourse.course.notebook import names
from rlcourse.lessons.registry import EXERCISES

JobInput = Submission | Literal["solution", "blank"]


class _WorkerState(threading.local):
    def __init__(self) -> None:
        self.launchers: dict[bool, Launcher] = {}
        self.pickled_assignment = b""
        self.assignment: Assignment
        self.judge: Judge


_state = _WorkerState()


def start_launcher(sandbox: bool) -> None:
    """Start the launcher, confined if `sandbox`, so that it warms up while the assignment loads."""
    if sandbox in _state.launchers:
        return
    if sandbox and (reason := get_unavailable_reason()):
        raise InfrastructureError(reason)
    if sandbox:
        from autograder.sandbox.confined import ConfinedLauncher  # it imports only on Linux

    _state.launchers[sandbox] = ConfinedLauncher() if sandbox else UnconfinedLauncher()


def run_grading_job(pickled_assignment: bytes, job_input: JobInput, sandbox: bool) -> JobResult:
    """Grade `job_input` for `pickled_assignment` in this process, confined if `sandbox`.

    An exception becomes a result that is flagged as a grader error, never a zero.
    """
    if pickled_assignment != _state.pickled_assignment:
        _state.assignment = pickle.loads(pickled_assignment)
        private_by_name = private_exercises.load_exercises(_state.assignment.private_sources)
        _state.judge = Judge(EXERCISES | private_by_name, _state.assignment.secret)
        _state.pickled_assignment = pickled_assignment
    assignment, judge = _state.assignment, _state.judge
    names.trim_parse_caches()
    try:
        if assignment.code_fingerprint != compute_code_fingerprint():
            raise InfrastructureError("a grading process has another version of rlcourse")
        start_launcher(sandbox)
        launcher = _state.launchers[sandbox]
        if isinstance(job_input, Submission):
            return job.grade_submission(assignment, job_input, launcher, judge)
        return job.grade_solution(assignment, launcher, judge, blank=job_input == "blank")
    except Exception as error:
        is_expected = isinstance(error, InfrastructureError | OSError)
        return build_error_result(
            assignment, str(error) if is_expected else traceback.format_exc(limit=-2).strip()
        )


def build_error_result(assignment: Assignment, reason: str) -> JobResult:
    """Return the result for `assignment` after a grader error with the given `reason`."""
    return job.build_ungraded_result(
        assignment, Result(f"the grader failed: {reason}", is_grader_error=True)
    )
