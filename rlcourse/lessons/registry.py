"""Discover the exercises: each module of a lesson's `exercises` package may declare some."""

import importlib
import pkgutil

from rlcourse.checks.exercise import Exercise
from rlcourse.lessons import import_lesson_modules


def discover_exercises() -> dict[str, Exercise]:
    """Return the exercises of all lessons, by name. Raise ValueError if two have the same name."""
    exercises: dict[str, Exercise] = {}
    for package in import_lesson_modules("exercises").values():
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for exercise in getattr(importlib.import_module(module.name), "EXERCISES", ()):
                if exercises.setdefault(exercise.name, exercise) is not exercise:
                    raise ValueError(
                        f"Two exercises are named {exercise.name!r}; rename the reference of the "
                        f"one in {module.name}."
                    )
    return exercises


EXERCISES = discover_exercises()
