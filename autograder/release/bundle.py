"""`rlgrade release`: write the students' files to release/ and to one zip."""

import dataclasses
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import nbformat

from autograder import storage
from autograder.config import private_exercises, source
from autograder.config.assignment import Assignment
from autograder.config.course import Course
from autograder.errors import CourseError
from autograder.release.exercise_validation import list_used_exercises
from autograder.release.leaks import find_leaks
from rlcourse.checks.exercise import DeclarationError, Exercise
from rlcourse.checks.recorded import serialize_exercise
from rlcourse.core.storage import write_atomically
from rlcourse.course.catalog import list_lessons
from rlcourse.course.workspace import handout

LINK = re.compile(r"\[(?P<text>[^\]]+)\]\(\.\./(?P<path>[^)#]+)[^)]*\)")  # to another lesson
README = """\
# Your assignments

{listed}

1. Install rlcourse as your instructor has told you.
2. In this folder, run `jupyter lab`, and open a notebook.{welcome}
3. Before you hand it in, run `rlcourse check` on it. That runs it afresh, as the grader will.

Keep each notebook in its folder, beside `{handout}`. Hand in the `.ipynb` file.
"""


def release_assignments(course: Course, assignments: Sequence[Assignment]) -> bytes:
    """Rewrite the release directory of each of `assignments` in `course`, and return the zip."""
    private = private_exercises.load_exercises(
        assignments[0].private_sources
    )  # the same for every assignment
    for assignment in assignments:
        if leak_messages := list(find_leaks(assignment, private)):
            raise CourseError("\n".join([f"{assignment.name} was not released.", *leak_messages]))
    bundle = {}
    for assignment in assignments:
        files = _build_release_files(course, assignment, list_used_exercises(assignment, private))
        shutil.rmtree(directory := course.get_path("release", assignment.name), ignore_errors=True)
        for name, content in files.items():
            write_atomically(directory / name, content)
            bundle[f"{assignment.name}/{name}"] = content
    welcome = list_lessons()[0]  # not the playground, whose example rule is nearly an answer
    if links_to_welcome := any(
        f"../{welcome.name}/".encode() in content for content in bundle.values()
    ):
        bundle[f"{welcome.name}/{welcome.path.name}"] = _build_welcome_notebook(
            welcome.path, list(bundle)
        )
    start = f" Start with `{welcome.name}`." * links_to_welcome
    listed = "\n".join(f"- {describe_assignment(course, assignment)}" for assignment in assignments)
    readme = README.format(listed=listed, welcome=start, handout=handout.FILENAME)
    return storage.build_zip(bundle | {"README.md": readme.encode()})


def describe_assignment(course: Course, assignment: Assignment) -> str:
    """Return one line with the name, points and due date of `assignment` in `course`."""
    due = _format_due_date(course, assignment)
    return f"{assignment.name}: {assignment.points:g} points{due and f', due {due}'}"


def _format_due_date(course: Course, assignment: Assignment) -> str:
    due = course.settings.get_deadline(assignment.name).due
    return f"{due:%A} {due.day} {due:%B %Y, %H:%M %Z}" if due else ""


def _build_welcome_notebook(path: Path, bundled: Sequence[str]) -> bytes:
    """Return the notebook at `path` with links only to `bundled` files, and to the first lesson."""

    def remove_dead_links(line: str) -> str:
        """A table keeps its row. A paragraph that sends the reader elsewhere goes."""
        if all(link["path"] in bundled for link in LINK.finditer(line)):
            return line
        return LINK.sub(r"\g<text>", line) if line.startswith("|") else ""

    notebook = nbformat.read(path, 4)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
        lines = map(remove_dead_links, cell.source.split("\n"))
        cell.source = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip()
    first, last = next(name for name in bundled if name.endswith(".ipynb")), notebook.cells[-1]
    if not LINK.search(last.source):
        last.source += f"\n\nNow open [{first}](../{quote(first)})."
    return _serialize_notebook(notebook)


def _serialize_notebook(notebook: nbformat.NotebookNode) -> bytes:
    return (nbformat.writes(notebook) + "\n").encode()


def _build_release_files(
    course: Course, assignment: Assignment, private: Sequence[Exercise]
) -> dict[str, bytes]:
    paths = source.list_source_paths(course, assignment.name)
    notebooks = {path.stem: source.build_editions(course, path)[2] for path in paths}
    recorded = {}
    for exercise in private:
        try:
            recorded[exercise.name] = serialize_exercise(exercise)
        except DeclarationError as error:
            raise CourseError(
                f"{assignment.name} was not released. {exercise.name}: {error}"
            ) from None
    return {
        **assignment.files,
        **{f"{name}.ipynb": _serialize_notebook(notebook) for name, notebook in notebooks.items()},
        handout.FILENAME: handout.serialize_handout(
            *(assignment.name, _format_due_date(course, assignment), notebooks, recorded),
            limits=dataclasses.asdict(assignment.allowance),
            readable_names=[Path(path).name for path in assignment.sandbox_config.readable_paths],
            filenames=list(assignment.files),
        ),
    }
