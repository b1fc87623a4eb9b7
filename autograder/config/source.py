"""Read an assignment from its source notebooks, through nbgrader's own preprocessors."""

import contextlib
import copy
import dataclasses
import json
import logging
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from nbgrader import preprocessors
from nbgrader.nbgraderformat import SchemaTooNewError, SchemaTooOldError
from nbgrader.utils import find_all_files

from autograder import storage
from autograder.config import private_exercises, tailoring
from autograder.config.assignment import Assignment, Notebook
from autograder.config.course import Course
from autograder.errors import CourseError
from autograder.sandbox.launcher import SandboxConfig
from autograder.sandbox.scratch import ScratchLayout
from autograder.stock import DropRubrics
from autograder.version import compute_code_fingerprint
from rlcourse.course.catalog import list_lessons
from rlcourse.course.execution.limits import Limits
from rlcourse.course.notebook.cells import Cell, UnreadableNotebookError, as_cell, read_cells
from rlcourse.course.notebook.template import Part, Template
from rlcourse.lessons.registry import EXERCISES

# `nbgrader generate_assignment` in three stages, without its database.
TO_SOLVED = (
    preprocessors.IncludeHeaderFooter,
    preprocessors.InstantiateTests,
    preprocessors.LockCells,
    preprocessors.ClearOutput,
)
TO_FULL = (
    preprocessors.ClearSolutions,
    preprocessors.CheckCellMetadata,
    preprocessors.ComputeChecksums,
)
TO_RELEASED = (
    preprocessors.ClearHiddenTests,
    preprocessors.ClearMarkScheme,
    preprocessors.ComputeChecksums,
)
NBGRADER_TIMEOUT_SECONDS = 30


def load_assignment(course: Course, name: str, *denied_paths: Path) -> Assignment:
    """Return assignment `name` of `course`. Student code cannot read the extra `denied_paths`."""
    directory = course.get_path("source", name)
    settings = course.settings
    settings.validate_keys(
        settings.values.get("assignments", {}), "assignments", course.assignments
    )
    drop, points = settings.get_question_overrides(name)
    for title in {*drop, *points} - set(
        list_question_titles(course, name) if drop or points else ()
    ):
        titles = ", ".join(list_question_titles(course, name))
        raise CourseError(f"{name} has no question {title}. It has {titles}.")
    notebooks = [
        _build_notebook(course, path.stem, *build_editions(course, path))
        for path in list_source_paths(course, name)
    ]
    parts = [part for notebook in notebooks for part in notebook.template.parts]
    # Checks need a tenth of a second. Other tests may rely on nbgrader's longer limit.
    default_seconds = (
        Limits.seconds if any(part.checks for part in parts) else NBGRADER_TIMEOUT_SECONDS
    )
    seconds = course.config.ExecutePreprocessor.get("timeout", default_seconds)
    seconds = course.config.Execute.get("timeout", seconds)
    allowance = course.settings.get_limits(
        name,
        Limits(seconds=seconds if seconds and seconds > 0 else 3600),
        course.assignments,
        [*drop, *(part.cell.grade_id for part in parts if part.cell.grade_id)],
    )
    all_limits = map(dataclasses.astuple, (allowance.usual, *allowance.special.values()))
    paths = map(Path, find_all_files(str(directory), [*course.layout.ignore, "*.ipynb"]))
    steps = ("source", "submitted", "autograded", "feedback")
    step_directories = [course.root / getattr(course.layout, f"{step}_directory") for step in steps]
    return Assignment(
        name=name,
        notebooks=notebooks,
        files={path.relative_to(directory).as_posix(): path.read_bytes() for path in sorted(paths)},
        student_filenames=course.config.Autograde.get("exclude_overwriting", {}).get(name, []),
        others=dict(_iter_other_notebooks(course, name)),
        allowance=allowance,
        sandbox_config=SandboxConfig(
            denied_paths=list(
                map(
                    str,
                    [course.directory, course.root, *step_directories, *denied_paths, Path.home()],
                )
            ),
            readable_paths=course.settings.readable_paths,
            layout=_build_layout(course, name),
            max_limits=Limits(*map(max, zip(*all_limits, strict=True))),
        ),
        secret=course.secret,
        private_sources=private_exercises.read_sources(course.directory),
        code_fingerprint=compute_code_fingerprint(),
    )


def _build_layout(course: Course, name: str) -> ScratchLayout:
    """nbgrader runs a notebook in autograded/, so a relative path can reach the course's files."""
    root = course.root.resolve()
    course_paths = (
        Path(path) for path in course.settings.readable_paths if root in Path(path).parents
    )
    links = {path.relative_to(root).as_posix(): str(path) for path in course_paths}
    directory = course.get_path("autograded", name, "student").resolve()
    if not links or not directory.is_relative_to(root):
        return ScratchLayout()
    return ScratchLayout(directory.relative_to(root).as_posix(), links)


def list_source_paths(course: Course, name: str) -> list[Path]:
    """Return the sorted paths of the source notebooks of assignment `name` in `course`."""
    return sorted(p for p in course.get_path("source", name).glob("*.ipynb") if p.name[0] != ".")


def list_question_titles(course: Course, name: str) -> list[str]:
    """Return the question titles of assignment `name` in `course`, including dropped ones."""
    return [
        title
        for path in list_source_paths(course, name)
        for title in tailoring.list_question_titles(_read_notebook(path))
    ]


def build_editions(course: Course, path: Path) -> tuple[Any, Any, Any]:
    """Return the notebook at `path` in `course` three ways: solved, with hidden tests, and
    released.
    """
    resources = {"metadata": {"path": str(path.parent)}, "nbgrader": {"notebook": path.stem}}
    silent_logger = logging.getLogger(__name__)
    silent_logger.disabled = True
    notebook, stages = _read_notebook(path), []
    tailoring.apply_overrides(notebook, *course.settings.get_question_overrides(path.parent.name))
    try:
        with contextlib.chdir(course.root):
            for stage in (TO_SOLVED, TO_FULL, TO_RELEASED):
                for step in stage:
                    preprocessor = step(config=course.config, log=silent_logger)
                    notebook, _ = preprocessor(notebook, resources)
                stages.append(copy.deepcopy(notebook))
    except SchemaTooOldError as error:
        raise CourseError(
            f"{path} has nbgrader metadata in schema {error.actual_version}, and schema "
            f"{error.expected_version} is needed. To convert it, run: "
            f"nbgrader update {shlex.quote(str(path.parent))}"
        ) from error
    except SchemaTooNewError as error:
        raise CourseError(
            f"{path} has nbgrader metadata in schema {error.actual_version}, and this nbgrader "
            f"reads schema {error.expected_version}. Upgrade nbgrader."
        ) from error
    except Exception as error:
        raise CourseError(f"nbgrader cannot make an assignment of {path}: {error}") from error
    return stages[0], stages[1], stages[2]


def compute_fingerprint(assignment: Assignment) -> str:
    """Return a digest of everything in `assignment` on which a grade depends."""
    cells = [
        [notebook.name, part.cell.source, part.full, part.solved, part.cell.skipped]
        for notebook in assignment.notebooks
        for part in notebook.template.parts
    ]
    grading = [[notebook.grading, notebook.shows_rubrics] for notebook in assignment.notebooks]
    rules = (
        assignment.allowance,
        assignment.student_filenames,
        assignment.sandbox_config.readable_paths,
    )
    serialized = json.dumps([cells, grading, repr(rules)], sort_keys=True).encode()
    private_files = {f"/{name}": code for name, code in assignment.private_sources.items()}
    uses_private_exercises = any(
        c.exercise not in EXERCISES for q in assignment.questions for c in q.part.checks
    )
    return storage.hash_files(
        {
            **assignment.files,
            **(private_files if uses_private_exercises else {}),
            "/cells": serialized,
            "/secret": assignment.secret,
        }
    )


def _read_notebook(path: Path) -> Any:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except Exception as error:
        raise CourseError(f"{path} cannot be read as a notebook: {error}") from error


def _build_notebook(course: Course, name: str, solved: Any, full: Any, released: Any) -> Notebook:
    language = solved.metadata.get("kernelspec", {}).get("language", "python")
    if language.lower() != "python":
        raise CourseError(f"{name}.ipynb is in {language}, and rlgrade runs only Python.")
    parts = [
        Part(as_cell(released_cell), as_cell(full_cell).source, as_cell(solved_cell).source)
        for released_cell, full_cell, solved_cell in zip(
            released.cells, full.cells, solved.cells, strict=True
        )
    ]
    cell_metadata = (cell.metadata.get("nbgrader", {}) for cell in full.cells)
    grading = {
        metadata["grade_id"]: dict(metadata)
        for metadata in cell_metadata
        if metadata.get("grade_id")
    }
    kernel = {key: dict(solved.metadata.get(key, {})) for key in ("kernelspec", "language_info")}
    feedback = course.config.GenerateFeedback.get("preprocessors", [])
    drops_rubrics = isinstance(feedback, list) and DropRubrics in feedback
    return Notebook(
        Template(name, parts), {k: v for k, v in kernel.items() if v}, grading, drops_rubrics
    )


def _iter_other_notebooks(course: Course, name: str) -> Iterator[tuple[str, list[Cell]]]:
    """Yield the notebooks of other assignments, which students may submit by mistake."""
    paths = [path for other in course.assignments for path in list_source_paths(course, other)]
    paths += [lesson.path for lesson in list_lessons() if lesson.name not in course.assignments]
    for path in paths:
        with contextlib.suppress(UnreadableNotebookError):
            if path.parent.name != name:
                cells = [dataclasses.replace(cell, attachments={}) for cell in read_cells(path)]
                yield f"{path.parent.name}/{path.name}", cells
