"""A course directory, with the layout that its nbgrader_config.py defines."""

import contextlib
import functools
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import click
import filelock
import sqlalchemy as sql
from jupyter_core.paths import jupyter_config_path
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config
from traitlets.config.loader import JSONFileConfigLoader, PyFileConfigLoader

from autograder.config.settings import Settings
from autograder.errors import CourseError
from rlcourse.core.storage import write_atomically

CONFIG_FILENAME, SECRET_FILENAME = "nbgrader_config.py", "secret-seed.txt"
LOCK_FILENAME, RESULTS_TABLE = ".rlgrade.lock", "rlgrade_result"
SYNTHETIC_MARKER = "SYNTHETIC.txt"  # if a course has this file, every page is labelled synthetic


class Course:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        if not directory.is_dir():
            raise CourseError(
                f"There is no course at {directory}. Make one with: rlgrade init {directory}"
            )
        self.config = _load_config(self.directory)
        root = self.directory / self.config.CourseDirectory.get("root", "")
        self.config.CourseDirectory.root = str(root.resolve())
        self.layout = CourseDirectory(config=self.config)
        self.root = Path(self.layout.root)
        self.settings = Settings(self.directory)
        self.rosters: dict[str, Path] = {}  # --roster paths, by assignment
        self.is_read_only = False  # set by `lock`

    def get_path(self, step: str, assignment: str, student: str = ".") -> Path:
        """Return the directory of `assignment` and `student` (default: none) for an nbgrader
        `step`.

        `step` is source, release, submitted, autograded, feedback or superseded.
        """
        directory = getattr(self.layout, f"{step}_directory", step)
        return Path(self.layout.format_path(directory, student, assignment))

    def list_students(self, step: str, assignment: str) -> list[str]:
        """Return the sorted IDs of the students with a directory for `step` of `assignment`."""
        return self._match_directories(self.get_path(step, assignment, "\0"))

    @functools.cached_property
    def assignments(self) -> list[str]:
        names = self._match_directories(self.get_path("source", "\0"))
        return [name for name in names if any(self.get_path("source", name).glob("*.ipynb"))]

    def resolve_assignment(self, assignment: str) -> str:
        """Return the name in `assignment`, which may be a path.

        Raise CourseError if it is unknown.
        """
        if not self.assignments:
            raise CourseError(
                f"{self.root} holds no assignment in {self.layout.source_directory}/. "
                "Name the course with --course, or make one with: rlgrade init COURSE"
            )
        if Path(assignment).name not in self.assignments:
            known = ", ".join(self.assignments)
            raise CourseError(f"The course has no assignment {assignment}. It has {known}.")
        return Path(assignment).name

    @functools.cached_property
    def secret(self) -> bytes:
        """The seed of the hidden cases, generated once per course."""
        path = self.directory / SECRET_FILENAME
        remedy = (
            "Restore it from a backup. Or write a new long random text into it, which changes the "
            "hidden cases and regrades everyone."
        )
        if not path.exists():
            if self._has_results_table():
                raise CourseError(f"{path} is missing, though this course has had one. {remedy}")
            write_atomically(path, secrets.token_hex(32).encode() + b"\n", mode=0o600)
        if not (secret := path.read_bytes().strip()):
            raise CourseError(f"{path} is empty. {remedy}")
        return secret

    @property
    def gradebook_path(self) -> Path | None:
        """The gradebook's file, or None if it is not an SQLite file."""
        url = sql.make_url(self.layout.db_url)
        return Path(url.database) if url.get_backend_name() == "sqlite" and url.database else None

    def check_gradebook(self) -> None:
        """Raise CourseError if the gradebook is lost: SQLite would silently create an empty one."""
        if not (path := self.gradebook_path) or (path.exists() and path.stat().st_size):
            return
        if path.exists() or any(
            self.list_students("autograded", name) for name in self.assignments
        ):
            raise CourseError(
                f"{path} is {'empty' if path.exists() else 'missing'}. Restore it from a backup: "
                "it holds the manual marks. To start again without them, delete it and "
                f"{self.root / self.layout.autograded_directory}, and run rlgrade grade."
            )

    def _has_results_table(self) -> bool:
        self.check_gradebook()
        if self.gradebook_path and not self.gradebook_path.exists():
            return False
        engine = sql.create_engine(self.layout.db_url, poolclass=sql.NullPool)
        try:
            return sql.inspect(engine).has_table(RESULTS_TABLE)
        except sql.exc.DatabaseError as error:
            raise CourseError(
                f"The gradebook {engine.url} cannot be used: {error.orig}."
            ) from error

    @contextlib.contextmanager
    def lock(self, allow_read_only: bool = False) -> Iterator[None]:
        """Hold the course's exclusive lock, which the OS releases if the process is killed.

        With `allow_read_only` (default False), an unwritable course is opened without the lock.
        """
        paths = filter(None, [self.root, self.root / LOCK_FILENAME, self.gradebook_path])
        if allow_read_only and any(p.exists() and not os.access(p, os.W_OK) for p in paths):
            self.is_read_only = True
            yield
            return
        file_lock = filelock.FileLock(self.root / LOCK_FILENAME)
        try:
            file_lock.acquire(blocking=False)
        except filelock.Timeout:
            click.echo("Waiting for another rlgrade to finish with this course.", err=True)
            file_lock.acquire()
        try:
            yield
        finally:
            file_lock.release()

    def _match_directories(self, pattern: Path) -> list[str]:
        """Return the directory names that match the NUL placeholder in `pattern`."""
        index = pattern.parts.index("\0")
        parent, suffix_parts = Path(*pattern.parts[:index]), pattern.parts[index + 1 :]
        children = parent.iterdir() if parent.is_dir() else ()
        return sorted(
            c.name for c in children if c.name[0] != "." and c.joinpath(*suffix_parts).is_dir()
        )


def _load_config(directory: Path) -> Config:
    config = Config()
    loaders = {CONFIG_FILENAME: PyFileConfigLoader, "nbgrader_config.json": JSONFileConfigLoader}
    for config_directory in reversed([directory, *map(Path, jupyter_config_path())]):
        for name, loader in loaders.items():
            if (config_directory / name).exists():
                try:
                    with contextlib.chdir(directory):
                        config.merge(loader(name, str(config_directory)).load_config())
                except Exception as error:
                    raise CourseError(
                        f"{config_directory / name} cannot be loaded: {error!r}"
                    ) from error
    return config
