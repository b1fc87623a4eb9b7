"""Load, alter and run the lessons' notebooks."""

import ast
import contextlib
import functools
import io
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import nbformat

import rlcourse as rl
from rlcourse.course.catalog import list_graded_lessons

ROOT = Path(__file__).resolve().parents[2]
NOTEBOOKS = sorted(path.parent.name for path in ROOT.glob("solutions/*/*.md"))
LESSONS = [lesson.name for lesson in list_graded_lessons()]


def load_notebook(lesson, edition="notebooks"):
    """Read the notebook of `lesson` from the directory `edition`."""
    return nbformat.read(next((ROOT / edition / lesson).glob("*.ipynb")), as_version=4)


def find_cell(notebook, grade_id):
    """Return the cell of `notebook` that has `grade_id`."""
    return next(
        c for c in notebook.cells if c.metadata.get("nbgrader", {}).get("grade_id") == grade_id
    )


def get_answer_cells(notebook):
    """Return the answer cells of `notebook`, by grade_id."""
    cells = [cell for cell in notebook.cells if cell.metadata.get("nbgrader", {}).get("solution")]
    return {cell.metadata.nbgrader.grade_id: cell for cell in cells}


NOTEBOOKS_WITH_EXERCISES = [name for name in NOTEBOOKS if get_answer_cells(load_notebook(name))]


def build_solved_notebook(lesson, **answers):
    """Return the student edition of `lesson` with the model answers, overridden by `answers`."""
    notebook, model = load_notebook(lesson), get_answer_cells(load_notebook(lesson, "solutions"))
    for name, cell in get_answer_cells(notebook).items():
        cell.source = answers.get(name, model[name].source)
    return notebook


def save_notebook(notebook, path):
    """Write `notebook` to `path`, creating its directory, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)
    return path


@dataclass
class CellResult:
    """The namespace and outputs after one code cell has run."""

    source: str
    names: dict
    printed: str
    figures: list
    value: object  # of a last expression, such as a widget
    error: BaseException | None

    def __getitem__(self, name):
        return self.names[name]


def run_cells(notebook):
    """Run each code cell of `notebook` in this process, and return a CellResult for each."""
    names, results = {"__name__": "__main__"}, []
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        body, figures, printed, value, error = (
            ast.parse(cell.source).body,
            [],
            io.StringIO(),
            None,
            None,
        )
        last = body.pop().value if body and isinstance(body[-1], ast.Expr) else ast.Constant(None)

        def show(description, figures=figures):
            assert len(description.split()) >= 5, "a figure needs a text alternative"
            figures.append(plt.gcf())
            plt.close()

        with mock.patch.object(rl.plots, "show", show), contextlib.redirect_stdout(printed):
            try:
                exec(compile(ast.Module(body, []), "<cell>", "exec"), names)
                value = eval(
                    compile(ast.fix_missing_locations(ast.Expression(last)), "<cell>", "eval"),
                    names,
                )
                assert not plt.get_fignums(), "a figure was drawn without rl.plots.show"
            except Exception as raised:
                error = raised
        plt.close("all")
        results.append(
            CellResult(cell.source, dict(names), printed.getvalue(), figures, value, error)
        )
    return results


@functools.cache
def run_solved_lesson(lesson):
    """Run the solved `lesson` once, and return a CellResult for each code cell."""
    return run_cells(load_notebook(lesson, "solutions"))


def get_cell_result(lesson, snippet):
    """Return the CellResult of the only cell of the solved `lesson` that contains `snippet`."""
    (match,) = [result for result in run_solved_lesson(lesson) if snippet in result.source]
    assert match.error is None, match.error
    return match
