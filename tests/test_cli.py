import json
import re

import nbformat
import pytest
from click.testing import CliRunner
from lesson_files import ROOT, build_solved_notebook, find_cell, load_notebook, save_notebook

from rlcourse.cli import main
from rlcourse.course.execution.limits import Limits
from rlcourse.course.grading.review import CellLimits
from rlcourse.course.workspace import selfcheck


def run_rlcourse(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def parse_statuses(result):
    return dict(re.findall(r"^  (\w+) +(passed|failed|unwritten)", result.output, re.M))


def get_failed_statuses(result):
    assert len(parse_statuses(result)) == 7, result.output
    return {name: status for name, status in parse_statuses(result).items() if status != "passed"}


def test_start_copies_the_lessons_and_never_overwrites(tmp_path):
    directory = tmp_path / "mes leçons"
    assert run_rlcourse("start", directory).exit_code == 0
    lesson = directory / "05_td" / "td.ipynb"
    assert lesson.read_bytes() == (ROOT / "notebooks" / "05_td" / "td.ipynb").read_bytes()
    lesson.write_text("my work")
    assert "kept" in run_rlcourse("start", directory).output
    assert lesson.read_text() == "my work"


def test_start_explains_a_directory_that_it_cannot_make(tmp_path):
    (tmp_path / "file").touch()
    result = run_rlcourse("start", tmp_path / "file" / "lessons")
    assert result.exit_code == 1
    assert "Cannot write" in result.output


def test_a_blank_notebook_exits_1(tmp_path):
    result = run_rlcourse("check", save_notebook(load_notebook("05_td"), tmp_path / "td.ipynb"))
    assert result.exit_code == 1
    assert set(parse_statuses(result).values()) == {"unwritten"}
    assert "0/15" in result.output
    assert "Written questions not answered yet: 2." in result.output


def test_a_solved_directory_exits_0_whatever_else_is_in_it(tmp_path):
    save_notebook(build_solved_notebook("05_td"), tmp_path / "05_td" / "td (1).ipynb")
    save_notebook(
        load_notebook("05_td"), tmp_path / "05_td" / ".ipynb_checkpoints" / "td-checkpoint.ipynb"
    )
    save_notebook(nbformat.v4.new_notebook(), tmp_path / "notes.ipynb")
    result = run_rlcourse("check", tmp_path)
    assert result.exit_code == 0, result.output
    assert "15/15" in result.output


def test_a_notebook_as_other_editors_save_it(tmp_path):
    notebook = build_solved_notebook("05_td")
    notebook.cells.insert(
        3, notebook.cells.pop(notebook.cells.index(find_cell(notebook, "check_td0_update")))
    )
    notebook.cells.remove(find_cell(notebook, "check_sarsa_update"))
    notebook.cells.insert(3, nbformat.v4.new_code_cell("%matplotlib widget\n!echo hello"))
    cells = [
        {"cell_type": cell.cell_type, "source": cell.source.replace("\n", "\r\n")}
        for cell in notebook.cells
    ]
    path = tmp_path / "td.ipynb.json"
    path.write_text(json.dumps({"cells": cells, "nbformat": 4}), encoding="utf-8-sig")
    result = run_rlcourse("check", path)
    assert result.exit_code == 0
    assert "failed" not in result.output


def test_each_failure_affects_only_its_own_exercise(tmp_path, monkeypatch):
    monkeypatch.setattr(selfcheck, "ALLOWANCE", CellLimits(Limits(seconds=2)))
    notebook = build_solved_notebook(
        "05_td",
        constant_alpha_mc_update="def constant_alpha_mc_update(V, s, G, alpha):\n    V[s] = G",
        td0_update="def td0_update(V, s, r, s_next, done, alpha, gamma)\n    pass",
        expected_sarsa_update="import os\ndef expected_sarsa_update(*x):\n    os._exit(0)",
        q_learning_update="while True: pass",
    )
    result = run_rlcourse("check", save_notebook(notebook, tmp_path / "td.ipynb"))
    assert result.exit_code == 1
    assert list(get_failed_statuses(result)) == [
        "constant_alpha_mc_update",
        "td0_update",
        "expected_sarsa_update",
        "q_learning_update",
    ]
    for expected_text in (
        "jumps all the way",
        "SyntaxError on line 1",
        "ended Python",
        "still running",
    ):
        assert expected_text in result.output


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        (b"", "it is empty"),
        (b'{"cells": [{"cell_', "damaged"),
        (b"%PDF-1.7 \xff\xfe", "it is a PDF"),
        (b"[1, 2]", "not a notebook"),
        (b"[" * 100_000, "damaged"),
        (b'{"cells": []}', "none of the graded exercises"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_explained(tmp_path, content, expected_text):
    (tmp_path / "td.ipynb").write_bytes(content)
    result = run_rlcourse("check", tmp_path / "td.ipynb")
    assert result.exit_code == 1
    assert expected_text in result.output
