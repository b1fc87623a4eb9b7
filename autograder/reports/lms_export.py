"""`rlgrade export --into`: put the scores into the LMS's own file, and change nothing else."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from autograder.errors import CourseError, ScoreWithheldError
from autograder.gradebook.final_grade import ClassGrades, FinalGrade
from autograder.lms.columns import GradeColumn
from autograder.lms.matching import describe_owners_setting
from autograder.lms.roster import NUMBER_PATTERN, RosterEntry

EXCUSED_VALUES = "ex", "excused", "exempt"
# What Blackboard and Moodle write in a cell that awaits a grade.
PLACEHOLDER = re.compile(r"(needs grading|in progress)( ?\(.*\))?|-", re.I)


@dataclass
class FillSummary:
    count: int = 0
    withheld: list[str] = field(
        default_factory=list
    )  # each student without a score, and the reason
    notes: list[str] = field(default_factory=list)


def fill_grade_column(
    column: GradeColumn, finals: ClassGrades, assignment_points: float, zero_missing: bool
) -> FillSummary:
    """Write the scores of `finals` into `column`, and return what was and was not written.

    Scores are scaled from `assignment_points` to the column's maximum. With `zero_missing`, a
    student who certainly has no work gets 0.
    """
    roster, summary, decimal_mark = column.roster, FillSummary(), column.decimal_mark
    submitted = [grade for grade in finals.grades if grade.standing]
    if not any(grade.people or grade.match.candidates for grade in submitted):
        cause = "".join(f" For one, {f.student}: {f.match.problem}." for f in submitted[:1])
        raise CourseError(
            f"Nobody in {roster.path} has a submission. Is it this assignment's file?{cause}"
        )
    if not column.get_maximum(roster.people[0]):
        summary.notes.append(
            f"The file gives no maximum, so the scores are out of {assignment_points:g}."
        )
    ownership = _Ownership(finals)
    for grade in (member for owner in finals.grades for member in owner.members):
        try:
            _check_cells(column, grade)
            score = ownership.get_score(grade) if grade.standing else 0.0
            if not grade.standing:
                _check_missing(column, grade.people[0], zero_missing)
                ownership.check_no_work(grade.people[0])
        except ScoreWithheldError as reason:
            summary.withheld.append(f"{grade.label}: {reason}")
            continue
        for person in grade.people:
            scaled = _scale_score(column, person, score, assignment_points, summary)
            written = f"{scaled:.2f}".rstrip("0").rstrip(".").replace(".", decimal_mark)
            cell_text = person.row[column.index]
            if NUMBER_PATTERN.fullmatch(cell_text) and float(cell_text.replace(",", ".")) != round(
                scaled, 2
            ):
                summary.notes.append(f"{person.label} had {cell_text}, and now has {written}.")
            roster.table.set_cell(person.row, column.index, written)
        if not grade.standing:
            summary.notes.append(f"{grade.label} gets 0, having handed in nothing.")
        summary.count += 1
    return summary


class _Ownership:
    """The work that belongs, or may belong, to each student."""

    def __init__(self, finals: ClassGrades) -> None:
        submitted = [grade for grade in finals.grades if grade.standing]
        matches = {grade.student: grade.match for grade in submitted} | finals.unowned_files
        self._unattributed_work = [
            name for name, match in matches.items() if match.may_cover_others
        ]
        self._work_by_id: dict[str, list[str]] = defaultdict(list)
        for name, match in matches.items():
            for lms_id in {person.lms_id for person in (*match.people, *match.candidates)}:
                self._work_by_id[lms_id].append(name)
        self._unowned_paths = finals.unowned_files.keys()
        self._later_group_work = dict(_find_later_group_work(submitted))

    def get_score(self, grade: FinalGrade) -> float:
        person = grade.people[0]
        duplicates = set(self._work_by_id[person.lms_id]) - {grade.student} - self._unowned_paths
        if duplicates:
            raise ScoreWithheldError(
                f"shares the row of {person.label} with {min(duplicates)}; give the one that "
                "does not count no student in rlgrade.toml: "
                f'owners = {{ "{min(duplicates)}" = [] }}'
            )
        if later := self._later_group_work.get(grade.student):
            raise ScoreWithheldError(
                f"its group has later work, {later}; {describe_owners_setting(later)}"
            )
        if not grade.is_complete or grade.score is None:
            raise ScoreWithheldError(grade.status)
        return grade.score

    def check_no_work(self, person: RosterEntry) -> None:
        if paths := self._work_by_id[person.lms_id]:
            raise ScoreWithheldError(
                f"owns {paths[0]}, which is not graded; pass it with --student"
            )
        if self._unattributed_work:
            name, count = self._unattributed_work[0], len(self._unattributed_work) - 1
            raise ScoreWithheldError(
                f"gets no 0 while {name}{f' (and {count} more)' * bool(count)} may be their work "
                f"or their group's; {describe_owners_setting(name)}"
            )


def _find_later_group_work(submitted: list[FinalGrade]) -> Iterator[tuple[str, str]]:
    """Canvas may file a group's work under a different member in each download."""
    groups = defaultdict(list)
    for grade in submitted:
        if grade.standing and grade.people and grade.match.may_cover_others:
            groups[grade.standing.receipt.name].append((grade.standing.receipt, grade.student))
    for versions in groups.values():
        latest, student = max(versions, key=lambda version: version[0].attempt)
        for receipt, other in versions:
            if receipt.attempt < latest.attempt and receipt.downloaded < latest.downloaded:
                yield other, student


def _check_cells(column: GradeColumn, grade: FinalGrade) -> None:
    """Raise Withheld unless `grade` has roster rows whose cells may be overwritten."""
    if not grade.people:
        raise ScoreWithheldError(grade.match.problem)
    for person in grade.people:
        cell_text = person.row[column.index]
        if cell_text.casefold() in EXCUSED_VALUES:
            raise ScoreWithheldError("is excused")
        if column.worksheet and column.worksheet.is_locked(person):
            raise ScoreWithheldError("has a grade that Moodle has locked")
        if cell_text and not (
            NUMBER_PATTERN.fullmatch(cell_text) or PLACEHOLDER.fullmatch(cell_text)
        ):
            raise ScoreWithheldError(
                f'has "{cell_text}", which is not a number; empty the cell to replace it'
            )


def _check_missing(column: GradeColumn, person: RosterEntry, zero_missing: bool) -> None:
    if column.worksheet and column.worksheet.get_submission_time(person):
        raise ScoreWithheldError(
            "has a time in the worksheet, but no work here; download the submissions again"
        )
    if not zero_missing or person.row[column.index] not in ("", "-"):
        raise ScoreWithheldError("has handed in nothing")


def _scale_score(
    column: GradeColumn,
    person: RosterEntry,
    score: float,
    assignment_points: float,
    summary: FillSummary,
) -> float:
    if (maximum := column.get_maximum(person)) is None:
        return score
    scaled = score / assignment_points * maximum if assignment_points else 0.0
    if column.worksheet and round(scaled, 2) > maximum:
        summary.notes.append(f"{person.label} gets {maximum:g}: Moodle skips a higher grade.")
        return maximum
    return scaled
