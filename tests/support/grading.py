"""Run `rlgrade` on a test's synthetic class."""

import contextlib
import csv
import io
import json
import shutil
import sqlite3
import zipfile

from click.testing import CliRunner
from nbgrader.api import Gradebook

from autograder.cli import main

TD = "05_td"


def run_rlgrade(*arguments, fails=False):
    """Run rlgrade with `arguments`, assert that it fails only if `fails`, and return the result."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


class Course:
    def __init__(self, root, assignment=TD):
        self.root, self.assignment = root, assignment

    def __call__(self, command, *arguments, fails=False):
        return run_rlgrade(command, self.assignment, *arguments, "--course", self.root, fails=fails)

    def copy(self, root):
        return Course(shutil.copytree(self.root, root), self.assignment)

    def write_settings(self, toml):
        (self.root / "rlgrade.toml").write_text(toml, encoding="utf-8")

    def grade(self, *arguments):
        return self("grade", *arguments).stdout

    def export_rows(self):
        return {row["student"]: row for row in csv.DictReader(io.StringIO(self("export").stdout))}

    def gradebook(self):
        return Gradebook(f"sqlite:///{self.root}/gradebook.db")

    def read_results(self):
        """Return the stored grading result of each student."""
        with contextlib.closing(sqlite3.connect(self.root / "gradebook.db")) as db:
            rows = db.execute(
                "select student_id, result from rlgrade_result"
                " join submitted_assignment on id = submission_id"
            )
            return {student: json.loads(result) for student, result in rows}

    def mark(self, student, cell, points, comment=None, notebook="td"):
        """Enter a manual mark, as formgrader does."""
        with self.gradebook() as gradebook:
            grade = gradebook.find_grade(cell, notebook, self.assignment, student)
            grade.manual_score, grade.needs_manual_grade = points, False
            if comment:
                stored_comment = gradebook.find_comment(cell, notebook, self.assignment, student)
                stored_comment.manual_comment = comment
            gradebook.db.commit()


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def write_files(directory, files):
    """Write `files`, which maps paths to bytes or notebooks, under `directory`, and return that."""
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(as_bytes(content))
    return directory


def build_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), as_bytes(content), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def get_failed_exercises(row):
    """Return the autograded exercises that have no points in `row` of the exported CSV."""
    tests = (name for name in list(row)[4:] if not name.startswith("explain"))
    return {name for name in tests if row[name] in ("", "0")}
