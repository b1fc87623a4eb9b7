"""Progress, worked solutions, refreshing a notebook, and the doctor."""

import json
import os
import subprocess
import sys

import nbformat
import pytest
from click.testing import CliRunner
from grading import as_bytes, write_files
from lesson_files import LESSONS, build_solved_notebook, find_cell, load_notebook, save_notebook
from td_notebooks import (
    CORRECT_ANSWER,
    WRONG_ANSWER,
    add_cells,
    build_blank_notebook,
    build_td_notebook,
    change_cell,
    make_markdown_cell,
    remove_cells,
    strip_metadata,
)

import rlcourse as rl
from rlcourse.cli import main
from rlcourse.core.messages import Feedback
from rlcourse.course.workspace import handout, selfcheck
from rlcourse.lessons.registry import EXERCISES


def run_rlcourse(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def execute_source(source):
    exec(source, scope := {"np": __import__("numpy"), "rl": rl})
    return scope


@pytest.fixture
def work_directory(tmp_path, monkeypatch):
    run_rlcourse("start", directory := tmp_path / "mes leçons")
    monkeypatch.chdir(directory / "05_td")
    return directory


def test_status_follows_the_checks(work_directory):
    assert "Next: sample_average_update, in 01_bandits/bandits.ipynb" in run_rlcourse("status")
    rl.check(execute_source(CORRECT_ANSWER)["td0_update"])
    with pytest.raises(rl.CheckFailed):
        rl.check(lambda V, s, G, alpha: None, "constant_alpha_mc_update")
    output = run_rlcourse("status", work_directory)
    assert "✗✓○○○○○     1 of 7 passed  tried: constant_alpha_mc_update" in output
    assert "Next: constant_alpha_mc_update, in 05_td/td.ipynb" in output
    assert 'href="../05_td/td.ipynb"' in rl.status()._repr_html_()


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "pas', b"[]", b"\xff", b'{"format": "x"}'])
def test_damaged_progress_loses_nothing_and_check_rebuilds_it(work_directory, damage):
    (work_directory / "progress.json").write_bytes(damage)
    assert "No work is lost" in run_rlcourse("status")
    rl.check(execute_source(CORRECT_ANSWER)["td0_update"])
    assert "1 of 7" in run_rlcourse("status")
    if not damage:
        run_rlcourse(
            "check", save_notebook(build_td_notebook(), work_directory / "05_td" / "td.ipynb")
        )
        assert "7 of 7" in run_rlcourse("status")
        assert "Next: n_step_return" in run_rlcourse("status")


def test_progress_from_a_newer_release_is_not_overwritten(work_directory):
    (work_directory / "progress.json").write_text('{"format": 2}')
    rl.check(execute_source(CORRECT_ANSWER)["td0_update"])
    assert (work_directory / "progress.json").read_text() == '{"format": 2}'
    assert "newer rlcourse" in run_rlcourse("status", code=1)


def test_a_check_outside_a_work_directory_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rl.check(execute_source(CORRECT_ANSWER)["td0_update"])
    assert not list(tmp_path.iterdir())
    assert "rlcourse start" in run_rlcourse("status", code=1)


@pytest.mark.parametrize("name", EXERCISES)
def test_each_worked_solution_has_its_code_and_reasoning(name):
    solution = rl.solution(name)
    assert f"def {EXERCISES[name].signature}" in solution.code
    assert "###" not in solution.code
    assert len(solution.reasoning.split()) > 30


def test_solutions_are_off_throughout_an_instructors_bundle(work_directory, monkeypatch):
    assert "Rubric" in repr(rl.solution("explain_cliff"))
    assert "rl.solution" in repr(rl.hint("td0_update"))
    write_files(
        work_directory,
        {
            "05_td/handout.json": handout.serialize_handout(
                "05_td", "", {"td": build_blank_notebook()}, {}
            )
        },
    )
    for directory in ("05_td", "00_welcome", "."):
        monkeypatch.chdir(work_directory / directory)
        assert "rl.solution" not in repr(rl.hint("td0_update"))
        with pytest.raises(Feedback, match="turned off"):
            rl.solution("td0_update")


def get_sources(notebook):
    return [cell.source for cell in notebook.cells]


def make_outdated(notebook):
    figure = next(cell for cell in notebook.cells if cell.metadata.get("tags"))
    figure.source = figure.source.replace("rl.", "rl.old_")
    notebook.cells[0].source = notebook.cells[0].source.replace(" the ", " teh ", 1)


ADD_STUDENT_CELLS = add_cells(
    "def helper():\n    return 1", make_markdown_cell("My note"), after="td0_update"
)
INTACT_NOTEBOOK = json.dumps(
    build_td_notebook(ADD_STUDENT_CELLS), indent=1, sort_keys=True
).encode()
DAMAGED_NOTEBOOKS = {
    "stripped": as_bytes(build_td_notebook(ADD_STUDENT_CELLS, strip_metadata)),
    "cells deleted": as_bytes(
        build_td_notebook(ADD_STUDENT_CELLS, remove_cells("setup", "check_sarsa_loop"))
    ),
    "test edited": as_bytes(
        build_td_notebook(ADD_STUDENT_CELLS, change_cell("check_sarsa_update", source=""))
    ),
    "outdated": as_bytes(build_td_notebook(ADD_STUDENT_CELLS, make_outdated)),
    "cut short": INTACT_NOTEBOOK[:-300],
    "conflict": INTACT_NOTEBOOK.replace(
        b' "cells": [\n', b' "cells": [\n<<<<<<< HEAD\n=======\n>>>>>>> x\n'
    ),
    "comma lost": INTACT_NOTEBOOK.replace(b"},", b"}", 5),
}


@pytest.mark.parametrize("kind", DAMAGED_NOTEBOOKS)
def test_refresh_preserves_answers_and_keeps_a_backup(work_directory, kind):
    path = (
        write_files(work_directory, {"05_td/td.ipynb": DAMAGED_NOTEBOOKS[kind]})
        / "05_td"
        / "td.ipynb"
    )
    assert "9 answers, and 2 cells" in run_rlcourse("refresh", path)
    fresh = nbformat.read(path, as_version=4)
    nbformat.validate(fresh)
    assert get_sources(fresh) == get_sources(build_td_notebook(ADD_STUDENT_CELLS))
    assert (
        find_cell(fresh, "td0_update").metadata
        == find_cell(build_blank_notebook(), "td0_update").metadata
    )
    run_rlcourse("refresh", path)
    assert (path.parent / "backups" / "td-1.ipynb").read_bytes() == DAMAGED_NOTEBOOKS[kind]
    assert get_sources(nbformat.read(path, as_version=4)) == get_sources(fresh)


@pytest.mark.parametrize("lesson", LESSONS)
def test_refresh_changes_nothing_in_an_intact_notebook(tmp_path, lesson):
    run_rlcourse(
        "refresh", path := save_notebook(build_solved_notebook(lesson), tmp_path / "mine.ipynb")
    )
    assert nbformat.read(path, as_version=4) == build_solved_notebook(lesson)


def test_refresh_replaces_an_empty_lesson_and_leaves_other_notebooks_alone(work_directory):
    write_files(work_directory, {"05_td/td.ipynb": b"", "notes.ipynb": nbformat.v4.new_notebook()})
    assert "0 answers" in run_rlcourse("refresh", "td.ipynb")
    assert nbformat.read("td.ipynb", as_version=4) == load_notebook("05_td")
    assert "is unchanged" in run_rlcourse("refresh", work_directory / "notes.ipynb", code=1)


def test_the_doctor_accepts_a_working_installation(work_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "none"))
    assert "✗" not in run_rlcourse("doctor")


def test_the_doctor_diagnoses_a_broken_installation(work_directory, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    kernel = {
        "argv": [str(tmp_path / "bare/bin/python")],
        "display_name": "x",
        "language": "python",
    }
    files = {
        "jupyter/kernels/python3/kernel.json": kernel,
        "jupyter/labextensions/@jupyter-widgets/jupyterlab-manager/package.json": {
            "version": "3.1.0"
        },
        "old/numpy-1.24.0.dist-info/METADATA": b"Name: numpy\nVersion: 1.24.0\n",
    }
    write_files(tmp_path, files)
    moved = build_td_notebook(lambda notebook: notebook.metadata.kernelspec.update(name="gone"))
    write_files(
        work_directory, {"05_td/random.py": b"", "03_dp/dp.ipynb": b"{", "05_td/td.ipynb": moved}
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.syspath_prepend(tmp_path / "old")
    output = run_rlcourse("doctor", code=1)
    for expected_text in (
        "another Python. There: ModuleNotFoundError: No module named 'rlcourse'",
        "too old for ipywidgets 8",
        "numpy is version 1.24.0",
        "hides the library random",
        "rlcourse refresh",
        "asks for the kernel gone",
    ):
        assert expected_text in output


def test_a_check_prints_with_a_legacy_encoding_and_no_posix_modules(tmp_path):
    absent = (
        "import os, psutil, sys\ndel os.fork\n"
        "sys.modules.update(resource=None, fcntl=None, pwd=None)\n"
    )
    script = f"{absent}import rlcourse as rl\n{CORRECT_ANSWER}rl.check(td0_update)"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path)
    assert b"td0_update is right" in output


def test_a_failed_update_rule_points_to_the_step_through():
    with pytest.raises(rl.CheckFailed, match=r"rl\.step_through\(td0_update\)"):
        rl.check(execute_source(WRONG_ANSWER)["td0_update"])


@pytest.mark.parametrize("subdirectory", [".", "05_td"])
def test_start_inside_the_work_directory_restores_a_deleted_lesson(
    work_directory, monkeypatch, subdirectory
):
    monkeypatch.chdir(work_directory / subdirectory)
    (lesson := work_directory / "05_td" / "td.ipynb").unlink()
    assert "rlcourse start" in run_rlcourse("refresh", lesson, code=1)
    run_rlcourse("start")
    assert lesson.exists()
    assert not list(work_directory.rglob("rl-lessons"))


def test_start_does_not_fill_a_directory_that_merely_holds_an_assignment(tmp_path, monkeypatch):
    (tmp_path / "05_td").mkdir()
    monkeypatch.chdir(tmp_path)
    run_rlcourse("start")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["05_td", "rl-lessons"]


def test_lab_opens_the_welcome_until_work_has_begun(work_directory, monkeypatch):
    opened = []
    monkeypatch.setattr(
        "rlcourse.course.workspace.jupyter.open_lab", lambda *arguments: opened.append(arguments[1])
    )
    run_rlcourse("lab")
    rl.check(execute_source(CORRECT_ANSWER)["td0_update"])
    run_rlcourse("lab")
    assert opened == [work_directory / "00_welcome" / "welcome.ipynb", None]


def test_check_needs_no_path_and_quotes_a_failed_line_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no lessons here" in run_rlcourse("check", code=1)
    save_notebook(
        build_td_notebook(add_cells("oops + 1", after="td0_update")),
        tmp_path / "rl-lessons" / "05_td" / "td.ipynb",
    )
    output = run_rlcourse("check")
    assert "15/15" in output
    assert output.count("oops + 1") == 1


def test_refresh_explains_a_backup_that_it_cannot_write(work_directory):
    (work_directory / "05_td" / "backups").touch()
    output = run_rlcourse("refresh", "td.ipynb", code=1)
    assert "is unchanged" in output
    assert "Errno" not in output


@pytest.mark.parametrize("help_function", [rl.hint, rl.solution])
def test_help_asked_for_by_number_says_how_to_ask(help_function):
    with pytest.raises(Feedback, match=r"function or its name.*it got 1"):
        help_function(1)


def test_lesson_1_names_the_model_answers_of_its_written_questions():
    source_text = "".join(get_sources(load_notebook("01_bandits")))
    for name in ("explain_reward_design", "explain_drift"):
        assert f'rl.solution("{name}")' in source_text


def test_a_bandit_rule_is_stepped_through_with_bandit_terminology():
    assert "returns nothing" in repr(rl.step_through(lambda *_: None, "sample_average_update"))
    page = rl.step_through(lambda *_: None, "contextual_update").html(1)
    assert "arm 1" in page
    assert not [word for word in ("terminal", "(end)", "left") if word in page]


def test_status_shows_the_welcomes_exercise(work_directory):
    def expected_reward(probs, rewards):
        return probs @ rewards

    def get_welcome_row():
        return run_rlcourse("status").splitlines()[0].split()

    assert get_welcome_row() == ["00_welcome", "○", "0", "of", "1", "passed"]
    rl.check(expected_reward)
    (demonstration,) = (
        c.source for c in load_notebook("00_welcome").cells if "as diagnosis" in c.source
    )
    execute_source(demonstration)  # its wrong answer is not the learner's
    assert get_welcome_row() == ["00_welcome", "✓", "1", "of", "1", "passed"]
    assert "expected_reward: passed" in rl.status()._repr_html_()
    assert "Next: sample_average_update" in run_rlcourse("status")


def test_a_written_question_says_that_it_has_no_hints(work_directory):
    with pytest.raises(Feedback, match=r'written question.*rl\.solution\("explain_cliff"\)'):
        rl.hint("explain_cliff")
    (work_directory / "05_td" / handout.FILENAME).write_bytes(
        handout.serialize_handout("05_td", "", {"td": build_blank_notebook()}, {})
    )
    with pytest.raises(Feedback, match=r"written question, so it has no hints and no check\.$"):
        rl.hint("explain_cliff")


@pytest.mark.parametrize("directory", [".", "01_bandits", "05_td", ".."])
@pytest.mark.parametrize("path", ["td.ipynb", "05_td/td.ipynb"])
def test_a_lesson_is_found_from_any_terminal_of_jupyterlab(
    work_directory, monkeypatch, directory, path
):
    monkeypatch.setenv("JUPYTER_SERVER_ROOT", str(work_directory))
    monkeypatch.chdir(work_directory / directory)
    checked = []
    monkeypatch.setattr(selfcheck, "check_notebook", lambda p: checked.append(p.resolve()) or True)
    run_rlcourse("check", path)
    assert checked == [work_directory.resolve() / "05_td" / "td.ipynb"]
    run_rlcourse("refresh", path)
    assert len(list(work_directory.rglob("backups/td*.ipynb"))) == 1
    run_rlcourse("start")
    assert not list(work_directory.parent.rglob("rl-lessons"))


def test_a_file_name_in_two_lessons_is_not_guessed(work_directory):
    for lesson in ("01_bandits", "02_mdps"):
        save_notebook(build_td_notebook(), work_directory / lesson / "copy.ipynb")
    assert "is in several lessons" in run_rlcourse("refresh", "copy.ipynb", code=2)
    assert "does not exist" in run_rlcourse("check", "missing.ipynb", code=2)
