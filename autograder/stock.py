"""The configuration that stock nbgrader needs to grade this course correctly."""

from typing import Any

from nbgrader import utils
from nbgrader.converters import Autograde, GenerateFeedback
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import NbGraderPreprocessor, OverwriteCells
from traitlets.config import Config

from rlcourse.course.notebook.cells import RUBRIC_TAG, SKIP_TAG


class RunEveryGradedCell(NbGraderPreprocessor):  # type: ignore[misc]
    """Remove the skip tag from graded cells: nbgrader gives a skipped test full points."""

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> tuple[Any, Any]:
        if (utils.is_grade(cell) or utils.is_solution(cell)) and "tags" in cell.metadata:
            cell.metadata.tags = [tag for tag in cell.metadata.tags if tag != SKIP_TAG]
        return cell, resources


class RestoreCells(OverwriteCells):  # type: ignore[misc]
    """Restore deleted graded cells. nbgrader's version crashes if the answer is deleted too."""

    def add_missing_grade_cells(self, notebook: Any, resources: Any) -> tuple[Any, Any]:
        source = self.gradebook.find_notebook(self.notebook_id, self.assignment_id)
        source_ids = [cell.name for cell in source.source_cells]
        points = {cell.name: cell.max_score for cell in source.grade_cells}
        solution_ids = {cell.name for cell in source.solution_cells}
        for source_index, cell in enumerate(source.source_cells):
            submitted_ids = [c.metadata.get("nbgrader", {}).get("grade_id") for c in notebook.cells]
            if cell.name in submitted_ids or cell.name not in points:
                continue
            if source_index and source_ids[source_index - 1] in submitted_ids:
                insert_index = submitted_ids.index(source_ids[source_index - 1]) + 1
            else:  # as late as possible, since the answer may be in a new cell
                insert_index = next(
                    (
                        submitted_ids.index(n)
                        for n in source_ids[source_index:]
                        if n in submitted_ids
                    ),
                    len(submitted_ids),
                )
            self.log.warning(f"The graded cell {cell.name} is missing, and is put back.")
            restored = self.missing_cell_transform(
                cell, points[cell.name], cell.name in solution_ids
            )
            notebook.cells.insert(insert_index, restored)
        return notebook, resources


class DropRubrics(NbGraderPreprocessor):  # type: ignore[misc]
    """Remove the rubric cells that rlgrade adds for formgrader, before feedback is generated."""

    def preprocess(self, notebook: Any, resources: Any) -> tuple[Any, Any]:
        notebook.cells = [c for c in notebook.cells if RUBRIC_TAG not in c.metadata.get("tags", ())]
        return notebook, resources


def configure(c: Config) -> None:
    """Add this course's ignore patterns and preprocessors to the nbgrader configuration `c`."""
    # The Markdown sources hold the answers, and nbgrader would copy them into the release.
    c.CourseDirectory.ignore = [*CourseDirectory.ignore.default(), "*.md"]
    c.OverwriteCells.add_missing_cells = True
    default_preprocessors = Autograde.sanitize_preprocessors.default()
    c.Autograde.sanitize_preprocessors = [
        *(
            RestoreCells if preprocessor is OverwriteCells else preprocessor
            for preprocessor in default_preprocessors
        ),
        RunEveryGradedCell,
    ]
    c.GenerateFeedback.preprocessors = [DropRubrics, *GenerateFeedback.preprocessors.default()]
