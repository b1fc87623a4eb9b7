"""Decide which rows of a roster a submission belongs to. Only certain evidence counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from autograder.errors import CourseError
from autograder.lms.roster import Roster, RosterEntry
from autograder.lms.worksheet import MoodleStatus, get_worksheet
from autograder.spelling import build_name_key, is_canvas_spelling, normalize_id
from autograder.submissions.receipt import Receipt


@dataclass(frozen=True)
class Match:
    people: Sequence[RosterEntry] = ()  # one student's rows, or a group's
    is_group: bool = False
    problem: str = ""  # why `people` is empty
    candidates: Sequence[RosterEntry] = ()  # the students between whom the evidence does not decide
    may_cover_others: bool = False  # the work may also be that of any student outside `people`


class Matcher:
    def __init__(self, roster: Roster, owners: Mapping[str, Sequence[str]]) -> None:
        """`owners` is the setting of that name: roster IDs by submission. It overrides the rest."""
        self.roster, self.worksheet, self._owners = roster, get_worksheet(roster), owners

    def match(self, student: str, receipt: Receipt) -> Match:
        """Return the roster rows of the submission with `receipt`, in the directory `student`."""
        if (names := self._owners.get(normalize_id(student))) is not None:
            people = [person for name in names for person in self._resolve_owner(name)]
            problem = "" if people else "is nobody's, according to owners"
            return Match(list(dict.fromkeys(people)), len(names) > 1, problem)
        if self.worksheet and (members := self.worksheet.find_group_members(receipt)) is not None:
            if members:
                return Match(members, is_group=True)
            problem = (
                f'this file has no group called "{receipt.name}", and no participant with that '
                "name and number; if a name has changed, download the submissions and the "
                f"worksheet again, or {describe_owners_setting(student)}"
            )
            return Match(problem=problem, may_cover_others=True)
        people = self._find_people(student, receipt)
        if len({person.lms_id for person in people}) > 1:
            labels = ", ".join(person.label for person in people)
            problem = f"could be any of {labels}; {describe_owners_setting(student)}"
            return Match(problem=problem, candidates=people)
        if not people:
            if receipt.lms == self.roster.lms and receipt.lms_id in self.roster.test_student_ids:
                return Match(problem="is the LMS's test student")
            problem = f"is not on the roster; {describe_owners_setting(student)}"
            if receipt.lms == "brightspace" and not self.roster.people[0].name:
                problem = "has only a name; export the grades with Last Name and First Name"
            return Match(problem=problem, may_cover_others=True)
        # Canvas names a group's file after the group, with the user ID of one member.
        is_possible_group = receipt.lms == "canvas" and not _has_canvas_name(people[0], receipt)
        return Match(people, may_cover_others=is_possible_group)

    def match_unowned_file(self, path: str) -> Match:
        """Return the owners of the file at `path`, which was outside every submission."""
        if normalize_id(path) in self._owners:
            return self.match(path, Receipt())
        return Match(may_cover_others=True)

    def get_worksheet_entry(self, match: Match) -> tuple[str, MoodleStatus]:
        """Return the time, as written, and the status of `match` in Moodle's worksheet.

        A group's members share one submission, so they have one time and one status.
        """
        if not (sheet := self.worksheet) or not match.people:
            return "", MoodleStatus.SUBMITTED
        person = next(filter(sheet.get_submission_time, match.people), match.people[0])
        return sheet.get_submission_time(person), sheet.get_status(person)

    def _resolve_owner(self, name: str) -> list[RosterEntry]:
        roster = self.roster
        people = roster.find_by_id(name) or roster.find_by_handle(name) or roster.find_by_name(name)
        if len({person.lms_id for person in people}) != 1:
            labels = " or ".join(person.label for person in people)
            cause = f"could be {labels}" if people else f"is not in {roster.path}"
            raise CourseError(f"owners in rlgrade.toml names {name}, who {cause}.")
        return people

    def _find_people(self, student: str, receipt: Receipt) -> list[RosterEntry]:
        """Return each row that may be this student. A name is used only where there is no ID."""
        roster = self.roster
        if receipt.lms == "brightspace":
            return self._find_brightspace_people(receipt.name)
        if receipt.lms == "canvas" and roster.lms in ("canvas", ""):
            return self._find_canvas_people(receipt)
        by_id = roster.find_by_id(receipt.lms_id)
        if receipt.lms == roster.lms == "moodle" or (
            receipt.is_from_student_option and roster.lms and by_id
        ):
            return by_id
        # Canvas's user IDs and Moodle's participant numbers mean nothing in another system.
        is_foreign_id = receipt.lms in ("canvas", "moodle")
        by_handle = [] if is_foreign_id else roster.find_by_handle(receipt.lms_id or student)
        if by_handle or (roster.lms and receipt.lms):
            return by_handle
        return roster.find_by_name(receipt.name or student)

    def _find_canvas_people(self, receipt: Receipt) -> list[RosterEntry]:
        roster, user_ids = self.roster, filter(None, [receipt.lms_id, receipt.alternative_id])
        find = roster.find_by_id if roster.lms else roster.find_by_handle
        people = [person for user_id in user_ids for person in find(user_id)]
        if roster.lms and len(people) == 1:
            return people
        named = [person for person in people if _has_canvas_name(person, receipt)]
        if roster.lms:
            return named or people
        # In another list, a number may be a different kind of ID, so the name must agree.
        unnamed = [person for person in people if not person.name]
        return named or unnamed or roster.find_by_name(receipt.name)

    def _find_brightspace_people(self, label: str) -> list[RosterEntry]:
        """The download's user ID is in no grade file. Some sites put a login before the name."""
        login, *name_words = label.split() or [""]
        name = build_name_key(" ".join(name_words))
        identified = [
            person
            for person in self.roster.find_by_handle(login)
            # With no name to confirm it, a first name must not pass for a login.
            if (build_name_key(person.name) == name if person.name else not login.istitle())
        ]
        return identified or self.roster.find_by_name(label)


def describe_owners_setting(name: str) -> str:
    """Return the instruction for assigning the submission or file `name` to its students."""
    return f'list its students in rlgrade.toml: owners = {{ "{name}" = ["ID", …] }}'


def _has_canvas_name(person: RosterEntry, receipt: Receipt) -> bool:
    """A roster with no names cannot show that a file is a group's."""
    name = receipt.name
    if receipt.alternative_id == person.lms_id:
        name = name.removesuffix(f"_{receipt.alternative_id}")
    return not person.name or is_canvas_spelling(name, person.name)
