"""Compute final grades: match submissions to the roster, check versions and apply penalties."""

from collections.abc import Iterator

from autograder.config.assignment import Assignment
from autograder.config.course import Course
from autograder.config.deadline import Deadline
from autograder.config.nbgrader_settings import get_excluded_students, load_late_plugin
from autograder.errors import ScoreWithheldError
from autograder.gradebook.database import Gradebook
from autograder.gradebook.final_grade import ClassGrades, FinalGrade
from autograder.gradebook.moodle_times import DOWNLOAD_AGAIN, MoodleRecord
from autograder.gradebook.penalties import LatePolicy, find_unknown_names
from autograder.gradebook.standings import read_standings
from autograder.gradebook.stored_roster import load_stored_roster
from autograder.lms.matching import Match, Matcher
from autograder.lms.roster import Roster
from autograder.lms.worksheet import MoodleStatus
from autograder.submissions.downloads import get_brightspace_user_id
from autograder.submissions.receipt import Content
from autograder.submissions.selection import is_possibly_reverted, select_version
from autograder.submissions.unowned import read_unowned_files
from autograder.submissions.versions import History, list_students_with_history


def compute_class_grades(
    course: Course,
    assignment: Assignment,
    roster: Roster | None = None,
    apply_penalties: bool = True,
) -> ClassGrades:
    """Return the grades of the class for `assignment`.

    `roster` defaults to the stored one. If `apply_penalties` (default True) is false, late
    penalties are ignored.
    """
    roster = roster or load_stored_roster(course, assignment)
    deadline = course.settings.get_deadline(assignment.name) if apply_penalties else Deadline()
    policy = LatePolicy(deadline, load_late_plugin(course) if apply_penalties else None, assignment)
    grades = list(iter_grades_before_penalties(course, assignment, roster))
    unknown_names = find_unknown_names(deadline, grades)
    notes = [f"rlgrade.toml names {name}, who is not known." for name in unknown_names]
    if policy.is_active:
        notes += policy.apply(grades, unknown_names)
    unowned_files = {}
    if roster:
        matcher = Matcher(roster, course.settings.get_owners(assignment.name))
        paths = read_unowned_files(course, assignment.name)
        unowned_files = {path: matcher.match_unowned_file(path) for path in paths}
    return ClassGrades(grades, roster, policy.is_active, notes, unowned_files)


def store_plugin_penalties(course: Course, assignment: Assignment) -> None:
    """Write the late plugin's penalties into the gradebook, where `nbgrader export` reads them."""
    if load_late_plugin(course):
        penalties = {
            grade.student: grade.penalties
            for grade in compute_class_grades(course, assignment).grades
        }
        with Gradebook(course) as gradebook:
            gradebook.declare(assignment)
            gradebook.set_late_penalties(penalties)


def iter_grades_before_penalties(
    course: Course, assignment: Assignment, roster: Roster | None
) -> Iterator[FinalGrade]:
    """Yield a grade with no late penalty for each submission, and then for the rest of `roster`."""
    matcher = Matcher(roster, course.settings.get_owners(assignment.name)) if roster else None
    deadline = course.settings.get_deadline(assignment.name)
    with_history = set(list_students_with_history(course, assignment.name))
    excluded = get_excluded_students(course)
    unowned_paths = read_unowned_files(course, assignment.name)
    undated_attempts = {get_brightspace_user_id(path): path for path in unowned_paths}
    seen_ids: set[str] = set()
    for standing in read_standings(course, assignment):
        student = standing.student
        match = matcher.match(student, standing.receipt) if matcher else Match()
        grade = FinalGrade(student, standing, match)
        history = History(course, assignment.name, student) if student in with_history else None
        try:
            if student in excluded:
                raise ScoreWithheldError("is excluded by CourseDirectory.student_id_exclude")
            receipt = standing.receipt
            path = undated_attempts.get(receipt.lms_id)
            if path and receipt.lms == "brightspace" and not receipt.pinned:
                raise ScoreWithheldError(
                    f"has an attempt whose date is not certain, {path}; pass the files that count "
                    "with --student"
                )
            _check_version(grade, history, matcher, deadline)
        except ScoreWithheldError as reason:
            grade.withheld = str(reason)
        seen_ids.update(person.lms_id for person in (*match.people, *match.candidates))
        yield grade
    for person in roster.people if roster else ():
        if person.lms_id not in seen_ids:
            seen_ids.add(person.lms_id)
            yield FinalGrade(person.lms_id, None, Match([person]))


def _check_version(
    grade: FinalGrade, history: History | None, matcher: Matcher | None, deadline: Deadline
) -> None:
    """Set `grade.moodle`, and raise Withheld unless the graded version certainly counts."""
    assert grade.standing
    receipt, others, is_pinned = grade.standing.receipt, [], bool(grade.standing.receipt.pinned)
    time, status = (
        matcher.get_worksheet_entry(grade.match) if matcher else ("", MoodleStatus.SUBMITTED)
    )
    if history and history.current:
        receipt = history.current.receipt
        selection_time = "" if status is MoodleStatus.REOPENED else time
        selection = select_version(history.receipts, selection_time, deadline.zone)
        if selection.receipt is not receipt and selection.receipt.content is not Content.UNKNOWN:
            raise ScoreWithheldError("another version of the work counts now; run rlgrade grade")
        if selection.is_ambiguous:
            raise ScoreWithheldError(
                "may have withdrawn a file, since the downloads differ and nothing tells their "
                f"order; {DOWNLOAD_AGAIN}, or pass the right files with --student"
            )
        if is_possibly_reverted(receipt, history.receipts):
            raise ScoreWithheldError(
                "may have reverted to an earlier version, which was collected again with no date; "
                "pass the files that count with --student, or pass the latest download again"
            )
        if receipt.content is Content.UNCONFIRMED and grade.standing.score is None:
            raise ScoreWithheldError(
                "has an earlier version; if the files that replaced it are from another "
                "assignment's download, pass this assignment's download again"
            )
        is_pinned = bool(receipt.pinned)
        others = [
            other
            for other in history.receipts
            if other is not receipt
            and not (is_pinned or other.is_manual or other.content is Content.OTHER_ASSIGNMENT)
        ]
    if receipt.lms == "moodle":
        grade.moodle = MoodleRecord(receipt, others, time, status, deadline.zone)
        if not (is_pinned or receipt.is_manual or deadline.get_recorded_time(grade.names)):
            grade.moodle.check_status()
    elif receipt.is_from_student_option and time and status is MoodleStatus.SUBMITTED:
        grade.moodle = MoodleRecord(receipt, (), time, status, deadline.zone)
