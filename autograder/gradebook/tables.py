"""nbgrader's tables, and the two that rlgrade keeps beside them in the same database.

They are used through SQLAlchemy's core. nbgrader's own methods commit at every step, so that a
submission could be left half recorded, and its objects total the whole class each time they load.
"""

import functools
from typing import Any

import sqlalchemy as sql
from nbgrader import api, dbutil

from autograder.config.course import RESULTS_TABLE

NBGRADER_TABLES = api.Base.metadata.tables
courses, assignments, notebooks = (
    NBGRADER_TABLES["course"],
    NBGRADER_TABLES["assignment"],
    NBGRADER_TABLES["notebook"],
)
cells, source_cells, students = (
    NBGRADER_TABLES["base_cell"],
    NBGRADER_TABLES["source_cell"],
    NBGRADER_TABLES["student"],
)
submissions, submitted_notebooks = (
    NBGRADER_TABLES["submitted_assignment"],
    NBGRADER_TABLES["submitted_notebook"],
)
grades, comments = NBGRADER_TABLES["grade"], NBGRADER_TABLES["comment"]
CELL_TABLES = {
    "GradeCell": NBGRADER_TABLES["grade_cells"],
    "SolutionCell": NBGRADER_TABLES["solution_cells"],
    "TaskCell": NBGRADER_TABLES["task_cells"],
}

RLGRADE_METADATA = sql.MetaData()
results = sql.Table(
    RESULTS_TABLE,
    RLGRADE_METADATA,
    sql.Column("submission_id", sql.String(32), primary_key=True),
    sql.Column("basis", sql.String(200), nullable=False),
    sql.Column("result", sql.Text, nullable=False),
)
# The manual marks and comments of removed cells, which are restored if a cell is added again.
archived_marks = sql.Table(
    "rlgrade_shelved",
    RLGRADE_METADATA,
    sql.Column("submission_id", sql.String(32), primary_key=True),
    sql.Column("cell", sql.String(300), primary_key=True),
    sql.Column("kind", sql.String(20), primary_key=True),
    sql.Column("entered", sql.JSON, nullable=False),
)
MANUAL_COLUMNS = {grades: ("manual_score", "extra_credit"), comments: ("manual_comment",)}


def create_tables(db: sql.Connection) -> None:
    """Create the missing tables in `db`. nbgrader's own code would need `alembic` on PATH."""
    table_names = set(sql.inspect(db).get_table_names())
    if not table_names:
        from alembic.runtime.migration import MigrationContext
        from alembic.script import ScriptDirectory

        api.Base.metadata.create_all(db)
        MigrationContext.configure(db).stamp(ScriptDirectory(dbutil.ALEMBIC_DIR), "head")
    RLGRADE_METADATA.create_all(db)


def find_row(db: sql.Connection, table: Any, **identity: Any) -> Any:
    """Return the row of `table` whose columns equal `identity`, or None."""
    return db.execute(_build_row_query(table, *identity), identity).first()


def find_result_row(db: sql.Connection, assignment_id: str, student_id: str) -> Any:
    """Return the submission row of `student_id` for `assignment_id`, with its stored `result`."""
    identity = {"assignment_id": assignment_id, "student_id": student_id}
    return db.execute(_build_result_query(), identity).one()


def upsert_row(db: sql.Connection, table: Any, identity: dict[str, Any], **values: Any) -> str:
    """Insert or update the row of `table` with `identity` to hold `values`, and return its ID."""
    if (row := find_row(db, table, **identity)) is None:
        return db.execute(sql.insert(table), identity | values).inserted_primary_key[0]  # type: ignore[index]
    if any(getattr(row, name) != value for name, value in values.items()):
        db.execute(sql.update(table).filter_by(**identity), values)
    return row.id


def read_cell_rows(
    db: sql.Connection, table: Any, submitted_notebook_id: Any, cells: dict[str, str]
) -> dict[str, Any]:
    """Return a submitted notebook's rows of `table` by name. `cells` maps names to cell IDs."""
    result = db.execute(
        _build_cells_query(table),
        {"cells": list(cells.values()), "notebook_id": submitted_notebook_id},
    )
    rows = {row.cell_id: row for row in result.all()}
    return {name: rows[cell] for name, cell in cells.items() if cell in rows}


def update_rows(db: sql.Connection, table: Any, changes: list[dict[str, Any]]) -> None:
    """Apply `changes` to `table`. Each has new column values, and the row's ID under "row"."""
    if changes:
        db.execute(_build_row_update(table), changes)


# Building a statement takes longer than running it, so the per-student ones are cached.
@functools.cache
def _build_row_query(table: Any, *columns: str) -> sql.Select[Any]:
    return sql.select(table).filter_by(**{name: sql.bindparam(name) for name in columns})


@functools.cache
def _build_result_query() -> sql.Select[Any]:
    query = _build_row_query(submissions, "assignment_id", "student_id")
    join_condition = results.c.submission_id == submissions.c.id
    return query.add_columns(results.c.result).join(results, join_condition)


@functools.cache
def _build_cells_query(table: Any) -> sql.Select[Any]:
    # The cells are named because nbgrader's only index starts with them.
    is_requested = table.c.cell_id.in_(sql.bindparam("cells", expanding=True))
    return sql.select(table).where(
        is_requested, table.c.notebook_id == sql.bindparam("notebook_id")
    )


@functools.cache
def _build_row_update(table: Any) -> sql.Update:
    return sql.update(table).where(table.c.id == sql.bindparam("row"))
