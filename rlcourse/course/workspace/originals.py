"""Identify a learner's file with its original: the instructor's release, or else the lesson."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlcourse.course.catalog import list_lessons
from rlcourse.course.notebook.cells import Cell, NoExercisesError, as_cell
from rlcourse.course.notebook.template import (
    Template,
    contains_work,
    extract_features,
    match_templates,
)
from rlcourse.course.workspace import handout


@dataclass(frozen=True)
class Original:
    assignment: str
    notebook: dict[str, Any]
    template: Template
    exercises: Mapping[str, Any] = field(default_factory=dict)  # recorded private exercises
    source_handout: handout.Handout | None = None


def find_original(path: Path, cells: Sequence[Cell], match_filename: bool = False) -> Original:
    """Return the original of the notebook at `path`, which has `cells`, or raise NoExercises.

    With `match_filename` (default False), a matching filename suffices if no content matches.
    """
    cell_features, lesson_originals, handout_originals = extract_features(cells), [], []
    for lesson in list_lessons():
        lesson_originals.append(
            Original(lesson.name, json.loads(lesson.path.read_bytes()), lesson.template)
        )
    if release := handout.read_handout(path.parent):
        for name, notebook in release.notebooks.items():
            template = Template.from_student_cells(
                name, [as_cell(cell) for cell in notebook["cells"]]
            )
            handout_originals.append(
                Original(release.assignment, notebook, template, release.exercises, release)
            )
    for candidates in filter(None, (handout_originals, lesson_originals)):
        by_template = {original.template: original for original in candidates}
        best = by_template[match_templates(path.name, cell_features, list(by_template))[0]]
        if contains_work(cell_features, best.template):
            return best
    for original in (*handout_originals, *lesson_originals) if match_filename else ():
        if path.stem == original.template.name:
            return original
    raise NoExercisesError("it holds none of the graded exercises")
