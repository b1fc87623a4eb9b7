"""Find the separator and the row of titles in a class list."""

import re
from pathlib import Path

from autograder.errors import CourseError
from autograder.lms.table import Row, Table
from autograder.spelling import normalize_title

SEPARATORS = ",;\t|"
IDENTIFYING_TITLE = re.compile(
    r"(sis |student |user |lms )?(user ?|login ?)?(id|name|login|number)( number)?"
    r"|student|identifier|e ?mail( address)?|net ?id|org ?defined ?id"
)
PARTICIPANT = re.compile(r"\D*[^\W\d][\s./]*(\d+)")


def find_header(content: bytes, path: Path) -> tuple[Table, Row]:
    """Return the CSV `content` as a table, and its header row. `path` is for error messages.

    The header is the row, under any of SEPARATORS, with the most titles that identify a student.
    """
    candidates = []
    for separator in SEPARATORS:
        table = Table(content, separator)
        filled = [row for row in table.rows[:200] if any(row.cells)]
        for index, row in enumerate(filled[:30]):
            next_rows = filled[index + 1 : index + 21]
            title_count = sum(
                bool(IDENTIFYING_TITLE.fullmatch(normalize_title(cell))) for cell in row.cells
            )
            is_moodle = (
                len(row.raw) > 3
                and are_moodle_participants(next_rows)
                and not are_moodle_participants([row])
            )
            if title_count or is_moodle:
                candidates.append(
                    (is_moodle, title_count, sum(map(bool, row.cells)), -index, table, row)
                )
    if candidates:
        return max(candidates, key=lambda candidate: candidate[:4])[4:]
    table = Table(content, ",")
    if all(len(row.raw) == 1 and not re.search(r"[;\t]", row[0]) for row in table.rows):
        return table, Row(["id"], "", 0)  # one student on each line
    raise CourseError(
        f"{path} has no column that says who each student is. "
        "One must be titled ID, Identifier, Student, Username, Email or Name."
    )


def find_first_filled_column(row: Row) -> int:
    """Return the index of the first non-empty cell of `row`."""
    return next(column for column, cell in enumerate(row.cells) if cell)


def are_moodle_participants(rows: list[Row]) -> bool:
    """Return whether `rows` begin like Moodle's "Participant 123", in any language."""
    rows = [row for row in rows if sum(map(bool, row.cells)) > 2]
    starts = [row[find_first_filled_column(row)] for row in rows]
    words = [start.rstrip("0123456789") for start in starts if PARTICIPANT.fullmatch(start)]
    has_common_prefix = len(set(words)) == 1 and 2 * len(words) > len(rows)
    if not has_common_prefix or normalize_title(words[0]) == "participant":
        return has_common_prefix
    # Logins such as student1 look the same, so another language must also show Moodle's "-".
    return (
        len(words[0]) > 4
        and len(rows[0].raw) > 6
        and any(
            "-" in row.cells or re.search(r"\d{4}, \d\d?:\d\d", " ".join(row.cells)) for row in rows
        )
    )
