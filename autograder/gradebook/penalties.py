"""Compute late penalties from submission times, due dates and extensions."""

import dataclasses
import datetime as dt
import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from nbgrader.plugins import LateSubmissionPlugin

from autograder.config.assignment import Assignment
from autograder.config.deadline import DAY, WAIVED, Deadline, parse_lms_time, parse_timestamp
from autograder.errors import CourseError, ScoreWithheldError
from autograder.gradebook.final_grade import FinalGrade
from autograder.gradebook.moodle_times import find_zip_zones
from autograder.gradebook.standings import Standing

UNKNOWN_DELAY = dt.timedelta.resolution  # stands for Canvas's LATE where any delay costs the same


def find_unknown_names(deadline: Deadline, grades: Sequence[FinalGrade]) -> list[str]:
    """Return the names in `deadline` that fit nobody. Raise Problem if one fits several."""
    named = sorted({*deadline.extensions, *deadline.recorded_times})
    students_by_name: dict[str, dict[str, str]] = defaultdict(dict)
    for grade in grades if named else ():
        student_key = grade.people[0].lms_id if grade.people else grade.student
        for name in (names := grade.names):
            students_by_name[name][student_key] = grade.label
        for table in (deadline.extensions, deadline.recorded_times):
            if len({table[name] for name in names & table.keys()}) > 1:
                conflicting = " and ".join(sorted(names & table.keys()))
                raise CourseError(
                    f"rlgrade.toml gives {conflicting} different terms for one submission."
                )
    for name in named:
        if len(students_by_name[name]) > 1:
            candidates = " or ".join(students_by_name[name].values())
            raise CourseError(f"rlgrade.toml names {name}, who could be {candidates}. Use an ID.")
    return [name for name in named if not students_by_name[name]]


class LatePolicy:
    """The penalties of rlgrade.toml, or those of nbgrader's late submission plugin."""

    def __init__(self, deadline: Deadline, plugin: Any, assignment: Assignment) -> None:
        if deadline.has_penalty and plugin:
            raise CourseError(
                f"{assignment.name} has two late policies: late_penalty or late_penalty_per_day in "
                "rlgrade.toml, and LateSubmissionPlugin.penalty_method or "
                "AssignLatePenalties.plugin_class in nbgrader_config.py. Remove one."
            )
        self._deadline, self._plugin, self._assignment = deadline, plugin, assignment
        self._zip_zones: Sequence[dt.tzinfo] = ()
        self._untimed_count = 0
        self.is_active = bool(deadline.has_penalty or plugin)

    def apply(self, grades: Sequence[FinalGrade], unknown_names: Sequence[str]) -> list[str]:
        """Set the penalty of each of `grades`, or withhold it. Return notes for the instructor.

        A late score is withheld while there are `unknown_names` in rlgrade.toml.
        """
        if zone := self._deadline.zone:
            self._zip_zones = find_zip_zones((f.moodle for f in grades if f.moodle), zone)
        for grade in grades:
            if not grade.standing or grade.withheld:
                continue
            try:
                self._apply_penalty(grade, grade.standing)
                if grade.penalty and unknown_names:  # the extension may be meant for this student
                    raise ScoreWithheldError(
                        f"is late, and rlgrade.toml names {unknown_names[0]}, who is not known; "
                        "correct or remove that name"
                    )
            except ScoreWithheldError as reason:
                grade.withheld, grade.penalties = str(reason), {}
        count = self._untimed_count
        return [f"{count} submissions have no time, and are taken to be on time."] * bool(count)

    def _apply_penalty(self, grade: FinalGrade, standing: Standing) -> None:
        deadline, names = self._deadline, grade.names
        # A due date or an extension from formgrader holds unless rlgrade.toml replaces it.
        if (extension := deadline.get_extension(names)) is None:
            extension = standing.extension or None
        if extension == WAIVED:
            return
        if not deadline.due and standing.due:
            due = standing.due.replace(tzinfo=dt.UTC)
            deadline = dataclasses.replace(deadline, due=due, includes_due_minute=not self._plugin)

        def compute_penalties(time: dt.datetime) -> dict[str, float]:
            return self._compute_penalties(standing, deadline.compute_delay(time, extension))

        if not (time := deadline.get_recorded_time(names)) and grade.moodle:
            if written := grade.moodle.time or next(iter(standing.receipt.worksheet_times), ""):
                _check_time(written, deadline, grade.student)
            time = grade.moodle.get_time(self._zip_zones, compute_penalties)
        if time := time or _get_attempt_time(standing, deadline):
            days = math.ceil(deadline.compute_delay(time, extension) / DAY)
            grade.penalties = compute_penalties(time)
            grade.late_note = f"{days} day{'s' * (days > 1)} late"
        elif standing.receipt.late:
            is_flat = type(self._plugin) is LateSubmissionPlugin or deadline.flat_percent
            if deadline.daily_percent or extension is not None or not is_flat:
                raise ScoreWithheldError(
                    "needs a time: Canvas says late, but not by how much; add handed_in"
                )
            grade.penalties = self._compute_penalties(standing, UNKNOWN_DELAY)
            grade.late_note = "late"
        elif not standing.receipt.lms:
            self._untimed_count += 1

    def _compute_penalties(self, standing: Standing, delay: dt.timedelta) -> dict[str, float]:
        """Return the points to take off, by notebook; "" stands for the whole assignment."""
        if not delay or standing.score is None:
            return {}
        if not self._plugin:
            points = self._assignment.points * self._deadline.compute_percent(delay) / 100
            return {"": min(points, standing.score)}
        scores: dict[str, float] = defaultdict(float)
        for question in self._assignment.questions:
            scores[question.notebook] += standing.points[question.key] or 0
        compute_penalty = functools.partial(
            self._call_plugin, standing.student, delay.total_seconds()
        )
        return {notebook: compute_penalty(score) for notebook, score in scores.items()}

    def _call_plugin(self, student: str, seconds_late: float, score: float) -> float:
        """nbgrader limits the result to the range from 0 to the notebook's `score`."""
        try:
            penalty = self._plugin.late_submission_penalty(student, score, seconds_late)
            return min(max(penalty or 0.0, 0.0), score)
        except Exception as error:
            name = type(self._plugin).__name__
            raise CourseError(f"The late plugin {name} failed for {student}: {error!r}") from error


def _get_attempt_time(standing: Standing, deadline: Deadline) -> dt.datetime | None:
    if standing.timestamp:
        return standing.timestamp.replace(tzinfo=dt.UTC)
    written = standing.receipt.time
    return (
        parse_timestamp(written, deadline.zone, f"The time of {standing.student}")
        if written
        else None
    )


def _check_time(written: str, deadline: Deadline, student: str) -> None:
    """Raise Problem, naming the cause, if the time is ambiguous or has no zone."""
    if not (deadline.zone and parse_lms_time(written)):
        parse_timestamp(written, deadline.zone, f"The time of {student}")
