"""Create, locate and list a learner's work directory."""

import os
from collections.abc import Iterator
from pathlib import Path

from rlcourse.course.catalog import EDITIONS_DIRECTORY, list_lessons

BACKUP_DIRECTORY = "backups"


def copy_lessons(directory: Path) -> dict[Path, bool]:
    """Copy the missing lessons into `directory`. Return, by path, whether each was created."""
    copied = {}
    for lesson in list_lessons():
        target = directory / lesson.name / lesson.path.name
        target.parent.mkdir(parents=True, exist_ok=True)
        content = lesson.path.read_bytes()  # not the permissions: an install may be read-only
        try:
            file = target.open("xb")
        except FileExistsError:
            copied[target] = False
            continue
        try:
            with file:
                file.write(content)
        except BaseException:  # a partial file would never be replaced
            target.unlink()
            raise
        copied[target] = True
    return copied


def find_work_directory(start_path: Path) -> Path | None:
    """Return the work directory at, or up to two levels above, `start_path`, or None.

    The package's and an instructor's lesson directories are not work directories.
    """
    start_path = start_path.resolve()
    for directory in (start_path, *start_path.parents[:2]):
        if any((directory / lesson.name).is_dir() for lesson in list_lessons()):
            return None if _is_edition(directory) else directory
    return None


def _is_edition(directory: Path) -> bool:
    """Return whether `directory` holds the package's or an instructor's copy of the lessons."""
    is_course = (
        directory.parent == EDITIONS_DIRECTORY or (directory.parent / "nbgrader_config.py").exists()
    )
    return is_course and directory.name in ("notebooks", "solutions", "source", "release")


def find_notebooks(directory: Path) -> Iterator[Path]:
    """Yield the notebooks under `directory`, except backups, checkpoints and environments."""
    for parent, subdirectories, files in os.walk(directory):
        if "pyvenv.cfg" in files or "conda-meta" in subdirectories:
            subdirectories.clear()
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if not name.startswith((".", "__MACOSX", BACKUP_DIRECTORY))
        )
        names = (name for name in files if name.lower().endswith(".ipynb") and name[0] != ".")
        yield from (Path(parent, name) for name in sorted(names))
