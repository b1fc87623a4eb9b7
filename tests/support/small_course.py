"""A course with one small assignment, in which a command takes milliseconds."""

import contextlib
import copy
import csv
import io
import json
import zipfile

import nbformat
import pytest
from grading import Course, run_rlgrade

from autograder.cli import options
from autograder.config import source
from autograder.config.course import Course as OpenedCourse
from autograder.jobs.pool import Pool

ASSIGNMENT, OTHER_ASSIGNMENT = "hw5", "hw6"
FUNCTIONS = {ASSIGNMENT: "double", OTHER_ASSIGNMENT: "negate"}
TEST_POINTS, WRITTEN_POINTS = 6, 4


def build_cell(cell_type, text, grade_id, **labels):
    defaults = {"grade": False, "solution": False, "locked": False, "schema_version": 3}
    metadata = {"nbgrader": defaults | labels | {"grade_id": grade_id}}
    cell = getattr(nbformat.v4, f"new_{cell_type}_cell")(text, metadata=metadata)
    return cell | {"id": grade_id}


def build_notebook(is_correct=True, answer="", assignment=ASSIGNMENT, body=None):
    """Return a notebook's bytes. It earns 6 of 10 if `is_correct`; a blank `answer` earns 0."""
    name = FUNCTIONS[assignment]
    body = body or f"    return {2 if is_correct else 3} * x"
    cells = [
        build_cell("code", f"def {name}(x):\n{body}", name, solution=True),
        build_cell(
            "code",
            f"assert {name}(1) == 2",
            f"test_{name}",
            grade=True,
            locked=True,
            points=TEST_POINTS,
        ),
        build_cell(
            "markdown", answer, f"explain_{name}", grade=True, solution=True, points=WRITTEN_POINTS
        ),
    ]
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernelspec}}
    return json.dumps(notebook | {"cells": cells}).encode()


def write_zip(path, entries):
    """`entries` maps each name to its bytes, or to its bytes and its datetime."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, entry in entries.items():
            content, date = entry if isinstance(entry, tuple) else (entry, None)
            date_time = date.timetuple()[:6] if date else (1980, 1, 1, 0, 0, 0)
            archive.writestr(zipfile.ZipInfo(name, date_time), content)
    return path


def write_csv(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def read_column(text, key_column, value_column, **dialect):
    rows = csv.DictReader(io.StringIO(text), **dialect)
    return {row[key_column]: row[value_column] for row in rows if row[key_column]}


class CachingPool(contextlib.AbstractContextManager):
    """Grades each distinct submission once, in one real pool that every command shares."""

    jobs = 1

    def __init__(self, pool):
        self._pool, self._results = pool, {}

    def __exit__(self, *_):
        pass

    def grade(self, assignment, works):
        for work in works:
            key = work if isinstance(work, str) else work.fingerprint
            if key not in self._results:
                ((_, self._results[key]),) = self._pool.grade(assignment, [work])
            yield work, copy.deepcopy(self._results[key])


@contextlib.contextmanager
def create_small_course(root):
    """Yield a course to copy. Until the exit, commands reuse its assignment and one pool."""
    body = "    ### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION"
    for name in FUNCTIONS:
        (root / "source" / name).mkdir(parents=True)
        notebook = build_notebook(answer="Model answer.", assignment=name, body=body)
        (root / "source" / name / "work.ipynb").write_bytes(notebook)
    assignment = source.load_assignment(OpenedCourse(root), ASSIGNMENT)
    with Pool(1, sandbox=True) as pool, pytest.MonkeyPatch.context() as patch:
        caching_pool = CachingPool(pool)
        patch.setattr(options, "create_pool", lambda *_: caching_pool)
        patch.setattr(source, "load_assignment", lambda *_: assignment)
        run_rlgrade("export", ASSIGNMENT, "--course", root)  # creates the gradebook
        yield Course(root, ASSIGNMENT)
