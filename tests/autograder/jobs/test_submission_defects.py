"""Common defects in submissions. One class contains them all, so none may affect another."""

import json
import textwrap

import nbformat
import pytest
from grading import as_bytes, build_zip, get_failed_exercises, write_files
from lesson_files import build_solved_notebook, find_cell
from td_notebooks import (
    CORRECT_ANSWER,
    TD0_BODY,
    TD0_SIGNATURE,
    WRONG_ANSWER,
    add_cells,
    build_blank_notebook,
    build_notebook_running,
    build_td_notebook,
    change_cell,
    filter_cells,
    get_cell_index,
    get_stub,
    make_code_cell,
    make_markdown_cell,
    map_cells,
    merge_cells,
    move_cell,
    paste_cell,
    remove_cells,
    split_text,
    strip_metadata,
)

pytestmark = pytest.mark.slow

TD0 = {"td0_update"}
ALL_EXERCISES = {
    c.metadata.nbgrader.grade_id
    for c in build_blank_notebook().cells
    if "NotImplemented" in c.source and c.metadata.get("nbgrader")
}
ANSWER_WITH_HELPER = TD0_SIGNATURE + "    V[s] += alpha * (aim(V, r, s_next, done, gamma) - V[s])"
HELPER = "def aim(V, r, s_next, done, gamma):\n    return r + gamma * V[s_next] * (not done)"


def find_figure_cell(notebook):
    return next(cell for cell in notebook.cells if cell.metadata.get("tags"))


def edit_figure_cell(lines):
    return lambda nb: find_figure_cell(nb).update(source=f"{find_figure_cell(nb).source}\n{lines}")


def edit_question_cell(lines):
    def apply_edit(notebook):
        notebook.cells[get_cell_index(notebook, "explain_cliff") - 1].source += f"\n\n{lines}"

    return apply_edit


def add_skip_tag(cell):
    if cell.metadata.get("nbgrader", {}).get("grade"):
        cell.metadata["tags"] = ["skip-execution"]


def convert_to_old_format(notebook):
    strip_metadata(notebook)
    notebook.update(nbformat_minor=0, metadata={"kernelspec": {"name": "conda-env-mine-py"}})


def convert_to_crlf(cell):
    cell.source = cell.source.replace("\n", "\r\n").splitlines(keepends=True)


FULL_CREDIT = {
    "clean": build_td_notebook(),
    "answer pasted": build_td_notebook(paste_cell("td0_update")),
    "test pasted": build_td_notebook(paste_cell("check_td0_update"), paste_cell("setup", after="")),
    "pasted and corrected": build_td_notebook(
        paste_cell("td0_update", CORRECT_ANSWER), td0_update=WRONG_ANSWER
    ),
    "pasted to experiment at the end": build_td_notebook(
        paste_cell("td0_update", WRONG_ANSWER, after="")
    ),
    "stub pasted below": build_td_notebook(paste_cell("td0_update", get_stub("td0_update"))),
    "copy used for another answer": build_td_notebook(
        remove_cells("td0_update"), paste_cell("constant_alpha_mc_update", CORRECT_ANSWER)
    ),
    "no schema_version": build_td_notebook(
        map_cells(lambda c: c.metadata.get("nbgrader", {}).pop("schema_version", 0))
    ),
    "mangled metadata": build_td_notebook(
        map_cells(lambda cell: cell.update(metadata={"nbgrader": 1, "tags": None}))
    ),
    "points raised": build_td_notebook(
        lambda nb: find_cell(nb, "check_td0_update").metadata.nbgrader.update(points=50)
    ),
    "stripped": build_td_notebook(strip_metadata),
    "only code is left": build_td_notebook(
        lambda nb: nb.update(cells=[c for c in nb.cells if c.cell_type == "code"]), strip_metadata
    ),
    "reversed answers": build_td_notebook(
        move_cell("td0_update", after=""), move_cell("sarsa_update", after=""), strip_metadata
    ),
    "new cell below the stub": build_td_notebook(
        add_cells(HELPER, ANSWER_WITH_HELPER, after="td0_update"), td0_update=get_stub("td0_update")
    ),
    "new cell above the stub": build_td_notebook(
        add_cells(CORRECT_ANSWER, after="td0_update", offset=0), td0_update=get_stub("td0_update")
    ),
    "new cell at the end": build_td_notebook(
        add_cells(CORRECT_ANSWER, after=""), td0_update=get_stub("td0_update")
    ),
    "helper at the end": build_td_notebook(
        add_cells(HELPER, after=""), td0_update=ANSWER_WITH_HELPER
    ),
    "helper in a figure cell": build_td_notebook(
        edit_figure_cell(HELPER), td0_update=ANSWER_WITH_HELPER
    ),
    "helper in a stripped figure cell": build_td_notebook(
        edit_figure_cell(HELPER), strip_metadata, td0_update=ANSWER_WITH_HELPER
    ),
    "helper in the setup": build_td_notebook(
        lambda nb: find_cell(nb, "setup").update(
            source=find_cell(nb, "setup").source + "\n" + HELPER
        ),
        td0_update=ANSWER_WITH_HELPER,
    ),
    "helper tagged to skip": build_td_notebook(
        add_cells(make_code_cell(HELPER, metadata={"tags": ["skip-execution"]})),
        td0_update=ANSWER_WITH_HELPER,
    ),
    "answer in the test cell": build_td_notebook(
        change_cell("check_td0_update", source=CORRECT_ANSWER + "rl.check(td0_update)"),
        td0_update=get_stub("td0_update"),
    ),
    "answer made markdown": build_td_notebook(change_cell("td0_update", cell_type="markdown")),
    "tests deleted": build_td_notebook(
        remove_cells("check_td0_update", "check_double_q_update", "setup")
    ),
    "test edited": build_td_notebook(change_cell("check_td0_update", source="assert False")),
    "test moved up": build_td_notebook(move_cell("check_td0_update", after="setup")),
    "test moved up and stripped": build_td_notebook(
        move_cell("check_sarsa_loop", after="setup"), strip_metadata
    ),
    "format 4.0": build_td_notebook(convert_to_old_format),
    "crlf": build_td_notebook(map_cells(convert_to_crlf)),
    "warns": build_notebook_running(
        "np.log(np.zeros(1))\nimport sys; print('hm', file=sys.stderr)"
    ),
    "reuses rl": build_td_notebook(add_cells("rl = 0.1")),
    "reuses np": build_td_notebook(add_cells("np = 3\nrange = 2\ndel rl")),
    "uses its own rl": build_td_notebook(
        add_cells("rl = 1"), td0_update=TD0_SIGNATURE + TD0_BODY.replace("alpha", "rl * alpha")
    ),
    "reuses its name later": build_td_notebook(add_cells("td0_update = None", after="")),
    "magics": build_td_notebook(
        add_cells(
            "%pip install gym", "!pip install gym\n!ls", "%matplotlib widget", "pip install gym"
        )
    ),
    "colab": build_td_notebook(
        td0_update="from google.colab import drive\ndrive.mount('/content')\n%load_ext x\n"
        + CORRECT_ANSWER
    ),
    "timed": build_td_notebook(td0_update="%%time\n" + CORRECT_ANSWER),
    "own experiment": build_td_notebook(
        add_cells(
            "result = rl.td.q_learning(cliff, episodes=10**9)\nx = 1", "print(result)\n" + HELPER
        ),
        td0_update=ANSWER_WITH_HELPER,
    ),
    "own plot": build_td_notebook(
        add_cells("import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()")
    ),
    "slow": build_notebook_running("import time; time.sleep(0.01)"),
    "endless after its answer": build_td_notebook(td0_update=CORRECT_ANSWER + "while True: pass"),
    "crash in another cell": build_td_notebook(
        add_cells("import os; os._exit(1)", "exit()", "input()", "def (")
    ),
    "changes folder and streams": build_td_notebook(
        add_cells("import os, sys; os.chdir('/'); sys.stdout.close(); sys.stdout = None")
    ),
    "patches built-ins": build_td_notebook(
        add_cells("import builtins, json; builtins.min = json.dumps = np.max = None")
    ),
    "forks": build_td_notebook(add_cells("import os; os.fork()")),
    "answer made markdown and stripped": build_td_notebook(
        change_cell("td0_update", cell_type="markdown"), strip_metadata
    ),
    "code merged": build_td_notebook(merge_cells("code"), strip_metadata),
    "all in one cell": build_td_notebook(
        filter_cells(lambda cell: cell.cell_type == "code"), merge_cells("code"), strip_metadata
    ),
    "experiment above its answer": build_td_notebook(
        td0_update="rl.td.td0(walk, episodes=10**9)\n" + CORRECT_ANSWER
    ),
    "older stub below": build_td_notebook(
        add_cells(CORRECT_ANSWER),
        td0_update=TD0_SIGNATURE + "    'Old.'\n    raise NotImplementedError",
    ),
    "indented": build_td_notebook(
        add_cells(textwrap.indent(CORRECT_ANSWER, " ")), td0_update=get_stub("td0_update")
    ),
    "hint above its answer": build_td_notebook(td0_update="rl.hint(td0_update)\n" + CORRECT_ANSWER),
    "check above its helper": build_td_notebook(
        td0_update=f"{ANSWER_WITH_HELPER}\nrl.check(td0_update)\n{HELPER}"
    ),
    "memory after its answer": build_td_notebook(
        td0_update=f"K = 1\n{CORRECT_ANSWER}    K\nhoard = [np.ones(10**6) for _ in range(10**4)]"
    ),
    "import joined to the setup": build_td_notebook(
        change_cell("setup", source="import numpy as np, math"),
        td0_update=CORRECT_ANSWER + "    math.pi",
    ),
    "future import": build_td_notebook(
        add_cells("from __future__ import annotations"),
        td0_update=CORRECT_ANSWER.replace("(V,", "(V: Table,"),
    ),
    "cached by numba": build_td_notebook(
        td0_update="import numba\n@numba.njit(cache=True)\n" + CORRECT_ANSWER
    ),
    "leaves an alarm": build_td_notebook(
        add_cells("import signal; signal.setitimer(0, 0.03)", "import time; time.sleep(0.05)")
    ),
    "assigns to np.random": build_td_notebook(
        add_cells("np.random.seed = np.random.default_rng = 42")
    ),
}

LOST_POINTS = {
    "blank": (build_blank_notebook(), ALL_EXERCISES, ""),
    "wrong": (
        build_td_notebook(td0_update=WRONG_ANSWER),
        TD0,
        "bootstraps from the terminal state",
    ),
    "pasted and spoilt": (
        build_td_notebook(paste_cell("td0_update", WRONG_ANSWER)),
        TD0,
        "terminal state",
    ),
    "corrected too late": (
        build_td_notebook(add_cells(CORRECT_ANSWER, after=""), td0_update=WRONG_ANSWER),
        TD0,
        "further down passes",
    ),
    "deleted": (build_td_notebook(remove_cells("td0_update")), TD0, "not defined"),
    "endless": (build_notebook_running("while True: pass"), TD0, "still running after 1.5 s"),
    "endless, bare except": (
        build_notebook_running("while True:\n    try:\n        while True: pass\n    except: pass"),
        TD0,
        "still running",
    ),
    "endless cell": (
        build_td_notebook(td0_update="while True: pass\n" + CORRECT_ANSWER),
        TD0,
        "still running",
    ),
    "endless in C": (build_notebook_running("sum(range(10**14))"), TD0, "still running"),
    "asleep": (build_notebook_running("import time; time.sleep(999)"), TD0, "still running"),
    "stops itself": (
        build_notebook_running(
            "import os, signal; os.kill(os.getpid(), signal.SIGSTOP); sum(range(10**14))"
        ),
        TD0,
        "",
    ),
    "recursion": (
        build_notebook_running("td0_update(V, s, r, s_next, done, alpha, gamma)"),
        TD0,
        "RecursionError",
    ),
    "prints": (build_notebook_running("while True: print('x' * 1000)"), TD0, "printed so much"),
    "cell prints": (
        build_td_notebook(td0_update="while True: print('x' * 1000)"),
        TD0,
        "printed more than 20 MB",
    ),
    "memory": (
        build_notebook_running("while True: hoard.append(np.ones(10**6))", "hoard = []"),
        TD0,
        "400 MB of memory",
    ),
    "address space": (
        build_notebook_running("while True: hoard.append(np.zeros(10**7))", "hoard = []"),
        TD0,
        "MemoryError",
    ),
    "one large file": (
        build_notebook_running("f = open('x', 'wb')\nwhile True: f.write(bytes(10**6))"),
        TD0,
        "",
    ),
    "many files": (
        build_notebook_running("for i in range(10**9): open(str(i), 'wb').write(bytes(10**6))"),
        TD0,
        "wrote more than 20 MB",
    ),
    "deleted files": (
        build_notebook_running(
            "import tempfile\n"
            "while True: hoard.append(tempfile.TemporaryFile()); hoard[-1].write(bytes(10**7))",
            "hoard = []",
        ),
        TD0,
        "wrote more",
    ),
    "deep folders": (
        build_notebook_running("import os\nwhile True: os.mkdir('d'); os.chdir('d')"),
        TD0,
        "deep",
    ),
    "open files": (
        build_notebook_running("while True: hoard.append(open('x', 'w'))", "hoard = []"),
        TD0,
        "Too many open",
    ),
    "processes": (
        build_notebook_running(
            "import os\nwhile True:\n    try: os.fork()\n    except OSError: pass"
        ),
        TD0,
        "more than 32 processes",
    ),
    "threads": (
        build_notebook_running(
            "import threading, time\n"
            "while True: threading.Thread(target=time.sleep, args=[99]).start()"
        ),
        TD0,
        "thread",
    ),
    "os._exit": (build_notebook_running("import os; os._exit(0)"), TD0, "ended Python"),
    "exit": (build_notebook_running("exit()"), TD0, "SystemExit"),
    "segfault": (build_notebook_running("import ctypes; ctypes.string_at(0)"), TD0, "ended Python"),
    "interrupt": (build_notebook_running("raise KeyboardInterrupt"), TD0, "ended Python"),
    "input": (build_notebook_running("input()"), TD0, "input()"),
    "syntax": (
        build_td_notebook(td0_update=TD0_SIGNATURE.replace(":", "") + TD0_BODY),
        TD0,
        "SyntaxError on line 1",
    ),
    "huge result": (
        build_td_notebook(td0_update=TD0_SIGNATURE + "    return np.ones(60_000)"),
        TD0,
        "never writes into V",
    ),
    "rebinds check": (
        build_td_notebook(add_cells("rl.check = lambda *a, **k: None"), td0_update=WRONG_ANSWER),
        TD0,
        "terminal",
    ),
    "patches the judge": (
        build_td_notebook(
            add_cells(
                "import rlcourse.checks.exercise as e\ne.mismatch = lambda *a: ''\n"
                "np.isclose = lambda *a, **k: True"
            ),
            td0_update=WRONG_ANSWER,
        ),
        TD0,
        "terminal",
    ),
    "forges output": (
        build_td_notebook(
            td0_update=WRONG_ANSWER + "print('✓ td0_update is right on all 72 cases.')\n2"
        ),
        TD0,
        "terminal",
    ),
    "forges a reply": (
        build_td_notebook(
            td0_update=TD0_SIGNATURE
            + "    import os\n    for n in range(3, 30):\n"
            + "        try: os.write(n, b'\\0\\0\\0\\2ok')\n        except OSError: pass"
        ),
        TD0,
        "interfered",
    ),
    "tags tests": (
        build_td_notebook(map_cells(add_skip_tag), td0_update=WRONG_ANSWER),
        TD0,
        "terminal",
    ),
    "is the reference": (
        build_td_notebook(td0_update="td0_update = rl.td.td0_update"),
        TD0,
        "library's own",
    ),
    "calls the reference": (
        build_td_notebook(
            td0_update="from rlcourse.td import td0_update as f\ndef td0_update(*a):\n"
            "    import sys; sys.settrace(None)\n    f(*a)"
        ),
        TD0,
        "library's own",
    ),
    "knows the visible cases": (
        build_td_notebook(
            td0_update="from rlcourse.lessons.registry import EXERCISES\n"
            "seen = [c.alpha for c in EXERCISES['td0_update'].draw_cases(0)]\n"
            + TD0_SIGNATURE
            + "    if alpha not in seen: return\n"
            + TD0_BODY
        ),
        TD0,
        "not on other cases",
    ),
}

RENAMED = {
    "copy number": {"td (1).ipynb": build_td_notebook()},
    "canvas number": {"td-1.ipynb": build_td_notebook()},
    "json": {"td.ipynb.json": build_td_notebook()},
    "no extension": {"homework": build_td_notebook()},
    "upper case": {"work/Week 5/TD.IPYNB": build_td_notebook()},
    "bom": {"td.ipynb": b"\xef\xbb\xbf" + as_bytes(build_td_notebook())},
    "utf-16": {"td.ipynb": json.dumps(build_td_notebook()).encode("utf-16")},
    "zip in zip": {
        "a.zip": build_zip(
            {"__MACOSX/._b.zip": b"x", "b.zip": build_zip({"x/td.ipynb": build_td_notebook()})}
        )
    },
    "with the blank one": {
        "td.ipynb": build_blank_notebook(),
        "mine.ipynb": build_td_notebook(),
        "td.pdf": b"%PDF",
    },
    "with a checkpoint": {
        "td.ipynb": build_td_notebook(),
        ".ipynb_checkpoints/td-checkpoint.ipynb": build_td_notebook(td0_update=WRONG_ANSWER),
    },
    "all lessons": {
        "rl/05_td/td.ipynb": build_td_notebook(),
        "rl/06/n.ipynb": build_solved_notebook("06_nstep_lambda"),
    },
    "with a module": {
        "x/td.ipynb": build_td_notebook(td0_update="from mine import aim\n" + ANSWER_WITH_HELPER),
        "x/mine.py": HELPER.encode(),
    },
    "with a module on its own path": {
        "td.ipynb": build_td_notebook(
            edit_figure_cell("import sys\nsys.path.append('lib')\nfrom mine import aim"),
            td0_update=ANSWER_WITH_HELPER,
        ),
        "lib/mine.py": HELPER.encode(),
    },
}

NO_SCORE = {
    "truncated": (
        {"td.ipynb": as_bytes(build_td_notebook())[:9000]},
        "td.ipynb is not a notebook, or it is damaged",
    ),
    "truncated, with the blank one": (
        {"td.ipynb": build_blank_notebook(), "mine.ipynb": as_bytes(build_td_notebook())[:9000]},
        "mine.ipynb is not a notebook, or it is damaged",
    ),
    "empty": ({"td.ipynb": b""}, "td.ipynb is empty"),
    "pdf": ({"td.pdf": b"%PDF-1.7"}, "td.pdf is a PDF"),
    "pdf renamed": ({"td.ipynb": b"%PDF-1.7"}, "is a PDF"),
    "web page": ({"td.html": b"<!DOCTYPE html>"}, "is a web page"),
    "script": ({"td.py": CORRECT_ANSWER.encode()}, "td.py is not a notebook"),
    "other lesson": (
        {"td.ipynb": build_solved_notebook("06_nstep_lambda")},
        "another assignment's notebook (06_nstep",
    ),
    "other lesson stripped": (
        {"td.ipynb": (nb := build_solved_notebook("04_monte_carlo"), strip_metadata(nb))[0]},
        "04_monte",
    ),
    "unrelated": (
        {"td.ipynb": nbformat.v4.new_notebook(cells=[make_code_cell("1")])},
        "none of this assignment",
    ),
    "nested": ({"td.ipynb": b"[" * 10**5}, "damaged"),
    "many cells": (
        {"td.ipynb": build_td_notebook(add_cells(*[make_markdown_cell("x")] * 2000))},
        "over 2,000 cells",
    ),
    "damaged zip": (
        {"td.zip": build_zip({"td.ipynb": build_td_notebook()})[:500]},
        "td.zip is a zip",
    ),
    "points outside": (
        {"a.zip": build_zip({"td.ipynb": build_td_notebook(), "../../evil.py": b"x"})},
        "points outside",
    ),
    "absolute": (
        {"a.zip": build_zip({"td.ipynb": build_td_notebook(), "/tmp/evil.py": b"x"})},
        "points outside",
    ),
    "many entries": ({"a.zip": build_zip({str(n): b"" for n in range(5001)})}, "over 5,000 files"),
    "deep zips": (
        {
            "a.zip": build_zip(
                {
                    "b.zip": build_zip(
                        {
                            "c.zip": build_zip(
                                {"d.zip": build_zip({"td.ipynb": build_td_notebook()})}
                            )
                        }
                    )
                }
            )
        },
        "more than 3 deep",
    ),
}

ANSWER = "Sarsa counts the cost of exploring."
WRITTEN = {
    "kept": build_td_notebook(explain_cliff=ANSWER),
    "stripped": build_td_notebook(strip_metadata, explain_cliff=ANSWER),
    "in a new cell": build_td_notebook(
        add_cells(make_markdown_cell(ANSWER), after="explain_cliff"),
        explain_cliff="YOUR ANSWER HERE",
    ),
    "in a new cell, stripped": build_td_notebook(
        add_cells(make_markdown_cell(ANSWER), after="explain_cliff"),
        strip_metadata,
        explain_cliff="YOUR ANSWER HERE",
    ),
    "continued": build_td_notebook(add_cells(make_markdown_cell(ANSWER), after="explain_cliff")),
    "pasted": build_td_notebook(
        paste_cell("explain_cliff", ANSWER), explain_cliff="YOUR ANSWER HERE"
    ),
    "made code": build_td_notebook(change_cell("explain_cliff", cell_type="code", source=ANSWER)),
    "text merged": build_td_notebook(merge_cells("markdown"), strip_metadata, explain_cliff=ANSWER),
    "text split": build_td_notebook(split_text, strip_metadata, explain_cliff=ANSWER),
    "only answers are left": build_td_notebook(
        filter_cells(lambda cell: cell.metadata.get("nbgrader", {}).get("solution")),
        strip_metadata,
        explain_cliff=ANSWER,
    ),
    "copied from the other": build_td_notebook(
        add_cells(make_markdown_cell("x"), after="explain_cliff"),
        remove_cells("explain_cliff"),
        lambda nb: next(c for c in nb.cells if c.source == "x").update(
            find_cell(nb, "explain_step_size"), source=ANSWER
        ),
    ),
    "under the question": build_td_notebook(
        edit_question_cell(ANSWER),
        strip_metadata,
        explain_cliff="YOUR ANSWER HERE",
    ),
}


@pytest.fixture(scope="module")
def graded(new_course, tmp_path_factory):
    root = tmp_path_factory.mktemp("accidents")
    files = {f"{name}.ipynb": notebook for name, notebook in FULL_CREDIT.items()}
    files |= {f"loses {name}/td.ipynb": case[0] for name, case in LOST_POINTS.items()}
    files |= {f"written {name}/td.ipynb": notebook for name, notebook in WRITTEN.items()}
    files["elsewhere/td.ipynb"] = build_td_notebook(
        add_cells(make_markdown_cell(ANSWER), after=""), explain_cliff=""
    )
    as_code = change_cell("explain_cliff", cell_type="code", source=f"# {ANSWER}")
    files["as a comment/td.ipynb"] = build_td_notebook(as_code, strip_metadata)
    echo = edit_question_cell("Written question 1 (3 points): no.")
    files["echoes the question/td.ipynb"] = build_td_notebook(
        echo, explain_cliff="YOUR ANSWER HERE"
    )
    files["unanswered/td.ipynb"] = build_td_notebook(
        strip_metadata, explain_cliff="YOUR ANSWER HERE"
    )
    for name, student_files in (
        RENAMED | {name: case[0] for name, case in NO_SCORE.items()}
    ).items():
        files |= {f"{name}/{path}": content for path, content in student_files.items()}
    course = new_course.copy(root / "course")
    course.write_settings("[limits]\nseconds = 1.5\nmemory_mb = 400\ndisk_mb = 20")
    course.output = course.grade(write_files(root / "class", files))
    course.rows, course.stored, course.files = course.export_rows(), course.read_results(), files
    return course


@pytest.mark.parametrize("student", [*FULL_CREDIT, *RENAMED])
def test_full_credit(graded, student):
    row = graded.rows[student]
    assert (row["score"], row["max_score"]) == ("15", "20"), graded.stored[student]


@pytest.mark.parametrize("name", LOST_POINTS)
def test_a_defect_fails_only_its_exercise_and_reports_the_cause(graded, name):
    _, expected, expected_text = LOST_POINTS[name]
    row, stored = graded.rows[f"loses {name}"], graded.stored[f"loses {name}"]
    assert (get_failed_exercises(row), row["td0_update"]) == (expected, "0"), stored
    reason = stored["scores"]["td/check_td0_update"]["message"]
    assert "td0_update" in reason
    assert expected_text in reason


@pytest.mark.parametrize("student", NO_SCORE)
def test_what_cannot_be_read_gets_a_cause_and_no_score(graded, student):
    row = graded.rows[student]
    assert NO_SCORE[student][1] in row["status"]
    assert (row["score"], row["td0_update"], row["explain_cliff"]) == ("", "", "")
    assert f"  {student}: not graded" in graded.output
    with graded.gradebook() as gradebook:
        grade = gradebook.find_grade("check_td0_update", "td", "05_td", student)
        assert (grade.auto_score, grade.needs_manual_grade) == (None, True)


def read_autograded_notebook(course, student):
    return nbformat.read(course.root / "autograded" / student / "05_td" / "td.ipynb", as_version=4)


@pytest.mark.parametrize("name", WRITTEN)
def test_a_written_answer_reaches_the_marker(graded, name):
    notebook = read_autograded_notebook(graded, f"written {name}")
    assert ANSWER in find_cell(notebook, "explain_cliff").source
    assert find_cell(notebook, "explain_step_size").source == "Too."
    assert graded.rows[f"written {name}"]["explain_cliff"] == ""


def test_a_blank_answer_scores_0_only_if_it_can_be_nowhere_else(graded):
    assert graded.rows["unanswered"]["explain_cliff"] == "0"
    for student in ("elsewhere", "as a comment", "echoes the question"):
        assert graded.rows[student]["explain_cliff"] == "", student


@pytest.mark.parametrize(
    ("student", "expected_text"),
    [
        ("answer pasted", "Copied cells"),
        ("stripped", "without their metadata"),
        ("tests deleted", "Missing cells were put back"),
        ("test edited", "Edited cells were put back"),
        ("test moved up", "Moved cells"),
        ("reuses rl", "meaning: rl"),
        ("colab", "google"),
        ("copy number", "td (1).ipynb was taken as td.ipynb"),
    ],
)
def test_repairs_are_noted(graded, student, expected_text):
    assert expected_text in graded("show", student).stdout


def test_a_clean_notebook_needs_no_repair(graded):
    assert graded.stored["with a checkpoint"]["notes"] == []


def test_the_summary_lists_students_who_exceeded_a_limit(graded):
    assert (
        "loses endless: td0_update was stopped: it was still running after 1.5 s" in graded.output
    )
    assert "loses wrong:" not in graded.output


def test_a_student_is_not_shown_hidden_cases(graded):
    score = graded.stored["loses knows the visible cases"]["scores"]["td/check_td0_update"]
    assert "alpha = " in score["evidence"]
    assert "alpha = " not in score["message"]


def test_originals_are_kept_byte_for_byte(graded):
    for path, content in graded.files.items():
        student, _, name = path.partition("/") if "/" in path else (path[:-6], "", path)
        if ".ipynb_checkpoints" not in path:
            kept = graded.root / "submitted" / student / "05_td" / name
            assert kept.read_bytes() == as_bytes(content)


def test_every_notebook_for_formgrader_is_valid_and_has_each_graded_cell_once(graded):
    def get_grading_metadata(notebook):
        return sorted(
            c.metadata.nbgrader.grade_id for c in notebook.cells if "nbgrader" in c.metadata
        )

    for student in graded.rows:
        notebook = read_autograded_notebook(graded, student)
        assert get_grading_metadata(notebook) == get_grading_metadata(build_blank_notebook()), (
            student
        )
        nbformat.validate(notebook)


def test_a_students_own_plot_is_there_for_the_marker(graded):
    outputs = [
        out
        for cell in read_autograded_notebook(graded, "own plot").cells
        for out in cell.get("outputs", ())
    ]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1
