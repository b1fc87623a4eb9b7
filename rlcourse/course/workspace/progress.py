"""The learner's check results, stored in progress.json in the work directory.

The file holds no answers. If it is lost or damaged, `rlcourse check` rebuilds it.
"""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from rlcourse.core.storage import check_format_version, write_atomically
from rlcourse.course.workspace.directory import find_work_directory

FILENAME, FORMAT = "progress.json", 1


class NewerFormat(Exception):
    """A newer rlcourse wrote the file, so it must not be overwritten."""


def read_progress(directory: Path) -> dict[str, bool] | None:
    """Return each exercise's latest result in `directory`, oldest first, or None if damaged."""
    if not (path := directory / FILENAME).exists():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        check_format_version(stored["format"], FORMAT, path, NewerFormat)
        return {name: passed is True for name, passed in stored["passed"].items()}
    except OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError:
        return None


def record_progress(start_path: Path, results: Mapping[str, bool | None]) -> None:
    """Merge `results` into the progress of the work directory that contains `start_path`.

    A result of None deletes the entry. Write errors are ignored, so that they cannot fail a check.
    """
    with contextlib.suppress(OSError, NewerFormat):
        if not (directory := find_work_directory(start_path)):
            return
        before = read_progress(directory) or {}
        after = {name: passed for name, passed in before.items() if name not in results}
        after |= {name: passed for name, passed in results.items() if passed is not None}
        if list(after.items()) != list(before.items()) or not before:
            content = json.dumps({"format": FORMAT, "passed": after}, indent=1)
            write_atomically(directory / FILENAME, content.encode())
