"""Read the cells of a notebook, however an editor has saved it."""

import enum
import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SKIP_TAG = "skip-execution"  # nbclient's tag, on the cells that only draw or experiment
RUBRIC_TAG = "rubric"  # the tag of a cell that is only for markers
MAX_NOTEBOOK_BYTES = 200_000_000  # bytes; a lesson with every figure drawn is under 5 MB
MAX_CELL_COUNT = 2_000  # a lesson has about 100
MAX_CODE_LENGTH = 2_000_000  # characters; a lesson has about 10,000
MAX_BRACKET_COUNT = 10_000_000  # each may open a list, which takes far more memory than its text
FILE_SIGNATURES = {
    b"%PDF": "a PDF",
    b"<!doctype html": "a web page",
    b"<html": "a web page",
    b"pk\x03\x04": "a zip or an Office document",
    b"\x89png": "a picture",
    b"\xff\xd8\xff": "a picture",
}


class Role(enum.StrEnum):
    """nbgrader's cell types."""

    NONE = ""
    ANSWER = "answer"  # autograded
    MANUAL_ANSWER = "marked"  # manually graded
    TASK = "task"
    TEST = "test"
    LOCKED = "locked"


class UnreadableNotebookError(ValueError):
    """A file is not a usable notebook. The message gives the reason."""


class MalformedNotebookError(UnreadableNotebookError):
    """A file is not valid JSON, or is JSON without a notebook's structure."""


class NoExercisesError(UnreadableNotebookError):
    """A valid notebook, such as a learner's own notes, that has nothing to check."""


@dataclass(frozen=True, eq=False)
class Cell:
    source: str
    is_code: bool
    id: str = ""
    grade_id: str = ""
    role: Role = Role.NONE
    points: float = 0.0
    skipped: bool = False
    attachments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def words(self) -> str:
        return normalize_whitespace(self.source)


@functools.lru_cache(maxsize=256)  # most cells are the same in every student's notebook
def normalize_whitespace(source: str) -> str:
    """Return `source` with each run of whitespace replaced by one space."""
    return " ".join(source.split())


def read_cells(path: Path) -> list[Cell]:
    """Return the cells of the notebook at `path`, or raise UnreadableNotebookError."""
    try:
        with path.open("rb") as file:
            return parse_cells(file.read(min(path.stat().st_size, MAX_NOTEBOOK_BYTES) + 1))
    except OSError as error:
        raise UnreadableNotebookError(f"it cannot be read ({error.strerror})") from None


def parse_cells(content: bytes) -> list[Cell]:
    """Return the cells of the notebook JSON `content`, or raise UnreadableNotebookError."""
    if len(content) > MAX_NOTEBOOK_BYTES or _has_too_many_brackets(content):
        raise UnreadableNotebookError(
            f"it is too large (over {MAX_NOTEBOOK_BYTES // 10**6} MB); clear its outputs"
        )
    if not content or content.isspace():
        raise UnreadableNotebookError("it is empty")
    try:
        notebook = json.loads(content, strict=False)
    except (ValueError, RecursionError) as error:
        for signature, kind in FILE_SIGNATURES.items():
            if content[:100].lstrip().lower().startswith(signature.lower()):
                raise UnreadableNotebookError(f"it is {kind}, not a notebook") from None
        raise MalformedNotebookError(f"it is not a notebook, or it is damaged ({error})") from None
    try:
        if len(notebook["cells"]) > MAX_CELL_COUNT:
            raise UnreadableNotebookError(f"it is too large (over {MAX_CELL_COUNT:,} cells)")
        cells = [as_cell(cell) for cell in notebook["cells"]]
    except AttributeError, KeyError, TypeError:
        raise MalformedNotebookError("it is JSON, but not a notebook in format 4") from None
    if sum(len(cell.source) for cell in cells if cell.is_code) > MAX_CODE_LENGTH:
        raise UnreadableNotebookError(
            f"it is too large (over {MAX_CODE_LENGTH // 10**6} MB of code)"
        )
    return cells


def as_cell(cell: dict[str, Any]) -> Cell:
    """Return the Cell for the nbformat dict `cell`, with line endings normalized."""
    metadata = _get_field(cell, "metadata", dict)
    grading = _get_field(metadata, "nbgrader", dict)
    source = cell.get("source") or ""
    source = (source if isinstance(source, str) else "".join(source)).removeprefix("\ufeff")
    source = source.replace("\r\n", "\n").replace("\r", "\n").strip("\n")
    points = grading.get("points")
    return Cell(
        source=source.encode(errors="replace").decode(),  # JSON can hold half a character
        is_code=cell.get("cell_type") == "code",
        id=_get_field(cell, "id", str),
        grade_id=_get_field(grading, "grade_id", str),
        role=_get_role(grading),
        points=points if isinstance(points, int | float) else 0.0,
        skipped=SKIP_TAG in _get_field(metadata, "tags", list),
        attachments=_get_field(cell, "attachments", dict),
    )


def _has_too_many_brackets(content: bytes) -> bool:
    return len(content) > MAX_BRACKET_COUNT < content.count(b"[") + content.count(b"{")


def _get_field(record: dict[str, Any], name: str, kind: type) -> Any:
    """Return `record[name]`, or an empty `kind` if it is missing or has another type."""
    value = record.get(name)
    return value if isinstance(value, kind) else kind()


def _get_role(grading: dict[str, Any]) -> Role:
    if grading.get("task"):
        return Role.TASK
    if grading.get("solution"):
        return Role.MANUAL_ANSWER if grading.get("grade") else Role.ANSWER
    if grading.get("grade"):
        return Role.TEST
    return Role.LOCKED if grading.get("locked") else Role.NONE
