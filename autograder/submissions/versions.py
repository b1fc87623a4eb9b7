"""Store every version of a student's work: one in submitted/, and the others in superseded/."""

import dataclasses
import itertools
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from autograder.errors import SubmissionRefusedError
from autograder.submissions import archives
from autograder.submissions.receipt import RECEIPT_FILENAME, Content, Receipt
from autograder.submissions.selection import select_version
from autograder.submissions.submission import (
    EXCHANGE_FILENAMES,
    TIMESTAMP_FILENAME,
    Submission,
    parse_timestamp,
)
from autograder.submissions.upload import Upload, format_attempt_time
from rlcourse.core.storage import write_atomically

if TYPE_CHECKING:
    from autograder.config.course import Course

type Classifier = Callable[[Mapping[str, bytes]], Content]

SWAP_MARKER = ".swapping"  # in superseded/, while submitted/ may lack the student's directory
PROVISIONAL_CONTENT = Content.OTHER_ASSIGNMENT, Content.UNCONFIRMED
ATTEMPT_DIGITS = 14  # format 1 named an earlier Blackboard attempt's directory YYYYMMDDhhmmss


@dataclass(eq=False)
class Version:
    directory: Path
    receipt: Receipt


class History:
    """One student's versions of one assignment. A version's files are never changed or deleted."""

    def __init__(self, course: Course, assignment: str, student: str) -> None:
        self.student = student
        self._submitted = course.get_path("submitted", assignment, student)
        self._superseded = course.get_path("superseded", assignment, student)
        self._staging = course.root / ".rlgrade-incoming"
        self._submissions: dict[Version, Submission] = {}
        self.versions: list[Version] = []
        directories = (path for path in self._superseded.glob("[0-9]*") if path.name.isdecimal())
        # Format 1 has no `sequence`: earlier attempts come first, and then the numbered versions.
        for directory in sorted(
            directories, key=lambda path: (len(path.name) != ATTEMPT_DIGITS, int(path.name))
        ):
            self._load_version(directory)
        self.current = self._load_version(self._submitted) if self._submitted.exists() else None

    @property
    def receipts(self) -> list[Receipt]:
        return [version.receipt for version in self.versions]

    def add(self, upload: Upload, classify: Classifier, is_confirmed: bool) -> Version:
        """Store `upload` as a new version, or merge its receipt into the version that equals it.

        `is_confirmed` means that the download as a whole is known to be this assignment's.
        """
        known_files = self._read(self.current).files if self.current else {}
        receipt = upload.receipt
        try:
            files = archives.read_items(archives.reuse_known_files(upload.items, known_files))
        except SubmissionRefusedError as reason:
            files, receipt = {}, dataclasses.replace(receipt, refused=str(reason))
        if not receipt.lms:
            receipt = dataclasses.replace(
                receipt, attempt=_get_attempt(files.get(TIMESTAMP_FILENAME))
            )
        if receipt.is_from_student_option and not (self.current and self.current.receipt.lms):
            files = {
                name: known_files[name] for name in EXCHANGE_FILENAMES if name in known_files
            } | files
        if not (is_confirmed or receipt.content) and classify(files) is Content.UNREADABLE:
            receipt = dataclasses.replace(receipt, content=Content.UNCONFIRMED)
        if version := self._find_version(receipt, files):
            self._merge_into(version, receipt)
            return version
        self._save_all_receipts()
        return self._create_version(self._finalize_receipt(receipt, files, classify), files)

    def exclude_unconfirmed(self, collected: Version, classify: Classifier) -> None:
        """Attribute unconfirmed versions to another assignment, if `collected` is this one's."""
        unconfirmed = [v for v in self.versions if v.receipt.content is Content.UNCONFIRMED]
        if unconfirmed and classify(self._read(collected).files) is Content.THIS_ASSIGNMENT:
            for version in unconfirmed:
                self._update(version, content=Content.OTHER_ASSIGNMENT, pinned=0)

    def select(
        self, classify: Classifier, worksheet_time: str, zone: ZoneInfo | None
    ) -> Version | None:
        """Move the version that counts into submitted/, and return it, or None if there is none.

        `worksheet_time` and `zone` are as for `select_version`. `classify` is called only for a
        version that would be selected.
        """
        if not self.versions:
            return None
        while True:
            receipt = select_version(self.receipts, worksheet_time, zone).receipt
            selected = next(version for version in self.versions if version.receipt is receipt)
            if len(self.versions) == 1 or receipt.content is not Content.UNKNOWN:
                break
            self._save_all_receipts()
            self._update(selected, content=classify(self._read(selected).files))
        if selected is not self.current:
            self._swap_in(selected)
        return selected

    def _merge_into(self, version: Version, receipt: Receipt) -> None:
        """Record that the files of `version` were collected again, this time with `receipt`."""
        stored, counter = version.receipt, self._get_next_sequence()
        content = _merge_content(stored.content, receipt.content)
        merged = _merge_receipts(stored, receipt) if receipt.lms else stored
        changes = vars(merged) | {"content": content}
        is_reinstated = stored.is_manual and not stored.pinned and content is not stored.content
        if receipt.is_from_student_option or is_reinstated:
            changes["pinned"] = counter
        elif any(_is_unordered_successor(other, stored, receipt) for other in self.receipts):
            changes["repeated"] = counter
        if changes != vars(stored):
            self._save_all_receipts()
            self._update(version, **changes)

    def _load_version(self, directory: Path) -> Version:
        receipt = Receipt.read(directory)
        if not receipt.sequence:
            receipt.sequence = self._get_next_sequence()
            is_external = not (directory / RECEIPT_FILENAME).exists()
            if is_external and directory != self._submitted:
                if len(directory.name) == ATTEMPT_DIGITS:
                    current = Receipt.read(self._submitted)
                    receipt.lms, receipt.lms_id = "blackboard", current.lms_id or self.student
                    receipt.name, receipt.attempt = current.name, int(directory.name)
                    receipt.time = format_attempt_time(receipt.attempt)
            elif is_external or receipt.is_manual:  # `nbgrader collect` also makes a choice
                receipt.pinned = receipt.sequence
            if not receipt.lms and (directory / TIMESTAMP_FILENAME).is_file():
                receipt.attempt = _get_attempt((directory / TIMESTAMP_FILENAME).read_bytes())
        self.versions.append(version := Version(directory, receipt))
        return version

    def _get_next_sequence(self) -> int:
        return 1 + max((receipt.last_counter for receipt in self.receipts), default=0)

    def _read(self, version: Version) -> Submission:
        if version not in self._submissions:
            self._submissions[version] = Submission.load(self.student, version.directory)
        return self._submissions[version]

    def _find_version(self, receipt: Receipt, files: Mapping[str, bytes]) -> Version | None:
        for version in sorted(self.versions, key=lambda version: version is not self.current):
            stored = version.receipt
            is_same_attempt = (stored.lms, stored.attempt) == (receipt.lms, receipt.attempt)
            if not receipt.lms or (is_same_attempt and not stored.is_manual):
                submission = self._read(version)
                if submission.files == files and submission.receipt.refused == receipt.refused:
                    return version
        return None

    def _finalize_receipt(
        self, receipt: Receipt, files: Mapping[str, bytes], classify: Classifier
    ) -> Receipt:
        """Files that replace the LMS's keep the student's ID and lateness in the LMS."""
        sequence, is_manual = self._get_next_sequence(), receipt.is_from_student_option
        if not receipt.lms and self.current and self.current.receipt.lms:
            is_manual |= (receipt.content or classify(files)) is not Content.OTHER_ASSIGNMENT
            if is_manual:
                receipt = dataclasses.replace(
                    self.current.receipt,
                    order=[],
                    refused=receipt.refused,
                    content=receipt.content,
                    repeated=0,
                )
        return dataclasses.replace(
            receipt, sequence=sequence, is_manual=is_manual, pinned=sequence * is_manual
        )

    def _create_version(self, receipt: Receipt, files: Mapping[str, bytes]) -> Version:
        """Write `files` to a staging directory and rename it, so that no version is partial."""
        shutil.rmtree(self._staging, ignore_errors=True)
        contents = {**files, RECEIPT_FILENAME: receipt.to_bytes()}
        for parent in {name.rpartition("/")[0] for name in contents}:
            (self._staging / parent).mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            (self._staging / name).write_bytes(content)
        version = Version(self._staging, receipt)
        if self.versions:
            _move_version(version, self._get_free_directory(receipt))
        else:
            _move_version(version, self._submitted)
            self.current = version
        self.versions.append(version)
        self._submissions[version] = Submission(self.student, receipt, files)
        return version

    def _update(self, version: Version, **changes: object) -> None:
        receipt = dataclasses.replace(version.receipt, **changes)  # type: ignore[arg-type]
        if receipt != version.receipt:
            version.receipt = receipt
            write_atomically(version.directory / RECEIPT_FILENAME, receipt.to_bytes())

    def _save_all_receipts(self) -> None:
        """Store what `_load_version` inferred, before a change of directories invalidates it."""
        for version in self.versions:
            if Receipt.read(version.directory) != version.receipt:
                write_atomically(version.directory / RECEIPT_FILENAME, version.receipt.to_bytes())

    def _swap_in(self, selected: Version) -> None:
        self._save_all_receipts()
        (marker := self._superseded / SWAP_MARKER).touch()
        if self.current:
            _move_version(self.current, self._get_free_directory(self.current.receipt))
        _move_version(selected, self._submitted)
        self.current = selected
        marker.unlink()

    def _get_free_directory(self, receipt: Receipt) -> Path:
        paths = (self._superseded / str(number) for number in itertools.count(receipt.sequence))
        return next(path for path in paths if not path.exists())


def list_students_with_history(course: Course, assignment: str) -> list[str]:
    """Return the students with several versions of `assignment`.

    A student whose directory in submitted/ has been deleted is omitted.
    """
    return [
        student
        for student in course.list_students("superseded", assignment)
        if course.get_path("submitted", assignment, student).exists()
        or (course.get_path("superseded", assignment, student) / SWAP_MARKER).exists()
    ]


def _move_version(version: Version, directory: Path) -> None:
    directory.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(version.directory, directory)
    version.directory = directory


def _get_attempt(timestamp_file: bytes | None) -> int:
    timestamp = parse_timestamp(timestamp_file) if timestamp_file else None
    return int(f"{timestamp:%Y%m%d%H%M%S%f}") if timestamp else 0


def _is_unordered_successor(other: Receipt, stored: Receipt, new: Receipt) -> bool:
    """Return whether `other` was collected after `stored`, and no date orders it with `new`."""
    if other.content in PROVISIONAL_CONTENT or (
        other.is_manual if new.lms else other.is_from_student_option
    ):
        return False
    return other.last_counter > stored.last_counter and not (new.is_dated and other.is_dated)


def _merge_content(stored: Content, new: Content) -> Content:
    """A provisional classification is replaced by that of the latest download."""
    return new if stored in PROVISIONAL_CONTENT else stored


def _merge_receipts(stored: Receipt, new: Receipt) -> Receipt:
    """Combine two downloads of one version. The later one has the current name and late flag."""
    is_older = bool(new.downloaded) and new.downloaded < stored.downloaded
    dated = max(stored, new, key=lambda r: (bool(r.uploads), r.last_upload, r.is_dated_by_upload))
    return dataclasses.replace(
        stored if is_older else new,
        sequence=stored.sequence,
        pinned=stored.pinned,
        repeated=stored.repeated,
        downloaded=max(stored.downloaded, new.downloaded),
        uploads=dated.uploads,
        order=dated.order,
        is_dated_by_upload=dated.is_dated_by_upload,
        worksheet_times=stored.worksheet_times | new.worksheet_times,
    )
