"""Read the times, statuses and groups in Moodle's grading worksheet, in any language."""

import enum
import functools
import re
from collections import defaultdict
from dataclasses import dataclass

from autograder.errors import CourseError
from autograder.lms.roster import NUMBER_PATTERN, Roster, RosterEntry
from autograder.spelling import build_name_key, compact_name, normalize_title
from autograder.submissions.receipt import Receipt

NO_TRANSLATIONS = (
    "no",
    "nein",
    "non",
    "nee",
    "não",
    "nie",
    "nej",
    "nei",
    "ei",
    "ne",
    "нет",
    "否",
    "いいえ",
)
REOPENED = re.compile(
    r"reopened|re ?ab[ie]+rto|erneut geöffnet|r[eé]?ouvert|riapert"
    r"|heropend|återöppnad|dibuka kembali"
)
# Moodle escapes a group's name for HTML, and then drops the & from the directory's name.
HTML_ENTITY = re.compile(r"&?(amp|lt|gt|quot|#0?39);")


class MoodleStatus(enum.StrEnum):
    SUBMITTED = "submitted"  # or not known
    DRAFT = "draft"
    REOPENED = "reopened"  # its time is that of the reopening
    NONE = "none"


@dataclass(frozen=True)
class Worksheet:
    """Columns are found by their English titles, or else by their order, which never changes."""

    roster: Roster

    @property
    def maximum_column(self) -> int:
        if self._maximum_column is None:
            cure = "Set Moodle's grade type to Point."
            raise CourseError(f"{self.roster.path} has no Maximum Grade. {cure}")
        return self._maximum_column

    @property
    def grade_column(self) -> int:
        english_column = self.roster.find_column("grade")
        return self.maximum_column - 1 if english_column is None else english_column

    def get_submission_time(self, person: RosterEntry) -> str:
        """Return the submission time of `person` as it is written, or "" if there is none."""
        return person.row[self._time_column].strip("-")

    def get_status(self, person: RosterEntry) -> MoodleStatus:
        """Return the submission status of `person`.

        Moodle appends further states after " - ". In any language, a draft's status has brackets.
        """
        state = person.row[self._status_column].partition(" - ")[0]
        if normalize_title(state) == "no submission":
            return MoodleStatus.NONE
        if REOPENED.match(normalize_title(state)):
            return MoodleStatus.REOPENED
        is_draft = re.fullmatch(r"draft|.+[(（].+[)）]", state, re.I)
        return MoodleStatus.DRAFT if is_draft else MoodleStatus.SUBMITTED

    def is_locked(self, person: RosterEntry) -> bool:
        """Return whether Moodle refuses changes to the grade of `person`."""
        english_column = self.roster.find_column("grade can be changed")
        column = (
            (self._time_column and self._time_column - 1)
            if english_column is None
            else english_column
        )
        return normalize_title(person.row[column]) in NO_TRANSLATIONS

    def find_group_members(self, receipt: Receipt) -> list[RosterEntry] | None:
        """Return the members of the group that `receipt` names, or None for one participant.

        A group's directory has the group's ID, which the worksheet lacks and which may equal a
        participant's. So where there may be groups, an ID matches only together with the name.
        """
        if receipt.lms != "moodle" or not self._group_columns:
            return None
        groups = self._groups.get(compact_name(HTML_ENTITY.sub("", receipt.name)), {})
        if len(groups) > 1:  # such as "Team 1.1" and "Team 11"
            groups = {
                n: g
                for n, g in groups.items()
                if normalize_title(n) == normalize_title(receipt.name)
            }
        members = next(iter(groups.values())) if len(groups) == 1 else []
        numbered = self.roster.find_by_id(receipt.lms_id)
        named = (person for person in numbered if self._is_named(person, receipt.name))
        return None if any(person not in members for person in named) else members

    def _is_named(self, person: RosterEntry, directory_name: str) -> bool:
        """Older Moodles write "Group-Name", and anonymous marking "Participant" for a name."""
        anonymous = person.row[self.roster.id_column].rstrip("0123456789")
        parts = directory_name.split("-")
        endings = {compact_name("".join(parts[index:])) for index in range(len(parts))}
        # A worksheet that was saved in another encoding has lost its accented letters.
        endings |= {ending.encode("ascii", "ignore").decode() for ending in endings}
        own_names = {compact_name(person.name), compact_name(anonymous)} - {""}
        return (
            bool(own_names & endings)
            or build_name_key(directory_name) == build_name_key(person.name) != ""
        )

    @functools.cached_property
    def _maximum_column(self) -> int | None:
        """The last column before the times that has one number for all, and follows the grades."""
        if (english_column := self.roster.find_column("maximum grade")) is not None:
            return english_column
        rows = [person.row for person in self.roster.people]
        for index in reversed(range(1, self._time_column or len(self.roster.titles))):
            is_constant = len({row[index] for row in rows}) == 1 and NUMBER_PATTERN.fullmatch(
                rows[0][index]
            )
            if is_constant and all(NUMBER_PATTERN.fullmatch(row[index - 1] or "0") for row in rows):
                return index
        return None

    @functools.cached_property
    def _time_column(self) -> int | None:
        """Two titles end in brackets: "Last modified (submission)", and then that of the grade."""
        if (english_column := self.roster.find_column("last modified submission")) is not None:
            return english_column
        titles = self.roster.header.cells
        ends = [index for index, title in enumerate(titles) if title.endswith((")", "\uff09"))]
        return ends[-2] if len(ends) > 1 else None

    @functools.cached_property
    def _status_column(self) -> int | None:
        """Without English titles, it is the first column after the name that holds only words."""
        if (
            english_column := self.roster.find_column("status")
        ) is not None or self.roster.find_column("grade"):
            return english_column
        rows = [person.row for person in self.roster.people]
        columns = range((self.roster.id_column or 0) + 1, self._maximum_column or 0)
        text_columns = [
            index for index in columns if all(re.match(r"[^\W\d][^@]*$", r[index]) for r in rows)
        ]
        addresses = [index for index in columns if all("@" in row[index] for row in rows)]
        start = max(addresses, default=(self.roster.id_column or 0) + 1)
        return next((index for index in text_columns if index > start), None)

    @functools.cached_property
    def _group_columns(self) -> list[int]:
        """Possible group columns. The order is addresses, status, group, marker, grade."""
        if (english_column := self.roster.find_column("group")) is not None:
            return [english_column]
        if {"identifier", "maximum grade"} <= set(self.roster.titles):
            return []
        rows = [person.row for person in self.roster.people]
        end = (
            self.grade_column
            if self._maximum_column
            else self._time_column or len(self.roster.titles)
        )
        addresses = [index for index in range(end) if all("@" in row[index] for row in rows)]
        after_status = range(max(addresses, default=self.roster.id_column or 0) + 2, end)
        return list(after_status[-2:] if self._maximum_column else after_status)

    @functools.cached_property
    def _groups(self) -> dict[str, dict[str, list[RosterEntry]]]:
        """Each group's members by its name, under that name as a directory's name keeps it."""
        groups: dict[str, dict[str, list[RosterEntry]]] = {}
        for index in self._group_columns:
            members: dict[str, dict[str, list[RosterEntry]]] = defaultdict(
                lambda: defaultdict(list)
            )
            for person in self.roster.people:
                name = person.row[index]
                members[compact_name(HTML_ENTITY.sub("", name))][name].append(person)
            groups |= members
        groups.pop("", None)
        return groups


def get_worksheet(roster: Roster | None) -> Worksheet | None:
    """Return `roster` as a worksheet, or None if it is not from Moodle."""
    return Worksheet(roster) if roster and roster.lms == "moodle" else None
