"""The metadata of one version of a submission, stored beside its files."""

import enum
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autograder.errors import CourseError
from rlcourse.core.storage import check_format_version

RECEIPT_FILENAME, FORMAT_VERSION = ".rlgrade.json", 2  # a student's dot files are never collected


class Content(enum.StrEnum):
    """Which assignment a version's files belong to."""

    UNKNOWN = ""  # not classified: a student's only version need not be
    THIS_ASSIGNMENT = "this assignment"
    OTHER_ASSIGNMENT = "other assignment"
    UNREADABLE = "unreadable"  # no readable notebook
    UNCONFIRMED = "unconfirmed"  # unreadable, and its download may be another assignment's


@dataclass
class Receipt:
    """The field names are the stored keys.

    Times are in ISO format, on the LMS's clock and with no zone, unless noted.
    """

    lms: str = ""  # canvas, moodle, blackboard or brightspace
    lms_id: str = ""  # or the value of --student
    name: str = ""
    label: str = ""  # the prefix of this student's files in the LMS's download
    late: bool = False  # Canvas's flag; Canvas gives no time
    time: str = ""  # of the attempt, on Blackboard and Brightspace
    attempt: int = 0  # a later attempt has a higher number
    order: list[str] = field(default_factory=list)  # the files, earliest first, if that is known
    refused: str = ""  # why the files were not stored
    downloaded: str = ""  # the latest entry date of any download that held this version
    alternative_id: str = ""  # the user ID by the other parse of an ambiguous Canvas file name
    content: Content = Content.UNKNOWN
    sequence: int = 0  # the student's collection counter when this version was first stored
    pinned: int = 0  # that counter when the instructor last chose this version
    repeated: int = 0  # that counter when it was collected again after an undated later version
    is_manual: bool = False  # the instructor supplied the files; the LMS never had them
    uploads: dict[str, str] = field(default_factory=dict)  # Moodle: each file's zip entry date
    is_dated_by_upload: bool = False  # older Moodle releases date every entry by the download
    # Moodle: the status at each time, as written, in the worksheets passed with this version.
    worksheet_times: dict[str, str] = field(default_factory=dict)

    @property
    def is_from_student_option(self) -> bool:
        return bool(self.lms_id and not self.lms)

    @property
    def is_dated(self) -> bool:
        return bool(self.attempt or (self.lms == "moodle" and self.last_upload))

    @property
    def last_counter(self) -> int:
        """The student's collection counter at the latest event that involved this version."""
        return max(self.sequence, self.pinned, self.repeated)

    @property
    def last_upload(self) -> str:
        """Format 1 has no `uploads`, and its `downloaded` covers only this student's entries."""
        return max(self.uploads.values(), default=self.downloaded)

    def to_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT_VERSION} | vars(self)).encode()

    @classmethod
    def read(cls, directory: Path) -> Receipt:
        """Return the receipt in `directory`, or a default one: `nbgrader collect` writes none."""
        if not (path := directory / RECEIPT_FILENAME).is_file():
            return cls()
        try:
            fields = json.loads(path.read_bytes())
            check_format_version(version := fields.pop("format"), FORMAT_VERSION, path, CourseError)
            receipt = cls(**_migrate_format_1(fields) if version == 1 else fields)
            receipt.content = Content(receipt.content)
            return receipt
        except ValueError, TypeError, KeyError, AttributeError:
            return cls(refused=f"its record {RECEIPT_FILENAME} is damaged; collect it again")


def _migrate_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """`absent` follows from the other versions, and `sequence` from the directory's name."""
    fields.pop("absent", None)
    is_manual = bool(fields.pop("replaces", "") or (fields["lms_id"] and not fields["lms"]))
    return fields | {"is_manual": is_manual}
