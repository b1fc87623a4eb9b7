"""Conventions that both editions of every lesson must follow."""

import re
import shutil

import pytest
from lesson_files import (
    LESSONS,
    NOTEBOOKS,
    NOTEBOOKS_WITH_EXERCISES,
    ROOT,
    find_cell,
    get_answer_cells,
    load_notebook,
    run_cells,
    run_solved_lesson,
)

import rlcourse as rl
from autograder.release.editions import build_editions
from rlcourse.core.messages import Feedback
from rlcourse.course.catalog import list_lessons
from rlcourse.lessons.registry import EXERCISES

each_lesson = pytest.mark.parametrize("lesson", LESSONS)
each_notebook = pytest.mark.parametrize("lesson", NOTEBOOKS)


def test_the_notebooks_are_not_stale(tmp_path):
    shutil.copytree(
        ROOT / "solutions", tmp_path / "solutions", ignore=shutil.ignore_patterns("*.ipynb*")
    )
    shutil.copy(ROOT / "nbgrader_config.py", tmp_path)
    build_editions(tmp_path)

    def read_files(root):
        files = [*root.glob("notebooks/*/*.*"), *root.glob("solutions/*/*.*")]
        return {str(file.relative_to(root)): file.read_bytes() for file in files if file.is_file()}

    generated, committed = read_files(tmp_path), read_files(ROOT)
    stale = [
        name
        for name in generated.keys() | committed.keys()
        if generated.get(name) != committed.get(name)
    ]
    assert not stale, "run `make notebooks`"


def test_each_exercise_is_in_one_lesson():
    graded = [name for lesson in list_lessons() for name in lesson.tests]
    assert sorted([*graded, "expected_reward"]) == sorted(EXERCISES)


@each_notebook
def test_links_lead_to_files_and_nothing_loads_from_the_network(lesson):
    text = "\n".join(
        cell.source for cell in load_notebook(lesson).cells if cell.cell_type == "markdown"
    )
    assert not re.search(r"!\[|<img|<script|<iframe", text)
    for link in re.findall(r"\]\((\.\.[^)]+)\)", text):
        assert (ROOT / "notebooks" / lesson / link).is_file()


@each_lesson
def test_the_student_edition_holds_no_answer_and_no_hidden_test(lesson):
    (file,) = (path for path in (ROOT / "notebooks" / lesson).iterdir() if path.is_file())
    text = file.read_text(encoding="utf-8")
    assert not re.search("SOLUTION|HIDDEN|Rubric|Model answer", text)
    for name, cell in get_answer_cells(load_notebook(lesson)).items():
        if cell.cell_type == "code":
            assert cell.source.endswith("# YOUR CODE HERE\n    raise NotImplementedError()")
            assert find_cell(load_notebook(lesson), f"check_{name}").source == f"rl.check({name})"
        else:
            assert cell.source == "YOUR ANSWER HERE"


@each_lesson
def test_each_task_states_its_points_and_has_its_hidden_test_or_rubric(lesson):
    notebook = load_notebook(lesson, "solutions")
    for name, cell in get_answer_cells(notebook).items():
        task = notebook.cells[notebook.cells.index(cell) - 1].source
        graded = cell if cell.cell_type == "markdown" else find_cell(notebook, f"check_{name}")
        points = re.findall(r"^### .*\((\d+) points?, \d+ minutes\)", task, re.M)
        assert points == [str(graded.metadata.nbgrader.points)], name
        if cell.cell_type == "code":
            assert f"def {EXERCISES[name].signature}:" in cell.source
            # By name, or `q_learning_update = sarsa_update` would earn the points.
            assert re.search(rf'rl.check\({name}, "{name}", seed=[1-9]', graded.source)
        else:
            assert "**Model answer.**" in cell.source
            assert sum(map(int, re.findall(r"^- (\d) points?:", cell.source, re.M))) == int(
                points[0]
            )


@each_notebook
def test_each_concept_question_has_one_right_choice(lesson):
    text = "\n\n".join(cell.source for cell in load_notebook(lesson).cells)
    questions = re.findall(r"(?:<details><summary>.*</details>\n?){2,}", text)
    assert len(questions) == text.count("**Question.**") > 0
    for question in questions:
        assert question.count("</summary>✓") == 1
        assert question.count("</summary>✗") == question.count("<details>") - 1


@each_notebook
def test_the_solved_lesson_runs_with_every_rule_compiled(lesson):
    for result in run_solved_lesson(lesson):
        assert result.error is None, result.source
        assert not any(getattr(value, "note", "") for value in result.names.values()), result.source


@each_notebook
def test_figures_have_labelled_axes(lesson):
    for result in run_solved_lesson(lesson):
        for ax in (ax for figure in result.figures for ax in figure.axes):
            if ax.axison and ax.get_label() != "<colorbar>":
                assert ax.get_xlabel(), result.source
                assert ax.get_ylabel(), result.source


@pytest.mark.slow
@each_lesson
def test_each_widget_draws_at_both_ends_of_each_control(lesson):
    explorers = [
        r.value for r in run_solved_lesson(lesson) if isinstance(r.value, rl.widgets.Explorer)
    ]
    assert len(explorers) >= 2
    for explorer in explorers:
        for control in explorer.controls.values():
            first = control.value
            limits = getattr(control, "options", None) or (control.min, control.max)
            for control.value in (limits[0], limits[-1], first):
                explorer.redraw()
                assert explorer.caption


@each_notebook
def test_an_unanswered_lesson_raises_only_not_written_feedback(lesson):
    errors = [result for result in run_cells(load_notebook(lesson)) if result.error]
    assert bool(errors) == bool(get_answer_cells(load_notebook(lesson)))
    for result in errors:
        assert isinstance(result.error, Feedback), (result.source, result.error)
        assert re.fullmatch("○ .* not written yet.*", str(result.error))


@pytest.mark.parametrize("lesson", NOTEBOOKS_WITH_EXERCISES)
def test_the_last_cell_links_to_each_exercise(lesson):
    """Without the plugin of `rlcourse lab`, Run All leaves the view there."""
    notebook = load_notebook(lesson)
    expected = [cell.id for cell in get_answer_cells(notebook).values() if cell.cell_type == "code"]
    assert re.findall(r"\]\(#cell-id=(\w+)\)", notebook.cells[-1].source) == expected


@pytest.mark.parametrize(
    ("lesson", "qualification"),
    [
        ("02_mdps", "the average reward per step, which needs no discount"),
        ("02_mdps", "a pull gives a reward, and information about that arm"),
        ("04_monte_carlo", "no general proof is known"),
    ],
)
def test_a_claim_keeps_its_qualification(lesson, qualification):
    assert any(qualification in cell.source for cell in load_notebook(lesson).cells)
