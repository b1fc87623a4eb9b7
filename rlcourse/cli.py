"""The `rlcourse` command. Slow modules are imported lazily, so that `--help` is fast."""

import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from rlcourse.core.messages import Feedback
from rlcourse.course.catalog import list_lessons
from rlcourse.course.notebook.cells import NoExercisesError, UnreadableNotebookError
from rlcourse.course.workspace import progress
from rlcourse.course.workspace.directory import copy_lessons, find_notebooks, find_work_directory
lazy from rlcourse.course.workspace import doctor, jupyter, refresh, selfcheck, status

DEFAULT_DIRECTORY = Path("rl-lessons")
DIRECTORY = click.Path(file_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


class LessonPath(click.Path):
    """A path relative to the current directory, the work directory or a lesson, in that order.

    So `td.ipynb` and `05_td/td.ipynb` both resolve in any JupyterLab terminal.
    """

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not os.path.lexists(value) and (root := _resolve_work_directory(None)):
            matches = [root / value] if (root / value).exists() else _find_in_lessons(root, value)
            if len(matches) > 1:
                choices = " or ".join(f'"{path.relative_to(root)}"' for path in matches)
                self.fail(f"{value} is in several lessons; give {choices}.", param, ctx)
            value = os.path.relpath(matches[0]) if matches else value
        return super().convert(value, param, ctx)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rlcourse")
def main() -> None:
    """Learn tabular reinforcement learning in Jupyter, with exercises that check themselves."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@main.command("start")
@click.argument("directory", type=DIRECTORY, required=False, metavar="[FOLDER]")
def start_course(directory: Path | None) -> None:
    """Copy the lessons into FOLDER (the one in use, or rl-lessons). Work is never overwritten."""
    directory = directory or _get_default_directory()
    _copy_and_list_lessons(directory)
    click.echo(f'Open them with: rlcourse lab "{directory}"')


@main.command("lab", context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[FOLDER] [LAB OPTIONS]")
def open_lab(arguments: tuple[str, ...]) -> None:
    """Do as `start` does, then open JupyterLab there.

    Options after FOLDER, such as --no-browser or --port=8890, go to JupyterLab.
    """
    has_directory = bool(arguments) and not arguments[0].startswith("-")
    directory, options = (
        (Path(arguments[0]), arguments[1:])
        if has_directory
        else (_get_default_directory(), arguments)
    )
    copied = _copy_and_list_lessons(directory)
    # Once work has begun, JupyterLab restores whatever was open.
    has_begun = (directory / progress.FILENAME).exists()
    jupyter.open_lab(directory, None if has_begun else next(iter(copied)), options)


@main.command("check")
@click.argument("path", type=LessonPath(exists=True, path_type=Path), required=False)
def check_notebooks(path: Path | None) -> None:
    """Run a notebook, or each in a folder, and check every exercise. Exit 1 unless all pass.

    Without PATH it checks all your lessons.
    """
    if not (path := path or _resolve_work_directory(None)):
        raise click.ClickException("There are no lessons here. Name a notebook, or its folder.")
    results = []
    for notebook in find_notebooks(path) if path.is_dir() else [path]:
        try:
            results.append(selfcheck.check_notebook(notebook))
        except NoExercisesError as error:
            click.echo(f"{notebook} is left out: {error}.\n")
        except (UnreadableNotebookError, Feedback) as error:
            click.echo(f"{notebook} cannot be checked: {str(error).rstrip('.')}.")
            click.echo(f'To rescue its answers, run: rlcourse refresh "{notebook}"\n')
            results.append(False)
    if not results:
        raise click.ClickException(f"There is no lesson to check in {path}.")
    sys.exit(0 if all(results) else 1)


@main.command("status")
@click.argument("directory", type=EXISTING_DIRECTORY, required=False, metavar="[FOLDER]")
def show_status(directory: Path | None) -> None:
    """Show what you have passed, what you have tried, and what comes next."""
    if not (root := _resolve_work_directory(directory)):
        raise click.ClickException(
            "There are no lessons here. Name their folder, or run: rlcourse start"
        )
    try:
        click.echo(status.status(root))
    except Feedback as error:
        raise click.ClickException(str(error)) from None


@main.command("refresh")
@click.argument("notebook", type=LessonPath(dir_okay=False, path_type=Path))
def refresh_lesson(notebook: Path) -> None:
    """Replace a damaged or outdated notebook by a new copy that has your answers in it."""
    try:
        result = refresh.refresh_notebook(notebook)
    except FileNotFoundError:
        raise click.ClickException(
            f"There is no {notebook} in {Path.cwd()}. "
            "If you deleted a lesson, `rlcourse start` brings a blank copy."
        ) from None
    except OSError as error:
        cause = f"{error.strerror} ({error.filename or notebook})"
        raise click.ClickException(f"{notebook} is unchanged: {cause}.") from None
    except (UnreadableNotebookError, Feedback) as error:
        raise click.ClickException(f"{notebook} is unchanged: {error}") from None
    answers, cells = (
        _format_count(result.answer_count, "answer"),
        _format_count(result.added_cell_count, "cell"),
    )
    click.echo(f"Carried over: {answers}, and {cells} of your own.")
    click.echo(
        f"The old file, with its outputs and any changes to figure cells, is {result.backup}"
    )
    if result.damage:
        click.echo(f"Look for anything missing, since {result.damage}.")
        checkpoint = notebook.parent / ".ipynb_checkpoints" / f"{notebook.stem}-checkpoint.ipynb"
        if checkpoint.is_file():
            click.echo(f"Jupyter has an earlier copy, which may hold more: {checkpoint}")
    click.echo("If it is open in JupyterLab, choose File ▸ Reload Notebook from Disk.")


@main.command("doctor")
@click.argument("directory", type=EXISTING_DIRECTORY, required=False, metavar="[FOLDER]")
def run_doctor(directory: Path | None) -> None:
    """Explain a broken set-up: the kernel, widgets, versions, and the notebooks in FOLDER."""
    is_healthy = True
    for finding in doctor.diagnose_setup(directory or _resolve_work_directory(None)):
        click.echo(
            f"✗ {finding.text}\n  {finding.remedy}" if finding.remedy else f"✓ {finding.text}"
        )
        is_healthy &= not finding.remedy
    sys.exit(0 if is_healthy else 1)


def _resolve_work_directory(explicit_path: Path | None) -> Path | None:
    if explicit_path:
        return find_work_directory(explicit_path)
    return (
        find_work_directory(Path())
        or find_work_directory(DEFAULT_DIRECTORY)
        or _find_served_directory()
    )


def _find_served_directory() -> Path | None:
    """Return the work directory that JupyterLab serves, if this is one of its terminals."""
    root = os.environ.get("JUPYTER_SERVER_ROOT")
    return find_work_directory(Path(root)) if root else None


def _find_in_lessons(root: Path, relative_path: str) -> list[Path]:
    candidates = (root / lesson.name / relative_path for lesson in list_lessons())
    return sorted({path.resolve() for path in candidates if path.exists()})


def _get_default_directory() -> Path:
    """Return the enclosing work directory, to avoid a nested copy, or DEFAULT_DIRECTORY."""
    enclosing = find_work_directory(Path()) or _find_served_directory()
    has_first_lesson = enclosing and (enclosing / list_lessons()[0].name).is_dir()
    return (
        enclosing
        if enclosing and has_first_lesson and not DEFAULT_DIRECTORY.is_dir()
        else DEFAULT_DIRECTORY
    )


def _format_count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _copy_and_list_lessons(directory: Path) -> dict[Path, bool]:
    try:
        copied = copy_lessons(directory)
    except OSError as error:
        raise click.ClickException(
            f"Cannot write {error.filename or directory}: {error.strerror}."
        ) from None
    for path, is_new in copied.items():
        click.echo(f"{'added' if is_new else 'kept '}  {path}")
    return copied
