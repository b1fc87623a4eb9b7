"""The repository is a course for stock nbgrader."""

import shutil
import subprocess

import pytest
from lesson_files import ROOT, build_solved_notebook, find_cell, load_notebook, save_notebook
from nbgrader.api import Gradebook

pytestmark = pytest.mark.slow

WARNS = """
def td0_update(V, s, r, s_next, done, alpha, gamma):
    np.log(np.zeros(1))
    V[s] += alpha * (r + gamma * V[s_next] * (not done) - V[s])
"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    shutil.copytree(ROOT / "solutions", root / "solutions")
    shutil.copy(ROOT / "nbgrader_config.py", root)
    skipping = load_notebook("05_td")
    for cell in skipping.cells:
        if cell.metadata.get("nbgrader", {}).get("grade"):
            cell.metadata["tags"] = ["skip-execution"]
    shortcuts = build_solved_notebook(
        "05_td",
        q_learning_update="q_learning_update = td0_update",
        double_q_update="double_q_update = rl.td.double_q_update",
    )
    shortcuts.cells.remove(find_cell(shortcuts, "check_sarsa_update"))
    deleting = build_solved_notebook("05_td")
    find_cell(deleting, "td0_update").metadata.clear()  # as if typed in a new cell
    for name in ("check_td0_update", "double_q_update", "check_double_q_update", "explain_cliff"):
        deleting.cells.remove(find_cell(deleting, name))
    submissions = {
        "deleting": deleting,
        "solved": build_solved_notebook("05_td"),
        "blank": load_notebook("05_td"),
        "warns": build_solved_notebook("05_td", td0_update=WARNS),
        "skipping": skipping,
        "shortcuts": shortcuts,
    }
    for student, notebook in submissions.items():
        save_notebook(notebook, root / "submitted" / student / "05_td" / "td.ipynb")
    for command in ("generate_assignment", "autograde", "generate_feedback"):
        subprocess.run(["nbgrader", command, "05_td"], cwd=root, check=True, capture_output=True)
    return root


@pytest.mark.parametrize(
    ("student", "points"),
    [
        ("solved", 15),
        ("blank", 0),
        ("warns", 15),
        ("skipping", 0),
        ("shortcuts", 11),
        ("deleting", 13),
    ],
)
def test_autograded_points(course, student, points):
    with Gradebook(f"sqlite:///{course}/gradebook.db") as gradebook:
        submission = gradebook.find_submission("05_td", student)
        assert (submission.code_score, submission.max_code_score) == (points, 15)
        assert submission.max_written_score == 5


def test_the_release_is_the_committed_student_edition(course):
    (released,) = (course / "notebooks" / "05_td").iterdir()
    assert released.read_bytes() == (ROOT / "notebooks" / "05_td" / "td.ipynb").read_bytes()


def test_feedback_holds_the_diagnosis(course):
    page = (course / "feedback" / "shortcuts" / "05_td" / "td.html").read_text(encoding="utf-8")
    assert "q_learning_update cannot be called as" in page
