"""Random marks for the synthetic class's written answers."""

import random

import sqlalchemy as sql

from autograder.config.assignment import Assignment
from autograder.config.course import Course
from autograder.gradebook import tables as t
from autograder.gradebook.database import Gradebook
from autograder.gradebook.tables import read_cell_rows


def assign_random_marks(course: Course, assignment: Assignment) -> None:
    """Give each unscored written answer to `assignment` in `course` a seeded random mark."""
    rng = random.Random(0)
    written = [question for question in assignment.questions if question.part.cell.role == "marked"]
    with Gradebook(course) as gradebook:
        gradebook.declare(assignment)
        outline, (notebook,) = gradebook.outline, gradebook.outline.notebooks.values()
        notebook_query = sql.select(t.submitted_notebooks.c.id).join(t.submissions)
        with gradebook.engine.begin() as db:
            for notebook_id in db.scalars(
                notebook_query.order_by(t.submissions.c.student_id)
            ).all():
                grades = read_cell_rows(db, t.grades, notebook_id, outline.graded[notebook])
                comments = read_cell_rows(db, t.comments, notebook_id, outline.commented[notebook])
                if all(grade.auto_score is None for grade in grades.values()):
                    continue
                for question in (q for q in written if grades[q.key].auto_score is None):
                    points = question.points - rng.choice([0, 0, 0, 1, 1, 2])
                    grade = sql.update(t.grades).filter_by(id=grades[question.key].id)
                    db.execute(grade.values(manual_score=points, needs_manual_grade=False))
                    comment = sql.update(t.comments).filter_by(id=comments[question.key].id)
                    db.execute(comment.values(manual_comment="A synthetic comment."))
