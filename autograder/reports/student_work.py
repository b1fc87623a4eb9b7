"""A student's own cells, read back from the repaired notebooks in autograded/."""

from collections.abc import Set
from dataclasses import dataclass, field

from autograder.config.assignment import Assignment, build_cell_key
from autograder.config.course import Course
from rlcourse.course.notebook.cells import Cell, UnreadableNotebookError, read_cells
from rlcourse.course.notebook.names import find_bound_names


@dataclass
class StudentWork:
    answers: dict[str, str] = field(default_factory=dict)  # by the answer cell's notebook/grade_id
    code: list[str] = field(default_factory=list)  # every code cell that they wrote or changed


def read_student_work(course: Course, assignment: Assignment, student: str) -> StudentWork:
    """Return the answers and code that `student` submitted for `assignment` in `course`."""
    work, directory = StudentWork(), course.get_path("autograded", assignment.name, student)
    for notebook in assignment.notebooks:
        template = notebook.template
        answer_parts = {part.cell.grade_id: part for part in template.parts if part.is_answer_cell}
        try:
            cells = read_cells(directory / f"{notebook.name}.ipynb")
        except UnreadableNotebookError:
            continue
        # A test's cell holds hidden tests, and is never the student's.
        student_cells = [
            c
            for c in cells
            if (c.role in ("answer", "marked") or (c.is_code and not c.role))
            and c.words not in template.texts
        ]
        work.code += [cell.source for cell in student_cells if cell.is_code]
        sources_by_id = {
            cell.grade_id: cell.source for cell in student_cells if cell.grade_id in answer_parts
        }
        for name, part in answer_parts.items():
            fallback_sources = (
                cell.source for cell in student_cells[::-1] if _defines_any(cell, part.names)
            )
            work.answers[build_cell_key(notebook.name, name)] = sources_by_id.get(name) or next(
                fallback_sources, ""
            )
    return work


def _defines_any(cell: Cell, names: Set[str]) -> bool:
    mentioned = cell.is_code and any(name in cell.source for name in names)  # parsing is slow
    return mentioned and not names.isdisjoint(find_bound_names(cell.source))
