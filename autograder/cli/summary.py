"""Terminal output of `rlgrade grade` and `rlgrade show`."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping

from autograder.config.assignment import Assignment
from autograder.config.course import Course
from autograder.gradebook.grade_resolution import iter_grades_before_penalties
from autograder.gradebook.standings import GradingState, Standing
from autograder.gradebook.stored_roster import load_stored_roster
from autograder.reports.csv_export import format_number

# The totals of the summary, in the order printed.
STATE_LABELS = {
    GradingState.GRADED: "complete",
    GradingState.UNMARKED: "with written answers to mark; `rlgrade mark` opens them",
    GradingState.PARTLY_GRADED: "partly graded",
    GradingState.NOT_GRADED: "could not be graded, and have no score",
}
REPAIRED_LABEL = "repaired; `rlgrade show` says how"


def format_summary(
    course: Course, assignment: Assignment, graded_count: int, rejected_files: Mapping[str, str]
) -> Iterator[str]:
    """Yield the lines that summarize `assignment` in `course`: totals, then students to review.

    `graded_count` submissions were graded in this run. `rejected_files` maps each path that was not
    collected to the reason.
    """
    titles = {question.key: question.title for question in assignment.questions}
    counts: Counter[str] = Counter()
    total = 0
    roster, attention_lines, missing = load_stored_roster(course, assignment), [], []
    for final in iter_grades_before_penalties(course, assignment, roster):
        if not (standing := final.standing):
            missing.append(final.label)
            continue
        for problem in filter(None, [final.match.problem, final.withheld]):
            attention_lines.append(f"  {final.student}: {problem}")
        total += 1
        counts[STATE_LABELS[standing.state]] += 1
        counts[REPAIRED_LABEL] += bool(standing.result.notes)
        attention_lines += [
            f"  {standing.student}: {reason}"
            for reason in _list_attention_reasons(standing, titles)
        ]
    yield (
        f"{assignment.name}: {total} submission{'s' * (total != 1)}, "
        f"{graded_count} graded in this run and {total - graded_count} unchanged."
    )
    for label in (*STATE_LABELS.values(), REPAIRED_LABEL):
        if counts[label]:
            yield f"  {counts[label]:>5} {label}"
    if attention_lines:
        yield "\nThese need attention:"
        yield from map(sanitize_terminal_text, attention_lines)
    if missing:
        yield f"\nThese {len(missing)} have handed in nothing:"
        yield from (sanitize_terminal_text(f"  {label}") for label in missing)
    if rejected_files:
        yield "\nThese were not taken:"
        yield from (
            sanitize_terminal_text(f"  {path}: {reason}")
            for path, reason in sorted(rejected_files.items())
        )


def format_student_details(assignment: Assignment, standing: Standing) -> str:
    """Return the points in `standing` for each question of `assignment`.

    The text may show hidden cases, so it is for the instructor only.
    """
    lines = [
        f"{standing.student}: {standing.status}",
        *standing.result.instructor_warnings,
        *standing.result.notes,
    ]
    for question in assignment.questions:
        points, score = standing.points[question.key], standing.result.scores.get(question.key)
        by_hand = ", marked by hand" * (question.key in standing.manually_marked)
        lines.append(
            f"{question.title}: {format_number(points) or '–'}/{question.points:g}{by_hand}"
        )
        if score and score.status != "passed":
            lines.append(textwrap.indent(score.evidence or score.message, "  "))
    return sanitize_terminal_text("\n".join(filter(None, lines)))


def sanitize_terminal_text(text: str) -> str:
    """Return `text` with "?" for each control character that a terminal would interpret."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def _list_attention_reasons(standing: Standing, titles: Mapping[str, str]) -> Iterator[str]:
    result = standing.result
    if standing.state is GradingState.NOT_GRADED:
        yield standing.status
    for name in standing.undecided[:1]:
        names = ", ".join(titles[name] for name in standing.undecided)
        yield f"no score for {names}. {result.scores[name].message}"
    if standing.outdated:
        yield f"changed since it was marked: {', '.join(titles[n] for n in standing.outdated)}"
    for name, score in result.scores.items():
        if score.stopped and name not in standing.manually_marked:
            yield f"{titles[name]} was stopped: it {score.stopped}"
    restricted: dict[str, list[str]] = {}
    for name, score in result.scores.items():
        if score.restriction_summary and name not in standing.manually_marked:
            restricted.setdefault(score.restriction_summary, []).append(titles[name])
    for causes, failed in restricted.items():
        yield f"did not pass {', '.join(failed)}. {causes}"
    yield from result.instructor_warnings
