"""A lesson's page: what a student sees in the notebook, with outputs, and the answers folded."""

import copy
import re
from pathlib import Path

from nbformat import NotebookNode
from nbgrader.preprocessors import ClearSolutions

from rlcourse.course import solutions
from website import SiteError, outputs
from website.markup import format_directive, format_fence, join_blocks

CHOICE = re.compile(r"<details>\s*<summary>(.*?)</summary>(.*?)</details>", re.S)
NOTEBOOK_ONLY_TAG = "notebook-only"
DOWNLOAD = (
    "{{download}}`Download the notebook <{name}>` to run this page and write your own answers. "
    "The outputs here come from the model answers."
)


def render_page(source: Path, notebook: NotebookNode, root: Path) -> tuple[str, dict[str, bytes]]:
    """Return the Markdown of the executed `notebook`, and its attachments by filename.

    `source` is the lesson's path, in the course at `root`.
    """
    handout = root / "notebooks" / source.parent.name / f"{source.stem}.ipynb"
    if not handout.exists():
        raise SiteError(f"{handout} is missing; `make notebooks` writes it.")
    files = {handout.name: handout.read_bytes()}
    explanations = solutions.read_explanations(source.parent.name, root / "rlcourse" / "lessons")
    student_notebook, _ = ClearSolutions().preprocess(copy.deepcopy(notebook), {})

    blocks = []
    for cell, stub in zip(notebook.cells, student_notebook.cells, strict=True):
        if NOTEBOOK_ONLY_TAG in cell.metadata.get("tags", ()):
            continue
        grading = cell.metadata.get("nbgrader", {})
        if grading.get("solution"):
            blocks.append(_render_answer(cell, stub, explanations.get(grading["grade_id"], "")))
        elif cell.cell_type == "markdown":
            blocks.append(CHOICE.sub(_render_choice, cell.source))
        else:
            blocks.append(format_fence("ipython3", cell.source))
        blocks += outputs.render_outputs(cell, source, files)

    title, _, rest = join_blocks(*blocks).partition("\n")
    download = format_directive("container", "offer no-search", DOWNLOAD.format(name=handout.name))
    return join_blocks(title, download, rest), files


def _render_answer(cell: NotebookNode, stub: NotebookNode, reasoning: str) -> str:
    # Search leaves answers out.
    if cell.cell_type == "markdown":
        body = join_blocks(cell.source, reasoning)
        return format_directive(
            "fold", "Model answer and rubric", body, class_="solution no-search"
        )
    body = join_blocks(
        format_fence("python", solutions.strip_solution_markers(cell.source)), reasoning
    )
    solution = format_directive("fold", "Solution", body, class_="solution no-search")
    return join_blocks(format_fence("python", stub.source), solution)


def _render_choice(match: re.Match[str]) -> str:
    """Convert a <details> match to a fold, since MyST does not parse formulas in raw HTML."""
    choice, reason = " ".join(match[1].split()), match[2].strip()
    verdict = {"✓": "right", "✗": "wrong"}.get(reason[:1], "")
    return "\n" + format_directive("fold", choice, reason, class_=f"choice {verdict}") + "\n"
