"""Notebook latency: each solved lesson in a real kernel, with its checks and widgets."""

import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any

import nbformat
from nbclient import NotebookClient

import rlcourse as rl
from rlcourse.course.catalog import EDITIONS_DIRECTORY
from rlcourse.lessons.registry import EXERCISES


def generate_rows() -> Iterator[str]:
    for path in sorted(EDITIONS_DIRECTORY.glob("solutions/0[1-6]*/*.ipynb")):
        for _ in range(2):  # the first run fills the cache of compiled loops
            notebook = nbformat.read(path, as_version=4)
            report = f"from {__name__} import print_slowest; print_slowest(globals(), Out)"
            notebook.cells.append(nbformat.v4.new_code_cell(report))
            NotebookClient(notebook, skip_cells_with_tag="no such tag").execute()
        seconds = [
            _get_cell_seconds(cell) for cell in notebook.cells[:-1] if cell.cell_type == "code"
        ]
        columns = notebook.cells[-1].outputs[-1].text.strip()
        yield f"| `{path.parent.name}` | {sum(seconds):.1f} s | {max(seconds):.1f} s | {columns} |"


def print_slowest(namespace: Mapping[str, Any], outputs: Mapping[int, Any]) -> None:
    """Called in the kernel: print the times of the slowest check and the slowest redraw."""
    checks = [_time_call(rl.require, namespace[name]) for name in EXERCISES if name in namespace]
    redraws = []
    for widget in (out for out in outputs.values() if isinstance(out, rl.widgets.Explorer)):
        for control in widget.controls.values():
            values = getattr(control, "options", None) or (control.min, control.max)
            redraws += [_time_call(setattr, control, "value", value) for value in values]
    print(f"{max(checks) * 1e3:.0f} ms | {max(redraws) * 1e3:.0f} ms")


def _time_call(function: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _get_cell_seconds(cell: Any) -> float:
    timestamps = cell.metadata.execution
    start, end = (
        datetime.fromisoformat(timestamps[f"iopub.status.{state}"]) for state in ("busy", "idle")
    )
    return (end - start).total_seconds()
