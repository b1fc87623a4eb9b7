"""Random terms on each LMS: every exported score is the model's, or is withheld with a reason.

RLCOURSE_TEST_TERMS sets the number of terms for each LMS.
"""

import datetime as dt
import math
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, event, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from small_course import (
    ASSIGNMENT,
    OTHER_ASSIGNMENT,
    TEST_POINTS,
    build_notebook,
    create_small_course,
    read_column,
    write_csv,
    write_zip,
)

TERM_COUNT = int(os.environ.get("RLCOURSE_TEST_TERMS", 3))
ZONE = ZoneInfo("America/New_York")
START, DUE = dt.datetime(2027, 1, 30, 9, 7), dt.datetime(2027, 2, 1, 23, 59)
NAMES = [("Ana", "Ruiz"), ("Wei", "Li"), ("José", "Núñez")]
ANSWERS = ["", "It doubles.", "It adds x to x."]
STUDENTS = st.integers(0, len(NAMES) - 1)
DELAYS = st.sampled_from([7, 190, 1500, 2900]).map(lambda minutes: dt.timedelta(minutes=minutes))


@dataclass(frozen=True)
class Upload:
    number: int
    time: dt.datetime
    filename: str
    is_correct: bool
    answer: str
    assignment: str = ASSIGNMENT

    @property
    def content(self):
        return build_notebook(self.is_correct, self.answer, self.assignment)


@dataclass(frozen=True)
class Snapshot:
    """The LMS at one time. A student's last upload is the one that counts."""

    time: dt.datetime
    uploads: tuple[tuple[Upload, ...], ...]
    modified: tuple[dt.datetime | None, ...]


def get_login(student):
    return f"user_{student}"


class Canvas:
    policy, key_column, grade_column = "late_penalty = 20", "SIS Login ID", "HW 5 (18)"

    def compute_percent(self, days_late):
        return 20 * (days_late > 0)

    def build_entries(self, student, uploads, snapshot):
        (first, last), upload = NAMES[student], uploads[-1]
        prefix = f"{last}{first}".lower() + "_LATE" * (upload.time > DUE)
        name = f"{prefix}_{501 + student}_{9000 + upload.number}_{upload.filename}"
        return {name: (upload.content, snapshot.time)}

    def build_rows(self, snapshot):
        yield ["Student", "ID", "SIS Login ID", self.grade_column]
        yield ["Points Possible", "", "", "100.00"]
        for student, (first, last) in enumerate(NAMES):
            yield [f"{last}, {first}", 501 + student, get_login(student), ""]


class TimedLms:
    policy = "late_penalty_per_day = 10"

    def compute_percent(self, days_late):
        return 10 * days_late


class Moodle(TimedLms):
    key_column, grade_column = "Username", "Grade"

    def build_entries(self, student, uploads, snapshot):
        directory = f"{' '.join(NAMES[student])}_{7 + student}_assignsubmission_file"
        return {
            f"{directory}/{u.filename}": (u.content, u.time.replace(tzinfo=ZONE).astimezone(dt.UTC))
            for u in uploads
        }

    def build_rows(self, snapshot):
        yield [
            *("Identifier", "Full name", "Username", "Status", "Grade", "Maximum Grade"),
            *("Grade can be changed", "Last modified (submission)", "Last modified (grade)"),
        ]
        for student, time in enumerate(snapshot.modified):
            identity = f"Participant {7 + student}", " ".join(NAMES[student]), get_login(student)
            status = "Submitted for grading" if time else "No submission"
            written = f"{time:%A, %d %B %Y, %I:%M %p}" if time else "-"
            yield [*identity, status, "", "100.00", "Yes", written, "-"]


class Blackboard(TimedLms):
    key_column, grade_column = "Username", "HW 5 [Total Pts: 100 Score] |4711"

    def build_entries(self, student, uploads, snapshot):
        entries, login = {}, get_login(student)
        for upload in uploads:
            prefix = f"{upload.assignment}_{login}_attempt_{upload.time:%Y-%m-%d-%H-%M-%S}"
            entries[f"{prefix}.txt"] = f"Name: {' '.join(NAMES[student])} ({login})\n".encode()
            entries[f"{prefix}_{upload.filename}"] = upload.content
        return entries

    def build_rows(self, snapshot):
        yield ["Last Name", "First Name", "Username", self.grade_column]
        for student, (first, last) in enumerate(NAMES):
            yield [
                last,
                first,
                get_login(student),
                "Needs Grading" * bool(snapshot.modified[student]),
            ]


class Brightspace(TimedLms):
    key_column, grade_column = "Username", "HW 5 Points Grade <Numeric MaxPoints:100>"

    def build_entries(self, student, uploads, snapshot):
        entries = {"index.html": b"<html></html>"}
        for upload in uploads:
            time = f"{upload.time:%b %-d, %Y %-I%M %p}"
            directory = f"{3970 + student}-255 - {' '.join(NAMES[student])} - {time}"
            entries[f"{directory}/{upload.filename}"] = upload.content
        return entries

    def build_rows(self, snapshot):
        yield ["Username", "Last Name", "First Name", self.grade_column, "End-of-Line Indicator"]
        for student, (first, last) in enumerate(NAMES):
            yield [f"#{get_login(student)}", last, first, "", "#"]


class Term(RuleBasedStateMachine):
    def __init__(self, template, lms):
        super().__init__()
        self.directory = Path(tempfile.mkdtemp(dir=template.root.parent))
        self.course, self.lms = template.copy(self.directory / "course"), lms
        self.course.write_settings(
            f'timezone = "{ZONE}"\n[assignments.{ASSIGNMENT}]\ndue = {DUE}\n{lms.policy}\n'
        )
        self.is_moodle = isinstance(lms, Moodle)
        self.snapshots = [Snapshot(START, ((),) * len(NAMES), (None,) * len(NAMES))]
        self.collected = set()  # indices into `snapshots`
        self.marks = {}  # by student: the answer that the marker read, and its points
        self.withdrawers = set()

    def teardown(self):
        shutil.rmtree(self.directory)

    # The LMS

    @initialize(delay=DELAYS, is_correct=st.booleans())
    def submit_initial_work(self, delay, is_correct):
        self.submit(0, delay, is_correct, "", False)
        self.submit(1, delay, True, "", False)

    @rule(
        student=STUDENTS,
        delay=DELAYS,
        is_correct=st.booleans(),
        answer=st.sampled_from(ANSWERS),
        keeps_files=st.booleans(),
    )
    def submit(self, student, delay, is_correct, answer, keeps_files):
        now, number = self.snapshots[-1], len(self.snapshots)
        earlier = now.uploads[student] if keeps_files or not self.is_moodle else ()
        taken = {upload.filename for upload in earlier if self.is_moodle}
        filenames = ["work.ipynb", "final.ipynb", f"work ({number}).ipynb"]
        filename = next(name for name in filenames if name not in taken)
        upload = Upload(number, now.time + delay, filename, is_correct, answer)
        self.record_change(student, delay, (*earlier, upload))

    @precondition(lambda self: self.is_moodle and max(map(len, self.snapshots[-1].uploads)) > 1)
    @rule(delay=DELAYS, index=st.sampled_from([0, -1]))
    def remove_file(self, delay, index):
        uploads = self.snapshots[-1].uploads
        student = max(range(len(NAMES)), key=lambda student: len(uploads[student]))
        remaining = tuple(u for u in uploads[student] if u is not uploads[student][index])
        self.withdrawers.add(student)
        self.record_change(student, delay, remaining)

    def record_change(self, student, delay, uploads):
        now = self.snapshots[-1]
        all_uploads, modified = list(now.uploads), list(now.modified)
        all_uploads[student], modified[student] = uploads, now.time + delay
        self.snapshots.append(Snapshot(now.time + delay, tuple(all_uploads), tuple(modified)))

    def write_download(self, snapshot):
        entries = {}
        for student, uploads in enumerate(snapshot.uploads):
            entries |= self.lms.build_entries(student, uploads, snapshot) if uploads else {}
        return write_zip(self.directory / "download.zip", entries)

    def write_grade_file(self, snapshot):
        return write_csv(self.directory / "grades.csv", self.lms.build_rows(snapshot))

    # The instructor

    @rule(age=st.integers(0, 4), with_roster=st.booleans(), then_export=st.booleans())
    def grade_download(self, age, with_roster, then_export):
        index = max(len(self.snapshots) - 1 - age, 1)
        options = ["--roster", self.write_grade_file(self.snapshots[index])] * with_roster
        self.course.grade(self.write_download(self.snapshots[index]), *options)
        self.collected.add(index)
        stored = {path.read_bytes() for path in self.course.root.glob("su*/*/*/**/*.ipynb")}
        for collected in self.collected:
            assert {u[-1].content for u in self.snapshots[collected].uploads if u} <= stored
        if then_export:
            self.export(0, False)

    @precondition(lambda self: self.collected)
    @rule(student_count=st.integers(1, len(NAMES)))
    def grade_wrong_download(self, student_count):
        time = self.snapshots[-1].time + dt.timedelta(days=7)
        upload = Upload(500, time, "work.ipynb", True, "", OTHER_ASSIGNMENT)
        uploads = tuple((upload,) * (student < student_count) for student in range(len(NAMES)))
        download = self.write_download(Snapshot(time, uploads, ()))
        self.course("grade", download, fails=student_count > 1)

    @precondition(lambda self: self.collected)
    @rule(force=st.booleans())
    def regrade(self, force):
        self.course.grade(*["--force"] * force)

    @precondition(lambda self: self.collected)
    @rule(points=st.integers(1, 4))
    def mark_answers(self, points):
        for path in self.course.root.glob("autograded/*/*/work.ipynb"):
            key, text = path.parts[-3], path.read_text("utf-8")
            student = next(
                index
                for index, (first, _) in enumerate(NAMES)
                if first.lower() in key.lower() or key == get_login(index)
            )
            for answer in (answer for answer in ANSWERS[1:] if answer in text):
                self.course.mark(key, "explain_double", points, notebook="work")
                self.marks[student] = answer, points

    @precondition(lambda self: self.collected)
    @rule(age=st.integers(0, 3), zero_missing=st.booleans())
    def export(self, age, zero_missing):
        index, latest = max(len(self.snapshots) - 1 - age, 1), max(self.collected)
        if self.withdrawers:  # nothing shows a withdrawal that is later than the worksheet
            index = max(index, latest)
        grade_file = self.write_grade_file(self.snapshots[index])
        result = self.course("export", "--into", grade_file, *["--zero-missing"] * zero_missing)
        cells = read_column(result.stdout, self.lms.key_column, self.lms.grade_column)
        listed = result.stderr.partition("left as they were:")[2].lower()
        for student, cell in enumerate(cells.values()):
            uploads = self.snapshots[latest].uploads[student]
            expected = self.compute_score(student, uploads, zero_missing)
            if cell not in ("", "Needs Grading"):
                event("a score is exported")
                assert float(cell) == expected, result.stderr
                continue
            event("a score is withheld" if expected is not None else "there is no score")
            assert NAMES[student][0].lower() in listed or get_login(student) in listed
            is_in_step = self.snapshots[index].modified == self.snapshots[latest].modified
            is_certain = not self.is_moodle or (is_in_step and student not in self.withdrawers)
            assert expected is None or not uploads or not is_certain, result.stderr

    # The model

    def compute_score(self, student, uploads, zero_missing):
        """Return the score out of 100, or None if there can be none yet."""
        if not uploads:
            return 0 if zero_missing else None
        upload = uploads[-1]
        marked_answer, written_points = self.marks.get(student, ("", 0))
        if marked_answer != upload.answer:
            return None
        days_late = max(math.ceil((upload.time - DUE) / dt.timedelta(days=1)), 0)
        earned = 10 * (TEST_POINTS * upload.is_correct + written_points)
        return max(earned - self.lms.compute_percent(days_late), 0)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with create_small_course(tmp_path_factory.mktemp("terms") / "template") as course:
        yield course


@pytest.mark.parametrize("lms", [Canvas, Moodle, Blackboard, Brightspace])
def test_every_exported_score_is_the_models(template, lms):
    run_state_machine_as_test(
        seed(0)(lambda: Term(template, lms())),
        settings=settings(
            max_examples=TERM_COUNT,
            stateful_step_count=25,
            suppress_health_check=list(HealthCheck),
        ),
    )
