"""An assignment as picklable data, with everything needed to grade it on any machine."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autograder.sandbox.launcher import SandboxConfig
from rlcourse.course.catalog import TEST_ID_PREFIX
from rlcourse.course.grading.review import CellLimits
from rlcourse.course.notebook.cells import Cell
from rlcourse.course.notebook.template import Part, Template

GRADED_ROLES = ("test", "marked", "task")


@dataclass(frozen=True)
class Notebook:
    template: Template
    metadata: Mapping[str, Any]  # notebook-level metadata
    grading: Mapping[str, Mapping[str, Any]]  # nbgrader's cell metadata, by grade_id
    shows_rubrics: bool  # true only if nbgrader's feedback is configured to remove them

    @property
    def name(self) -> str:
        return self.template.name


class Question(NamedTuple):
    """A cell that earns points."""

    notebook: str
    part: Part
    title: str  # unique in the assignment

    @property
    def key(self) -> str:
        return build_cell_key(self.notebook, self.part.cell.grade_id)

    @property
    def points(self) -> float:
        return self.part.cell.points


def build_cell_key(notebook: str, grade_id: str) -> str:
    """Return the key of cell `grade_id` in `notebook`, unique within an assignment."""
    return f"{notebook}/{grade_id}"


@dataclass(frozen=True)
class Assignment:
    name: str
    notebooks: Sequence[Notebook]
    files: Mapping[str, bytes]  # the instructor's data and modules
    student_filenames: Sequence[str]  # the `files` that a student's copy overrides
    others: Mapping[str, Sequence[Cell]]  # other assignments' notebooks, to detect a wrong upload
    allowance: CellLimits
    sandbox_config: SandboxConfig
    secret: bytes = field(repr=False)
    private_sources: Mapping[str, bytes] = field(repr=False)  # private exercise files
    code_fingerprint: str  # of the rlcourse version that loaded the assignment

    @property
    def points(self) -> float:
        return sum(question.points for question in self.questions)

    @functools.cached_property
    def questions(self) -> list[Question]:
        graded_parts = list(self._iter_graded_parts())
        grade_ids = [part.cell.grade_id for _, part in graded_parts]
        short_titles = [_get_short_title(part) for _, part in graded_parts]
        return [
            Question(name, part, title if short_titles.count(title) == 1 else qualified_title)
            for (name, part), title, grade_id in zip(
                graded_parts, short_titles, grade_ids, strict=True
            )
            for qualified_title in [
                grade_id if grade_ids.count(grade_id) == 1 else build_cell_key(name, grade_id)
            ]
        ]

    def _iter_graded_parts(self) -> Iterator[tuple[str, Part]]:
        for notebook in self.notebooks:
            parts = notebook.template.parts
            yield from ((notebook.name, part) for part in parts if part.cell.role in GRADED_ROLES)


def _get_short_title(part: Part) -> str:
    """Return the exercise name for an `rl.check` test, and the grade_id for any other cell."""
    return part.cell.grade_id.removeprefix(TEST_ID_PREFIX) if part.checks else part.cell.grade_id
