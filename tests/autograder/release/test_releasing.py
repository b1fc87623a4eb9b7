"""What students are given, and an instructor's private exercises."""

import re
import zipfile

import nbformat
import pytest
from click.testing import CliRunner
from grading import run_rlgrade, write_files
from lesson_files import LESSONS, ROOT, find_cell
from td_notebooks import build_td_notebook, make_code_cell

import rlcourse as rl
from rlcourse.cli import main
from rlcourse.course.workspace import handout

GUIDE = (ROOT / "docs" / "authors.md").read_text(encoding="utf-8")
DECLARATION, ANSWER, TEST = re.findall(r"(?s)```py(?:thon)?\n(.*?)```", GUIDE)
LINEAR = "def exploration_bonus(r, tau, kappa):\n    return r + kappa * tau"


def extract_bundle(course, directory, name="05_td"):
    with zipfile.ZipFile(course.root / "reports" / f"{name}.zip") as archive:
        archive.extractall(directory)
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_a_bundle_holds_the_chosen_lessons_and_nothing_secret(course, tmp_path):
    run_rlgrade("release", "03_dp", "05_td", "--course", course.root)
    files = extract_bundle(course, tmp_path, "03_dp+05_td")
    assert {name.partition("/")[0] for name in files} == {
        "00_welcome",
        "03_dp",
        "05_td",
        "README.md",
    }
    assert files["05_td/td.ipynb"] == (ROOT / "notebooks/05_td/td.ipynb").read_text(
        encoding="utf-8"
    )
    for secret in ("Rubric", "Model answer", "HIDDEN TESTS", "seed=50", "r if done else"):
        assert secret not in "".join(files.values())
    assert handout.read_handout(tmp_path / "05_td").solutions is False
    welcome = files["00_welcome/welcome.ipynb"]
    assert re.findall(r"\]\(\.\./(.*?)\)", welcome) == [
        "03_dp/dp.ipynb",
        "05_td/td.ipynb",
        "03_dp/dp.ipynb",
    ]
    assert "| 1. Bandits |" in welcome
    assert "playground" not in welcome


def test_dropping_points_and_a_due_date_reach_the_bundle_and_the_grader(course, tmp_path):
    options = [
        "--drop",
        "sarsa_update",
        "--drop",
        "explain_step_size",
        "--points",
        "td0_update=3.5",
    ]
    output = course("release", *options, "--due", "2027-02-01 23:59", "--timezone", "Europe/Paris")
    assert "05_td: 17.5 points, due Monday 1 February 2027, 23:59 CET" in output.output
    assert "# seconds = 10" in (course.root / "rlgrade.toml").read_text()
    text = extract_bundle(course, tmp_path / "student")["05_td/td.ipynb"]
    assert "TD(0) (3.5 points, 5 minutes)" in text
    assert "rl.check(sarsa_update)" not in text
    assert '"explain_step_size"' not in text

    notebook, model = nbformat.reads(text, 4), build_td_notebook()
    for cell in notebook.cells:
        if cell.metadata.get("nbgrader", {}).get("solution"):
            cell.source = find_cell(model, cell.metadata.nbgrader.grade_id).source
    write_files(tmp_path, {"student/05_td/td.ipynb": notebook})
    assert (
        "14.5/14.5" in CliRunner().invoke(main, ["check", str(tmp_path / "student/05_td")]).output
    )
    course.grade(write_files(tmp_path / "class", {"new.ipynb": notebook, "old.ipynb": model}))
    assert [(row["score"], row["max_score"]) for row in course.export_rows().values()] == [
        ("14.5", "17.5")
    ] * 2
    rl.require(rl.td.sarsa_update)  # as a figure's cell does with what was given


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--drop", "td0"], "no question td0"),
        (["--due", "2027-02-01"], "which time zone"),
        (["--due", "2027-02-01", "--timezone", "Mars"], "no time zone"),
        (["--points", "td0_update=-1"], "must be a number"),
        (["--points", "td0_update"], "like sarsa_loop=6"),
    ],
)
def test_a_wrong_option_changes_nothing(course, options, expected_text):
    before = (course.root / "rlgrade.toml").read_bytes()
    assert expected_text in course("release", *options, fails=True).output
    assert (course.root / "rlgrade.toml").read_bytes() == before


def add_private_exercise(course, declaration=DECLARATION, answer=ANSWER, test=TEST):
    write_files(course.root, {"exercises/dyna.py": declaration.encode()})
    usual = {"grade": False, "solution": False, "locked": False, "schema_version": 3}
    answered = {"grade_id": "exploration_bonus", "solution": True}
    tested = {"grade_id": "check_exploration_bonus", "grade": True, "points": 2}
    notebook = nbformat.read(path := course.root / "source/05_td/td.ipynb", 4)
    notebook.cells += [
        make_code_cell(s, metadata={"nbgrader": usual | m})
        for s, m in [(answer, answered), (test, tested)]
    ]
    nbformat.write(notebook, path)


def test_a_private_exercise_is_diagnosed_locally_and_graded(course, tmp_path, monkeypatch):
    add_private_exercise(course)
    assert "17 of 17" in course("verify").output
    course("release")
    files = extract_bundle(course, tmp_path / "student")
    assert not re.search(r"np\.sqrt\(tau|\*\*0\.5", "".join(files.values()))

    monkeypatch.chdir(tmp_path / "student" / "05_td")
    rl.check(lambda r, tau, kappa: r + kappa * tau**0.5, "exploration_bonus")
    with pytest.raises(rl.CheckFailed, match="grow with the wait itself") as at_home:
        rl.check(lambda r, tau, kappa: r + kappa * tau, "exploration_bonus")
    assert "worth a look" in repr(rl.hint("exploration_bonus"))

    thief = f"exec(open({str(course.root / 'exercises/dyna.py')!r}).read())"
    notebooks = {}
    for name, answer in [("right", ANSWER), ("linear", LINEAR), ("thief", thief)]:
        notebooks[f"{name}.ipynb"] = notebook = nbformat.reads(files["05_td/td.ipynb"], 4)
        find_cell(notebook, "exploration_bonus").source = answer
    course.grade(write_files(tmp_path / "class", notebooks))
    assert {name: row["score"] for name, row in course.export_rows().items()} == {
        "right": "2",
        "linear": "0",
        "thief": "0",
    }
    assert course.read_results()["linear"]["scores"]["td/check_exploration_bonus"][
        "message"
    ] == str(at_home.value)
    write_files(tmp_path, {"student/05_td/td.ipynb": notebooks["linear.ipynb"]})
    assert "grow with the wait itself" in CliRunner().invoke(main, ["check", "td.ipynb"]).output


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        ({"answer": ANSWER.replace("0.5", "2")}, "solution does not get full marks"),
        ({"test": "assert exploration_bonus"}, "A blank notebook gets 2"),
        ({"declaration": DECLARATION.replace("* c.tau", "* c.tau**0.5")}, "no case catches"),
        ({"declaration": DECLARATION.replace("kappa=0.5", "kappa=cases")}, "must hold only data"),
        ({"declaration": "import nothing"}, "exercises/dyna.py, line 1"),
        ({"declaration": "EXERCISES = []"}, "no such exercise"),
    ],
)
def test_verify_finds_a_fault(course, changes, expected_text):
    add_private_exercise(course, **changes)
    assert expected_text in course("verify", fails=True).output


def test_a_reference_among_the_data_files_stops_the_release(course):
    add_private_exercise(course)
    write_files(course.root, {"source/05_td/helper.py": DECLARATION.encode()})
    assert "helper.py would give students" in course("release", fails=True).output


def test_every_lesson_verifies(new_course):
    assert (
        re.findall(r"✓ (\w+)", run_rlgrade("verify", "--course", new_course.root).output) == LESSONS
    )
