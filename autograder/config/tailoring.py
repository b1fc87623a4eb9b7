"""Apply rlgrade.toml's `drop` and `points` settings to a source notebook."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from rlcourse.course.catalog import TEST_ID_PREFIX
from rlcourse.lessons.registry import EXERCISES

HEADING = re.compile(r"^(#+ .*)\(\d+(?:\.\d+)? points?\b(.*)\)$", re.M)  # "… (2 points, 5 minutes)"


def list_question_titles(notebook: Any) -> list[str]:
    """Return the names by which `drop` and `points` refer to the questions of `notebook`."""
    graded = (_get_grading_metadata(cell) for cell in notebook.cells)
    return [
        metadata["grade_id"].removeprefix(TEST_ID_PREFIX)
        for metadata in graded
        if "points" in metadata
    ]


def apply_overrides(notebook: Any, drop: Collection[str], points: Mapping[str, float]) -> None:
    """Remove the questions in `drop` from `notebook` and set their `points`, in place."""
    cells = notebook.cells
    for cell in [cell for cell in cells if "points" in _get_grading_metadata(cell)]:
        name = _get_grading_metadata(cell)["grade_id"].removeprefix(TEST_ID_PREFIX)
        answer = next((c for c in cells if _get_grading_metadata(c).get("grade_id") == name), cell)
        answer_index = next(i for i, c in enumerate(cells) if c is answer)
        markdown_cell = (
            cells[answer_index - 1]
            if answer_index and cells[answer_index - 1].cell_type == "markdown"
            else None
        )
        heading = (
            next(reversed(list(HEADING.finditer(markdown_cell.source))), None)
            if markdown_cell
            else None
        )
        if name in drop:
            cells[:] = [c for c in cells if c is not cell]
            if answer is not cell:
                _replace_with_reference(answer, name, cells)
            heading_suffix = "(not part of this assignment)"
        elif name in points:
            _get_grading_metadata(cell)["points"] = points[name]
            heading_suffix = (
                f"({points[name]:g} point{'s' * (points[name] != 1)}{heading and heading[2]})"
            )
        else:
            continue
        if markdown_cell and heading:
            before, after = (
                markdown_cell.source[: heading.end(1)],
                markdown_cell.source[heading.end() :],
            )
            markdown_cell.source = before + heading_suffix + after


def _replace_with_reference(answer: Any, name: str, cells: list[Any]) -> None:
    """Replace `answer` with an import of the reference, which later cells still need."""
    if name not in EXERCISES:
        cells[:] = [cell for cell in cells if cell is not answer]
        return
    answer.source = f"from {EXERCISES[name].reference.__module__} import {name}  # given"
    _get_grading_metadata(answer).update(solution=False, locked=True)


def _get_grading_metadata(cell: Any) -> Any:
    return cell.metadata.get("nbgrader", {})
