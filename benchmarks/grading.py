"""`rlgrade grade` against stock `nbgrader autograde`: whole commands, on the same files.

Nearly all of the time is nbgrader's. `python -m benchmarks.grading 05_td` measures one lesson.
"""

import argparse
import base64
import compileall
import contextlib
import csv
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil
from nbgrader.api import Gradebook

from autograder.demo.students import generate_notebook
from autograder.version import PACKAGE_DIRECTORIES
from benchmarks.timing import Row
from rlcourse.course.catalog import list_graded_lessons
from rlcourse.course.notebook.cells import SKIP_TAG

LESSONS = {lesson.name: lesson.path.name for lesson in list_graded_lessons()}
FOLLOWUP_COMMANDS = ("export", "feedback", "report", "similarity")
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def write_submissions(directory: Path, lesson: str, size: int) -> None:
    """Write `size` distinct notebooks of `lesson`, with 40 kB of image under every figure cell."""
    rng = random.Random(lesson)
    for number in range(size):
        notebook = generate_notebook(lesson, rng, f"student {number}")
        for cell in notebook["cells"]:
            if SKIP_TAG in cell["metadata"].get("tags", ()):
                data = {"image/png": base64.b64encode(rng.randbytes(30_000)).decode()}
                cell["outputs"] = [{"output_type": "display_data", "metadata": {}, "data": data}]
        path = directory / f"student{number:04}" / lesson / LESSONS[lesson]
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(notebook), encoding="utf-8")


def run_command(directory: Path, *command: str) -> tuple[float, str]:
    start = time.perf_counter()
    process = subprocess.run(
        command, cwd=directory, env=ENVIRONMENT, check=True, capture_output=True
    )
    return time.perf_counter() - start, process.stdout.decode()


def generate_rows(size: int = 100, names: Sequence[str] = tuple(LESSONS)) -> Iterator[Row]:
    for (
        package
    ) in PACKAGE_DIRECTORIES:  # as pip does when it installs one, and has done for nbgrader
        compileall.compile_dir(package, quiet=1)
    for lesson in names:
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            write_submissions(root / "class", lesson, size)
            for course in ("ours", "theirs"):
                run_command(root, "rlgrade", "init", course)
            shutil.copytree(root / "class", root / "theirs" / "submitted")
            seconds, _ = run_command(root, "rlgrade", "grade", lesson, "class", "--course", "ours")
            baseline_seconds, _ = run_command(root / "theirs", "nbgrader", "autograde", lesson)
            _require_equal_scores(root, lesson)
        yield Row(
            f"Grading {size} of `{lesson}`",
            "`nbgrader autograde`",
            "s",
            seconds,
            baseline_seconds,
            20,
        )


def _require_equal_scores(root: Path, lesson: str) -> None:
    rows = csv.DictReader(io.StringIO(run_command(root / "ours", "rlgrade", "export", lesson)[1]))
    with Gradebook(f"sqlite:///{root}/theirs/gradebook.db") as gradebook:
        expected = {row["student"]: row["score"] for row in gradebook.submission_dicts(lesson)}
    scores = {row["student"]: float(row["score"]) for row in rows}
    if scores != expected:
        raise AssertionError(f"The scores differ: {set(scores.items()) ^ set(expected.items())}")


def measure_scaling(sizes: Sequence[int] = (300, 3000), lesson: str = "05_td") -> Iterator[str]:
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            write_submissions(Path(name, "class"), lesson, size)
            run_command(Path(name), "rlgrade", "init", "course")
            command = ["rlgrade", "grade", lesson, "class", "--course", "course"]
            seconds, peak = _measure_time_and_memory(Path(name), command)
            followup_commands = [
                command[1:],
                *([name, lesson, "--course", "course"] for name in FOLLOWUP_COMMANDS),
            ]
            times = " | ".join(
                f"{run_command(Path(name), 'rlgrade', *arguments)[0]:.1f} s"
                for arguments in followup_commands
            )
        yield f"| {size:,} | {seconds:.1f} s | {peak / 1e6:.0f} MB | {times} |"


def _measure_time_and_memory(directory: Path, command: list[str]) -> tuple[float, int]:
    """Run `command`, and return its seconds and the peak total PSS of its processes in bytes."""
    start, peak = time.perf_counter(), 0
    devnull = subprocess.DEVNULL
    grader = psutil.Popen(command, cwd=directory, env=ENVIRONMENT, stdout=devnull, stderr=devnull)
    while grader.poll() is None:
        with contextlib.suppress(psutil.Error):
            processes = [grader, *grader.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in processes))
        with contextlib.suppress(psutil.TimeoutExpired):
            grader.wait(0.5)
    return time.perf_counter() - start, peak


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", default=list(LESSONS))
    parser.add_argument("--size", type=int, default=100)
    options = parser.parse_args()
    for row in generate_rows(options.size, options.lessons):
        print(row, flush=True)
