"""The grader uses nbgrader's tables directly, so their schema must be the one that it expects."""

import pytest
from nbgrader import api

from autograder.gradebook.tables import CELL_TABLES, NBGRADER_TABLES

USED_COLUMNS = {
    "course": "id",
    "assignment": "id name course_id duedate",
    "notebook": "id name assignment_id kernelspec",
    "base_cell": "id name notebook_id type",
    "grade_cells": "id max_score cell_type",
    "solution_cells": "id",
    "task_cells": "id max_score cell_type",
    "source_cell": "id name notebook_id cell_type locked source checksum",
    "student": "id last_name lms_user_id",
    "submitted_assignment": "id assignment_id student_id timestamp extension",
    "submitted_notebook": "id assignment_id notebook_id flagged late_submission_penalty",
    "grade": "id cell_id notebook_id auto_score manual_score extra_credit needs_manual_grade",
    "comment": "id cell_id notebook_id auto_comment manual_comment",
}


@pytest.mark.parametrize("table_name", USED_COLUMNS)
def test_a_table_has_the_used_columns_and_requires_no_other(table_name):
    columns, used_names = NBGRADER_TABLES[table_name].columns, set(USED_COLUMNS[table_name].split())
    required_names = {c.name for c in columns if not c.nullable and c.default is None}
    assert required_names <= used_names <= set(columns.keys())


def test_the_cell_kinds_are_nbgraders_polymorphic_identities():
    mappers = api.BaseCell.__mapper__.polymorphic_map
    assert {kind: mappers[kind].local_table for kind in CELL_TABLES} == CELL_TABLES
