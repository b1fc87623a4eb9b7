"""Read the students from an LMS's grade file, or from any class list."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autograder.errors import CourseError
from autograder.lms.header import (
    IDENTIFYING_TITLE,
    PARTICIPANT,
    are_moodle_participants,
    find_first_filled_column,
    find_header,
)
from autograder.lms.table import ENCODINGS_BY_BOM, Row
from autograder.spelling import build_name_key, list_canvas_spellings, normalize_id, normalize_title

MAX_FILE_BYTES = 50_000_000  # bytes; 3,000 students with 100 columns take 3 MB
FULL_NAME = re.compile(r"(full ?|student ?)?name|student")
NAME_PARTS = re.compile(r"(last|family|sur) ?name"), re.compile(r"(first|given|fore) ?name")
BRIGHTSPACE_ITEM = re.compile(
    r"\s+Points Grade\s*(?:<[^>]*?(?:MaxPoints:\s*(?P<maximum>[\d.,]+)[^>]*)?>)?$", re.I
)
NUMBER_PATTERN = re.compile(r"\d+([.,]\d+)?")
ADDRESS = re.compile(r"\S+@\S+")
NOT_STUDENTS = {"points possible", "student test", "test student"}


@dataclass(frozen=True, eq=False)
class RosterEntry:
    row: Row
    lms_id: str
    name: str
    handles: frozenset[str]  # every id, login and address, folded

    @property
    def label(self) -> str:
        return f"{self.name} ({self.lms_id})" if self.name not in ("", self.lms_id) else self.lms_id


class Roster:
    """`lms` is canvas, moodle, brightspace, or empty for any other list."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CourseError(
                f"{path} is over {MAX_FILE_BYTES // 10**6} MB, which no class list is."
            )
        content = path.read_bytes()
        is_utf16 = content[:2] in ENCODINGS_BY_BOM and not len(content) % 2
        if content.startswith((b"PK", b"\xd0\xcf")) or (b"\0" in content and not is_utf16):
            raise CourseError(f"{path} is a workbook or another binary file. Save it as CSV UTF-8.")
        self.table, self.header = find_header(content, path)
        self.titles = [normalize_title(title) for title in self.header.cells]
        self.rows = [r for r in self.table.rows if r.line > self.header.line and any(r.cells)]
        self.lms, self.id_column = self._detect_lms()
        self.test_student_ids: set[str] = set()
        self.people = list(self._parse_entries())
        if not self.people:
            raise CourseError(f"{path} lists no students.")
        self._by_id, self._by_handle, self._by_name = (defaultdict(list) for _ in range(3))
        for person in self.people:
            self._by_id[normalize_id(person.lms_id)].append(person)
            for spelling in {build_name_key(person.name), *list_canvas_spellings(person.name)}:
                self._by_name[spelling].append(person)
            for handle in person.handles:
                self._by_handle[handle].append(person)

    def find_column(self, *titles: str) -> int | None:
        """Return the index of the first of the normalized `titles` that is present, or None."""
        return next((self.titles.index(title) for title in titles if title in self.titles), None)

    def find_by_id(self, lms_id: str) -> list[RosterEntry]:
        """Return the entries whose ID in the LMS is `lms_id`."""
        return self._by_id.get(normalize_id(lms_id), [])

    def find_by_handle(self, handle: str) -> list[RosterEntry]:
        """Return the entries that have `handle` as an ID, login or email address."""
        return self._by_handle.get(normalize_id(handle), [])

    def find_by_name(self, name: str) -> list[RosterEntry]:
        """Return the entries called `name`, in any word order."""
        return self._by_name.get(build_name_key(name) or "?", [])

    def _detect_lms(self) -> tuple[str, int | None]:
        if {"identifier", "maximum grade", "grade can be changed"} <= set(self.titles):
            return "moodle", self.find_column("identifier")
        if "end of line indicator" in self.titles or "orgdefinedid" in self.titles:
            return "brightspace", self.find_column("orgdefinedid", "org defined id", "username")
        if are_moodle_participants(self.rows):
            return "moodle", statistics.mode(map(find_first_filled_column, self.rows))
        if "id" in self.titles and {"sis user id", "sis login id", "section"} & set(self.titles):
            return "canvas", self.find_column("id")
        if "id" in self.titles and any(re.search(r"\(\d+\)$", t) for t in self.header.cells):
            return "canvas", self.find_column("id")
        preferred = self.find_column(
            "username", "user name", "login", "id", "student id", "student"
        )
        return "", preferred if preferred is not None else next(
            iter(self._list_identifying_columns()), 0
        )

    def _list_identifying_columns(self) -> list[int]:
        return [
            column for column, title in enumerate(self.titles) if IDENTIFYING_TITLE.fullmatch(title)
        ]

    def _find_name_columns(self) -> list[int]:
        """Return the columns of the last and the first name, or else that of the full name."""
        last, first, full = (
            [column for column, title in enumerate(self.titles) if pattern.fullmatch(title)]
            for pattern in (*NAME_PARTS, FULL_NAME)
        )
        if last and not first:  # as in Surname,Name
            first = [column for column in full if self.titles[column] == "name"]
        if last and first:
            return [last[0], first[0]]
        return (
            sorted(full, key=lambda column: self.titles[column] == "student")[:1] or last or first
        )

    def _parse_entries(self) -> Iterator[RosterEntry]:
        name_columns = self._find_name_columns()
        columns = {*self._list_identifying_columns(), self.id_column}
        if self.lms == "moodle":
            if "identifier" not in self.titles:  # its titles are translated
                name_columns = name_columns or [(self.id_column or 0) + 1]
            columns.discard(self.id_column)
        for row in self.rows:
            name = ", ".join(filter(None, (row[column] for column in name_columns)))
            lms_id = row[self.id_column]
            handles = [row[column] for column in columns]
            handles += [cell for cell in row.cells if "@" in cell and ADDRESS.fullmatch(cell)]
            handles += [handle.partition("@")[0] for handle in handles]
            if self.lms == "moodle":
                lms_id = match[1] if (match := PARTICIPANT.fullmatch(lms_id)) else ""
            elif self.lms != "canvas":
                ids = (handle.removeprefix("#") for handle in [lms_id, *handles])
                lms_id = next(filter(None, ids), "")
            if normalize_title(name) in NOT_STUDENTS:
                self.test_student_ids.add(lms_id)
            elif normalize_title(lms_id) and row.cells != self.header.cells:
                yield RosterEntry(
                    row, lms_id, name, frozenset(map(normalize_id, filter(None, handles)))
                )
