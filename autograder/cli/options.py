"""Options and setup steps that several commands share."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from autograder.errors import CourseError

if TYPE_CHECKING:
    from autograder.config.assignment import Assignment
    from autograder.config.course import Course
    from autograder.jobs.pool import Pool

DIRECTORY_TYPE = click.Path(file_okay=False, path_type=Path)
FILE_TYPE = click.Path(exists=True, dir_okay=False, path_type=Path)

assignment_argument = click.argument("name", metavar="ASSIGNMENT")
course_option = click.option(
    "--course",
    "directory",
    type=DIRECTORY_TYPE,
    default=".",
    help="The course folder; by default, this one.",
)
out_option = click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The file to write."
)
roster_option = click.option(
    "--roster",
    type=FILE_TYPE,
    help="The LMS's grade file, or any list of the class. It is remembered.",
)
sandbox_option = click.option(
    "--no-sandbox", is_flag=True, help="Run the code with your own rights, files and network."
)


@contextlib.contextmanager
def open_assignment(
    directory: Path,
    name: str,
    *denied_paths: Path,
    roster: Path | None = None,
    allow_read_only: bool = False,
) -> Iterator[tuple[Course, Assignment]]:
    """Lock the course in `directory`, and yield it with its assignment `name`.

    Student code cannot read `denied_paths`. A `roster` file (default none) is stored in the course.
    With `allow_read_only` (default False), an unwritable course opens without the lock.
    """
    from autograder.config import source
    from autograder.config.course import Course
    from autograder.gradebook.stored_roster import store_roster
    from autograder.lms.roster import Roster

    course = Course(directory)
    name = course.resolve_assignment(name)
    with course.lock(allow_read_only):
        assignment = source.load_assignment(course, name, *denied_paths)
        if roster:
            store_roster(course, assignment, Roster(roster))
        yield course, assignment


def create_pool(no_sandbox: bool, jobs: int | None = None, scheduler: str | None = None) -> Pool:
    """Return a pool of `jobs` workers (default: one per CPU), sandboxed unless `no_sandbox`.

    With a `scheduler` address (default none), the workers are those of that Dask cluster.
    """
    from autograder.jobs.pool import Pool, get_default_job_count
    from autograder.sandbox.availability import get_unavailable_reason

    if scheduler:
        from autograder.jobs.cluster import ClusterPool

        return ClusterPool(scheduler, jobs, sandbox=not no_sandbox)
    if not no_sandbox and (reason := get_unavailable_reason()):
        raise CourseError(
            f"{reason}\nOr pass --no-sandbox: students' code then runs with your rights, and can "
            "read the solutions, change grades and use the network."
        )
    return Pool(jobs or get_default_job_count(), sandbox=not no_sandbox)


def save_output(content: bytes, out: Path | None, course: Course, default_filename: str) -> Path:
    """Write `content` to `out`, or else to reports/`default_filename` in `course`.

    Return the path.
    """
    from rlcourse.core.storage import write_atomically

    write_atomically(path := out or course.root / "reports" / default_filename, content)
    return path


def print_notices(heading: str, lines: Iterable[str]) -> None:
    """Print `heading` and `lines` to stderr, unless `lines` is empty. Stdout may be redirected."""
    from autograder.cli.summary import sanitize_terminal_text

    if indented_lines := [("  " if heading else "") + line for line in lines]:
        click.echo(
            sanitize_terminal_text("\n".join(filter(None, [heading, *indented_lines]))), err=True
        )
