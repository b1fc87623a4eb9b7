"""Write results into nbgrader's gradebook: one transaction for each submission."""

import contextlib
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sql

from autograder.config.assignment import Assignment
from autograder.config.course import Course
from autograder.errors import CourseError
from autograder.gradebook import schema_sync, tables
from autograder.gradebook.result import Basis, Result, Score
from autograder.gradebook.tables import find_row, read_cell_rows, upsert_row
from autograder.submissions.submission import Submission

NO_SCORE = Score(None, "undecided")
MARKED_PREFIX = "/marked/"  # in Result.answers: the answer that a flagged mark was given for


class Gradebook:
    """A connection to a course's gradebook, for use as a context manager."""

    def __init__(self, course: Course) -> None:
        self._course_id = course.layout.course_id or "default_course"
        course.check_gradebook()
        self._url, path = sql.make_url(course.layout.db_url), course.gradebook_path
        if course.is_read_only and path:
            engine = sql.create_engine("sqlite://", creator=lambda: _copy_into_memory(path))
        else:
            engine = sql.create_engine(self._url)
        self.engine = engine
        if engine.name == "sqlite":
            # BEGIN IMMEDIATE takes the write lock, so formgrader cannot write in a transaction.
            sql.event.listen(engine, "connect", _configure_sqlite)
            sql.event.listen(engine, "begin", lambda db: db.exec_driver_sql("BEGIN IMMEDIATE"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.engine.dispose()
        if isinstance(error, sql.exc.DatabaseError):
            raise CourseError(
                f"The gradebook {self._url} cannot be used: {error.orig}. "
                "If it is from an older nbgrader, run: nbgrader db upgrade"
            ) from error

    def declare(self, assignment: Assignment) -> None:
        """Synchronize the gradebook with `assignment`, on which the other methods then act."""
        with self.engine.begin() as db:
            tables.create_tables(db)
            self.outline = schema_sync.sync_assignment(db, self._course_id, assignment)

    def read_bases(self) -> dict[str, Basis]:
        """Return the basis of each stored result, by student."""
        rows = (
            sql.select(tables.submissions.c.student_id, tables.results.c.basis)
            .join(tables.results, tables.results.c.submission_id == tables.submissions.c.id)
            .where(tables.submissions.c.assignment_id == self.outline.assignment)
        )
        with self.engine.begin() as db:
            return {student: Basis(*basis.split(" ")) for student, basis in db.execute(rows)}

    def update_details(self, submission: Submission) -> None:
        """Store the time of `submission`, which does not require a regrade."""
        with self.engine.begin() as db:
            self._upsert_submission(db, submission)

    def set_late_penalties(self, penalties: Mapping[str, Mapping[str, float]]) -> None:
        """Store `penalties`: the points to deduct, by student and then by notebook."""
        names = {notebook: name for name, notebook in self.outline.notebooks.items()}
        table = tables.submitted_notebooks
        query = (
            sql.select(table.c.id, table.c.notebook_id, tables.submissions.c.student_id)
            .join_from(table, tables.submissions)
            .where(tables.submissions.c.assignment_id == self.outline.assignment)
        )
        with self.engine.begin() as db:
            changes = [
                {"row": row, "late_submission_penalty": penalties[student].get(names[notebook])}
                for row, notebook, student in db.execute(query)
                if student in penalties
            ]
            tables.update_rows(db, table, changes)

    def record(self, submission: Submission, result: Result, basis: Basis) -> None:
        """Store the `result` of `submission` and its `basis`, keeping the manual marks."""
        with self.engine.begin() as db:
            row = self._upsert_submission(db, submission)
            earlier = find_row(db, tables.results, submission_id=row)
            previous_answers = Result.from_json(earlier.result).answers if earlier else {}
            if result.problem and not result.is_grader_error:
                # No answer was found, so manual marks refer to the whole submission.
                names = (name for cells in self.outline.graded.values() for name in cells)
                result.answers = dict.fromkeys(names, basis.submission[:16])
            result.answers = previous_answers | result.answers
            for notebook in self.outline.notebooks.values():
                identity = {"notebook_id": notebook, "assignment_id": row}
                submitted_notebook_id = upsert_row(db, tables.submitted_notebooks, identity)
                self._write_comments(db, row, submitted_notebook_id, notebook, result)
                if self._write_grades(
                    db, row, submitted_notebook_id, notebook, result, previous_answers
                ):
                    upsert_row(db, tables.submitted_notebooks, identity, flagged=True)
            if earlier:
                db.execute(sql.delete(tables.results).filter_by(submission_id=row))
            stored = result.to_json()
            db.execute(
                sql.insert(tables.results),
                {"submission_id": row, "basis": " ".join(basis), "result": stored},
            )

    def _upsert_submission(self, db: sql.Connection, submission: Submission) -> str:
        receipt = submission.receipt
        student_fields = {"lms_user_id": receipt.lms_id[:128], "last_name": receipt.name[:128]}
        if not find_row(db, tables.students, id=submission.student):
            upsert_row(
                db,
                tables.students,
                {"id": submission.student},
                **{k: v for k, v in student_fields.items() if v},
            )
        identity = {"assignment_id": self.outline.assignment, "student_id": submission.student}
        return upsert_row(db, tables.submissions, identity, timestamp=submission.timestamp)

    def _write_grades(
        self,
        db: sql.Connection,
        submission: str,
        submitted_notebook_id: str,
        notebook: str,
        result: Result,
        previous_answers: dict[str, str],
    ) -> bool:
        """Return whether a manual mark is now for an answer that has changed."""
        rows = _ensure_cell_rows(
            db, tables.grades, submission, submitted_notebook_id, self.outline.graded[notebook]
        )
        changes, outdated = [], False
        for name, row in rows.items():
            points = result.scores.get(name, NO_SCORE).points
            if row.manual_score is None:
                needs_marking = points is None
            else:
                previous, current = previous_answers.get(name), result.answers.get(name)
                marked = (
                    previous_answers.get(MARKED_PREFIX + name)
                    if row.needs_manual_grade
                    else previous
                )
                # A mark is final again once the answer that it was given for is back.
                needs_marking = marked != current or (marked is None and row.needs_manual_grade)
                outdated |= needs_marking and previous != current
                result.answers.pop(MARKED_PREFIX + name, None)
                if needs_marking and marked is not None:
                    result.answers[MARKED_PREFIX + name] = marked
            changes.append(
                {"row": row.id, "auto_score": points, "needs_manual_grade": needs_marking}
            )
        tables.update_rows(db, tables.grades, changes)
        return outdated

    def _write_comments(
        self,
        db: sql.Connection,
        submission: str,
        submitted_notebook_id: str,
        notebook: str,
        result: Result,
    ) -> None:
        rows = _ensure_cell_rows(
            db, tables.comments, submission, submitted_notebook_id, self.outline.commented[notebook]
        )
        changes = [{"row": r.id, "auto_comment": result.comments.get(n)} for n, r in rows.items()]
        tables.update_rows(db, tables.comments, changes)


def _ensure_cell_rows(
    db: sql.Connection,
    table: Any,
    submission: str,
    submitted_notebook_id: str,
    cells: dict[str, str],
) -> dict[str, Any]:
    """Return the rows of `table` for `cells`, inserting missing ones with any archived marks."""
    rows = read_cell_rows(db, table, submitted_notebook_id, cells)
    if missing := {name: cell for name, cell in cells.items() if name not in rows}:
        archive_query = sql.select(tables.archived_marks.c.cell, tables.archived_marks.c.entered)
        entered = dict(
            db.execute(archive_query.filter_by(submission_id=submission, kind=table.name)).all()
        )
        blank = dict.fromkeys(tables.MANUAL_COLUMNS[table]) | {"notebook_id": submitted_notebook_id}
        blank |= {"needs_manual_grade": False} if table is tables.grades else {}
        new = [blank | entered.get(name, {}) | {"cell_id": cell} for name, cell in missing.items()]
        db.execute(sql.insert(table), new)
        if restored := entered.keys() & missing.keys():
            deletion = sql.delete(tables.archived_marks).filter_by(
                submission_id=submission, kind=table.name
            )
            db.execute(deletion.where(tables.archived_marks.c.cell.in_(restored)))
        rows = read_cell_rows(db, table, submitted_notebook_id, cells)
    return rows


def _copy_into_memory(path: Path) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:")
    if path.exists():
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as original:
            original.backup(copy)
    return copy


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # disables the implicit BEGIN
    connection.execute("PRAGMA busy_timeout = 60000")
    connection.execute("PRAGMA cache_size = -256")  # kB; each student's rows are visited once
