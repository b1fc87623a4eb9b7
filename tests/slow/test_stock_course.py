"""Stock nbgrader gives every lesson's solution all its autograded points, and a blank none."""

import shutil
import subprocess

import pytest
from lesson_files import LESSONS, ROOT, build_solved_notebook, load_notebook, save_notebook
from nbgrader.api import Gradebook

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("lesson", LESSONS)
def test_solved_and_blank(lesson, tmp_path):
    shutil.copytree(ROOT / "solutions", tmp_path / "solutions")
    shutil.copy(ROOT / "nbgrader_config.py", tmp_path)
    name = next((ROOT / "notebooks" / lesson).glob("*.ipynb")).name
    for student, notebook in (
        ("solved", build_solved_notebook(lesson)),
        ("blank", load_notebook(lesson)),
    ):
        save_notebook(notebook, tmp_path / "submitted" / student / lesson / name)
    for command in ("generate_assignment", "autograde", "generate_feedback"):
        subprocess.run(["nbgrader", command, lesson], cwd=tmp_path, check=True, capture_output=True)
    with Gradebook(f"sqlite:///{tmp_path}/gradebook.db") as gradebook:
        full, none = (gradebook.find_submission(lesson, student) for student in ("solved", "blank"))
        assert full.code_score == full.max_code_score >= 15
        assert none.score == 0
