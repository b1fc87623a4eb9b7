"""`rlgrade init`: create a course, or add the files that an existing one lacks."""

from collections.abc import Iterator
from pathlib import Path

from autograder.config import settings, source
from autograder.config.course import CONFIG_FILENAME, SECRET_FILENAME, Course
from autograder.gradebook.database import Gradebook
from autograder.release.bundle import release_assignments
from rlcourse.core.storage import write_atomically
from rlcourse.course.catalog import EDITIONS_DIRECTORY, list_graded_lessons

INITIAL_FILES = {
    CONFIG_FILENAME: '''\
"""nbgrader's settings for this course. rlgrade and formgrader read them too."""

from pathlib import Path

from autograder.stock import configure

c = get_config()
c.CourseDirectory.course_id = "rlcourse"
c.CourseDirectory.root = str(Path(__file__).resolve().parent)
configure(c)
''',
    settings.SETTINGS_FILENAME: settings.INITIAL_SETTINGS,
    ".gitignore": "\n".join(
        [SECRET_FILENAME, "gradebook.db*", ".rlgrade.lock", ".ipynb_checkpoints/"]
        + [
            f"{step}/"
            for step in ("submitted", "superseded", "autograded", "feedback", "reports", "rosters")
        ]
        + [""]
    ),
}


def create_course(directory: Path) -> Iterator[tuple[Path, bool]]:
    """Create a course in `directory` without overwriting. Yield each path and whether it is new."""
    directory = directory.resolve()
    for name, text in INITIAL_FILES.items():
        yield _write_if_missing(directory / name, text.encode())
    course = Course(directory)
    with course.lock():
        names = [lesson.name for lesson in list_graded_lessons()]
        for path in (
            path for name in names for path in EDITIONS_DIRECTORY.glob(f"solutions/{name}/*.ipynb")
        ):
            yield _write_if_missing(
                course.get_path("source", path.parent.name) / path.name, path.read_bytes()
            )
        yield directory / SECRET_FILENAME, not (directory / SECRET_FILENAME).exists()
        with Gradebook(course) as gradebook:
            for name in names:
                gradebook.declare(assignment := source.load_assignment(course, name))
                if not course.get_path("release", name).exists():
                    release_assignments(course, [assignment])


def _write_if_missing(path: Path, content: bytes) -> tuple[Path, bool]:
    if is_new := not path.exists():
        write_atomically(path, content)
    return path, is_new
