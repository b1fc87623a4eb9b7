"""A practice problem in real JupyterLab."""

import pytest
from lab import start_jupyterlab
from lesson_files import save_notebook
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

CELLS = [
    'from rlcourse.course.practice import practice\np = practice(5, "sarsa", seed=4)\np',
    "p.check(p.answer)",
    'practice(5, "sarsaa")',
]


def test_a_problem_unfolds_and_is_checked(tmp_path):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = new_notebook(cells=list(map(new_code_cell, CELLS)), metadata=kernel)
    save_notebook(notebook, tmp_path / "lessons" / "practice.ipynb")
    with start_jupyterlab(tmp_path / "lessons", tmp_path) as lab:
        lab.open("practice.ipynb")
        problem, checked, refused = (lab.run(code).locator(".jp-OutputArea") for code in CELLS)
        expect(problem.locator("table")).to_be_visible()
        expect(problem.get_by_text("Answer: Q(A")).to_be_hidden()
        problem.locator("summary").click()
        expect(problem.get_by_text("Answer: Q(A")).to_be_visible()
        expect(checked).to_have_text("✓ Right.")
        expect(refused).to_contain_text("it has 'td0', 'sarsa'")
        expect(refused).not_to_contain_text("Traceback")
