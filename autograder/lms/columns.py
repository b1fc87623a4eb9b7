"""Find an assignment's column in an LMS's grade file, and its maximum points."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from autograder.errors import CourseError
from autograder.lms.roster import BRIGHTSPACE_ITEM, NUMBER_PATTERN, Roster, RosterEntry
from autograder.lms.worksheet import Worksheet, get_worksheet
from autograder.spelling import normalize_title

CANVAS_ID = re.compile(r"\s*\(\d+\)$")
POINTS_POSSIBLE = re.compile(r"[\W_]*points[\W_]+possible[\W_]*", re.I)
BLACKBOARD_ID = re.compile(
    r"\s*\[[^\]]*?(?P<maximum>\d+(?:[.,]\d+)*)(?P<display>[^\]]*)\]\s*\|\s*\d+$"
)
BLACKBOARD_PERCENTAGE = re.compile(r"p\w{1,3}[cz]ent", re.I)  # also Prozent and Pourcentage
BLACKBOARD_NON_NUMERIC = re.compile(r"letter|text|complete", re.I)
MAXIMUM_NAMES = {"canvas": "Points Possible", "moodle": "Maximum Grade", "brightspace": "MaxPoints"}
# A title with one of these words is another kind of work on the assignment's topic.
OTHER_ACTIVITIES = {
    *("quiz", "quizzes", "exam", "test", "midterm", "final", "survey", "poll", "lecture"),
    *("reading", "discussion", "attendance", "participation", "review", "presentation"),
    *("bonus", "extra", "total", "average", "comments", "feedback"),
}


@dataclass(frozen=True)
class GradeColumn:
    roster: Roster
    index: int

    @property
    def title(self) -> str:
        return self.roster.header[self.index]

    @functools.cached_property
    def worksheet(self) -> Worksheet | None:
        return get_worksheet(self.roster)

    def get_maximum(self, person: RosterEntry) -> float | None:
        """Return the maximum points for `person`, or None for a plain list that has none."""
        if not (written := self._get_maximum_text(person)):
            if self.roster.lms:
                row = MAXIMUM_NAMES[self.roster.lms]
                raise CourseError(
                    f'"{self.title}" has no {row} to scale to. Download the file again.'
                )
            return None
        if not NUMBER_PATTERN.fullmatch(written) or not (
            maximum := float(written.replace(",", "."))
        ):
            raise CourseError(
                f'The maximum of "{self.title}" is "{written}", and not a number above 0.'
            )
        if not self.worksheet and re.fullmatch(r"\d{1,3}[.,]\d{3}", written):
            raise CourseError(
                f'The maximum of "{self.title}" is "{written}": is that mark for decimals, '
                "or for thousands? Write the number without it."
            )
        self._check_display(maximum)
        return maximum

    def _check_display(self, maximum: float) -> None:
        """Blackboard does not document whether it reads an upload as points or as its display."""
        display = match["display"].strip() if (match := BLACKBOARD_ID.search(self.title)) else ""
        is_ambiguous = BLACKBOARD_PERCENTAGE.match(display) and maximum != 100
        if is_ambiguous or BLACKBOARD_NON_NUMERIC.match(display):
            raise CourseError(
                f'"{self.title}" is displayed as {display}, so Blackboard may not read a number '
                "as points. Set its Primary Display to Score, and download the file again."
            )

    def _get_maximum_text(self, person: RosterEntry) -> str:
        if self.worksheet:
            return person.row[self.worksheet.maximum_column]
        if match := BLACKBOARD_ID.search(self.title) or BRIGHTSPACE_ITEM.search(self.title):
            return match["maximum"] or ""
        return self._points_possible

    @functools.cached_property
    def _points_possible(self) -> str:
        """The cell in Canvas's "Points Possible" row, which moves if the file is sorted."""
        rows = (row for row in self.roster.rows if any(map(POINTS_POSSIBLE.fullmatch, row.cells)))
        return next((row[self.index] for row in rows), "")

    @property
    def decimal_mark(self) -> str:
        """The decimal separator that most of the file's numbers use."""
        cells = (cell for row in self.roster.rows[:50] for cell in row.cells)
        marks = [
            match[1][0] for cell in cells if (match := NUMBER_PATTERN.fullmatch(cell)) and match[1]
        ]
        return max(".,", key=marks.count)


def find_grade_column(roster: Roster, assignment: str, requested: str | None) -> GradeColumn:
    """Return the column that `requested` names, or else the one that is certainly `assignment`."""
    if (moodle := get_worksheet(roster)) and not requested:
        return GradeColumn(roster, moodle.grade_column)
    cells, name = roster.header.cells, normalize_title(requested or assignment)
    suffixes = CANVAS_ID, BLACKBOARD_ID, BRIGHTSPACE_ITEM
    # Totals, such as Canvas's "05_td Current Score", have no such suffix and cannot be imported.
    items = [i for i, title in enumerate(cells) if any(s.search(title) for s in suffixes)]
    titles = {
        index: _split_words(
            normalize_title(functools.reduce(lambda t, s: s.sub("", t), suffixes, cells[index]))
        )
        for index in (items if roster.lms and items else range(len(cells)))
        if cells[index]
    }
    words = _split_words(name)
    matches = [index for index, title in enumerate(cells) if normalize_title(title) == name]
    matches = matches or [index for index, title in titles.items() if title == words]
    if not matches and requested:
        matches = [index for index, title in titles.items() if _has_only_extra_words(title, words)]
    elif not matches:
        matches = _find_similar_titles(titles, words)
    if len(matches) == 1:
        return GradeColumn(roster, matches[0])
    raise CourseError(
        f"{roster.path} has {'several columns' if matches else 'no column'} titled like "
        f"{requested or assignment}. Choose one with --column: "
        f"{'; '.join(cells[index] for index in matches or titles)}"
    )


def _find_similar_titles(titles: Mapping[int, set[str]], name: set[str]) -> list[int]:
    """Return the one column that certainly matches the words `name`, or else all candidates."""
    letters = {word for word in name if word.isalpha()}
    matches = [
        i for i, title in titles.items() if _has_only_extra_words(title, name) or title == letters
    ]
    related = [
        index
        for index, title in titles.items()
        if not (title - name) & OTHER_ACTIVITIES and _is_related(title, name)
    ]
    if len(matches) == 1 and matches[0] not in related:
        return sorted({*matches, *related}) if related else []
    return sorted({*matches, *related}) if matches else []


def _is_related(title: set[str], name: set[str]) -> bool:
    """A title with numbers is related by a number, and any other by a word."""
    numbers, name_numbers = ({w for w in words if not w.isalpha()} for words in (title, name))
    return bool(numbers & name_numbers if numbers and name_numbers else title & name)


def _has_only_extra_words(title: set[str], name: set[str]) -> bool:
    """A further number may make it another assignment: "HW 2, part 1" is not hw1."""
    numbered = not all(word.isalpha() for word in name)
    return name <= title and not (numbered and any(word.isdigit() for word in title - name))


def _split_words(title: str) -> set[str]:
    return {word.lstrip("0") for word in re.findall(r"\d+|[^\W\d]+", title)}
