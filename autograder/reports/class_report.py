"""`rlgrade report`: how the class did, and what to reteach. It names nobody."""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from autograder.config.assignment import Assignment, Question, build_cell_key
from autograder.config.course import Course
from autograder.gradebook.final_grade import ClassGrades
from autograder.gradebook.result import Score
from autograder.gradebook.standings import Standing
from autograder.reports.html import render_page
from autograder.reports.question_context import QuestionContext, find_question_contexts
from autograder.reports.student_work import read_student_work

MAX_CARDS, MAX_BINS, MAX_EXAMPLES = 8, 24, 5
OUTCOMES = {
    "passed": "Passed",
    "known": "A known misconception",
    "wrong": "Wrong in another way",
    "unwritten": "Not attempted",
    "undecided": "No score",
}
# A wrong answer without a known cause gets the label of the first pattern in its message.
# The message is the only record of the kind of failure in a stored Score.
FAILURE_LABELS = {
    r"its cell failed\.\s+(\w+Error)\b": "Its cell fails with {}",
    r"is not defined\.": "Is missing, or has another name",
    r"was still running|printed so much|printed more": "Never finishes",
    r"uses the library's own": "Calls the library's answer",
    r"cannot be called as": "Has other parameters",
    r"still reaches its placeholder": "Still reaches the placeholder",
    r"not on other cases|on a hidden test": "Passes only the visible tests",
    r"\n\s*(\w+Error)\b": "Raises {}",
    r"It never uses its argument ([\w ]+)\.": "Never uses {}",
    r"": "Gives a wrong result, with no known cause",
}


@dataclass
class QuestionStatistics:
    """How the class did on one question."""

    question: Question
    context: QuestionContext
    outcomes: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    marks: list[float] = field(default_factory=list)

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.marks) if self.marks else None


@dataclass
class Misconception:
    cause: str
    students: dict[str, list[Standing]] = field(default_factory=lambda: defaultdict(list))
    advice: str = ""
    case: str = ""
    example: str = ""

    @property
    def count(self) -> int:
        return len({s.student for standings in self.students.values() for s in standings})

    @property
    def question_counts(self) -> list[tuple[str, int]]:
        """(question key, student count) pairs, in lesson order."""
        return [(name, len(standings)) for name, standings in self.students.items()]


def render_class_report(course: Course, assignment: Assignment, finals: ClassGrades) -> bytes:
    """Return the HTML report on `finals`, the final grades for `assignment` in `course`."""
    submitted = [final.standing for final in finals.grades if final.standing]
    graded = [standing for standing in submitted if standing.result.scores]
    contexts = find_question_contexts(assignment)
    rows = {q.key: _compute_statistics(q, contexts[q.key], graded) for q in assignment.questions}
    misconceptions = _group_misconceptions(rows, graded)
    for misconception in misconceptions[:MAX_CARDS]:
        _add_example(
            misconception, rows, lambda s: read_student_work(course, assignment, s).answers
        )
    tests = [row for row in rows.values() if row.question.part.cell.role == "test"]
    # While written answers await marks, totals would show the marker's progress, not the class's.
    complete = all(None not in standing.points.values() for standing in graded) or not tests
    counted = list(rows.values()) if complete else tests
    totals = [sum(s.points[row.question.key] or 0 for row in counted) for s in graded]
    max_points = sum(row.question.points for row in counted)
    return render_page(
        "report.html",
        course,
        assignment=assignment,
        graded_count=len(graded),
        ungraded=len(submitted) - len(graded),
        missing=len(finals.grades) - len(submitted),
        rows=rows,
        tests=tests,
        written=[row for row in rows.values() if row not in tests],
        cards=misconceptions[:MAX_CARDS],
        rarer=misconceptions[MAX_CARDS:],
        outcomes=OUTCOMES,
        complete=complete,
        max_points=max_points,
        median=statistics.median(totals) if totals else None,
        mean=statistics.fmean(totals) if totals else None,
        all_passed=sum(
            all(s.points[r.question.key] == r.question.points for r in tests) for s in graded
        ),
        bins=list(_compute_histogram(totals, max_points)),
    )


def _compute_statistics(
    question: Question, context: QuestionContext, graded: Sequence[Standing]
) -> QuestionStatistics:
    row = QuestionStatistics(question, context)
    for standing in graded:
        score, points = standing.result.scores[question.key], standing.points[question.key]
        row.marks += [] if points is None else [points]
        row.outcomes[outcome := _classify_outcome(score)] += 1
        if outcome in ("known", "wrong"):
            row.reasons[_capitalize_first(score.cause) or _get_failure_label(score.message)] += 1
    return row


def _classify_outcome(score: Score) -> str:
    if score.status in ("failed", "partly"):
        return "known" if score.cause else "wrong"
    return score.status


def _get_failure_label(message: str) -> str:
    matches = ((re.search(pattern, message), label) for pattern, label in FAILURE_LABELS.items())
    return next(label.format(*match.groups()) for match, label in matches if match)


def _capitalize_first(cause: str) -> str:
    return cause[:1].upper() + cause[1:]


def _group_misconceptions(
    questions: Iterable[str], graded: Sequence[Standing]
) -> list[Misconception]:
    """A student counts once, however many of their answers show it."""
    by_cause: dict[str, Misconception] = {}
    for name in questions:
        for standing in graded:
            if (score := standing.result.scores[name]).cause:
                misconception = by_cause.setdefault(
                    score.cause, Misconception(_capitalize_first(score.cause))
                )
                misconception.students[name].append(standing)
    return sorted(by_cause.values(), key=lambda item: (-item.count, item.cause))


def _add_example(
    misconception: Misconception,
    rows: dict[str, QuestionStatistics],
    get_answers: Callable[[str], dict[str, str]],
) -> None:
    """Add the advice, a failing case and the shortest of a few answers to `misconception`."""
    name = misconception.question_counts[0][0]
    row, standings = rows[name], misconception.students[name][:MAX_EXAMPLES]
    score = standings[0].result.scores[name]
    diagnosis = score.message.partition(f"{score.cause}. ")[2].partition(
        "\n  In this case it printed"
    )[0]
    misconception.advice, *case = (line.strip() for line in diagnosis.split("\n"))
    misconception.case = "\n".join(case)
    cell = (
        build_cell_key(row.question.notebook, row.context.answer.cell.grade_id)
        if row.context.answer
        else ""
    )
    examples = (
        _strip_comments(get_answers(standing.student).get(cell, "")) for standing in standings
    )
    misconception.example = min(filter(None, examples), key=len, default="")


def _strip_comments(source: str) -> str:
    """Remove comments and docstrings, which may contain students' names."""
    stripped = re.sub(r'(?ms)^[ \t]*""".*?"""|[ \t]*#[^\n]*', "", source)
    return "\n".join(line for line in stripped.split("\n") if line.strip())


def _compute_histogram(totals: Sequence[float], max_points: float) -> Iterator[tuple[float, int]]:
    """Yield each bin's lower bound and count."""
    max_score = max([max_points, *totals, 1])
    width = next(
        w * 10**p for p in range(-1, 9) for w in (1, 2, 5) if max_score / (w * 10**p) <= MAX_BINS
    )
    width = max(width, 1) if all(total == int(total) for total in totals) else width
    counts = Counter(math.floor(round(max(total, 0) / width, 6)) for total in totals)
    return ((i * width, counts[i]) for i in range(math.floor(round(max_score / width, 6)) + 1))
