"""Synchronize the gradebook's notebooks and cells with an assignment, even after collection."""

import datetime as dt
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sql

from autograder.config.assignment import Assignment, Notebook, build_cell_key
from autograder.gradebook import tables
from autograder.gradebook.result import NO_BASIS
from autograder.gradebook.tables import upsert_row
from rlcourse.course.notebook.template import Part

CELL_KINDS_BY_ROLE = {
    "answer": ["SolutionCell"],
    "marked": ["GradeCell", "SolutionCell"],
    "task": ["TaskCell"],
    "test": ["GradeCell"],
}


@dataclass
class AssignmentIds:
    """The primary keys of an assignment's rows, and its due date."""

    assignment: str
    due: dt.datetime | None  # formgrader's due date, in UTC
    notebooks: dict[str, str] = field(default_factory=dict)  # by name
    # For each notebook's id: the cells that take a grade, and those that take a comment.
    graded: dict[str, dict[str, str]] = field(default_factory=dict)
    commented: dict[str, dict[str, str]] = field(default_factory=dict)


def sync_assignment(db: sql.Connection, course_id: str, assignment: Assignment) -> AssignmentIds:
    """Insert, update and delete rows in `db` to match `assignment`, and return their IDs.

    A new assignment is added to the course `course_id`.
    """
    id_query = sql.select(tables.assignments.c.id).where(
        tables.assignments.c.name == assignment.name
    )
    if (assignment_id := db.scalar(id_query)) is None:
        upsert_row(db, tables.courses, {"id": course_id})
        assignment_id = upsert_row(
            db, tables.assignments, {"name": assignment.name}, course_id=course_id
        )
    ids = AssignmentIds(
        assignment_id, tables.find_row(db, tables.assignments, id=assignment_id).duedate
    )
    for notebook in assignment.notebooks:
        _sync_notebook(db, ids, notebook)
    in_assignment = tables.notebooks.c.assignment_id == ids.assignment
    for row in db.execute(sql.select(tables.notebooks).where(in_assignment)).all():
        if row.name not in ids.notebooks:
            _remove_cells(db, row.id, row.name, keep=set())
            _invalidate_results(db, ids)
            db.execute(
                sql.delete(tables.source_cells).where(tables.source_cells.c.notebook_id == row.id)
            )
            submitted = tables.submitted_notebooks
            db.execute(sql.delete(submitted).where(submitted.c.notebook_id == row.id))
            db.execute(sql.delete(tables.notebooks).where(tables.notebooks.c.id == row.id))
    return ids


def _sync_notebook(db: sql.Connection, ids: AssignmentIds, notebook: Notebook) -> None:
    identity = {"name": notebook.name, "assignment_id": ids.assignment}
    kernel = json.dumps(notebook.metadata.get("kernelspec", {}))
    ids.notebooks[notebook.name] = notebook_id = upsert_row(
        db, tables.notebooks, identity, kernelspec=kernel
    )
    graded, commented = (
        ids.graded.setdefault(notebook_id, {}),
        ids.commented.setdefault(notebook_id, {}),
    )
    parts = [part for part in notebook.template.parts if part.cell.role]
    for part in parts:
        name = part.cell.grade_id
        cell_type = "code" if part.cell.is_code else "markdown"
        upsert_row(
            *(db, tables.source_cells, {"name": name, "notebook_id": notebook_id}),
            cell_type=cell_type,
            locked=not part.is_answer_cell,
            source=part.full,
            checksum=notebook.grading[name].get("checksum"),
        )
        for kind, cell in _upsert_cells(db, notebook_id, part, cell_type):
            if kind != "SolutionCell":
                graded[build_cell_key(notebook.name, name)] = cell
            if kind != "GradeCell":
                commented[build_cell_key(notebook.name, name)] = cell
    if _remove_cells(db, notebook_id, notebook.name, keep={*graded.values(), *commented.values()}):
        _invalidate_results(db, ids)
    removed = tables.source_cells.c.name.not_in([part.cell.grade_id for part in parts])
    db.execute(
        sql.delete(tables.source_cells).where(
            tables.source_cells.c.notebook_id == notebook_id, removed
        )
    )


def _upsert_cells(
    db: sql.Connection, notebook: str, part: Part, cell_type: str
) -> Iterator[tuple[str, str]]:
    for kind in CELL_KINDS_BY_ROLE.get(part.cell.role, ()):
        cell = upsert_row(
            db, tables.cells, {"name": part.cell.grade_id, "notebook_id": notebook, "type": kind}
        )
        values = {"max_score": float(part.cell.points), "cell_type": cell_type}
        upsert_row(
            db, tables.CELL_TABLES[kind], {"id": cell}, **({} if kind == "SolutionCell" else values)
        )
        yield kind, cell


def _remove_cells(db: sql.Connection, notebook: str, name: str, keep: set[str]) -> bool:
    """Delete the cells whose IDs are not in `keep`, and return whether there were any."""
    query = sql.select(tables.cells).where(
        tables.cells.c.notebook_id == notebook, tables.cells.c.id.not_in(keep)
    )
    for cell in (removed := db.execute(query).all()):
        for table in tables.MANUAL_COLUMNS:
            _archive_marks(db, table, cell.id, build_cell_key(name, cell.name))
            db.execute(sql.delete(table).where(table.c.cell_id == cell.id))
        for table in (tables.CELL_TABLES[cell.type], tables.cells):
            db.execute(sql.delete(table).where(table.c.id == cell.id))
    return bool(removed)


def _invalidate_results(db: sql.Connection, ids: AssignmentIds) -> None:
    """Force a regrade: deleted rows stay missing even if the assignment is restored."""
    in_assignment = sql.select(tables.submissions.c.id).filter_by(assignment_id=ids.assignment)
    results = sql.update(tables.results).where(tables.results.c.submission_id.in_(in_assignment))
    db.execute(results, {"basis": " ".join(NO_BASIS)})


def _archive_marks(db: sql.Connection, table: Any, cell: str, name: str) -> None:
    columns = [table.c[column] for column in tables.MANUAL_COLUMNS[table]]
    rows = (
        sql.select(tables.submitted_notebooks.c.assignment_id, *columns)
        .join_from(table, tables.submitted_notebooks)
        .where(table.c.cell_id == cell, sql.or_(*(column.is_not(None) for column in columns)))
    )
    for submission, *values in db.execute(rows).all():
        identity = {"submission_id": submission, "cell": name, "kind": table.name}
        entered = dict(zip(tables.MANUAL_COLUMNS[table], values, strict=True))
        db.execute(sql.delete(tables.archived_marks).filter_by(**identity))
        db.execute(sql.insert(tables.archived_marks), identity | {"entered": entered})
