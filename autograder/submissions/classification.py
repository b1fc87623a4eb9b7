"""Determine which assignment a student's files belong to, without running them."""

from collections.abc import Mapping

from autograder.config.assignment import Assignment
from autograder.errors import SubmissionRefusedError
from autograder.submissions.archives import unpack_nested_zips
from autograder.submissions.notebook_selection import select_notebooks
from autograder.submissions.receipt import Content


def classify_files(assignment: Assignment, files: Mapping[str, bytes]) -> Content:
    """Return whether `files` hold a notebook of `assignment`, of another one, or none."""
    try:
        choice = select_notebooks(assignment, unpack_nested_zips(files, keep=assignment.files), ())
    except SubmissionRefusedError:
        return Content.UNREADABLE
    if choice.notebooks:
        return Content.THIS_ASSIGNMENT
    is_foreign = choice.unusable and not choice.damaged
    return Content.OTHER_ASSIGNMENT if is_foreign else Content.UNREADABLE
