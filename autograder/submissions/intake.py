"""Collect a directory, a zip or one file into the students' version histories."""

import contextlib
import itertools
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from autograder.config.assignment import Assignment
from autograder.errors import CourseError, SubmissionRefusedError
from autograder.submissions import archives, owners
from autograder.submissions.owners import LayoutContext
from autograder.submissions.receipt import Content, Receipt
from autograder.submissions.unowned import update_unowned_files
from autograder.submissions.upload import Download, Upload, build_student_id
from autograder.submissions.versions import Classifier, History, Version, list_students_with_history

if TYPE_CHECKING:
    from autograder.config.course import Course

DECISIVE_MARGIN = 3  # submissions by which one class of content must lead to end the sampling


@dataclass(frozen=True)
class RosterEvidence:
    """The roster's data that is needed to parse a download and to order its versions."""

    canvas_ids: Collection[str] = ()
    # Returns a student's time, as written, and status in Moodle's worksheet, or empty strings.
    get_worksheet_entry: Callable[[str, Receipt], tuple[str, str]] = lambda *_: ("", "")
    is_paired: bool = False  # the roster was passed with the download, and not remembered


class Collector:
    """Adds downloads to students' histories, and keeps the selected versions in submitted/."""

    def __init__(
        self, course: Course, assignment: Assignment, classify: Classifier, roster: RosterEvidence
    ) -> None:
        self._course, self._assignment = course, assignment
        self._classify, self._roster = classify, roster
        self._zone = course.settings.get_zone()
        self._selected_students: set[str] = set()

    def collect(self, source: Path, student: str | None = None) -> dict[str, str]:
        """Collect `source`, and return the reason for each path or student that was skipped.

        `source` is a directory, a zip or one file. With `student` (default None), all of it is that
        student's work.
        """
        course, name = self._course, self._assignment.name
        if source.resolve() == (course.root / course.layout.submitted_directory).resolve():
            loose = (path for path in source.iterdir() if path.is_file() and path.name[0] != ".")
            return {path.name: f"it is not in <student>/{name}/" for path in loose}
        if course.root.is_relative_to(source.resolve()):
            raise CourseError(
                f"{source} holds the course itself. Put the submissions in a folder apart."
            )
        known_students = _read_known_students(course, name)
        context = LayoutContext(
            name,
            [notebook.name for notebook in self._assignment.notebooks],
            set(course.assignments) - {name},
            {
                *self._roster.canvas_ids,
                *(lms_id for lms, lms_id in known_students if lms == "canvas"),
            },
        )
        with _open_download(source, context, student) as download:
            if not download.students:
                skipped = itertools.islice(download.skipped.items(), 20)
                listing = "".join(f"\n  {path}: {reason}" for path, reason in skipped)
                raise CourseError(f"There is no submission in {source}.{listing}")
            is_confirmed = bool(student) or self._check_assignment(download, source)
            claimed = (item for upload in download.students.values() for item in upload.items)
            update_unowned_files(course, name, download.unowned, claimed if student else ())
            for key, upload in download.students.items():
                key = known_students.get((upload.receipt.lms, upload.receipt.lms_id), key)
                if reason := self._add_versions(key, upload, is_confirmed):
                    download.skipped[key] = reason
            return download.skipped

    def select_versions(self) -> None:
        """Apply the selection to the other students: a new worksheet may have changed it."""
        for student in list_students_with_history(self._course, self._assignment.name):
            if student not in self._selected_students:
                self._select(History(self._course, self._assignment.name, student))

    def _add_versions(self, student: str, upload: Upload, is_confirmed: bool) -> str:
        """Return why the latest attempt in `upload` does not count, or "" if it does."""
        time, status = self._roster.get_worksheet_entry(student, upload.receipt)
        if time and self._roster.is_paired:
            upload.receipt.worksheet_times = {time: status}
        history = History(self._course, self._assignment.name, student)
        # The latest goes first, so that in a new course it is written straight to submitted/.
        version = history.add(upload, self._classify, is_confirmed)
        for attempt in upload.earlier:
            history.add(attempt, self._classify, is_confirmed)
        history.exclude_unconfirmed(version, self._classify)
        selected = self._select(history)
        if selected is None or selected is version:
            return ""
        if version.receipt.content is Content.OTHER_ASSIGNMENT:
            reason = "it is not this assignment's work, so the other version counts"
        elif version.receipt.repeated > selected.receipt.last_counter:
            reason = "it equals an earlier version, and no date tells which is the latest"
        elif selected.receipt.pinned:
            reason = "you have put other files in its place, and those count"
        else:
            reason = "a later attempt has been collected already, and that one counts"
        path = version.directory
        path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return f"{reason}; to grade this one, pass {path} with --student"

    def _select(self, history: History) -> Version | None:
        self._selected_students.add(history.student)
        time = ""
        if len(history.versions) > 1:
            time, _ = self._roster.get_worksheet_entry(history.student, history.receipts[-1])
        return history.select(self._classify, time, self._zone)

    def _check_assignment(self, download: Download, source: Path) -> bool:
        """Return whether a sample of the submissions shows that the download is this assignment's.

        Raise Problem if the sample shows that it is another assignment's.
        """
        if len(download.students) == 1:
            return False
        counts: Counter[Content] = Counter()
        for upload in download.students.values():
            with contextlib.suppress(SubmissionRefusedError):
                counts[self._classify(archives.read_items(upload.items))] += 1
            margin = counts[Content.THIS_ASSIGNMENT] - counts[Content.OTHER_ASSIGNMENT]
            if not -10 * DECISIVE_MARGIN < margin < DECISIVE_MARGIN:
                break
        if counts[Content.OTHER_ASSIGNMENT] > counts[Content.THIS_ASSIGNMENT]:
            raise CourseError(
                f"{source} mostly holds another assignment's notebooks, and not those of "
                f"{self._assignment.name}, so nothing was collected. If a student's work in it "
                "belongs here, pass it with --student."
            )
        if not counts[Content.THIS_ASSIGNMENT]:  # such as a class's essays
            for upload in download.students.values():
                for attempt in (upload, *upload.earlier):
                    attempt.receipt.content = Content.OTHER_ASSIGNMENT
        return margin > 0 and counts[Content.THIS_ASSIGNMENT] >= counts[Content.UNREADABLE]


@contextlib.contextmanager
def _open_download(source: Path, context: LayoutContext, student: str | None) -> Iterator[Download]:
    with contextlib.ExitStack() as stack:
        path = source.resolve()
        is_zip = source.is_file() and source.suffix.lower() == ".zip"
        if is_zip:
            try:
                items = list(archives.list_zip_items(stack.enter_context(zipfile.ZipFile(source))))
            except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
                raise CourseError(
                    f"{source} is not a whole zip ({error}). Download it again."
                ) from None
        elif source.is_dir():
            items = list(archives.list_directory_items(source))
        else:
            items = [archives.build_file_item(source.name, source)]
            path = path.parent
        if student:
            yield Download({build_student_id(student): Upload(Receipt(lms_id=student), items)})
        else:
            path = path.parent if path.name == context.assignment else path
            yield owners.assign_owners(items, context, path.stem if is_zip else path.name, is_zip)


def _read_known_students(course: Course, assignment: str) -> dict[tuple[str, str], str]:
    """Return each directory name by (LMS, ID), which is stable when a student's name changes."""
    students = course.list_students("submitted", assignment)
    receipts = ((Receipt.read(course.get_path("submitted", assignment, s)), s) for s in students)
    return {(receipt.lms, receipt.lms_id): student for receipt, student in receipts if receipt.lms}
