"""An assignment's due date, late penalties and extensions."""

import contextlib
import datetime as dt
import functools
import math
import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from autograder.errors import CourseError

WAIVED = "waived"
DAY = dt.timedelta(days=1)
# Moodle's and Brightspace's defaults, which strptime reads much faster than dateparser.
LMS_TIME_FORMATS = "%A, %d %B %Y, %I:%M %p", "%b %d, %Y %I:%M %p"


@dataclass(frozen=True)
class Deadline:
    zone: ZoneInfo | None = None
    due: dt.datetime | None = None
    flat_percent: float = 0
    daily_percent: float = 0  # for each started day
    extensions: Mapping[str, Any] = field(default_factory=dict)  # a time, timedelta or WAIVED
    recorded_times: Mapping[str, dt.datetime] = field(default_factory=dict)  # from the instructor
    includes_due_minute: bool = True  # work that is due at 23:59 is on time at 23:59:59

    @property
    def has_penalty(self) -> bool:
        return bool(self.flat_percent or self.daily_percent)

    def get_extension(self, names: Collection[str]) -> Any:
        """Return the extension for any of a student's `names`, or None."""
        return next((self.extensions[n] for n in sorted(names) if n in self.extensions), None)

    def get_recorded_time(self, names: Collection[str]) -> dt.datetime | None:
        """Return the submission time that the instructor set for any of `names`, or None."""
        return next(
            (self.recorded_times[n] for n in sorted(names) if n in self.recorded_times), None
        )

    def compute_delay(self, time: dt.datetime, extension: Any) -> dt.timedelta:
        """Return how long after the due date, moved by `extension`, `time` is; at least zero."""
        due = self.due
        if isinstance(extension, dt.datetime):
            due = extension
        elif due and extension:  # keep the wall-clock time across a DST change
            due = due.astimezone(self.zone or due.tzinfo) + extension
        if due is None:
            if self.has_penalty:
                raise CourseError("rlgrade.toml sets a late penalty, but no due date.")
            return dt.timedelta()
        if self.includes_due_minute:
            time = time.replace(second=0, microsecond=0)
        return max(time.astimezone(dt.UTC) - due.astimezone(dt.UTC), dt.timedelta())

    def compute_percent(self, delay: dt.timedelta) -> float:
        """Return the penalty for `delay`, in percent of the maximum."""
        return (
            min(self.flat_percent + self.daily_percent * math.ceil(delay / DAY), 100)
            if delay
            else 0.0
        )


@functools.lru_cache(maxsize=10_000)
def parse_lms_time(text: str) -> dt.datetime | None:
    """Return the local time that an LMS wrote as `text`, or None if it is not certainly one."""
    for pattern in LMS_TIME_FORMATS if text else ():
        with contextlib.suppress(ValueError):
            return dt.datetime.strptime(text, pattern)
    try:
        time = _parse_date_text(text.strip(), "")
    except CourseError:
        return None
    return time.replace(tzinfo=None) if isinstance(time, dt.datetime) else None


def parse_timestamp(value: Any, zone: ZoneInfo | None, label: str) -> dt.datetime:
    """Return `value` (TOML, LMS or free text) as an aware datetime; a bare date means 23:59.

    A naive time is in `zone`. `label` names the value in a CourseError.
    """
    parsed = _parse_date_text(value.strip(), label) if isinstance(value, str) else value
    if type(parsed) is dt.date:
        parsed = dt.datetime.combine(parsed, dt.time(23, 59))
    if not isinstance(parsed, dt.datetime):
        raise CourseError(
            f"{label} is {value}, which is not a time. Write it as 2027-02-01 23:59:00."
        )
    if parsed.tzinfo is None and zone is None:
        raise CourseError(
            f"{label} is {value}, but in which time zone? "
            'Put a line such as timezone = "America/New_York" at the top of rlgrade.toml.'
        )
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=zone)


def _parse_date_text(text: str, label: str) -> dt.date | None:
    iso = re.sub(r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-", text)
    for date_type in (dt.date, dt.datetime):
        try:
            return date_type.fromisoformat(iso)
        except ValueError:
            continue
    if not re.search(r"\d{4}|\d+[/.-]\d+[/.-]\d+", text):
        return None  # a relative date such as "Friday" is ambiguous
    if (numeric := re.match(r"(\d\d?)[/-](\d\d?)[/-]\d", text)) and (
        int(numeric[1]) != int(numeric[2]) and max(int(numeric[1]), int(numeric[2])) <= 12
    ):
        raise CourseError(
            f"{label} is {text}: is the day first, or the month? Write it as 2027-02-01."
        )
    import dateparser  # Moodle writes dates out in the site's language

    settings: Any = {"STRICT_PARSING": True}
    if re.match(r"\d\d?\.\d", text) or (numeric and int(numeric[1]) > 12):
        settings["DATE_ORDER"] = "DMY"
    with warnings.catch_warnings(action="ignore"):
        parsed = dateparser.parse(text, settings=settings)
    if parsed and parsed.tzinfo and not re.search(r"UTC|GMT|Z$|[+-]\d\d:?\d\d$", text, re.I):
        raise CourseError(
            f"{label} is {text}, but such letters can mean several zones, or the wrong season. "
            'Leave them out, and set a timezone such as "America/New_York".'
        )
    has_time = re.search(r"\d[:h]\d\d|\d\s*[ap]\.?m\b|\d{4}.*\d\.\d\d", text, re.I)
    return parsed if has_time or not parsed or parsed.hour else parsed.date()
