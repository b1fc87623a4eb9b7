"""An instructor's private exercises: the Python files in the course's exercises/ directory."""

import sys
import traceback
import types
from collections.abc import Mapping
from pathlib import Path

from autograder.errors import CourseError
from rlcourse.checks.exercise import Exercise
from rlcourse.lessons.registry import EXERCISES

EXERCISES_DIRECTORY = "exercises"
MODULE_PREFIX = "private_"


def read_sources(root: Path) -> dict[str, bytes]:
    """Return the private exercise files of the course at `root`, by filename."""
    return {
        path.name: path.read_bytes()
        for path in sorted((root / EXERCISES_DIRECTORY).glob("[!.]*.py"))
    }


def load_exercises(files: Mapping[str, bytes]) -> dict[str, Exercise]:
    """Execute `files` and return their EXERCISES by name.

    Never call this in a student's process.
    """
    exercises_by_name: dict[str, Exercise] = {}
    for filename, source in files.items():
        module = types.ModuleType(f"{MODULE_PREFIX}{Path(filename).stem}")
        sys.modules[module.__name__] = module
        relative_path = f"{EXERCISES_DIRECTORY}/{filename}"
        try:
            exec(compile(source, relative_path, "exec"), vars(module))
        except Exception as error:
            line_numbers = [
                f.lineno
                for f in traceback.extract_tb(error.__traceback__)
                if f.filename == relative_path
            ]
            raise CourseError(
                f"{relative_path}{f', line {line_numbers[-1]}' if line_numbers else ''}: {error!r}"
            ) from error
        declared = getattr(module, "EXERCISES", None)
        if not isinstance(declared, list | tuple) or not all(
            isinstance(e, Exercise) for e in declared
        ):
            raise CourseError(f"{relative_path} must set EXERCISES to a list of Exercise objects.")
        for exercise in declared:
            if exercise.name in EXERCISES or exercise.name in exercises_by_name:
                raise CourseError(
                    f"{relative_path}: there is an exercise called {exercise.name} already."
                )
            exercises_by_name[exercise.name] = exercise
    return exercises_by_name
