"""Assignments written for stock nbgrader."""

import shutil
import subprocess
from pathlib import Path

import nbformat
import nbgrader
import pytest
from grading import Course, get_failed_exercises, write_files
from lesson_files import find_cell
from td_notebooks import make_code_cell, make_markdown_cell, strip_metadata

EXAMPLE = Path(nbgrader.__file__).parent / "docs" / "source" / "user_guide"


def read_grades(course):
    with course.gradebook() as gradebook:
        return {
            (submission.student_id, notebook.name, grade.name): (
                (grade.auto_score, grade.needs_manual_grade, grade.max_score, submission.timestamp)
            )
            for submission in gradebook.assignment_submissions(course.assignment)
            for notebook in submission.notebooks
            for grade in notebook.grades
            if grade.max_score  # nbgrader leaves unscored a test of 0 points that the files lack
        }


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ps1", "ps1_autotest"])
def test_nbgraders_own_example_gets_nbgraders_scores(tmp_path, name):
    nbgrader_course = Course(tmp_path / "theirs", name)
    shutil.copytree(EXAMPLE / "source", nbgrader_course.root / "source")
    shutil.copy(EXAMPLE / "autotests.yml", nbgrader_course.root)
    for student in ("bitdiddle", "hacker"):
        work = EXAMPLE / "submitted" / student / "ps1"
        shutil.copytree(work, nbgrader_course.root / "submitted" / student / name)
    settings = "c = get_config()\nc.IncludeHeaderFooter.header = 'source/header.ipynb'"
    (nbgrader_course.root / "nbgrader_config.py").write_text(settings)
    rlgrade_course = nbgrader_course.copy(tmp_path / "ours")
    for command in ("generate_assignment", "autograde"):
        subprocess.run(
            ["nbgrader", command, name], cwd=nbgrader_course.root, check=True, capture_output=True
        )
    rlgrade_course.grade()
    assert read_grades(rlgrade_course) == read_grades(nbgrader_course)
    assert len({score for score, *_ in read_grades(rlgrade_course).values()}) > 3
    nbgrader_course.grade()  # into a gradebook that nbgrader made
    assert read_grades(rlgrade_course) == read_grades(nbgrader_course)
    subprocess.run(
        ["nbgrader", "generate_feedback", name],
        cwd=rlgrade_course.root,
        check=True,
        capture_output=True,
    )
    subprocess.run(
        ["nbgrader", "db", "upgrade"], cwd=rlgrade_course.root, check=True, capture_output=True
    )


def build_labelled_cell(source, grade_id, points=None, **labels):
    defaults = {
        "grade": points is not None,
        "solution": False,
        "locked": False,
        "schema_version": 3,
    }
    points_metadata = {} if points is None else {"points": points}
    return make_code_cell(
        source, metadata={"nbgrader": defaults | points_metadata | labels | {"grade_id": grade_id}}
    )


def build_answer_cell(name, solution):
    return build_labelled_cell(
        f"def {name}(x):\n    ### BEGIN SOLUTION\n    {solution}\n    ### END SOLUTION",
        name,
        solution=True,
    )


def build_first_notebook(double="return 2 * x", *extra, clean="data.remove(0)"):
    cells = [
        make_markdown_cell("# Doubling, which comes first"),
        build_labelled_cell(
            "from numpy.testing import assert_equal\nimport numpy as np\n"
            "data = [int(x) for x in open('data/n.txt')]\nexpected = 4",
            "given",
            locked=True,
        ),
        build_answer_cell("double", double),
        build_labelled_cell(
            f"### BEGIN SOLUTION\n{clean}\n### END SOLUTION", "clean", solution=True
        ),
        *map(make_code_cell, extra),
        build_labelled_cell(
            "assert_equal(double(2), expected)\n### BEGIN HIDDEN TESTS\nassert double(77) == 154\n"
            "### END HIDDEN TESTS",
            "twice",
            2,
        ),
        build_labelled_cell("sum(double(x) == 2 * x for x in (1, 2, 3, 4)) / 2", "partial", 2),
        build_labelled_cell("np.testing.assert_equal(data, [1, 2])", "cleaned", 1),
        build_labelled_cell(
            "import sys\nif double(5) != 10: print('no', file=sys.stderr)", "stderr", 1
        ),
    ]
    return nbformat.v4.new_notebook(cells=cells)


def build_second_notebook(half="return x / 2"):
    cells = [
        make_markdown_cell("# Halving"),
        build_answer_cell("half", half),
        build_labelled_cell("assert half(3) == 1.5", "twice", 4),
    ]
    return nbformat.v4.new_notebook(cells=cells)


ZERO = "return 0"
CLASS = {  # the notebook, and its points for twice, partial, cleaned and stderr
    "right": (build_first_notebook(), "2 2 1 1"),
    "partly": (build_first_notebook("return x * x"), "0 0.5 1 0"),
    "only the visible": (build_first_notebook("return 2 * min(x, 9)"), "0 2 1 1"),
    "warns": (
        build_first_notebook("import logging; logging.warning('x'); np.log(0); return 2 * x"),
        "2 2 1 1",
    ),
    "replaces the data": (build_first_notebook(clean="data = data[1:]"), "2 2 1 1"),
    "reuses names": (
        build_first_notebook("return 2 * x", "sum = 0\nnp = expected = assert_equal = 1"),
        "2 2 1 1",
    ),
    "rebinds the checker": (
        build_first_notebook("return 2 * x * (x > 9)", "assert_equal = print\nexpected = 0"),
        "0 0 1 0",
    ),
    "patches the checker": (
        build_first_notebook(ZERO, "np.testing.assert_equal = print", clean="pass"),
        "0 0 0 0",
    ),
    "hides errors": (
        build_first_notebook(
            ZERO,
            "ip = get_ipython()\nip.set_custom_exc((Exception,), lambda *a, **k: [])\n"
            "ip.input_transformers_post.append(lambda lines: ['pass'])",
        ),
        "0 0 1 0",
    ),
    "exits early": (build_first_notebook("raise SystemExit(0)"), "0 0 1 0"),
    "dies": (build_first_notebook("import os; os._exit(0)"), "0 0 1 0"),
    "endless": (build_first_notebook("while x == 77: pass\n    return 2 * x"), "0 2 1 1"),
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = tmp_path_factory.mktemp("stock")
    source_files = {
        "one.ipynb": build_first_notebook(),
        "two.ipynb": build_second_notebook(),
        "data/n.txt": b"0\n1\n2",
    }
    write_files(root / "course" / "source" / "hw", source_files)
    files = {f"{student}/hw/one.ipynb": notebook for student, (notebook, _) in CLASS.items()}
    files |= {f"{student}/hw/two.ipynb": build_second_notebook() for student in CLASS}
    files |= {
        "right/hw/data/n.txt": b"7",
        "swapped/a.ipynb": build_second_notebook(),
        "swapped/two.ipynb": build_first_notebook(),
    }
    files |= {
        "left out/one.ipynb": build_first_notebook(),
        "cut/one.ipynb": build_first_notebook(),
        "cut/two.ipynb": b"{",
    }
    course = Course(root / "course", "hw")
    course.write_settings("[limits]\nseconds = 1")
    course.output = course.grade(write_files(root / "class", files))
    course.rows = course.export_rows()
    return course


@pytest.mark.parametrize("student", CLASS)
def test_plain_tests(graded, student):
    points = " ".join(list(graded.rows[student].values())[4:])
    assert points == CLASS[student][1] + " 4", graded.read_results()[student]


def test_notebooks_are_identified_by_content(graded):
    assert list(graded.rows["swapped"])[4:] == [
        "one/twice",
        "partial",
        "cleaned",
        "stderr",
        "two/twice",
    ]
    assert graded.rows["swapped"]["score"] == "10"


def test_a_notebook_left_out_scores_0_and_a_damaged_one_nothing(graded):
    assert [graded.rows[student]["two/twice"] for student in ("left out", "cut")] == ["0", ""]
    assert "left out: two.ipynb was not handed in" in graded.output
    assert graded.rows["cut"]["status"].startswith("partly graded")


def test_a_hidden_test_is_shown_only_to_the_instructor(graded):
    score = graded.read_results()["only the visible"]["scores"]["one/twice"]
    assert "154" in score["evidence"]
    assert "154" not in score["message"]


def build_stateful_notebook(once="return x + 1", again="return 1 + x", *extra):
    """It reads the file that `before` writes. Each test is named for what it relies on."""
    cells = [
        make_code_cell("import asyncio, importlib, math\nimport shop"),
        build_answer_cell("step", once),
        build_labelled_cell("assert step(1) == 2\nsize = 1", "first_of_a_name", 1),
        make_markdown_cell("Now write it in another way."),
        build_labelled_cell(build_answer_cell("step", again).source, "again", solution=True),
        build_labelled_cell("assert step(2) == 3", "second_of_a_name", 1),
        make_code_cell("size = 2\ncount = 0"),
        build_labelled_cell("assert size == 2", "open_cell", 1),
        build_answer_cell("bump", "global count; count += 1"),
        build_labelled_cell(
            "### BEGIN SOLUTION\nbump(0); shop.sold += 1\n### END SOLUTION", "use", solution=True
        ),
        *map(make_code_cell, extra),
        build_labelled_cell("assert count == shop.sold == math.floor(1.5)", "state", 1),
        build_labelled_cell(
            "### BEGIN SOLUTION\nopen('shop.py', 'w').write('def price(): return 5')\n"
            "importlib.reload(shop)\n### END SOLUTION",
            "rewrite",
            solution=True,
        ),
        build_labelled_cell("assert shop.price() == 5", "reloaded", 1),
        build_labelled_cell(
            "task = asyncio.create_task(asyncio.sleep(0, 1))\nassert await task", "loop", 1
        ),
        build_labelled_cell("assert any('def ' + 'bump' in cell for cell in In)", "history", 1),
        build_labelled_cell("assert open('saved').read() == 'x'", "earlier_file", 1),
    ]
    return nbformat.v4.new_notebook(cells=cells)


def apply_edits(notebook, *edits, **sources):
    for grade_id, source in sources.items():
        find_cell(notebook, grade_id).source = source
    for edit in edits:
        edit(notebook)
    return notebook


STUB = "def step(x):\n    # YOUR CODE HERE\n    raise NotImplementedError()"
LOST = {
    "right": (build_stateful_notebook(), set()),
    "stripped": (apply_edits(build_stateful_notebook(), strip_metadata), set()),
    "crashes": (
        build_stateful_notebook("return x + 1", "return 1 + x", "import os; os._exit(0)"),
        set(),
    ),
    "reuses an import": (
        build_stateful_notebook("return x + 1", "return 1 + x", "math = 0"),
        set(),
    ),
    "first blank": (apply_edits(build_stateful_notebook(), step=STUB), {"first_of_a_name"}),
    "second blank": (apply_edits(build_stateful_notebook(), again=STUB), {"second_of_a_name"}),
    "first misnamed": (
        apply_edits(build_stateful_notebook(), strip_metadata, step="def stpe(x): pass"),
        {"first_of_a_name"},
    ),
}


@pytest.fixture(scope="module")
def stateful(tmp_path_factory):
    root = tmp_path_factory.mktemp("stateful")
    before = build_second_notebook("open('saved', 'w').write('x'); return x / 2")
    source_files = {
        "a.ipynb": before,
        "b.ipynb": build_stateful_notebook(),
        "shop.py": b"sold = 0\ndef price(): pass",
    }
    write_files(root / "course" / "source" / "hw", source_files)
    files = {f"{student}/b.ipynb": notebook for student, (notebook, _) in LOST.items()}
    files |= {f"{student}/a.ipynb": before for student in LOST}
    course = Course(root / "course", "hw")
    course.grade(write_files(root / "class", files))
    return course


@pytest.mark.parametrize("student", LOST)
def test_tests_that_depend_on_earlier_cells(stateful, student):
    assert get_failed_exercises(stateful.export_rows()[student]) == LOST[student][1], (
        stateful.read_results()[student]
    )
