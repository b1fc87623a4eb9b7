"""Read each student's points from the gradebook, together with the stored result."""

import datetime as dt
import enum
from collections.abc import Iterator
from dataclasses import dataclass

from autograder.config import source
from autograder.config.assignment import Assignment
from autograder.config.course import Course
from autograder.gradebook import tables
from autograder.gradebook.database import Gradebook
from autograder.gradebook.result import NO_BASIS, Result
from autograder.gradebook.tables import find_row, read_cell_rows
from autograder.submissions.receipt import Receipt
from autograder.submissions.submission import Submission

STALE_REASON = "it has changed, or the assignment has, since it was graded; run rlgrade grade"
PENDING_REASON = "it is still waiting; run rlgrade grade"


class GradingState(enum.StrEnum):
    GRADED = "graded"
    UNMARKED = "needs marking"
    PARTLY_GRADED = "partly graded"
    NOT_GRADED = "not graded"


@dataclass
class Standing:
    """One submission's points and grading state, before any late penalty."""

    student: str
    receipt: Receipt
    result: Result
    points: dict[str, float | None]  # by question; None where there is no score yet
    manually_marked: set[str]  # the questions with a manual mark
    outdated: list[str]  # those of them whose answer has changed since
    comments: dict[str, str]  # the marker's
    timestamp: dt.datetime | None = None  # these three are nbgrader's, in UTC
    due: dt.datetime | None = None
    extension: dt.timedelta | None = None
    is_current: bool = False  # `result` is for the present submission and assignment

    @property
    def score(self) -> float | None:
        """The sum of the points so far, or None if there is no valid score."""
        decided = [points for points in self.points.values() if points is not None]
        is_incomplete = self.result.problem and (len(decided) < len(self.points) or self.outdated)
        return sum(decided) if decided and not is_incomplete else None

    @property
    def undecided(self) -> list[str]:
        """The tests that have neither an automatic score nor a manual mark."""
        unscored = (name for name, points in self.points.items() if points is None)
        return [
            n
            for n in unscored
            if n in self.result.scores and self.result.scores[n].status != "written"
        ]

    @property
    def state(self) -> GradingState:
        if self.result.problem and self.score is None:
            return GradingState.NOT_GRADED
        if self.undecided:
            return GradingState.PARTLY_GRADED
        is_unmarked = self.outdated or None in self.points.values()
        return GradingState.UNMARKED if is_unmarked else GradingState.GRADED

    @property
    def status(self) -> str:
        """The state and its reason, as text for the instructor."""
        match state := self.state:
            case GradingState.NOT_GRADED:
                return f"{state}: {self.result.problem}"
            case GradingState.PARTLY_GRADED:
                return f"{state}: {self.result.scores[self.undecided[0]].message}"
            case GradingState.UNMARKED if self.outdated:
                return f"{state}: the answer has changed since it was marked"
        return state.value


def read_standings(
    course: Course, assignment: Assignment, only_student: str | None = None
) -> Iterator[Standing]:
    """Yield the standing of each submission for `assignment`, sorted by student.

    `only_student` (default None) restricts this to one student. An outdated result gives no points.
    """
    assignment_fingerprint, questions = (
        source.compute_fingerprint(assignment),
        [q.key for q in assignment.questions],
    )
    with Gradebook(course) as gradebook:
        gradebook.declare(assignment)
        bases = gradebook.read_bases()
        for student in sorted({*bases, *course.list_students("submitted", assignment.name)}):
            if only_student not in (None, student):
                continue
            directory = course.get_path("submitted", assignment.name, student)
            submission = Submission.load(student, directory) if directory.exists() else None
            basis = bases.get(student, NO_BASIS)
            standing = Standing(
                student,
                submission.receipt if submission else Receipt(),
                Result(STALE_REASON if student in bases else PENDING_REASON),
                dict.fromkeys(questions),
                set(),
                [],
                {},
                submission.timestamp if submission else None,
            )
            is_unchanged = submission is None or submission.fingerprint == basis.submission
            if is_unchanged and basis.assignment == assignment_fingerprint:
                _load_marks(gradebook, standing)
            yield standing


def _load_marks(gradebook: Gradebook, standing: Standing) -> None:
    outline = gradebook.outline
    with gradebook.engine.begin() as db:
        row = tables.find_result_row(db, outline.assignment, standing.student)
        standing.due = outline.due
        standing.extension, standing.is_current = row.extension, True
        standing.result = Result.from_json(row.result)
        for notebook in outline.notebooks.values():
            submitted_notebook_id = find_row(
                db, tables.submitted_notebooks, notebook_id=notebook, assignment_id=row.id
            ).id
            for name, grade in read_cell_rows(
                db, tables.grades, submitted_notebook_id, outline.graded[notebook]
            ).items():
                points = grade.auto_score if grade.manual_score is None else grade.manual_score
                if points is not None:
                    standing.points[name] = points + (grade.extra_credit or 0)
                if grade.manual_score is not None:
                    standing.manually_marked.add(name)
                    standing.outdated += [name] * grade.needs_manual_grade
            comments = read_cell_rows(
                db, tables.comments, submitted_notebook_id, outline.commented[notebook]
            )
            for name, comment in comments.items():
                if comment.manual_comment:
                    standing.comments[name] = comment.manual_comment
