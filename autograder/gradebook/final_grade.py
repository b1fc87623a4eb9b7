"""The data types of final grades. `grade_resolution` computes them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

from autograder.errors import CourseError
from autograder.gradebook.moodle_times import MoodleRecord
from autograder.gradebook.standings import GradingState, Standing
from autograder.lms.matching import Match
from autograder.lms.roster import Roster, RosterEntry
from autograder.spelling import list_name_orders, normalize_id

MISSING = "missing"


@dataclass
class FinalGrade:
    """One student's or group's grade, with its roster rows and its late penalty."""

    student: str
    standing: Standing | None  # None if there is no submission
    match: Match = field(default_factory=Match)
    moodle: MoodleRecord | None = None
    withheld: str = ""  # why the score is withheld, and how to resolve that
    penalties: dict[str, float] = field(default_factory=dict)  # points, by notebook
    late_note: str = ""  # such as "2 days late"

    @property
    def people(self) -> Sequence[RosterEntry]:
        """The roster's rows that are certainly this student's, or this group's."""
        return self.match.people

    @property
    def penalty(self) -> float:
        return sum(self.penalties.values())

    @property
    def score(self) -> float | None:
        earned = self.standing.score if self.standing else None
        return None if earned is None else earned - self.penalty

    @property
    def status(self) -> str:
        if not self.standing:
            return MISSING
        is_graded = self.standing.state is GradingState.GRADED
        return (is_graded and self.withheld) or self.standing.status

    @property
    def is_complete(self) -> bool:
        """Whether every question has its points, and the score is not withheld."""
        is_graded = self.standing is not None and self.standing.state is GradingState.GRADED
        return is_graded and not self.withheld

    @property
    def label(self) -> str:
        if self.match.is_group:
            return f"{self.people[0].label} in {self.student}"
        return self.student if self.standing or not self.people else self.people[0].label

    @property
    def members(self) -> list[FinalGrade]:
        """One grade for each member of a group, or else this grade alone."""
        if not self.match.is_group:
            return [self]
        matches = (dataclasses.replace(self.match, people=[person]) for person in self.people)
        return [dataclasses.replace(self, match=match) for match in matches]

    @property
    def names(self) -> set[str]:
        """The normalized names and IDs by which rlgrade.toml may refer to this student."""
        names = [self.student]
        if self.standing:
            names += [self.standing.receipt.lms_id, self.standing.receipt.name]
        for person in self.people:
            names += [person.lms_id, *list_name_orders(person.name), *person.handles]
        return {normalize_id(name) for name in names if name}


@dataclass
class ClassGrades:
    """The grades of a whole class for one assignment."""

    grades: list[FinalGrade]
    roster: Roster | None
    has_penalty: bool
    notes: list[str]
    unowned_files: dict[str, Match]  # by path in their download

    def require_current(self) -> ClassGrades:
        """Return `self`, or raise Problem if any result is missing or out of date."""
        standings = [grade.standing for grade in self.grades if grade.standing]
        if not standings or not all(standing.is_current for standing in standings):
            raise CourseError(
                "Some or all of the work is not graded as it now stands. Run rlgrade grade."
            )
        return self
