"""Commands for received submissions: grade, mark and show."""

import functools
import os
from pathlib import Path

import click

from autograder.cli import options
from autograder.errors import CourseError


@click.command()
@options.assignment_argument
@click.argument("submissions", type=click.Path(exists=True, path_type=Path), required=False)
@options.course_option
@options.roster_option
@click.option("--student", help="SUBMISSIONS is all the work of this one student.")
@click.option("--force", is_flag=True, help="Grade unchanged submissions again too.")
@click.option("--jobs", type=click.IntRange(1), help="How many to grade at once: one per core.")
@click.option("--scheduler", metavar="ADDRESS", help="Grade on this Dask cluster.")
@options.sandbox_option
def grade(
    name: str,
    submissions: Path | None,
    directory: Path,
    roster: Path | None,
    student: str | None,
    force: bool,
    jobs: int | None,
    scheduler: str | None,
    no_sandbox: bool,
) -> None:
    """Take in SUBMISSIONS (a folder, a zip or one notebook), and grade all that has changed."""
    denied_paths = [submissions.resolve()] if submissions else []
    with (
        options.create_pool(no_sandbox, jobs, scheduler) as pool,
        options.open_assignment(directory, name, *denied_paths, roster=roster) as (
            course,
            assignment,
        ),
    ):
        from autograder.cli.summary import format_summary
        from autograder.config.nbgrader_settings import check_nbgrader_settings
        from autograder.gradebook.grade_resolution import store_plugin_penalties
        from autograder.gradebook.stored_roster import build_roster_evidence
        from autograder.jobs.batch import grade_submissions
        from autograder.submissions.classification import classify_files
        from autograder.submissions.intake import Collector

        check_nbgrader_settings(course)
        course.check_gradebook()
        collector = Collector(
            course,
            assignment,
            functools.partial(classify_files, assignment),
            build_roster_evidence(course, assignment, is_paired=bool(roster)),
        )
        rejected_files = collector.collect(submissions, student) if submissions else {}
        collector.select_versions()
        if not course.list_students("submitted", assignment.name):
            raise CourseError(
                f"Nothing has been handed in for {name}. Name a folder, zip or notebook."
            )
        graded_count = grade_submissions(course, assignment, pool, force)
        store_plugin_penalties(course, assignment)
        for line in format_summary(course, assignment, graded_count, rejected_files):
            click.echo(line)


@click.command(context_settings={"ignore_unknown_options": True})
@options.course_option
@click.argument(
    "lab_arguments", nargs=-1, type=click.UNPROCESSED, metavar="[ASSIGNMENT] [LAB OPTIONS]"
)
def mark(directory: Path, lab_arguments: tuple[str, ...]) -> None:
    """Open nbgrader's formgrader, to mark written answers."""
    from autograder.config.course import Course
    from rlcourse.course.workspace.jupyter import open_lab

    course = Course(directory)
    course.check_gradebook()
    assignment_names = [option for option in lab_arguments[:1] if not option.startswith("-")]
    formgrader_url = "/".join(
        ["/formgrader/gradebook", *map(course.resolve_assignment, assignment_names)]
    )
    os.chdir(course.directory)  # formgrader reads nbgrader_config.py from the working directory
    open_lab(
        Path.cwd(),
        None,
        [f"--LabApp.default_url={formgrader_url}", *lab_arguments[len(assignment_names) :]],
    )


@click.command()
@options.assignment_argument
@click.argument("student")
@options.course_option
def show(name: str, student: str, directory: Path) -> None:
    """Print one student's points, with every repair and the reason for each lost point."""
    from autograder.cli.summary import format_student_details
    from autograder.gradebook.standings import read_standings

    with options.open_assignment(directory, name, allow_read_only=True) as (course, assignment):
        matches = list(read_standings(course, assignment, only_student=student))
        students = course.list_students("submitted", assignment.name)
    if not matches:
        similar_ids = [other for other in students if student.casefold() in other.casefold()]
        suggestion = f" Did you mean {' or '.join(similar_ids[:5])}?" if similar_ids else ""
        raise CourseError(f"There is no submission of {student} for {name}.{suggestion}")
    click.echo(format_student_details(assignment, matches[0]))
