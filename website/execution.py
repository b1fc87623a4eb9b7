"""Execute a solved lesson, or load its outputs from the cache."""

import hashlib
import json
import tempfile
from importlib.metadata import version
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbgrader.preprocessors import ClearHiddenTests
from traitlets.config import Config

import rlcourse
from autograder.release.editions import build_source_notebook
from rlcourse.course.workspace.directory import copy_lessons
from website import SiteError

CELL_TIMEOUT_SECONDS = 300
# Run before a lesson's cells. A page has no Play button, so each playground is shown under way.
PREAMBLE = """
get_ipython().display_formatter.mimebundle_formatter.for_type_by_name(
    "rlcourse.widgets.playground.playground",
    "Playground",
    lambda playground: playground.run(50)._repr_mimebundle_(),
)
"""


def load_executed_notebook(source: Path, cache_directory: Path) -> nbformat.NotebookNode:
    """Return the lesson at `source` with answers and outputs, and without hidden tests.

    Outputs are read from `cache_directory` if the code is unchanged.
    """
    notebook, _ = ClearHiddenTests().preprocess(build_source_notebook(source), {})
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    directory = cache_directory / source.parent.name / source.stem
    cache_path = directory / f"{_compute_cache_key([cell.source for cell in code])}.json"
    if not cache_path.exists():
        _execute_notebook(notebook, source)
        directory.mkdir(parents=True, exist_ok=True)
        for stale in directory.iterdir():
            stale.unlink()
        temporary_path = cache_path.with_suffix(".partial")
        temporary_path.write_text(json.dumps([cell.outputs for cell in code]), encoding="utf-8")
        temporary_path.replace(cache_path)
    for cell, outputs in zip(code, json.loads(cache_path.read_bytes()), strict=True):
        cell.outputs = nbformat.from_dict(outputs)
    return notebook


def _compute_cache_key(code: list[str]) -> str:
    """Return a hash of `code`, the library and its dependencies' versions. Prose is excluded."""
    library = [file.read_bytes() for file in sorted(Path(rlcourse.__file__).parent.rglob("*.py"))]
    versions = [version(name) for name in ("matplotlib", "numba", "numpy", "scipy")]
    return hashlib.sha256(repr((PREAMBLE, code, library, versions)).encode()).hexdigest()[:16]


def _execute_notebook(notebook: nbformat.NotebookNode, source: Path) -> None:
    print(f"Running {source.parent.name}/{source.name}\n", end="", flush=True)
    cells = [nbformat.v4.new_code_cell(PREAMBLE), *notebook.cells]
    client = NotebookClient(
        NotebookNode(notebook, cells=cells),
        timeout=CELL_TIMEOUT_SECONDS,
        skip_cells_with_tag="",
        store_widget_state=False,
        config=Config({"KernelManager": {"transport_encryption": "auto"}}),
    )
    with tempfile.TemporaryDirectory() as work_directory:
        copy_lessons(Path(work_directory))  # so that a cell sees what a new learner's would
        directory = Path(work_directory, source.parent.name)
        directory.mkdir(exist_ok=True)
        try:
            client.execute(cwd=str(directory))
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise SiteError(f"{source} did not run to its end. {error}") from None
