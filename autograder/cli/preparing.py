"""Commands that prepare an assignment: init, release, verify and gradescope."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from autograder.cli import options
from autograder.errors import CourseError

if TYPE_CHECKING:
    from autograder.config.assignment import Assignment


@click.command()
@click.argument("directory", metavar="COURSE", type=options.DIRECTORY_TYPE)
def init(directory: Path) -> None:
    """Make a course that holds an assignment for each lesson. Nothing is overwritten."""
    from autograder.release.initialization import create_course

    for path, is_new in create_course(directory):
        click.echo(
            f"{'added' if is_new else 'kept '}  {directory / path.relative_to(directory.resolve())}"
        )


def _parse_points(_: object, __: object, values: tuple[str, ...]) -> dict[str, float]:
    try:
        pairs = [(name, float(value)) for name, value in (item.split("=") for item in values)]
    except ValueError:
        raise click.BadParameter("write it like sarsa_loop=6") from None
    return {name: int(value) if value.is_integer() else value for name, value in pairs}


@click.command()
@click.argument("names", metavar="ASSIGNMENT...", nargs=-1, required=True)
@options.course_option
@click.option("--drop", metavar="QUESTION", multiple=True, help="Leave this one out.")
@click.option(
    "--points", metavar="QUESTION=N", multiple=True, callback=_parse_points, help="Its worth."
)
@click.option("--due", metavar="TIME", help='Such as "2027-02-01 23:59".')
@click.option("--timezone", metavar="ZONE", help="Such as America/New_York, for the whole course.")
@options.out_option
def release(
    names: tuple[str, ...],
    directory: Path,
    drop: tuple[str, ...],
    points: dict[str, float],
    due: str | None,
    timezone: str | None,
    out: Path | None,
) -> None:
    """Make a zip for students, with no solutions. The options are saved in rlgrade.toml."""
    from autograder.config import source
    from autograder.config.course import Course
    from autograder.release import bundle
    from rlcourse.core.storage import write_atomically

    course = Course(directory)
    names = tuple(dict.fromkeys(map(course.resolve_assignment, names)))
    with course.lock():
        original_settings = course.settings.text
        titles = {name: source.list_question_titles(course, name) for name in names}
        all_titles = [title for assignment_titles in titles.values() for title in assignment_titles]
        for title in {*drop, *points} - set(all_titles):
            raise CourseError(f"There is no question {title}. There are {', '.join(all_titles)}.")
        for name in names:
            dropped = [title for title in drop if title in titles[name]]
            point_overrides = {
                title: value for title, value in points.items() if title in titles[name]
            }
            course.settings = course.settings.with_overrides(
                name, timezone, due, dropped, point_overrides
            )
            course.settings.get_deadline(name)  # validate the due date before writing
        assignments = [source.load_assignment(course, name) for name in names]
        archive = bundle.release_assignments(course, assignments)
        if course.settings.text != original_settings:
            write_atomically(course.settings.path, course.settings.text.encode())
    for assignment in assignments:
        click.echo(bundle.describe_assignment(course, assignment))
    click.echo(f"Hand out {options.save_output(archive, out, course, '+'.join(names) + '.zip')}")


@click.command()
@click.argument("names", metavar="[ASSIGNMENT]...", nargs=-1)
@options.course_option
@options.sandbox_option
def verify(names: tuple[str, ...], directory: Path, no_sandbox: bool) -> None:
    """Prove that the solution gets full marks, a blank gets none, and nothing leaks."""
    from autograder.config.course import Course
    from autograder.release.verification import verify_assignment

    all_passed = True
    with options.create_pool(no_sandbox) as pool:
        for name in names or Course(directory).assignments or [""]:
            with options.open_assignment(directory, name) as (_, assignment):
                error_messages = list(verify_assignment(assignment, pool))
            points = _sum_autograded_points(assignment)
            score = f"{points:g} of {points:g} autograded points"
            success = f"the solution gets {score}, and a blank 0."
            click.echo(
                f"✗ {assignment.name}: " if error_messages else f"✓ {assignment.name}: {success}"
            )
            for message in error_messages:
                click.echo("  " + message.replace("\n", "\n  "))
            all_passed &= not error_messages
    sys.exit(0 if all_passed else 1)


@click.command()
@options.assignment_argument
@options.course_option
@options.out_option
@options.sandbox_option
def gradescope(name: str, directory: Path, out: Path | None, no_sandbox: bool) -> None:
    """Build a Gradescope autograder zip. It holds the solutions and the secret seed."""
    from autograder.gradescope.package import build_autograder_zip
    from autograder.jobs.batch import require_exercises

    with options.open_assignment(directory, name) as (course, assignment):
        require_exercises(assignment)
        if assignment.sandbox_config.readable_paths:
            options.print_notices(
                "These readable paths are not in the zip:", assignment.sandbox_config.readable_paths
            )
        content = build_autograder_zip(assignment, sandbox=not no_sandbox)
    path = options.save_output(content, out, course, f"{assignment.name}-gradescope.zip")
    click.echo(f"Upload {path}, with {_sum_autograded_points(assignment):g} autograder points.")
    memory_mb = assignment.sandbox_config.max_limits.memory_mb
    click.echo(f"In Autograder Settings, give it more than {memory_mb:g} MB of memory.")


def _sum_autograded_points(assignment: Assignment) -> float:
    return sum(q.points for q in assignment.questions if q.part.cell.role == "test")
