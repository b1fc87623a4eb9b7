"""Commands for graded submissions: export, feedback, report and similarity."""

import io
from pathlib import Path

import click

from autograder.cli import options
from autograder.errors import CourseError


@click.command()
@options.assignment_argument
@options.course_option
@click.option("--into", type=options.FILE_TYPE, help="Fill in a copy of this LMS grade file.")
@click.option("--column", help="Its column, if that is not titled like the assignment.")
@click.option("--zero-missing", is_flag=True, help="Give 0 to whoever has no work and no grade.")
@options.roster_option
@options.out_option
def export(
    name: str,
    directory: Path,
    into: Path | None,
    column: str | None,
    zero_missing: bool,
    roster: Path | None,
    out: Path | None,
) -> None:
    """Print the grades as CSV, or print the LMS's own file with the grades in it."""
    from autograder.gradebook.grade_resolution import compute_class_grades
    from autograder.gradebook.stored_roster import store_roster
    from autograder.lms.columns import find_grade_column
    from autograder.lms.roster import Roster
    from autograder.reports.csv_export import format_grades_csv
    from autograder.reports.lms_export import fill_grade_column
    from rlcourse.core.storage import write_atomically

    if (column or zero_missing) and not into:
        raise click.UsageError("--column and --zero-missing are for use with --into.")
    with options.open_assignment(directory, name, roster=roster, allow_read_only=True) as (
        course,
        assignment,
    ):
        if not into:
            final_grades = compute_class_grades(course, assignment)
            content = format_grades_csv(assignment, final_grades).encode()
        else:
            target = find_grade_column(Roster(into), assignment.name, column)
            final_grades = compute_class_grades(course, assignment, target.roster)
            filled = fill_grade_column(target, final_grades, assignment.points, zero_missing)
            store_roster(course, assignment, target.roster)
            content = target.roster.table.as_bytes()
            options.print_notices(
                "", [f'{filled.count} scores are in the column "{target.title}".', *filled.notes]
            )
            options.print_notices(
                f"These {len(filled.withheld)} are left as they were:", filled.withheld
            )
    options.print_notices("", final_grades.notes)
    if out:
        write_atomically(out, content)
    else:
        click.echo(content, nl=False)


@click.command()
@options.assignment_argument
@options.course_option
@options.roster_option
@options.out_option
def feedback(name: str, directory: Path, roster: Path | None, out: Path | None) -> None:
    """Write a page for each student, and a zip of them for the LMS."""
    from autograder.gradebook.grade_resolution import compute_class_grades
    from autograder.reports.feedback import write_feedback

    upload = io.BytesIO()
    with options.open_assignment(directory, name, roster=roster) as (course, assignment):
        final_grades = compute_class_grades(course, assignment).require_current()
        count, unreleasable = write_feedback(course, assignment, final_grades, upload)
    path = options.save_output(upload.getvalue(), out, course, f"{assignment.name}-feedback.zip")
    click.echo(
        f"{count} pages are in {course.root / course.layout.feedback_directory}, and in {path}"
    )
    options.print_notices(
        "These did not come through nbgrader's exchange, so send their pages yourself:",
        map(str, unreleasable),
    )
    unfinished = [f for f in final_grades.grades if f.standing and not f.is_complete]
    lines = [f"{final.student}: {final.status}" for final in unfinished]
    options.print_notices(
        f"These {len(lines)} say that there is no final score yet:",
        lines[:20] + ["…"] * (len(lines) > 20),
    )


@click.command()
@options.assignment_argument
@options.course_option
@options.roster_option
@options.out_option
def report(name: str, directory: Path, roster: Path | None, out: Path | None) -> None:
    """Write one page on how the class did, and on what to reteach."""
    from autograder.gradebook.grade_resolution import compute_class_grades
    from autograder.reports.class_report import render_class_report

    with options.open_assignment(directory, name, roster=roster, allow_read_only=True) as (
        course,
        assignment,
    ):
        content = render_class_report(
            course,
            assignment,
            compute_class_grades(course, assignment, apply_penalties=False).require_current(),
        )
    click.echo(
        f"Open {options.save_output(content, out, course, f'{assignment.name}-report.html')}"
    )


@click.command()
@options.assignment_argument
@options.course_option
@options.out_option
def similarity(name: str, directory: Path, out: Path | None) -> None:
    """Rank pairs by shared unusual code, and find copies of the solutions. No score changes."""
    from autograder.cli.summary import sanitize_terminal_text
    from autograder.gradebook.grade_resolution import compute_class_grades
    from autograder.reports.html import render_page
    from autograder.reports.similarity.compare import compare_submissions
    from autograder.reports.student_work import read_student_work

    with options.open_assignment(directory, name, allow_read_only=True) as (course, assignment):
        final_grades = (
            compute_class_grades(course, assignment, apply_penalties=False).require_current().grades
        )
        graded = [f.student for f in final_grades if f.standing and f.standing.result.scores]
        if not graded:
            raise CourseError(f"No submission for {name} could be read.")
        findings = compare_submissions(
            assignment, {s: read_student_work(course, assignment, s) for s in graded}
        )
    lines = [f"Pairs that share unusual code: {len(findings.pairs) + findings.omitted_pair_count}"]
    lines += [
        f"  {' and '.join(p.students)}: {p.shared_count} runs of tokens, {p.shared_fraction:.0%}"
        for p in findings.pairs[:10]
    ]
    lines.append(
        f"Students with answers that match the published solutions: {len(findings.copies)}"
    )
    for student, copies in list(findings.copies.items())[:10]:
        descriptions = (
            f"{c.question} ({c.description}; {findings.match_counts[c.question]} match)"
            for c in copies
        )
        lines.append(f"  {student}: {', '.join(descriptions)}")
    click.echo(sanitize_terminal_text("\n".join(lines)))
    content = render_page("similarity.html", course, assignment=assignment, findings=findings)
    click.echo(
        f"See {options.save_output(content, out, course, f'{assignment.name}-similarity.html')}"
    )
