"""`rlcourse check`: the grader's verdicts on a notebook, printed as a table."""

import tempfile
import textwrap
from collections.abc import Mapping
from pathlib import Path

import click

from rlcourse.checks.recorded import deserialize_exercise
from rlcourse.checks.verdict import Verdict
from rlcourse.course.catalog import TEST_ID_PREFIX
from rlcourse.course.grading.judge import Judge
from rlcourse.course.grading.review import CellLimits, grade_notebook
from rlcourse.course.notebook.cells import NoExercisesError, read_cells
from rlcourse.course.notebook.repair import repair_notebook
from rlcourse.course.workspace import progress
from rlcourse.course.workspace.local_grading import LocalLauncher
from rlcourse.course.workspace.originals import find_original
from rlcourse.lessons.registry import EXERCISES

ALLOWANCE = CellLimits()
COLOURS = {"passed": "green", "failed": "red"}


def check_notebook(path: Path) -> bool:
    """Print the verdicts for the notebook at `path`, and return whether every exercise passes."""
    cells = read_cells(path)
    original = find_original(path, cells)
    if not (template := original.template).tests:
        raise NoExercisesError("it holds none of the graded exercises")
    exercises = EXERCISES | {
        name: deserialize_exercise(name, data) for name, data in original.exercises.items()
    }
    notebook = repair_notebook(template, cells)
    handout = original.source_handout
    allowance = CellLimits.from_dict(handout.limits) if handout and handout.limits else ALLOWANCE
    with tempfile.TemporaryDirectory(prefix="rlcourse-", ignore_cleanup_errors=True) as temporary:
        readable_names = handout.readable_names if handout else ()
        launcher = LocalLauncher(path.parent, Path(temporary), template, notebook, readable_names)
        result = grade_notebook(template, notebook, launcher.launch, Judge(exercises), allowance)
        handout_filenames = handout.filenames if handout else ()
        student_filenames = [n for n in launcher.list_input_files() if n not in handout_filenames]
    tests = {part.cell.grade_id.removeprefix(TEST_ID_PREFIX): part.cell for part in template.tests}
    marks = {title: result.marks[test.grade_id] for title, test in tests.items()}
    passed_by_status = {"passed": True, "failed": False}
    progress.record_progress(
        path.parent, {title: passed_by_status.get(mark.status) for title, mark in marks.items()}
    )

    click.secho(f"{path} ({original.assignment})", bold=True)
    _print_marks(marks, {title: test.points for title, test in tests.items()})
    blank_cells = (e.part.cell for e in notebook.entries if e.blank and e.part)
    if unanswered := [cell.grade_id for cell in blank_cells if cell.role == "marked"]:
        message = (
            f"Written questions not answered yet: {len(unanswered)}. ({', '.join(unanswered)})"
        )
        click.secho(message + "\n", fg="yellow")
    for mark in marks.values():
        if mark.status not in ("passed", "unwritten"):
            click.echo(mark.message + "\n")
    for entry, error in result.errors.items():
        first_line = textwrap.shorten(entry.source.partition("\n")[0], 60, placeholder=" …")
        quoted = "" if f"(`{first_line}`)" in error else f" (`{first_line}`)"
        click.echo(f"Cell {entry.number}{quoted} failed: {error}\n")
    for note in result.notes:
        click.echo(f"Repaired, as the grader will. {note}")
    if student_filenames:
        filenames_text = textwrap.shorten(", ".join(student_filenames), 300, placeholder=" …")
        click.secho(
            f"The notebook reads these files, so hand them in too: {filenames_text}", fg="yellow"
        )
    return all(mark.status in ("passed", "undecided") for mark in marks.values())


def _print_marks(marks: Mapping[str, Verdict], points: Mapping[str, float]) -> None:
    width = max(map(len, ["total", *marks]))
    for title, mark in marks.items():
        status = click.style(f"{mark.status:<9}", fg=COLOURS.get(mark.status, "yellow"))
        click.echo(f"  {title:<{width}}  {status}  {mark.score or 0:g}/{points[title]:g}")
    earned, max_points = sum(m.score or 0 for m in marks.values()), sum(points.values())
    click.echo(f"  {'total':<{width + 11}}  {earned:g}/{max_points:g}\n")
