"""Assignments written for nbgrader: similar notebooks, IPython's history, and shared files."""

import re
import shlex
import shutil
import subprocess

import nbformat
import pytest
from click.testing import CliRunner
from grading import Course, write_files

from rlcourse.cli import main


def build_cell(source, grade_id, **fields):
    defaults = {"grade": False, "solution": False, "locked": False, "schema_version": 3}
    metadata = {"nbgrader": defaults | fields | {"grade_id": grade_id}}
    return nbformat.v4.new_code_cell(source, metadata=metadata)


def build_exercise(grade_id, solution, test):
    return [
        build_cell(f"### BEGIN SOLUTION\n{solution}\n### END SOLUTION", grade_id, solution=True),
        build_cell(test, f"test_{grade_id}", grade=True, locked=True, points=1),
    ]


def build_notebook(*cells):
    return nbformat.v4.new_notebook(cells=list(cells))


def build_hidden_notebook(value):
    test = f"### BEGIN HIDDEN TESTS\nassert answer == {value}\n### END HIDDEN TESTS"
    return build_notebook(*build_exercise("q1", f"answer = {value}", test))


def create_course(root, notebooks):
    write_files(root / "source" / "hw", notebooks)
    return Course(root, "hw")


DEFINITIONS = {k: f"def times_{k}(x): return {k} * x" for k in range(2, 9)}
LONG_CELLS = [
    cell
    for k, definition in DEFINITIONS.items()
    for cell in build_exercise(f"times_{k}", definition, f"assert times_{k}(1) == {k}")
]
SHORT_CELLS = build_exercise("half", "def half(x): return x / 2", "assert half(1) == 0.5")
SOURCES = {
    "long.ipynb": build_notebook(*LONG_CELLS),
    "short.ipynb": build_notebook(*SHORT_CELLS),
    "twin1.ipynb": build_hidden_notebook(42),
    "twin2.ipynb": build_hidden_notebook(99),
}


def test_similar_notebooks_are_matched_by_name_then_by_content(tmp_path):
    course = create_course(tmp_path / "course", SOURCES)
    pasted = nbformat.v4.new_code_cell("\n".join(DEFINITIONS.values()))
    solved = SOURCES | {"short.ipynb": build_notebook(pasted, *SHORT_CELLS)}
    for name, value in [("twin1.ipynb", 42), ("twin2.ipynb", 99)]:
        solved[name] = build_notebook(*build_exercise("q1", f"answer = {value}", ""))
    renamings = {
        "exact": {},
        "copies": {"twin1.ipynb": "twin1 (1).ipynb", "twin2.ipynb": "Twin2-3.ipynb"},
        "renamed": {"long.ipynb": "a.ipynb", "short.ipynb": "b.ipynb"},
        "swapped": {"long.ipynb": "short.ipynb", "short.ipynb": "long.ipynb"},
        "ambiguous": {"twin2.ipynb": "mine.ipynb"},
    }
    files = {
        f"{student}/{renaming.get(name, name)}": notebook
        for student, renaming in renamings.items()
        for name, notebook in solved.items()
    }
    summary = course.grade(write_files(tmp_path / "class", files), "--jobs", 1)
    rows = course.export_rows()
    ambiguous = rows.pop("ambiguous")
    assert {student: row["score"] for student, row in rows.items()} == dict.fromkeys(rows, "10")
    assert (ambiguous["twin1/test_q1"], ambiguous["twin2/test_q1"]) == ("1", "")
    assert "mine.ipynb could be twin1.ipynb or twin2.ipynb" in summary


def test_tests_can_read_ipython_history(tmp_path):
    assertions = [
        "Out == {1: 42} and _ == _1 == 42 and '6 * 7' in _i",
        "'6 * 7' in _ii and '6 * 7' in In[1] and '6 * 7' in _i1 and len(In) == 4",
    ]
    answer, first_test = build_exercise("product", "6 * 7", f"assert {assertions[0]}")
    second_test = build_cell(f"assert {assertions[1]}", "second", grade=True, points=1)
    notebooks = {"a.ipynb": build_notebook(answer, first_test, second_test)}
    course = create_course(tmp_path / "course", notebooks)
    course.grade(write_files(tmp_path / "class" / "ana", notebooks).parent, "--jobs", 1)
    assert course.export_rows()["ana"]["score"] == "2"


def test_a_shared_file_is_named_and_can_be_made_readable(tmp_path):
    setup = build_cell("text = open('../../../shared/data.csv').read()", "setup", locked=True)
    cells = build_exercise("size", "size = len(text)", "assert size == 3")
    notebooks = {"a.ipynb": build_notebook(setup, *cells)}
    course = create_course(tmp_path / "course", notebooks)
    write_files(course.root, {"shared/data.csv": b"1,2"})
    summary = course.grade(write_files(tmp_path / "class" / "ana", notebooks).parent, "--jobs", 1)
    assert re.search(r"shared/data\.csv.*`readable`", summary)
    assert course.export_rows()["ana"]["test_size"] == ""
    course.write_settings('readable = ["shared"]')
    course.grade("--jobs", 1)
    assert course.export_rows()["ana"]["score"] == "1"
    assert (course.root / "shared" / "data.csv").read_bytes() == b"1,2"


@pytest.mark.slow
def test_an_old_metadata_schema_names_the_command_that_converts_it(tmp_path):
    notebook = build_hidden_notebook(1)
    for cell in notebook.cells:
        cell.metadata.nbgrader.schema_version = 1
    course = create_course(tmp_path / "my course", {"a.ipynb": notebook})
    command = re.search("nbgrader update .*", course("release", fails=True).output)[0]
    subprocess.run(shlex.split(command), cwd=course.root, check=True, capture_output=True)
    course("release")
    assert (course.root / "release" / "hw" / "a.ipynb").is_file()


@pytest.mark.parametrize("copy", ["in place", "elsewhere", "no hidden tests", "truncated"])
def test_refresh_refuses_an_instructors_notebook(course, tmp_path, copy):
    path = course.root / "source" / "05_td" / "td.ipynb"
    if copy != "in place":
        path = shutil.copy(path, tmp_path / "td.ipynb")
    if copy == "no hidden tests":
        path.write_bytes(path.read_bytes().replace(b"HIDDEN TESTS", b""))
    if copy == "truncated":
        path.write_bytes(path.read_bytes()[:-500])
    content = path.read_bytes()
    result = CliRunner().invoke(main, ["refresh", str(path)])
    assert (result.exit_code, path.read_bytes()) == (1, content)
    assert "instructor's notebook" in result.output
