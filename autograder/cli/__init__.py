"""The `rlgrade` command."""

import io
import sys
from typing import Any

import click

from autograder.cli import demo, grading, preparing, reporting
from autograder.errors import CourseError
from autograder.startup import reduce_startup_cost


class CommandGroup(click.Group):
    """Lists commands in registration order, and reports an OSError without a traceback."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise CourseError(
                f"{error.filename or 'A file'}: {error.strerror or error}."
            ) from error

    def list_commands(self, _: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rlcourse")
def main() -> None:
    """Grade a class's notebooks safely, into nbgrader's gradebook."""
    reduce_startup_cost()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


for command in (
    *(demo.demo, preparing.init, preparing.release, preparing.verify),
    *(grading.grade, grading.mark, grading.show),
    *(reporting.export, reporting.feedback, reporting.report, reporting.similarity),
    preparing.gradescope,
):
    main.add_command(command)
