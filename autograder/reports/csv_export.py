"""`rlgrade export`: the grades as plain CSV."""

import csv
import io

from autograder.config.assignment import Assignment
from autograder.gradebook.final_grade import ClassGrades


def format_grades_csv(assignment: Assignment, finals: ClassGrades) -> str:
    """Return `finals` as CSV, with a column for each question of `assignment`."""
    questions, output = assignment.questions, io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    titles = [escape_text(question.title) for question in questions]
    writer.writerow(
        ["student", "status", "score", "max_score", *titles, *["late_penalty"] * finals.has_penalty]
    )
    for grade in finals.grades:
        points = [grade.standing.points[q.key] if grade.standing else None for q in questions]
        score = None if grade.withheld else grade.score
        penalty = None if score is None else grade.penalty
        numbers = [score, assignment.points, *points, *[penalty] * finals.has_penalty]
        writer.writerow(
            [escape_text(grade.student), escape_text(grade.status), *map(format_number, numbers)]
        )
    return output.getvalue()


def format_number(value: float | None) -> str:
    """Return `value` with at most four decimals, or "" for None."""
    return "" if value is None else f"{round(value, 4) + 0.0:.10g}"


def escape_text(value: str) -> str:
    """Return `value` on one line, prefixed with ' if a spreadsheet would read a formula."""
    value = " ".join(value.encode(errors="replace").decode().split())
    return "'" + value if value.startswith(("=", "+", "-", "@")) else value
