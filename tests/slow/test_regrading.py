"""A second run grades only what changed, and keeps what a marker has entered."""

import contextlib
import sqlite3

import nbformat
import pytest
from grading import run_rlgrade, write_files
from lesson_files import find_cell
from td_notebooks import (
    WRONG_ANSWER,
    build_notebook_running,
    build_td_notebook,
    get_cell_index,
    make_code_cell,
)

from autograder.jobs import worker
from autograder.jobs.pool import Pool

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def marked(new_course, tmp_path_factory):
    root = tmp_path_factory.mktemp("marked")
    course = new_course.copy(root / "course")
    course.grade(
        write_files(
            root / "class",
            {
                "ada.ipynb": build_td_notebook(),
                "ben.ipynb": build_td_notebook(td0_update=WRONG_ANSWER),
            },
        )
    )
    for student in ("ada", "ben"):
        course.mark(student, "explain_cliff", 2.5, "Nearly.")
        course.mark(student, "explain_step_size", 2)
    return course


@pytest.fixture
def course(marked, tmp_path):
    return marked.copy(tmp_path / "course")


def update_source(course, edit):
    path = course.root / "source" / "05_td" / "td.ipynb"
    notebook = nbformat.read(path, as_version=4)
    edit(notebook)
    nbformat.write(notebook, path)


def build_test_cell(grade_id, text):
    labels = {"grade": True, "solution": False, "locked": True, "points": 1, "schema_version": 3}
    return make_code_cell(text, metadata={"nbgrader": labels | {"grade_id": grade_id}})


def get_scores(course):
    return {student: (row["status"], row["score"]) for student, row in course.export_rows().items()}


def test_unchanged_work_is_not_graded_again(course, marked):
    assert "0 graded in this run and 2 unchanged" in course.grade(marked.root.parent / "class")
    assert get_scores(course) == {"ada": ("graded", "19.5"), "ben": ("graded", "17.5")}
    assert not (course.root / "superseded").exists()
    with course.gradebook() as gradebook:
        assert gradebook.find_submission("05_td", "ben").score == 17.5


def test_a_changed_file_is_regraded_and_only_a_changed_answer_is_flagged(course, tmp_path):
    first = (course.root / "submitted" / "ben" / "05_td" / "ben.ipynb").read_bytes()
    resubmission = write_files(
        tmp_path / "again", {"ben/td.ipynb": build_td_notebook(explain_cliff="Second thoughts.")}
    )
    output = course.grade(resubmission)
    assert "1 graded in this run and 1 unchanged" in output
    assert "ben: changed since it was marked: explain_cliff\n" in output
    assert get_scores(course)["ben"] == (
        "needs marking: the answer has changed since it was marked",
        "19.5",
    )
    assert (course.root / "superseded/ben/05_td/1/ben.ipynb").read_bytes() == first
    with course.gradebook() as gradebook:
        notebook = gradebook.find_submission_notebook("td", "05_td", "ben")
        assert [grade.name for grade in notebook.grades if grade.needs_manual_grade] == [
            "explain_cliff"
        ]
        assert notebook.flagged
        assert gradebook.find_comment("explain_cliff", "td", "05_td", "ben").comment == "Nearly."
    assert "changed since it was marked" in course.grade("--force")
    course.mark("ben", "explain_cliff", 3)
    assert get_scores(course)["ben"] == ("graded", "20")


def test_a_damaged_second_attempt_has_no_score_until_it_is_marked_by_hand(course, tmp_path):
    course.grade(write_files(tmp_path / "again", {"ada.pdf": b"%PDF"}))
    assert get_scores(course)["ada"] == ("not graded: ada.pdf is a PDF, not a notebook", "")
    with course.gradebook() as gradebook:
        cells = [
            grade.name for grade in gradebook.find_submission_notebook("td", "05_td", "ada").grades
        ]
    for cell in cells:
        course.mark("ada", cell, 1)
    assert get_scores(course)["ada"] == ("graded", "9")


def test_a_test_added_after_collection_is_graded_and_marks_are_kept(course):
    extra = "V = np.ones(2)\ntd0_update(V, 0, 0.0, 1, True, 1.0, 1.0)\nassert V[0] == 0"
    update_source(
        course,
        lambda nb: nb.cells.insert(
            get_cell_index(nb, "check_td0_update"), build_test_cell("ends", extra)
        ),
    )
    assert "run rlgrade grade" in get_scores(course)["ada"][0]
    assert "2 graded in this run" in course.grade()
    assert get_scores(course) == {"ada": ("graded", "20.5"), "ben": ("graded", "17.5")}
    assert [row["ends"] for row in course.export_rows().values()] == ["1", "0"]
    with course.gradebook() as gradebook:
        assert gradebook.find_submission("05_td", "ada").max_score == 21


def test_marks_for_a_question_that_is_taken_out_come_back_with_it(course):
    path = course.root / "source" / "05_td" / "td.ipynb"
    original = path.read_bytes()
    update_source(course, lambda nb: nb.cells.pop(get_cell_index(nb, "explain_cliff")))
    course.grade()
    assert get_scores(course)["ada"] == ("graded", "17")
    path.write_bytes(original)
    course.grade()
    assert get_scores(course)["ada"] == ("graded", "19.5")


@pytest.mark.parametrize("question", ["explain_cliff", "check_td0_update"])
def test_a_question_that_is_taken_out_and_put_back_between_runs_keeps_its_points(course, question):
    path = course.root / "source" / "05_td" / "td.ipynb"
    original = path.read_bytes()
    update_source(course, lambda nb: nb.cells.pop(get_cell_index(nb, question)))
    course.export_rows()
    path.write_bytes(original)
    assert get_scores(course)["ada"][1] == ""
    course.grade()
    assert get_scores(course)["ada"] == ("graded", "19.5")


def test_a_change_to_the_checks_or_the_secret_regrades(course):
    with contextlib.closing(sqlite3.connect(course.root / "gradebook.db")) as db, db:
        db.execute("update rlgrade_result set basis = basis || '-older'")
    assert get_scores(course)["ada"] == ("graded", "19.5")
    assert "2 graded in this run" in course.grade()
    (course.root / "secret-seed.txt").write_text("another secret")
    assert "2 graded in this run" in course.grade()


def test_a_test_that_the_model_answer_fails_gives_nobody_a_zero(course):
    update_source(
        course, lambda nb: nb.cells.append(build_test_cell("broken", "import not_installed"))
    )
    output = course.grade()
    assert "The model answer fails td/broken" in output
    assert "not_installed" in output
    assert [row["broken"] for row in course.export_rows().values()] == ["", ""]
    assert get_scores(course)["ada"][0].startswith("partly graded")


def test_a_fault_of_the_grader_is_no_zero_and_is_tried_again(course, tmp_path, monkeypatch):
    grade = Pool.grade

    def grade_with_failure(pool, assignment, works):
        for work, graded in grade(pool, assignment, works):
            yield (
                work,
                graded if work == "solution" else worker.build_error_result(assignment, "no disk"),
            )

    with monkeypatch.context() as patch:
        patch.setattr(Pool, "grade", grade_with_failure)
        course.grade("--force")
    assert get_scores(course)["ada"] == ("not graded: the grader failed: no disk", "")
    assert "2 graded in this run" in course.grade()
    assert get_scores(course)["ada"] == ("graded", "19.5")


def test_an_exercise_can_have_its_own_limit(course, tmp_path):
    slow = write_files(
        tmp_path / "slow", {"cy.ipynb": build_notebook_running("import time; time.sleep(0.025)")}
    )
    course.write_settings("[limits]\nseconds = 0.3")
    assert "cy: td0_update was stopped" in course.grade(slow)
    course.write_settings("[limits]\nseconds = 0.3\n[limits.05_td.td0_update]\nseconds = 9")
    course.grade()
    assert course.export_rows()["cy"]["td0_update"] == "2"


@pytest.mark.parametrize(
    ("toml", "expected_message"),
    [
        ("[limits]\nsecnds = 3", "Did you mean seconds?"),
        ("[limits]\nseconds = '3'", "must be a number above 0"),
        ("[limits.05_td.td0]\nseconds = 3", "no setting td0"),
        ("limits = 3", "must be a section"),
        ("[limits", "not valid TOML"),
        ("format = 2", "Upgrade"),
        ("readable = ['nowhere']", "does not exist"),
    ],
)
def test_a_wrong_setting_is_named(course, toml, expected_message):
    course.write_settings(toml)
    assert expected_message in course("export", fails=True).output


def test_init_again_overwrites_nothing_and_each_course_has_its_own_secret(course, tmp_path):
    update_source(
        course, lambda nb: find_cell(nb, "check_td0_update").metadata.nbgrader.update(points=9)
    )
    secret = (course.root / "secret-seed.txt").read_text()
    assert "added" not in run_rlgrade("init", course.root).output
    assert (course.root / "secret-seed.txt").read_text() == secret
    assert course.export_rows()["ada"]["max_score"] == "27"
    run_rlgrade("init", tmp_path / "other")
    assert (tmp_path / "other" / "secret-seed.txt").read_text() != secret
    assert (tmp_path / "other" / "secret-seed.txt").stat().st_mode & 0o077 == 0


def test_a_wrong_assignment_or_course_is_explained(course, tmp_path):
    assert (
        "It has 01_bandits"
        in run_rlgrade("export", "td", "--course", course.root, fails=True).output
    )
    assert "rlgrade init" in run_rlgrade("export", "05_td", "--course", tmp_path, fails=True).output
    (course.root / "gradebook.db").write_bytes(b"not a database" * 99)
    assert "cannot be used" in course("export", fails=True).output
