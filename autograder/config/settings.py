"""Parse and validate rlgrade.toml, the course's grading settings."""

import dataclasses
import datetime as dt
import difflib
import math
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from autograder.config.deadline import WAIVED, Deadline, parse_timestamp
from autograder.errors import CourseError
from autograder.spelling import normalize_id
from rlcourse.core.storage import check_format_version
from rlcourse.course.execution.limits import Limits
from rlcourse.course.grading.review import CellLimits

SETTINGS_FILENAME, FORMAT = "rlgrade.toml", 1
LIMIT_KEYS = [field.name for field in dataclasses.fields(Limits)]
COURSE_KEYS = [
    "format",
    "timezone",
    "readable",
    "limits",
    "assignments",
    "ignored_nbgrader_settings",
]
ASSIGNMENT_KEYS = [
    "due",
    "drop",
    "points",
    "late_penalty",
    "late_penalty_per_day",
    "extensions",
    "handed_in",
    "owners",
]
INITIAL_SETTINGS = f"""\
format = {FORMAT}

# The zone of every time that names none: here, and in the LMS's files.
# timezone = "America/New_York"

# Files and folders outside the assignment that students' code may read, such as a data set.
readable = []

[limits]
# What each cell and each check may use. These are the defaults.
{chr(10).join(f"# {name} = {getattr(Limits(), name):g}" for name in LIMIT_KEYS)}

# For one assignment, and for one of its exercises:
# [limits.05_td]
# seconds = 20
# [limits.05_td.sarsa_loop]
# seconds = 60

# `rlgrade release` writes the first three of these.
# [assignments.05_td]
# due = 2027-02-01 23:59:00
# drop = ["double_q_update"]
# points = {{ sarsa_loop = 6 }}
# late_penalty = 0                 # percent of the maximum, for being late at all
# late_penalty_per_day = 10        # and for each day begun
# extensions = {{ jdoe = 2, wli = 2027-02-10, "Ana Ruiz" = "waived" }}   # days, or a new due date
# handed_in = {{ jdoe = 2027-02-02 09:30:00 }}   # where the LMS gives no time, or a wrong one
# owners = {{ teamalpha_501 = [501, 502], "Jose N" = "jnunez" }}   # where the roster does not tell
"""


class Settings:
    def __init__(self, root: Path, text: str | None = None) -> None:
        self.path = root / SETTINGS_FILENAME
        try:
            if text is None:
                text = self.path.read_text(encoding="utf-8-sig") if self.path.exists() else ""
            self.text, self.values = text, tomllib.loads(text)
        except ValueError as error:
            raise CourseError(f"{self.path} is not valid TOML: {error}.") from None
        try:
            check_format_version(self.values.get("format", FORMAT), FORMAT, self.path, CourseError)
        except ValueError as error:
            raise CourseError(f"In {self.path}, {error}.") from None
        self.validate_keys(self.values, "", COURSE_KEYS)

    @property
    def readable_paths(self) -> list[str]:
        paths = self.values.get("readable", [])
        if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
            raise CourseError(f'{self.path}: readable must be a list of paths, like ["data"].')
        resolved_paths = [(self.path.parent / Path(path).expanduser()).resolve() for path in paths]
        if missing := [path for path in resolved_paths if not path.exists()]:
            raise CourseError(f"{self.path}: the readable path {missing[0]} does not exist.")
        return list(map(str, resolved_paths))

    def get_limits(
        self, assignment: str, default: Limits, assignments: Collection[str], cells: Collection[str]
    ) -> CellLimits:
        """Return the limits of `assignment`: `default`, overridden by each [limits] section.

        `assignments` and `cells` are the valid section names.
        """
        limits_section = self.values.get("limits", {})
        course = self._parse_limits(default, limits_section, "limits", assignments)
        section, section_name = limits_section.get(assignment, {}), f"limits.{assignment}"
        assignment_limits = self._parse_limits(course, section, section_name, cells)
        cell_limits = {
            n: self._parse_limits(assignment_limits, section[n], f"{section_name}.{n}", ())
            for n in cells
            if n in section
        }
        return CellLimits(assignment_limits, cell_limits)

    def with_overrides(
        self,
        assignment: str,
        zone: str | None,
        due: str | None,
        drop: Sequence[str],
        points: Mapping[str, float],
    ) -> Settings:
        """Return unsaved settings with the time `zone`, and the `due`, `drop` and `points` of
        `assignment`.

        Comments in the file are preserved.
        """
        import tomlkit

        document: Any = tomlkit.parse(self.text or f"format = {FORMAT}\n")
        if zone:
            document["timezone"] = zone
        if due or drop or points:
            assignment_sections = document.setdefault(
                "assignments", tomlkit.table(is_super_table=True)
            )
            section = assignment_sections.setdefault(assignment, tomlkit.table())
            dropped, point_overrides = self.get_question_overrides(assignment)
            if due:
                section["due"] = due
            if drop:
                section["drop"] = list(dict.fromkeys([*dropped, *drop]))
            if points:
                section["points"] = tomlkit.inline_table()
                section["points"].update({**point_overrides, **points})
        return Settings(self.path.parent, tomlkit.dumps(document))

    def get_deadline(self, assignment: str) -> Deadline:
        """Return the due date, penalties and extensions of `assignment`."""
        section, zone = self._get_assignment_section(assignment), self.get_zone()

        def parse_time(value: Any, label: str) -> dt.datetime:
            return parse_timestamp(value, zone, f"{self.path}: {label}")

        def parse_extension(value: Any, student: str) -> Any:
            days = re.fullmatch(r"(\d{1,4}(?:\.\d+)?)(?: *days?)?", str(value), re.I)
            if days or str(value).lower() == WAIVED:
                return dt.timedelta(days=float(days[1])) if days else WAIVED
            return parse_time(value, f"the extension of {student}")

        return Deadline(
            zone,
            parse_time(section["due"], "due") if "due" in section else None,
            self._get_number(section, "late_penalty", maximum=100),
            self._get_number(section, "late_penalty_per_day", maximum=100),
            {
                normalize_id(student): parse_extension(v, student)
                for student, v in self._get_table(section, "extensions").items()
            },
            {
                normalize_id(student): parse_time(v, student)
                for student, v in self._get_table(section, "handed_in").items()
            },
        )

    def get_owners(self, assignment: str) -> dict[str, list[str]]:
        """Return the roster's students for each submission or file that `owners` names."""
        owners = {}
        for name, value in self._get_table(
            self._get_assignment_section(assignment), "owners"
        ).items():
            students = value if isinstance(value, list) else [value]
            if any(type(student) not in (str, int) for student in students):
                raise CourseError(
                    f"{self.path}: owners gives {name} {value}; it needs a list of IDs."
                )
            owners[normalize_id(name)] = list(map(str, students))
        return owners

    def get_ignored_nbgrader_settings(self) -> list[str]:
        names = self.values.get("ignored_nbgrader_settings", [])
        if not isinstance(names, list):
            raise CourseError(f"{self.path}: ignored_nbgrader_settings must be a list of names.")
        return names

    def get_question_overrides(self, assignment: str) -> tuple[list[str], dict[str, float]]:
        """Return the dropped questions of `assignment`, and its point overrides."""
        section = self._get_assignment_section(assignment)
        drop, points = section.get("drop", []), self._get_table(section, "points")
        drop = [str(name) for name in (drop if isinstance(drop, list) else [drop])]
        return drop, {name: self._get_number(points, name, maximum=10**6) for name in points}

    def _get_assignment_section(self, name: str) -> dict[str, Any]:
        section = self._get_table(self.values, "assignments").get(name, {})
        self.validate_keys(section, f"assignments.{name}", ASSIGNMENT_KEYS)
        return section

    def get_zone(self) -> ZoneInfo | None:
        """Return the course's time zone, or None if it is not set."""
        if "timezone" not in self.values:
            return None
        try:
            return ZoneInfo(self.values["timezone"])
        except ValueError, KeyError, TypeError, OSError:
            configured = self.values["timezone"]
            raise CourseError(
                f'{self.path}: {configured} is no time zone. Name one like "Europe/Paris".'
            ) from None

    def _get_table(self, section: dict[str, Any], name: str) -> dict[str, Any]:
        if not isinstance(table := section.get(name, {}), dict):
            raise CourseError(f"{self.path}: {name} must be a table, like {{ name = value }}.")
        nested = [key for key, value in table.items() if isinstance(value, dict)]
        if nested and name != "assignments":
            raise CourseError(
                f'{self.path}: in {name}, put quotes round a name like "{nested[0]}.x".'
            )
        return table

    def _get_number(self, section: dict[str, Any], name: str, maximum: float) -> float:
        if type(value := section.get(name, 0)) not in (int, float) or not 0 <= value <= maximum:
            raise CourseError(f"{self.path}: {name} must be a number from 0 to {maximum:,}.")
        return value

    def validate_keys(self, table: Any, section_name: str, names: Collection[str]) -> None:
        """Raise CourseError if `table`, the section `section_name`, has a key outside `names`."""
        if not isinstance(table, dict):
            raise CourseError(
                f"{self.path}: {section_name} must be a section, written [{section_name}]."
            )
        for name in table.keys() - set(names):
            close_matches = difflib.get_close_matches(name.lower(), names, n=1)
            suggestion = (
                f"Did you mean {close_matches[0]}?"
                if close_matches
                else f"It can have {', '.join(names)}."
            )
            prefix = section_name and f"[{section_name}] has "
            raise CourseError(f"{self.path}: {prefix}no setting {name}. {suggestion}")

    def _parse_limits(
        self, base: Limits, table: Any, section_name: str, sections: Collection[str]
    ) -> Limits:
        self.validate_keys(table, section_name, [*LIMIT_KEYS, *sections])
        configured = {name: table[name] for name in LIMIT_KEYS if name in table}
        for name, value in configured.items():
            if type(value) not in (int, float) or not 0 < value < math.inf:
                raise CourseError(
                    f"{self.path}: {name} in [{section_name}] must be a number above 0."
                )
        return dataclasses.replace(base, **configured)
