"""One student's stored files, with their receipt."""

import dataclasses
import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from autograder import storage
from autograder.errors import SubmissionRefusedError
from autograder.submissions import archives
from autograder.submissions.receipt import Receipt

TIMESTAMP_FILENAME = "timestamp.txt"  # nbgrader's record of the submission time
EXCHANGE_FILENAMES = (
    TIMESTAMP_FILENAME,
    "submission_secret.txt",
)  # nbgrader's exchange needs these to return feedback


@dataclass(frozen=True)
class Submission:
    student: str
    receipt: Receipt
    files: Mapping[str, bytes] = field(repr=False)

    @classmethod
    def load(cls, student: str, directory: Path) -> Submission:
        """Return the submission of `student` in `directory`. If it is refused, it has no files."""
        receipt = Receipt.read(directory)
        try:
            return cls(
                student, receipt, archives.read_items(archives.list_directory_items(directory))
            )
        except SubmissionRefusedError as reason:
            return cls(student, dataclasses.replace(receipt, refused=str(reason)), {})

    @property
    def fingerprint(self) -> str:
        """A hash of every input of grading. The submission time is not one."""
        work = {name: content for name, content in self.files.items() if name != TIMESTAMP_FILENAME}
        return storage.hash_files(
            work | {"/": ascii([self.receipt.order, self.receipt.refused]).encode()}
        )

    @property
    def timestamp(self) -> dt.datetime | None:
        """In UTC. A file of that name in an LMS's download is the student's, and is not read."""
        if not self.receipt.lms and TIMESTAMP_FILENAME in self.files:
            return parse_timestamp(self.files[TIMESTAMP_FILENAME])
        return None


def parse_timestamp(content: bytes) -> dt.datetime | None:
    """Return the UTC time in the `content` of a timestamp.txt, or None if it is invalid."""
    from nbgrader.utils import parse_utc  # slow to import, and no job process needs it

    try:
        return parse_utc(content.decode("utf-8-sig").strip())
    except ValueError, OverflowError, TypeError:
        return None
