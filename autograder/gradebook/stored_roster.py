"""Store each assignment's latest roster, so that later commands agree with the export."""

from pathlib import Path

from autograder.config.assignment import Assignment
from autograder.config.course import Course
from autograder.lms.matching import Matcher
from autograder.lms.roster import Roster
from autograder.lms.worksheet import MoodleStatus
from autograder.submissions.intake import RosterEvidence
from autograder.submissions.receipt import Receipt
from rlcourse.core.storage import write_atomically


def store_roster(course: Course, assignment: Assignment, roster: Roster) -> None:
    """Make `roster` that of `assignment`, and copy it into `course` unless that is read-only."""
    course.rosters[assignment.name] = roster.path
    if not course.is_read_only:
        write_atomically(_get_stored_path(course, assignment), roster.path.read_bytes())


def load_stored_roster(course: Course, assignment: Assignment) -> Roster | None:
    """Return the latest roster of `assignment` in `course`, or None if there is none."""
    path = course.rosters.get(assignment.name, _get_stored_path(course, assignment))
    return Roster(path) if path.exists() else None


def build_roster_evidence(
    course: Course, assignment: Assignment, is_paired: bool
) -> RosterEvidence:
    """Return what collection needs from the stored roster of `assignment`.

    `is_paired` means that the roster was passed together with the download.
    """
    roster = load_stored_roster(course, assignment)
    if roster and roster.lms == "canvas":
        return RosterEvidence(canvas_ids={person.lms_id for person in roster.people})
    if not roster or roster.lms != "moodle":
        return RosterEvidence()
    matcher = Matcher(roster, course.settings.get_owners(assignment.name))

    def get_worksheet_entry(student: str, receipt: Receipt) -> tuple[str, str]:
        time, status = matcher.get_worksheet_entry(matcher.match(student, receipt))
        return ("", "") if status is MoodleStatus.REOPENED else (time, status)

    return RosterEvidence(get_worksheet_entry=get_worksheet_entry, is_paired=is_paired)


def _get_stored_path(course: Course, assignment: Assignment) -> Path:
    return course.root / "rosters" / f"{assignment.name}.csv"
