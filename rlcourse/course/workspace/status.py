"""`rlcourse status`: the passed and failed exercises, and the next one to do."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from rlcourse.core.messages import Feedback
from rlcourse.course.catalog import Lesson, find_test_cells, list_lessons
from rlcourse.course.notebook.cells import as_cell
from rlcourse.course.workspace import handout, progress
from rlcourse.course.workspace.directory import find_work_directory

SYMBOLS = {True: "✓", False: "✗", None: "○"}
LABELS = {True: "passed", False: "tried", None: "not tried"}
COLOURS = {True: "#0072b2", False: "#d55e00", None: "#8888"}
ALL_DONE = "Every exercise is passed."


@dataclass(frozen=True)
class LessonStatus:
    name: str
    notebook: str  # relative to the work directory
    results: Mapping[str, bool | None]  # by exercise; None if it has not been tried
    is_graded: bool = True

    @property
    def passed_text(self) -> str:
        return f"{sum(map(bool, self.results.values()))} of {len(self.results)}"

    @property
    def failed_text(self) -> str:
        names = [name for name, passed in self.results.items() if passed is False]
        return f"tried: {', '.join(names)}" if names else ""


@dataclass(frozen=True, repr=False)
class Status:
    chapters: list[LessonStatus]
    latest: str  # the exercise that was checked last
    note: str

    @property
    def next(self) -> tuple[LessonStatus, str] | None:
        """The first exercise not yet passed, starting at the most recently checked lesson.

        The welcome lesson is ungraded, so it comes last unless it was checked most recently.
        """
        chapters = self.chapters
        start_index = next(
            (i for i, lesson in enumerate(chapters) if self.latest in lesson.results),
            0,
        )
        rotated = chapters[start_index:] + chapters[:start_index]
        for lesson in sorted(rotated, key=lambda c: not (c.is_graded or self.latest in c.results)):
            for name, passed in lesson.results.items():
                if not passed:
                    return lesson, name
        return None

    def __repr__(self) -> str:
        width = max((len(lesson.name) for lesson in self.chapters), default=0)
        lines = []
        for lesson in self.chapters:
            symbols = "".join(SYMBOLS[passed] for passed in lesson.results.values())
            line = (
                f"{lesson.name:<{width}}  {symbols:<10}  "
                f"{lesson.passed_text} passed  {lesson.failed_text}"
            )
            lines.append(line.rstrip())
        next_text = f"Next: {self.next[1]}, in {self.next[0].notebook}" if self.next else ALL_DONE
        return "\n".join(filter(None, [*lines, " ", next_text, self.note]))

    def _repr_html_(self) -> str:
        def render_link(lesson: LessonStatus) -> str:
            return f'<a href="../{html.escape(lesson.notebook)}">{html.escape(lesson.name)}</a>'

        rows = []
        for lesson in self.chapters:
            symbols = (
                f'<span title="{html.escape(name)}: {LABELS[passed]}" '
                f'style="color: {COLOURS[passed]}">{SYMBOLS[passed]}</span>'
                for name, passed in lesson.results.items()
            )
            cells = (
                render_link(lesson),
                " ".join(symbols),
                f"{lesson.passed_text} passed",
                html.escape(lesson.failed_text),
            )
            rows.append("".join(f'<td style="text-align: left">{cell}</td>' for cell in cells))
        next_text = ALL_DONE
        if self.next:
            next_text = (
                f"<b>Next:</b> <code>{html.escape(self.next[1])}</code>, "
                f"in {render_link(self.next[0])}."
            )
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        return (
            f'<table style="margin-left: '
            f'0">{table}</table><p>{next_text} {html.escape(self.note)}</p>'
        )


def status(folder: str | Path = ".") -> Status:
    """Return the Status of the work directory that contains `folder` (default ".").

    Each exercise is reported by its latest check.
    """
    if not (root := find_work_directory(Path(folder))):
        note = "Progress is kept only in a folder made by `rlcourse start`"
        return Status(
            list(_iterate_lessons(None, {})), "", f"{note}; {Path(folder).resolve()} is not one."
        )
    try:
        results = progress.read_progress(root)
    except progress.NewerFormat:
        raise Feedback(
            f"{root / progress.FILENAME} is from a newer rlcourse. Upgrade it."
        ) from None
    if results is None:
        note = f"{progress.FILENAME} was damaged. No work is lost; `rlcourse check` rebuilds it."
        return Status(list(_iterate_lessons(root, {})), "", note)
    return Status(list(_iterate_lessons(root, results)), next(reversed(results), ""), "")


def _iterate_lessons(root: Path | None, results: Mapping[str, bool]) -> Iterator[LessonStatus]:
    """Yield the status of each lesson in `root`. A handout overrides the stock exercise list."""
    lessons_by_name = {
        lesson.name: (lesson.path.name, _list_exercises(lesson), bool(lesson.tests))
        for lesson in list_lessons()
    }
    for directory, release in handout.find_handouts(root) if root else ():
        cells = (as_cell(cell) for nb in release.notebooks.values() for cell in nb["cells"])
        lessons_by_name[directory.name] = (
            f"{next(iter(release.notebooks))}.ipynb",
            list(find_test_cells(cells)),
            True,
        )
    for name, (notebook, tests, is_graded) in sorted(lessons_by_name.items()):
        if tests and (not root or (root / name).is_dir()):
            outcomes = {test: results.get(test) for test in tests}
            yield LessonStatus(name, f"{name}/{notebook}", outcomes, is_graded)


def _list_exercises(lesson: Lesson) -> list[str]:
    """Return the lesson's tested exercises or, since the welcome has no tests, its answer cells."""
    return list(lesson.tests) or [cell.grade_id for cell in lesson.cells if cell.role == "answer"]
