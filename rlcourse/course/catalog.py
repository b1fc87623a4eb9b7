"""The lessons that come with the package."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rlcourse.course.notebook.cells import Cell, read_cells
from rlcourse.course.notebook.template import Template

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries notebooks/ and solutions/ inside the package, and a checkout beside it.
EDITIONS_DIRECTORY = _PACKAGE / "editions" if (_PACKAGE / "editions").is_dir() else _PACKAGE.parent

TEST_ID_PREFIX = "check_"  # a test cell's grade_id is this prefix plus the exercise name


@dataclass(frozen=True)
class Lesson:
    """A notebook that comes with the package. Its name is that of its directory."""

    path: Path  # the student edition

    @property
    def name(self) -> str:
        return self.path.parent.name

    @functools.cached_property
    def cells(self) -> list[Cell]:
        return read_cells(self.path)

    @functools.cached_property
    def template(self) -> Template:
        return Template.from_student_cells(self.path.stem, self.cells)

    @functools.cached_property
    def tests(self) -> dict[str, Cell]:
        return find_test_cells(self.cells)


def find_test_cells(cells: Iterable[Cell]) -> dict[str, Cell]:
    """Return the test cells among `cells`, in order, by exercise name."""
    return {
        c.grade_id.removeprefix(TEST_ID_PREFIX): c
        for c in cells
        if c.grade_id.startswith(TEST_ID_PREFIX)
    }


@functools.cache
def list_lessons() -> list[Lesson]:
    """Return every lesson, in order, including the welcome and playground notebooks."""
    return [Lesson(path) for path in sorted(EDITIONS_DIRECTORY.glob("notebooks/*/*.ipynb"))]


def list_graded_lessons() -> list[Lesson]:
    """Return the lessons that have test cells, in order."""
    return [lesson for lesson in list_lessons() if lesson.tests]
