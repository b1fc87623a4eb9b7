"""Make both editions of each lesson from its Markdown source, for `make notebooks`."""

import subprocess
import sys
from pathlib import Path

import jupytext
import nbformat

from rlcourse.course.notebook.cells import SKIP_TAG

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def build_source_notebook(markdown: Path) -> nbformat.NotebookNode:
    """Return nbgrader's source notebook for the MyST file `markdown`, deterministically."""
    notebook = jupytext.read(markdown, fmt="md:myst")
    notebook.metadata = nbformat.from_dict(METADATA)
    section, count = "start", 0
    for cell in notebook.cells:
        grading = cell.metadata.get("nbgrader")
        if grading:
            if SKIP_TAG in cell.metadata.get("tags", ()):
                raise ValueError(f"{markdown}: the graded cell {grading['grade_id']} is skipped.")
            defaults = {"grade": False, "locked": False, "solution": False, "task": False}
            cell.metadata.nbgrader = defaults | grading | {"schema_version": 3}
            section, count = grading["grade_id"], 0
        # Ids count from the last graded cell, so that a new paragraph renames few others.
        cell.id = f"{section}-{count}" if count else section
        count += 1
    return notebook


def build_editions(root: Path) -> None:
    """Rewrite solutions/*/*.ipynb and notebooks/ in the course at `root`."""
    for markdown in sorted(root.glob("solutions/*/*.md")):
        nbformat.write(build_source_notebook(markdown), markdown.with_suffix(".ipynb"))
    generate = ["generate_assignment", "*", "--force", "--no-db", "--quiet"]
    subprocess.run([sys.executable, "-m", "nbgrader", *generate], cwd=root, check=True)


if __name__ == "__main__":
    build_editions(Path.cwd())
