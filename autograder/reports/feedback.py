"""`rlgrade feedback`: a page for each student, and a zip of them that the LMS takes back."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from autograder.config.assignment import Assignment, Question, build_cell_key
from autograder.config.course import Course
from autograder.gradebook.final_grade import ClassGrades, FinalGrade
from autograder.gradebook.standings import Standing
from autograder.reports.html import render_page
from autograder.reports.question_context import QuestionContext, find_question_contexts
from autograder.reports.student_work import read_student_work
from autograder.submissions.submission import EXCHANGE_FILENAMES
from rlcourse.core.storage import write_atomically


@dataclass
class FeedbackItem:
    """One question on a student's page."""

    question: Question
    context: QuestionContext
    points: float | None
    answer: str
    diagnosis: str
    comment: str
    by_hand: bool


def write_feedback(
    course: Course, assignment: Assignment, finals: ClassGrades, upload: IO[bytes]
) -> tuple[int, list[Path]]:
    """Write a page for each of `finals` to feedback/ in `course`, and to the zip `upload`.

    Return the page count for `assignment`, and the paths that nbgrader's exchange cannot release.
    """
    contexts, count, unreleasable = find_question_contexts(assignment), 0, []
    exchange_students = {
        final.student
        for final in finals.grades
        for directory in [course.get_path("submitted", assignment.name, final.student)]
        if all((directory / name).is_file() for name in EXCHANGE_FILENAMES)
    }
    with zipfile.ZipFile(upload, "w", zipfile.ZIP_DEFLATED) as archive:
        for final in finals.grades:
            if not final.standing:
                continue
            content = _render_feedback(course, assignment, contexts, final)
            archive.writestr(_get_lms_filename(final.standing), content)
            # Named and accompanied as nbgrader's exchange expects.
            directory, submitted_directory = (
                course.get_path(s, assignment.name, final.student)
                for s in ("feedback", "submitted")
            )
            path = directory / f"{assignment.notebooks[0].name}.html"
            if exchange_students and final.student not in exchange_students:
                # `nbgrader release_feedback` crashes on a page that has no EXCHANGE files.
                path.unlink(missing_ok=True)
                unreleasable.append(path := directory / "unreleased" / path.name)
            write_atomically(path, content)
            for name in (
                name for name in EXCHANGE_FILENAMES if (submitted_directory / name).is_file()
            ):
                write_atomically(directory / name, (submitted_directory / name).read_bytes())
            count += 1
    return count, unreleasable


def _render_feedback(
    course: Course,
    assignment: Assignment,
    contexts: Mapping[str, QuestionContext],
    final: FinalGrade,
) -> bytes:
    standing = final.standing
    assert standing
    items, commented, work = [], set(), read_student_work(course, assignment, final.student)
    for question in assignment.questions:
        context, score = contexts[question.key], standing.result.scores.get(question.key)
        cell = build_cell_key(question.notebook, (context.answer or question.part).cell.grade_id)
        is_first_test = cell not in commented  # several tests may share one answer
        commented.add(cell)
        message = score.message if score and score.status not in ("passed", "written") else ""
        items.append(
            FeedbackItem(
                question,
                context,
                points=None if question.key in standing.outdated else standing.points[question.key],
                answer=work.answers.get(cell, "") * is_first_test,
                diagnosis=message.replace("For help: rl.hint", "For hints, run rl.hint"),
                comment=standing.comments.get(cell, "") * is_first_test,
                by_hand=question.key in standing.manually_marked,
            )
        )
    result, receipt = standing.result, standing.receipt
    # Canvas runs the words of a name together. Of several possible rows, none is safe to show.
    names = [
        receipt.name * (receipt.lms != "canvas"),
        final.people[0].name if len(final.people) == 1 else "",
    ]
    return render_page(
        "feedback.html",
        course,
        assignment=assignment,
        name=next(filter(None, names), final.student),
        final=final,
        items=items if final.score is not None else [],
        complete=final.is_complete,
        # Grader errors are for the instructor only.
        problem="it has not been graded yet" if result.is_grader_error else result.problem,
        other_comments=[text for cell, text in standing.comments.items() if cell not in commented],
        notes=[*result.instructor_warnings, *result.notes],
    )


def _get_lms_filename(standing: Standing) -> str:
    """An LMS finds the student by the numbers in the name, as in its download."""
    receipt = standing.receipt
    if receipt.lms == "canvas":
        return f"{receipt.label}feedback.html"
    if receipt.lms == "moodle":
        prefix = "_".join(filter(None, [receipt.name.replace("_", " "), receipt.lms_id]))
        return f"{prefix}_assignsubmission_file_feedback.html"
    if receipt.lms == "brightspace":
        return f"{receipt.label} - feedback.html"
    return f"{standing.student}.html"
