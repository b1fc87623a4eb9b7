"""`rlcourse refresh`: rebuild a notebook from its original, preserving the learner's work."""

import copy
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcourse.core.storage import write_atomically
from rlcourse.course.notebook.cells import (
    MAX_NOTEBOOK_BYTES,
    Cell,
    UnreadableNotebookError,
    parse_cells,
)
from rlcourse.course.notebook.entry import Entry
from rlcourse.course.notebook.json_recovery import recover_cells
from rlcourse.course.notebook.repair import repair_notebook
from rlcourse.course.workspace.directory import BACKUP_DIRECTORY
from rlcourse.course.workspace.originals import Original, find_original

SOURCE_DIRECTORIES = ("source", "solutions")
COURSE_FILES = ("nbgrader_config.py", "rlgrade.toml")
SOLUTION_REGION = "BEGIN SOLUTION"
HIDDEN_REGION = re.compile(r"BEGIN (HIDDEN TESTS|MARK SCHEME)|### (HASHED )?AUTOTEST")


@dataclass
class RefreshResult:
    backup: Path
    answer_count: int
    added_cell_count: int
    damage: str  # the parse error, or ""


def refresh_notebook(path: Path) -> RefreshResult:
    """Back up and rebuild the notebook at `path`, and return a summary of what was preserved."""
    if path.stat().st_size > 5 * MAX_NOTEBOOK_BYTES:
        raise UnreadableNotebookError(f"it is over {5 * MAX_NOTEBOOK_BYTES // 10**6} MB")
    content, damage = path.read_bytes(), ""
    try:
        cells = parse_cells(content)
    except UnreadableNotebookError as error:
        cells, damage = list(recover_cells(content)), str(error)
    if _is_instructor_edition(path, content, cells):
        raise UnreadableNotebookError(
            "it is an instructor's notebook, and a new copy would lose its solutions or hidden "
            "tests. `rlcourse refresh` is for a student's copy."
        )
    original = find_original(path, cells, match_filename=bool(damage))
    entries = repair_notebook(original.template, cells).entries
    new_notebook = original.notebook | {"cells": list(_build_cells(original, entries))}

    names = (
        path.parent / BACKUP_DIRECTORY / f"{path.stem}-{n}{path.suffix}" for n in itertools.count(1)
    )
    backup = next(name for name in names if not name.exists())
    backup.parent.mkdir(exist_ok=True)
    backup.write_bytes(content)
    write_atomically(path, json.dumps(new_notebook, indent=1, ensure_ascii=False).encode() + b"\n")
    answer_count = sum(
        1 for e in entries if e.part and e.part.is_answer_cell and e.source != e.part.full
    )
    return RefreshResult(
        backup, answer_count, len(new_notebook["cells"]) - len(original.template.parts), damage
    )


def _is_instructor_edition(path: Path, content: bytes, cells: Sequence[Cell]) -> bool:
    """Return whether `path` is in a source directory, or has a region that a release strips."""
    step_directory = path.resolve().parent.parent
    if step_directory.name in SOURCE_DIRECTORIES and any(
        (step_directory.parent / name).exists() for name in COURSE_FILES
    ):
        return True
    # A learner may paste a model answer with its delimiters, but only a release has checksums.
    is_released = b'"checksum"' in content
    return any(
        HIDDEN_REGION.search(cell.source) or (SOLUTION_REGION in cell.source and not is_released)
        for cell in cells
        if cell.grade_id
    )


def _build_cells(original: Original, entries: list[Entry]) -> Iterator[dict[str, Any]]:
    original_cells = dict(zip(original.template.parts, original.notebook["cells"], strict=True))
    for number, entry in enumerate(entries):
        if entry.part:
            cell = copy.deepcopy(original_cells[entry.part])
            if entry.is_from_student and entry.added is None and entry.source.strip():
                cell["source"] = entry.source.splitlines(keepends=True)
                cell |= {"attachments": entry.attachments} if entry.attachments else {}
            yield cell
        if added_source := _get_added_source(entry):
            cell = {
                "id": f"own-{number}",
                "metadata": {},
                "source": added_source.splitlines(keepends=True),
            }
            if entry.is_code:
                yield {"cell_type": "code", "execution_count": None, "outputs": []} | cell
            else:
                yield {"cell_type": "markdown", "attachments": entry.attachments} | cell


def _get_added_source(entry: Entry) -> str:
    """Return the learner's source in `entry` that needs a separate cell, or ""."""
    if not entry.part:
        return entry.source if entry.added is None else entry.added
    return entry.code if entry.added else ""  # an old edition's figure code is not worth keeping
