"""A parsed download: each student's files, under an ID that is a valid directory name."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field

from autograder.submissions.archives import Item
from autograder.submissions.receipt import Receipt

NO_OWNER_REASON = "its name does not say whose it is"
WORK_FILENAME = re.compile(r"\.(ipynb|zip|pdf|html?|py|docx?|rar|7z|tar|t?gz|json)\b|^[^.]*$", re.I)


@dataclass(slots=True)
class Upload:
    """One attempt of one student, with the filenames that the student chose."""

    receipt: Receipt = field(default_factory=Receipt)
    items: list[Item] = field(default_factory=list)
    earlier: list[Upload] = field(default_factory=list)  # earlier attempts, oldest first


@dataclass
class Download:
    """The uploads by student ID, and the files that were assigned to no student."""

    students: dict[str, Upload] = field(default_factory=lambda: defaultdict(Upload))
    skipped: dict[str, str] = field(default_factory=dict)  # why each path was not collected
    unowned: list[Item] = field(default_factory=list)  # the skipped files that may be work

    def skip_item(self, item: Item, reason: str) -> None:
        """Record that `item` is not collected, for `reason`."""
        self.skipped[item.path] = reason
        if WORK_FILENAME.search(item.path):
            self.unowned.append(item)


def build_student_id(name: str) -> str:
    """Return `name`, escaped for use as a directory name and in nbgrader's glob patterns."""
    name = unicodedata.normalize("NFC", name)
    safe = re.sub(r"""[\x00-\x1f\x7f\ud800-\udfff/\\:*?"<>|\[\]{}]|^[. ]|[. ]$""", "_", name)
    if safe == name and name and len(name.encode()) <= 120:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{safe.encode()[:110].decode(errors='ignore')}_{digest}"


def format_attempt_time(attempt: int) -> str:
    """Return the ISO time of an `attempt` that is numbered YYYYMMDDhhmmss."""
    return "{}{}-{}-{}T{}:{}:{}".format(*re.findall("..", f"{attempt:014}"))
