"""The entry point of `run_autograder`: grade submission/ into results/results.json.

After a grader error it writes no results, so Gradescope shows an error instead of a 0.
"""

import dataclasses
import json
import pickle
import sys
from pathlib import Path
from typing import Any

from autograder.config.assignment import Assignment
from autograder.gradebook.result import Result
from autograder.gradescope import ASSIGNMENT_FILENAME
from autograder.jobs import worker
from autograder.submissions.submission import Submission
from rlcourse.core.storage import write_atomically


def main(root: Path, sandbox: bool) -> None:
    """Grade the submission under `root`, with student code confined if `sandbox`."""
    assignment = pickle.loads((root / "source" / ASSIGNMENT_FILENAME).read_bytes())
    sandbox_config = dataclasses.replace(assignment.sandbox_config, denied_paths=[str(root)])
    pickled_assignment = pickle.dumps(
        dataclasses.replace(assignment, sandbox_config=sandbox_config)
    )
    submission = Submission.load("submission", root / "submission")
    result = worker.run_grading_job(pickled_assignment, submission, sandbox).result
    failed_keys = {
        name for name, score in result.scores.items() if score.status in ("failed", "undecided")
    }
    if result.is_grader_error:
        sys.exit(f"Not graded: {result.problem}")
    for name, score in result.scores.items():  # only the instructor sees standard output
        if score.stopped or score.restriction_summary:
            print(f"{name}:\n{score.evidence}")
    if failed_keys:
        solution_result = worker.run_grading_job(pickled_assignment, "solution", sandbox).result
        for name in failed_keys:
            if solution_result.problem or solution_result.scores[name].status in (
                "failed",
                "undecided",
            ):
                reason = solution_result.problem or solution_result.scores[name].evidence
                sys.exit(f"Not graded: the model answer fails {name} here too. {reason}")
    write_atomically(
        root / "results" / "results.json", json.dumps(format_results(assignment, result)).encode()
    )


def format_results(assignment: Assignment, result: Result) -> dict[str, Any]:
    """Return `result` for `assignment` in Gradescope's format, with all output as plain text."""
    error_lines = (
        [f"Not graded: {result.problem}. Please hand it in again."] if result.problem else []
    )
    tests = [
        {
            "name": question.title,
            **({} if score.points is None else {"score": score.points}),
            "max_score": question.points,
            "status": "passed" if score.status == "passed" else "failed",
            "output": score.message,
            "output_format": "text",
        }
        for question in assignment.questions
        if question.part.cell.role == "test" and (score := result.scores.get(question.key))
    ]
    return {
        "score": sum(test.get("score", 0) for test in tests),
        "output": "\n".join([*error_lines, *result.instructor_warnings, *result.notes]),
        "output_format": "text",
        "stdout_visibility": "hidden",
        "tests": tests,
    }


if __name__ == "__main__":
    main(Path(sys.argv[1]), sandbox=sys.argv[2] == "sandbox")
