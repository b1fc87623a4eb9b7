"""Worked solutions, for self-study."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcourse.core.messages import Feedback, get_function_name
from rlcourse.course.catalog import EDITIONS_DIRECTORY, list_lessons
from rlcourse.course.notebook.cells import read_cells
from rlcourse.course.workspace import handout
from rlcourse.course.workspace.directory import find_work_directory

LESSON_PACKAGES = Path(__file__).parents[1] / "lessons"


@dataclass(frozen=True, repr=False)
class Solution:
    name: str
    code: str  # empty for a written question
    reasoning: str  # Markdown

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [self.code, self.reasoning]))

    def _repr_markdown_(self) -> str:
        code = f"```python\n{self.code}\n```\n\n" * bool(self.code)
        return f"**A worked solution of `{self.name}`**\n\n{code}{self.reasoning}"


def solution(exercise: Callable[..., Any] | str) -> Solution:
    """Return the model answer and explanation for `exercise`, a function or a question's name.

    Solutions are disabled in an assignment that an instructor has released.
    """
    if not can_show_solutions():
        raise Feedback("Solutions are turned off in this assignment. Try rl.hint, or ask for help.")
    name = resolve_exercise_name(exercise, "solution")
    lessons_by_question = {
        cell.grade_id: lesson
        for lesson in list_lessons()
        for cell in lesson.cells
        if cell.role in ("answer", "marked")
    }
    if name not in lessons_by_question:
        local_names = [
            other for other, lesson in lessons_by_question.items() if lesson.name == Path.cwd().name
        ]
        raise Feedback(
            f"No question is called {name}. "
            f"There are {', '.join(local_names or lessons_by_question)}."
        )
    lesson = lessons_by_question[name]
    cells = read_cells(EDITIONS_DIRECTORY / "solutions" / lesson.name / lesson.path.name)
    answer = next(cell for cell in cells if cell.grade_id == name)
    if not answer.is_code:
        return Solution(name, "", answer.source)
    return Solution(
        name, strip_solution_markers(answer.source), read_explanations(lesson.name)[name]
    )


def strip_solution_markers(source: str) -> str:
    """Return `source` without its BEGIN SOLUTION and END SOLUTION lines."""
    return re.sub(r"(?m)^ *### (BEGIN|END) SOLUTION *\n?", "", source).rstrip()


def read_explanations(lesson: str, directory: Path = LESSON_PACKAGES) -> dict[str, str]:
    """Return the explanations of `lesson` by exercise name; empty if it has none.

    `directory` holds the lesson packages, and defaults to rlcourse/lessons.
    """
    path = directory / lesson.partition("_")[2] / "explanations.md"
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    _, *parts = re.split(r"(?m)^## (\w+)$", text)
    return dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


def resolve_exercise_name(exercise: object, command: str) -> str:
    """Return the name of `exercise`, a function or a string.

    For any other type, raise Feedback that shows how to call `rl.<command>`.
    """
    if isinstance(exercise, str):
        return exercise
    if callable(exercise):
        return get_function_name(exercise)
    raise Feedback(
        f"rl.{command} needs the exercise's function or its name, as in "
        f'rl.{command}("sample_average_update"); it got {exercise!r:.80}.'
    )


def can_show_solutions() -> bool:
    """Return False if a handout in the current or work directory disables solutions."""
    if (local_handout := handout.read_handout(Path.cwd())) and not local_handout.solutions:
        return False
    root = find_work_directory(Path.cwd())
    return not root or all(release.solutions for _, release in handout.find_handouts(root))
