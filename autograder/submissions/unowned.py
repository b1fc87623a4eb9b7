"""Record the files of past downloads that have no owner. Each may be a missing student's work."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from autograder.errors import CourseError, SubmissionRefusedError
from autograder.submissions import archives
from autograder.submissions.archives import Item
from rlcourse.core.storage import check_format_version, write_atomically

if TYPE_CHECKING:
    from autograder.config.course import Course

FORMAT_VERSION = 1


def read_unowned_files(course: Course, assignment: str) -> dict[str, str]:
    """Return the SHA-256 of each unowned file of `assignment`, by its path in its download."""
    if not (path := _get_path(course, assignment)).exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
        check_format_version(record["format"], FORMAT_VERSION, path, CourseError)
        return dict(record["files"])
    except ValueError, TypeError, KeyError:
        raise CourseError(f"{path} is damaged. Delete it, and pass each download again.") from None


def update_unowned_files(
    course: Course, assignment: str, added: Iterable[Item], claimed: Iterable[Item]
) -> None:
    """Record `added`, and forget each file whose content equals one of `claimed`."""
    recorded = read_unowned_files(course, assignment)
    claimed_hashes = set(map(_hash_item, claimed)) - {""} if recorded else set()
    files = {path: digest for path, digest in recorded.items() if digest not in claimed_hashes}
    files |= {item.path: _hash_item(item) for item in added}
    if files != recorded:
        content = json.dumps({"format": FORMAT_VERSION, "files": files}).encode()
        write_atomically(_get_path(course, assignment), content)


def _hash_item(item: Item) -> str:
    try:
        return hashlib.sha256(b"".join(archives.read_items([item]).values())).hexdigest()
    except SubmissionRefusedError:
        return ""


def _get_path(course: Course, assignment: str) -> Path:
    return course.root / "rosters" / f"{assignment}-unowned.json"
