"""Grade one submission into a result and the notebooks for formgrader."""

import dataclasses
import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from autograder.config.assignment import Assignment, Notebook, build_cell_key
from autograder.errors import SubmissionRefusedError
from autograder.gradebook.result import Result, Score
from autograder.jobs.autograded_notebook import build_autograded_notebook
from autograder.sandbox.launcher import Launcher, SandboxConfig
from autograder.sandbox.scratch import Scratch
from autograder.submissions.archives import unpack_nested_zips
from autograder.submissions.notebook_selection import (
    NotebookSelection,
    describe_missing_notebook,
    get_supporting_files,
    select_notebooks,
)
from autograder.submissions.submission import TIMESTAMP_FILENAME, Submission
from rlcourse.course.execution.process import Process
from rlcourse.course.grading.judge import Judge
from rlcourse.course.grading.review import NotebookResult, grade_notebook
from rlcourse.course.notebook.entry import Entry
from rlcourse.course.notebook.repair import RepairedNotebook, repair_notebook

NO_RESPONSE = "No response."  # nbgrader's comment for a blank answer
IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|gif)$", re.I)


@dataclass
class JobResult:
    result: Result
    files: dict[str, bytes]  # for autograded/


def grade_submission(
    assignment: Assignment, submission: Submission, launcher: Launcher, judge: Judge
) -> JobResult:
    """Return the result of `submission` for `assignment`: `launcher` runs it, `judge` scores it."""
    try:
        if submission.receipt.refused:
            raise SubmissionRefusedError(submission.receipt.refused)
        work = {name: data for name, data in submission.files.items() if name != TIMESTAMP_FILENAME}
        files = unpack_nested_zips(work, keep=assignment.files)
        choice = select_notebooks(assignment, files, submission.receipt.order)
        if not choice.notebooks:
            raise SubmissionRefusedError(describe_missing_notebook(choice, files))
    except SubmissionRefusedError as reason:
        return build_ungraded_result(assignment, Result(problem=str(reason)))
    for name, path in choice.paths.items():
        if path not in (f"{name}.ipynb", f"{submission.student}.ipynb"):
            choice.notebooks[name].notes.insert(0, f"{path} was taken as {name}.ipynb.")
    student_files = get_supporting_files(choice, files)
    instructor_files = {
        n: c
        for n, c in assignment.files.items()
        if n not in assignment.student_filenames or n not in student_files
    }
    return _grade_notebooks(assignment, choice, student_files | instructor_files, launcher, judge)


def grade_solution(
    assignment: Assignment, launcher: Launcher, judge: Judge, blank: bool = False
) -> JobResult:
    """Grade the model answers of `assignment` with `launcher` and `judge`, and return the result.

    With `blank` (default False), grade the released notebooks instead.
    """
    choice = NotebookSelection()
    for notebook in assignment.notebooks:
        cells = [
            dataclasses.replace(part.cell, source=part.solved)
            if part.is_answer_cell and not blank
            else part.cell
            for part in notebook.template.parts
        ]
        choice.notebooks[notebook.name] = repair_notebook(notebook.template, cells)
    return _grade_notebooks(assignment, choice, assignment.files, launcher, judge)


def build_ungraded_result(assignment: Assignment, result: Result) -> JobResult:
    """Return `result` with placeholder notebooks of `assignment`, to allow manual marks."""
    message = f"Not graded: {result.problem}."
    return JobResult(
        result,
        {f"{n.name}.ipynb": _build_placeholder_notebook(n, message) for n in assignment.notebooks},
    )


def _grade_notebooks(
    assignment: Assignment,
    choice: NotebookSelection,
    files: Mapping[str, bytes],
    launcher: Launcher,
    judge: Judge,
) -> JobResult:
    result = Result(instructor_warnings=choice.instructor_warnings)
    graded = JobResult(
        result, {name: data for name, data in files.items() if IMAGE_SUFFIX.search(name)}
    )
    result.instructor_warnings += [
        f"{path} was not graded: {reason_text}." for path, reason_text in choice.damaged.items()
    ]
    with launcher.create_scratch(files, assignment.sandbox_config.layout) as scratch:
        for notebook in assignment.notebooks:
            filename = f"{notebook.name}.ipynb"
            if not (repaired := choice.notebooks.get(notebook.name)):
                message = _score_missing_notebook(
                    notebook,
                    result,
                    describe_missing_notebook(choice, {}) if choice.unusable else "",
                )
                graded.files[filename] = _build_placeholder_notebook(notebook, message)
                continue
            if notebook is not assignment.notebooks[0]:
                scratch.save_snapshot(assignment.sandbox_config.max_limits)
            code = "\n".join(entry.code for entry in repaired.entries)
            launch = _build_launch_function(
                launcher, scratch, assignment.sandbox_config.with_preloads(code)
            )
            notebook_review = grade_notebook(
                notebook.template, repaired, launch, judge, assignment.allowance
            )
            _record_scores(notebook, repaired, notebook_review, result)
            prefix = f"{filename}: " if len(assignment.notebooks) > 1 else ""
            result.notes += [prefix + note for note in notebook_review.notes]
            result.instructor_warnings += [
                prefix + doubt for doubt in notebook_review.instructor_warnings
            ]
            graded.files[filename] = build_autograded_notebook(notebook, repaired, notebook_review)
    return graded


def _build_launch_function(
    launcher: Launcher, scratch: Scratch, sandbox_config: SandboxConfig
) -> Callable[[], Process]:
    """Return a function that starts a worker. A restart discards the crashed worker's files."""
    launched = False

    def launch() -> Process:
        nonlocal launched
        if launched:
            scratch.reset()
        launched = True
        return launcher.launch(scratch, sandbox_config)

    return launch


def _record_scores(
    notebook: Notebook, repaired: RepairedNotebook, notebook_review: NotebookResult, result: Result
) -> None:
    entries = {entry.part: entry for entry in repaired.entries if entry.part}
    student_entries = [entry for entry in repaired.entries if entry.is_from_student]
    for part, entry in entries.items():
        name, role = build_cell_key(notebook.name, part.cell.grade_id), part.cell.role
        if role == "test":
            mark, answer = (
                notebook_review.marks[part.cell.grade_id],
                notebook.template.answers.get(part),
            )
            result.answers[name] = _hash_answer(
                [entries[answer]] if answer else student_entries, mark.score
            )
            result.scores[name] = Score(
                *(mark.score, mark.status, mark.message, mark.evidence, mark.cause),
                stopped=mark.stopped,
                restriction_summary=mark.restriction_summary,
            )
            if answer and mark.status not in ("passed", "unwritten"):
                answer_key = build_cell_key(notebook.name, answer.cell.grade_id)
                previous_comment = result.comments.get(answer_key)
                result.comments[answer_key] = "\n".join(
                    filter(None, [previous_comment, mark.message])
                )
        elif (
            role == "marked"
            and entry.blank
            and not (repaired.has_unmatched_text and not entry.is_code)
        ):
            result.scores[name] = Score(0.0, "unwritten", NO_RESPONSE)
            result.answers[name] = ""
        elif role in ("marked", "task"):
            # A task has no cell of its own to answer in.
            work = (
                [entry]
                if role == "marked" and entry.source != part.cell.source
                else student_entries
            )
            result.scores[name] = Score(None, "written")
            result.answers[name] = _hash_answer(work)
            if entry.blank:
                notebook_review.notes.append(
                    f"{part.cell.grade_id} is blank; is its answer in another cell?"
                )
                continue
        if entry.blank:
            result.comments.setdefault(name, NO_RESPONSE)


def _score_missing_notebook(notebook: Notebook, result: Result, unreadable: str) -> str:
    """Score an absent notebook 0, as nbgrader does, or withhold the score if it is `unreadable`."""
    message = (
        f"{notebook.name}.ipynb was not {f'found: {unreadable}' if unreadable else 'handed in'}."
    )
    result.instructor_warnings.append(message)
    for part in notebook.template.parts:
        if part.cell.role in ("test", "marked", "task"):
            score = (
                Score(None, "undecided", message)
                if unreadable
                else Score(0.0, "unwritten", message)
            )
            result.scores[build_cell_key(notebook.name, part.cell.grade_id)] = score
            result.answers[build_cell_key(notebook.name, part.cell.grade_id)] = ""
    return message


def _build_placeholder_notebook(notebook: Notebook, message: str) -> bytes:
    parts = notebook.template.parts
    entries = [Entry(part.full, part.cell.is_code, part, is_from_student=False) for part in parts]
    return build_autograded_notebook(
        notebook, RepairedNotebook(entries, [], False), NotebookResult([message])
    )


def _hash_answer(entries: list[Entry], score: float | None = None) -> str:
    work = [(entry.source.split(), entry.attachments) for entry in entries]
    return hashlib.sha256(ascii((work, score)).encode()).hexdigest()[:16]
