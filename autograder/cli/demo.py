"""`rlgrade demo`: run the whole grading workflow on a synthetic class."""

import shlex
from pathlib import Path

import click

from autograder.cli import options
from autograder.errors import CourseError

SYNTHETIC_NOTICE = (
    "Everything in this folder was made up by `rlgrade demo`: students, answers and marks.\n"
)


@click.command()
@click.argument(
    "directory", metavar="[FOLDER]", type=options.DIRECTORY_TYPE, default="rlgrade-demo"
)
@click.option("--students", type=click.IntRange(12, 10_000), default=120, help="The class's size.")
@options.sandbox_option
@click.pass_context
def demo(context: click.Context, directory: Path, students: int, no_sandbox: bool) -> None:
    """Make up a class in FOLDER (rlgrade-demo), grade it, and write its feedback and report."""
    from autograder.config.course import SYNTHETIC_MARKER
    from autograder.demo import downloads
    from autograder.demo.marks import assign_random_marks
    from rlcourse.core.storage import write_atomically

    if (
        directory.exists()
        and any(directory.iterdir())
        and not (directory / SYNTHETIC_MARKER).exists()
    ):
        raise CourseError(f"{directory} is not empty. Name a new folder for the demo.")
    submissions, grades, name = (
        directory / "submissions.zip",
        directory / "canvas.csv",
        downloads.LESSON,
    )
    write_atomically(directory / SYNTHETIC_MARKER, SYNTHETIC_NOTICE.encode())
    for path, content in zip(
        (submissions, grades), downloads.build_canvas_download(students), strict=True
    ):
        write_atomically(path, content)
    click.echo(f"{submissions} and {grades} are a synthetic class of {students}, as from Canvas.")

    def run_command(*command_line: str | Path) -> None:
        arguments = [
            *map(str, command_line),
            *(["--course", str(directory)] if command_line[0] != "init" else []),
        ]
        click.secho(f"\n$ rlgrade {shlex.join(arguments)}", bold=True)
        context.find_root().command.main(arguments, standalone_mode=False)

    run_command("init", directory)
    run_command("grade", name, submissions, "--roster", grades, *["--no-sandbox"] * no_sandbox)
    click.echo(
        "\nYou would now mark the written answers with `rlgrade mark`. Here they get random marks."
    )
    with options.open_assignment(directory, name) as (course, assignment):
        assign_random_marks(course, assignment)
    run_command("export", name, "--into", grades, "--out", directory / "reports" / "upload.csv")
    for command in ("feedback", "similarity", "report"):
        run_command(command, name)
